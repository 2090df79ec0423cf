"""Where one attribute, input or output came from."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from opledger.domain.base import Provenance
from opledger.domain.changes import Change
from opledger.domain.envelope import Event
from opledger.domain.errors import NotFound, nearest_names
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.ledger.state import RegistryState, pointers_of
from opledger.ledger.timeline import Declared, Timeline, timeline
from opledger.projections.tables import SIGNATURE


@dataclass(frozen=True)
class BlameEntry:
    """`basis` says what the entry rests on: a checkpoint, or a release's signature."""

    basis: Literal["checkpoint", "signature"]
    since: str | None
    what: str
    declared: bool | None
    """None where the name was there in the first known signature."""
    seq: int
    time: str
    actor: str
    provenance: Provenance | None
    dialect: str | None = None
    version: int | None = None
    note: str | None = None
    change: Change | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            **vars(self),
            "provenance": self.provenance.model_dump() if self.provenance else None,
            "change": self.change.as_json() if self.change else None,
        }


def blame(
    op: str, name: str, lineage: Sequence[RegistryState], dialect: str | None
) -> list[BlameEntry]:
    story = timeline(op, lineage, dialect, extras=True)
    states = {state.ref: state for state in lineage}
    entries = [*_declared(story, name, lineage), *_first_seen(op, name, lineage, dialect)]
    for seen in story.observed:
        change = seen.change
        if change.name == name:
            event = _signature_event(states[seen.since], op, change.dialect)
            what = f"{change}, after {seen.after}"
            entries.append(
                BlameEntry(
                    "signature", seen.since, what, change.declared, *_stamp(event), change.dialect
                )
            )
    if not entries:
        raise NotFound(
            f"{op} has no attribute, input or output named {name}, up to {story.ref}",
            nearest_names(name, _names(story, lineage[-1]))
            or f"See `opledger show {op} --at {story.ref}`.",
        )
    order = {ref: position for position, ref in enumerate(states)}
    return sorted(entries, key=lambda entry: order.get(entry.since or "", len(order)))


def _declared(story: Timeline, name: str, lineage: Sequence[RegistryState]) -> Iterator[BlameEntry]:
    refs = [state.ref for state in lineage]
    for entry in (*story.dropped, *story.checkpoints):
        step = entry.checkpoint
        holder = lineage[refs.index(entry.dropped_in) - 1 if entry.dropped_in else -1]
        for offset, change in enumerate(step.changes, 1):
            if change.name == name and step.seq:
                event = pointers_of(holder).journal.event(step.seq + offset)
                yield BlameEntry(
                    "checkpoint",
                    entry.since,
                    _describe(entry, change),
                    True,
                    *_stamp(event),
                    version=step.version,
                    note=step.note,
                    change=change,
                )


def _describe(entry: Declared, change: Change) -> str:
    return f"{change}, dropped in {entry.dropped_in}" if entry.dropped_in else str(change)


def _first_seen(
    op: str, name: str, lineage: Sequence[RegistryState], only: str | None
) -> Iterator[BlameEntry]:
    met = set()
    for state in lineage:
        for dialect in state.dialects():
            if dialect in met or only not in (None, dialect):
                continue
            if signature := state.signature(op, dialect):
                met.add(dialect)
                stamp = _stamp(_signature_event(state, op, dialect))
                for slot, item in _items(signature):
                    if item.name == name:
                        what = f"{slot} {name} is in the first known signature ({item})"
                        yield BlameEntry("signature", state.ref, what, None, *stamp, dialect)


def _items(signature: Signature) -> Iterator[tuple[str, Attribute | Port]]:
    yield from (("input", port) for port in signature.inputs)
    yield from (("output", port) for port in signature.outputs)
    yield from (("attribute", attr) for attr in signature.attrs)


def _names(story: Timeline, state: RegistryState) -> set[str]:
    signatures = filter(None, (state.signature(story.op, d) for d in state.dialects()))
    names = {item.name for signature in signatures for _, item in _items(signature)}
    changes = (change for entry in story.checkpoints for change in entry.checkpoint.changes)
    return names | {change.name for change in changes if change.name}


def _signature_event(state: RegistryState, op: str, dialect: str) -> Event:
    pointers = pointers_of(state)
    return pointers.journal.event(pointers.one(SIGNATURE + dialect, op) or 0)


def _stamp(event: Event) -> tuple[int, str, str, Provenance | None]:
    return event.seq, event.time, event.actor, event.provenance
