"""A release's coverage, stored as its differences from the release recorded before it."""

from collections.abc import Mapping

from opledger.domain.base import Provenance
from opledger.domain.coverage import Coverage
from opledger.domain.events import CoverageRecorded, TargetRecorded
from opledger.ledger.journal import Journal

CoveragePointers = dict[str, dict[str, int]]
"""By dialect and operator, the number of a CoverageRecorded event."""


def coverage_pointers(journal: Journal, registry: str, name: str, release: int) -> CoveragePointers:
    """Those of the release recorded in event `release`. The result must not be changed."""

    def read() -> CoveragePointers:
        recorded = journal.index.records(TargetRecorded.__name__, registry, name, release + 1)
        return _pointers_at(journal, release + 1) if release + 1 in recorded else {}

    return journal.remember(release, "coverage", read)


def read_coverage(journal: Journal, seq: int) -> Coverage:
    event = journal.event_as(CoverageRecorded, seq)
    return event.coverage.model_copy(update={"provenance": event.provenance})


def stage_coverage(
    journal: Journal,
    registry: str,
    coverage: Mapping[str, Mapping[str, Coverage]],
    origin: Provenance | None,
) -> CoveragePointers:
    """Stage each coverage that no event of the registry holds yet."""
    pointers: CoveragePointers = {dialect: {} for dialect in coverage}
    size = journal.size()
    for dialect, by_operator in coverage.items():
        for op, new in by_operator.items():
            earlier = journal.index.records(CoverageRecorded.__name__, registry, op, size)
            same = (seq for seq in reversed(earlier) if read_coverage(journal, seq) == new)
            pointers[dialect][op] = next(same, 0)
    for dialect, by_operator in coverage.items():
        for op, new in by_operator.items():
            if not pointers[dialect][op]:
                provenance = new.provenance or origin
                pointers[dialect][op] = journal.stage(
                    CoverageRecorded,
                    registry=registry,
                    provenance=provenance,
                    name=op,
                    coverage=new,
                ).seq
    return pointers


def stage_target(journal: Journal, registry: str, name: str, pointers: CoveragePointers) -> None:
    """Give the release that was staged last this coverage."""
    if not any(pointers.values()):
        return
    release = journal.size()
    earlier = journal.index.records(TargetRecorded.__name__, registry, None, release)
    base = _pointers_at(journal, earlier[-1]) if earlier else {}
    changes = {}
    for dialect in sorted({*base, *pointers}):
        old, new = base.get(dialect, {}), pointers.get(dialect, {})
        if changed := {
            op: new.get(op) for op in sorted({*old, *new}) if old.get(op) != new.get(op)
        }:
            changes[dialect] = changed
    journal.stage(
        TargetRecorded,
        registry=registry,
        name=name,
        base=earlier[-1] if earlier else None,
        coverage=changes,
    )


def _pointers_at(journal: Journal, seq: int) -> CoveragePointers:
    """Apply each event of the chain that ends at `seq`, the oldest first."""
    chain = [_target_event(journal, seq)]
    while base := chain[-1].base:
        if base >= chain[-1].seq:
            raise journal.store.connection.damaged(f"event {chain[-1].seq} has a later base")
        chain.append(_target_event(journal, base))
    merged: dict[str, dict[str, int | None]] = {}
    for event in reversed(chain):
        for dialect, changes in event.coverage.items():
            merged.setdefault(dialect, {}).update(changes)
    held = {d: {op: at for op, at in sorted(ops.items()) if at} for d, ops in merged.items()}
    return {dialect: ops for dialect, ops in sorted(held.items()) if ops}


def _target_event(journal: Journal, seq: int) -> TargetRecorded:
    return journal.remember(seq, "target", lambda: journal.event_as(TargetRecorded, seq))
