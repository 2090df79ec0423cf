"""Targets, and the releases and rules of the registries that they belong to."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from opledger.domain.changes import Checkpoint
from opledger.domain.coverage import Coverage, Trials, coverage_in_traits
from opledger.domain.errors import NotFound, nearest_names
from opledger.domain.refs import newest_patch, parse_ref, same_minor, version_number
from opledger.domain.rules import Rule
from opledger.domain.signatures import Signature
from opledger.domain.targets import Reader, TargetProfile, own_reader
from opledger.ledger import Ledger, RegistryState
from opledger.ledger.facade import rule_index
from opledger.ledger.rules import RuleIndex
from opledger.ledger.state import pointers_of


class Target:
    """A release, or another state of a registry, with its answers cached. It may have no data."""

    def __init__(
        self, timeline: "RegistryTimeline", name: str, state: RegistryState | None
    ) -> None:
        self.timeline = timeline
        self.name = name
        self.state = state
        self.ref = f"{timeline.registry}@{name}"
        self._signatures: dict[tuple[str, str], Signature | None] = {}
        self._coverage: dict[tuple[str, str], Coverage | None] = {}

    def __str__(self) -> str:
        return f"{self.timeline.registry} {self.name}"

    @cached_property
    def facts(self) -> Mapping[str, Any]:
        return self.state.facts if self.state else {}

    @cached_property
    def profile(self) -> TargetProfile:
        return TargetProfile.from_facts(self.facts, self.ref)

    @cached_property
    def own_reader(self) -> Reader:
        """How it reads the models of its own registry, if that is a framework."""
        return own_reader(self.facts, self.ref)

    def reader(self, framework: str) -> Reader | None:
        """None if it does not read that framework's models."""
        if framework == self.timeline.registry:
            return self.own_reader
        return self.profile.reads.get(framework)

    @cached_property
    def dialects(self) -> tuple[str, ...]:
        """Those for which it has signatures."""
        return tuple(self.state.dialects()) if self.state else ()

    @cached_property
    def measured_on(self) -> str | None:
        """The engine on which its behaviour was measured, if it was."""
        release = self.state.release if self.state else None
        if release is None or release.in_catalog or "measured_on" in self.facts:
            return self.profile.measured_on
        # Importing a release again does not undo what the catalogue measured.
        with Ledger.catalog() as catalog:
            if release not in catalog.releases():
                return None
            facts = catalog.at(release.ref).facts
        return TargetProfile.from_facts(facts, release.ref).measured_on

    def signature(self, op: str, dialect: str) -> Signature | None:
        if (op, dialect) not in self._signatures:
            state = self.state if dialect in self.dialects else None
            self._signatures[op, dialect] = state.signature(op, dialect) if state else None
        return self._signatures[op, dialect]

    def trials(self, op: str, dialect: str, version: int | None = None) -> Trials | None:
        """The operator's runs, which may be none. None if the target records no runs at all."""
        if (op, dialect) not in self._coverage:
            self._coverage[op, dialect] = self._read_coverage(op, dialect)
        coverage = self._coverage[op, dialect]
        return (coverage.of_version(version) or Trials()) if coverage else None

    def covers(self, op: str, dialect: str) -> bool:
        """Whether the operator was ever run here."""
        return bool(self.state and op in pointers_of(self.state).coverage.get(dialect, ()))

    def _read_coverage(self, op: str, dialect: str) -> Coverage | None:
        if self.state and pointers_of(self.state).coverage:
            return self.state.coverage(op, dialect) or Coverage(op=op, dialect=dialect, trials=())
        if self._catalogued is not None:
            found = self._catalogued.get(dialect, {}).get(op)
            return found or Coverage(op=op, dialect=dialect, trials=())
        signature = self.signature(op, dialect)
        return coverage_in_traits(signature) if signature else None

    @cached_property
    def _catalogued(self) -> Mapping[str, Mapping[str, Coverage]] | None:
        """The catalogue's coverage, for a release that the user imported again without any."""
        release = self.state.release if self.state else None
        if release is None or release.in_catalog or "measured_on" in self.facts:
            return None
        with Ledger.catalog() as catalog:
            if release not in catalog.releases():
                return None
            state = catalog.at(release.ref)
            return {
                dialect: {op: found for op in ops if (found := state.coverage(op, dialect))}
                for dialect, ops in pointers_of(state).coverage.items()
            } or None

    def history(self, op: str) -> list[Checkpoint]:
        return list(self.state.history(op)) if self.state else []


