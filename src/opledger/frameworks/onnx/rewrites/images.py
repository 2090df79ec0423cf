"""Rewrites for resizing and pooling."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit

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
        edit.set_attr("nearest_mode", _old_rounding(edit, 1))
    edit.set_attr("coordinate_transformation_mode", "asymmetric")
    edit.set_input(_SCALES, edit.name(1))
    edit.set_input(_ROI, _NOTHING)


def resize_without_named_modes(edit: OnnxEdit) -> None:
    mode = edit.attr("mode")
    if edit.attr("coordinate_transformation_mode") != "asymmetric" or mode == "cubic":
        raise CannotRewrite("only asymmetric coordinates, with nearest or linear, existed then")
    if edit.name(_SIZES):
        raise CannotRewrite("it is given sizes and not scales")
    if mode == "nearest" and edit.attr("nearest_mode") != _old_rounding(edit, _SCALES):
        raise CannotRewrite("it rounds to the nearest pixel in another way")
    edit.builder(10).result("Resize", edit.name(), edit.name(_SCALES), mode=mode)


def _old_rounding(edit: OnnxEdit, port: int) -> str:
    """Opset 10 does not say how to round. onnxruntime rounds down to enlarge, and up to shrink."""
    scales = edit.array(port)
    if scales is None or ((scales < 1).any() and (scales > 1).any()):
        raise CannotRewrite("its scales are not constants that all enlarge or all shrink")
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


class _Sweep(NamedTuple):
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


def _sweeps(edit: OnnxEdit) -> Iterator[_Sweep]:
    kernel = edit.attr("kernel_shape", ())
    ones, dims = (1,) * len(kernel), edit.dims()
    pads = edit.attr("pads") or (0,) * 2 * len(kernel)
    sizes = dims[2:] if dims else (None,) * len(kernel)
    strides, dilations = edit.attr("strides") or ones, edit.attr("dilations") or ones
    rows = zip(sizes, kernel, dilations, strides, pads, pads[len(kernel) :], strict=False)
    for size, width, dilation, stride, before, after in rows:
        yield _Sweep(size, (width - 1) * dilation + 1, max(stride, 1), before, after)


def window_starts_in_padding(edit: OnnxEdit) -> bool | None:
    answers = {sweep.starts_in_padding() for sweep in _sweeps(edit)}
    return True if True in answers else None if None in answers else False


def stride_exceeds_window(edit: OnnxEdit) -> bool:
    return any(sweep.stride > sweep.extent for sweep in _sweeps(edit))


def pool_in_floor_mode(edit: OnnxEdit) -> None:
    """Where every window that ceil_mode would add is ignored, it does nothing."""
    for sweep in _sweeps(edit):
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
