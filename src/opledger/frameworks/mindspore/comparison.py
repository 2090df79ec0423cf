"""Compare strategies by meaning, ignoring item order, axes of size 1 and the save counter."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, TypeVar

from opledger.domain.errors import InvalidInput
from opledger.frameworks.mindspore import descriptions
from opledger.frameworks.mindspore.layout import (
    Layout,
    grid_text,
    has_plain_offsets,
    sharding_of,
)
from opledger.frameworks.mindspore.model import (
    Content,
    Groups,
    Strategy,
    label_of,
    placements,
    unread_in,
)

Kind = Literal["parameter", "operator", "group", "restore list", "unknown part"]
Inputs = Sequence[Sequence[int]]
T = TypeVar("T")


@dataclass(frozen=True)
class Difference:
    """One item that was added, removed or changed between two files."""

    kind: Kind
    name: str
    change: Literal["added", "removed", "changed"]
    description: str


@dataclass(frozen=True)
class StrategyDiff:
    """False if the two mean the same. `summary` compares the runs as a whole."""

    summary: str
    differences: tuple[Difference, ...]

    def __bool__(self) -> bool:
        return bool(self.differences)


def diff(old: Content, new: Content) -> StrategyDiff:
    """Compare two files by meaning, whatever their form or the order of their items."""
    before, after = descriptions.describe(old), descriptions.describe(new)
    summary = f"still {after}" if before == after else f"{before} to {after}"
    return StrategyDiff(summary, tuple(_differences(old, new)))


def mean_the_same(old: Content, new: Content) -> bool:
    return type(old) is type(new) and next(_differences(old, new), None) is None


def _differences(old: Content, new: Content) -> Iterator[Difference]:
    if isinstance(old, Strategy) and isinstance(new, Strategy):
        parameters = _staged(descriptions.describe_layout, _layout_change)
        yield from _compare("parameter", placements(old), placements(new), *parameters)
        operators = _staged(descriptions.describe_inputs, _inputs_change)
        yield from _compare("operator", _operators(old), _operators(new), *operators)
    elif isinstance(old, Groups) and isinstance(new, Groups):
        yield from _compare("group", old.groups, new.groups, _ranks, _ranks_change)
        yield from _compare("restore list", _restore(old), _restore(new), _ranks, _ranks_change)
    else:
        strategy, groups = (old, new) if isinstance(old, Strategy) else (new, old)
        raise InvalidInput(
            f"{label_of(strategy, 'one')} is a strategy and {label_of(groups, 'the other')} "
            "holds communication groups, so they cannot be compared"
        )
    yield from _compare(
        "unknown part",
        unread_in(old),
        unread_in(new),
        lambda _: "not interpreted by opledger",
        lambda before, after: "" if before == after else "its content differs",
    )


def _compare(
    kind: Kind,
    old: Mapping[str, T],
    new: Mapping[str, T],
    describe: Callable[[T], str],
    change: Callable[[T, T], str],
) -> Iterator[Difference]:
    for name in sorted(old.keys() | new.keys()):
        if name not in old:
            yield Difference(kind, name, "added", describe(new[name]))
        elif name not in new:
            yield Difference(kind, name, "removed", describe(old[name]))
        elif description := change(old[name], new[name]):
            yield Difference(kind, name, "changed", description)


def _staged(
    describe: Callable[[T], str], change: Callable[[T, T], str]
) -> tuple[Callable[[dict[int, T]], str], Callable[[dict[int, T], dict[int, T]], str]]:
    """Adapt the two functions to an item that has one value for each pipeline stage."""

    def describe_by_stage(values: dict[int, T]) -> str:
        where = "" if set(values) == {0} else f", in {descriptions.describe_stages(values)}"
        return describe(values[min(values)]) + where

    def change_by_stage(old: dict[int, T], new: dict[int, T]) -> str:
        by_stage = {
            stage: change(old.get(stage, old[min(old)]), new[stage]) for stage in sorted(new)
        }
        parts = list(set(by_stage.values()))
        if len(parts) > 1:
            parts = [f"in stage {stage}, {text}" for stage, text in by_stage.items() if text]
        if old.keys() != new.keys():
            parts.append(
                f"{descriptions.describe_stages(old)} to {descriptions.describe_stages(new)}"
            )
        return "; ".join(filter(None, parts))

    return describe_by_stage, change_by_stage


def _layout_change(old: Layout, new: Layout) -> str:
    parts = []
    if _meaning(old) != _meaning(new):
        before, after = descriptions.describe_layout(old), descriptions.describe_layout(new)
        if before != after:
            parts.append(f"{before} to {after}")
        elif len(old.tensor_map) != len(new.tensor_map):
            parts.append(f"{len(old.tensor_map)} to {len(new.tensor_map)} dimensions")
        else:
            parts.append(f"the same cuts on other ranks: {grid_text(old)} to {grid_text(new)}")
    old_shape, new_shape = old.tensor_shape, new.tensor_shape
    if old_shape is not None and new_shape is not None and old_shape != new_shape:
        parts.append(f"shape {list(old_shape)} to {list(new_shape)}")
    return "; ".join(parts)


def _meaning(layout: Layout) -> object:
    return sharding_of(layout), has_plain_offsets(layout) or layout.indices_offset, layout.field


def _operators(strategy: Strategy) -> dict[str, dict[int, Inputs]]:
    found: dict[str, dict[int, Inputs]] = {}
    for operator in strategy.operators:
        found.setdefault(operator.name, {})[operator.stage] = operator.inputs
    return found


def _inputs_change(old: Inputs, new: Inputs) -> str:
    if len(old) != len(new):
        return f"{descriptions.describe_inputs(old)} to {descriptions.describe_inputs(new)}"
    return ", ".join(
        f"input {at} cut {descriptions.describe_grid(before)} "
        f"to {descriptions.describe_grid(after)}"
        for at, (before, after) in enumerate(zip(old, new, strict=True))
        if descriptions.describe_cuts(before) != descriptions.describe_cuts(after)
    )


def _restore(groups: Groups) -> dict[str, Sequence[int]]:
    return {} if groups.restore_ranks is None else {"restore_ranks": groups.restore_ranks}


def _ranks(ranks: Sequence[int]) -> str:
    return f"ranks {descriptions.describe_ranks(ranks)}"


def _ranks_change(old: Sequence[int], new: Sequence[int]) -> str:
    # A rank's place in its group decides which slice it gets, so this order does count.
    return "" if old == new else f"{_ranks(old)} to {_ranks(new)}"
