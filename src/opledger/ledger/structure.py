"""Checks that a run of events is a log that opledger could have written. Raises InvalidInput."""

from datetime import date
from typing import NamedTuple

from opledger.domain import codec, events
from opledger.domain.envelope import Event, Record
from opledger.domain.errors import InvalidInput
from opledger.domain.refs import parse_release
from opledger.domain.strategies import StrategyContentStored, StrategyRecorded
from opledger.store.disk_map import DiskMap

_HISTORY, _PASS, _RELEASE = "history", "pass", "release"
_FILTERED_HINT = "Only a whole export, in its order, will do. A filtered one needs --proofs."


def parse_event(body: bytes) -> tuple[Event, bool]:
    """The valid event, and whether it is spelled as opledger spells it."""
    event = codec.decode(body)
    if codec.encode(event) == body:
        return event, True
    if len(body) > codec.MAX_EVENT_BYTES:
        raise InvalidInput("the event is over the 64 MiB limit")
    if b"\n" in body:
        raise InvalidInput("the event is not on one line")
    fields = codec.parse_object(body)
    if empty := [name for name, value in fields.items() if value is None]:
        raise InvalidInput(f"{empty[0]} is null, where a field without a value is left out")
    return event, fields["v"] != event.v  # an older version has a spelling of its own


class _KnownEvent(NamedTuple):
    """What is remembered of an event that a later one may point at."""

    registry: str
    kind: str
    name: str
    version: int = 0
    parent: int | None = None
    retractable: bool = True


