"""Seeds for quantised operators."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from opledger.sweep.onnx.calls import Call, CaseTensor, Shape, between, constant, data, integers, op

EIGHT_BITS = ("uint8", "int8")


def levels(dtype: str, *shape: int, salt: object = 0) -> CaseTensor:
    """Half of the type's range, since without VNNI a full one saturates on x86."""
    return integers(*((64, 192) if dtype == "uint8" else (-64, 64)), *shape, dtype=dtype, salt=salt)


def scale(*shape: int, around: float = 0.02) -> CaseTensor:
    return constant(between(around * 0.7, around * 1.3, *shape, salt=around))


def zero_point(dtype: str, *shape: int, offset: int = 0) -> CaseTensor:
    middle = (128 if dtype == "uint8" else 0) + offset
    return constant(integers(middle, middle + 1, *shape, dtype=dtype))


def quantisation(
    dtype: str, around: float = 0.02, offset: int = -3
) -> tuple[CaseTensor, CaseTensor]:
    return scale(around=around), zero_point(dtype, offset=offset)


def seeds() -> Iterator[Call]:
    shape: Shape
    for dtype in EIGHT_BITS:
        yield from _conversions(dtype)
    biases = constant(integers(-9999, 9999, 4, dtype="int32"))
    for shape in ((), (1,), (4,)):
        named: dict[str, Any] = {"axis": 0} if shape == (4,) else {}
        yield op("DequantizeLinear", biases, scale(*shape), zero_point("int32", *shape), **named)
    yield op("DequantizeLinear", biases, scale())
    for shape in ((2, 3, 4, 5), (2, 3, 8), (3, 8)):
        yield op("DynamicQuantizeLinear", data(*shape), outputs=3)
    for left, right in product(EIGHT_BITS, repeat=2):
        yield from _products(left, right)


def _conversions(dtype: str) -> Iterator[Call]:
    for shape in ((2, 3, 4, 5), (3, 8), (2, 3, 8)):
        yield op("QuantizeLinear", data(*shape), *quantisation(dtype, 0.013))
        yield op("DequantizeLinear", levels(dtype, *shape), *quantisation(dtype))
    yield op("QuantizeLinear", data(3, 8), scale())
    yield op("DequantizeLinear", levels(dtype, 3, 8), scale())
    for shape, axis in (((4, 3, 2, 2), 0), ((3, 4), 1), ((4, 3), 0), ((3, 4), -1)):
        per_axis = (scale(4), zero_point(dtype, 4))
        yield op("QuantizeLinear", data(*shape), *per_axis, axis=axis)
        yield op("DequantizeLinear", levels(dtype, *shape), *per_axis, axis=axis)
        yield op("DequantizeLinear", constant(levels(dtype, *shape)), *per_axis, axis=axis)
    yield op(
        "DequantizeLinear", constant(levels(dtype, 4, 3, 2, 2)), *quantisation(dtype, offset=0)
    )


def _products(left: str, right: str) -> Iterator[Call]:
    matrix, kernel = constant(levels(right, 8, 4)), constant(levels(right, 4, 3, 3, 3))
    rows, image = levels(left, 2, 3, 8), levels(left, 1, 3, 5, 5)
    zero, out = zero_point(left, offset=5), quantisation(left, 0.1)
    spelled: dict[str, Any] = {"kernel_shape": [3, 3], "pads": [1] * 4, "strides": [2, 2]}
    bias = constant(integers(-999, 999, 4, dtype="int32"))
    for shape in ((), (4,)):
        weights = (scale(*shape), zero_point(right, *shape))
        yield op("MatMulInteger", rows, matrix, CaseTensor(zero.value), weights[1])
        yield op("QLinearMatMul", rows, scale(), zero, matrix, *weights, *out)
        yield op("QLinearConv", image, scale(), zero, kernel, *weights, *out, bias, **spelled)
    shifted = zero_point(right, offset=2)
    yield op("MatMulInteger", levels(left, 3, 8), matrix, zero, shifted)
    yield op("MatMulInteger", levels(left, 3, 8), matrix)
    yield op("ConvInteger", image, kernel, CaseTensor(zero.value), shifted, **spelled)
    yield op("ConvInteger", image, kernel, zero, zero_point(right), kernel_shape=[3, 3])
    yield op("ConvInteger", image, kernel)
    depthwise = constant(levels(right, 3, 1, 3, 3))
    yield op("ConvInteger", image, depthwise, zero, shifted, group=3, **spelled)
    yield op(
        "QLinearConv", image, scale(), zero, depthwise, scale(), zero_point(right), *out, group=3
    )
