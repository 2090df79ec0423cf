"""GridSample and Resize as gathers and weighted sums, with onnxruntime's float arithmetic."""

from collections.abc import Callable, Sequence
from functools import partial, reduce

import numpy as np
from onnx import TensorProto

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import Builder, OnnxEdit
from opledger.frameworks.onnx.inference.constants import Array

Tap = tuple[str, str | None]
"""A pixel's index along one axis, as a float, and its weight. None is a weight of one."""
Number = Callable[[float], Array]

_GRID_MODES = {"bilinear": "linear", "bicubic": "cubic"}
_GRID_CUBIC_COEFFICIENT = -0.75


def grid_sample_by_gathering(edit: OnnxEdit) -> None:
    """The pixels become the rows of one table, so that each corner costs one Gather."""
    build, wide = edit.builder(13), edit.computing_type()
    rank = edit.rank(1 if edit.dims() is None else 0)
    mode, padding = edit.attr("mode"), edit.attr("padding_mode")
    mode = _GRID_MODES.get(mode, mode)
    if padding not in ("zeros", "border", "reflection"):
        raise CannotRewrite(f"there is no padding_mode {padding}")
    if edit.computing_type(1) != wide:
        raise CannotRewrite("its grid and its input differ in precision")
    number: Number = partial(np.array, dtype=np.float64 if wide == TensorProto.DOUBLE else "f4")
    pixels, grid = build.cast(edit.name(), wide), build.cast(edit.name(1), wide)
    if padding == "zeros":  # a weight of zero would not hide an infinity
        pixels = build("Pad", pixels, [0, 0, *[1] * (rank - 2)] * 2)
    table = build("Flatten", build("Transpose", pixels, perm=[0, *range(2, rank), 1]), axis=-1)

    stride = edit.value([1])
    axes: list[list[Tap]] = []
    for axis in reversed(range(2, rank)):
        size = build.size(edit.name(), axis)
        length, column = build.cast(size, wide), rank - 1 - axis
        position = _position(
            build, build("Slice", grid, [column], [column + 1], [-1]), length, number
        )
        if mode == "nearest":
            taps: list[Tap] = [(build("Round", position), None)]
        else:
            taps = _taps(build, position, mode, _GRID_CUBIC_COEFFICIENT, number)
        offsets = []
        for index, weight in taps:
            inside = build.cast(_padded(build, index, length, number), TensorProto.INT64)
            offset = build("Squeeze", inside, [rank - 1])
            offsets.append((build("Mul", offset, stride) if axes else offset, weight))
        axes.append(offsets)
        stride = build("Mul", stride, build("Add", size, 2) if padding == "zeros" else size)

    def sample(row: str, remaining: Sequence[Sequence[Tap]]) -> str:
        if not remaining:
            return build("Gather", table, row)
        return _weighted_sum(
            build, remaining[-1], lambda offset: sample(build("Add", row, offset), remaining[:-1])
        )

    first_rows = build("Mul", build.range(build.size(edit.name(), 0)), stride)
    result = sample(build("Unsqueeze", first_rows, list(range(1, rank - 1))), axes)
    build.finish(
        build("Transpose", result, perm=[0, rank - 1, *range(1, rank - 1)]), edit.element()
    )


def _position(build: Builder, coordinate: str, length: str, number: Number) -> str:
    """From the grid's range of -1 to 1, to pixels."""
    one, two = number(1), number(2)
    shifted = build("Add", coordinate, one)
    if build.edit.attr("align_corners"):
        return build("Mul", build("Div", shifted, two), build("Sub", length, one))
    return build("Div", build("Sub", build("Mul", shifted, length), one), two)


def _padded(build: Builder, index: str, length: str, number: Number) -> str:
    """The pixel that stands for one outside the image."""
    zero, one, padding = number(0), number(1), build.edit.attr("padding_mode")
    last = build("Sub", length, one)
    if padding == "zeros":
        index, last = build("Add", index, one), build("Add", length, one)
    elif padding == "reflection":
        aligned = build.edit.attr("align_corners")
        period = build("Max", build("Mul", last if aligned else length, number(2)), one)
        turns = build("Floor", build("Div", index, period))
        index = build("Sub", index, build("Mul", turns, period))
        mirror = period if aligned else build("Sub", period, one)
        index = build("Min", index, build("Sub", mirror, index))
    # Max would keep a NaN, which is no index.
    return build("Min", build("Where", build("Greater", index, zero), index, zero), last)


def _taps(build: Builder, position: str, mode: str, a: float, number: Number) -> list[Tap]:
    """`a` is the coefficient of Keys' cubic kernel."""
    floor = build("Floor", position)
    past = build("Sub", position, floor)
    short = build("Sub", number(1), past)
    if mode == "linear":
        return [(floor, short), (build("Add", floor, number(1)), past)]
    if mode != "cubic":
        raise CannotRewrite(f"there is no mode {mode}")

    def near(distance: str) -> str:
        slope = build("Sub", build("Mul", distance, number(a + 2)), number(a + 3))
        return build("Add", build("Mul", build("Mul", slope, distance), distance), number(1))

    outer = build("Mul", build("Mul", past, short), number(a))
    weights = build("Mul", outer, short), near(past), near(short), build("Mul", outer, past)
    return [
        (build("Add", floor, number(step)) if step else floor, weight)
        for step, weight in enumerate(weights, start=-1)
    ]


