"""Ignores differences in the width of a default, which do not rewrite a history.

A runtime does not say whether a declared default was `1.0f` or `1.0`, or what an empty list holds.
"""

from collections.abc import Sequence
from dataclasses import replace

from opledger.domain.changes import Change, Checkpoint
from opledger.domain.snapshots import Snapshot
from opledger.domain.values import Value, family


def with_defaults_of(reference: Snapshot, snapshot: Snapshot) -> Snapshot:
    """Copy `snapshot`, taking each default from `reference` if the two differ only in width."""
    histories = {
        op: _aligned_history(reference.histories.get(op, ()), history)
        for op, history in snapshot.histories.items()
    }
    return replace(snapshot, histories=histories)


def _aligned_history(
    reference: Sequence[Checkpoint], history: Sequence[Checkpoint]
) -> list[Checkpoint]:
    aligned = list(history)
    for index, (expected, actual) in enumerate(zip(reference, history, strict=False)):
        if len(expected.changes) == len(actual.changes):
            aligned[index] = replace(
                actual, changes=tuple(map(_aligned_change, expected.changes, actual.changes))
            )
    return aligned


def _aligned_change(expected: Change, actual: Change) -> Change:
    same = (expected.kind, expected.name) == (actual.kind, actual.name)
    if (
        same
        and expected.default
        and actual.default
        and _same_but_for_width(expected.default, actual.default)
    ):
        return replace(actual, default=expected.default)
    return actual


def _same_but_for_width(one: Value, other: Value) -> bool:
    if one.value == other.value == () or {one.type, other.type} <= {"none", "unknown"}:
        return True
    return family(one.type) == family(other.type) and (one.matches(other) or other.matches(one))
