"""An operator's route between two versions, in the terms that the converter plans with."""

from collections.abc import Collection, Iterator, Sequence
from itertools import pairwise

from opledger.analysis.route import Route
from opledger.analysis.rules import holds_for_any_source
from opledger.analysis.target import RegistryTimeline, Target
from opledger.domain.rules import Rule
from opledger.migrator.checkpoint import CheckpointStep, VersionStep
from opledger.migrator.registry import (
    BEFORE_RELEASES,
    UNRELEASED,
    OperatorHistory,
    RegistryHistory,
)
from opledger.migrator.stamps import Position


class _RouteTimeline(RegistryTimeline):
    """The order of a registry's states and one route's rules, with no ledger behind them."""

    def __init__(self, registry: RegistryHistory, rules: list[Rule]) -> None:
        self.registry, self.names = registry.name, list(registry.releases)
        self.measured = [self.release(name) for name in registry.measured]
        self._route_rules = rules
        self._reached = [name for name in registry.states if name != UNRELEASED]

    def release(self, name: str) -> Target:
        return Target(self, name, None)

    def rules(self, op: str, dialect: str) -> list[Rule]:
        return self._route_rules

    def compare(self, first: str, second: str) -> int | None:
        """A state outside the releases is ordered against those alone that it surely precedes."""
        if first == second:
            return 0
        for name, other, sign in ((first, second, 1), (second, first, -1)):
            if name in (UNRELEASED, BEFORE_RELEASES):
                side = 1 if name == UNRELEASED else -1
                nearest = self._reached[-1:] if name == UNRELEASED else self._reached[:1]
                order = self.compare(nearest[0], other) if nearest else None
                return None if order is None or order * side < 0 else side * sign
        return super().compare(first, second)


def route_between(
    registry: RegistryHistory,
    op: OperatorHistory,
    start: Position,
    end: Position,
    replaced: Collection[int] = (),
) -> Route:
    """`replaced` are the checkpoints that functions stand for, rules and all."""
    way = 1 if start.version <= end.version else -1
    crossed = list(pairwise(range(start.version, end.version + way, way)))
    rules = list(_rules_on(op, start.version, end.version, replaced))
    steps = [_step(op, near, far, rules, max(near, far) in replaced) for near, far in crossed]
    for step in steps:
        step.release = _release_reached(registry, op, step)
    timeline = _RouteTimeline(registry, rules)
    goals = [timeline.release(name) for name in end.releases or [UNRELEASED]]
    return Route(
        names=[op.name],
        dialect=op.dialect,
        transitions=[*steps, VersionStep(end.version, end.version)],
        release=goals[-1],
        sources=[timeline.release(name) for name in start.releases],
        goals=goals,
        exact_versions=True,
    )


def _step(
    op: OperatorHistory, near: int, far: int, rules: Sequence[Rule], is_replaced: bool
) -> VersionStep:
    step = VersionStep(near, far)
    if is_replaced:
        return step
    own = [
        rule
        for rule in rules
        if rule.version == step.version
        and rule.direction in ("both", step.direction)
        and not (rule.engine or rule.until)
    ]
    return CheckpointStep(op, near, far, own)


def _release_reached(registry: RegistryHistory, op: OperatorHistory, step: VersionStep) -> str:
    """The nearest release on the step's far side.

    So a `since` rule runs after the checkpoints of its release going up, and before them going
    down: either way it sees the names of that release.
    """
    states = zip(registry.states, op.held, strict=True)
    versions = [(name, held.version) for name, held in states if held]
    if step.direction == "up":
        return next((name for name, version in versions if version >= step.far), UNRELEASED)
    return next((name for name, version in versions[::-1] if version <= step.far), BEFORE_RELEASES)


def _rules_on(
    op: OperatorHistory, start: int, end: int, replaced: Collection[int]
) -> Iterator[Rule]:
    for rule in op.rules:
        is_crossed = min(start, end) < (rule.version or 0) <= max(start, end)
        if is_crossed and rule.version in replaced:
            continue
        if is_crossed and rule.direction == "always" and not rule.until:
            # It must see the node before the checkpoint's own edits hide what it asks about.
            yield _with_both_names(op, rule.model_copy(update={"direction": "both"}), start < end)
        elif not holds_for_any_source(rule):
            yield _with_both_names(op, rule, start < end) if is_crossed else rule
        elif start != end and (rule.since or rule.until):
            yield rule
        elif start != end and end >= (rule.version or 0):
            yield rule.model_copy(update={"version": None})


def _with_both_names(op: OperatorHistory, rule: Rule, is_up: bool) -> Rule:
    """The rule may use either name of an attribute that its own checkpoint renames."""
    assert rule.version is not None
    near, far = (rule.version - 1, rule.version) if is_up else (rule.version, rule.version - 1)
    changed = {
        op.attributes.changed_by(rule.version, position)
        for position, change in enumerate(op.checkpoints[rule.version - 1].changes)
        if change.slot == "attribute"
    }
    taken = {attr.name_at(near) for attr in changed}
    renamed = {a.name_at(far): a.name_at(near) for a in changed if a.name_at(far) not in taken}
    if rule.until or not renamed:
        return rule
    own = {name: renamed.get(to, to) for name, to in rule.aliases.get(op.dialect, {}).items()}
    return rule.model_copy(update={"aliases": {op.dialect: {**renamed, **own}}})
