"""The rules about what an operator has: what changed, and whether a checkpoint says so."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from opledger.domain.changes import CHANGE_KINDS, EFFECTS, Change, Checkpoint, Slot, without_renames
from opledger.domain.compare import OperatorDiff, SignatureChange
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.domain.values import Value
from opledger.gate.findings import Direction, GateFinding
from opledger.gate.renames import likely_attribute_renames

Break = tuple[str, str, Direction]
"""A rule, a message and a direction."""

_KINDS = {EFFECTS[kind]: kind for kind in CHANGE_KINDS if kind in EFFECTS}
_VERBS = {"added": "Add", "modified": "Change", "removed": "Remove"}


def signature_findings(
    diff: OperatorDiff, checkpoint_dialect: str | None, *, offer_renames: bool
) -> Iterator[GateFinding]:
    undeclared = [
        change
        for change in diff.changes
        if change.dialect == checkpoint_dialect and not _declared(change, diff.added_checkpoints)
    ]
    needed = _changes_for(undeclared, likely_attribute_renames(undeclared) if offer_renames else {})
    missing = (_checkpoint_for(needed, diff.new_version + 1),)
    for change in diff.changes:
        breaks = list(_breaks(change))
        for rule, message, direction in breaks:
            finding = GateFinding(rule, diff.op, change.name, message, direction, change.dialect)
            yield _with_values(finding, change.before, change.after)
        if change in undeclared:
            directions = {direction for _, _, direction in breaks}
            if change.action == "added" or not breaks:
                directions.add("forward")
            message = f"{change}, and no new checkpoint declares it as {_change_for(change).kind}"
            if (offered := needed[undeclared.index(change)]).to:
                message += f"; if {offered.to} is {offered.name}'s new name, declare a rename"
            direction = directions.pop() if len(directions) == 1 else "both"
            finding = GateFinding(
                "undeclared-change", diff.op, change.name, message, direction, change.dialect
            )
            yield _with_values(replace(finding, missing=missing), change.before, change.after)


def _with_values(
    finding: GateFinding,
    before: Attribute | Port | Change | None,
    after: Attribute | Port | Change | None,
) -> GateFinding:
    """Add the two defaults, or the two types, to which a waiver can be tied."""

    def value(item: Attribute | Port | Change | None) -> Value | None:
        if item is None or isinstance(item, Port):
            return None
        if finding.rule != "type-changed":
            return item.default
        typed = item if isinstance(item, Attribute) else item.default
        return Value.of(typed.type) if typed else None

    return replace(finding, old=value(before), new=value(after))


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


def _changes_for(undeclared: Sequence[SignatureChange], renames: Mapping[str, str]) -> list[Change]:
    """The change that would declare each. Both halves of a rename get the same one."""
    by_name = {
        name: Change("RenameAttr", old, to=new)
        for old, new in renames.items()
        for name in (old, new)
    }
    return [
        by_name[each.name]
        if each.slot == "attribute" and each.name in by_name
        else _change_for(each)
        for each in undeclared
    ]


def _checkpoint_for(changes: Sequence[Change], version: int) -> Checkpoint:
    distinct = tuple(dict.fromkeys(changes))
    return Checkpoint(version, " ".join(map(_sentence, distinct)), distinct)


def _sentence(change: Change) -> str:
    if change.to:
        return f"Rename the attribute {change.name} to {change.to}."
    return f"{_VERBS[EFFECTS[change.kind][0]]} the {change.slot} {change.name}."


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
    """Find breaks from the new checkpoints alone, where there are no signatures to compare."""
    earlier = {
        (change.slot, change.name): change
        for step in history[: len(history) - len(diff.added_checkpoints)]
        for change in step.changes
        if change.kind in EFFECTS
    }
    for key, changes in _new_changes(diff).items():
        if found := _declared_break(earlier.get(key), changes[0], changes[-1]):
            rule, message, direction = found
            last = changes[-1]
            finding = GateFinding(
                rule, diff.op, last.name, message, direction, None, last.provenance
            )
            yield _with_values(finding, earlier.get(key), last)


def drifted_defaults(diff: OperatorDiff, before: Signature | None) -> Iterator[GateFinding]:
    """Find attributes that were added and then modified: older models get the later default."""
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
            finding = GateFinding(
                "default-changed", diff.op, first.name, message, "both", None, last.provenance
            )
            yield _with_values(finding, first, last)


def _new_changes(diff: OperatorDiff) -> dict[tuple[Slot | None, str | None], list[Change]]:
    """Group the new changes by slot and name. Skip those that a rewritten history only moved."""
    already = {_identity(change) for step in diff.dropped_checkpoints for change in step.changes}
    by_name: dict[tuple[Slot | None, str | None], list[Change]] = {}
    for change in (change for step in diff.added_checkpoints for change in step.changes):
        if change.kind in EFFECTS and _identity(change) not in already:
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
