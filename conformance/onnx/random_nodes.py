"""Random nodes for random_graphs.py: each function appends one to a draft, with awkward settings.

An argument goes wherever the draft's opset has it, as an attribute or an input, or is left out.
The runtime decides whether a node is valid.
"""

import numpy as np
from onnx import TensorProto

INT64_MAX = 2**63 - 1
UNARY = (
    "Abs", "Ceil", "Erf", "Exp", "Floor", "HardSigmoid", "HardSwish", "Identity", "Log", "Mish",
    "Neg", "Reciprocal", "Relu", "Round", "Sigmoid", "Sign", "Softplus", "Softsign", "Sqrt",
    "Tanh", "Dropout",
)  # fmt: skip
BINARY = (
    "Add", "Sub", "Mul", "Max", "Min", "Sum", "Mean", "Equal", "Less", "Greater", "LessOrEqual",
    "GreaterOrEqual", "PRelu", "SwiGLU",
)  # fmt: skip
REDUCTIONS = ["L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare"]


def unary(g):
    g.node(g.pick(*UNARY))


def activation(g):
    op = g.pick("Celu", "Elu", "Selu", "LeakyRelu", "ThresholdedRelu", "Swish", "Shrink", "Gelu")
    alpha = g.pick(None, -2.0, -0.5, 0.25, 3.0)
    g.node(op, alpha=alpha, lambd=alpha, bias=g.pick(0.0, 1.5), approximate=g.pick("none", "tanh"))


def binary(g):
    shape = [g.pick(size, size, 1) for size in g.shape[g.pick(0, 0, 1) :]]
    g.node(g.pick(*BINARY), g.pick(g.value, g.operand(shape)))


def division(g):
    divisor = np.array(g.pick(2, 3, -7, 100)).astype(g.dtype)
    g.node(g.pick("Div", "Mod"), divisor, fmod=g.pick(0, 1))


def power(g):
    g.node("Pow", np.array(g.pick(2, 3, -1, 0, 0.5, 2**24 + 1)).astype(g.pick(g.dtype, "i8", "f4")))


def clip(g):
    low, high = (g.pick(None, g.operand([]), g.values([])) for _ in range(2))
    g.node("Clip", min=low, max=high)


def cast(g):
    g.node("Cast", to=g.pick(TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.BOOL))


def reduction(g):
    axes = g.pick(None, g.axes(), g.axes(), [])
    keep, noop = g.pick(None, 0, 1), g.pick(None, 0, 1)
    g.node(f"Reduce{g.pick(*REDUCTIONS)}", axes=axes, keepdims=keep, noop_with_empty_axes=noop)


def along_axis(g):
    op = g.pick("Softmax", "Softmax", "LogSoftmax", "Hardmax", "ArgMax", "ArgMin", "Flatten")
    g.node(op, axis=g.pick(None, g.axis(), g.axis()), keepdims=g.pick(0, 1))


def top_k(g):
    g.node("TopK", outputs=2, k=1, K=[g.pick(1, 2)], axis=g.axis(), largest=g.pick(None, None, 0))


def normalisation(g):
    op, axis = g.pick("Layer", "RMS", "MeanVariance", "Group", "Instance", "Lp"), g.axis()
    epsilon = g.pick(None, 0.5)
    if op in ("Layer", "RMS"):
        g.node(f"{op}Normalization", g.operand(g.shape[axis:]), axis=axis, epsilon=epsilon)
    elif op in ("Group", "Instance"):
        groups = g.pick(1, 2, g.shape[1])
        scale = g.operand([groups if op == "Group" and g.opset < 21 else g.shape[1]])
        g.node(f"{op}Normalization", scale, scale, num_groups=groups, epsilon=epsilon)
    else:
        g.node(f"{op}Normalization", axes=g.pick(None, g.axes()), axis=axis)


