"""Rewrites for resizing and pooling."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.inference.constants import Array
from opledger.frameworks.onnx.rewrites.interpolation import resize_by_gathering

_ROI, _SCALES, _SIZES = 1, 2, 3
_NOTHING = np.empty(0, np.float32)


def upsample_as_resize(edit: OnnxEdit) -> None:
    if edit.sink.target == 10:
        edit.set_op("Resize")
        return
    edit.builder(11).result(
        "Resize", edit.name(), _NOTHING, edit.name(1), mode=edit.attr("mode"),
        coordinate_transformation_mode="asymmetric", nearest_mode="floor",
    )  # fmt: skip


def resize_as_upsample(edit: OnnxEdit) -> None:
    scales = edit.array(1)
    if scales is None or (scales < 1).any():
        raise CannotRewrite("its scales are not constants of at least 1")
    edit.builder(9).result("Upsample", edit.name(), edit.name(1), mode=edit.attr("mode"))


def resize_with_named_modes(edit: OnnxEdit) -> None:
    if edit.attr("mode") == "nearest":
        if not (rounding := _old_rounding(edit.array(1))):
            raise CannotRewrite("its scales are not constants that all enlarge or all shrink")
        edit.set_attr("nearest_mode", rounding)
    edit.set_attr("coordinate_transformation_mode", "asymmetric")
    edit.set_input(_SCALES, edit.name(1))
    edit.set_input(_ROI, _NOTHING)


def resize_without_named_modes(edit: OnnxEdit) -> None:
    """Opset 10 has only scales and asymmetric coordinates. The rest is computed by gathering."""
    mode, by_size = edit.attr("mode"), edit.name(_SIZES) and edit.dims(_SIZES) != (0,)
    scales = _scales_for_sizes(edit) if by_size else edit.array(_SCALES)
    fits = edit.attr("coordinate_transformation_mode") == "asymmetric" and mode != "cubic"
    if mode == "nearest":
        fits &= edit.attr("nearest_mode") == _old_rounding(scales)
    if edit.sink.target < 10:  # Upsample only enlarges
        fits &= scales is not None and bool((scales >= 1).all())
    if not fits or (by_size and scales is None):
        resize_by_gathering(edit)
    else:
        given = edit.name(_SCALES) if scales is None else scales
        edit.builder(10).result("Resize", edit.name(), given, mode=mode)


def resize_without_sizes(edit: OnnxEdit) -> None:
    """By scales where they give the same pixels, and otherwise by gathering."""
    scales = _scales_for_sizes(edit) if edit.name(_SIZES) else None
    if scales is None:
        resize_by_gathering(edit)
    else:
        region = edit.name(_ROI) or (_NOTHING if edit.opset < 13 else "")
        edit.builder(edit.opset).result("Resize", edit.name(), region, scales, **edit.saved_attrs())


def _scales_for_sizes(edit: OnnxEdit) -> Array | None:
    """The scales that the sizes imply, if they give those sizes back in float and in double."""
    own, wanted = edit.sink.scope.sizes(edit.name()), edit.sink.scope.items(edit.name(_SIZES))
    is_plain = edit.attr("keep_aspect_ratio_policy", "stretch") == "stretch"
    is_plain &= edit.attr("coordinate_transformation_mode") != "tf_crop_and_resize"
    if not (own and wanted and is_plain):
        return None
    scales = []
    for axis, after in zip(edit.attr("axes", None) or range(len(own)), wanted, strict=True):
        before = own[axis]
        if before is not None and before == after:
            before = after = 1
        if not (isinstance(before, int) and isinstance(after, int) and before and after):
            return None
        scales.append(np.float32(after) / np.float32(before))
        if {int(scales[-1] * np.float32(before)), int(float(scales[-1]) * before)} != {after}:
            return None
    return np.array(scales, np.float32)


def _old_rounding(scales: Array | None) -> str | None:
    """Opset 10 does not say how to round. onnxruntime rounds down to enlarge, and up to shrink."""
    if scales is None or ((scales < 1).any() and (scales > 1).any()):
        return None
    return "ceil" if (scales < 1).any() else "floor"


def resize_with_empty_inputs(edit: OnnxEdit) -> None:
    for port in (_ROI, _SCALES):
        if not edit.name(port):
            edit.set_input(port, _NOTHING)


def resize_without_empty_inputs(edit: OnnxEdit) -> None:
    for port in (_SCALES, _SIZES):
        if edit.dims(port) == (0,):
            edit.set_input(port, "")


def resize_every_axis(edit: OnnxEdit) -> None:
    if edit.attr("coordinate_transformation_mode") == "tf_crop_and_resize":
        raise CannotRewrite("it crops some of the axes only")
    build, rank = edit.builder(13), edit.rank()
    axes = [axis % rank for axis in edit.attr("axes")]
    picks = [rank + axes.index(axis) if axis in axes else axis for axis in range(rank)]
    by_size = edit.name(_SIZES) and edit.dims(_SIZES) != (0,)
    port = _SIZES if by_size else _SCALES
    unchanged = build("Shape", edit.name()) if by_size else np.ones(rank, np.float32)
    edit.set_input(
        port, build("Gather", build("Concat", unchanged, edit.name(port), axis=0), picks)
    )
    edit.set_input(_ROI, "")
    edit.drop_attr("axes")


class WindowSweep(NamedTuple):
    """How a pooling window moves along one axis."""

    size: int | None
    extent: int
    stride: int
    before: int
    after: int

    def overhang(self) -> int | None:
        """How far the last window reaches beyond the padding, in ceil_mode."""
        if self.size is None:
            return 0 if self.stride == 1 else None
        return -(self.size + self.before + self.after - self.extent) % self.stride

    def starts_in_padding(self) -> bool | None:
        overhang = self.overhang()
        if overhang is None:
            return None if self.after + self.stride - 1 >= self.extent else False
        return self.after + overhang >= self.extent


def window_sweeps(edit: OnnxEdit) -> Iterator[WindowSweep]:
    kernel = edit.attr("kernel_shape", ())
    ones, dims = (1,) * len(kernel), edit.dims()
    pads = edit.attr("pads") or (0,) * 2 * len(kernel)
    sizes = dims[2:] if dims else (None,) * len(kernel)
    strides, dilations = edit.attr("strides") or ones, edit.attr("dilations") or ones
    rows = zip(sizes, kernel, dilations, strides, pads, pads[len(kernel) :], strict=False)
    for size, width, dilation, stride, before, after in rows:
        yield WindowSweep(size, (width - 1) * dilation + 1, max(stride, 1), before, after)


def window_starts_in_padding(edit: OnnxEdit) -> bool | None:
    answers = {sweep.starts_in_padding() for sweep in window_sweeps(edit)}
    return True if True in answers else None if None in answers else False


def stride_exceeds_window(edit: OnnxEdit) -> bool:
    return any(sweep.stride > sweep.extent for sweep in window_sweeps(edit))


def pool_in_floor_mode(edit: OnnxEdit) -> None:
    """Where every window that ceil_mode would add is ignored, it does nothing."""
    for sweep in window_sweeps(edit):
        if sweep.overhang() != 0 and not sweep.starts_in_padding():
            raise CannotRewrite("the model does not fix sizes for which ceil_mode adds no window")
        if sweep.after >= sweep.extent:
            raise CannotRewrite("its padding is wider than its window")
    edit.drop_attr("ceil_mode")


REWRITES = (
    upsample_as_resize, resize_as_upsample, resize_with_named_modes, resize_without_named_modes,
    resize_with_empty_inputs, resize_without_empty_inputs, resize_every_axis, pool_in_floor_mode,
)  # fmt: skip
TESTS = (window_starts_in_padding, stride_exceeds_window)
