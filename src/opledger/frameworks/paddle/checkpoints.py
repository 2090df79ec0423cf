"""What upstream declared between the release that saved a model and its target."""

from collections.abc import Iterator

from opledger.analysis.findings import Finding
from opledger.analysis.route import DeclaredChange, declared_changes
from opledger.analysis.target import Target
from opledger.domain.changes import Checkpoint
from opledger.frameworks.paddle.formats.model import PROGRAM, names_of
from opledger.frameworks.paddle.origin import Origin


def changes_between(
    op: str, dialect: str, stamp: int | None, origin: Origin, target: Target
) -> Iterator[DeclaredChange]:
    """Changes of behaviour that need a rule. `stamp` is the model's version of `op`."""
    names = names_of(op, dialect)
    for source in origin.candidates:
        down = (target.timeline.compare(source.name, target.name) or 0) > 0
        between = undone if down else _added
        steps = [step for name in names for step in between(name, stamp, source, target)]
        yield from declared_changes(op, steps, "down" if down else "up")
        if stamp and source.measured_on and _is_beyond_every_release(op, stamp, source):
            message = f"the model has version {stamp} of it, which no release in the ledger has"
            finding = Finding("unknown", "declared-change", message, basis="checkpoint")
            yield DeclaredChange(stamp, "down", finding)


def _added(op: str, stamp: int | None, source: Target, target: Target) -> list[Checkpoint]:
    """Going up. A history that upstream dropped on the way is no change."""
    if stamp is not None and not source.measured_on:
        return target.history(op)[stamp:]
    known = source if source.state else source.timeline.neighbours(source.name)[0]
    return _lacking(target.history(op), known.history(op) if known else [])


def undone(op: str, stamp: int | None, source: Target, target: Target) -> list[Checkpoint]:
    if source.state:
        return _lacking(source.history(op), target.history(op))
    above = source.timeline.neighbours(source.name)[1]
    return _lacking(above.history(op)[:stamp] if above else [], target.history(op))


def _lacking(newer: list[Checkpoint], older: list[Checkpoint]) -> list[Checkpoint]:
    return [step for step in newer if not any(map(step.same_changes, older))]


def _is_beyond_every_release(op: str, stamp: int, source: Target) -> bool:
    if stamp <= len(source.history(op)) or not source.signature(op, PROGRAM):
        return False
    return all(stamp > len(release.history(op)) for release in source.timeline.releases())