def reshape(g):
    """To a shape that is put together at run time, from the sizes in another order."""
    data, order = g.value, g.random.permutation(g.rank).tolist()
    shape = g.side("Gather", g.side("Shape", data), np.array(g.pick(order, sorted(order))))
    if g.pick(0, 1):
        kept = g.side("Slice", shape, starts=[0], ends=[g.pick(1, -1)])
        shape = g.side("Concat", kept, np.array(g.pick([-1], [1, -1], [g.shape[-1]])), axis=0)
    g.node("Reshape", shape, allowzero=g.pick(0, 1, 1))


def measure(g):
    g.node("Shape", start=g.pick(None, 1, -1, -9, 9), end=g.pick(None, 0, -1, 9, -INT64_MAX))


def rearrange(g):
    op = g.pick("Squeeze", "Unsqueeze", "Transpose", "Concat", "Tile", "Expand")
    operands = {
        "Concat": [g.value],
        "Tile": [g.random.integers(1, 3, g.rank)],
        "Expand": [np.array([g.pick(1, 2), *(g.pick(1, size) for size in g.shape)])],
    }
    perm = g.pick(None, g.random.permutation(g.rank).tolist())
    g.node(op, *operands.get(op, []), axes=g.pick(None, [g.axis()]), axis=g.axis(), perm=perm)


def cut(g):
    def bound():
        return g.pick(0, 1, 2, -1, -2, -9, 9, INT64_MAX, -INT64_MAX, 2**31 - 1)

    steps = g.pick(None, [1], [2], [-1], [-2])
    g.node("Slice", starts=[bound()], ends=[bound()], axes=[g.axis()], steps=steps)


def split(g):
    axis, count = g.axis(), g.pick(2, 2, 3)
    if g.pick(0, 1):
        g.node("Split", outputs=count, axis=axis, num_outputs=count)
    else:
        g.node("Split", outputs=2, axis=axis, split=[g.shape[axis] - 1, 1])


def pad(g):
    axes = g.pick(None, g.axes()) if g.opset >= 18 else None
    pads = [g.pick(0, 0, 1, 2, -1) for _ in range(2 * len(axes or g.shape))]
    mode, value = g.pick("constant", "constant", "edge", "reflect"), g.pick(None, g.values([]))
    g.node("Pad", pads=pads, axes=axes, mode=mode, constant_value=value, value=value)


def crop(g):
    axes = g.axes()
    g.node("CenterCropPad", g.random.integers(1, 8, len(axes)), axes=axes)


def triangle(g):
    k = g.pick(None, 0, 1, -2, 9, 2**40, -(2**40))
    g.node("Trilu", k=None if k is None else np.array(k), upper=g.pick(0, 1))


def gather(g):
    axis = g.axis()
    g.node("Gather", g.indices(g.shape[axis], g.pick([], [2], [2, 1])), axis=axis)


def one_hot(g):
    g.node("OneHot", np.array(3), np.float32([-1, 2]), axis=g.axis())


def scatter(g):
    reduction, axis = g.pick("add", "add", "mul", "max", "min"), g.axis()
    if g.opset >= 16 and g.pick(0, 1):
        shape = [g.pick(size, size, 1) for size in g.shape]
        shape[axis] = 4
        indices, updates = g.indices(g.shape[axis], shape), g.operand(shape)
        g.node("ScatterElements", indices, updates, axis=axis, reduction=reduction)
    elif g.opset >= 16:
        updates = g.operand([3, *g.shape[1:]])
        g.node("ScatterND", g.indices(g.shape[0], [3, 1]), updates, reduction=reduction)


def _window(g):
    axes = range(g.rank - 2)
    auto_pad = g.pick(None, None, None, "SAME_UPPER", "SAME_LOWER", "VALID")
    return {
        "kernel_shape": [g.pick(1, 2, 3) for _ in axes],
        "strides": [g.pick(1, 2, 3) for _ in axes],
        "dilations": g.pick(None, None, [g.pick(1, 2) for _ in axes]),
        "auto_pad": auto_pad,
        "pads": None if auto_pad else [g.pick(0, 0, 1) for _ in (*axes, *axes)],
    }


