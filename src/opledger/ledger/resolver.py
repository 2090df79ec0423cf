"""From a ref to a state, across the user's ledger and the catalogue."""

from bisect import bisect_right
from warnings import warn

from opledger.domain.changes import Checkpoint
from opledger.domain.errors import NotFound, OpledgerWarning, nearest_names
from opledger.domain.refs import LOCAL, Ref, in_release_order, newest_patch, parse_ref
from opledger.domain.snapshots import Release
from opledger.ledger.catalog import open_catalog
from opledger.ledger.journal import Journal
from opledger.ledger.release_order import release_order
from opledger.ledger.state import Pointers, RegistryState, pointers_of
from opledger.projections.tables import HISTORY

FALLBACK_REGISTRY = "paddle"


def releases_in(journal: Journal, registry: str, upto: int) -> list[Release]:
    """One log's own releases, in release order."""
    return journal.remember(
        upto, ("releases", registry), lambda: list(release_order(journal, registry, upto).releases)
    )


def working_state(journal: Journal, registry: str, upto: int, ref: str = "") -> RegistryState:
    """One log's newest release, plus what was written since. Writes build on this."""
    releases = releases_in(journal, registry, upto)
    pointers = Pointers(journal, registry, releases[-1] if releases else None, upto)
    return RegistryState(ref or registry, pointers)


def release_state(journal: Journal, release: Release) -> RegistryState:
    return RegistryState(release.ref, Pointers(journal, release.registry, release, release.seq))


