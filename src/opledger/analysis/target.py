"""One registry's releases and rules, and on which side of a rule each release lies."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opledger.domain.changes import Checkpoint
from opledger.domain.coverage import Coverage, Trials, coverage_in_traits
from opledger.domain.errors import NotFound, nearest_names
from opledger.domain.refs import parse_ref, version_number
from opledger.domain.rules import Direction, Rule
from opledger.domain.signatures import Signature
from opledger.domain.targets import Reader, TargetProfile, own_reader
from opledger.ledger import Ledger, RegistryState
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

    def _read_coverage(self, op: str, dialect: str) -> Coverage | None:
        if self.state and pointers_of(self.state).coverage:
            return self.state.coverage(op, dialect) or Coverage(op=op, dialect=dialect, trials=())
        signature = self.signature(op, dialect)
        return coverage_in_traits(signature) if signature else None

    def history(self, op: str) -> list[Checkpoint]:
        return list(self.state.history(op)) if self.state else []


@dataclass(frozen=True)
class Crossing:
    """A rule that lies between a model and its target, or may."""

    rule: Rule
    direction: Direction
    certain: bool = True


class RegistryTimeline:
    def __init__(self, ledger: Ledger, registry: str) -> None:
        self.ledger = ledger
        self.registry = registry
        self.names = [release.name for release in ledger.releases(registry)]
        self._points: dict[str, Target] = {}

    def point(self, name: str) -> Target:
        """The release of that name; one without data if the ledger lacks it."""
        if name not in self._points:
            state = self.ledger.at(f"{self.registry}@{name}") if name in self.names else None
            self._points[name] = Target(self, name, state)
        return self._points[name]

    def resolve(self, ref: str) -> Target:
        """As `point`, for any ref. 3.0 is 3.0.0, and a bare registry is its newest release."""
        name = parse_ref(ref).release
        if name is not None:
            equal = (known for known in self.names if self.compare(known, name) == 0)
            return self.point(name if name in self.names else next(equal, name))
        state = self.ledger.at(ref)
        if state.release is None and ref != self.registry:
            return Target(self, ref.partition("@")[2], state)
        name = state.release.name if state.release else (self.names or ["latest"])[-1]
        point = Target(self, name, state)
        if name in self.names:
            point.measured_on = self.point(name).measured_on
        return point

    def releases(self) -> list[Target]:
        return [self.point(name) for name in self.names]

    @cached_property
    def measured(self) -> list[Target]:
        return [point for point in self.releases() if point.measured_on]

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
        orders = [(point, self.compare(point.name, name)) for point in self.measured]
        before = [point for point, order in orders if order is not None and order <= 0]
        after = [point for point, order in orders if order is not None and order >= 0]
        return (before[-1] if before else None), (after[0] if after else None)

    @cached_property
    def _rules(self) -> dict[tuple[str, str], list[Rule]]:
        index: dict[tuple[str, str], list[Rule]] = {}
        for rule in self.ledger.rules(self.registry):
            for key in rule.operators():
                index.setdefault(key, []).append(rule)
        return index

    def rules(self, op: str, dialect: str) -> list[Rule]:
        return self._rules.get((dialect, op), [])

    def crossings(
        self, op: str, dialect: str, source: Target | None, target: Target, stamp: int | None = None
    ) -> list[Crossing]:
        """The operator's rules between the two, in the order in which a migration meets them.

        `stamp` is the operator's version according to the model, where the model says.
        """
        between, at_target = [], []
        for rule in self.rules(op, dialect):
            new = self._has_new(rule, op, target)
            if rule.direction == "always" or not (rule.since or rule.until or rule.version):
                if new is not False:
                    at_target.append(Crossing(rule, "up", certain=bool(new)))
            elif source:
                old = self._has_new(rule, op, source, stamp)
                if old is new and (old is not None or source.name == target.name):
                    continue
                direction: Direction = "up" if new or old is False else "down"
                if rule.direction in ("both", direction) or old is new:
                    between.append(Crossing(rule, direction, None not in (old, new)))
        older = source is not None and (self.compare(target.name, source.name) or 0) < 0
        between.sort(key=lambda crossing: self._position(crossing, older), reverse=older)
        return between + at_target

    def _position(self, crossing: Crossing, older: bool) -> tuple[int, int]:
        rule = crossing.rule
        boundary = rule.since if (crossing.direction == "up") != older else rule.until
        earlier = [name for name in self.names if (self.compare(name, boundary or name) or 0) < 0]
        return len(earlier), rule.version or 0

    def _has_new(self, rule: Rule, op: str, point: Target, stamp: int | None = None) -> bool | None:
        if not (rule.since or rule.until):
            if rule.version is None:
                return True
            if stamp is None and point.state is None:
                return None
            return (len(point.history(op)) if stamp is None else stamp) >= rule.version
        began = self._reached(point.name, rule.since, rule.after) if rule.since else True
        ended = self._reached(point.name, rule.until, None) if rule.until else False
        if began is False or ended:
            return False
        return None if None in (began, ended) else True

    def _reached(self, name: str, boundary: str, last_before: str | None) -> bool | None:
        order = self.compare(name, boundary)
        if order is None or order >= 0:
            return None if order is None else True
        if last_before is None:
            known = [point.name for point in self.measured] or self.names
            earlier = [other for other in known if (self.compare(other, boundary) or 0) < 0]
            last_before = earlier[-1] if earlier else name
        order = self.compare(name, last_before)
        return False if order is not None and order <= 0 else None


class Timelines:
    """Every registry of a ledger, each read once however many models are checked."""

    def __init__(self, ledger: Ledger) -> None:
        self.ledger = ledger
        self._timelines: dict[str, RegistryTimeline] = {}

    def __getitem__(self, registry: str) -> RegistryTimeline:
        if registry not in self._timelines:
            self._timelines[registry] = RegistryTimeline(self.ledger, registry)
        return self._timelines[registry]

    def resolve(self, ref: str) -> Target:
        registry, known = parse_ref(ref).registry, self.ledger.registries()
        if registry not in known:
            example = "Write REGISTRY@RELEASE, as in paddle@3.0.0; `opledger releases` lists them."
            raise NotFound(
                f"no registry named {registry}", nearest_names(registry, known) or example
            )
        return self[registry].resolve(ref)
