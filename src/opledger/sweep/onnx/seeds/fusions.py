"""The groups of nodes that optimisers fuse or rearrange."""

from collections.abc import Callable, Iterator
from itertools import product

import numpy as np
from onnx import TensorProto, numpy_helper

from opledger.sweep.onnx.calls import (
    Argument,
    Call,
    between,
    constant,
    data,
    given,
    integers,
    op,
    weight,
)
from opledger.sweep.onnx.seeds.layers import batch_norm, conv
from opledger.sweep.onnx.seeds.quantised import EIGHT_BITS, levels, quantisation, scale, zero_point

_SAME = [1, 1, 1, 1]


def patterns() -> Iterator[Call]:
    yield from _around_convolutions()
    yield from _blocked_layouts()
    yield from _around_products()
    yield from _spelled_out_layers()
    yield from _rearrangements()
    yield from _computed_shapes()
    yield from _dynamically_quantised()
    for dtype in EIGHT_BITS:
        yield from _statically_quantised(dtype)


def _add(left: Argument, right: Argument | float) -> Call:
    return op("Add", left, constant(right) if isinstance(right, float) else right)


def _mul(left: Argument, right: Argument | float) -> Call:
    return op("Mul", left, constant(right) if isinstance(right, float) else right)


def _reshape(x: Argument, *shape: int) -> Call:
    return op("Reshape", x, constant(shape))


def _padded_by_torch(x: Argument, pads: list[int]) -> Call:
    """torch computes ONNX's order of the pads from its own."""
    zero = numpy_helper.from_array(np.zeros(1, "int64"))
    own = constant([pads[3], pads[7], pads[2], pads[6]])
    pairs = _reshape(
        op("Concat", own, op("ConstantOfShape", constant([4]), value=zero), axis=0), -1, 2
    )
    flipped = op("Slice", pairs, starts=[-1], ends=[1 - 2**63], axes=[0], steps=[-1])
    ordered = _reshape(op("Transpose", flipped, perm=[1, 0]), -1)
    return op("Pad", x, pads=op("Cast", ordered, to=TensorProto.INT64), constant_value=0.0)


def _around_convolutions() -> Iterator[Call]:
    x = data(2, 8, 5, 5)
    y = conv(x, 8, 8, 3, 3, pads=_SAME)
    for name in ("Relu", "LeakyRelu", "Sigmoid", "Tanh", "HardSigmoid", "HardSwish", "Elu"):
        yield op(name, y)
    yield op("Clip", y, min=0.0, max=6.0)
    yield op("Clip", conv(x, 8, 1, 3, 3, group=8), min=-1.0, max=1.0)
    yield op("PRelu", y, weight(8, 1, 1))
    yield op("Relu", batch_norm(y, 8))
    yield batch_norm(y, 8)
    for name, shape in product(("Add", "Mul"), ((8, 1, 1), (1,), (5,))):
        yield op(name, y, weight(*shape))
    deeper = conv(op("Relu", y), 8, 8, 3, 3, pads=_SAME, salt=1)
    for total in (_add(y, x), _add(x, y), _add(deeper, x), _add(deeper, conv(x, 8, 8, 1, 1))):
        yield op("Relu", total)
        yield op("LeakyRelu", total)
        yield op("Clip", total, min=0.0, max=6.0)
    yield _add(y, conv(x, 8, 8, 1, 1))
    yield _mul(y, op("Sigmoid", y))
    yield _mul(y, op("HardSigmoid", conv(op("GlobalAveragePool", y), 8, 8, 1, 1)))
    yield op("Concat", y, op("MaxPool", y, kernel_shape=[3, 3], pads=_SAME), axis=1)
    yield op("Transpose", y, perm=[0, 2, 3, 1])
    yield op("Resize", y, scales=[1.0, 1, 2, 2], mode="nearest")
    yield op("Resize", y, scales=[1.0, 1, 2, 2], mode="linear")
    for counted in (0, 1):
        yield op("AveragePool", y, kernel_shape=[3, 3], pads=_SAME, count_include_pad=counted)
    yield op("Gemm", op("Flatten", op("GlobalAveragePool", y)), weight(3, 8), weight(3), transB=1)
    padded = op("Pad", x, pads=[0, 0, 1, 1, 0, 0, 1, 1])
    yield conv(padded, 4, 8, 3, 3)
    yield conv(padded.but(mode="reflect"), 4, 8, 3, 3)
    yield op("MaxPool", padded, kernel_shape=[2, 2], strides=[2, 2])
    yield op("AveragePool", padded, kernel_shape=[3, 3])
    for pads in ([0, 0, 1, 1, 0, 0, 1, 1], [0, 0, 0, 0, 0, 0, 1, 1]):
        for padded in (op("Pad", x, pads=pads, constant_value=0.0), _padded_by_torch(x, pads)):
            yield op("MaxPool", padded, kernel_shape=[3, 3], strides=[2, 2])
            yield op("AveragePool", padded, kernel_shape=[2, 2], strides=[2, 2])
            yield op("AveragePool", padded, kernel_shape=[3, 3], count_include_pad=1)
            yield conv(padded, 8, 1, 3, 3, group=8, strides=[2, 2])
    up = op("ConvTranspose", x, weight(8, 4, 2, 2), kernel_shape=[2, 2], strides=[2, 2])
    yield batch_norm(_add(up, weight(1, 4, 1, 1)), 4)
    half = [each.astype("float16") for each in (x, weight(8, 8, 1, 1), weight(8))]
    yield op("Relu", _add(op("Conv", *half, kernel_shape=[1, 1]), half[0]))


