"""Which rank holds which part of a tensor, however the layout was spelled."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from itertools import accumulate, pairwise, product
from math import prod
from typing import NamedTuple

Span = tuple[Fraction, Fraction]
"""A start and a stop, as fractions of one dimension."""
Box = tuple[Span, ...]


class Axis(NamedTuple):
    """An axis of the device matrix: a rank's coordinate on it is rank // stride % size."""

    size: int
    stride: int


Axes = tuple[Axis, ...]


def simplified(axes: Iterable[Axis]) -> Axes:
    """Without axes of size 1, and with neighbours that count as one axis joined."""
    joined: list[Axis] = []
    for axis in axes:
        if joined and joined[-1].stride == axis.size * axis.stride:
            joined[-1] = Axis(joined[-1].size * axis.size, axis.stride)
        elif axis.size > 1:
            joined.append(axis)
    return tuple(joined)


def size_of(axes: Axes) -> int:
    return prod(axis.size for axis in axes)


def _position(axes: Axes, rank: int) -> int:
    position = 0
    for size, stride in axes:
        position = position * size + rank // stride % size
    return position


def _offset(axes: Axes, position: int) -> int:
    """The inverse of `_position`: what that position adds to a rank."""
    offset = 0
    for size, stride in reversed(axes):
        position, coordinate = divmod(position, size)
        offset += coordinate * stride
    return offset


@dataclass(frozen=True)
class Sharding:
    """A tensor cut into a grid of blocks. Ranks count from 0 within one pipeline stage."""

    dimensions: tuple[Axes, ...]
    replicas: Axes
    optimizer: int
    """Among how many consecutive replicas dimension 0 is cut once more."""
    rows: tuple[int, ...]
    """The lengths of a manual split of dimension 0; empty where the split is even."""

    @property
    def ways(self) -> tuple[int, ...]:
        """Into how many parts each dimension is cut, before optimizer sharding."""
        return tuple(size_of(axes) for axes in self.dimensions)

    @cached_property
    def cuts(self) -> tuple[tuple[Fraction, ...], ...]:
        """For each dimension the edges of its blocks, from 0 to 1."""
        cuts = []
        for dimension, ways in enumerate(self.ways):
            lengths = [1] * ways
            if dimension == 0:
                lengths = [rows for rows in self.rows or lengths for _ in range(self.optimizer)]
            total = sum(lengths)
            cuts.append(tuple(Fraction(edge, total) for edge in accumulate(lengths, initial=0)))
        return tuple(cuts)

    def block_of(self, rank: int) -> tuple[int, ...]:
        block = [_position(axes, rank) for axes in self.dimensions]
        if block:
            block[0] = block[0] * self.optimizer + _position(self.replicas, rank) % self.optimizer
        return tuple(block)

    def holder(self, block: Sequence[int], near: int) -> int:
        """The rank that holds `block` in the same whole copy of the tensor as rank `near`."""
        replica = _position(self.replicas, near)
        if block:
            first, part = divmod(block[0], self.optimizer)
            block, replica = (first, *block[1:]), replica - replica % self.optimizer + part
        return _offset(self.replicas, replica) + sum(map(_offset, self.dimensions, block))

    def box(self, block: Sequence[int]) -> Box:
        return tuple((cuts[at], cuts[at + 1]) for cuts, at in zip(self.cuts, block, strict=True))

    def overlapping(self, box: Box) -> list[tuple[int, ...]]:
        """The blocks that reach into `box`."""
        reached = [
            range(bisect_right(cuts, start) - 1, bisect_left(cuts, stop))
            for cuts, (start, stop) in zip(self.cuts, box, strict=True)
        ]
        return list(product(*reached))

    def fits(self, shape: Sequence[int]) -> bool:
        """Whether a tensor of this shape is cut between elements only."""
        if len(shape) != len(self.cuts) or (self.rows and sum(self.rows) != shape[0]):
            return False
        return all(
            size > 0 and ((stop - start) * size).denominator == 1
            for cuts, size in zip(self.cuts, shape, strict=True)
            for start, stop in pairwise(cuts)
        )
