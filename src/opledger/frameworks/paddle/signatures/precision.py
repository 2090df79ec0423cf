"""When an attribute can change its type without changing the result."""

import math
import struct
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

from opledger.analysis.node_view import NodeView
from opledger.analysis.program import Attr
from opledger.domain.errors import InvalidInput
from opledger.domain.values import Value, round_float32

LARGEST_SIDE = 16_384
"""A dimension of unknown size is tried at every size up to this."""
_NARROW_FLOATS = ("float16", "bfloat16", "float32")
# A sampling release that moves by less than this, in pixels, is within float32's own rounding.
_NEGLIGIBLE_SHIFT = 2e-6


class Retyped(NamedTuple):
    attr: Attr
    loss: str | None = None
    """What may change, if anything."""


def retype(view: NodeView, name: str, type: str) -> Retyped | None:
    """The attribute as `type`, or None if its value has no place there."""
    attr = view.node.attrs[name]
    is_list = isinstance(attr.value, tuple)
    if attr.value is None or is_list != type.endswith(("[]", "int_array")):
        return None
    item_type = "int64" if type == "int_array" else type.removesuffix("[]")
    old = attr.value if is_list else (attr.value,)
    try:
        new = tuple(_convert(item, item_type) for item in old)
    except (InvalidInput, OverflowError, TypeError, ValueError):
        return None
    loss = None
    if is_interpolation_scale(view, name):
        new, loss = rescale(view, old, attr.type.startswith("float64"), item_type == "float64")
    elif any(before != after and before == before for before, after in zip(old, new, strict=True)):
        if not _computes_in_float32(view):
            loss = f"{name} loses digits that the operator computes with"
        elif any(before and not after for before, after in zip(old, new, strict=True)):
            loss = f"{name} becomes zero"
    return Retyped(Attr(type, new if is_list else new[0]), loss)


def _convert(item: Any, type: str) -> Any:
    if type.startswith("float") and isinstance(item, int | float):
        return round_float32(item) if type == "float32" else float(item)
    if type.startswith("int") and isinstance(item, int | float) and int(item) == item:
        return Value.of(int(item), type).value
    if type == "bool" and item in (0, 1):
        return bool(item)
    if type == "scalar" and isinstance(item, int | float):
        return item
    raise TypeError


def _computes_in_float32(view: NodeView) -> bool:
    node = view.node
    results = [node.block.tensor(name).dtype for name in node.writes()]
    operands = [node.block.tensor(name).dtype for name in node.reads()]
    wide = {"float64", "complex128"}.intersection(results + operands)
    return not wide and bool(results) and results[0] in _NARROW_FLOATS


def is_interpolation_scale(view: NodeView, name: str) -> bool:
    """Whether it is `scale`, and no input gives the size instead."""
    return name == "scale" and "_interp" in view.node.op and len(view.node.reads()) == 1


def rescale(
    view: NodeView, scales: Sequence[float], was_double: bool, double: bool
) -> tuple[tuple[float, ...], str | None]:
    """Scales at the new width that sample the same releases, or the nearest and what they change.

    Paddle takes int(size * scale) at the scale's width, and steps by float32(1 / scale).
    """
    results, losses = [], []
    for scale, side in zip(scales, _sides(view, len(scales)), strict=True):
        result, loss = _rescale(scale, side, _sampling(view), was_double, double)
        results.append(result)
        losses += [loss] if loss else []
    return tuple(results), next(iter(losses), None)


def scales_as_float32(view: NodeView, scales: Sequence[float]) -> tuple[float, ...] | None:
    """Scales that float32 holds, for a kernel that computes in float64. None if none will do."""
    sides, sampling = _sides(view, len(scales)), _sampling(view)
    found = [_as_float32(*pair, sampling) for pair in zip(scales, sides, strict=True)]
    return None if None in found else tuple(scale or 0.0 for scale in found)


@lru_cache(maxsize=1024)
def _as_float32(scale: float, side: int, sampling: str) -> float | None:
    nearest = round_float32(scale)
    if nearest == scale or scale <= 0:
        return nearest
    sides = range(1, LARGEST_SIDE + 1) if side < 0 else [side]
    count = _size(sides[-1], scale, double=True)
    for option in (_next_float32(nearest, step) for step in (0, 1, -1)):
        same_sizes = all(
            _size(n, option, double=True) == _size(n, scale, double=True) for n in sides
        )
        if same_sizes and _samples_alike(_step(scale), _step(option), count, sampling):
            return option
    return None


def _sides(view: NodeView, count: int) -> tuple[int, ...]:
    """The sizes that `count` scales apply to, with -1 for the unknown."""
    image = view.input()
    layout = str(view.attr("data_format") or view.attr("data_layout") or "NC")
    sides = (image.shape if image else None) or ()
    sides = sides[2:] if layout.startswith("NC") else sides[1:-1]
    return sides if len(sides) == count else (-1,) * count


def _sampling(view: NodeView) -> str:
    if view.attr("align_corners"):
        return "corners"
    return "nearest" if "nearest" in view.node.op else "smooth"


@lru_cache(maxsize=1024)
def _rescale(
    scale: float, side: int, sampling: str, was_double: bool, double: bool
) -> tuple[float, str | None]:
    nearest = scale if double else round_float32(scale)
    if was_double == double or not 2**-40 < scale < 2**40 or (scale * 64).is_integer():
        if nearest == scale:
            return nearest, None
        return nearest, None if scale <= 0 else "the scale is extreme"
    sides = range(1, LARGEST_SIDE + 1) if side < 0 else [side]

    def resized(other: float) -> str | None:
        for size in sides:
            old, new = _size(size, scale, was_double), _size(size, other, double)
            if old != new:
                return f"a side of {size} becomes {new} instead of {old}"
        return None

    loss = resized(nearest)
    if double:
        options = [scale + (_next_float32(scale, 1) - scale) * part for part in (0, 0.25, 0.49)]
    else:
        options = [] if loss else [_next_float32(nearest, step) for step in (0, 1, -1)]
    count = _size(sides[-1], scale, was_double)
    for option in sorted(options, key=lambda option: _step(option) != _step(scale)):
        if not resized(option) and _samples_alike(_step(scale), _step(option), count, sampling):
            return option, None
    return nearest, loss or "other releases are sampled"


def _size(side: int, scale: float, double: bool) -> int:
    return int(side * scale if double else round_float32(side * scale))


def _step(scale: float) -> float:
    return round_float32(1 / scale)


def _samples_alike(old: float, new: float, count: int, sampling: str) -> bool:
    if old == new or sampling == "corners":
        return True
    if sampling == "smooth":
        return math.fabs(old - new) * count < _NEGLIGIBLE_SHIFT
    return count <= 2**20 and all(
        int(round_float32(old * index)) == int(round_float32(new * index)) for index in range(count)
    )


def _next_float32(number: float, steps: int) -> float:
    (bits,) = struct.unpack("<i", struct.pack("<f", number))
    return float(struct.unpack("<f", struct.pack("<i", bits + steps))[0])