def _blocked_layouts() -> Iterator[Call]:
    """Runtimes keep a convolution's result in blocks of channels, which each reader must know."""
    for sizes in ((6,), (4, 4)):
        axes, ones = len(sizes), [1] * len(sizes)
        y = conv(data(1, 3, *sizes), 6, 3, *ones)
        affine = (weight(6), weight(6, salt=1))
        yield op("InstanceNormalization", y, *affine)
        for groups in (6, 2):
            unit = (constant([1.0] * groups), constant([0.0] * groups))
            grouped = op("InstanceNormalization", _reshape(y, 0, groups, -1), *unit)
            restored = op("Reshape", grouped, op("Shape", y))
            scaled = _add(_mul(restored, weight(6, *ones)), weight(6, *ones, salt=1))
            yield scaled.about("InstanceNormalization")
        yield op("Split", y, axis=1, split=[2, 4], outputs=2)
        yield op("Concat", y, y, axis=1)
        yield op("Softmax", y, axis=1)
        yield op("ReduceMean", y, axes=[1], keepdims=1)
        yield op("MaxPool", y, kernel_shape=[2] * axes, strides=[2] * axes)
        yield op("PRelu", y, weight(6, *ones))
        yield op("Gelu", y)
        yield op("ConvTranspose", y, weight(6, 2, *ones), kernel_shape=ones)
        if axes == 1:
            yield op("Relu", batch_norm(y, 6))
            yield _add(op("LeakyRelu", y), y)
            yield _mul(y, weight(6, 1))
            yield op("GlobalAveragePool", y)
            yield op("AveragePool", y, kernel_shape=[2], strides=[2])
            yield conv(op("Relu", y), 6, 1, 3, group=6)


def _around_products() -> Iterator[Call]:
    x, rows = data(2, 4, 8), data(3, 8)
    for each in (x, rows):
        linear = _add(op("MatMul", each, weight(8, 6)), weight(6))
        yield linear
        yield op("Relu", linear)
    yield op("Add", weight(8), op("MatMul", x, weight(8, 8)))
    yield op("Sigmoid", op("Gemm", rows, weight(6, 8), weight(6), transB=1))
    yield batch_norm(op("MatMul", rows, weight(8, 6)), 6)
    yield _mul(op("MatMul", x, weight(8, 6)), weight(6))
    yield op("MatMul", _mul(x, 0.5), weight(8, 6))
    heads = _reshape(x, 0, 0, 2, 4)
    query, key = (op("Transpose", heads, perm=perm) for perm in ([0, 2, 1, 3], [0, 2, 3, 1]))
    scores = op("MatMul", query, key)
    yield scores
    yield op("Div", scores, constant(2.0))
    causal = constant(np.tri(4, dtype=bool))
    for masked in (
        _add(_mul(scores, 0.5), data(2, 1, 1, 4)),
        op("Where", causal, scores, constant(-np.inf)),
    ):
        yield op("MatMul", op("Softmax", masked, axis=3), query)


