"""Renames: following those that a checkpoint declares, and spotting those that none does."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from difflib import get_close_matches

from opledger.domain.changes import Checkpoint, names_by_version
from opledger.domain.compare import SignatureChange, common_length, compare_signatures
from opledger.domain.signatures import Attribute, Signature
from opledger.domain.snapshots import Snapshot


def declared_operator_renames(base: Snapshot, head: Snapshot) -> dict[str, str]:
    """Old name to new. A name that is in both states is never taken for either end of a rename."""
    before, after = base.operators(), head.operators()
    renames = {}
    for op in sorted(after - before):
        names = reversed(names_by_version(op, head.histories.get(op, ())))
        if old := next((name for name in names if name in before and name not in after), None):
            renames[old] = op
    return renames


def with_operator_names(snapshot: Snapshot, renames: Mapping[str, str]) -> Snapshot:
    def renamed(signatures: Mapping[str, Signature]) -> dict[str, Signature]:
        return {
            renames.get(op, op): each.model_copy(update={"op": renames[op]})
            if op in renames
            else each
            for op, each in signatures.items()
        }

    return replace(
        snapshot,
        histories={renames.get(op, op): steps for op, steps in snapshot.histories.items()},
        signatures={dialect: renamed(held) for dialect, held in snapshot.signatures.items()},
    )


def with_attribute_names(base: Snapshot, head: Snapshot) -> Snapshot:
    """Copy `base`, with the attribute renames of the new checkpoints applied to its signatures."""
    signatures = {dialect: dict(held) for dialect, held in base.signatures.items()}
    for op, history in head.histories.items():
        _, renames = follow_renames(history[common_length(base.histories.get(op, ()), history) :])
        for dialect, held in signatures.items() if renames else ():
            if op in held and (after := head.signatures.get(dialect, {}).get(op)):
                held[op] = _with_names(held[op], after, renames)
    return replace(base, signatures=signatures)


def _with_names(before: Signature, after: Signature, renames: Mapping[str, str]) -> Signature:
    """`before` is returned as it is if a rename would overwrite another attribute."""
    made = {old: new for old, new in renames.items() if after.attr(new) or not after.attr(old)}
    attrs = tuple(a.model_copy(update={"name": made.get(a.name, a.name)}) for a in before.attrs)
    is_distinct = len({attr.name for attr in attrs}) == len(attrs)
    return before.model_copy(update={"attrs": attrs}) if is_distinct else before


def follow_renames(steps: Sequence[Checkpoint]) -> tuple[tuple[Checkpoint, ...], dict[str, str]]:
    """The steps with each attribute under its last name, and a map from first names to last.

    The RenameAttr changes themselves stay as they were written.
    """
    last_names: dict[str, str] = {}
    followed = []
    for step in reversed(steps):
        changes = []
        for change in reversed(step.changes):
            if change.kind == "RenameAttr" and change.name and change.to:
                last_names[change.name] = last_names.pop(change.to, change.to)
            elif change.slot == "attribute" and change.name in last_names:
                change = replace(change, name=last_names[change.name])
            changes.append(change)
        followed.append(replace(step, changes=tuple(reversed(changes))))
    return tuple(reversed(followed)), last_names


def likely_attribute_renames(undeclared: Sequence[SignatureChange]) -> dict[str, str]:
    """Old name to new, where an attribute went and one of the same type and default appeared."""
    gone = {c.name: c.before for c in undeclared if isinstance(c.before, Attribute) and not c.after}
    new = {c.name: c.after for c in undeclared if isinstance(c.after, Attribute) and not c.before}
    return _pair(gone, new, lambda a, b: gone[a].model_copy(update={"name": b}) == new[b])


def likely_operator_renames(base: Snapshot, head: Snapshot) -> dict[str, str]:
    """Old name to new, where an operator went and one with its signature or history appeared."""

    def is_alike(old: str, new: str) -> bool:
        was, now = base.histories.get(old, ()), head.histories.get(new, ())
        if was and now:
            return common_length(was, now) == len(was)
        pairs = [
            (held[old], head.signatures[dialect][new])
            for dialect, held in base.signatures.items()
            if old in held and new in head.signatures.get(dialect, ())
        ]
        return bool(pairs) and not any(compare_signatures(*pair) for pair in pairs)

    before, after = base.operators(), head.operators()
    return _pair(before - after, after - before, is_alike)


def _pair(
    gone: Iterable[str], new: Iterable[str], is_alike: Callable[[str, str], bool]
) -> dict[str, str]:
    """Pair each name with its one candidate. Among several, take the only one spelt like it."""
    candidates: dict[str, list[str]] = defaultdict(list)
    for old in sorted(gone):
        for name in sorted(new):
            if is_alike(old, name):
                candidates[old].append(name)
                candidates[name].append(old)

    def is_only_match(name: str, other: str) -> bool:
        return get_close_matches(name, candidates[name]) == [other]

    return {
        old: name
        for old in sorted(gone)
        for name in candidates[old]
        if len(candidates[old]) == len(candidates[name]) == 1
        or (is_only_match(old, name) and is_only_match(name, old))
    }
