"""One registry at one point in history."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from opledger.domain.base import Provenance
from opledger.domain.changes import Change, Checkpoint, names_by_version
from opledger.domain.codec import Fields, read_fields
from opledger.domain.coverage import Coverage
from opledger.domain.errors import InvalidInput
from opledger.domain.events import (
    CheckpointAdded,
    OperatorRegistered,
    PassDeclared,
    SignatureRecorded,
)
from opledger.domain.passes import PassCapability
from opledger.domain.signatures import Signature
from opledger.domain.snapshots import Release, Snapshot
from opledger.domain.values import Value, simple_value
from opledger.ledger.coverage import CoveragePointers, coverage_pointers, read_coverage
from opledger.ledger.journal import Journal
from opledger.projections.index import Step
from opledger.projections.projector import unreadable
from opledger.projections.tables import HISTORY, PASS, RENAME, SIGNATURE

_UNREADABLE = (InvalidInput, KeyError, TypeError, ValueError)


class Pointers:
    """Which events a state holds: those of a release, overlaid with the writes up to `upto`."""

    def __init__(self, journal: Journal, registry: str, release: Release | None, upto: int) -> None:
        self.journal = journal
        self.registry = registry
        self.release = release
        self.after = release.seq if release else 0
        self.upto = upto
        self._latest: tuple[str, str, int | None] = "", "", None

    def one(self, kind: str, name: str) -> int | None:
        # A query asks whether the operator is here, and then asks about it.
        if self._latest[:2] != (kind, name):
            self._latest = kind, name, self._look_up(kind, name)
        return self._latest[2]

    def _look_up(self, kind: str, name: str) -> int | None:
        if kind.startswith(SIGNATURE) and self.renames:
            return self.all(kind).get(name)
        if self.upto > self.after:
            written = self.journal.index.head(self.registry, kind, name, self.after, self.upto)
            if written:
                return written[0][0]
        return self._released(kind).get(name)

    def last_checkpoint(self, op: str) -> Checkpoint | None:
        released = self._released(HISTORY).get(op, 0) if self.release else 0
        journal = self.journal
        found = journal.index.last_checkpoint(self.registry, op, self.after, self.upto, released)
        return _parse_checkpoint(journal, *found) if found else None

    def all(self, kind: str) -> dict[str, int]:
        if self.upto == self.after:
            return dict(sorted(self._released(kind).items()))
        written = self.journal.index.heads(self.registry, kind, self.after, self.upto)
        held = {name: seq for name, seq in {**self._released(kind), **written}.items() if seq}
        # Until the next release, a renamed operator's signatures are filed under its old name.
        for seq, old, new in self.renames if kind.startswith(SIGNATURE) else ():
            if held.get(old, seq) < seq:
                moved = held.pop(old)
                if held.get(new, 0) < seq:
                    held[new] = moved
        return dict(sorted(held.items()))

    @cached_property
    def renames(self) -> list[tuple[int, str, str]]:
        """The operators renamed since the release: the checkpoint, the old name, the new one."""
        if self.upto == self.after:
            return []
        journal = self.journal
        found = journal.index.records(RENAME, self.registry, None, self.upto)
        steps = (journal.event_as(CheckpointAdded, seq) for seq in found if seq > self.after)
        return [
            (step.seq, read_operator_name(journal, step.parent), step.op)
            for step in steps
            if not step.imported
        ]

    def has_writes(self) -> bool:
        return self.upto > self.after and self.journal.remember(
            self.upto,
            ("written", self.registry, self.after),
            lambda: self.journal.index.written_between(self.registry, self.after, self.upto),
        )

    @cached_property
    def dialects(self) -> list[str]:
        released = self.manifest["signatures"]
        if self.upto == self.after:
            return list(released)
        written = self.journal.index.dialects(self.registry, self.after, self.upto)
        return [*released, *(d for d in written if d not in released and self.all(SIGNATURE + d))]

    @cached_property
    def coverage(self) -> CoveragePointers:
        if self.release is None:
            return {}
        return coverage_pointers(self.journal, self.registry, self.release.name, self.after)

    @property
    def manifest(self) -> Fields:
        """The release's event. It is shared, so it must not be changed."""
        if self.release is None:
            return _NO_RELEASE
        return self.journal.remember(self.after, "manifest", self._read_manifest)

    def _read_manifest(self) -> Fields:
        store = self.journal.store
        try:
            event = read_fields(store.bodies(self.after, self.after)[0])
            return {name: dict(event[name]) for name in _NO_RELEASE}
        except _UNREADABLE as error:
            raise unreadable(store, self.after, error) from None

    def _released(self, kind: str) -> Mapping[str, int]:
        manifest = self.manifest
        found: Mapping[str, int] = (
            manifest["signatures"].get(kind.removeprefix(SIGNATURE), {})
            if kind.startswith(SIGNATURE)
            else manifest["histories" if kind == HISTORY else "passes"]
        )
        return found


