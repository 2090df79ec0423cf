"""The ledger: commands in, events out. Writes load their modules on use, for a short start-up."""

from collections.abc import Iterable
from contextlib import AbstractContextManager
from functools import cached_property
from typing import TYPE_CHECKING, Any

from opledger.domain.changes import Change
from opledger.domain.errors import InvalidInput, VerificationFailed
from opledger.domain.events import RuleAdded
from opledger.domain.passes import PassCapability
from opledger.domain.refs import LOCAL, parse_release
from opledger.domain.rules import Rule
from opledger.domain.signatures import Signature
from opledger.domain.snapshots import Imported, Release, Snapshot
from opledger.ledger.catalog import open_catalog
from opledger.ledger.journal import Journal
from opledger.ledger.location import (
    MEMORY,
    configured_location,
    open_journal,
    open_temporary_journal,
    require_lasting,
)
from opledger.ledger.queries import Queries, require_text
from opledger.ledger.resolver import Resolver
from opledger.ledger.rules import RuleIndex
from opledger.projections.rebuild import Progress, differences
from opledger.store.files import StrPath
from opledger.store.merkle import TreeHead

if TYPE_CHECKING:
    from types import TracebackType

    from opledger.ledger.writer import Writer


class Operator:
    """A handle for adding to one operator's history."""

    registry: str
    name: str

    def __init__(self, writer: "Writer", registry: str, name: str) -> None:
        self._writer = writer
        self.registry = registry
        self.name = name
        self._version = 0

    def add_checkpoint(
        self, note: str, changes: Iterable[Change] = (), *, expect_version: int | None = None
    ) -> "Operator":
        """Append one step; `changes` is usually an OpVersionDesc.

        Raises WriteRefused if it contradicts the history, and VersionConflict unless the
        operator is at `expect_version` beforehand. Warns of a change that does not fit the
        recorded signature. After a RenameOp, this handle has the new name.
        """
        listed: list[Any] = list(changes) if hasattr(changes, "__iter__") else [changes]
        for change in listed:
            if not isinstance(change, Change):
                raise InvalidInput(
                    "a checkpoint's changes must be an OpVersionDesc, or Change objects"
                )
        if expect_version is not None and type(expect_version) is not int:
            raise InvalidInput(f"expect_version must be a whole number, not {expect_version!r}")
        self.name, self._version = self._writer.add_checkpoint(
            self.registry, self.name, note, listed, expect_version
        )
        return self


