"""The output types of onnxruntime's own operators, from the signatures that the ledger holds."""

from onnx import NodeProto, TensorProto, helper

from opledger.analysis.target import Target
from opledger.domain.signatures import Signature
from opledger.frameworks.onnx.extra import REFERENCE_RUNTIME
from opledger.frameworks.onnx.inference.scope import Scope, shapeless

DIALECT = "com.microsoft"
OUTPUT_TYPES = "output_types"
"""A signature's trait: for each output, the position of the input whose type it has, or `-`."""


def learn_types(node: NodeProto, scope: Scope, target: Target) -> None:
    signature = _signature(node.op_type, target)
    if signature is None:
        return
    sources = str(signature.traits.get(OUTPUT_TYPES, "")).split(",")
    for name, port, source in zip(node.output, signature.outputs, sources, strict=False):
        like = node.input[int(source) :][:1] if source.isdecimal() else []
        if like and (type := scope.type(like[0])):
            scope.learn(name, shapeless(type))
        elif len(port.types) == 1 and (element := _element(port.types[0])):
            scope.learn(name, helper.make_tensor_type_proto(element, None))


def _signature(op: str, target: Target) -> Signature | None:
    """The target's own, or else that of the newest onnxruntime."""
    if DIALECT in target.dialects:
        return target.signature(op, DIALECT)
    ledger = target.timeline.ledger
    state = ledger.at(REFERENCE_RUNTIME) if REFERENCE_RUNTIME in ledger.registries() else None
    return state.signature(op, DIALECT) if state and DIALECT in state.dialects() else None


def _element(type: str) -> int | None:
    name = type.removeprefix("tensor(").removesuffix(")").upper()
    return dict(TensorProto.DataType.items()).get(name)
