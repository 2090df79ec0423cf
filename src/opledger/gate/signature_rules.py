"""The rules about what an operator has: what changed, and whether a checkpoint says so."""

from collections.abc import Iterator, Sequence

from opledger.domain.changes import CHANGE_KINDS, EFFECTS, Change, Checkpoint, Slot, without_renames
from opledger.domain.compare import OperatorDiff, SignatureChange
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.gate.findings import Direction, GateFinding

Break = tuple[str, str, Direction]
"""A rule, a message and a direction."""

_KINDS = {EFFECTS[kind]: kind for kind in CHANGE_KINDS if kind in EFFECTS}
_VERBS = {"added": "Add", "modified": "Change", "removed": "Remove"}


def signature_findings(diff: OperatorDiff, checkpoint_dialect: str | None) -> Iterator[GateFinding]:
    undeclared = [
        change
        for change in diff.changes
        if change.dialect == checkpoint_dialect and not _declared(change, diff.added_checkpoints)
    ]
    missing = (_checkpoint_for(undeclared, diff.new_version + 1),)
    for change in diff.changes:
        breaks = list(_breaks(change))
        for rule, message, direction in breaks:
            yield GateFinding(rule, diff.op, change.name, message, direction, change.dialect)
        if change in undeclared:
            directions = {direction for _, _, direction in breaks}
            if change.action == "added" or not breaks:
                directions.add("forward")
            yield GateFinding(
                "undeclared-change",
                diff.op,
                change.name,
                f"{change}, and no new checkpoint declares it as {_change_for(change).kind}",
                directions.pop() if len(directions) == 1 else "both",
                change.dialect,
                missing=missing,
            )


def _declared(change: SignatureChange, added: Sequence[Checkpoint]) -> bool:
    actions = {
        EFFECTS[each.kind][0]
        for step in added
        for each in without_renames(step.changes)
        if (each.slot, each.name) == (change.slot, change.name)
    }
    return change.action in actions or {"added", "removed"} <= actions


def _change_for(change: SignatureChange) -> Change:
    default = change.after.default if isinstance(change.after, Attribute) else None
    kind = _KINDS[change.action, change.slot]
    return Change(kind, change.name, "", default)


def _checkpoint_for(changes: Sequence[SignatureChange], version: int) -> Checkpoint:
    note = " ".join(f"{_VERBS[each.action]} the {each.slot} {each.name}." for each in changes)
    return Checkpoint(version, note, tuple(map(_change_for, changes)))


def _breaks(change: SignatureChange) -> Iterator[Break]:
    before, after, subject = change.before, change.after, f"{change.slot} {change.name}"
    if after is None:
        direction: Direction = "both" if _is_needed(before) else "backward"
        yield f"{change.slot}-removed", f"{subject} was removed", direction
    elif isinstance(after, Attribute):
        yield from _attribute_breaks(
            subject, before if isinstance(before, Attribute) else None, after
        )
    else:
        if change.slot == "input" and _is_needed(after) and not _is_needed(before):
            how = "was optional, and is now required" if before else "is new and required"
            yield "required-input", f"{subject} {how}", "backward" if before else "both"
        if isinstance(before, Port):
            yield from _port_breaks(subject, before, after)


def _is_needed(item: Attribute | Port | None) -> bool:
    return item.required if isinstance(item, Attribute) else item is not None and not item.optional


def _attribute_breaks(subject: str, before: Attribute | None, after: Attribute) -> Iterator[Break]:
    if before is None:
        if after.required:
            yield "attribute-without-default", f"{subject} is new and has no default", "both"
        return
    if before.type != after.type:
        yield "type-changed", f"{subject} was {before.type}, and is now {after.type}", "both"
    if after.required and not before.required:
        yield "attribute-without-default", f"{subject} can no longer be left out", "backward"
    elif not before.required and not _same_default(before, after):
        old, new = before.default or "absent", after.default or "absent"
        yield "default-changed", f"the default of {subject} was {old}, and is now {new}", "both"


def _same_default(before: Attribute, after: Attribute) -> bool:
    old, new = before.default, after.default
    if old is None or new is None or old.type == new.type:
        return old == new
    return old.matches(new) or new.matches(old)


def _port_breaks(subject: str, before: Port, after: Port) -> Iterator[Break]:
    if before.variadic and not after.variadic:
        yield "type-changed", f"{subject} was a list of tensors, and is now one", "backward"
    elif after.variadic and not before.variadic:
        yield "type-changed", f"{subject} was one tensor, and is now a list", "forward"
    elif after.types and (lost := sorted(set(before.types) - set(after.types))):
        yield "type-changed", f"{subject} no longer takes {', '.join(lost)}", "backward"


def declared_findings(diff: OperatorDiff, history: Sequence[Checkpoint]) -> Iterator[GateFinding]:
    """Where there are no two signatures to compare, the new checkpoints are taken at their word."""
    earlier = {
        (change.slot, change.name): change
        for step in history[: len(history) - len(diff.added_checkpoints)]
        for change in step.changes
    }
    for key, changes in _new_changes(diff).items():
        if found := _declared_break(earlier.get(key), changes[0], changes[-1]):
            rule, message, direction = found
            last = changes[-1]
            yield GateFinding(rule, diff.op, last.name, message, direction, None, last.provenance)


def drifted_defaults(diff: OperatorDiff, before: Signature | None) -> Iterator[GateFinding]:
    """An attribute that is added and then modified: older models get the later default."""
    for changes in _new_changes(diff).values():
        first, last = changes[0], changes[-1]
        if first.kind != "NewAttr" or (before and before.attr(first.name or "")):
            continue
        neutral, final = first.default, last.default
        if neutral and final and neutral != final and not neutral.matches(final):
            message = (
                f"attribute {first.name} was added with the default {neutral}, which keeps the"
                f" old behaviour, and now has {final}"
            )
            yield GateFinding(
                "default-changed", diff.op, first.name, message, "both", None, last.provenance
            )


def _new_changes(diff: OperatorDiff) -> dict[tuple[Slot | None, str | None], list[Change]]:
    """By what they change, without those that a rewritten history only moved."""
    already = {_identity(change) for step in diff.dropped_checkpoints for change in step.changes}
    by_name: dict[tuple[Slot | None, str | None], list[Change]] = {}
    for change in (change for step in diff.added_checkpoints for change in step.changes):
        if change.slot and _identity(change) not in already:
            by_name.setdefault((change.slot, change.name), []).append(change)
    return by_name


def _identity(change: Change) -> tuple[object, ...]:
    return change.kind, change.name, change.default


def _declared_break(earlier: Change | None, first: Change, last: Change) -> Break | None:
    subject = f"{last.slot} {last.name}"
    existed = earlier is not None and not earlier.kind.startswith("Delete")
    is_new = first.kind.startswith("New") and not existed
    if last.kind.startswith("Delete"):
        message = f"a new checkpoint removes {subject}"
        return None if is_new else (f"{last.slot}-removed", message, "backward")
    if last.slot != "attribute":
        return None
    if is_new or (last.kind == "NewAttr" and not last.default):
        message = f"a new checkpoint adds {subject} without a default"
        return None if last.default else ("attribute-without-default", message, "both")
    old, new = earlier.default if earlier else None, last.default
    if old and new and old.type != new.type and not old.matches(new):
        return (
            "type-changed",
            f"a new checkpoint turns {subject} from {old.type} to {new.type}",
            "both",
        )
    if new is None or (old and old.matches(new)):
        return None
    was = f" from {old}" if old else ""
    return (
        "default-changed",
        f"a new checkpoint sets the default of {subject}{was} to {new}",
        "both",
    )
