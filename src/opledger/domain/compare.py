"""What differs between two states of a registry, declared or not."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

from opledger.domain.changes import Action, Checkpoint, Slot, without_renames
from opledger.domain.coverage_changes import CoverageChange
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.domain.snapshots import Snapshot

HistoryStatus = Literal["same", "reworded", "extended", "rewritten", "dropped"]


@dataclass(frozen=True)
class SignatureChange:
    """An attribute, input or output that differs. `declared` if a new checkpoint names it."""

    dialect: str
    slot: Slot
    name: str
    before: Attribute | Port | None
    after: Attribute | Port | None
    declared: bool = False

    @property
    def action(self) -> Action:
        """`added`, `removed` or `modified`."""
        return "added" if self.before is None else "removed" if self.after is None else "modified"

    @property
    def extra(self) -> bool:
        """Whether the attribute is only a hint to engines, on either side."""
        return _is_extra(self.before) or _is_extra(self.after)

    def as_json(self) -> dict[str, Any]:
        return {
            "dialect": self.dialect,
            "slot": self.slot,
            "name": self.name,
            "action": self.action,
            "before": self.before.model_dump() if self.before else None,
            "after": self.after.model_dump() if self.after else None,
            "declared": self.declared,
        }

    def __str__(self) -> str:
        subject = f"{self.slot} {self.name}"
        if self.before is None or self.after is None:
            return f"{subject} {self.action} ({self.before or self.after})"
        parts = [] if str(self.before) == str(self.after) else [f"{self.before} -> {self.after}"]
        if isinstance(self.before, Port) and isinstance(self.after, Port):
            old, new = set(self.before.types), set(self.after.types)
            for verb, types in (("gains", new - old), ("loses", old - new)):
                if types:
                    parts.append(f"{verb} {', '.join(sorted(types))}")
        if _is_extra(self.before) != _is_extra(self.after):
            parts.append("now extra" if _is_extra(self.after) else "no longer extra")
        return f"{subject}: {'; '.join(parts) or 'spelled another way'}"


def _is_extra(item: Attribute | Port | None) -> bool:
    return isinstance(item, Attribute) and item.extra


@dataclass(frozen=True)
class OperatorDiff:
    """How one operator's history and signatures differ between two states."""

    op: str
    old_version: int
    new_version: int
    history: HistoryStatus
    added_checkpoints: tuple[Checkpoint, ...]
    dropped_checkpoints: tuple[Checkpoint, ...]
    added_to: tuple[str, ...]
    """The dialects that gained the operator."""
    removed_from: tuple[str, ...]
    changes: tuple[SignatureChange, ...]

    @property
    def undeclared(self) -> tuple[SignatureChange, ...]:
        """The changes to its signatures that no added checkpoint names."""
        return tuple(change for change in self.changes if not change.declared)

    def as_json(self) -> dict[str, Any]:
        return {
            "op": self.op,
            "old_version": self.old_version,
            "new_version": self.new_version,
            "history": self.history,
            "added_checkpoints": [step.as_json() for step in self.added_checkpoints],
            "dropped_checkpoints": [step.as_json() for step in self.dropped_checkpoints],
            "added_to": list(self.added_to),
            "removed_from": list(self.removed_from),
            "changes": [change.as_json() for change in self.changes],
        }


@dataclass(frozen=True)
class Diff:
    """What differs between two states of a registry."""

    operators: tuple[OperatorDiff, ...]
    uncompared_dialects: tuple[str, ...]
    """Dialects that only one side has signatures for."""
    registered: tuple[str, ...]
    """Operators that only the new side has registered, and that have no signature to show it."""
    unregistered: tuple[str, ...]
    coverage: tuple[CoverageChange, ...] = ()
    """Between releases of a runtime or a converter, what one was seen to run and not the other."""
    limits: tuple[str, ...] = ()
    """Between such releases, the newest formats and opsets that differ."""

    def as_json(self) -> dict[str, Any]:
        return {
            "operators": [operator.as_json() for operator in self.operators],
            "uncompared_dialects": list(self.uncompared_dialects),
            "registered": list(self.registered),
            "unregistered": list(self.unregistered),
            "coverage": [change.as_json() for change in self.coverage],
            "limits": list(self.limits),
        }