class Structure:
    """Takes events in order, from the first."""

    def __init__(self) -> None:
        self._size = 0
        self._commit = 0
        self._day = ""
        self._checkpoint: events.CheckpointAdded | None = None
        self._former_name: str | None = None
        """Set while the current checkpoint continues another name's history, until its RenameOp."""
        self._known = DiskMap()
        self._last_resets: dict[str, int] = {}
        """By registry, the last event to add or retract a release, which resets its state."""

    def close(self) -> None:
        self._known.close()

    def add(self, event: Event) -> None:
        self._check_place(event)
        if not self._continues_checkpoint(event) and (target := self._check_meaning(event)):
            self._known.put(event.seq, target)
        owner = self._checkpoint
        if self._former_name and owner and event.seq == owner.seq + owner.changes:
            raise InvalidInput(
                f"event {owner.seq} points at event {owner.parent}, which is not an earlier"
                f" {_HISTORY} event of {owner.op} in {owner.registry}"
            )

    def finish(self) -> None:
        if self._commit != self._size:
            raise InvalidInput(
                f"it is cut inside a commit: it ends at event {self._size}, and the commit at"
                f" event {self._commit}"
            )

    def _check_place(self, event: Event) -> None:
        expected = self._size + 1
        if event.seq != expected:
            raise InvalidInput(
                f"it holds event {event.seq}, where event {expected} should be", _FILTERED_HINT
            )
        if event.commit < expected or (self._commit >= expected and event.commit != self._commit):
            raise InvalidInput(
                f"event {expected} says that its commit ends at event {event.commit}"
                + (f", not {self._commit}" if self._commit >= expected else ", before it")
            )
        self._size, self._commit = expected, event.commit
        if event.time[:10] != self._day:
            self._day = event.time[:10]
            try:
                date.fromisoformat(self._day)
            except ValueError:
                raise InvalidInput(f"there is no day {self._day}") from None

    def _continues_checkpoint(self, event: Event) -> bool:
        owner = self._checkpoint
        if owner is None or event.seq > owner.seq + owner.changes:
            if isinstance(event, events.ChangeDeclared):
                raise InvalidInput(f"the {event.type} in event {event.seq} has no checkpoint")
            return False
        if not (
            isinstance(event, events.ChangeDeclared)
            and (event.registry, event.op) == (owner.registry, owner.op)
        ):
            raise InvalidInput(
                f"event {event.seq} should be a change to {owner.op} in {owner.registry},"
                f" for the checkpoint in event {owner.seq}"
            )
        if event.type == "RenameOp":
            if event.name != self._former_name:
                raise InvalidInput(
                    f"event {event.seq} renames {event.name}, whose history its checkpoint does"
                    " not continue"
                )
            self._former_name = None
        return True

    def _check_meaning(self, event: Event) -> _KnownEvent | None:
        registry = event.registry
        match event:
            case events.CheckpointAdded():
                self._check_checkpoint(event)
                return self._state(event, _HISTORY, event.op, event.version, event.parent)
            case events.OperatorRegistered():
                return self._state(event, _HISTORY, event.op)
            case events.SignatureRecorded(signature=signature):
                return self._state(event, _signature(signature.dialect), signature.op)
            case events.PassDeclared():
                return self._state(event, _PASS, event.capability.name)
            case events.ReleaseRecorded():
                self._check_release(event)
                return _KnownEvent(registry, _RELEASE, event.name)
            case events.CoverageRecorded(coverage=coverage):
                if event.name != coverage.op:
                    raise InvalidInput(f"the coverage of {coverage.op} is filed as {event.name}")
                kind = _coverage(coverage.dialect)
                return _KnownEvent(registry, kind, event.name, retractable=False)
            case events.TargetRecorded():
                self._check_target(event)
            case events.Retracted():
                self._check_retraction(event)
            case events.RuleAdded() if event.name != event.rule.name:
                raise InvalidInput(f"the rule {event.rule.name} is filed as {event.name}")
            case StrategyRecorded():
                self._require(event, event.content, StrategyContentStored.__name__, event.sha256)
        if isinstance(event, Record):
            return _KnownEvent(registry, event.type, event.name, retractable=event.retractable)
        return None

    def _state(
        self,
        event: events.StateEvent,
        kind: str,
        name: str,
        version: int = 0,
        parent: int | None = None,
    ) -> _KnownEvent:
        target = _KnownEvent(event.registry, kind, name, version, parent, not event.imported)
        if not event.imported:
            if kind == _HISTORY and (tip := self._known.get(self._last_write_key(target))) not in (
                None,
                parent,
            ):
                raise InvalidInput(
                    f"event {event.seq} does not continue the history of {name}, which has"
                    f" reached event {tip}"
                )
            self._known.put(self._last_write_key(target), event.seq)
        return target

    def _last_write_key(self, target: _KnownEvent) -> str:
        """The key of the last write to a name, since its registry's releases last changed."""
        registry = target.registry
        return f"{self._last_resets.get(registry, 0)}\n{registry}\n{target.kind}\n{target.name}"

    def _find(self, seq: int) -> _KnownEvent | None:
        found = self._known.get(seq)
        return _KnownEvent(*found) if found else None

    def _require(self, event: Event, seq: int, kind: str, name: str) -> _KnownEvent:
        found = self._find(seq)
        if not found or found[:3] != (event.registry, kind, name):
            raise InvalidInput(
                f"event {event.seq} points at event {seq}, which is not an earlier"
                f" {kind} event of {name} in {event.registry}"
            )
        return found

    def _check_checkpoint(self, event: events.CheckpointAdded) -> None:
        found = self._find(event.parent)
        name = found.name if found and found.kind == _HISTORY else event.op
        parent = self._require(event, event.parent, _HISTORY, name)
        if name != event.op:
            self._former_name = name
            if not event.imported:
                self._free_old_name(event, parent)
        if event.version != parent.version + 1:
            raise InvalidInput(
                f"version {event.version} of {event.op} cannot follow version {parent.version}"
            )
        if event.seq + event.changes > event.commit:
            raise InvalidInput(
                f"the changes of the checkpoint in event {event.seq} leave its commit"
            )
        self._checkpoint = event

    def _free_old_name(self, event: events.CheckpointAdded, parent: _KnownEvent) -> None:
        """Free the old name of an operator that `event` renames."""
        if (tip := self._known.get(self._last_write_key(parent))) not in (None, event.parent):
            raise InvalidInput(
                f"event {event.seq} does not continue the history of {parent.name}, which has"
                f" reached event {tip}"
            )
        self._known.put(self._last_write_key(parent), None)

    def _check_release(self, event: events.ReleaseRecorded) -> None:
        ref = f"{event.registry}@{event.name}"
        parse_release(ref)
        if earlier := self._known.get(ref):
            raise InvalidInput(f"{ref} was already recorded, in event {earlier}")
        held = {_signature(dialect): ops for dialect, ops in event.signatures.items()}
        for kind, pointers in {_HISTORY: event.histories, _PASS: event.passes, **held}.items():
            for name, seq in pointers.items():
                self._require(event, seq, kind, name)
        self._known.put(ref, event.seq)
        self._last_resets[event.registry] = event.seq

    def _check_target(self, event: events.TargetRecorded) -> None:
        self._require(event, event.seq - 1, _RELEASE, event.name)
        if event.base:
            base = self._find(event.base)
            self._require(event, event.base, event.type, base.name if base else event.name)
        for dialect, pointers in event.coverage.items():
            for op, seq in pointers.items():
                if seq:
                    self._require(event, seq, _coverage(dialect), op)

    def _check_retraction(self, event: events.Retracted) -> None:
        target = self._find(event.target)
        if not (target and target.retractable and target.registry == event.registry):
            raise InvalidInput(
                f"event {event.seq} retracts event {event.target}, which is not an earlier event"
                f" of {event.registry} that can still be retracted"
            )
        self._known.put(event.target, target._replace(retractable=False))
        if target.kind == _PASS or target.kind.endswith(_signature("")):
            if event.restores:
                self._require(event, event.restores, target.kind, target.name)
        elif event.restores != target.parent:
            raise InvalidInput(
                f"retracting event {event.target} restores"
                f" {f'event {target.parent}' if target.parent else 'nothing'}, but event"
                f" {event.seq} says otherwise"
            )
        if (last := self._known.get(self._last_write_key(target))) not in (None, event.target):
            raise InvalidInput(
                f"event {event.seq} retracts event {event.target}, but event {last} is the last"
                f" word on {target.name}"
            )
        self._known.put(self._last_write_key(target), None)
        if event.restores and (restored := self._find(event.restores)):
            # Under its own name, which differs if a rename was retracted.
            self._known.put(self._last_write_key(restored), event.restores)
        if target.kind == _RELEASE:
            self._known.put(f"{target.registry}@{target.name}", None)
            self._last_resets[event.registry] = event.seq


def _coverage(dialect: str) -> str:
    return f"{dialect} coverage"


def _signature(dialect: str) -> str:
    return f"{dialect} signature"
