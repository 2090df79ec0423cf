"""Registering operators and adding checkpoints to a registry's working state."""

from dataclasses import dataclass
from warnings import warn

from opledger.domain.changes import Change, DeclaredNames, operator_rename
from opledger.domain.errors import (
    NotFound,
    OpledgerWarning,
    VersionConflict,
    WriteRefused,
    nearest_names,
)
from opledger.domain.events import (
    OperatorRegistered,
)
from opledger.domain.refs import LOCAL
from opledger.ledger.checkpoint_events import stage_checkpoint
from opledger.ledger.declarations import SignatureChecks
from opledger.ledger.queries import require_text
from opledger.ledger.resolver import Resolver, releases_in, working_state
from opledger.ledger.state import RegistryState, pointers_of, renamed_to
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
        self.signature_checks = SignatureChecks(self._journal)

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
            _refuse_former_name(state, op)
            raise NotFound(
                f"no operator {op} in {registry}",
                nearest_names(op, state.operators()) or "Register it first.",
            )

    def add_checkpoint(
        self, registry: str, op: str, note: str, changes: list[Change], expect_version: int | None
    ) -> tuple[str, int]:
        """Return the operator's name and version afterwards."""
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
            expected = self.signature_checks.expected(registry, op)
            if rename := operator_rename(changes):
                op = self._check_rename(registry, op, rename)
            tip.version += 1
            tip.seq = stage_checkpoint(
                self._journal, registry, op, tip.seq, tip.version, note, changes
            )
            if contradictions := tip.names.apply(changes):
                raise WriteRefused(
                    f"this checkpoint contradicts the history of {op}: {'; '.join(contradictions)}",
                    f"See `opledger history {op}`.",
                )
            if rename:
                self._journal.epoch += 1
            for mismatch in expected.apply(changes) if expected else ():
                warn(mismatch, OpledgerWarning, stacklevel=3)
        return op, tip.version

    def _check_rename(self, registry: str, op: str, rename: Change) -> str:
        """Return the new name, which no other operator may have or have had."""
        if rename.name != op:
            raise WriteRefused(f"a checkpoint of {op} cannot rename {rename.name}")
        new = require_text(rename.to, "new name")
        state = self.state(registry, self._journal.size())
        if new != op and new in state:
            raise WriteRefused(f"{op} cannot be renamed to {new}, which {registry} already has")
        if renamed_to(state, new) != op:
            _refuse_former_name(state, new)
        return new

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
        _refuse_former_name(self.state(registry, self._journal.visible), op)
        event = self._journal.stage(OperatorRegistered, registry=registry, op=op)
        tip = self._tips[registry, op] = _Tip(event.seq, 0, DeclaredNames())
        return tip

    def _tip(self, registry: str, op: str) -> _Tip | None:
        journal = self._journal
        if self._epoch != journal.epoch or len(self._tips) > _MAX_REMEMBERED:
            # Once the tips are forgotten, staged events must be found in the projections.
            self._tips.clear()
            journal.size()
            self._epoch = journal.epoch
        if (tip := self._tips.get((registry, op))) is None:
            state = self.state(registry, journal.visible)
            if seq := pointers_of(state).one(HISTORY, op):
                history = state.history(op)
                if not history:  # else reading the history has checked the event
                    journal.event_as(OperatorRegistered, seq)
                tip = self._tips[registry, op] = _Tip(seq, len(history), DeclaredNames(history))
        return tip


def _refuse_former_name(state: RegistryState, op: str) -> None:
    """Saved stamps still use a former name, so it cannot pass to another operator."""
    if new := renamed_to(state, op):
        raise WriteRefused(
            f"{op} was renamed to {new} in {state.registry}",
            f"Add to {new}, or choose a name that no operator has had.",
        )
