"""Convolutions, pooling, padding and resampling."""

from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.consumers.work_arounds.building import (
    Size,
    joined,
    mask,
    number,
    only_operand,
    positions,
    reduced,
    require,
    require_one_result,
    reshaped,
    resized,
    scaled,
    size_of,
    sliced,
    swapped,
    times,
    transposed,
    unsqueezed,
    works_around,
)
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import operand, result, shape_of

_LAYOUTS = {
    **dict.fromkeys(("conv2d", "depthwise_conv2d", "conv2d_transpose", "pool2d"), "data_format"),
    **dict.fromkeys(("depthwise_conv2d_transpose", "pad3d", "pixel_shuffle"), "data_format"),
    **dict.fromkeys(("batch_norm", "group_norm"), "data_layout"),
    **dict.fromkeys(("nearest_interp_v2", "bilinear_interp_v2"), "data_layout"),
}
_MOST_WINDOWS = 16
_WIDEST_PADDING = 16


def _channels_first(edit: PaddleEdit) -> Tensor:
    require(not edit.attr("data_format", edit.attr("data_layout", "NCHW")).endswith("C"))
    return operand(edit)


@works_around(*_LAYOUTS)
def with_channels_first(edit: PaddleEdit) -> None:
    x, name, like = operand(edit), _LAYOUTS[edit.node.op], shape_of(result(edit))
    rank = len(shape_of(x))
    require(edit.attr(name).endswith("C") and rank > 3)
    edit.connect("inputs", 0, transposed(edit, x, (0, rank - 1, *range(1, rank - 1))))
    edit.set_attr(name, f"NC{edit.attr(name)[1:-1]}")
    raw = edit.take_output(0, (like[0], like[-1], *like[1:-1]))
    edit.replace_output(transposed(edit, raw, (0, *range(2, rank), 1)))


@works_around("depthwise_conv2d", "depthwise_conv2d_transpose")
def as_a_grouped_convolution(edit: PaddleEdit) -> None:
    edit.set_op(edit.node.op.removeprefix("depthwise_"))


def _four_paddings(edit: PaddleEdit) -> list[int]:
    """Top, bottom, left and right."""
    given = list(edit.attr("paddings"))
    require(edit.attr("padding_algorithm") == "EXPLICIT")
    return given if len(given) == 4 else [given[0], given[0], given[1], given[1]]


@works_around("conv2d_transpose", "depthwise_conv2d_transpose")
def then_a_crop(edit: PaddleEdit) -> None:
    """Its padding only cuts the result, and `output_padding` cuts less at the end."""
    _channels_first(edit)
    paddings, extra = _four_paddings(edit), edit.attr("output_padding") or (0, 0)
    cuts = [(paddings[2 * n], paddings[2 * n + 1] - extra[n]) for n in range(2)]
    require(any(paddings) and not edit.attr("output_size") and all(end >= 0 for _, end in cuts))
    batch, channels, *sizes = shape_of(result(edit))
    whole = [size + sum(cut) if size > 0 else -1 for size, cut in zip(sizes, cuts, strict=True)]
    edit.set_attr("paddings", (0, 0))
    edit.set_attr("output_padding", ())
    y = edit.take_output(0, (batch, channels, *whole))
    for axis, (start, end) in enumerate(cuts, 2):
        y = sliced(edit, y, axis, start, -end) if end else sliced(edit, y, axis, start)
    edit.replace_output(y)


@works_around("conv2d", "depthwise_conv2d")
def after_a_padding(edit: PaddleEdit) -> None:
    x, paddings = _channels_first(edit), _four_paddings(edit)
    require(any(paddings))
    for axis in (2, 3):
        x = _padded(edit, x, axis, paddings[2 * axis - 4 : 2 * axis - 2], "constant", 0)
    edit.connect("inputs", 0, x)
    edit.set_attr("paddings", (0, 0))


def _padded(
    edit: PaddleEdit, x: Tensor, axis: int, widths: list[int], mode: str, value: float
) -> Tensor:
    before, after = widths
    require(x.dtype == "float32" and 0 <= min(widths) <= max(widths) <= _WIDEST_PADDING)
    if not (before or after):
        return x

    def line(index: int) -> Tensor:
        return sliced(edit, x, axis, index, index + 1) if index != -1 else sliced(edit, x, axis, -1)

    if mode == "constant":
        filled = edit.emit("fill_any_like", [line(0)], resized(x, axis, 1), value=float(value))
        return joined(edit, [*[filled] * before, x, *[filled] * after], axis)
    places = {
        "reflect": (range(before, 0, -1), range(-2, -2 - after, -1)),
        "replicate": ([0] * before, [-1] * after),
        "circular": (range(-before, 0), range(after)),
    }
    first, last = ([line(index) for index in side] for side in places[mode])
    return joined(edit, [*first, x, *last], axis)


@works_around("pad3d", "pad")
def as_concatenations(edit: PaddleEdit) -> None:
    x, widths = only_operand(edit), list(edit.attr("paddings"))
    axes = range(len(shape_of(x)))
    if edit.node.op == "pad3d":
        axes = range(3, 0, -1) if edit.attr("data_format").endswith("C") else range(4, 1, -1)
    mode, value = edit.attr("mode", "constant"), edit.attr("value", edit.attr("pad_value"))
    for index, axis in enumerate(axes):
        x = _padded(edit, x, axis, widths[2 * index : 2 * index + 2], mode, value)
    edit.replace_output(x)


