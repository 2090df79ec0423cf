"""Which rules lie between a saved node and its target, and what each means for the node."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from opledger.analysis.findings import Finding, Fix, Severity
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.target import RegistryTimeline, Target
from opledger.domain.rules import Direction, Rule, Step


@dataclass(frozen=True)
class SelectedRule:
    """A rule that lies between a model and its target, or may."""

    rule: Rule
    direction: Direction
    doubt: str | None = None
    """Why it may not lie between them after all."""
    hint: str | None = None
    """How to settle the doubt."""
    source_rules: tuple[Rule, ...] = ()
    """A node that meets one of these had another result than the one that this rule keeps."""

    def applies_to(self, view: NodeView) -> Answer:
        answer = view.meets(self.rule)
        for rule in self.source_rules:
            if answer is not False and (met := view.meets(rule)) is not False:
                answer = False if met and rule.undoes == self.rule.name else None
        return answer

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.rule.steps(self.direction)

    @property
    def boundary(self) -> str | None:
        """The release at which the model meets the change, if there is only one."""
        return None if self.rule.since and self.rule.until else self.rule.since or self.rule.until


def holds_for_any_source(rule: Rule) -> bool:
    return rule.direction == "always" or not (rule.since or rule.until or rule.version)


def select_rules(
    rules: Sequence[Rule],
    op: str,
    sources: Sequence[Target],
    target: Target,
    stamp: int | None = None,
) -> list[SelectedRule]:
    """Those that a model meets, in order, given every release that may have saved it.

    `stamp` is the operator's version according to the model, where the model says.
    """
    crossed: dict[str, list[tuple[Target, SelectedRule]]] = {}
    for source in sources:
        for selected in _between(rules, op, source, target, stamp):
            crossed.setdefault(selected.rule.name, []).append((source, selected))
    found = []
    for cases in crossed.values():
        selected = next((each for _, each in cases if each.doubt), cases[0][1])
        if len(cases) < len(sources):
            those = " or ".join(source.name for source, _ in cases)
            selected = replace(
                selected,
                doubt=f"That matters only if {those} saved the model, and the file does not say.",
                hint=f"Name the saving release with --from {target.timeline.registry}@RELEASE.",
            )
        found.append(selected)
    for rule in filter(holds_for_any_source, rules):
        if (new := _has_new_behaviour(rule, op, target)) is not False:
            found.append(SelectedRule(rule, "up", None if new else _unmeasured(target)))
    return found


def _between(
    rules: Sequence[Rule], op: str, source: Target, target: Target, stamp: int | None
) -> list[SelectedRule]:
    found = []
    for rule in rules:
        if holds_for_any_source(rule):
            continue
        old, new = _has_new_behaviour(rule, op, source, stamp), _has_new_behaviour(rule, op, target)
        if old is new and (old is not None or source.name == target.name):
            continue
        direction: Direction = "up" if new or old is False else "down"
        if rule.direction in ("both", direction) or old is new:
            doubt = _unmeasured(source, target) if None in (old, new) else None
            found.append(SelectedRule(rule, direction, doubt))
    timeline = target.timeline
    downwards = (timeline.compare(target.name, source.name) or 0) < 0

    def position(selected: SelectedRule) -> tuple[int, int]:
        rule = selected.rule
        boundary = rule.since if (selected.direction == "up") != downwards else rule.until
        earlier = (timeline.compare(name, boundary or name) or 0 for name in timeline.names)
        return sum(order < 0 for order in earlier), rule.version or 0

    return sorted(found, key=position, reverse=downwards)


def _unmeasured(*releases: Target) -> str:
    names = " or ".join(release.name for release in releases if not release.measured_on)
    return f"Nobody has measured which way {names or 'it'} behaves."


def _has_new_behaviour(rule: Rule, op: str, release: Target, stamp: int | None = None) -> Answer:
    if not (rule.since or rule.until):
        if rule.version is None:
            return True
        if stamp is None and release.state is None:
            return None
        return (len(release.history(op)) if stamp is None else stamp) >= rule.version
    timeline = release.timeline
    began = _has_reached(timeline, release.name, rule.since, rule.after) if rule.since else True
    ended = _has_reached(timeline, release.name, rule.until, None) if rule.until else False
    if began is False or ended:
        return False
    return None if None in (began, ended) else True


def _has_reached(
    timeline: RegistryTimeline, name: str, boundary: str, last_before: str | None
) -> Answer:
    """None for a release between `boundary` and the last one measured before it."""
    order = timeline.compare(name, boundary)
    if order is None or order >= 0:
        return None if order is None else True
    if last_before is None:
        known = [release.name for release in timeline.measured] or timeline.names
        earlier = [other for other in known if (timeline.compare(other, boundary) or 0) < 0]
        last_before = earlier[-1] if earlier else name
    order = timeline.compare(name, last_before)
    return False if order is not None and order <= 0 else None


def rule_finding(selected: SelectedRule, applies: Answer, kind: str) -> Finding | None:
    """What the rule means for a node, given whether the node meets its conditions."""
    rule = selected.rule
    if applies is False or rule.effect == "same":
        return None
    severity: Severity = rule.effect
    why = _when(rule) if kind == "changed-behaviour" else ""
    fix: Fix | None = None
    if rule.engine:
        severity, why = "warning", f"Only with {rule.engine}. {selected.doubt or ''}"
    elif selected.doubt or applies is None:
        severity = "unknown"
        why = f"{why} {selected.doubt or 'The file does not say whether these nodes are affected.'}"
    elif selected.steps:
        fix = "lossy" if rule.lossy else "lossless"
    return Finding(
        severity,
        kind,
        rule.summary,
        basis="rule",
        rule=rule.name,
        says=rule.says,
        why=why.strip() or None,
        hint=None if rule.engine else selected.hint,
        fix=fix,
    )


def _when(rule: Rule) -> str:
    if not rule.since:
        if rule.until:
            return f"Until {rule.until}."
        return f"Declared in checkpoint {rule.version}." if rule.version else ""
    when = f"between {rule.after} and {rule.since}" if rule.after else f"in {rule.since}"
    back = f", and back in {rule.until}" if rule.until else ""
    declared = f"with checkpoint {rule.version}" if rule.version else "without a checkpoint"
    return f"Changed {when}{back}, {declared}."