class RegistryTimeline:
    """One registry's releases, in order, and its rules."""

    def __init__(self, ledger: Ledger, registry: str) -> None:
        self.ledger = ledger
        self.registry = registry
        self.names = [release.name for release in ledger.releases(registry)]
        self._releases: dict[str, Target] = {}
        self._rules: dict[tuple[str, str], list[Rule]] = {}

    def release(self, name: str) -> Target:
        """The release of that name; one without data if the ledger lacks it."""
        if name not in self._releases:
            state = self.ledger.at(f"{self.registry}@{name}") if name in self.names else None
            self._releases[name] = Target(self, name, state)
        return self._releases[name]

    def resolve(self, ref: str) -> Target:
        """As `release`, for any ref. A bare registry is its newest release."""
        name = parse_ref(ref).release
        if name is not None:
            return self.release(name if name in self.names else self._completed(name))
        state = self.ledger.at(ref)
        if state.release is None and ref != self.registry:
            return Target(self, ref.partition("@")[2], state)
        name = state.release.name if state.release else (self.names or ["latest"])[-1]
        release = Target(self, name, state)
        if name in self.names:
            release.measured_on = self.release(name).measured_on
        return release

    def _completed(self, name: str) -> str:
        """1.15 is a runtime's newest measured patch. Paddle's 3.1 is 3.1.0, as it is to pip."""
        equal = next((known for known in self.names if self.compare(known, name) == 0), None)
        if equal and not self.release(equal).profile.reads:
            return equal
        patches = [known for known in self.names if same_minor(known, name)]
        measured = [known for known in patches if self.release(known).measured_on]
        return newest_patch(name, measured or patches) or equal or name

    def stand_ins(self, name: str) -> list[Target]:
        """For a patch that nobody measured, the measured ones of its minor, the nearest first."""
        patches = [self.release(known) for known in self.names if same_minor(known, name)]
        measured = [release for release in patches if release.measured_on]
        if any(release.name == name for release in measured):
            return []
        earlier = [each for each in measured if (self.compare(each.name, name) or 0) <= 0]
        return [*reversed(earlier), *measured[len(earlier) :]]

    def releases(self) -> list[Target]:
        return [self.release(name) for name in self.names]

    @cached_property
    def measured(self) -> list[Target]:
        return [release for release in self.releases() if release.measured_on]

    def compare(self, first: str, second: str) -> int | None:
        """Negative if `first` is the older, 0 if they are the same, None if there is no telling."""
        left, right = version_number(first), version_number(second)
        if left is not None and right is not None:
            return (left > right) - (left < right)
        if first in self.names and second in self.names:
            return self.names.index(first) - self.names.index(second)
        return 0 if first == second else None

    def neighbours(self, name: str) -> tuple[Target | None, Target | None]:
        """The nearest measured releases at or before `name`, and at or after it."""
        orders = [(release, self.compare(release.name, name)) for release in self.measured]
        before = [release for release, order in orders if order is not None and order <= 0]
        after = [release for release, order in orders if order is not None and order >= 0]
        return (before[-1] if before else None), (after[0] if after else None)

    @cached_property
    def _rule_index(self) -> RuleIndex:
        return rule_index(self.ledger, self.registry)

    def rules(self, op: str, dialect: str) -> list[Rule]:
        if (op, dialect) not in self._rules:
            self._rules[op, dialect] = self._rule_index.rules(op, dialect)
        return self._rules[op, dialect]


class Timelines:
    """Every registry of a ledger, each read once however many models are checked."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._timelines: dict[str, RegistryTimeline] = {}

    @cached_property
    def registries(self) -> list[str]:
        return self.ledger.registries()

    def __getitem__(self, registry: str) -> RegistryTimeline:
        if registry not in self._timelines:
            self._timelines[registry] = RegistryTimeline(self.ledger, registry)
        return self._timelines[registry]

    def resolve(self, ref: str) -> Target:
        registry, known = parse_ref(ref).registry, self.registries
        if registry not in known:
            example = "Write REGISTRY@RELEASE, as in paddle@3.0.0; `opledger releases` lists them."
            raise NotFound(
                f"no registry named {registry}", nearest_names(registry, known) or example
            )
        return self[registry].resolve(ref)