def _spelled_out_layers() -> Iterator[Call]:
    x, image = data(2, 4, 8), data(2, 4, 3, 4)
    for y in (x, _add(x, weight(8)), op("Add", weight(8), op("MatMul", x, weight(8, 8)))):
        gate = _add(op("Erf", op("Div", y, constant(2**0.5))), 1.0)
        yield _mul(_mul(y, gate), 0.5).about("Erf")
        yield _mul(_mul(y, 0.5), gate).about("Erf")
    for y in (x, image):  # as torch's dynamo exporter has it
        gate = _add(op("Erf", op("Div", y, constant(2**0.5))), 1.0)
        for halved in (op("Mul", constant(0.5), gate), _mul(gate, 0.5)):
            yield _mul(y, halved).about("Mul", 0)
        yield _mul(y, op("Div", gate, constant(2.0))).about("Div")
    for name, y in product(("Add", "Sub", "Mul", "Div"), (x, image)):
        copied = op("Identity", constant(between(0.5, 2, y.value.shape[-1])))
        yield op(name, y, copied)
        yield op(name, copied, y)
    yield op("Where", op("IsNaN", image), constant(0.0), image).about("IsNaN")
    yield op("Where", op("Not", op("Equal", image, image)), constant(0.0), image).about("Equal")
    cubic = _add(x, _mul(op("Pow", x, constant(3.0)), 0.044715))
    yield _mul(_mul(x, 0.5), _add(op("Tanh", _mul(cubic, 0.7978845608)), 1.0))
    for y in (_add(x, weight(8)), op("Add", weight(8), op("MatMul", x, weight(8, 8)))):
        for cube in (op("Pow", y, constant(3.0)), _mul(y, _mul(y, y))):
            gate = _add(op("Tanh", _mul(_add(y, _mul(cube, 0.044715)), 0.7978845608)), 1.0)
            yield _mul(_mul(y, 0.5), gate).about("Tanh")
            yield _mul(_mul(y, gate), 0.5).about("Tanh")
    yield op("Gelu", _add(x, weight(8)))
    yield _mul(x, op("Sigmoid", _mul(x, 1.702)))
    yield _mul(image, op("Tanh", op("Softplus", image)))
    yield _mul(image, op("HardSigmoid", image, alpha=1 / 6))
    yield _mul(image, op("HardSigmoid", image))
    yield op("Div", _mul(image, op("Clip", _add(image, 3.0), min=0.0, max=6.0)), constant(6.0))
    for y, axis, shape in (
        (x, -1, (8,)),
        (_add(x, data(2, 4, 8, salt=1)), 2, (8,)),
        (image, 1, (4, 1, 1)),
    ):
        centred = op("Sub", y, op("ReduceMean", y, axes=[axis], keepdims=1))
        for z in (centred, y):
            variance = op("ReduceMean", op("Pow", z, constant(2.0)), axes=[axis], keepdims=1)
            scaled = _mul(op("Div", z, op("Sqrt", _add(variance, 1e-5))), weight(*shape))
            yield _add(scaled, weight(*shape, salt=1)) if z is centred else scaled
    affine = (weight(8), weight(8, salt=1))
    yield op("LayerNormalization", _add(x, data(2, 4, 8, salt=1)), *affine)
    tokens = op("Gather", weight(9, 8), integers(0, 9, 2, 4))
    yield op("LayerNormalization", _add(tokens, weight(1, 4, 8)), *affine)
    norm = op("Clip", op("ReduceL2", x, axes=[-1], keepdims=1), min=1e-12)
    yield op("Div", x, op("Expand", norm, op("Shape", x)))
    powers = op("Exp", image)
    yield op("Div", powers, op("ReduceSum", powers, axes=[1], keepdims=1))
    groups = op(
        "InstanceNormalization", _reshape(image, 0, 2, -1), constant([1.0, 1]), constant([0.0, 0])
    )
    yield _add(
        _mul(op("Reshape", groups, op("Shape", image)), weight(4, 1, 1)), weight(4, 1, 1, salt=1)
    )
    yield op("Log", op("Softmax", data(3, 5), axis=1))


