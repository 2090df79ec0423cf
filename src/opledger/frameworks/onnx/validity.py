"""Whether a model is valid, and which IR version its contents need."""

from collections.abc import Iterator

from onnx import ModelProto, NodeProto, TypeProto, checker, helper

from opledger.frameworks.onnx.formats.protos import (
    all_graphs,
    all_nodes,
    all_tensors,
    declared_sizes,
    element_name,
    replace_all,
)
from opledger.frameworks.onnx.formats.weights import Weights
from opledger.frameworks.onnx.inference.scope import INFERENCE_ERRORS

OLDEST_IR_VERSION = 3
_MAX_CHECKED_BYTES = 2**28
_IR_VERSION_BY_LAST_TYPE = {15: 3, 16: 4, 20: 9, 22: 10, 23: 11, 24: 12, 26: 13, 28: 14}
"""Element types are numbered in the order in which they were added."""


def complaint(model: ModelProto, weights: Weights) -> str | None:
    """What onnx's checker, with strict shape inference, has against the model."""
    # Inference reads some constants, and cannot read a stub.
    return _checked(model) and _checked(weights.with_values(model, _MAX_CHECKED_BYTES))


def _checked(model: ModelProto) -> str | None:
    try:
        checker.check_model(model, full_check=True)
    except INFERENCE_ERRORS as error:
        return " ".join(str(error).split())[:400]
    return None


def as_runtimes_read_it(model: ModelProto) -> ModelProto:
    """A copy for the checker, without the faults that onnxruntime is known to overlook."""
    lenient = without_hints(model)
    for graph in all_graphs(lenient):
        if any(map(_is_ceiling_pool, all_nodes(model))):
            for dim in (dim for value in graph.output for dim in declared_sizes(value.type)):
                dim.Clear()
        replace_all(graph.node, [new for node in graph.node for new in _as_it_is_run(node)])
    return lenient


def _is_ceiling_pool(node: NodeProto) -> bool:
    """Before opset 22, onnx counts a last window that torch and onnxruntime skip."""
    return any(each.name == "ceil_mode" and each.i for each in node.attribute)


def _as_it_is_run(node: NodeProto) -> Iterator[NodeProto]:
    if node.domain or not node.input:
        yield node
    elif node.op_type == "STFT":  # torch leaves out the last axis of the signal
        shape, signal = (f"{node.output[:1]} {part}" for part in ("shape", "signal"))
        yield helper.make_node("Constant", [], [shape], value_ints=[0, 0, -1])
        yield helper.make_node("Reshape", [node.input[0], shape], [signal])
        node.input[0] = signal
        yield node
    else:
        if node.op_type == "MeanVarianceNormalization" and not node.attribute:
            node.attribute.append(helper.make_attribute("axes", [0, 2, 3]))  # onnx loses it
        yield node


def without_hints(model: ModelProto) -> ModelProto:
    bare = ModelProto()
    bare.CopyFrom(model)
    for graph in all_graphs(bare):
        graph.ClearField("value_info")
    return bare


def ir_needed(model: ModelProto) -> tuple[int, str]:
    """The oldest IR version that can hold the model, opsets aside, and the feature that says so.

    Metadata does not count: an older reader skips it and computes the same.
    """
    return max(_features(model), key=lambda feature: feature[0])


def ir_needed_by_inputs(model: ModelProto) -> tuple[int, str]:
    """In IR version 3, an input with an initializer is a weight, and callers cannot feed it."""
    defaults = {tensor.name for tensor in model.graph.initializer}
    names = [value.name for value in model.graph.input if value.name in defaults]
    if model.ir_version < 4 or not names:
        return OLDEST_IR_VERSION, "inputs"
    return 4, f"a default for its input {names[0]}"


def _features(model: ModelProto) -> Iterator[tuple[int, str]]:
    yield OLDEST_IR_VERSION, "opset imports"
    if model.training_info:
        yield 7, "training information"
    if model.configuration or any(node.device_configurations for node in all_nodes(model)):
        yield 11, "device configurations"
    for function in model.functions:
        version = 10 if function.overload else 9 if function.attribute_proto else 8
        yield version, "local functions"
    for graph in all_graphs(model):
        if graph.sparse_initializer:
            yield 6, "sparse initializers"
        if {t.name for t in graph.initializer} - {value.name for value in graph.input}:
            yield 4, "initializers that are not inputs"
        for value in (*graph.input, *graph.output, *graph.value_info):
            yield from _type_features(value.type)
    yield from map(_element_feature, {tensor.data_type for tensor in all_tensors(model)})


def _type_features(type: TypeProto) -> Iterator[tuple[int, str]]:
    kind = type.WhichOneof("value") or ""
    if kind in ("optional_type", "sparse_tensor_type"):
        yield 8, f"values of {kind.replace('_', ' ')}"
    if kind.endswith("tensor_type"):
        yield _element_feature(getattr(type, kind).elem_type)
    elif kind in ("optional_type", "sequence_type"):
        yield from _type_features(getattr(type, kind).elem_type)
    elif kind == "map_type":
        yield from _type_features(type.map_type.value_type)


def _element_feature(element: int) -> tuple[int, str]:
    versions = (version for last, version in _IR_VERSION_BY_LAST_TYPE.items() if element <= last)
    newer = max(_IR_VERSION_BY_LAST_TYPE.values()) + 1
    return next(versions, newer), f"the type {element_name(element) or element}"