_NO_RELEASE: Fields = {"histories": {}, "signatures": {}, "passes": {}, "facts": {}}


class RegistryState:
    """What a ref names. It reads on demand, and later writes do not change its answers.

    An operator that it does not hold is at version 0, with no history and no signature.
    """

    ref: str
    registry: str
    release: Release | None
    """The release that this state is, or builds on."""

    def __init__(self, ref: str, pointers: Pointers) -> None:
        self.ref = ref
        self.registry = pointers.registry
        self.release = pointers.release
        self._pointers = pointers
        self._journal = pointers.journal

    def __repr__(self) -> str:
        return f"<RegistryState {self.ref}>"

    def __contains__(self, op: str) -> bool:
        pointers = self._pointers
        return (
            bool(pointers.one(HISTORY, op))
            or any(pointers.one(SIGNATURE + dialect, op) for dialect in pointers.dialects)
            or any(op in covered for covered in pointers.coverage.values())
        )

    @cached_property
    def facts(self) -> Mapping[str, Any]:
        """What the importer recorded about the release as a whole."""
        from copy import deepcopy

        return deepcopy(dict(self._pointers.manifest["facts"]))

    def dialects(self) -> list[str]:
        """Those that have signatures here. Checkpoints use the names of the first."""
        return list(self._pointers.dialects)

    def operators(self, dialect: str | None = None) -> list[str]:
        """The operators' names. With `dialect`, only those that have a signature in it."""
        if dialect is not None:
            return list(self._pointers.all(SIGNATURE + dialect))
        held = (*map(self.operators, self.dialects()), *self._pointers.coverage.values())
        return sorted(set(self._pointers.all(HISTORY)).union(*held))

    def version_map(self) -> dict[str, int]:
        """The version of each operator that has a checkpoint."""
        tips = self._pointers.all(HISTORY)
        versions = self._journal.index.versions(tips.values())
        return {op: versions[tip] for op, tip in tips.items() if tip in versions}

    def version(self, op: str) -> int:
        """The operator's number of checkpoints."""
        tip = self._pointers.one(HISTORY, op)
        step = self._journal.index.step(tip) if tip else None
        return step[1] if step else 0

    def history(self, op: str) -> list[Checkpoint]:
        """The operator's checkpoints, oldest first."""
        tip = self._pointers.one(HISTORY, op)
        steps = self._journal.index.steps([tip]) if tip else []
        return [read_checkpoint(self._journal, step) for step in steps]

    def current_name(self, op: str) -> str | None:
        """The name here of the operator that is, or once was, called `op`. None if there is none.

        Under that name, `history` has every checkpoint from before and after the rename.
        """
        return op if op in self else renamed_to(self, op)

    def name_at(self, op: str, version: int) -> str:
        """What the operator now called `op` was called at one of its versions."""
        names = names_by_version(op, self.history(op))
        if not 0 <= version < len(names):
            raise InvalidInput(
                f"{op} has versions 0 to {len(names) - 1} in {self.ref}, not {version}"
            )
        return names[version]

    def last_checkpoint(self, op: str) -> Checkpoint | None:
        """The operator's newest checkpoint, or None."""
        return self._pointers.last_checkpoint(op)

    def signature(self, op: str, dialect: str | None = None) -> Signature | None:
        """In that dialect, or else in the first that has the operator."""
        for name in self._pointers.dialects if dialect is None else [dialect]:
            if seq := self._pointers.one(SIGNATURE + name, op):
                return read_signature(self._journal, seq, op)
        return None

    def coverage(self, op: str, dialect: str | None = None) -> Coverage | None:
        """How the operator ran on this release: in that dialect, or else in the first with it."""
        for name, covered in self._pointers.coverage.items():
            if dialect in (None, name) and op in covered:
                return read_coverage(self._journal, covered[op])
        return None

    def passes(self) -> dict[str, PassCapability]:
        """The pass capabilities, by name."""
        held = self._pointers.all(PASS)
        return {name: read_pass(self._journal, seq) for name, seq in held.items()}

    def snapshot(self) -> Snapshot:
        """Everything, read into memory."""
        pointers, journal = self._pointers, self._journal
        is_release = self.release is not None and not pointers.has_writes()
        return Snapshot(
            histories={op: tuple(self.history(op)) for op in pointers.all(HISTORY)},
            signatures={
                dialect: {
                    op: read_signature(journal, seq, op)
                    for op, seq in pointers.all(SIGNATURE + dialect).items()
                }
                for dialect in pointers.dialects
            },
            passes=self.passes(),
            evidence=self.release.evidence if self.release and is_release else "declared",
            facts=self.facts,
            provenance=journal.event(pointers.after).provenance if is_release else None,
            coverage={
                dialect: {op: read_coverage(journal, seq) for op, seq in covered.items()}
                for dialect, covered in pointers.coverage.items()
            },
        )