def _rearrangements() -> Iterator[Call]:
    x, other = data(2, 4, 3, 5), data(2, 4, 3, 5, salt=1)
    last = op("Transpose", x, perm=[0, 2, 3, 1])
    for middle in (
        last, op("Softmax", last, axis=3), op("ReduceMean", last, axes=[1], keepdims=1),
        op("Pad", last, pads=[0, 1, 0, 0, 0, 0, 2, 0]), _add(last, weight(4)),
        op("Slice", last, starts=[1], ends=[3], axes=[3]),
    ):  # fmt: skip
        yield op("Transpose", middle, perm=[0, 3, 1, 2])
    shuffled = op("Transpose", _reshape(x, 2, 2, 2, 3, 5), perm=[0, 2, 1, 3, 4])
    yield _reshape(shuffled, 2, -1, 3, 5)
    yield _reshape(_reshape(x, 0, -1, 5), 0, 0, 5, 1)
    yield op("Clip", op("Relu", x), min=-1.0, max=1.0)
    for first in (TensorProto.INT32, TensorProto.BOOL):
        yield op("Cast", op("Cast", _mul(x, 3.0), to=first), to=TensorProto.FLOAT)
    yield op("Where", op("Not", op("Less", x, other)), x, other)
    yield _mul(op("Div", constant(1.0), op("Exp", x)), other)
    yield op("Neg", _add(op("Dropout", op("Identity", data(5))), constant([[0.0]])))
    yield op(
        "Concat",
        *(op("Slice", x, starts=[a], ends=[b], axes=[2]) for a, b in ((1, 3), (0, 1))),
        axis=2,
    )
    yield from splits()


def splits() -> Iterator[Call]:
    """Twice, readers that between them take a whole axis. Fusing them needs two new names."""
    x, other = data(2, 4, 3, 5), data(2, 4, 3, 5, salt=1)

    def parts(y: Argument) -> Call:
        first, second = (op("Slice", y, starts=[a], ends=[a + 2], axes=[1]) for a in (0, 2))
        return op("Sub", first, second)

    def items(y: Argument) -> Call:
        first, second, third = (op("Gather", y, constant(index), axis=2) for index in range(3))
        return _mul(op("Sub", first, second), third)

    forms: tuple[Callable[[Argument], Call], ...] = (parts, items)
    for split in forms:
        yield _add(split(op("Relu", x)), split(op("Relu", other)))


def _computed_shapes() -> Iterator[Call]:
    x = data(2, 4, 3, 5)
    shape = op("Shape", x)
    batch, channels = (op("Gather", shape, constant(axis), axis=0) for axis in (0, 1))
    rows = op("Unsqueeze", batch, axes=[0])
    yield op("Reshape", x, op("Concat", rows, constant([-1]), axis=0))
    area = op("Mul", *(op("Gather", shape, constant(axis), axis=0) for axis in (2, 3)))
    parts = (op("Unsqueeze", size, axes=[0]) for size in (batch, channels, area))
    yield op("Reshape", x, op("Concat", *parts, axis=0))
    yield op("Reshape", op("Flatten", op("Relu", x)), shape)
    for wide in (data(2, 6, 3, 5), data(2, 8, 3, 5)):  # torch's chunk, which rounds both down
        size = op("Gather", op("Shape", wide), constant([1]), axis=0)
        part = op("Div", op("Add", size, constant([1])), constant([2]))
        ends = [op("Mul", part, constant([count])) for count in (1, 2)]
        yield op("Slice", wide, starts=ends[0], ends=ends[1], axes=[1]).about("Div")
    axis = op("Reshape", op("Mod", constant([-1]), constant([4])), constant([1]))
    kept = op("Slice", shape, starts=[0], ends=axis)
    yield op("Reshape", x, op("Concat", kept, constant([5, 1]), axis=0)).about("Mod")
    halved = op("Unsqueeze", op("Div", channels, constant(2)), axes=[0])
    yield op("Slice", x, starts=[0], ends=halved, axes=[1])
    leading = op("Slice", shape, starts=[0], ends=[2], axes=[0])
    yield op("Reshape", x, op("Concat", leading, constant([-1]), axis=0))
    yield op("Resize", x, sizes=op("Concat", leading, constant([6, 10]), axis=0), mode="linear")
    wanted = op("Concat", rows, constant([-1]), constant([-1]), axis=0)
    ones = op(
        "ConstantOfShape", op("Shape", wanted), value=numpy_helper.from_array(np.ones(1, "int64"))
    )
    sizes = op("Where", op("Equal", wanted, op("Mul", ones, constant(-1))), ones, wanted)
    yield op("Concat", op("Expand", weight(1, 1, 5), sizes), data(2, 3, 5), axis=1)
    yield _add(
        data(2, 4, 8), op("Gather", weight(9, 8), op("Range", constant(0), channels, constant(1)))
    )
    yield op("Div", x, op("Sqrt", op("Cast", channels, to=TensorProto.FLOAT)))
    yield op("MatMul", x, op("Transpose", op("Identity", weight(3, 5)), perm=[1, 0]))
    yield op("Div", x.astype("float16"), op("Sqrt", constant(2, "float16")))
    yield _mul(
        x,
        op(
            "Cast", op("Unsqueeze", given([[1, 1, 1, 1, 0]] * 2), axes=[1, 2]), to=TensorProto.FLOAT
        ),
    )


