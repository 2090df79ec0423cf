"""The types that flow into and out of subgraphs. Sizes may vary by iteration, so none is kept."""

from collections.abc import Sequence

from onnx import GraphProto, NodeProto, TensorProto, TypeProto, ValueInfoProto, helper

from opledger.frameworks.onnx.formats.protos import dims_of
from opledger.frameworks.onnx.inference.scope import loosened

Types = Sequence[TypeProto | None]


def body_inputs(node: NodeProto, inputs: Types) -> Types:
    """What a node passes to its body, given the types of its own inputs."""
    if node.op_type == "Loop":
        counters = (TensorProto.INT64, TensorProto.BOOL)
        carried = [_changed(type, None) for type in inputs[2:]]
        return [*(helper.make_tensor_type_proto(type, None) for type in counters), *carried]
    if node.op_type == "Scan":
        states = _state_count(node)
        return [_changed(type, 0 if index < states else -1) for index, type in enumerate(inputs)]
    if node.op_type == "SequenceMap":
        return [_changed(_element(type), None) for type in inputs]
    return []


def outputs(node: NodeProto, inputs: Types, bodies: Sequence[Types]) -> Types:
    """A node's outputs, given those of its subgraphs."""
    if node.op_type == "If":
        return [_either(*pair) for pair in zip(*bodies, strict=False)] if len(bodies) == 2 else []
    if len(bodies) != 1:
        return []
    if node.op_type == "SequenceMap":
        return [type and loosened(helper.make_sequence_type_proto(type)) for type in bodies[0]]
    if node.op_type == "Loop":
        initial, results = inputs[2:], bodies[0][1:]
    elif node.op_type == "Scan":
        initial, results = inputs[: _state_count(node)], bodies[0]
    else:
        return []
    carried = [_either(*pair) for pair in zip(results, initial, strict=False)]
    return [*carried, *(_changed(type, 1) for type in results[len(initial) :])]


def stacked_outputs(node: NodeProto, body: GraphProto) -> Sequence[ValueInfoProto]:
    """Those that a Loop stacks. If it never runs, their declared sizes are its result's."""
    return body.output[len(node.input) - 1 :] if node.op_type == "Loop" else []


def declare_ranks(node: NodeProto, body: GraphProto, inputs: Types, results: Types) -> bool:
    """Whether a Scan's body now declares the rank of each output, which older opsets infer less."""
    if node.op_type != "Scan":
        return True
    states = inputs[: _state_count(node)]
    for index, (value, result) in enumerate(zip(body.output, results, strict=True)):
        if dims_of(value.type) is None:
            ranked = [
                t for t in (*states[index : index + 1], result) if t and dims_of(t) is not None
            ]
            if not ranked:
                return False
            value.type.CopyFrom(loosened(ranked[0]))
    return True


def _state_count(node: NodeProto) -> int:
    return len(node.input) - sum(a.i for a in node.attribute if a.name == "num_scan_inputs")


def _element(type: TypeProto | None) -> TypeProto | None:
    return type.sequence_type.elem_type if type and type.HasField("sequence_type") else type


def _changed(type: TypeProto | None, rank_change: int | None) -> TypeProto | None:
    return type and loosened(type, rank_change=rank_change)


def _either(one: TypeProto | None, other: TypeProto | None) -> TypeProto | None:
    ours, theirs = dims_of(one), dims_of(other)
    same_rank = ours is not None and theirs is not None and len(ours) == len(theirs)
    return _changed(one or other, 0 if same_rank else None)
