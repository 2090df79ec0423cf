"""Notes for the catalogue, written from a checkpoint's facts. Upstream's own text is dropped."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby

from opledger import Change, Checkpoint, Snapshot
from opledger.domain.changes import BUGFIX, EFFECTS

_VERBS = {"added": "adds", "modified": "changes", "removed": "removes"}
_FIXES = {
    "hard_shrink": "A negative threshold used to double the values between it and its opposite;"
    " they now pass unchanged.",
    "leaky_relu": "The branch is now chosen by the sign of x, where it used to be the larger of x"
    " and alpha * x. Results differ for an alpha above 1.",
    "lookup_table_v2": "Ids may now be int32 as well as int64.",
    "for_pybind_test__": "Nothing changes: this operator exists for Paddle's own tests.",
}


def in_our_words(snapshot: Snapshot) -> Snapshot:
    """The same facts, with every note and remark replaced."""
    histories = {
        op: tuple(_reworded(op, step) for step in history)
        for op, history in snapshot.histories.items()
    }
    return replace(snapshot, histories=histories)


def _reworded(op: str, step: Checkpoint) -> Checkpoint:
    changes = tuple(replace(change, remark=_remark(op, change)) for change in step.changes)
    return replace(step, note=_note(changes), changes=changes)


def _remark(op: str, change: Change) -> str:
    if change.kind != BUGFIX:
        return ""
    if op not in _FIXES:
        raise SystemExit(f"{op} declares a fix: describe it in tools/catalog/notes.py")
    return _FIXES[op]


def _note(changes: Sequence[Change]) -> str:
    clauses = []
    for kind, group in groupby(changes, key=lambda change: change.kind):
        names = [_named(change) for change in group]
        if kind == BUGFIX:
            clauses.append("changes what it computes")
        else:
            action, slot = EFFECTS[kind]
            clauses.append(f"{_VERBS[action]} the {slot}{'s' * (len(names) > 1)} {_listed(names)}")
    sentence = "; ".join(clauses) or "declares no change"
    return f"{sentence[0].upper()}{sentence[1:]}."


def _named(change: Change) -> str:
    if change.default is None or change.default.value is None:
        return str(change.name)
    label = "default" if change.kind == "NewAttr" else "new default"
    return f"{change.name} ({label} {change.default})"


def _listed(names: Sequence[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
