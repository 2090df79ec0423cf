"""Telling a rewritten history from one that was only read another way.

A runtime does not say whether a declared default was `1.0f` or `1.0`, or what an empty list holds.
"""

from collections.abc import Sequence
from dataclasses import replace

from opledger.domain.changes import Change, Checkpoint
from opledger.domain.snapshots import Snapshot
from opledger.domain.values import Value, family


def with_defaults_of(reference: Snapshot, snapshot: Snapshot) -> Snapshot:
    """`snapshot`, with the defaults of `reference` wherever the two differ only in width."""
    histories = {
        op: _aligned(reference.histories.get(op, ()), history)
        for op, history in snapshot.histories.items()
    }
    return replace(snapshot, histories=histories)


def _aligned(reference: Sequence[Checkpoint], history: Sequence[Checkpoint]) -> list[Checkpoint]:
    aligned = list(history)
    for index, (theirs, ours) in enumerate(zip(reference, history, strict=False)):
        if len(theirs.changes) == len(ours.changes):
            aligned[index] = replace(ours, changes=tuple(map(_like, theirs.changes, ours.changes)))
    return aligned


def _like(theirs: Change, ours: Change) -> Change:
    same = (theirs.kind, theirs.name) == (ours.kind, ours.name)
    if (
        same
        and theirs.default
        and ours.default
        and _same_but_for_width(theirs.default, ours.default)
    ):
        return replace(ours, default=theirs.default)
    return ours


def _same_but_for_width(one: Value, other: Value) -> bool:
    if one.value == other.value == () or {one.type, other.type} <= {"none", "unknown"}:
        return True
    return family(one.type) == family(other.type) and (one.matches(other) or other.matches(one))
