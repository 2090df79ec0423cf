"""Taking back a mistake, with one more event."""

from warnings import warn

from opledger.domain.base import abridged
from opledger.domain.codec import read_fields
from opledger.domain.envelope import Record
from opledger.domain.errors import InvalidInput, NotFound, OpledgerWarning, WriteRefused
from opledger.domain.events import (
    ChangeDeclared,
    CheckpointAdded,
    OperatorRegistered,
    Retracted,
    StateEvent,
)
from opledger.ledger.journal import Journal
from opledger.ledger.released import retraction_warning
from opledger.ledger.resolver import working_state
from opledger.ledger.state import pointers_of, read_operator_name, read_signature
from opledger.projections.projector import state_key
from opledger.projections.tables import PASS


def retract(journal: Journal, seq: int, reason: str) -> None:
    if type(seq) is not int:
        raise InvalidInput(f"an event is named by its number, not by {abridged(seq)}")
    size = journal.size()
    if not 1 <= seq <= size:
        raise NotFound(f"no event {seq} in {journal.name}, which ends at event {size}")
    if earlier := journal.index.retraction_of(seq):
        raise WriteRefused(f"event {seq} was already retracted, by event {earlier}")
    event = journal.event(seq)
    op = restores = None
    if isinstance(event, StateEvent):
        op, restores = _replacement(journal, event, size)
    elif isinstance(event, ChangeDeclared):
        raise WriteRefused(
            f"event {seq} is one change of a checkpoint, and cannot be retracted alone",
            f"Retract the checkpoint; `opledger log --op {event.op}` shows its number.",
        )
    elif not (isinstance(event, Record) and event.retractable):
        raise WriteRefused(f"event {seq} is a {event.type}, which cannot be retracted")
    journal.stage(
        Retracted, registry=event.registry, target=seq, reason=reason, op=op, restores=restores
    )
    journal.epoch += 1
    if isinstance(event, CheckpointAdded | OperatorRegistered) and (
        consequence := retraction_warning(journal, event)
    ):
        warn(consequence, OpledgerWarning, stacklevel=3)


def _replacement(journal: Journal, event: StateEvent, size: int) -> tuple[str | None, int | None]:
    """The operator concerned, and the event that the working state goes back to."""
    if event.imported:
        raise WriteRefused(
            f"event {event.seq} was imported, and only a release holds it",
            "Retract the release, or import it again with --replace.",
        )
    key = state_key(read_fields(journal.store.bodies(event.seq, event.seq)[0]))
    assert key
    kind, name = key
    pointers = pointers_of(working_state(journal, event.registry, size))
    current = pointers.one(kind, name)
    if current != event.seq:
        raise WriteRefused(
            f"event {event.seq} is no longer the last word on {name}",
            f"Retract event {current} first." if current else "",
        )
    if isinstance(event, CheckpointAdded):
        old = read_operator_name(journal, event.parent)
        if old != name and pointers.release and event.seq < pointers.after:
            raise WriteRefused(
                f"event {event.seq} renames {old} to {name}, and {pointers.release.ref} holds it",
                f"Rename it back with `opledger add {name} --rename-op {old}`.",
            )
        return name, event.parent
    if isinstance(event, OperatorRegistered):
        return name, None
    before = working_state(journal, event.registry, event.seq - 1)
    restores = pointers_of(before).one(kind, name)
    if kind == PASS:
        return None, restores
    # A signature under a former name needs no restoring: it follows the rename again.
    return name, restores if restores and read_signature(journal, restores).op == name else None
