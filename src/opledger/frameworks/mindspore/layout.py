"""How one parameter is split over the devices of a pipeline stage, and the rules for that."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from math import prod

from opledger.domain.errors import InvalidInput
from opledger.frameworks.mindspore.fields import (
    INT32,
    INT64,
    UINT32,
    counted,
    integer,
    integers,
    is_list,
    items,
)
from opledger.frameworks.mindspore.sharding import Axis, Sharding, simplified

MAX_DEVICES = 2**20
MAX_DIMENSIONS = 64


@dataclass(frozen=True)
class Layout:
    """Fields have MindSpore's names. The rules are checked once it is part of a Strategy.

    An entry of `tensor_map` is an axis of `dev_matrix` counted from the right, -1 for none, or a
    list of axes. The optimizer fields are None in files from before they existed.
    """

    dev_matrix: Sequence[int]
    tensor_map: Sequence[int | Sequence[int]]
    param_split_shape: Sequence[int] = ()
    indices_offset: Sequence[int] = ()
    field: int = 0
    opt_weight_shard_step: int | None = 0
    opt_weight_shard_size: int | None = 0
    tensor_shape: Sequence[int] | None = None

    def __post_init__(self) -> None:
        checked: dict[str, object] = {
            "dev_matrix": integers(self.dev_matrix, "dev_matrix", UINT32),
            "tensor_map": tuple(map(_map_entry, items(self.tensor_map, "tensor_map"))),
            "param_split_shape": integers(self.param_split_shape, "param_split_shape", INT64),
            "indices_offset": integers(self.indices_offset, "indices_offset", INT64),
            "field": integer(self.field, "field", INT32),
        }
        for name in ("opt_weight_shard_step", "opt_weight_shard_size"):
            if getattr(self, name) is not None:
                checked[name] = integer(getattr(self, name), name, INT32)
        if self.tensor_shape is not None:
            checked["tensor_shape"] = integers(self.tensor_shape, "tensor_shape", INT64)
        vars(self).update(checked)

    @property
    def devices(self) -> int:
        """The number of devices in its stage."""
        return prod(self.dev_matrix)

    @cached_property
    def _mapped(self) -> list[list[int]]:
        """For each dimension of the tensor, the axes that cut it."""
        entries = ([entry] if isinstance(entry, int) else entry for entry in self.tensor_map)
        return [[axis for axis in entry if axis != -1] for entry in entries]

    @cached_property
    def _axes(self) -> list[Axis]:
        """From the right, as `tensor_map` counts them."""
        sizes = self.dev_matrix[::-1]
        return [Axis(size, prod(sizes[:at])) for at, size in enumerate(sizes)]

    @cached_property
    def _replicated(self) -> list[Axis]:
        used = {axis for entry in self._mapped for axis in entry}
        return [axis for at, axis in enumerate(self._axes) if at not in used and axis.size > 1]

    @cached_property
    def _sharding(self) -> Sharding:
        size = self.opt_weight_shard_size if self.opt_weight_shard_step else 0
        return Sharding(
            dimensions=tuple(simplified(self._axes[at] for at in axes) for axes in self._mapped),
            replicas=simplified(reversed(self._replicated)),
            optimizer=prod(axis.size for axis in self._replicated) if size == -1 else size or 1,
            rows=tuple(self.param_split_shape),
        )


def _map_entry(entry: object) -> int | tuple[int, ...]:
    if not is_list(entry):
        return integer(entry, "tensor_map", INT32)
    axes = integers(entry, "tensor_map", INT32)
    if not axes:
        raise InvalidInput("tensor_map: a dimension has no entry; -1 means that it is not split")
    return axes if len(axes) > 1 else axes[0]


def sharding_of(layout: Layout) -> Sharding:
    """The sharding that a valid layout describes."""
    return layout._sharding


def has_plain_offsets(layout: Layout) -> bool:
    """Whether each part of a manual split is looked up by its rows' places in the whole."""
    starts = tuple(accumulate(layout.param_split_shape, initial=0))[:-1]
    return tuple(layout.indices_offset) == starts


def grid_text(layout: Layout) -> str:
    entries = [entry if isinstance(entry, int) else list(entry) for entry in layout.tensor_map]
    return f"dev_matrix {list(layout.dev_matrix)}, tensor_map {entries}"


def broken_rule(layout: Layout) -> str | None:
    """The first rule that the layout breaks. Each check relies on those before it."""
    return _broken_grid(layout) or _broken_optimizer(layout) or _broken_manual_split(layout)


def _broken_grid(layout: Layout) -> str | None:
    axes = len(layout.dev_matrix)
    if max(axes, len(layout.tensor_map)) > MAX_DIMENSIONS:
        return f"dev_matrix and tensor_map are limited to {MAX_DIMENSIONS} entries"
    if 0 in layout.dev_matrix:
        return f"dev_matrix {list(layout.dev_matrix)} holds 0, but its entries must be positive"
    if layout.devices > MAX_DEVICES:
        return f"dev_matrix {list(layout.dev_matrix)} is over the limit of {MAX_DEVICES} devices"
    seen = set()
    for axis in (axis for entry in layout._mapped for axis in entry):
        if not 0 <= axis < axes:
            return f"tensor_map entry {axis} is out of range -1 to {axes - 1} ({grid_text(layout)})"
        if axis in seen:
            return f"tensor_map uses axis {axis} twice ({grid_text(layout)})"
        seen.add(axis)
    return None


def _broken_optimizer(layout: Layout) -> str | None:
    step, size = layout.opt_weight_shard_step, layout.opt_weight_shard_size
    if not step or not size:
        return None
    replicas = prod(axis.size for axis in layout._replicated)
    if step < 0:
        return f"optimizer shard step {step} is negative"
    if size < -1:
        return f"optimizer shard size {size} is below -1, which means all replicas"
    if size > replicas:
        return f"optimizer shard size {size} exceeds the {counted(replicas, 'replica')}"
    if replicas % size:
        return f"optimizer shard size {size} does not divide the {replicas} replicas"
    if len(layout._replicated) == 1 and step != layout._replicated[0].stride:
        return (
            f"optimizer shard step {step} must be {layout._replicated[0].stride}, the product of "
            f"the axes to the right of the replicated one ({grid_text(layout)})"
        )
    if not layout.tensor_map and sharding_of(layout).optimizer > 1:
        return "optimizer sharding cuts dimension 0, but tensor_map has no dimensions"
    return None


def _broken_manual_split(layout: Layout) -> str | None:
    rows, offsets = layout.param_split_shape, layout.indices_offset
    if len(rows) != len(offsets):
        return (
            "param_split_shape and indices_offset must be equally long, "
            f"but their lengths are {len(rows)} and {len(offsets)}"
        )
    if rows and min(rows) <= 0:
        return f"param_split_shape holds {min(rows)}, but its entries must be positive"
    return None


def shape_mismatch(layout: Layout) -> str | None:
    """Why a valid layout does not fit its tensor's shape or manual split, or None if it does."""
    sharding = sharding_of(layout)
    if sharding.rows and (len(sharding.rows),) != sharding.ways[:1]:
        return (
            f"param_split_shape has {counted(len(sharding.rows), 'part')} for {grid_text(layout)}"
        )
    if layout.tensor_shape is not None and not sharding.fits(layout.tensor_shape):
        return f"tensor_shape {list(layout.tensor_shape)} cannot be cut by {grid_text(layout)}"
    return None
