"""Comparing two states, reading only the operators whose events differ."""

from opledger.domain.compare import Diff, compare
from opledger.domain.snapshots import Snapshot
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
    return compare(
        _part(old, before, old_names), _part(new, after, new_names), dialect=dialect, extras=extras
    )


def _events_by_operator(state: RegistryState) -> dict[str, dict[str, int]]:
    pointers = pointers_of(state)
    events: dict[str, dict[str, int]] = {op: {} for op in state.operators()}
    for kind in (HISTORY, *(SIGNATURE + dialect for dialect in pointers.dialects)):
        for op, seq in pointers.all(kind).items():
            events[op][kind] = seq
    return events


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