def _weighted_sum(build: Builder, taps: Sequence[Tap], fetch: Callable[[str], str]) -> str:
    terms = [build("Mul", fetch(at), weight) if weight else fetch(at) for at, weight in taps]
    return reduce(partial(build, "Add"), terms)


def resize_by_gathering(edit: OnnxEdit) -> None:
    """One axis after another, for Resize from opset 11 on."""
    mode = edit.attr("mode")
    if edit.opset < 11:
        raise CannotRewrite("opset 10 does not say how it places the pixels")
    if edit.attr("antialias", 0) or (mode == "cubic" and edit.attr("exclude_outside")):
        raise CannotRewrite("it uses antialias or exclude_outside")
    if edit.attr("keep_aspect_ratio_policy", "stretch") != "stretch":
        raise CannotRewrite("it keeps the aspect ratio")
    build, rank, number = edit.builder(13), edit.rank(), partial(np.array, dtype=np.float32)
    wide = edit.element() if mode == "nearest" else edit.computing_type()
    result = build.cast(edit.name(), wide)
    for axis, (before, after, scale) in _resized_axes(edit).items():
        position = _source_position(build, before, after, scale)
        if mode == "nearest":
            taps: list[Tap] = [(_nearest(build, position), None)]
        else:
            taps = _taps(build, position, mode, edit.attr("cubic_coeff_a"), number)
        last, along = build("Sub", before, number(1)), [-1, *[1] * (rank - 1 - axis)]
        taps = [
            (
                build.cast(build("Min", build("Max", at, number(0)), last), TensorProto.INT64),
                weight and build("Reshape", build.cast(weight, wide), along),
            )
            for at, weight in taps
        ]
        result = _weighted_sum(build, taps, partial(build, "Gather", result, axis=axis))
    build.finish(result, edit.element())


def _resized_axes(edit: OnnxEdit) -> dict[int, tuple[str, str, str]]:
    """For each axis that may change: its length before and after, and the scale, as floats."""
    build, scope, rank = edit.builder(13), edit.sink.scope, edit.rank()
    axes = [axis % rank for axis in edit.attr("axes", None) or range(rank)]
    own, found = scope.sizes(edit.name()) or (), {}

    def length(axis: int) -> str:
        return build.cast(build.size(edit.name(), axis), TensorProto.FLOAT)

    if edit.name(3) and edit.dims(3) != (0,):
        wanted = scope.items(edit.name(3)) or (None,) * len(axes)
        for place, (axis, size) in enumerate(zip(axes, wanted, strict=True)):
            if size is None or size != own[axis]:
                given = [size] if isinstance(size, int) else build("Gather", edit.name(3), [place])
                before, after = length(axis), build.cast(edit.value(given), TensorProto.FLOAT)
                found[axis] = before, after, build("Div", after, before)
        return found
    scales = edit.array(2)
    if scales is None:
        raise CannotRewrite("its scales are only known at run time")
    may_keep_shape = True
    for axis, scale in zip(axes, scales, strict=True):
        if scale != 1:
            before, factor, size = length(axis), edit.value(np.array([scale])), own[axis]
            found[axis] = before, build("Floor", build("Mul", before, factor)), factor
            size = size if isinstance(size, int) else 1
            may_keep_shape &= int(np.float32(size) * scale) == size
    if found and may_keep_shape:
        raise CannotRewrite("its scales may leave the shape as it is, and runtimes then disagree")
    return found


def _source_position(build: Builder, before: str, after: str, scale: str) -> str:
    """Where each pixel of the output lies in the input."""
    mode = build.edit.attr("coordinate_transformation_mode")
    half, one = np.array(0.5, np.float32), np.array(1, np.float32)
    pixels = build.cast(build.range(build.cast(after, TensorProto.INT64)), TensorProto.FLOAT)
    if mode == "asymmetric":
        return build("Div", pixels, scale)
    if mode == "align_corners":
        spread = build("Mul", pixels, build("Sub", before, one))
        return build("Div", spread, build("Max", build("Sub", after, one), one))
    if mode not in ("half_pixel", "pytorch_half_pixel", "tf_half_pixel_for_nn"):
        raise CannotRewrite(f"its coordinates are {mode}")
    position = build("Div", build("Add", pixels, half), scale)
    if mode != "tf_half_pixel_for_nn":
        position = build("Sub", position, half)
    if mode == "pytorch_half_pixel":  # a single pixel lies at zero
        position = build("Mul", position, build("Min", build("Sub", after, one), one))
    return position


def _nearest(build: Builder, position: str) -> str:
    mode, half = build.edit.attr("nearest_mode"), np.array(0.5, np.float32)
    if mode in ("floor", "ceil"):
        return build(mode.title(), position)
    if mode == "round_prefer_floor":
        return build("Ceil", build("Sub", position, half))
    if mode == "round_prefer_ceil":
        return build("Floor", build("Add", position, half))
    raise CannotRewrite(f"there is no nearest_mode {mode}")


REWRITES = (grid_sample_by_gathering,)
