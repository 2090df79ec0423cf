"""Checking a new checkpoint against the operator's signature and what was declared since."""

from collections.abc import Iterable

from opledger.domain.changes import Change, Slot
from opledger.domain.errors import nearest_names
from opledger.domain.events import CheckpointAdded
from opledger.domain.signatures import Attribute, Signature, signature_items
from opledger.domain.values import VALUE_TYPES, Value, family, fits
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import working_state
from opledger.ledger.state import RegistryState, pointers_of, read_checkpoint, read_signature
from opledger.projections.tables import HISTORY, RENAME, SIGNATURE

_MAX_REMEMBERED = 20_000


def changes_since_signature(state: RegistryState, op: str) -> list[Change]:
    """What was added after the signature that checkpoints refer to. Empty if there is none."""
    dialect = _main_dialect(state)
    return _changes_after(state, op, _signature_event(state, op, dialect) if dialect else None)


def _main_dialect(state: RegistryState) -> str | None:
    """The dialect whose names checkpoints use."""
    return next(iter(state.dialects()), None)


def _changes_after(state: RegistryState, op: str, recorded: int | None) -> list[Change]:
    pointers = pointers_of(state)
    journal, tip = pointers.journal, pointers.one(HISTORY, op)
    if not (recorded and tip and tip > recorded):
        return []
    return [
        change
        for step in journal.index.steps([tip])
        if step[0] > recorded and not journal.event_as(CheckpointAdded, step[0]).imported
        for change in read_checkpoint(journal, step).changes
    ]


def _signature_event(state: RegistryState, op: str, dialect: str) -> int | None:
    """The event that first recorded the signature, which a release copies after a rename."""
    pointers = pointers_of(state)
    journal, kind = pointers.journal, SIGNATURE + dialect
    seq = pointers.one(kind, op)
    while seq and journal.index.records(RENAME, state.registry, None, seq):
        signature = read_signature(journal, seq)
        before = pointers_of(working_state(journal, state.registry, seq - 1))
        original = before.one(kind, signature.op)
        if not original or read_signature(journal, original, signature.op) != signature:
            break
        seq = original
    return seq


class ExpectedSignature:
    """The names and types that an operator should have now."""

    def __init__(self, signature: Signature, *, is_released: bool) -> None:
        self._signature = signature
        self._is_released = is_released
        self._types: dict[tuple[Slot, str], str | None] = {
            (slot, item.name): item.type if isinstance(item, Attribute) else None
            for slot, item in signature_items(signature)
        }

    def apply(self, changes: Iterable[Change]) -> list[str]:
        """Record valid changes, and describe each that does not fit."""
        op, mismatches = self._signature.op, []
        lists_ports = self._signature.inputs or self._signature.outputs
        for change in changes:
            slot, name = change.slot, change.name
            if slot and name and (slot == "attribute" or lists_ports):
                reason = self._mismatch(change, slot, name)
                if reason and not self._already_shows(change, slot, name):
                    mismatches.append(f"{change} does not fit the signature of {op}: {reason}")
                self._record(change, slot, name)
        return mismatches

    def _mismatch(self, change: Change, slot: Slot, name: str) -> str | None:
        if change.kind.startswith("New"):
            return f"it already has that {slot}" if (slot, name) in self._types else None
        if (slot, name) not in self._types:
            return f"it has no {slot} {name}. {self._nearest(slot, name)}".rstrip(". ")
        if change.to and (slot, change.to) in self._types:
            return f"it already has an attribute {change.to}"
        type = self._types[slot, name]
        if type and change.default and not _has_type(change.default, type):
            return f"{name} is {type} there"
        return None

    def _already_shows(self, change: Change, slot: Slot, name: str) -> bool:
        """Whether this declares what a signature recorded since the last release has."""
        if self._is_released:
            return False
        if change.kind.startswith("New"):
            attr = self._signature.attr(name) if slot == "attribute" else None
            recorded = attr.default if attr else None
            return not (recorded and change.default) or recorded.matches(change.default)
        if change.to:
            return (slot, name) not in self._types and (slot, change.to) in self._types
        return change.kind.startswith("Delete") and not self._nearest(slot, name)

    def _record(self, change: Change, slot: Slot, name: str) -> None:
        type = self._types.pop((slot, name), None)
        if not change.kind.startswith("Delete"):
            declared = change.default.type if change.default else None
            self._types[slot, change.to or name] = declared or type

    def _nearest(self, slot: Slot, name: str) -> str:
        return nearest_names(name, (other for kind, other in self._types if kind == slot))


def _has_type(value: Value, type: str) -> bool:
    """Widths aside. A framework's own name for a type says nothing, so anything has it."""
    if type not in VALUE_TYPES or {type, value.type} & {"none", "unknown"}:
        return True
    return family(value.type) == family(type) or fits(value, type)


class SignatureChecks:
    """Remembers what each operator should have, so that a write reads its signature once."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._epoch = -1
        self._dialects: dict[str, str | None] = {}
        self._expected: dict[tuple[str, str], ExpectedSignature | None] = {}

    def signature_recorded(self, registry: str, op: str) -> None:
        if not self._dialects.get(registry):
            self._dialects.pop(registry, None)
        self._expected.pop((registry, op), None)

    def released(self) -> None:
        self._expected.clear()

    def expected(self, registry: str, op: str) -> ExpectedSignature | None:
        """None without a signature. Get it before staging a checkpoint, and apply that to it."""
        journal = self._journal
        if self._epoch != journal.epoch or len(self._expected) > _MAX_REMEMBERED:
            self._epoch, self._dialects, self._expected = journal.epoch, {}, {}
        if registry not in self._dialects:
            self._dialects[registry] = _main_dialect(self._state(registry))
        if not (dialect := self._dialects[registry]):
            return None
        if (registry, op) not in self._expected:
            self._expected[registry, op] = _expected_signature(self._state(registry), op, dialect)
        return self._expected[registry, op]

    def _state(self, registry: str) -> RegistryState:
        return working_state(self._journal, registry, self._journal.size_before_registrations())


def _expected_signature(state: RegistryState, op: str, dialect: str) -> ExpectedSignature | None:
    recorded = _signature_event(state, op, dialect)
    if not (recorded and (signature := state.signature(op, dialect))):
        return None
    expected = ExpectedSignature(signature, is_released=recorded < pointers_of(state).after)
    expected.apply(_changes_after(state, op, recorded))
    return expected
