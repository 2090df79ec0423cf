"""For each rank of one strategy, the slices that it needs from the ranks of another."""

from collections.abc import Mapping, Sequence, Set
from dataclasses import dataclass, field, replace

from opledger.domain.errors import InvalidInput, OpledgerError
from opledger.frameworks.mindspore.fields import INT64, counted, first_few, integer, integers
from opledger.frameworks.mindspore.files import warn_about
from opledger.frameworks.mindspore.layout import (
    Layout,
    has_plain_offsets,
    shape_mismatch,
    sharding_of,
)
from opledger.frameworks.mindspore.model import (
    STAGE_PREFIX,
    Content,
    Strategy,
    label_of,
    missing_stages,
    placements,
)
from opledger.frameworks.mindspore.sharding import Box, Sharding
from opledger.frameworks.mindspore.warnings import describe_missing_stages

# Gradients in mid-accumulation: pipeline runs have them, and start them at zero.
_TRANSIENT = ("accu_grads.",)
_OPTIMIZER_STATE = (
    *_TRANSIENT, "adam_m.", "adam_v.", "lamb_m.", "lamb_v.", "moment1.", "moment2.", "moments.",
    "exp_avg.", "exp_avg_sq.",
)  # fmt: skip
_MERGE_HINT = "Plan with the whole run's file, which MindSpore's merge_pipeline_strategys makes."


class PlanRefused(OpledgerError):
    """There is no plan that is sure to give the same weights."""

    exit_status = 1


@dataclass(frozen=True)
class Piece:
    """One copy: the box `source` of what `rank` holds fills the box `target` of the new shard.

    A box has a (start, stop) pair of fractions for each dimension, since a protobuf file has no
    shapes. `Transfer.slices` gives indices.
    """

    rank: int
    source: Box
    target: Box


@dataclass(frozen=True)
class Transfer:
    """How one destination rank gets its shard of each of `parameters`, which are cut alike."""

    parameters: tuple[str, ...]
    tensor_shape: tuple[int, ...] | None
    region: Box
    """The part of the whole tensor that the new shard is."""
    pieces: tuple[Piece, ...]
    _route: "_Route" = field(repr=False)
    _held: tuple[Box, ...] = field(repr=False)

    def shard_shape(self, tensor_shape: Sequence[int] | None = None) -> tuple[int, ...]:
        """The shape of the new shard. `tensor_shape` is the whole's, where no file gave it."""
        return _extent(self.region, self._checked(tensor_shape))

    def slices(
        self, tensor_shape: Sequence[int] | None = None
    ) -> list[tuple[int, tuple[slice, ...], tuple[slice, ...]]]:
        """Each piece as (rank, source, target), for `new[target] = shards[rank][source]`."""
        shape = self._checked(tensor_shape)
        new = _extent(self.region, shape)
        return [
            (piece.rank, _indices(piece.source, _extent(held, shape)), _indices(piece.target, new))
            for piece, held in zip(self.pieces, self._held, strict=True)
        ]

    def _checked(self, given: Sequence[int] | None) -> tuple[int, ...]:
        shape = self.tensor_shape if given is None else integers(given, "tensor_shape", INT64)
        what = first_few(self.parameters)
        if shape is None:
            raise InvalidInput(f"neither strategy has the shape of {what}", "Pass tensor_shape.")
        if shape != self.tensor_shape and (
            self.tensor_shape is not None or not self._route.fits(shape)
        ):
            raise InvalidInput(f"the shape {list(shape)} does not fit the layouts of {what}")
        return shape


@dataclass(frozen=True)
class _Route:
    source: Sharding
    target: Sharding
    first_rank: int
    shape: tuple[int, ...] | None

    def fits(self, shape: Sequence[int]) -> bool:
        return self.source.fits(shape) and self.target.fits(shape)

    def holders(self, rank: int, near: int) -> list[int]:
        blocks = self.source.overlapping(self.target.box(self.target.block_of(rank)))
        return [self.first_rank + self.source.holder(block, near) for block in blocks]

    def transfer(self, parameters: tuple[str, ...], rank: int, near: int) -> Transfer:
        region = self.target.box(self.target.block_of(rank))
        held = tuple(map(self.source.box, self.source.overlapping(region)))
        pieces = tuple(
            Piece(holder, source=_share(region, box), target=_share(box, region))
            for holder, box in zip(self.holders(rank, near), held, strict=True)
        )
        return Transfer(parameters, self.shape, region, pieces, self, held)


class Plan:
    """Made by `plan`. Ranks are global, and each is worked out only when asked for."""

    source_devices: int
    target_devices: int

    def __init__(
        self, source: Strategy, target: Strategy, routes: Mapping[int, dict[_Route, list[str]]]
    ) -> None:
        self._routes = routes
        self._source_stage = source.stage_devices or 1
        self._target_stage = target.stage_devices or 1
        self.source_devices = self._source_stage * len(source.stages)
        self.target_devices = self._target_stage * len(target.stages)

    def transfers(self, rank: int) -> list[Transfer]:
        """Everything that a destination rank needs. Each element comes from exactly one piece."""
        local, near, routes = self._locate(rank)
        return [route.transfer(tuple(names), local, near) for route, names in routes.items()]

    def sources(self, rank: int) -> list[int]:
        """The source ranks whose files a destination rank needs."""
        local, near, routes = self._locate(rank)
        return sorted({source for route in routes for source in route.holders(local, near)})

    def _locate(self, rank: int) -> tuple[int, int, dict[_Route, list[str]]]:
        rank = integer(rank, "destination rank", range(self.target_devices))
        stage, local = divmod(rank, self._target_stage)
        # Reading every parameter from the replica around one rank keeps the files to open few.
        return local, local % self._source_stage, self._routes.get(stage, {})


