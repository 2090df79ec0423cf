"""The read side of a ledger."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from opledger.domain.base import abridged
from opledger.domain.changes import CHANGE_KINDS, Change, Checkpoint
from opledger.domain.envelope import Event
from opledger.domain.errors import InvalidInput, NotFound, nearest_names
from opledger.domain.events import RuleAdded
from opledger.domain.refs import parse_ref
from opledger.domain.rules import Rule
from opledger.domain.signatures import Signature
from opledger.domain.snapshots import Release
from opledger.ledger.histories import OperatorState, across
from opledger.ledger.resolver import Resolver
from opledger.ledger.state import RegistryState

if TYPE_CHECKING:
    from opledger.domain.compare import Diff
    from opledger.ledger.blame import BlameEntry
    from opledger.ledger.events import EventFilter
    from opledger.ledger.search import Match
    from opledger.ledger.timeline import Timeline


class Queries:
    """`at` is a ref, and `registry=NAME` is short for `at=NAME`. With neither, a question about
    an operator looks in the user's own registries, then in `paddle`.

    The larger queries load their modules on use, to keep start-up short.
    """

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver

    def at(self, ref: str | None = None, *, op: str | None = None) -> RegistryState:
        """The state that a ref names. With `op`, it must hold that operator."""
        if op is not None:
            return self._resolver.holding(require_text(op, "operator"), ref)
        return self._resolver.default() if ref is None else self._resolver.resolve(ref)

    def registries(self) -> list[str]:
        return self._resolver.registries()

    def releases(self, registry: str | None = None) -> list[Release]:
        """The catalogue's and the user's, each registry's in release order."""
        names = self.registries() if registry is None else [self.at(registry).registry]
        return [release for name in names for release in self._resolver.releases(name)]

    def version_map(self, at: str | None = None, *, registry: str | None = None) -> dict[str, int]:
        """The version of each operator that has a checkpoint. An empty ledger has none."""
        ref = _ref(at, registry)
        if ref is None and not (
            self._resolver.journal.is_catalog or self._resolver.own_registries()
        ):
            return {}
        return self.at(ref).version_map()

    def history(
        self, op: str, at: str | None = None, *, registry: str | None = None
    ) -> list[Checkpoint]:
        """The declared checkpoints, oldest first. `timeline` adds what was not declared."""
        return self.at(_ref(at, registry), op=op).history(op)

    def last_checkpoint(
        self,
        op: str,
        at: str | None = None,
        *,
        registry: str | None = None,
        kind: str | None = None,
        name: str | None = None,
    ) -> Checkpoint | None:
        """None at version 0. `kind` and `name` filter its changes."""
        if kind is not None and kind not in CHANGE_KINDS:
            raise InvalidInput(
                f"no kind of change named {kind}",
                nearest_names(kind, CHANGE_KINDS) or f"There are: {', '.join(CHANGE_KINDS)}.",
            )
        last = self.at(_ref(at, registry), op=op).last_checkpoint(op)
        if last is None or (kind is None and name is None):
            return last
        kept = (c for c in last.changes if kind in (None, c.kind) and name in (None, c.name))
        return replace(last, changes=tuple(kept))

    def declared_changes(
        self, op: str, at: str | None = None, *, registry: str | None = None
    ) -> list[Change]:
        """The last change to each attribute, input and output that the history says exists."""
        history = self.history(op, at, registry=registry)
        last = {(c.slot, c.name): c for step in history for c in step.changes if c.slot}
        return [change for change in last.values() if not change.kind.startswith("Delete")]

    def signatures(
        self,
        op: str,
        at: str | None = None,
        *,
        registry: str | None = None,
        dialect: str | None = None,
    ) -> list[Signature]:
        """One for each dialect that has the operator."""
        state = self.at(_ref(at, registry), op=op)
        _require_dialect(dialect, [state])
        found = (state.signature(op, name) for name in ([dialect] if dialect else state.dialects()))
        return [signature for signature in found if signature]

    def timeline(
        self,
        op: str,
        at: str | None = None,
        *,
        registry: str | None = None,
        dialect: str | None = None,
    ) -> "Timeline":
        """The checkpoints with their releases, and every change in the signatures."""
        from opledger.ledger.timeline import timeline

        return timeline(self._across_releases(op, _ref(at, registry), dialect), dialect)

    def blame(
        self,
        op: str,
        name: str,
        at: str | None = None,
        *,
        registry: str | None = None,
        dialect: str | None = None,
    ) -> list["BlameEntry"]:
        """Everything that happened to one attribute, input or output, oldest first."""
        from opledger.ledger.blame import blame

        return blame(name, self._across_releases(op, _ref(at, registry), dialect), dialect)

    def search(
        self,
        text: str,
        at: str | None = None,
        *,
        registry: str | None = None,
        dialect: str | None = None,
    ) -> list["Match"]:
        """Checkpoints and signatures that hold every word of `text`."""
        from opledger.ledger.search import search

        require_text(text, "query")
        ref = _ref(at, registry)
        states = [
            self.at(name) for name in (self._resolver.search_order() if ref is None else [ref])
        ]
        _require_dialect(dialect, states)
        return next(filter(None, (search(state, text, dialect) for state in states)), [])

    def diff(
        self, old: str, new: str, *, dialect: str | None = None, extras: bool = False
    ) -> "Diff":
        """What differs between two refs. Extra attributes count only with `extras`."""
        from opledger.domain.compare import compare

        before, after = self.at(old), self.at(new)
        _require_dialect(dialect, [before, after])
        return compare(before.snapshot(), after.snapshot(), dialect=dialect, extras=extras)

    def rules(self, registry: str) -> list[Rule]:
        """The catalogue's and the user's. A later rule replaces an earlier one of its name."""
        registry = parse_ref(registry).registry
        events = (
            event
            for journal in self._resolver.journals(registry)
            for event in journal.records(RuleAdded, registry)
        )
        return list({event.name: event.rule for event in events}.values())

    def events(self, only: "EventFilter | None" = None, *, follow: bool = False) -> Iterator[Event]:
        """Streams the log, oldest first. With `follow`, it then waits for new events."""
        from opledger.ledger.events import EventFilter, select
        from opledger.ledger.follow import follow as tail

        journal = self._resolver.journal
        if follow:
            return tail(journal, only or EventFilter())
        return (journal.decode(*row) for row in select(journal, only or EventFilter()))

    def migrate_attrs(
        self,
        op: str,
        attrs: Mapping[str, Any],
        from_version: int,
        to_version: int,
        at: str | None = None,
        *,
        registry: str | None = None,
    ) -> dict[str, Any]:
        """New attributes, under which `to_version` behaves as `from_version` does with `attrs`.

        Raises MigrationRefused where that cannot be known. Inputs and outputs that come or go
        are the caller's to see to.
        """
        from opledger.ledger.attributes import migrate_attrs

        lineage = self._lineage(op, _ref(at, registry), None)
        rules = self.rules(lineage[-1].registry)
        return migrate_attrs(op, attrs, from_version, to_version, lineage, rules)

    def _across_releases(
        self, op: str, ref: str | None, dialect: str | None
    ) -> list[OperatorState]:
        return across(op, self._lineage(op, ref, dialect))

    def _lineage(self, op: str, ref: str | None, dialect: str | None) -> list[RegistryState]:
        lineage = self._resolver.lineage(self.at(ref, op=op))
        _require_dialect(dialect, lineage)
        return lineage


def require_text(value: object, what: str) -> str:
    """Look-ups run before an event is validated, so they need their own check."""
    if isinstance(value, str) and (
        value.isascii() or value.encode(errors="replace").decode() == value
    ):
        return value
    raise InvalidInput(f"the {what} {abridged(value)} is not valid text")


def _ref(at: str | None, registry: str | None) -> str | None:
    if at and registry and parse_ref(at).registry != registry:
        raise InvalidInput(f"{at} is not in the registry {registry}", "Give only one of the two.")
    return registry if at is None else at


def _require_dialect(dialect: str | None, states: list[RegistryState]) -> None:
    if dialect is None:
        return
    known = list(dict.fromkeys(name for state in states for name in state.dialects()))
    if dialect not in known:
        raise NotFound(
            f"{states[-1].ref} has no signatures in a dialect named {dialect}",
            f"It has: {', '.join(known)}." if known else "",
        )
