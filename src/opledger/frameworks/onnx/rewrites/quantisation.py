"""Rewrites for quantised operators."""

import numpy as np
from onnx import TensorProto, helper

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit

_BYTES = (TensorProto.INT8, TensorProto.UINT8)
_INTEGERS = (*_BYTES, TensorProto.INT16, TensorProto.UINT16, TensorProto.INT32)


def output_type_as_zero_point(edit: OnnxEdit) -> None:
    wanted = edit.attr("output_dtype")
    if wanted and not edit.name(2):
        dims = edit.dims(1)
        if dims is None or None in dims or wanted not in _BYTES:
            raise CannotRewrite("a zero point of that type and of the scale's shape cannot be made")
        sizes = [size or 0 for size in dims]
        edit.set_input(2, np.zeros(sizes, helper.tensor_dtype_to_np_dtype(wanted)))
    edit.drop_attr("output_dtype")


def quantise_by_rounding(edit: OnnxEdit) -> None:
    """For float to 8 bits, where these steps round exactly as the operator does."""
    result = edit.element(2) if edit.name(2) else edit.attr("output_dtype") or TensorProto.UINT8
    types = {edit.element(), edit.element(1), edit.attr("precision") or TensorProto.FLOAT}
    if types != {TensorProto.FLOAT} or result not in _BYTES:
        raise CannotRewrite("it does not take float to an 8-bit integer")
    build, limits = edit.builder(13), np.iinfo(helper.tensor_dtype_to_np_dtype(result))
    steps = build("Round", build("Div", edit.name(), _along_axis(edit, 1)))
    if _has_zero_point(edit):
        steps = build("Add", steps, _along_axis(edit, 2))
    low, high = edit.typed_like(limits.min), edit.typed_like(limits.max)
    # A NaN, as from 0 / 0, becomes the lowest value, as it does on onnxruntime.
    raised = build("Where", build("Greater", steps, low), steps, low)
    build.result("Cast", build("Min", raised, high), to=result)


def dequantise_by_scaling(edit: OnnxEdit) -> None:
    """The weights stay integers in the file, and a runtime scales them as it loads the model."""
    if edit.element() not in _INTEGERS or edit.computing_type(1) != TensorProto.FLOAT:
        raise CannotRewrite("it does not take integers of 8 to 32 bits to float")
    build = edit.builder(13)
    steps = build.cast(edit.name(), TensorProto.FLOAT)
    if _has_zero_point(edit):
        if edit.element() == TensorProto.INT32:
            raise CannotRewrite("a zero point of 32 bits is not known to be zero")
        steps = build("Sub", steps, _along_axis(edit, 2))
    scaled = build("Mul", steps, _along_axis(edit, 1))
    build.finish(scaled, edit.attr("output_dtype") or edit.element(1))


def _has_zero_point(edit: OnnxEdit) -> bool:
    known = edit.weights(2)
    return bool(edit.name(2)) and (known is None or bool(known.any()))


def _along_axis(edit: OnnxEdit, port: int) -> str:
    """A scale or a zero point as floats, in the shape that broadcasts along the node's axis."""
    if edit.attr("block_size") or edit.rank(port) > 1:
        raise CannotRewrite("it has a scale for each block")
    build, dims = edit.builder(13), edit.dims(port)
    if dims == ():
        return build.cast(edit.name(port), TensorProto.FLOAT)
    shape = []
    if dims != (1,):
        axis, rank = edit.attr("axis"), edit.rank()
        if axis is None or not -rank <= axis < rank:
            raise CannotRewrite("its scales do not lie along an axis of its input")
        shape = [-1, *[1] * (rank - 1 - axis % rank)]
    if (known := edit.weights(port)) is not None:
        return edit.value(known.astype(np.float32).reshape(shape))
    return build("Reshape", build.cast(edit.name(port), TensorProto.FLOAT), shape)


def integers_as_unsigned(edit: OnnxEdit) -> None:
    """For ConvInteger and MatMulInteger: 128 more in a value and in its zero point cancel out."""
    signed = [port for port in (0, 1) if edit.element(port) == TensorProto.INT8]
    if not signed:
        raise CannotRewrite("its inputs are unsigned already")
    build = edit.builder(13)
    operands = [edit.name(port) for port in range(4)]
    for port in (*signed, *(port + 2 for port in signed)):
        known = edit.weights(port) if edit.name(port) else np.array(0, np.int8)
        if known is None:
            moved = build("Add", build.cast(operands[port], TensorProto.INT32), np.array(128, "i4"))
            operands[port] = build.cast(moved, TensorProto.UINT8)
        else:
            operands[port] = edit.value(np.asarray(known.astype(np.int16) + 128, np.uint8))
    # Old runtimes cannot skip an optional input.
    given = [operand or np.array(0, np.uint8) for operand in operands]
    edit.builder(edit.opset).result(edit.node.op, *given, **edit.saved_attrs())


REWRITES = (output_type_as_zero_point, quantise_by_rounding, dequantise_by_scaling)