def pool(g):
    op = g.pick("MaxPool", "AveragePool", "LpPool")
    g.node(op, ceil_mode=g.pick(0, 1), count_include_pad=g.pick(0, 1), **_window(g))


def convolution(g):
    window, op = _window(g), g.pick("Conv", "ConvTranspose")
    channels = [2, g.shape[1]] if op == "Conv" else [g.shape[1], 2]
    extra = g.pick(None, [stride - 1 for stride in window["strides"]])
    g.node(op, g.operand([*channels, *window["kernel_shape"]]), output_padding=extra, **window)


def blocks(g):
    g.node(g.pick("DepthToSpace", "SpaceToDepth"), blocksize=2, mode=g.pick(None, "DCR", "CRD"))


def resize(g):
    fixed = g.shape[:-2] if g.rank != 3 else g.shape[:1]
    factors = [g.pick(0.5, 0.7, 1, 1.1, 1.5, 2, 7 / 3) for _ in range(2)]
    given = {"scales": np.float32([*[1] * len(fixed), *factors])}
    if g.opset >= 11 and g.pick(0, 1):
        given = {"sizes": [*fixed, g.pick(1, 3, 7, 10), g.pick(2, 6, 14)]}
    if 11 <= g.opset < 13:
        given = {"roi": np.float32([]), "scales": np.float32([]), **given}
    coordinates = g.pick(None, "asymmetric", "asymmetric", "align_corners", "pytorch_half_pixel")
    g.node(
        "Resize" if g.opset >= 10 else "Upsample",
        mode=g.pick("nearest", "nearest", "linear", "cubic"),
        coordinate_transformation_mode=coordinates,
        nearest_mode=g.pick(None, "floor", "floor", "ceil", "round_prefer_ceil"),
        **given,
    )


def grid_sample(g):
    prefix = "bi" * (g.opset < 20)
    grid = g.random.integers(-12, 13, [g.shape[0], *[3] * (g.rank - 2), g.rank - 2]) / 8
    g.node(
        "GridSample",
        g.given(grid.astype(g.dtype)),
        mode=g.pick("nearest", f"{prefix}linear", f"{prefix}cubic"),
        padding_mode=g.pick("zeros", "border", "reflection"),
        align_corners=g.pick(0, 1),
    )


def roi_align(g):
    boxes = g.random.uniform(-1, 5, (4, 2))
    boxes = np.hstack([boxes, boxes + g.random.choice([0, 0.4, 1.3, 4.2], (4, 2))])
    g.node(
        "RoiAlign",
        g.given(boxes.astype(g.dtype)),
        g.random.integers(0, g.shape[0], 4),
        mode=g.pick("avg", "max"),
        output_height=g.pick(1, 2),
        output_width=g.pick(1, 3),
        sampling_ratio=g.pick(0, 1, 2),
        spatial_scale=g.pick(1.0, 0.5),
        coordinate_transformation_mode=g.pick(None, None, "output_half_pixel"),
    )


def product(g):
    if g.pick(0, 1):
        g.node("MatMul", g.operand([g.shape[-1], *g.pick([], [2])]))
        return
    addend = g.pick(None, g.operand([2]), g.operand([]))
    scales = {"alpha": g.pick(None, 0.5), "beta": g.pick(None, 0.0, 2.0)}
    g.node("Gemm", g.operand([g.shape[-1], 2]), C=addend, **scales)


