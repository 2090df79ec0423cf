"""The rules for each transition of a route. Nothing here depends on a node."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from opledger.analysis.findings import Finding
from opledger.analysis.route import Route, Transition
from opledger.analysis.rules import SelectedRule, holds_for_any_source, select_rules
from opledger.analysis.target import Target
from opledger.domain.rules import Rule

_KNOWN_BY_RULES = "it is a custom operator, known only by its rules; load its library first"


@dataclass(frozen=True)
class Stage:
    """One transition of a route, with the rules that apply to it."""

    transition: Transition
    rules: Sequence[SelectedRule]
    findings: Sequence[Finding]
    """Those that hold for every node."""
    explained: frozenset[str]
    """Attributes and ports on which a rule overrides the signatures."""
    source_rules: Sequence[Rule] = ()
    """Where the route's `ran_on` departs from the release that it follows."""


def plan(route: Route, target: Target) -> list[Stage]:
    known = _rules_of(route, route.release)
    own = [] if target.timeline is route.release.timeline else _rules_of(route, target)
    by_transition = _by_transition(route, known)
    by_transition[-1] += select_rules(own, route.names[0], (), target)
    source_rules = _source_rules(route)
    if source_rules:
        by_transition[-1] = _keeping(source_rules, by_transition[-1])
    stages = []
    for transition, selected in zip(route.transitions, by_transition, strict=True):
        findings = list(_unexplained(route, transition, known))
        if route.custom and transition.version is None:
            warning = Finding("warning", "custom-operator", _KNOWN_BY_RULES)
            findings.append(warning if known or own else route.custom)
        explained = frozenset(
            each.rule.aliases.get(route.dialect, {}).get(name, name)
            for each in selected
            if not each.rule.engine
            for name in each.rule.explains
        )
        active = [each for each in selected if each.rule.effect != "same" or each.steps]
        stages.append(Stage(transition, active, findings, explained, source_rules))
    return stages


def _source_rules(route: Route) -> tuple[Rule, ...]:
    """What fails on the source gave no result to keep, so only silent differences count."""
    if route.ran_on is None:
        return ()
    selected = select_rules(_rules_of(route, route.ran_on), route.names[0], (), route.ran_on)
    rules = (each.rule for each in selected)
    return tuple(rule for rule in rules if rule.effect == "differs" and not rule.engine)


def _keeping(source_rules: tuple[Rule, ...], selected: list[SelectedRule]) -> list[SelectedRule]:
    """The rules that lie between the target and a source that departs from its release.

    A departure is none if the target shares it, or if it undoes a change that lies between anyway.
    """
    names = {each.rule.name for each in selected}
    left_behind = [
        SelectedRule(rule, "down") for rule in source_rules if not names & {rule.name, rule.undoes}
    ]
    return left_behind + [
        each if each.rule.engine else replace(each, source_rules=source_rules)
        for each in selected
        if each.rule not in source_rules
    ]


def depends_on_release(route: Route) -> bool:
    """Whether the plan could be another for the same transitions and another target."""
    return any(_version_of(route, rule) is None for rule in _rules_of(route, route.release))


def _rules_of(route: Route, release: Target) -> list[Rule]:
    rules = (rule for name in route.names for rule in release.timeline.rules(name, route.dialect))
    return list({rule.name: rule for rule in rules}.values())


def _version_of(route: Route, rule: Rule) -> int | None:
    """The version that the rule is tied to, if versions fix the operator's meaning."""
    if not (route.versions or route.exact_versions) or rule.until or holds_for_any_source(rule):
        return None
    return rule.version or route.versions.get(rule.since or "")


def _by_transition(route: Route, known: Sequence[Rule]) -> list[list[SelectedRule]]:
    found = [
        [
            SelectedRule(rule, transition.direction)
            for rule in known
            if transition.version is not None
            and _version_of(route, rule) == transition.version
            and rule.direction in ("both", transition.direction)
        ]
        for transition in route.transitions
    ]
    # The other rules go by release, and come before the first transition that lies beyond them.
    by_release = [rule for rule in known if _version_of(route, rule) is None]
    selected = _for_every_goal(route, by_release)
    for each in reversed(list(_as_compared(route, selected)) if route.compared else selected):
        beyond = (n for n, t in enumerate(route.transitions) if _lies_beyond(route, t, each))
        found[next(beyond, -1)].insert(0, each)
    return found


def _for_every_goal(route: Route, rules: Sequence[Rule]) -> list[SelectedRule]:
    """A rule is in doubt unless it lies alike on the way to each release that may be meant."""
    op = route.names[-1]
    first, *others = (
        select_rules(rules, op, route.sources, goal, route.stamp)
        for goal in route.goals or [route.release]
    )
    certain = [each for each in first if all(each in other for other in others)]
    found = {each.rule.name: each for selected in (first, *others) for each in selected}
    doubt = "That depends on the release that the result is for."
    return [each if each in certain else replace(each, doubt=doubt) for each in found.values()]


def _lies_beyond(route: Route, transition: Transition, selected: SelectedRule) -> bool:
    if holds_for_any_source(selected.rule) or not (transition.release and selected.boundary):
        return False
    order = route.release.timeline.compare(transition.release, selected.boundary) or 0
    return order > 0 if transition.direction == "up" else order < 0


def _as_compared(route: Route, selected: Sequence[SelectedRule]) -> Iterator[SelectedRule]:
    """What differs on the release may differ, and what it has lost or not yet gained may fail."""
    doubt = f"The target was compared with {route.release}, where this may differ."
    for each in selected:
        rule = each.rule
        is_own_fault = rule.effect == "fails" and holds_for_any_source(rule)
        if rule.effect != "same" and not is_own_fault and not rule.engine:
            yield replace(each, doubt=each.doubt or doubt)


def _unexplained(route: Route, transition: Transition, known: Sequence[Rule]) -> Iterator[Finding]:
    for version, direction, finding in transition.declared:
        if not any(
            version in (rule.version, _version_of(route, rule))
            and rule.direction in ("both", "always", direction)
            and not rule.engine
            for rule in known
        ):
            yield finding