def _dynamically_quantised() -> Iterator[Call]:
    for dtype, shape in product(EIGHT_BITS, ((), (4,))):
        matrix, weights = constant(levels(dtype, 32, 4)), (scale(*shape), zero_point(dtype, *shape))
        x = op("DynamicQuantizeLinear", data(2, 3, 32), outputs=3)
        sums = op("Cast", op("MatMulInteger", x, matrix, x[2], weights[1]), to=TensorProto.FLOAT)
        yield _mul(sums, _mul(x[1], weights[0]))
        yield _add(_mul(sums, _mul(x[1], weights[0])), weight(4))
        full = constant(integers(-127, 128, 32, 4, dtype="int8").astype(dtype))
        sums = op("Cast", op("MatMulInteger", x, full, x[2], weights[1]), to=TensorProto.FLOAT)
        yield _mul(sums, _mul(x[1], weights[0]))
        restored = op("DequantizeLinear", matrix, *weights)
        yield op("MatMul", data(3, 32), restored.but(axis=1) if shape else restored)


def _statically_quantised(dtype: str) -> Iterator[Call]:
    """Each ends at its QuantizeLinear, so that the rule is about the operator before it."""

    def restored(x: Argument, around: float) -> Call:
        parameters = quantisation(dtype, around)
        return op("DequantizeLinear", op("QuantizeLinear", x, *parameters), *parameters)

    x, other = restored(data(1, 8, 6, 6), 0.03), restored(data(1, 8, 6, 6, salt=1), 0.04)
    rows = restored(data(3, 8), 0.03)
    computed = [
        _add(x, other), _mul(x, other), op("Concat", x, other, axis=1), op("Sigmoid", x),
        op("GlobalAveragePool", x), op("AveragePool", x, kernel_shape=[3, 3], strides=[3, 3]),
        op("MaxPool", x, kernel_shape=[3, 3], strides=[2, 2], pads=_SAME), op("Relu", x),
        op("ReduceMean", x, axes=[2, 3], keepdims=1), op("Softmax", rows, axis=1),
    ]  # fmt: skip
    for shape in ((), (4,)):
        axis = {"axis": 0} if shape else {}
        scales = scale(*shape, around=0.004)
        product_scale = constant(scales.value * scale(around=0.03).value)
        sums = constant(integers(-9999, 9999, 4, dtype="int32"))
        bias = op("DequantizeLinear", sums, product_scale, zero_point("int32", *shape)).but(**axis)
        kernel, matrix = (
            op(
                "DequantizeLinear",
                constant(levels("int8", *each)),
                scales,
                zero_point("int8", *shape),
            ).but(**axis)
            for each in ((4, 8, 3, 3), (4, 8))
        )
        computed.append(op("Conv", x, kernel, bias, kernel_shape=[3, 3], pads=_SAME))
        computed.append(op("Gemm", rows, matrix, bias, transB=1))
    columns = (constant(levels("int8", 8, 4)), scale(around=0.004), zero_point("int8"))
    computed.append(op("MatMul", rows, op("DequantizeLinear", *columns)))
    for y in computed:
        yield op("QuantizeLinear", y, *quantisation(dtype, 0.05))
    # The whole range, as quantisers use it. The residual block reads one value twice.
    full = constant(integers(-127, 128, 8, 8, 3, 3, dtype="int8"))
    kernel = op("DequantizeLinear", full, scale(around=0.001), zero_point("int8"))
    x = restored(between(-3.8, 3.8, 1, 8, 6, 6), 0.03)
    y = op("Conv", x, kernel, kernel_shape=[3, 3], pads=_SAME)
    for last in (y, _add(restored(y, 0.04), x)):
        yield op("QuantizeLinear", last, *quantisation(dtype, 0.05))
    matrix = op("DequantizeLinear", full.holding(full.value.reshape(32, -1)), scale(around=0.001))
    y = op("MatMul", restored(between(-3.8, 3.8, 3, 32), 0.03), matrix)
    yield op("QuantizeLinear", y, *quantisation(dtype, 0.05))