def plan(source: Content, target: Content, *, common: bool = False) -> Plan:
    """How to reshard weights saved under `source` for `target`. Raises PlanRefused.

    With `common`, parameters that only one of the two has are left out, with a warning.
    """
    old_name, new_name = label_of(source, "the source"), label_of(target, "the destination")
    source, target = _require_whole_run(source, old_name), _require_whole_run(target, new_name)
    old, new = placements(source), placements(target)
    shared = sorted(old.keys() & new.keys())
    if not shared:
        raise PlanRefused(f"{old_name} and {new_name} have no parameter in common")
    left_out = [
        _left_out(old_name, old.keys(), new_name, new.keys(), _TRANSIENT, common),
        _left_out(new_name, new.keys(), old_name, old.keys(), _OPTIMIZER_STATE, common),
    ]
    routes: dict[int, dict[_Route, list[str]]] = {}
    known: dict[tuple[Layout, int, Layout, int], list[str]] = {}
    for name in shared:
        first = min(old[name])  # of the stages that share a parameter, MindSpore reads this one
        for stage, layout in new[name].items():
            key = (old[name][first], first, layout, stage)
            if key not in known:
                route = _route(name, old[name][first], layout, first)
                known[key] = routes.setdefault(stage, {}).setdefault(route, [])
            known[key].append(name)
    warn_about("left out of the plan", [reason for reason in left_out if reason])
    return Plan(source, target, routes)


def _require_whole_run(content: Content, label: str) -> Strategy:
    if not isinstance(content, Strategy):
        raise InvalidInput(f"{label} holds communication groups, and a plan needs strategies")
    if not content.layouts:
        raise PlanRefused(f"{label} has no parameters")
    if not content.merged:
        staged = [name for name in content.layouts if STAGE_PREFIX.fullmatch(name)]
        if staged or len(content.stages) > 1:
            unstaged = [name for name in content.layouts if name not in staged]
            raise PlanRefused(
                f"{label} does not say which pipeline stage holds {first_few(unstaged)}",
                _MERGE_HINT,
            )
    if missing := missing_stages(content):
        raise PlanRefused(f"{label}: {describe_missing_stages(missing)}", _MERGE_HINT)
    return content


def _left_out(
    label: str,
    has: Set[str],
    other: str,
    other_has: Set[str],
    optional: Sequence[str],
    common: bool,
) -> str:
    """Describe what one side lacks. Without `common`, only `optional` kinds may be absent."""

    def lacks(names: list[str]) -> str:
        return f"{label} lacks {counted(len(names), 'parameter')} of {other}: {first_few(names)}"

    # A run keeps each kind of state or does not. Having only part of one means a cut-off file.
    unused = tuple(kind for kind in optional if not any(name.startswith(kind) for name in has))
    names = sorted(other_has - has)
    if not common and (needed := [name for name in names if not name.startswith(unused)]):
        raise PlanRefused(
            lacks(needed),
            "A later pipeline stage may be missing, or the file cut off. "
            "If this is intended, plan only what both have with --common.",
        )
    return lacks(names) if names else ""


def _route(name: str, old: Layout, new: Layout, stage: int) -> _Route:
    shapes = [each.tensor_shape for each in (old, new) if each.tensor_shape is not None]
    shape = tuple(shapes[0]) if shapes else None
    if reason := _refusal_reason(old, new) or next(
        filter(None, (shape_mismatch(replace(each, tensor_shape=shape)) for each in (old, new))),
        None,
    ):
        raise PlanRefused(f"parameter {name}: {reason}")
    return _Route(sharding_of(old), sharding_of(new), stage * old.devices, shape)


def _refusal_reason(old: Layout, new: Layout) -> str | None:
    source, target = sharding_of(old), sharding_of(new)
    if len(source.ways) != len(target.ways):
        return f"it has {counted(len(source.ways), 'dimension')}, and then {len(target.ways)}"
    old_shape, new_shape = old.tensor_shape, new.tensor_shape
    if old_shape is not None and new_shape is not None and old_shape != new_shape:
        return f"its shape is {list(old_shape)}, and then {list(new_shape)}"
    if reason := shape_mismatch(old) or shape_mismatch(new):
        return reason
    rows = sum(source.rows or target.rows)
    if rows and not all(each.fits([rows, *each.ways[1:]]) for each in (source, target)):
        return f"its {rows} manually split rows do not fit both layouts"
    same_rows = source.cuts[:1] == target.cuts[:1] and source.optimizer == target.optimizer
    if not (has_plain_offsets(old) and has_plain_offsets(new)) and not (
        same_rows and old.indices_offset == new.indices_offset
    ):
        return "its indices_offset is not the running sum of its rows, so rows cannot be moved"
    if max(old.field, new.field) > 1 and not (same_rows and old.field == new.field):
        return "its rows are interleaved by field, and cutting those anew is not supported"
    return None


def _share(part: Box, whole: Box) -> Box:
    """Where `part` overlaps `whole`, as shares of `whole`."""
    return tuple(
        ((max(start, low) - low) / (high - low), (min(stop, high) - low) / (high - low))
        for (start, stop), (low, high) in zip(part, whole, strict=True)
    )


def _extent(box: Box, shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(each.stop - each.start for each in _indices(box, shape))


def _indices(box: Box, shape: Sequence[int]) -> tuple[slice, ...]:
    return tuple(
        slice(int(start * size), int(stop * size))
        for (start, stop), size in zip(box, shape, strict=True)
    )
