"""Interpolation and pooling."""

import math

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import Answer, NodeView
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    operand,
    result,
    rewrite,
    setting,
    shape_of,
)
from opledger.frameworks.paddle.signatures.precision import rescale


def sides_of(view: NodeView, shape: tuple[int, ...]) -> tuple[int, ...]:
    layout = view.attr("data_layout") or view.attr("data_format") or "NC"
    return shape[1:-1] if layout.endswith("HWC") or layout == "NWC" else shape[2:]


def _input_sides(view: NodeView) -> tuple[int, ...] | None:
    image = view.input()
    return sides_of(view, image.shape) if image and image.shape else None


@condition
def scale_leaves_a_fraction(view: NodeView) -> Answer:
    """Whether a side times `scale` may not be whole, so that 1 / scale is not old / new size."""
    if view.input("SizeTensor"):
        return False
    scale = view.constant("Scale") if view.input("Scale") else view.attr("scale", 0.0)
    sides = _input_sides(view)
    if not isinstance(scale, float) or sides is None:
        return None
    if scale > 0 and view.input("OutSize"):
        return True
    return scale > 0 and not all((scale * abs(side)).is_integer() for side in sides)


@rewrite
def interpolate_to_fixed_size(edit: PaddleEdit) -> None:
    """Replace `scale` by the size that it gives, from which the old kernels took their ratio."""
    if edit.input("OutSize") or edit.input("SizeTensor"):
        edit.disconnect("inputs", "Scale")
    elif edit.input("Scale"):
        raise CannotRewrite("its scale is only known at run time")
    elif edit.attr("scale") > 0:
        sizes = sides_of(edit, shape_of(result(edit)))
        if min(sizes) < 0:
            raise CannotRewrite("its output size is only known at run time")
        for name, size in zip(("out_w", "out_h", "out_d"), reversed(sizes), strict=False):
            edit.set_attr(name, size)
    edit.drop_attr("scale")


@rewrite
def interpolate_with_v2(edit: PaddleEdit) -> None:
    interpolate_to_fixed_size(edit)
    edit.set_op(f"{edit.node.op}_v2")
    edit.set_attr("scale", ())


@condition
def size_depends_on_precision(view: NodeView) -> Answer:
    """Whether int(side * scale) comes out differently in float32 and in float64."""
    if view.input("SizeTensor") or view.input("OutSize"):
        return False
    scale = setting(view, "scale", "Scale")
    if scale is None:
        return None
    scales = scale if isinstance(scale, tuple) else (scale,)
    if len(scales) == 1:
        scales *= len(_input_sides(view) or (1,))
    return rescale(view, scales, was_double=False, double=True) != (scales, None)


@condition
def grid_resizes(view: NodeView) -> Answer:
    image, grid = view.input("X"), view.input("Grid")
    if not (image and image.shape and grid and grid.shape):
        return None
    if min(*image.shape[2:], *grid.shape[1:-1]) < 0:
        return None
    return image.shape[2:] != grid.shape[1:-1]


@condition
def last_window_overhangs(view: NodeView) -> Answer:
    """Whether ceil_mode may add a window that reaches past the padding."""
    if view.attr("global_pooling") or view.attr("adaptive"):
        return False
    strides, kernel, pads = view.attr("strides"), view.attr("ksize"), view.attr("paddings")
    if all(stride == 1 for stride in strides):
        return False
    sides = _input_sides(view)
    if sides is None or min(sides) < 0 or view.attr("padding_algorithm") == "SAME":
        return True
    if view.attr("padding_algorithm") == "VALID":
        pads = (0,) * len(sides)
    if len(pads) == len(sides):
        pads = tuple(pad for pad in pads for _ in range(2))
    axes = zip(sides, pads[::2], pads[1::2], kernel, strides, strict=False)
    return any((side + low + high - size) % step for side, low, high, size, step in axes)


@rewrite
def sizes_as_int32(edit: PaddleEdit) -> None:
    for port in ("SizeTensor", "OutSize"):
        if sizes := edit.tensors("inputs", port):
            edit.connect("inputs", port, *(edit.cast(size, "int32") for size in sizes))


@condition
def has_too_few_anchors(view: NodeView) -> Answer:
    """Each score of an image needs four coordinates and four variances."""
    scores = shape_of(operand(view, "Scores"))[1:]
    shapes = [shape_of(operand(view, port)) for port in ("Anchors", "Variances")]
    known = [shape for shape in shapes if -1 not in (*shape, *scores)]
    return any(math.prod(shape) < 4 * math.prod(scores) for shape in known)


@condition
def size_is_int64(view: NodeView) -> Answer:
    sizes = [*view.tensors("inputs", "SizeTensor"), *view.tensors("inputs", "OutSize")]
    return any(size.dtype == "int64" for size in sizes)
