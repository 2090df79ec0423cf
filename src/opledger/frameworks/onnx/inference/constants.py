"""What a node computes from constants, for operators on whose result every runtime agrees."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import NodeProto, TensorProto, helper, numpy_helper

Array = NDArray[Any]

_LITERALS = {"int": np.int64, "float": np.float32, "string": np.object_}


def _divide(dividend: Array, divisor: Array) -> Any:
    if dividend.dtype.kind == "f":
        return dividend / divisor
    return (dividend - np.fmod(dividend, divisor)) // divisor  # towards zero


# IEEE 754 fixes the rounding of each of these.
_ELEMENTWISE: Mapping[str, Callable[..., Any]] = {
    "Abs": np.abs, "Add": np.add, "And": np.logical_and, "Ceil": np.ceil, "Div": _divide,
    "Equal": np.equal, "Floor": np.floor, "Greater": np.greater, "Less": np.less,
    "Max": lambda *each: reduce(np.maximum, each), "Min": lambda *each: reduce(np.minimum, each),
    "Mul": np.multiply, "Neg": np.negative, "Not": np.logical_not, "Or": np.logical_or,
    "Reciprocal": np.reciprocal, "Round": np.rint, "Sqrt": np.sqrt, "Sub": np.subtract,
    "Where": np.where, "GreaterOrEqual": np.greater_equal, "LessOrEqual": np.less_equal,
}  # fmt: skip
RESHAPING = frozenset({"Flatten", "Identity", "Reshape", "Squeeze", "Unsqueeze"})
_MOVING = frozenset({"Concat", "ConstantOfShape", "Expand", "Gather", "Slice", "Transpose"})
_ON_INTEGERS = frozenset({"Mod", "Range", "ReduceProd"})
_OTHERS = frozenset({"Cast", "CastLike", "Tile", "Trilu"})
FOLDABLE = frozenset({*_ELEMENTWISE, *RESHAPING, *_MOVING, *_ON_INTEGERS, *_OTHERS})
_COMPUTING_SHAPES = frozenset(
    {"Add", "Div", "Equal", "Less", "Mod", "Mul", "Neg", "Range", "Sub", "Where"}
)


def is_routinely_folded(op: str, input_types: Iterable[str]) -> bool:
    """Whether a runtime can be expected to treat the result as a constant, as it does a shape."""
    if op in _COMPUTING_SHAPES:
        return all("int" in type or "bool" in type for type in input_types)
    return op in RESHAPING or op == "Cast" or (op in _MOVING and op != "Expand")


def evaluate(
    node: NodeProto, opset: int, inputs: Sequence[Array | None], sizes: Sequence[int], element: int
) -> Array | None:
    """The output, whose sizes and element type are given. None if it is not certain."""
    op = node.op_type
    if op in RESHAPING or op == "CastLike":
        inputs = inputs[:1]
    feeds = {}
    for name, value in zip(node.input, inputs, strict=False):
        if name and (value is None or not _is_plain(value.dtype)):
            return None
        if value is not None:
            feeds[name] = value
    try:
        dtype = helper.tensor_dtype_to_np_dtype(element)
        with np.errstate(all="raise"):
            result = _compute(node, opset, feeds, sizes, dtype) if _is_plain(dtype) else None
    except Exception:  # the evaluator raises whatever NumPy does; the value is then unknown
        return None
    result = None if result is None else np.asarray(result)
    return result if result is not None and result.dtype == dtype else None


def _compute(
    node: NodeProto, opset: int, feeds: dict[str, Array], sizes: Sequence[int], dtype: np.dtype[Any]
) -> Any:
    op, first = node.op_type, feeds[node.input[0]]
    if op in RESHAPING:
        return first.reshape(sizes)
    if op in ("Cast", "CastLike"):
        cast = first.astype(dtype)
        # Out of range, the result is left open.
        is_open = first.dtype.kind == "f" and dtype.kind in "iu" and (cast != np.trunc(first)).any()
        return None if is_open else cast
    if op in _ELEMENTWISE:
        has_nan = any(np.isnan(value).any() for value in feeds.values())
        # The attributes are those of the broadcasting before opset 7.
        return None if has_nan or node.attribute else _ELEMENTWISE[op](*map(feeds.get, node.input))
    if op in _ON_INTEGERS and first.dtype.kind == "f":
        return None
    from onnx.reference import ReferenceEvaluator

    return ReferenceEvaluator(node, opsets={"": opset}).run(None, feeds)[0]  # type: ignore[index]


def _is_plain(dtype: np.dtype[Any]) -> bool:
    return dtype.kind in "biuf" and dtype.isbuiltin == 1


def literal(node: NodeProto) -> TensorProto | None:
    """The dense tensor that a Constant node holds, however it is spelled."""
    for attribute in node.attribute:
        if attribute.name == "value":
            return attribute.t
        kind = attribute.name.removeprefix("value_").removesuffix("s")
        if kind in _LITERALS:
            value: Array = np.array(helper.get_attribute_value(attribute), _LITERALS[kind])
            return numpy_helper.from_array(value)
    return None
