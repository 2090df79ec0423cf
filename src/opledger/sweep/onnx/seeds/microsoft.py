"""Seeds for the operators of com.microsoft that onnxruntime's optimiser and quantiser write."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from opledger.sweep.onnx.calls import (
    Argument,
    Call,
    CaseTensor,
    constant,
    data,
    given,
    integers,
    op,
    weight,
)
from opledger.sweep.onnx.seeds.quantised import EIGHT_BITS, levels, quantisation, scale, zero_point


def _op(name: str, *inputs: Argument, **named: Any) -> Call:
    return op(f"com.microsoft.{name}", *inputs, **named)


def _half(argument: Argument) -> Argument:
    is_float = isinstance(argument, CaseTensor) and argument.value.dtype == "float32"
    return argument.astype("float16") if isinstance(argument, CaseTensor) and is_float else argument


def seeds() -> Iterator[Call]:
    for call in _float_operators():
        yield call
        yield replace(call, inputs=tuple(map(_half, call.inputs)))
    for dtype in EIGHT_BITS:
        yield from _quantised_operators(dtype)


def _float_operators() -> Iterator[Call]:
    x, other = data(2, 3, 8), data(2, 3, 8, salt=1)
    scaling, bias = weight(8), weight(8, salt=1)
    for tensor in (x, data(2, 8)):
        yield _op("Gelu", tensor)
        yield _op("BiasGelu", tensor, bias)
        yield _op("FastGelu", tensor)
        yield _op("FastGelu", tensor, bias)
        yield _op("QuickGelu", tensor, alpha=1.702)
        yield _op("QuickGelu", tensor, alpha=1.0)
    yield _op("SkipLayerNormalization", x, other, scaling, bias, epsilon=1e-5)
    yield _op("SkipLayerNormalization", x, other, scaling, bias, weight(8, salt=2), epsilon=1e-5)
    yield _op("SkipSimplifiedLayerNormalization", x, other, scaling, epsilon=1e-5)
    ids, mask = integers(0, 2, 2, 3, dtype="int32"), given([[1, 1, 1], [1, 1, 0]], "int32")
    tables = (weight(5, 8), weight(4, 8), weight(2, 8), scaling, bias)
    yield _op(
        "EmbedLayerNormalization",
        ids,
        ids.holding(ids.value),
        *tables,
        mask,
        epsilon=1e-5,
        outputs=2,
    )
    for masks in ((), (given([3, 2], "int32"),), (mask,)):
        yield _op("Attention", x, weight(8, 24), weight(24), *masks, num_heads=2)
    yield _op("Attention", x, weight(8, 24), weight(24), num_heads=2, unidirectional=1)
    yield _op("MultiHeadAttention", x, other, data(2, 3, 8, salt=2), num_heads=2)
    flags = {"transA": 0, "transBatchA": 0, "transBatchB": 0}
    for named in (
        {"alpha": 0.5, "transB": 1},
        {"alpha": 1.0, "transB": 1},
        flags | {"alpha": 0.5, "transB": 0},
    ):
        yield _op("FusedMatMul", data(2, 2, 4, 4), data(2, 2, 4, 4, salt=1), **named)
    gemm = _op("FusedGemm", data(3, 8), weight(4, 8), weight(4), activation="Relu", transB=1)
    yield gemm
    yield gemm.but(alpha=1.0, beta=1.0, transA=0)
    conv = _op(
        "FusedConv", data(1, 3, 5, 5), weight(4, 3, 3, 3), weight(4), kernel_shape=[3, 3], group=1
    )
    yield conv.but(activation="Relu", pads=[1] * 4)
    yield conv.but(activation="Relu", strides=[2, 2], auto_pad="NOTSET")
    yield conv.but(activation="Clip", activation_params=[0.0, 6.0])
    yield conv.but(activation="LeakyRelu", activation_params=[0.1])
    packed = constant(integers(0, 256, 4, 2, 16, dtype="uint8"))
    yield _op("MatMulNBits", data(2, 3, 64), packed, scale(8), K=64, N=4, bits=4, block_size=32)


def _quantised_operators(dtype: str) -> Iterator[Call]:
    image = (levels(dtype, 1, 3, 4, 4), *quantisation(dtype))
    other = (levels(dtype, 1, 3, 4, 4, salt=1), *quantisation(dtype, 0.03))
    out = quantisation(dtype, 0.04)
    yield _op("QuantizeLinear", data(1, 3, 4, 4), *out)
    yield _op("DequantizeLinear", *image)
    yield _op("QLinearAdd", *image, *other, *out)
    yield _op("QLinearMul", *image, *other, *out)
    yield _op("QLinearSigmoid", *image, *out)
    yield _op("QLinearLeakyRelu", *image, *out, alpha=0.1)
    yield _op("QLinearGlobalAveragePool", *image, *out, channels_last=0)
    yield _op("QLinearAveragePool", *image, *out, kernel_shape=[2, 2], strides=[2, 2])
    yield _op("QLinearConcat", *out, *image, *other, axis=1)
    matrix, rows = constant(levels(dtype, 8, 4)), levels("uint8", 2, 3, 8)
    for shape in ((), (4,)):
        weights = (scale(*shape), zero_point(dtype, *shape))
        for bias in ((), (weight(4),)):
            yield _op("DynamicQuantizeMatMul", data(2, 3, 8), matrix, *weights, *bias)
            scales, zeros = (scale(), weights[0]), (zero_point("uint8"), weights[1])
            yield _op("MatMulIntegerToFloat", rows, matrix, *scales, *zeros, *bias)
    left = (levels(dtype, 3, 4), *quantisation(dtype))
    sums = constant(integers(-99, 99, 8, dtype="int32"))
    yield _op("QGemm", *left, matrix, scale(), zero_point(dtype), sums, *out, alpha=1.0, transB=1)
