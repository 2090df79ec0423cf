"""Where one attribute, input or output came from."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from opledger.domain.base import Provenance
from opledger.domain.changes import Change, Checkpoint, Slot
from opledger.domain.envelope import Event
from opledger.domain.errors import NotFound, nearest_names
from opledger.domain.signatures import signature_items
from opledger.ledger import timeline
from opledger.ledger.histories import OperatorState
from opledger.ledger.state import pointers_of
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


class _AttributeNames:
    """Which names belong with one name, and at which versions, given a history's renames.

    A name stays with its attribute after a rename, until another attribute takes it.
    """

    def __init__(self, name: str, history: Iterable[Checkpoint]) -> None:
        self._name = name
        # An attribute is identified by its first name, and the version at which it took that.
        self._owners: dict[str, list[tuple[int, tuple[str, int]]]] = {}
        vacated: set[str] = set()
        for step in history:
            for change in step.changes:
                old = str(change.name)
                if change.kind == "RenameAttr" and change.to:
                    owner = self._owner(old, step.version)
                    self._owners.setdefault(change.to, []).append((step.version, owner))
                    vacated = (vacated | {old}) - {change.to}
                elif change.kind == "NewAttr" and old in vacated:
                    self._owners.setdefault(old, []).append((step.version, (old, step.version)))
                    vacated.remove(old)
        self._followed = {(name, 0), *(owner for _, owner in self._owners.get(name, ()))}

    def _owner(self, name: str, version: int) -> tuple[str, int]:
        taken = reversed(self._owners.get(name, ()))
        return next((owner for since, owner in taken if since <= version), (name, 0))

    def include(self, slot: Slot | None, name: str | None, version: int) -> bool:
        if slot is None or name is None:
            return False
        return name == self._name or (
            slot == "attribute" and self._owner(name, version) in self._followed
        )


def blame(name: str, states: Sequence[OperatorState], dialect: str | None) -> list[BlameEntry]:
    """What happened to a name, and to the attribute that has it under its other names."""
    newest = states[-1]
    names = _AttributeNames(name, newest.history.checkpoints())
    entries = [
        *_from_checkpoints(names, states),
        *_from_first_signatures(names, states, dialect),
        *_from_signature_changes(names, states, dialect),
    ]
    if not entries:
        op, ref = newest.name, newest.state.ref
        raise NotFound(
            f"{op} has no attribute, input or output named {name}, up to {ref}",
            nearest_names(name, _known_names(newest)) or f"See `opledger show {op} --at {ref}`.",
        )
    order = {found.state.ref: position for position, found in enumerate(states)}
    return sorted(entries, key=lambda entry: order.get(entry.since or "", len(order)))


def _from_checkpoints(
    names: _AttributeNames, states: Sequence[OperatorState]
) -> Iterator[BlameEntry]:
    kept, dropped = timeline.declared(states)
    for entry, holder in (*dropped, *((entry, states[-1].state) for entry in kept)):
        step = entry.checkpoint
        for offset, change in enumerate(step.changes, 1):
            is_wanted = names.include(change.slot, change.to or change.name, step.version) or (
                change.to and names.include(change.slot, change.name, step.version - 1)
            )
            if is_wanted and step.seq:
                event = pointers_of(holder).journal.event(step.seq + offset)
                dropped_in = f", dropped in {entry.dropped_in}" if entry.dropped_in else ""
                yield BlameEntry(
                    "checkpoint",
                    entry.since,
                    f"{change}{dropped_in}",
                    True,
                    *_origin(event),
                    version=step.version,
                    note=step.note,
                    change=change,
                )


def _from_first_signatures(
    names: _AttributeNames, states: Sequence[OperatorState], only_dialect: str | None
) -> Iterator[BlameEntry]:
    for dialect in timeline.dialects(states, only_dialect):
        for found in states:
            if signature := found.state.signature(found.name, dialect):
                origin = _origin(_signature_event(found, dialect))
                for slot, item in signature_items(signature):
                    if names.include(slot, item.name, found.history.version):
                        what = f"{slot} {item.name} is in the first known signature ({item})"
                        yield BlameEntry("signature", found.state.ref, what, None, *origin, dialect)
                break


def _from_signature_changes(
    names: _AttributeNames, states: Sequence[OperatorState], only_dialect: str | None
) -> Iterator[BlameEntry]:
    for seen, earlier, later in timeline.observed(states, only_dialect):
        change = seen.change
        holder = earlier if change.after is None else later
        if names.include(change.slot, change.name, holder.history.version):
            origin = _origin(_signature_event(later, change.dialect))
            what = f"{change}, after {seen.after}"
            yield BlameEntry(
                "signature", seen.since, what, change.declared, *origin, change.dialect
            )


def _known_names(found: OperatorState) -> set[str]:
    signatures = (found.state.signature(found.name, dialect) for dialect in found.state.dialects())
    names = {item.name for held in filter(None, signatures) for _, item in signature_items(held)}
    changes = (change for step in found.history.checkpoints() for change in step.changes)
    return names | {change.to or change.name or "" for change in changes if change.slot}


def _signature_event(found: OperatorState, dialect: str) -> Event:
    pointers = pointers_of(found.state)
    return pointers.journal.event(pointers.one(SIGNATURE + dialect, found.name) or 0)


def _origin(event: Event) -> tuple[int, str, str, Provenance | None]:
    return event.seq, event.time, event.actor, event.provenance
