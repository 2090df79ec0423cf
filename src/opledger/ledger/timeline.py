"""One operator across releases: what was declared, and what its signatures did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise, takewhile
from typing import Any

from opledger.domain.changes import Checkpoint
from opledger.domain.compare import SignatureChange, compare_signatures
from opledger.domain.coverage_changes import CoverageChange
from opledger.domain.refs import parse_ref
from opledger.ledger.differences import coverage_changes
from opledger.ledger.histories import OperatorState
from opledger.ledger.state import RegistryState


@dataclass(frozen=True)
class Declared:
    """A checkpoint, with the first release to hold it and, if one did, the one that dropped it."""

    checkpoint: Checkpoint
    since: str | None
    dropped_in: str | None = None

    def as_json(self) -> dict[str, Any]:
        return {**self.checkpoint.as_json(), "since": self.since, "dropped_in": self.dropped_in}


@dataclass(frozen=True)
class Observed:
    """A change between the signatures of two neighbouring states, `after` and `since`."""

    change: SignatureChange
    after: str
    since: str
    version: int

    def as_json(self) -> dict[str, Any]:
        return {**self.change.as_json(), "after": self.after, "since": self.since}


@dataclass(frozen=True)
class Measured:
    """A change in what runs, between two neighbouring releases of a runtime."""

    change: CoverageChange
    after: str
    since: str

    def as_json(self) -> dict[str, Any]:
        """The change's fields, with the two releases."""
        return {**self.change.as_json(), "after": self.after, "since": self.since}


@dataclass(frozen=True)
class Timeline:
    """What happened to an operator up to `ref`. `op` is its name there."""

    op: str
    ref: str
    checkpoints: tuple[Declared, ...]
    dropped: tuple[Declared, ...]
    observed: tuple[Observed, ...]
    measured: tuple[Measured, ...] = ()

    @property
    def undeclared(self) -> tuple[Observed, ...]:
        """The observed changes that no checkpoint names."""
        return tuple(seen for seen in self.observed if not seen.change.declared)

    def as_json(self) -> list[dict[str, Any]]:
        """The checkpoints, each with what changed undeclared while it was the last.

        A version 0 entry leads the list where something happened before the first checkpoint.
        """
        entries = [Declared(Checkpoint(0, "", ()), None), *self.checkpoints]
        subject = {"registry": parse_ref(self.ref).registry, "op": self.op}
        rows = [{**subject, **row.as_json(), "undeclared": [], "dropped": []} for row in entries]
        last = len(self.checkpoints)
        for seen in self.undeclared:
            rows[min(seen.version, last)]["undeclared"].append(seen.as_json())
        for gone in self.dropped:
            rows[min(gone.checkpoint.version, last)]["dropped"].append(gone.as_json())
        if self.measured:
            rows[0]["measured"] = [seen.as_json() for seen in self.measured]
        return rows if rows[0]["undeclared"] or rows[0]["dropped"] or self.measured else rows[1:]


def timeline(states: Sequence[OperatorState], dialect: str | None) -> Timeline:
    """The timeline of an operator that is given in each state of a lineage."""
    checkpoints, dropped = declared(states)
    return Timeline(
        states[-1].name,
        states[-1].state.ref,
        tuple(checkpoints),
        tuple(entry for entry, _ in dropped),
        tuple(seen for seen, _, _ in observed(states, dialect) if not seen.change.extra),
        tuple(
            Measured(change, old.state.ref, new.state.ref)
            for old, new in pairwise(states)
            for change in coverage_changes(old.state, new.state, new.name, dialect)
        ),
    )


def declared(
    states: Sequence[OperatorState],
) -> tuple[list[Declared], list[tuple[Declared, RegistryState]]]:
    """The last state's checkpoints, and the dropped ones, each with the last state to hold it."""
    since: dict[int, str | None] = {}
    for found in states:
        state = found.state
        release = state.ref if state.release and state.ref == state.release.ref else None
        for prefix in takewhile(lambda prefix: prefix.key not in since, found.history.prefixes()):
            since[prefix.key] = release
    kept = list(states[-1].history.prefixes())
    held_later = {prefix.key for prefix in kept}
    dropped = []
    for later, earlier in pairwise(reversed(states)):
        for prefix in earlier.history.prefixes():
            if prefix.key in held_later:
                break
            held_later.add(prefix.key)
            entry = Declared(prefix.last, since[prefix.key], later.state.ref)
            dropped.append((entry, earlier.state))
    return [Declared(prefix.last, since[prefix.key]) for prefix in kept[::-1]], dropped[::-1]


def observed(
    states: Sequence[OperatorState], only_dialect: str | None
) -> Iterator[tuple[Observed, OperatorState, OperatorState]]:
    """Each change between neighbouring signatures, with the operator before and after it."""
    for dialect in dialects(states, only_dialect):
        seen = (
            (found, signature)
            for found in states
            if (signature := found.state.signature(found.name, dialect))
        )
        for (earlier, old), (later, new) in pairwise(seen):
            for change in compare_signatures(old, new, later.history.since(earlier.history)):
                span = earlier.state.ref, later.state.ref
                yield Observed(change, *span, later.history.version), earlier, later


def dialects(states: Sequence[OperatorState], only: str | None) -> list[str]:
    names = dict.fromkeys(name for found in states for name in found.state.dialects())
    return [name for name in names if only in (None, name)]
