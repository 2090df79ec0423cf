"""One operator across releases: what was declared, and what its signatures did."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from opledger.domain.changes import Checkpoint
from opledger.domain.compare import SignatureChange, common_length, compare_signatures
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
class Timeline:
    op: str
    ref: str
    checkpoints: tuple[Declared, ...]
    dropped: tuple[Declared, ...]
    observed: tuple[Observed, ...]

    @property
    def undeclared(self) -> tuple[Observed, ...]:
        return tuple(seen for seen in self.observed if not seen.change.declared)

    def as_json(self) -> list[dict[str, Any]]:
        """The checkpoints, each with what changed undeclared while it was the last.

        A version 0 entry leads the list where something happened before the first checkpoint.
        """
        entries = [Declared(Checkpoint(0, "", ()), None), *self.checkpoints]
        rows = [{**entry.as_json(), "undeclared": [], "dropped": []} for entry in entries]
        last = len(self.checkpoints)
        for seen in self.undeclared:
            rows[min(seen.version, last)]["undeclared"].append(seen.as_json())
        for gone in self.dropped:
            rows[min(gone.checkpoint.version, last)]["dropped"].append(gone.as_json())
        return rows if rows[0]["undeclared"] or rows[0]["dropped"] else rows[1:]


def timeline(
    op: str, lineage: Sequence[RegistryState], dialect: str | None, extras: bool = False
) -> Timeline:
    histories = [state.history(op) for state in lineage]

    def holders(history: list[Checkpoint], version: int) -> list[int]:
        shared = (common_length(history, other) for other in histories)
        return [index for index, length in enumerate(shared) if length >= version]

    def since(history: list[Checkpoint], version: int) -> str | None:
        first = lineage[holders(history, version)[0]]
        return first.ref if first.release and first.ref == first.release.ref else None

    dropped = tuple(
        Declared(step, since(history, step.version), lineage[index + 1].ref)
        for index, history in enumerate(histories[:-1])
        for step in history
        if holders(history, step.version)[-1] == index
    )
    observed = (
        seen
        for seen in _observe(op, lineage, histories, dialect)
        if extras or not seen.change.extra
    )
    return Timeline(
        op,
        lineage[-1].ref,
        tuple(Declared(step, since(histories[-1], step.version)) for step in histories[-1]),
        dropped,
        tuple(observed),
    )


def _observe(
    op: str,
    lineage: Sequence[RegistryState],
    histories: list[list[Checkpoint]],
    only: str | None,
) -> Iterator[Observed]:
    for dialect in dict.fromkeys(name for state in lineage for name in state.dialects()):
        if only not in (None, dialect):
            continue
        seen = (
            (state, history, signature)
            for state, history in zip(lineage, histories, strict=True)
            if (signature := state.signature(op, dialect))
        )
        for (earlier, was, old), (later, now, new) in pairwise(seen):
            for change in compare_signatures(old, new, now[common_length(was, now) :]):
                yield Observed(change, earlier.ref, later.ref, len(now))
