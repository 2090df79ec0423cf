"""RoiAlign with half-pixel coordinates, written with the RoiAlign of opset 10.

Shifting the boxes is not enough: the old operator also widens a box to at least one pixel. That
makes a box of no width a single sample, half a pixel further on.
So narrow boxes go sample by sample.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import Builder, OnnxEdit


class _Spans(NamedTuple):
    """Along one axis: `parts` spans for each box, with `bins` results each."""

    start: str
    end: str
    parts: int
    bins: int


def roi_align_by_shifted_boxes(edit: OnnxEdit) -> None:
    if edit.attr("coordinate_transformation_mode", "") != "half_pixel":
        raise CannotRewrite("its boxes are not shifted by half a pixel")
    build, wide, ratio = edit.builder(13), edit.computing_type(), edit.attr("sampling_ratio")
    image = build.cast(edit.name(), wide)
    number = partial(_like, build, image)
    scaled = build("Mul", build.cast(edit.name(1), wide), number(edit.attr("spatial_scale")))
    boxes = build("Sub", scaled, number(0.5))
    height, width = edit.attr("output_height"), edit.attr("output_width")
    align = partial(edit.builder(10), "RoiAlign", image, mode=edit.attr("mode"))
    whole = partial(
        align, boxes, edit.name(2), output_height=height, output_width=width, sampling_ratio=ratio
    )
    known = edit.sink.scope.constant(boxes)
    if known is not None and (known[:, 2:] - known[:, :2] >= 1).all():
        build.finish(whole(), edit.element())
        return

    columns = build("Unsqueeze", boxes, [2, 3])
    left, top, right, bottom = (build("Slice", columns, [n], [n + 1], [1]) for n in range(4))
    tall, broad = build("Sub", bottom, top), build("Sub", right, left)
    each = max(ratio, 1)

    def samples(start: str, extent: str, count: int, shape: list[int]) -> _Spans:
        step = build("Div", extent, number(count))
        offsets = build("Mul", step, number(np.arange(count).reshape(shape) + 0.5))
        at = build("Sub", build("Add", start, offsets), number(0.5))
        return _Spans(at, at, count, 1)

    def pooled(y: _Spans, x: _Spans) -> str:
        grid = [1, y.parts, x.parts, 1]
        corners = [build("Expand", side, grid) for side in (x.start, y.start, x.end, y.end)]
        pieces = build("Flatten", build("Concat", *corners, axis=3), axis=3)
        owners = build("Expand", build("Unsqueeze", edit.name(2), [1, 2, 3]), grid)
        found = align(
            pieces, build("Reshape", owners, [-1]), output_height=y.bins, output_width=x.bins
        )
        channels = build.size(image, 1)
        split = build("Concat", [-1, y.parts, x.parts], channels, [y.bins, x.bins], axis=0)
        ordered = build("Transpose", build("Reshape", found, split), perm=[0, 3, 1, 4, 2, 5])
        sizes = [height, each, width, each] if each > 1 else [height, width]
        return build("Reshape", ordered, build("Concat", [-1], channels, sizes, axis=0))

    rows = samples(top, tall, height * each, [-1, 1, 1])
    points = samples(left, broad, width * each, [-1, 1])
    result = pooled(rows, points)
    if each > 1:
        op = "ReduceMax" if edit.attr("mode") == "max" else "ReduceMean"
        result = build(op, result, axes=[3, 5], keepdims=0)
    elif ratio <= 0:
        # The number of samples follows the size of a bin: one if the box is narrow, none if empty.
        is_thin, is_flat = build("Less", broad, number(1)), build("Less", tall, number(1))
        flat = build("Where", is_thin, result, pooled(rows, _Spans(left, right, 1, width)))
        others = build("Where", is_thin, pooled(_Spans(top, bottom, 1, height), points), whole())
        has_area = build("Greater", build("Min", tall, broad), number(0))
        result = build("Where", has_area, build("Where", is_flat, flat, others), number(0))
    build.finish(result, edit.element())


def _like(build: Builder, value: str, numbers: object) -> str:
    return build.cast(build.edit.value(np.array(numbers, np.float64)), build.element(value))


REWRITES = (roi_align_by_shifted_boxes,)
