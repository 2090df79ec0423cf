"""Shapes that a model computes at run time, item by item, as far as they can be followed."""

from collections.abc import Sequence

from onnx import NodeProto, TensorProto

from opledger.frameworks.onnx.formats.protos import plain
from opledger.frameworks.onnx.inference.constants import RESHAPING

Size = int | str | None
"""A number, a symbol that stands for one size wherever it occurs, or None for anything."""
Sizes = tuple[Size, ...]

KEEPS_SYMBOLS = frozenset({
    "Abs", "Add", "And", "BatchNormalization", "Cast", "CastLike", "Clip", "Concat",
    "ConstantOfShape", "Conv", "Cos", "Div", "Dropout", "Equal", "Erf", "Exp", "Gather", "Gelu",
    "Gemm", "Greater", "Identity", "LayerNormalization", "LeakyRelu", "Less", "Log", "MatMul",
    "Max", "Min", "Mul", "Neg", "Not", "Or", "Pow", "Reciprocal", "ReduceMax", "ReduceMean",
    "ReduceSum", "Relu", "Reshape", "Sigmoid", "Sin", "Softmax", "Sqrt", "Squeeze", "Sub", "Tanh",
    "Transpose", "Unsqueeze", "Where",
})  # fmt: skip
"""For other operators onnx may copy an open size that changes, as it does for Slice in opset 10."""


def follow(node: NodeProto, inputs: Sequence[Sizes | None]) -> Sizes | None:
    """The items of a node's output, given those of its inputs, all of rank 0 or 1."""
    op, first = node.op_type, inputs[0]
    attrs = {attribute.name: plain(attribute) for attribute in node.attribute}
    if first is None:
        return None
    if op in RESHAPING or (op == "Cast" and attrs.get("to") == TensorProto.INT64):
        return first
    if any(name and items is None for name, items in zip(node.input, inputs, strict=True)):
        return None
    if op == "Concat":
        return tuple(item for items in inputs for item in items or ())
    numbers = [[item for item in items or () if isinstance(item, int)] for items in inputs[1:]]
    if list(map(len, numbers)) != [len(items or ()) for items in inputs[1:]]:
        return None
    try:
        if op == "Gather":
            return tuple(first[index] for index in numbers[0])
        if op == "Slice" and numbers[3:] in ([], [[]], [[1]]):
            (start,), (end,) = numbers[:2] or (attrs["starts"], attrs["ends"])
            return first[start:end]
    except (LookupError, ValueError):  # the node is not valid
        return None
    return None


def reshaped(shape: Sizes, before: Sizes | None, *, allowzero: bool) -> Sizes:
    """The sizes that Reshape gives. A symbol may be zero, and then may copy another size."""

    def size(axis: int, item: Size) -> Size:
        copied = before[axis] if before and axis < len(before) else None
        if isinstance(item, int):
            return None if item < 0 else item if item or allowzero else copied
        return item if allowzero or item == copied else None

    return tuple(size(*each) for each in enumerate(shape))