@works_around("pool2d", "max_pool2d_with_index")
def adaptive_as_reductions(edit: PaddleEdit) -> None:
    require_one_result(edit)
    x = _channels_first(edit)
    counts = (1, 1) if edit.attr("global_pooling") else edit.attr("ksize")
    require(edit.attr("global_pooling") or edit.attr("adaptive"))
    op = "reduce_mean" if edit.attr("pooling_type") == "avg" else "reduce_max"
    for axis, count in enumerate(counts, 2):
        size = shape_of(x)[axis]
        require(count == 1 or size < 0 or count <= _MOST_WINDOWS)
        if count == 1:
            x = reduced(edit, op, x, [axis])
        elif size < 0:
            require(op == "reduce_mean")
            x = _averaged(edit, x, axis, count)
        elif count != size:
            bounds = [(n * size // count, -(-(n + 1) * size // count)) for n in range(count)]
            parts = [reduced(edit, op, sliced(edit, x, axis, *each), [axis]) for each in bounds]
            x = joined(edit, parts, axis)
    edit.replace_output(x)


def _averaged(edit: PaddleEdit, x: Tensor, axis: int, count: int) -> Tensor:
    """By a product with the weight of each position in each window, for an open size.

    Position p is in window n if n * size < (p + 1) * count and p * count < (n + 1) * size.
    """
    size = size_of(edit, x, axis)
    length = edit.cast(number(edit, size), "float32")
    places = unsqueezed(edit, scaled(edit, positions(edit, size), count), 1)
    starts = unsqueezed(edit, edit.call("multiply", positions(edit, count), length), 0)
    gap = edit.call("subtract", places, starts)
    inside = edit.call(
        "multiply", mask(edit, "greater_than", gap, -count), mask(edit, "less_than", gap, length)
    )
    weights = edit.call("divide", inside, reduced(edit, "reduce_sum", inside, [0]))
    rows = x if axis == 3 else swapped(edit, x, axis)
    means = edit.emit("matmul_v2", [rows, weights], resized(rows, 3, count))
    return means if axis == 3 else swapped(edit, means, axis)


@works_around("pool2d")
def with_fixed_windows(edit: PaddleEdit) -> None:
    sizes, counts = shape_of(_channels_first(edit))[2:], edit.attr("ksize")
    require(edit.attr("adaptive") and not edit.attr("global_pooling") and min(sizes) > 0)
    require(all(size % count == 0 for size, count in zip(sizes, counts, strict=True)))
    window = tuple(size // count for size, count in zip(sizes, counts, strict=True))
    plain = {"adaptive": False, "ksize": window, "strides": window, "paddings": (0, 0)}
    for name, value in (plain | {"padding_algorithm": "EXPLICIT"}).items():
        edit.set_attr(name, value)


@works_around("pixel_shuffle", "pixel_unshuffle", "channel_shuffle")
def as_a_transposition(edit: PaddleEdit) -> None:
    x, op = _channels_first(edit), edit.node.op
    channels, (height, width) = shape_of(x)[1], (size_of(edit, x, axis) for axis in (2, 3))
    require(channels > 0)
    if op == "channel_shuffle":
        groups = reshaped(edit, x, (0, edit.attr("groups"), channels // edit.attr("groups"), -1))
        mixed = transposed(edit, groups, (0, 2, 1, 3))
        edit.replace_output(reshaped(edit, mixed, (0, channels, height, width)))
    elif op == "pixel_shuffle":
        n = edit.attr("upscale_factor")
        # Batch and channels share an axis, since some consumers transpose no more than five.
        x = transposed(edit, reshaped(edit, x, (-1, n, n, height, width)), (0, 3, 1, 4, 2))
        sizes = times(edit, height, n), times(edit, width, n)
        edit.replace_output(reshaped(edit, x, (-1, channels // n**2, *sizes)))
    else:
        n = edit.attr("downscale_factor")
        rows, columns = (
            size // n if isinstance(size, int) else edit.call("floor_divide", size, n)
            for size in (height, width)
        )
        x = transposed(edit, reshaped(edit, x, (-1, rows, n, columns, n)), (0, 2, 4, 1, 3))
        edit.replace_output(reshaped(edit, x, (-1, channels * n**2, rows, columns)))


@works_around("nearest_interp_v2")
def by_gathering_rows_and_columns(edit: PaddleEdit) -> None:
    """For a given size. Paddle takes the item at int(float32(old / new) * position)."""
    x, whole, listed = (
        _channels_first(edit),
        edit.input("OutSize"),
        edit.tensors("inputs", "SizeTensor"),
    )
    require(x.rank == 4 and not edit.attr("align_corners") and not edit.input("Scale"))
    require(not any(factor > 0 for factor in edit.attr("scale")))
    for axis, name in ((2, "out_h"), (3, "out_w")):
        new: Size = edit.attr(name)
        if listed or whole:
            new = (
                listed[axis - 2]
                if listed
                else sliced(edit, operand(edit, "OutSize"), 0, axis - 2, axis - 1)
            )
            new = reshaped(edit, new, (1,)) if new.shape == () else new
        old = size_of(edit, x, axis)
        ratio = edit.call("divide", *(edit.cast(number(edit, n), "float32") for n in (old, new)))
        places = edit.call("floor", edit.call("multiply", positions(edit, new), ratio))
        like = resized(x, axis, shape_of(result(edit))[axis])
        x = edit.emit("gather", [x, edit.cast(places, "int32")], like, axis=axis)
    edit.replace_output(x)


@works_around("nearest_interp_v2", "bilinear_interp_v2")
def with_its_size_in_a_vector(edit: PaddleEdit) -> None:
    parts = edit.tensors("inputs", "SizeTensor")
    require(parts and all(each.shape == (1,) for each in parts))
    edit.connect("inputs", "SizeTensor")
    edit.connect("inputs", "OutSize", joined(edit, parts, 0))