def compare(
    old: Snapshot, new: Snapshot, *, dialect: str | None = None, extras: bool = False
) -> Diff:
    """Every operator that differs. Extra attributes count only with `extras`."""
    dialects = [name for name in {**old.signatures, **new.signatures} if dialect in (None, name)]
    shared = [name for name in dialects if name in old.signatures and name in new.signatures]
    # Coverage alone does not register an operator.
    before, after = (set(each.histories).union(*each.signatures.values()) for each in (old, new))
    differences = (_compare_operator(op, old, new, shared, extras) for op in sorted(before | after))
    return Diff(
        operators=tuple(difference for difference in differences if difference),
        uncompared_dialects=tuple(name for name in dialects if name not in shared),
        registered=_only_registered(new, after - before),
        unregistered=_only_registered(old, before - after),
    )


def _only_registered(snapshot: Snapshot, ops: set[str]) -> tuple[str, ...]:
    return tuple(sorted(ops.difference(*snapshot.signatures.values())))


def _compare_operator(
    op: str, old: Snapshot, new: Snapshot, dialects: Sequence[str], extras: bool
) -> OperatorDiff | None:
    was, now = tuple(old.histories.get(op, ())), tuple(new.histories.get(op, ()))
    kept = common_length(was, now)
    pairs = {
        name: (old.signatures[name].get(op), new.signatures[name].get(op)) for name in dialects
    }
    changes = tuple(
        change
        for before, after in pairs.values()
        if before and after
        for change in compare_signatures(before, after, now[kept:])
        if extras or not change.extra
    )
    added = tuple(name for name, (before, after) in pairs.items() if after and not before)
    removed = tuple(name for name, (before, after) in pairs.items() if before and not after)
    if was == now and not (changes or added or removed):
        return None
    status = _history_status(was, now, kept)
    return OperatorDiff(
        op, len(was), len(now), status, now[kept:], was[kept:], added, removed, changes
    )


def common_length(old: Sequence[Checkpoint], new: Sequence[Checkpoint]) -> int:
    """How many leading checkpoints two histories share, wording aside."""
    for index, (before, after) in enumerate(zip(old, new, strict=False)):
        if not before.same_changes(after):
            return index
    return min(len(old), len(new))


def _history_status(
    was: Sequence[Checkpoint], now: Sequence[Checkpoint], kept: int
) -> HistoryStatus:
    if kept < len(was):
        return "rewritten" if kept < len(now) else "dropped"
    if kept < len(now):
        return "extended"
    return "same" if was == now else "reworded"


def compare_signatures(
    old: Signature, new: Signature, declared: Sequence[Checkpoint] = ()
) -> list[SignatureChange]:
    """The differences, by name. `declared` holds the checkpoints added between the two."""
    named = {(c.slot, c.name) for step in declared for c in without_renames(step.changes)}
    changes = (
        *_compare_slot(new.dialect, "input", old.inputs, new.inputs),
        *_compare_slot(new.dialect, "output", old.outputs, new.outputs),
        *_compare_slot(new.dialect, "attribute", old.attrs, new.attrs),
    )
    return [replace(change, declared=(change.slot, change.name) in named) for change in changes]


def _compare_slot(
    dialect: str, slot: Slot, old: Sequence[Attribute | Port], new: Sequence[Attribute | Port]
) -> Iterator[SignatureChange]:
    before, after = {item.name: item for item in old}, {item.name: item for item in new}
    for name in {**before, **after}:
        was, now = before.get(name), after.get(name)
        if was != now and _meaning(was) != _meaning(now):
            yield SignatureChange(dialect, slot, name, was, now)


def _meaning(item: Attribute | Port | None) -> object:
    """The order in which a port lists its types means nothing."""
    return (item.optional, item.variadic, set(item.types)) if isinstance(item, Port) else item
