"""Seeds for convolutions, pools, products, normalisations, resizing and recurrent layers."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from opledger.sweep.onnx.calls import Call, CaseTensor, between, constant, data, given, op, weight

_IMAGE = (2, 4, 6, 5)
_SAME = ("SAME_UPPER", "SAME_LOWER", "VALID")


def seeds() -> Iterator[Call]:
    yield from _convolutions()
    yield from _pools()
    yield from _products()
    yield from _normalisations()
    yield from _resizes()
    yield from _sampling()
    yield from _attention()
    yield from _recurrent()


def conv(x: Any, *shape: int, bias: bool = True, salt: int = 0, **named: Any) -> Call:
    """A convolution with weights of `shape`, and its attributes spelled out as exporters do."""
    axes = len(shape) - 2
    spelled = {"dilations": [1] * axes, "strides": [1] * axes, "kernel_shape": list(shape[2:])}
    if "auto_pad" not in named:
        spelled["pads"] = [0] * 2 * axes
    weights = (weight(*shape, salt=salt), *([weight(shape[0], salt=salt)] if bias else []))
    return op("Conv", x, *weights, group=1).but(**spelled | named)


def _convolutions() -> Iterator[Call]:
    x, same = data(*_IMAGE), [1, 1, 1, 1]
    yield conv(x, 3, 4, 3, 3, pads=same)
    yield conv(x, 3, 4, 3, 3, bias=False, pads=same, strides=[2, 2])
    yield conv(x, 3, 4, 1, 1)
    yield conv(x, 3, 4, 1, 1, strides=[2, 2], bias=False)
    yield conv(x, 3, 4, 2, 2, strides=[2, 2])
    yield conv(x, 4, 1, 3, 3, group=4, pads=same)
    yield conv(x, 8, 1, 3, 3, group=4, pads=same, strides=[2, 1])
    yield conv(x, 6, 2, 3, 3, group=2)
    yield conv(x, 3, 4, 3, 3, dilations=[2, 2], pads=[2, 2, 2, 2])
    yield conv(x, 3, 4, 2, 3, dilations=[2, 1], pads=[0, 1, 0, 1])
    yield conv(x, 3, 4, 3, 3, strides=[2, 2], pads=[0, 0, 1, 1])
    yield conv(data(1, 16, 5, 5), 16, 16, 3, 3, pads=same)
    yield conv(data(1, 16, 5, 5), 16, 1, 5, 5, group=16, pads=[2, 2, 2, 2])
    yield op("Conv", x, weight(3, 4, 3, 3))
    for mode, stride in product(_SAME, (1, 2)):
        yield conv(x, 3, 4, 3, 3, auto_pad=mode, strides=[stride] * 2)
    line = data(2, 4, 9)
    yield conv(line, 3, 4, 3, pads=[1, 1])
    yield conv(line, 3, 4, 1, bias=False)
    yield conv(line, 4, 1, 3, group=4, dilations=[2], pads=[2, 2])
    yield conv(line, 3, 4, 4, strides=[2], pads=[2, 0])
    yield conv(data(1, 2, 4, 4, 4), 3, 2, 3, 3, 3, pads=[1] * 6)

    up = op("ConvTranspose", x, weight(4, 3, 2, 2), weight(3), kernel_shape=[2, 2], strides=[2, 2])
    yield up.but(dilations=[1, 1], group=1, pads=[0] * 4)
    up = op("ConvTranspose", x, weight(4, 2, 3, 3), kernel_shape=[3, 3], strides=[2, 2])
    yield up.but(pads=same, output_padding=[1, 1])
    yield up.but(pads=same, group=2)
    yield up.but(pads=[0, 0, 1, 1], strides=[2, 1])
    yield up.but(dilations=[2, 2], strides=[1, 1])
    yield from (up.but(auto_pad=mode) for mode in _SAME)
    yield op("ConvTranspose", x, weight(4, 1, 2, 2), kernel_shape=[2, 2], strides=[2, 2], group=4)
    yield op(
        "ConvTranspose",
        line,
        weight(4, 3, 4),
        weight(3),
        kernel_shape=[4],
        strides=[2],
        pads=[1, 1],
    )
    yield op(
        "ConvTranspose",
        data(1, 2, 3, 3, 3),
        weight(2, 2, 2, 2, 2),
        kernel_shape=[2] * 3,
        strides=[2] * 3,
    )


def _pools() -> Iterator[Call]:
    x, odd = data(2, 3, 6, 6), data(2, 3, 5, 5)
    halve = {"kernel_shape": [2, 2], "strides": [2, 2]}
    wide = {"kernel_shape": [3, 3], "strides": [2, 2], "pads": [1, 1, 1, 1]}
    forms: list[tuple[CaseTensor, dict[str, Any]]] = [
        (x, halve | {"pads": [0] * 4}), (x, wide), (odd, halve),
        (x, {"kernel_shape": [5, 5], "strides": [1, 1], "pads": [2] * 4}),
        (x, {"kernel_shape": [3, 2], "strides": [3, 2]}), (x, {"kernel_shape": [2, 2]}),
        (x, halve | {"pads": [0, 0, 1, 1]}), (x, wide | {"dilations": [1, 1], "ceil_mode": 0}),
        (x, {"kernel_shape": [2, 2], "dilations": [2, 2]}),
        (x, halve | {"ceil_mode": 1}), (odd, halve | {"ceil_mode": 1}),
        (x, wide | {"ceil_mode": 1}), (odd, wide | {"ceil_mode": 1}),
        (odd, halve | {"pads": [1] * 4, "ceil_mode": 1}),
        (x, {"kernel_shape": [1, 1], "strides": [2, 2], "ceil_mode": 1}),
        *((odd, halve | {"auto_pad": mode}) for mode in _SAME),
        (data(2, 3, 8), {"kernel_shape": [3], "strides": [2], "pads": [1, 1]}),
        (data(1, 2, 4, 4, 4), {"kernel_shape": [2] * 3, "strides": [2] * 3}),
    ]  # fmt: skip
    for tensor, named in forms:
        yield op("MaxPool", tensor, **named)
        yield op("AveragePool", tensor, **named)
        yield op("AveragePool", tensor, **named, count_include_pad=1)
    yield op("MaxPool", x, outputs=2, kernel_shape=[2, 2], strides=[2, 2])
    for tensor, named in forms[:3]:
        yield op("LpPool", tensor, **named)
    for name, shape in product(
        ("GlobalAveragePool", "GlobalMaxPool"), (_IMAGE, (2, 3, 8), (1, 2, 3, 3, 3))
    ):
        yield op(name, data(*shape))


def _products() -> Iterator[Call]:
    for left, right in (
        ((2, 3, 4), (4, 5)), ((3, 4), (4, 5)), ((2, 3, 4, 5), (2, 3, 5, 4)), ((2, 3, 4), (2, 4, 5)),
        ((2, 3, 4, 5), (5, 3)), ((2, 3, 4, 5), (2, 1, 5, 3)), ((3, 4), (2, 4, 5)), ((3, 4), (4,)),
        ((4,), (4, 5)), ((1, 4, 1), (2, 1, 5)), ((2, 2, 2, 3, 4), (2, 2, 2, 4, 3)),
    ):  # fmt: skip
        yield op("MatMul", data(*left), weight(*right))
        yield op("MatMul", data(*left), data(*right, salt=1))
    yield op("MatMul", weight(3, 4), data(2, 4, 5))
    x = data(3, 4)
    yield op("Gemm", x, weight(5, 4), weight(5), alpha=1.0, beta=1.0, transB=1)
    yield op("Gemm", x, weight(5, 4), transB=1)
    for bias in ((5,), (3, 5), (1, 5), (3, 1), ()):
        yield op("Gemm", x, weight(4, 5), weight(*bias))
    yield op("Gemm", data(4, 3), weight(4, 5), weight(5), transA=1)
    for equation, *shapes in (
        ("bij,bjk->bik", (2, 3, 4), (2, 4, 5)), ("bhid,bhjd->bhij", (2, 2, 3, 4), (2, 2, 5, 4)),
        ("bij,jk->bik", (2, 3, 4), (4, 2)), ("bchw,bkc->bkhw", (2, 3, 4, 2), (2, 5, 3)),
        ("bc,kc->bk", (2, 4), (3, 4)), ("i,j->ij", (3,), (4,)), ("ij->ji", (3, 4)),
        ("...ij,...jk->...ik", (2, 3, 4), (2, 4, 5)), ("ij,jk,kl->il", (2, 3), (3, 4), (4, 2)),
        ("bij,bij->bij", (2, 3, 1), (2, 3, 4)), ("bij,bjk->bik", (1, 3, 4), (2, 4, 5)),
    ):  # fmt: skip
        operands = (data(*shape, salt=index) for index, shape in enumerate(shapes))
        yield op("Einsum", *operands, equation=equation)


def batch_norm(x: Any, channels: int) -> Call:
    statistics = (weight(channels, salt=index) for index in range(3))
    return op("BatchNormalization", x, *statistics, constant(between(0.5, 2, channels)))


def _normalisations() -> Iterator[Call]:
    for shape in (_IMAGE, (2, 4, 5), (3, 4), (1, 4, 2, 3, 2)):
        yield batch_norm(data(*shape), 4).but(epsilon=1e-3, momentum=0.9)
        if len(shape) > 2:
            yield op("InstanceNormalization", data(*shape), weight(4), weight(4, salt=1))
    for shape in ((1, 4, 6, 5), (1, 4, 5), _IMAGE):
        yield op("InstanceNormalization", data(*shape), weight(4), weight(4, salt=1), epsilon=1e-5)
    yield batch_norm(data(*_IMAGE), 4).but(momentum=1.0)
    for shape in ((2, 3, 5), _IMAGE, (3, 5)):
        yield op("LayerNormalization", data(*shape), weight(5), weight(5, salt=1), axis=-1)
        yield op("LayerNormalization", data(*shape), weight(5), epsilon=1e-6)
        yield op("RMSNormalization", data(*shape), weight(5), epsilon=1e-6)
        yield op("LpNormalization", data(*shape), axis=1)
    yield op("LayerNormalization", data(2, 3, 5), weight(3, 5), weight(3, 5, salt=1), axis=1)
    for channels in (4, 2):  # its first version scales groups, and the next one channels
        scale, bias = weight(channels), weight(channels, salt=1)
        yield op("GroupNormalization", data(*_IMAGE), scale, bias, num_groups=2)
    yield op("MeanVarianceNormalization", data(*_IMAGE))
    yield op("MeanVarianceNormalization", between(999, 1001, *_IMAGE))
    yield op("LRN", data(*_IMAGE), size=3, alpha=0.5, beta=0.75, bias=2.0)


def _resizes() -> Iterator[Call]:
    x, coordinates = data(2, 3, 4, 6), "coordinate_transformation_mode"
    forms: list[dict[str, Any]] = [
        {"mode": "nearest", coordinates: "asymmetric", "nearest_mode": "floor"},
        {"mode": "nearest"}, {"mode": "linear"}, {"mode": "cubic"},
        *({"mode": "linear", coordinates: mode, "nearest_mode": "floor"}
          for mode in ("half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric")),
        {"mode": "cubic", coordinates: "align_corners", "nearest_mode": "floor"},
        {"mode": "nearest", coordinates: "asymmetric"},
    ]  # fmt: skip
    for named in forms:
        yield op("Resize", x, scales=[1.0, 1, 2, 2], **named)
        yield op("Resize", x, sizes=[2, 3, 7, 11], **named)
        yield op("Resize", x, scales=[1.0, 1, 0.5, 0.5], **named)
    for named in (forms[0], forms[2], forms[4]):
        yield op("Resize", x, sizes=[2, 3, 8, 12], **named)
        yield op("Resize", x, scales=[1.0, 1, 1.7, 1.7], **named)
        yield op("Resize", data(2, 3, 5), scales=[1.0, 1, 2], **named)
        yield op("Resize", data(1, 2, 2, 3, 3), scales=[1.0, 1, 2, 2, 2], **named)
    yield op("Resize", x, roi=constant([], "float32"), scales=[1.0, 1, 2, 2], **forms[0])
    empty = constant([], "float32")
    yield op("Resize", x, roi=empty, scales=empty, sizes=[2, 3, 8, 12], **forms[4])
    for mode in ("nearest", "linear"):
        yield op("Upsample", x, scales=[1.0, 1, 2, 2], mode=mode)


def _sampling() -> Iterator[Call]:
    x, grid = data(2, 3, 4, 5), between(-1.2, 1.2, 2, 3, 4, 2)
    for mode, padding, corners in product(
        ("linear", "bilinear", "nearest"), ("zeros", "border"), (0, 1)
    ):
        yield op("GridSample", x, grid, mode=mode, padding_mode=padding, align_corners=corners)
    boxes = given([[0.5, 1, 4, 3], [1, 1.8, 3.5, 2.2]])  # one is under a pixel high
    pooled = op("RoiAlign", x, boxes, given([0, 1]), output_height=2, output_width=2)
    for ratio in (2, 0):
        yield pooled.but(sampling_ratio=ratio, spatial_scale=0.5)
        yield pooled.but(sampling_ratio=ratio, coordinate_transformation_mode="output_half_pixel")
    yield op("RoiAlign", x, boxes, given([0, 1]), sampling_ratio=2)
    yield op("MaxRoiPool", x, given([[0.0, 0, 0, 3, 3]]), pooled_shape=[2, 2])
    starts = between(0, 4, 1, 12, 2).value
    boxes = given(starts.repeat(2, 1).reshape(1, 12, 4) + given([0.0, 0, 3, 3]).value)
    limits = (constant([5]), constant([0.4]), constant([0.2]))
    yield op("NonMaxSuppression", boxes, between(0, 1, 1, 2, 12), *limits)
    yield op("NonMaxSuppression", boxes, between(0, 1, 1, 1, 12), *limits[:2])
    for shape, onesided in product(((1, 32, 1), (1, 32)), (1, 0)):
        yield op("STFT", data(*shape), constant(4), weight(8), constant(8), onesided=onesided)
        yield op("STFT", data(*shape), constant(4), weight(8), onesided=onesided)


def _attention() -> Iterator[Call]:
    keys, past = ([data(2, 2, n, 4, salt=index) for index in (1, 2)] for n in (3, 5))
    for length, is_causal in product((3, 1), (0, 1)):
        query, mask = data(2, 2, length, 4), data(2, 1, length, 3)
        yield op("Attention", query, *keys, is_causal=is_causal)
        yield op("Attention", query, *keys, mask, is_causal=is_causal)
        yield op("Attention", query, *keys, mask.holding(mask.value > -1), is_causal=is_causal)
        yield op("Attention", query, *keys, None, *past, is_causal=is_causal, outputs=3)
        yield op("Attention", query, *keys, None, *past, is_causal=is_causal)

    for mask in (data(2, 1, 1, 3), data(1, 3), data(2, 2, 1, 3)):  # as for padding
        for each in (mask, mask.holding(mask.value > -1)):
            yield op("Attention", data(2, 2, 3, 4), *keys, each)


def _recurrent() -> Iterator[Call]:
    for (name, gates), direction in product(
        (("LSTM", 4), ("GRU", 3), ("RNN", 1)), ("forward", "bidirectional", "reverse")
    ):
        ways, states = (2 if direction == "bidirectional" else 1), (2 if name == "LSTM" else 1)
        weights = (weight(ways, gates * 3, 4), weight(ways, gates * 3, 3), weight(ways, gates * 6))
        initial = [data(ways, 2, 3, salt=index) for index in range(states)]
        named: dict[str, Any] = {"hidden_size": 3} | (
            {"linear_before_reset": 1} if name == "GRU" else {}
        )
        named |= {} if direction == "forward" else {"direction": direction}
        x = data(5, 2, 4)
        yield op(name, x, *weights, None, *initial, outputs=1 + states, **named)
        yield op(name, x, *weights, **named)
        yield op(name, x, *weights, None, *map(constant, initial), outputs=1 + states, **named)
        yield op(name, x, *weights, given([5, 3], "int32"), *initial, outputs=1 + states, **named)
