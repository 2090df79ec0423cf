"""The read side of a ledger."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import chain
from typing import TYPE_CHECKING, Any

from opledger.domain.base import abridged
from opledger.domain.changes import CHANGE_KINDS, Change, Checkpoint, Slot
from opledger.domain.envelope import Event
from opledger.domain.errors import InvalidInput, NotFound, nearest_names
from opledger.domain.events import RuleAdded
from opledger.domain.refs import parse_ref
from opledger.domain.rules import Rule
from opledger.domain.signatures import Signature
from opledger.domain.snapshots import Release
from opledger.ledger.resolver import Resolver
from opledger.ledger.state import RegistryState, pointers_of

if TYPE_CHECKING:
    from opledger.domain.compare import Diff
    from opledger.ledger.blame import BlameEntry
    from opledger.ledger.events import EventFilter
    from opledger.ledger.histories import OperatorState
    from opledger.ledger.search import Match
    from opledger.ledger.timeline import Timeline


class Queries:
    """`at` is a ref, and `registry=NAME` is short for `at=NAME`. With neither, a question about
    an operator looks in the user's own registries, then, with a warning, in `paddle`. An operator
    can be asked about under a former name.

    The larger queries load their modules on use, to keep start-up short.
    """

    def __init__(self, resolver: Resolver) -> None:
        self._resolver = resolver

    def at(self, ref: str | None = None, *, op: str | None = None) -> RegistryState:
        """The state that a ref names. With `op`, it must hold that operator, under any name."""
        if op is not None:
            return self._locate(op, ref)[0]
        return self._resolver.default() if ref is None else self._resolver.resolve(ref)

    def registries(self) -> list[str]:
        """The names of the registries, the catalogue's among them."""
        return self._resolver.registries()

    def releases(self, registry: str | None = None) -> list[Release]:
        """The catalogue's releases and the user's, each registry's in release order."""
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
        state, op = self._locate(op, _ref(at, registry))
        return state.history(op)

    def last_checkpoint(
        self,
        op: str,
        at: str | None = None,
        *,
        registry: str | None = None,
        kind: str | None = None,
        name: str | None = None,
    ) -> Checkpoint | None:
        """The newest checkpoint, or None at version 0. `kind` and `name` filter its changes."""
        _require_kind(kind)
        op, ref = require_text(op, "operator"), _ref(at, registry)
        last = self._resolver.first_last_checkpoint(op, ref)
        if last is None:  # it may be under another name, or in another registry
            state, op = self._locate(op, ref)
            last = state.last_checkpoint(op)
        return last and _filtered(last, kind, name)

    def last_checkpoints(
        self,
        at: str | None = None,
        *,
        registry: str | None = None,
        kind: str | None = None,
        name: str | None = None,
    ) -> dict[str, Checkpoint]:
        """The newest checkpoint of each operator in `version_map`.

        `kind` and `name` filter the changes, and leave out an operator that has none left.
        """
        _require_kind(kind)
        ops = self.version_map(at, registry=registry)
        state = self.at(_ref(at, registry))
        found = {
            op: _filtered(last, kind, name) for op in ops if (last := state.last_checkpoint(op))
        }
        is_filtered = kind is not None or name is not None
        return {op: last for op, last in found.items() if last.changes or not is_filtered}

    def declared_changes(
        self, op: str, at: str | None = None, *, registry: str | None = None
    ) -> list[Change]:
        """The last change to each attribute, input and output that the history says exists.

        A renamed attribute's is given under its new name.
        """
        last: dict[tuple[Slot, str | None], Change] = {}
        for step in self.history(op, at, registry=registry):
            for change in step.changes:
                if change.slot and change.to:
                    earlier = last.pop((change.slot, change.name), change)
                    renamed = change if earlier.to else replace(earlier, name=change.to)
                    last[change.slot, change.to] = renamed
                elif change.slot:
                    last[change.slot, change.name] = change
        return [change for change in last.values() if not change.kind.startswith("Delete")]

    def changes_since_signature(
        self, op: str, at: str | None = None, *, registry: str | None = None
    ) -> list[Change]:
        """What was declared after the operator's signature was recorded, oldest first."""
        from opledger.ledger.declarations import changes_since_signature

        return changes_since_signature(*self._locate(op, _ref(at, registry)))

    def signatures(
        self,
        op: str,
        at: str | None = None,
        *,
        registry: str | None = None,
        dialect: str | None = None,
    ) -> list[Signature]:
        """The operator's signature in each dialect that has it."""
        state, op = self._locate(op, _ref(at, registry))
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
        from opledger.ledger.differences import diff

        before, after = self.at(old), self.at(new)
        _require_dialect(dialect, [before, after])
        return diff(before, after, dialect, extras)

    def rules(self, registry: str) -> list[Rule]:
        """The catalogue's rules and the user's. A later rule replaces one of its name."""
        registry = parse_ref(registry).registry
        events = (
            event
            for journal in self._resolver.journals(registry)
            for event in journal.records(RuleAdded, registry)
        )
        return list({event.name: event.rule for event in events}.values())

    def events(
        self, only: "EventFilter | None" = None, *, follow: bool = False, limit: int | None = None
    ) -> Iterator[Event]:
        """Stream the log, oldest first: with `limit`, only the newest so many that match.

        With `follow`, then wait for new events.
        """
        from opledger.ledger.events import EventFilter, select, select_newest
        from opledger.ledger.follow import follow as tail

        journal, only = self._resolver.journal, only or EventFilter()
        if limit is None:
            if follow:
                return tail(journal, only)
            return (journal.decode(*row) for row in select(journal, only))
        if type(limit) is not int or limit < 0:
            raise InvalidInput(f"limit must be a whole number from 0, not {abridged(limit)}")
        size = journal.size()
        past = (journal.decode(*row) for row in select_newest(journal, only, limit, size))
        future = replace(only, first=max(only.first, size + 1))
        return chain(past, tail(journal, future)) if follow else past

    def retractions(self) -> dict[int, int]:
        """The number of each retracted event, and of the event that retracted it.

        The changes of a retracted checkpoint are retracted with it.
        """
        journal = self._resolver.journal
        return journal.index.retractions(journal.size())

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

        It follows checkpoints and rules as `Migrator` does, and raises MigrationRefused where
        they do not say enough. Inputs and outputs that come or go are the caller's to see to. A
        ledger with operators of its own answers for those alone, unless `at` or `registry` names
        a framework.
        """
        from opledger.migrator.single import migrate_attrs

        ref = _ref(at, registry)
        state, op = self._locate(op, ref, team_only=True)
        is_named = bool(ref and parse_ref(ref).release)
        return migrate_attrs(
            self, state, op, attrs, from_version, to_version, is_release_named=is_named
        )

    def _locate(
        self, op: str, ref: str | None, *, team_only: bool = False
    ) -> tuple[RegistryState, str]:
        return self._resolver.locate(require_text(op, "operator"), ref, team_only=team_only)

    def _across_releases(
        self, op: str, ref: str | None, dialect: str | None
    ) -> "list[OperatorState]":
        from opledger.ledger.histories import across

        state, op = self._locate(op, ref)
        lineage = self._resolver.lineage(state)
        _require_dialect(dialect, lineage)
        return across(op, lineage)


def lineage_of(ledger: Queries, state: RegistryState) -> list[RegistryState]:
    """For the rest of opledger: the releases that lead up to a state, then the state itself."""
    return ledger._resolver.lineage(state)


def require_text(value: object, what: str) -> str:
    """Check that a name is text that SQLite can take, before it is looked up."""
    if isinstance(value, str) and (
        value.isascii() or value.encode(errors="replace").decode() == value
    ):
        return value
    raise InvalidInput(f"the {what} {abridged(value)} is not valid text")


def _ref(at: str | None, registry: str | None) -> str | None:
    if at and registry and parse_ref(at).registry != registry:
        raise InvalidInput(f"{at} is not in the registry {registry}", "Give only one of the two.")
    return registry if at is None else at


def _require_kind(kind: str | None) -> None:
    if kind is not None and kind not in CHANGE_KINDS:
        raise InvalidInput(
            f"no kind of change named {kind}",
            nearest_names(kind, CHANGE_KINDS) or f"There are: {', '.join(CHANGE_KINDS)}.",
        )


def _filtered(step: Checkpoint, kind: str | None, name: str | None) -> Checkpoint:
    if kind is None and name is None:
        return step
    kept = (c for c in step.changes if kind in (None, c.kind) and name in (None, c.name, c.to))
    return replace(step, changes=tuple(kept))


def _require_dialect(dialect: str | None, states: list[RegistryState]) -> None:
    if dialect is None:
        return
    held = ((*state.dialects(), *pointers_of(state).coverage) for state in states)
    known = list(dict.fromkeys(name for names in held for name in names))
    if dialect not in known:
        raise NotFound(
            f"{states[-1].ref} has no signatures in a dialect named {dialect}",
            f"It has: {', '.join(known)}." if known else "",
        )