class Ledger(Queries):
    """A log of operator history, seen together with the catalogue.

    Each write is durable when it returns. A Ledger belongs to the thread and the process that
    opened it; any number of threads and processes can each open their own on one file.
    """

    @cached_property
    def _writer(self) -> "Writer":
        from opledger.ledger.writer import Writer

        return Writer(self._resolver)

    @classmethod
    def open(cls, path: StrPath, *, create: bool = False, actor: str | None = None) -> "Ledger":
        """Open a file or a postgresql:// URL. `actor` defaults to $OPLEDGER_ACTOR, or the user.

        The string ":memory:" gives a new, private ledger that lasts until it is closed.
        """
        if path == MEMORY:
            return cls(Resolver(open_temporary_journal(actor)))
        return cls(Resolver(open_journal(path, create=create, actor=actor)))

    @classmethod
    def catalog(cls) -> "Ledger":
        """The read-only history of the public frameworks."""
        return cls(Resolver(open_catalog()))

    @classmethod
    def default(cls, *, actor: str | None = None) -> "Ledger":
        """$OPLEDGER_LEDGER, else ./opledger.db if it is there, else the catalogue."""
        location = configured_location()
        return cls.open(require_lasting(location), actor=actor) if location else cls.catalog()

    def close(self) -> None:
        """Close its connections. Leaving a `with` block does this."""
        self._resolver.close()

    def __enter__(self) -> "Ledger":
        return self

    def __exit__(
        self,
        type: type[BaseException] | None,
        error: BaseException | None,
        traceback: "TracebackType | None",
    ) -> None:
        self.close()

    @property
    def _journal(self) -> Journal:
        return self._resolver.journal

    @property
    def name(self) -> str:
        """Its path or URL, without any password."""
        return self._journal.name

    @property
    def is_catalog(self) -> bool:
        """Whether this is the read-only catalogue, and no ledger of the user's."""
        return self._journal.is_catalog

    def batch(self) -> AbstractContextManager[None]:
        """One commit for every write in the block, or none. Queries inside it see them."""
        return self._journal.transaction()

    def register(self, op: str, *, registry: str = LOCAL) -> Operator:
        """Begin an operator's history, at version 0. Raises WriteRefused the second time."""
        self._writer.register(require_text(registry, "registry"), require_text(op, "operator"))
        return Operator(self._writer, registry, op)

    def operator(self, op: str, *, registry: str = LOCAL, create: bool = False) -> Operator:
        """An existing operator. With `create`, a new one is registered."""
        key = require_text(registry, "registry"), require_text(op, "operator")
        if create:
            self._writer.register(*key, exist_ok=True)
        else:
            self._writer.require(*key)
        return Operator(self._writer, *key)

    def record_signature(self, signature: Signature, *, registry: str = LOCAL) -> None:
        """Say what an operator has now. Appends nothing if that is unchanged."""
        from opledger.ledger.releases import stage_fact

        with self.batch():
            state = self._writer.state(registry, self._journal.size())
            if state.signature(signature.op, signature.dialect) != signature:
                stage_fact(self._journal, registry, signature)
                self._writer.signature_checks.signature_recorded(registry, signature.op)

    def declare_pass(self, capability: PassCapability, *, registry: str = LOCAL) -> None:
        """Say which operator versions a pass accepts. Appends nothing if that is unchanged."""
        from opledger.ledger.releases import stage_fact

        with self.batch():
            state = self._writer.state(registry, self._journal.size())
            if state.passes().get(capability.name) != capability:
                stage_fact(self._journal, registry, capability)

    def add_rule(self, rule: Rule, *, registry: str = LOCAL) -> None:
        """Add a rule, in place of any of its name. Appends nothing if that is unchanged."""
        with self.batch():
            earlier = self._journal.records(RuleAdded, registry, rule.name)
            if not earlier or earlier[-1].rule != rule:
                self._journal.stage(
                    RuleAdded,
                    registry=registry,
                    provenance=rule.provenance,
                    name=rule.name,
                    rule=rule,
                )

    def release(self, ref: str) -> Release:
        """Give a registry's present state a name, as in `local@1.0`."""
        from opledger.ledger.releases import name_state

        registry, name = parse_release(ref)
        with self.batch():
            state = self._writer.state(registry, self._journal.size())
            self._writer.signature_checks.released()
            return name_state(self._resolver, state, name)

    def import_release(self, ref: str, snapshot: Snapshot, *, replace: bool = False) -> Imported:
        """Record a whole release as it is, contradictions included. No other release changes."""
        from opledger.ledger.releases import import_snapshot

        registry, name = parse_release(ref)
        with self.batch():
            return import_snapshot(self._resolver, registry, name, snapshot, replace)

    def retract(self, seq: int, reason: str) -> None:
        """Take back an operator's last checkpoint, a release, a rule or the like."""
        from opledger.ledger.retraction import retract

        with self.batch():
            retract(self._journal, seq, reason)

    def head(self) -> TreeHead:
        """The log's size and root as stored. `verify` recomputes them."""
        self._journal.size()
        return self._journal.store.head()

    def catalog_head(self) -> TreeHead:
        """The size and root of the catalogue's log."""
        return self._resolver.catalog.store.head()

    def replay(self, *, check: bool = False, progress: Progress | None = None) -> int:
        """Rebuild the projections from the log, atomically, and return the number of events.

        With `check`, write nothing, and raise VerificationFailed if a rebuild would differ.
        """
        journal = self._journal
        journal.require_no_transaction("replay")
        if check:
            if wrong := differences(journal.store, progress):
                raise VerificationFailed(
                    f"the projections of {self.name} differ from its log: {'; '.join(wrong)}",
                    "`opledger replay` rebuilds them.",
                )
        elif self.is_catalog:
            journal.close()
            self._resolver.journal = open_catalog(rebuild=True)
        else:
            journal.replay(progress)
        return self._journal.size()

    def verify(self, *, progress: Progress | None = None) -> TreeHead:
        """Recompute the tree and the projections from the log. Raises VerificationFailed."""
        self._journal.require_no_transaction("verify")
        return self._journal.verify(progress)


def version_written(operator: Operator) -> int:
    """The version that this handle's last checkpoint made, whatever others have added since."""
    return operator._version


def rule_index(ledger: Ledger, registry: str) -> RuleIndex:
    return RuleIndex(ledger._resolver.journals(registry), registry)


def journal_of(ledger: Ledger) -> Journal:
    """For the rest of opledger: raw bytes, and kinds of event that the facade does not know."""
    return ledger._journal
