"""Registering operators and adding checkpoints to a registry's working state."""

from collections.abc import Iterable
from dataclasses import dataclass

from opledger.domain.base import Provenance
from opledger.domain.changes import Change, DeclaredNames
from opledger.domain.errors import NotFound, VersionConflict, WriteRefused, nearest_names
from opledger.domain.events import ChangeDeclared, CheckpointAdded, OperatorRegistered
from opledger.domain.refs import LOCAL
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import Resolver, releases_in, working_state
from opledger.ledger.state import RegistryState, pointers_of
from opledger.projections.tables import HISTORY

_MAX_REMEMBERED = 20_000


@dataclass(slots=True)
class _Tip:
    seq: int
    version: int
    names: DeclaredNames


class Writer:
    """Remembers the operators that it has touched, so that a write costs no read of history."""

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver
        self._journal = resolver.journal
        self._tips: dict[tuple[str, str], _Tip] = {}
        self._epoch = -1

    def register(self, registry: str, op: str, *, exist_ok: bool = False) -> None:
        with self._journal.transaction():
            tip = self._tip(registry, op)
            if tip is None:
                self._register(registry, op)
            elif not exist_ok:
                raise WriteRefused(
                    f"{op} is already registered in {registry}, at version {tip.version}",
                    "Add to its history with ledger.operator(NAME).add_checkpoint(...).",
                )

    def require(self, registry: str, op: str) -> None:
        """Raise NotFound unless the working state has the operator."""
        journal = self._journal
        if journal.in_transaction and self._tip(registry, op):
            return
        state = self.state(registry, journal.size())
        if op not in state:
            raise NotFound(
                f"no operator {op} in {registry}",
                nearest_names(op, state.operators()) or "Register it first.",
            )

    def add_checkpoint(
        self, registry: str, op: str, note: str, changes: list[Change], expect_version: int | None
    ) -> None:
        with self._journal.transaction():
            tip = self._tip(registry, op)
            if tip is None:
                self.require(registry, op)  # it may be known by its signature alone
                tip = self._register(registry, op)
            if expect_version not in (None, tip.version):
                raise VersionConflict(
                    f"{op} is at version {tip.version}, but version {expect_version} was expected",
                    f"Someone may have added a checkpoint meanwhile; see `opledger history {op}`.",
                )
            tip.version += 1
            tip.seq = stage_checkpoint(
                self._journal, registry, op, tip.seq, tip.version, note, changes
            )
            if contradictions := tip.names.apply(changes):
                raise WriteRefused(
                    f"this checkpoint contradicts the history of {op}: {'; '.join(contradictions)}",
                    f"See `opledger history {op}`.",
                )

    def state(self, registry: str, upto: int) -> RegistryState:
        """The working state, if it may be written to."""
        resolver, journal = self._resolver, self._journal
        if registry != LOCAL and not releases_in(journal, registry, upto):
            for log in resolver.journals(registry)[:-1]:
                if releases_in(log, registry, log.size()):
                    raise WriteRefused(
                        f"{registry} is a catalogue registry, and {journal.name} has none of its"
                        " releases to build on",
                        "Import one first (see `opledger import --help`), or use another registry.",
                    )
        return working_state(journal, registry, upto)

    def _register(self, registry: str, op: str) -> _Tip:
        event = self._journal.stage(OperatorRegistered, registry=registry, op=op)
        tip = self._tips[registry, op] = _Tip(event.seq, 0, DeclaredNames())
        return tip

    def _tip(self, registry: str, op: str) -> _Tip | None:
        journal = self._journal
        if self._epoch != journal.epoch or len(self._tips) > _MAX_REMEMBERED:
            # Staged events that nothing remembers must be in the projections.
            self._tips.clear()
            journal.size()
            self._epoch = journal.epoch
        if (tip := self._tips.get((registry, op))) is None:
            state = self.state(registry, journal.visible)
            if seq := pointers_of(state).one(HISTORY, op):
                history = state.history(op)
                tip = self._tips[registry, op] = _Tip(seq, len(history), DeclaredNames(history))
        return tip


def stage_checkpoint(
    journal: Journal,
    registry: str,
    op: str,
    parent: int,
    version: int,
    note: str,
    changes: Iterable[Change],
    provenance: Provenance | None = None,
    imported: bool = False,
) -> int:
    """Stage a checkpoint and its changes, and return the checkpoint's number."""
    changes = list(changes)
    checkpoint = journal.stage(
        CheckpointAdded,
        registry=registry,
        provenance=provenance,
        imported=imported,
        op=op,
        version=version,
        parent=parent,
        changes=len(changes),
        note=note,
    )
    for change in changes:
        journal.stage(
            ChangeDeclared,
            type=change.kind,
            registry=registry,
            provenance=change.provenance or provenance,
            op=op,
            name=change.name,
            default=change.default,
            remark=change.remark,
        )
    return checkpoint.seq