class Resolver:
    def __init__(self, journal: Journal, *, with_catalog: bool = True) -> None:
        self.journal = journal
        self._with_catalog = with_catalog and not journal.is_catalog
        self._catalog: Journal | None = None
        self._first_searched: tuple[object, RegistryState | None] = None, None

    @property
    def catalog(self) -> Journal:
        """Opened on first use."""
        if self.journal.is_catalog:
            return self.journal
        if self._catalog is None:
            self._catalog = open_catalog()
        return self._catalog

    def close(self) -> None:
        if self._catalog:
            self._catalog.close()
        self.journal.close()

    def journals(self, registry: str | None = None) -> list[Journal]:
        """The logs that may hold that registry, the user's last."""
        if self._with_catalog and registry != LOCAL:
            return [self.catalog, self.journal]
        return [self.journal]

    def own_registries(self, size: int | None = None) -> list[str]:
        if self.journal.is_catalog:
            return []
        size = self.journal.size() if size is None else size
        names = self.journal.remember(size, "registries", self.journal.index.registries)
        return sorted(names, key=lambda name: (name != LOCAL, name == FALLBACK_REGISTRY))

    def registries(self) -> list[str]:
        self.journal.size()
        return sorted({name for log in self.journals() for name in log.index.registries()})

    def releases(self, registry: str) -> list[Release]:
        """The releases of both logs. A user's release replaces the catalogue's of that name."""
        by_name: dict[str, Release] = {}
        for journal in self.journals(registry):
            for release in releases_in(journal, registry, journal.size()):
                by_name[release.name] = release
        recorded = sorted(by_name.values(), key=lambda found: (not found.in_catalog, found.seq))
        return in_release_order(recorded)

    def resolve(self, text: str, size: int | None = None) -> RegistryState:
        """`size` is the log's, if the caller has just read it."""
        ref = parse_ref(text)
        if ref.release is not None:
            return self._state_of(self._release(ref))
        size = self.journal.size() if size is None else size
        if ref.seq is None and ref.time is None:
            return self._newest(ref.registry, size)
        return self._past(ref, size)

    def default(self) -> RegistryState:
        """The user's own registry, or else Paddle's."""
        own = self.own_registries()
        if len(own) > 1 and own[0] != LOCAL:  # importing a framework does not make it one's own
            own = [name for name in own if name not in self.catalog.index.registries()]
        clear = own and (own[0] == LOCAL or len(own) == 1)
        return self.resolve(own[0] if clear else FALLBACK_REGISTRY)

    def team_registries(self, size: int | None = None) -> list[str]:
        """The user's registries, without imports of the catalogue's."""
        return [
            name
            for name in self.own_registries(size)
            if not any(releases_in(log, name, log.size()) for log in self.journals(name)[:-1])
        ]

    def search_order(self) -> list[str]:
        """Where a question without a ref looks."""
        own = (*self.team_registries(), *self.own_registries())
        return list(dict.fromkeys([*own, FALLBACK_REGISTRY]))

    def first_last_checkpoint(self, op: str, at: str | None) -> Checkpoint | None:
        """In the state that `locate` tries first, unless that is a framework's unasked."""
        if at is not None:
            return self.resolve(at).last_checkpoint(op)
        seen, (seen_before, state) = self.journal.writes_seen(), self._first_searched
        if state and seen and seen == seen_before:
            last = state.last_checkpoint(op)
            if self.journal.writes_seen() == seen:
                return last
        seen, size = self.journal.writes_seen(), self.journal.size()
        team = self.team_registries(size)
        state = self.resolve(team[0], size) if team else None
        # A look-up in the catalogue would not notice a write to the ledger.
        is_own = state is not None and pointers_of(state).journal is self.journal
        self._first_searched = seen if is_own else None, state
        return state.last_checkpoint(op) if state else None

    def locate(
        self, op: str, at: str | None, *, team_only: bool = False
    ) -> tuple[RegistryState, str]:
        """The state in which to ask about `op`, and its name there, which a rename may change.

        Without `at`, a framework's operator does not stand in for one that the user's own
        registries once had. With `team_only` it never does, if there are such registries.
        Raises NotFound, with the nearest names.
        """
        searched, size = [], self.journal.size()
        team = self.team_registries(size) if at is None else []
        for text in team if at is None else [at]:
            searched.append(state := self.resolve(text, size))
            if name := state.current_name(op):
                return state, name
        if at is None and not any(team_only or self._once_held(name, op) for name in team):
            for text in self.search_order()[len(team) :]:
                searched.append(state := self.resolve(text, size))
                if name := state.current_name(op):
                    if team:
                        message = f"no operator {op} in {' or '.join(team)}, so this is {text}'s"
                        warn(message, OpledgerWarning, stacklevel=4)
                    return state, name
        where = " or ".join(state.ref for state in searched)
        raise NotFound(f"no operator {op} in {where}", self._where_else(op, searched))

    def _once_held(self, registry: str, op: str) -> bool:
        if self.journal.index.head(registry, HISTORY, op, 0, self.journal.size()):
            return True
        return any(op in self._state_of(release) for release in self.releases(registry))

    def lineage(self, state: RegistryState) -> list[RegistryState]:
        """The releases that lead up to a state, then the state itself."""
        pointers, ref = pointers_of(state), parse_ref(state.ref)
        if ref.seq is None and ref.time is None:
            releases = self.releases(state.registry)
        else:
            releases = releases_in(self.journal, state.registry, pointers.upto)
        reached = releases.index(state.release) + 1 if state.release in releases else 0
        earlier = [self._state_of(release) for release in releases[:reached]]
        return [*earlier, state] if pointers.has_writes() or not earlier else earlier

    def _state_of(self, release: Release) -> RegistryState:
        return release_state(self.catalog if release.in_catalog else self.journal, release)

    def _release(self, ref: Ref) -> Release:
        releases = self.releases(ref.registry)
        by_name = {release.name: release for release in releases}
        name = ref.release or ""
        if name in by_name:
            return by_name[name]
        # As for a target: Paddle's 3.1 is 3.1.0, and a runtime's 1.15 is its newest patch.
        first = by_name.get(f"{name}.0")
        if first and "reads" not in self._state_of(first).facts:
            return first
        if newest := newest_patch(name, by_name):
            return by_name[newest]
        self._require_registry(ref.registry)
        hint = nearest_names(ref.release or "", (release.name for release in releases))
        raise NotFound(
            f"{ref.registry} has no release {ref.release}",
            f"{hint} `opledger releases` lists them all.".lstrip(),
        )

    def _newest(self, registry: str, size: int) -> RegistryState:
        state = working_state(self.journal, registry, size)
        if registry == LOCAL or pointers_of(state).has_writes():
            return state
        if releases := self.releases(registry):
            return self._state_of(releases[-1])
        self._require_registry(registry)
        return state

    def _past(self, ref: Ref, size: int) -> RegistryState:
        journal = self.journal
        if ref.seq is not None and ref.seq > size:
            raise NotFound(f"no event {ref.seq} in {journal.name}, which ends at event {size}")
        if ref.registry != LOCAL and ref.registry not in journal.index.registries():
            self._require_registry(ref.registry)
            raise NotFound(
                f"{ref} asks about {journal.name}, which holds nothing of {ref.registry}",
                "The catalogue's states go by release name; see `opledger releases`.",
            )
        if ref.time:
            upto = journal.index.commit_by_time(ref.time)
        else:
            upto = journal.index.commit_by_seq(ref.seq or 0)
        # Releases change at few events, so most past refs share one look-up of them.
        marks = journal.remember(size, "release marks", journal.index.release_marks)
        releases = releases_in(journal, ref.registry, marks[bisect_right(marks, upto) - 1])
        pointers = Pointers(journal, ref.registry, releases[-1] if releases else None, upto)
        return RegistryState(str(ref), pointers)

    def _require_registry(self, registry: str) -> None:
        known = self.registries()
        if registry != LOCAL and registry not in known:
            as_release = [
                release.ref
                for name in known
                for release in self.releases(name)
                if release.name == registry
            ]
            hint = f"Did you mean {', '.join(as_release)}?" if as_release else ""
            raise NotFound(
                f"no registry named {registry}",
                hint or nearest_names(registry, known) or f"There are: {', '.join(known)}.",
            )

    def _where_else(self, op: str, searched: list[RegistryState]) -> str:
        here = [name for state in searched for name in state.operators()]
        bare = op.rpartition(".")[2].casefold()  # people paste pd_op.add and ai.onnx.Add
        if respelled := [name for name in here if name.casefold() == bare]:
            return f"Did you mean {respelled[0]}?"
        first = [state.registry for state in searched]
        # A runtime that only lists the operator comes after the framework that defines it.
        others = sorted(self.registries(), key=lambda name: name not in ("onnx", "paddle"))
        for registry in dict.fromkeys([*first, *others]):
            for release in reversed(self.releases(registry)):
                if op in self._state_of(release):
                    return f"{release.ref} has it: ask with --at {release.ref}."
        return nearest_names(op, here)