def pointers_of(state: RegistryState) -> Pointers:
    return state._pointers


def renamed_to(state: RegistryState, old: str) -> str | None:
    """The operator whose history has a rename from `old`, even if `old` is in use again."""
    pointers = pointers_of(state)
    index = pointers.journal.index
    if renames := index.records(RENAME, state.registry, old, pointers.upto):
        tips = pointers.all(HISTORY)
        later = index.descendants(renames, tips.values())
        return next((op for op, tip in tips.items() if tip in later and op != old), None)
    return None


def operator_renames(state: RegistryState) -> dict[str, str]:
    """Today's name for each former name that no operator of the state has."""
    pointers = pointers_of(state)
    journal = pointers.journal
    renames = journal.index.records(RENAME, state.registry, None, pointers.upto)
    parents = (journal.event_as(CheckpointAdded, seq).parent for seq in renames)
    former = dict.fromkeys(read_operator_name(journal, parent) for parent in parents)
    return {old: new for old in former if old not in state and (new := renamed_to(state, old))}


def read_operator_name(journal: Journal, seq: int) -> str:
    """The operator's name as of one event of its history."""
    event = journal.event(seq)
    if not isinstance(event, CheckpointAdded | OperatorRegistered):
        raise journal.store.connection.damaged(f"event {seq} should be part of a history")
    return event.op


def read_checkpoint(journal: Journal, step: Step) -> Checkpoint:
    seq, _, count = step
    return _parse_checkpoint(journal, step, journal.store.bodies(seq, seq + count))


def _parse_checkpoint(journal: Journal, step: Step, bodies: list[bytes]) -> Checkpoint:
    seq, version, _ = step
    try:
        head, *rest = map(read_fields, bodies)
        changes = [
            Change(
                event["type"],
                event.get("name"),
                event.get("remark", ""),
                _value(event["default"]) if "default" in event else None,
                _provenance(event),
                event.get("to"),
            )
            for event in rest
        ]
        return Checkpoint(version, head["note"], tuple(changes), _provenance(head), seq)
    except _UNREADABLE as error:
        raise unreadable(journal.store, seq, error) from None


def _value(stored: Fields) -> Value:
    return simple_value(stored["type"], stored.get("value"))


def _provenance(event: Fields) -> Provenance | None:
    # It was validated when it was written, and building a validator slows every command.
    return Provenance.model_construct(**event["provenance"]) if "provenance" in event else None


def read_signature(journal: Journal, seq: int, op: str | None = None) -> Signature:
    """`op` is the operator's name now, which a rename may have changed."""
    event = journal.event_as(SignatureRecorded, seq)
    update = {"provenance": event.provenance, "op": op or event.signature.op}
    return event.signature.model_copy(update=update)


def read_pass(journal: Journal, seq: int) -> PassCapability:
    event = journal.event_as(PassDeclared, seq)
    return event.capability.model_copy(update={"provenance": event.provenance})