def einsum(g):
    sizes = {**dict(zip("abcde", g.shape, strict=False)), "x": 2, "y": 3}
    ours = "abcde"[: g.rank]
    theirs = g.random.permutation(list(sizes))[: g.pick(1, 2, 3)]
    kept = g.random.permutation(sorted({*ours, *theirs}))[: g.pick(0, 1, 2, 3, 4)]
    shape = [g.pick(1, 4) if sizes[n] == 1 else g.pick(sizes[n], sizes[n], 1) for n in theirs]
    output = g.pick("", *[f"->{''.join(kept)}"] * 3)
    g.node("Einsum", g.operand(shape), equation=f"{ours},{''.join(theirs)}{output}")


def fourier(g):
    length = g.pick(2, 3, 4)
    g.node("Reshape", np.array([1, -1, 1]))
    window = g.pick(None, g.operand([length]))
    step, length = np.array(g.pick(1, 3)), np.array(length)
    g.node("STFT", step, window=window, frame_length=length, onesided=g.pick(None, 0))
    g.is_complete = True  # its zeros are rounding errors, whose sign a further node could read


def quantisation(g):
    axis = g.axis()
    shape = g.pick([], [g.shape[axis]]) if g.opset >= 13 else []
    scale = g.given(g.random.choice(np.float32([0.1, 0.25, 1, 3]), shape))
    zero = g.pick(None, g.values(shape, g.pick("i1", "u1") if g.dtype.kind == "f" else g.dtype))
    if g.dtype.kind == "f":
        g.node("QuantizeLinear", scale, y_zero_point=zero, axis=axis)
    g.node("DequantizeLinear", scale, x_zero_point=zero, axis=axis)


def attention(g):
    batch, heads, queries, width = g.shape
    keys, past, heads = g.pick(queries, 1, 3), g.pick(None, 0, 2), g.pick(heads, 1)
    total = keys + (past or 0)
    shape = g.pick([queries, total], [queries, total], [batch, 1, 1, total], [queries, 1])
    visible = g.random.random(shape) < 0.6
    hidden = g.pick(-np.inf, np.finfo(g.dtype).min, -9)
    mask = g.pick(None, visible, np.where(visible, 0, hidden).astype(g.dtype))
    cache = None if past is None else g.operand([batch, heads, past, width])
    g.node(
        "Attention",
        *(g.operand([batch, heads, keys, width]) for _ in range(2)),
        outputs=1 if past is None else 3,
        attn_mask=None if mask is None else g.given(mask),
        past_key=cache,
        past_value=cache,
        is_causal=g.pick(0, 1),
        scale=g.pick(None, None, 0.3, -0.5),
        softcap=g.pick(None, None, 2.0),
        left_window_size=g.pick(None, None, 1),
    )


def rotation(g):
    half = g.pick(g.shape[-1] // 2, 1)
    cos, sin = (g.operand([g.shape[0], g.shape[2], half]) for _ in range(2))
    g.node("RotaryEmbedding", cos, sin, interleaved=g.pick(0, 1), rotary_embedding_dim=2 * half)


def loss(g):
    op = g.pick("SoftmaxCrossEntropyLoss", "NegativeLogLikelihoodLoss")
    labels = g.random.integers(0, g.shape[1], [g.shape[0], *g.shape[2:]])
    g.node(op, labels, reduction=g.pick("none", "sum", "mean"), ignore_index=g.pick(None, 0))


def window(g):
    op = g.pick("HannWindow", "HammingWindow", "BlackmanWindow")
    g.node("Size")
    g.node(op, periodic=g.pick(0, 1))
    g.is_complete = True  # its ends are rounding errors, which a further node could magnify


NODES = (
    unary, activation, activation, binary, binary, division, power, clip, clip, cast, reduction,
    reduction, along_axis, along_axis, top_k, normalisation, normalisation, reshape, reshape,
    measure, rearrange, cut, split, pad, crop, triangle, gather, one_hot, scatter, pool, pool,
    convolution, blocks, resize, resize, grid_sample, roi_align, product, einsum, fourier,
    quantisation, attention, attention, attention, rotation, loss, window,
)  # fmt: skip
