"""Comparing two states, reading only the operators whose events differ."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace

from opledger.domain.compare import Diff, compare
from opledger.domain.coverage_changes import CoverageChange, compare_coverage, compare_limits
from opledger.domain.snapshots import Snapshot
from opledger.domain.targets import TargetProfile
from opledger.ledger.coverage import CoveragePointers
from opledger.ledger.state import RegistryState, pointers_of, read_signature
from opledger.projections.tables import HISTORY, SIGNATURE


def diff(old: RegistryState, new: RegistryState, dialect: str | None, extras: bool) -> Diff:
    """A renamed operator is compared with its former self, and listed under its new name."""
    before, after = _events_by_operator(old), _events_by_operator(new)
    is_one_log = pointers_of(old).journal is pointers_of(new).journal
    changed = {op for op in {*before, *after} if not is_one_log or before.get(op) != after.get(op)}
    old_names = {op: op for op in changed if op in before}
    for op in sorted(old_names.keys() - after.keys()):
        if (name := new.current_name(op)) and name not in before:
            old_names[name] = old_names.pop(op)
    new_names = {op: op for op in changed if op in after}
    found = compare(
        _part(old, before, old_names), _part(new, after, new_names), dialect=dialect, extras=extras
    )
    if not (runtime_coverage(old) and runtime_coverage(new)):
        return found
    operators = sorted({*old.operators(), *new.operators()})
    changes = (change for op in operators for change in coverage_changes(old, new, op, dialect))
    profiles = (TargetProfile.from_facts(state.facts, state.ref) for state in (old, new))
    return replace(found, coverage=tuple(changes), limits=tuple(compare_limits(*profiles)))


def runtime_coverage(state: RegistryState) -> CoveragePointers:
    """That of a program that reads a framework's models. A framework's own history is its rules."""
    reads_others = "reads" in state.facts or "consumes" in state.facts
    return pointers_of(state).coverage if reads_others else {}


def coverage_changes(
    old: RegistryState, new: RegistryState, op: str, only_dialect: str | None = None
) -> Iterator[CoverageChange]:
    """Nothing unless both were measured."""
    before, after = runtime_coverage(old), runtime_coverage(new)
    is_one_log = pointers_of(old).journal is pointers_of(new).journal
    for dialect in sorted({*before, *after}) if before and after else ():
        was, now = (side.get(dialect, {}).get(op) for side in (before, after))
        if only_dialect in (None, dialect) and (was or now) and not (is_one_log and was == now):
            yield from compare_coverage(old.coverage(op, dialect), new.coverage(op, dialect))


def _events_by_operator(state: RegistryState) -> dict[str, dict[str, int]]:
    pointers = pointers_of(state)
    events: dict[str, dict[str, int]] = defaultdict(dict)
    for kind in (HISTORY, *(SIGNATURE + dialect for dialect in pointers.dialects)):
        for op, seq in pointers.all(kind).items():
            events[op][kind] = seq
    return dict(events)


def _part(
    state: RegistryState, events: dict[str, dict[str, int]], names: dict[str, str]
) -> Snapshot:
    """Some operators of a state. `names` maps the name to list each under to its name there."""
    journal = pointers_of(state).journal
    return Snapshot(
        histories={name: state.history(op) for name, op in names.items()},
        signatures={
            dialect: {
                name: read_signature(journal, seq, name)
                for name, op in names.items()
                if (seq := events[op].get(SIGNATURE + dialect))
            }
            for dialect in state.dialects()
        },
    )
