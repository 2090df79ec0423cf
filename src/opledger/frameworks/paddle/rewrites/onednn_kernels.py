"""Whether a node's own settings are ones that oneDNN's kernel gets wrong."""

import math
from collections.abc import Iterator
from typing import Any, NamedTuple

from opledger.analysis.node_view import Answer, NodeView
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    members,
    operand,
    result,
    setting,
    shape_of,
    static_shape,
)
from opledger.frameworks.paddle.rewrites.images import sides_of


@condition
def operands_are_float32(view: NodeView) -> Answer:
    """Also where the first input is a list."""
    return any(x.dtype == "float32" for x in members(view, 0))


@condition
def operands_have_no_dimension(view: NodeView) -> Answer:
    return any(x.rank == 0 for x in members(view, 0))


@condition
def first_operand_may_be_smaller(view: NodeView) -> Answer:
    x, y = operand(view, 0), operand(view, 1)
    first, second = static_shape(x), static_shape(y)
    if first is not None and second is not None:
        return math.prod(first) < math.prod(second)
    source = view.producer(x)
    may_hide_one = source is not None and "slice" in source.op and x.shape == y.shape
    return may_hide_one or x.shape != result(view).shape


@condition
def has_channels_last(view: NodeView) -> Answer:
    layout = view.attr("data_layout") or view.attr("data_format")
    return layout in ("NHWC", "NDHWC") and (operand(view).rank or 0) > 2


@condition
def is_plain_copy(view: NodeView) -> Answer:
    """The `scale` that saving puts before each output, and that the Predictor takes out again."""
    if view.node.op != "scale":
        return False
    return (setting(view, "scale", "scale", "ScaleTensor"), view.attr("bias")) in (
        (1, 0),
        ((1,), 0),
    )


def transposed_vectors(view: NodeView) -> list[str]:
    """The attributes of a product that ask to transpose a vector, which changes nothing."""
    flags = ("transpose_x", "transpose_y") if view.node.op == "matmul" else ("trans_x", "trans_y")
    return [f for port, f in enumerate(flags) if view.attr(f) and operand(view, port).rank == 1]


@condition
def transposes_a_vector(view: NodeView) -> Answer:
    return bool(transposed_vectors(view))


@condition
def further_result_is_used(view: NodeView) -> Answer:
    further = (name for name in view.node.writes() if name not in view.node.overwrites)
    tensors = (view.node.block.tensor(name) for name in further if name != result(view).name)
    return any(view.is_used(x) and x.name not in view.node.reads() for x in tensors)


@condition
def may_reduce_the_last_axis(view: NodeView) -> Answer:
    """oneDNN leaves other reductions to the ordinary kernel."""
    axes, rank = setting(view, "dim", "axis"), len(shape_of(operand(view)))
    if not isinstance(axes, tuple):
        axes = () if axes is None else (axes,)
    return bool(view.attr("reduce_all") or not axes or {-1, rank - 1}.intersection(axes))


@condition
def normalises_several_axes(view: NodeView) -> Answer:
    return bool(view.attr("begin_norm_axis") != len(shape_of(operand(view))) - 1)


@condition
def keeps_a_size_while_adding_axes(view: NodeView) -> Answer:
    shape = view.attr("shape", ())
    is_given = not view.input("Shape") and not view.input("expand_shapes_tensor")
    return is_given and -1 in shape and len(shape) > len(shape_of(operand(view)))


def sections_of(view: NodeView) -> Any:
    return setting(view, "sections", "sections", "SectionsTensorList")


def split_axis(view: NodeView) -> Any:
    axis = setting(view, "axis", "axis", "AxisTensor")
    return axis[0] if isinstance(axis, tuple) else axis and int(axis)


@condition
def leaves_an_early_section_open(view: NodeView) -> Answer:
    sections = sections_of(view)
    return isinstance(sections, tuple) and -1 in sections[:-1]


class _PooledAxis(NamedTuple):
    """Of a pooling. A size that is not known is -1."""

    size: int
    window: int
    stride: int
    before: int
    after: int
    is_fitted: bool
    """The padding is worked out so that the windows cover the image exactly."""

    @property
    def overhang(self) -> int:
        """How far at most ceil_mode pushes the last window past the padding."""
        if self.is_fitted:
            return 0
        if self.size < 0:
            return self.stride - 1
        return -(self.size + self.before + self.after - self.window) % self.stride


def _axes(view: NodeView) -> Iterator[_PooledAxis]:
    if view.attr("global_pooling") or view.attr("adaptive"):
        return
    sizes, pads = sides_of(view, shape_of(operand(view))), view.attr("paddings")
    if len(pads) == len(sizes):
        pads = tuple(pad for pad in pads for _ in range(2))
    windows, algorithm = setting(view, "ksize", "kernel_size"), view.attr("padding_algorithm")
    axes = zip(sizes, windows, view.attr("strides"), pads[::2], pads[1::2], strict=True)
    for size, window, stride, before, after in axes:
        if algorithm == "SAME":  # for an open size, the most uneven padding that it can have
            odd = (window - 1) | (stride > 1)
            total = max(window - (size % stride or stride), 0) if size > 0 else odd
            before, after = total // 2, total - total // 2
        elif algorithm == "VALID":
            before = after = 0
        yield _PooledAxis(size, window, stride, before, after, algorithm == "SAME")


@condition
def window_misses_the_image(view: NodeView) -> Answer:
    """Whether, with ceil_mode, oneDNN works out a padding that it then refuses."""
    is_average = view.attr("pooling_type") == "avg"
    return any(
        axis.before != axis.after
        or (is_average and axis.overhang and axis.after + axis.stride > axis.window)
        for axis in _axes(view)
        if axis.stride > 1 and not axis.is_fitted
    )


@condition
def pads_a_whole_window(view: NodeView) -> Answer:
    return any(max(axis.before, axis.after) >= axis.window for axis in _axes(view))


@condition
def window_is_cut_short(view: NodeView) -> Answer:
    """Whether the ordinary kernel divides a last window by less than its full size."""
    is_ceil = view.attr("ceil_mode")
    return any(axis.after > axis.before or (is_ceil and axis.overhang) for axis in _axes(view))


@condition
def samples_pixel_centres(view: NodeView) -> Answer:
    """Whether the interpolation is sure to read the points that oneDNN's would.

    That one spreads the centres of the new pixels evenly over the old, whatever the attributes say.
    """
    is_nearest = "nearest" in view.node.op
    if view.attr("align_corners") or (view.attr("align_mode") and not is_nearest):
        return False
    before, after = operand(view).shape, result(view).shape
    scale = setting(view, "scale", "Scale")
    if before is None or after is None or scale is None:
        return False
    old, new = sides_of(view, before), sides_of(view, after)
    scales = [each for each in (scale if isinstance(scale, tuple) else (scale,)) if each > 0]
    if not scales:
        if is_nearest:
            return all(a > 0 and b > 0 and b % a == 0 for a, b in zip(old, new, strict=True))
        return (1 not in new) or old == new
    if view.input("OutSize") or view.input("SizeTensor"):
        return False
    if is_nearest or len(set(scales)) > 1:
        return all(float(each).is_integer() for each in scales)
    return 1 not in new and all(float(scales[0] * abs(side)).is_integer() for side in old)
