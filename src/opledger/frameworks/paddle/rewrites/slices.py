"""The bounds of a slice, which three generations of Paddle read in three ways."""

from collections.abc import Iterator
from typing import NamedTuple

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.target import Target
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import condition, is_before, rewrite, setting

_FAR = 2**30
_INT32_MAX = 2**31 - 1


class _Axis(NamedTuple):
    start: int
    end: int
    step: int
    size: int
    op: str

    def sizes(self) -> set[int]:
        """An unknown size only matters by where it lies among the bounds."""
        if self.size >= 0:
            return {self.size}
        start, end = abs(self.start), abs(self.end)
        marks = (2, start, end, start + end, _FAR // 2)
        return {mark + off for mark in marks for off in (-1, 0, 1, 2) if 0 < mark + off < _FAR - 1}

    def picks(self, release: Target, size: int) -> range | None:
        """The indices that the release takes. None if it rejects the bounds."""
        start, end, step = self[:3]
        if not is_before(release, "3.0.0"):
            return range(size)[start:end:step]
        clamps = not is_before(release, "2.0.0")
        if not clamps and step < 0 and not -size <= start < _INT32_MAX:
            return None
        if start < 0:
            start = max(start + size, 0) if clamps else start + size
        if end < 0 and not (end == -1 and step < 0):
            floor = -1 if step < 0 and self.op == "set_value" else 0
            end = max(end + size, floor) if clamps else end + size
        if step > 0 and end < 0:
            return None
        if (end - start) * step < 0 or (start == end and not clamps):
            return None
        if step < 0:
            return range(min(start, size - 1), max(end, -1), step)
        return range(max(start, 0), min(end, size), step)


def _names(view: NodeView) -> tuple[str, ...]:
    return ("starts", "ends", "steps" if view.node.op == "set_value" else "strides")


def _bound(view: NodeView, name: str) -> object:
    if name == "strides" and view.node.op == "slice":
        return (1,) * len(view.attr("axes", ()))
    return setting(view, name, f"{name}Tensor", f"{name}TensorList")


def _axes(view: NodeView) -> list[_Axis] | None:
    x = view.input()
    bounds = [bound for name in _names(view) if isinstance(bound := _bound(view, name), tuple)]
    if x is None or not x.shape or len(bounds) < 3:
        return None
    rows = list(zip(*bounds, view.attr("axes", ()), strict=False))
    if any(step == 0 or not -len(x.shape) <= axis < len(x.shape) for _, _, step, axis in rows):
        return None
    op = view.node.op
    return [_Axis(start, end, step, x.shape[axis], op) for start, end, step, axis in rows]


def _alike(view: NodeView, saved: _Axis, written: _Axis) -> bool:
    return all(
        saved.picks(source, size) in (None, written.picks(view.target, size))
        for source in view.sources
        for size in saved.sizes()
    )


@condition
def slice_bounds_read_differently(view: NodeView) -> Answer:
    if (axes := _axes(view)) is not None:
        return not all(_alike(view, axis, axis) for axis in axes)
    # Going forwards, releases only disagree on whether bounds that cross are an error.
    steps = _bound(view, _names(view)[2])
    return False if isinstance(steps, tuple) and all(step > 0 for step in steps) else None


def _spellings(view: NodeView, axis: _Axis) -> Iterator[_Axis]:
    for end in (axis.end, -1, -_FAR, 0):
        yield axis._replace(start=min(axis.start, _FAR), end=end)
    if axis.size >= 0 and (picked := axis.picks(view.sources[0], axis.size)):
        for end in (picked.stop, -1, -_FAR):
            yield axis._replace(start=picked.start, end=end)
    yield axis._replace(start=0, end=0, step=1)


@rewrite
def respell_slice_bounds(edit: PaddleEdit) -> None:
    axes = _axes(edit)
    ports = (f"{name}{kind}" for name in _names(edit) for kind in ("Tensor", "TensorList"))
    if axes is None or any(map(edit.input, ports)):
        raise CannotRewrite("its bounds come from other nodes")
    written = []
    for axis in axes:
        spelling = next((new for new in _spellings(edit, axis) if _alike(edit, axis, new)), None)
        if spelling is None:
            raise CannotRewrite(f"no bounds take the same elements on {edit.target}")
        written.append(spelling)
    for index, name in enumerate(_names(edit)):
        if edit.has_attr(name):
            edit.set_attr(name, tuple(axis[index] for axis in written))
