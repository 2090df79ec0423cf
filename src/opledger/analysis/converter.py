"""The one place that tests rules' conditions, runs their steps, and asks the target.

A framework gives each node a `Route` and a `NodeEdit`. Stage by stage, the converter follows the
rules and then repairs what the signatures still object to. At the end it asks the target.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import NamedTuple, TypeVar

from opledger.analysis.coverage import coverage_finding
from opledger.analysis.edit import CannotRewrite, NodeEdit, describe
from opledger.analysis.findings import Finding
from opledger.analysis.node_view import MALFORMED, Answer, NodeView
from opledger.analysis.plan import Stage, plan
from opledger.analysis.route import Mismatch, Repair, Route
from opledger.analysis.rules import SelectedRule, holds_for_any_source, rule_finding
from opledger.analysis.target import Target
from opledger.domain.receipts import Rewrite
from opledger.domain.rules import Rule, Step

T = TypeVar("T")

MAX_REWRITE_DEPTH = 24
"""Rewrites add nodes that need rewrites of their own. Rules that go round in a circle stop here."""
_SOURCE_HINT = "Compare the results yourself, or name the release alone with --from."


class AddedNodeBlocked(CannotRewrite):
    """A node that a rewrite added cannot reach the target. The message is the innermost cause."""


class Assessment(NamedTuple):
    """A node as it was saved."""

    answers: Mapping[str, Answer]
    """By rule, whether the node meets its conditions."""
    findings: Sequence[Finding]


@dataclass
class Outcome:
    """What converting one node came to."""

    op: str
    id: str
    allow_unknown: bool = False
    findings: list[Finding] = field(default_factory=list)
    """All that was met, each with a `fix` if an edit removed it."""
    blockers: list[Finding] = field(default_factory=list)
    """What stays, and lossy edits that were not allowed. The node is then of no further use."""
    unknowns: list[Finding] = field(default_factory=list)
    """What would have blocked, but for `allow_unknown`."""
    rewrites: list[Rewrite] = field(default_factory=list)
    is_cosmetic: bool = True
    """Whether the node would have meant the same without the edits."""
    followed: list[tuple[Step, ...]] = field(default_factory=list)
    """The steps of each rule that was run, so that nodes which they add do not run them again."""
    failure: CannotRewrite | None = None
    """Why an edit gave up. It may have left the node half edited, so nothing more is asked."""

    @property
    def is_stuck(self) -> bool:
        """Whether it has a blocker that even --allow-lossy would not remove."""
        return any(blocker.fix is None for blocker in self.blockers)

    def report(self, finding: Finding, blocks: bool = True) -> None:
        finding = replace(finding, op=finding.op or self.op, nodes=(self.id,))
        self.findings.append(finding)
        if self.allow_unknown and finding.is_open_question and not self.failure:
            self.unknowns.append(finding)
        elif blocks and finding.blocks:
            self.blockers.append(finding)

    def report_failure(self, finding: Finding, error: CannotRewrite) -> None:
        self.failure = error
        self.report(replace(finding, why=f"It cannot be rewritten: {error.message}.", fix=None))

    def require_success(self) -> None:
        """For a node that a rewrite added: raise AddedNodeBlocked if anything blocks it."""
        if isinstance(self.failure, AddedNodeBlocked):
            raise self.failure
        for blocker in self.blockers:
            why = f" ({blocker.why.removesuffix('.')})" if blocker.why else ""
            raise AddedNodeBlocked(f"it would need {self.op}: {blocker.message}{why}")


class Converter:
    """Takes nodes to one target."""

    def __init__(
        self, target: Target, *, allow_lossy: bool = False, allow_unknown: bool = False
    ) -> None:
        self.target = target
        self.allow_lossy = allow_lossy
        self.allow_unknown = allow_unknown
        self._plans: dict[Route, list[Stage]] = {}
        self._depth = 0

    def stages(self, route: Route) -> list[Stage]:
        if route not in self._plans:
            self._plans[route] = plan(route, self.target)
        return self._plans[route]

    def assess(self, route: Route, view: NodeView) -> Assessment:
        """Find what is wrong with the node, without editing it. The route has one transition."""
        (stage,) = self.stages(route)
        answers = {selected.rule.name: selected.applies_to(view) for selected in stage.rules}
        ruled = (rule_finding(s, answers[s.rule.name], stage.transition.kind) for s in stage.rules)
        findings = list(filter(None, ruled))
        # A rule that applies knows more about the node than its signatures do.
        settled = any(finding.severity in ("fails", "differs") for finding in findings)
        findings += [*stage.findings, *self._ask_source(route, stage, view)]
        for mismatch in _mismatches(stage, view):
            if not isinstance(mismatch, Repair):
                findings += [] if settled else [mismatch]
            elif not mismatch.optional and (not settled or _is_retyping(mismatch)):
                findings.append(mismatch.finding)
        if not any(finding.severity in ("fails", "differs") for finding in findings):
            findings += self._ask_target(route, view, _explained_by(stage.rules, answers))
        node = view.node
        return Assessment(answers, [replace(f, op=node.op, nodes=(node.id,)) for f in findings])

    def may_change_result(self, route: Route, view: NodeView) -> bool:
        """Whether the node, left as it is, might compute something else at the route's end."""
        for stage in self.stages(route):
            stage.transition.prepare(view)
            silent = (
                each.rule for each in stage.rules if each.rule.effect in ("differs", "unknown")
            )
            if stage.findings or any(view.meets(rule) is not False for rule in silent):
                return True
        return False

    def convert(
        self,
        route: Route,
        edit: NodeEdit,
        answers: Mapping[str, Answer] | None = None,
        followed: Sequence[tuple[Step, ...]] = (),
    ) -> Outcome:
        """Edit the node so that it computes the same on the target.

        `answers` are those of its assessment, made before its neighbours were edited.
        `followed` are the steps that made the node, which do not apply to it again.
        """
        outcome = Outcome(edit.node.op, edit.node.id, self.allow_unknown, followed=list(followed))
        if self._depth > MAX_REWRITE_DEPTH:
            outcome.failure = CannotRewrite("its rules rewrite it without end")
            outcome.report(Finding("unknown", "changed-behaviour", outcome.failure.message))
            return outcome
        self._depth += 1
        try:
            self._convert_node(route, edit, answers, outcome)
            for added in () if outcome.is_stuck else route.added_nodes(edit):
                _absorb(outcome, self.convert(*added, followed=outcome.followed))
        finally:
            self._depth -= 1
        if outcome.is_stuck:
            outcome.findings = with_true_fixes(outcome.findings, outcome.blockers)
        return outcome

    def _convert_node(
        self, route: Route, edit: NodeEdit, answers: Mapping[str, Answer] | None, outcome: Outcome
    ) -> None:
        settled: set[str] = set()
        for stage in self.stages(route):
            met = self._run_stage(route, stage, edit, answers, outcome)
            settled |= _explained_by(stage.rules, met)
            if _is_over(edit, outcome):
                return
        for finding in self._ask_target(route, edit, settled):
            self._work_around(route, edit, finding, outcome)

    def _work_around(self, route: Route, edit: NodeEdit, found: Finding, outcome: Outcome) -> None:
        why = None
        for repair in route.work_arounds(edit, found):
            try:
                _attempt(partial(repair.apply, edit))
            except AddedNodeBlocked as error:
                # A rewrite that meets the same fault again has nothing to add.
                if not why and found.message not in error.message:
                    why = f"It cannot be rewritten: {error.message}."
            except CannotRewrite:
                continue
            else:
                outcome.rewrites.append(
                    _rewrite(outcome.op, repair.action, repair.finding.rule, False)
                )
                outcome.is_cosmetic = False
                outcome.report(repair.finding, blocks=False)
                return
        outcome.report(replace(found, why=found.why or why))

    def convert_stage(self, route: Route, stage: Stage, edit: NodeEdit) -> Outcome:
        """Take the node through one of the route's `stages`, for a caller that acts in between."""
        outcome = Outcome(edit.node.op, edit.node.id)
        self._run_stage(route, stage, edit, None, outcome)
        return outcome

    def _run_stage(
        self,
        route: Route,
        stage: Stage,
        edit: NodeEdit,
        answers: Mapping[str, Answer] | None,
        outcome: Outcome,
    ) -> dict[str, Answer]:
        """Returns, by rule, whether the node met its conditions."""
        stage.transition.prepare(edit)
        for finding in (*stage.findings, *self._ask_source(route, stage, edit)):
            outcome.report(finding)
        met = self._follow_rules(route, stage, edit, answers, outcome)
        for mismatch in () if _is_over(edit, outcome) else _mismatches(stage, edit):
            self._repair(mismatch, edit, outcome)
            if outcome.failure:
                break
        return met

    def _follow_rules(
        self,
        route: Route,
        stage: Stage,
        edit: NodeEdit,
        answers: Mapping[str, Answer] | None,
        outcome: Outcome,
    ) -> dict[str, Answer]:
        """Returns, by rule, whether the node met its conditions."""
        inherited, met = list(outcome.followed) if route.added else [], {}
        for selected in stage.rules:
            rule = selected.rule
            is_about_target = holds_for_any_source(rule)
            if outcome.failure:
                break
            if selected.steps in inherited or (
                edit.removed and (edit.rewrites_are_exact or is_about_target)
            ):
                continue
            is_as_saved = edit.removed or not edit.node.edited
            met[rule.name] = applies = (
                answers[rule.name]
                if answers is not None and is_as_saved
                else selected.applies_to(edit)
            )
            if applies is False:
                continue
            finding = rule_finding(selected, applies, stage.transition.kind)
            if rule.engine or (route.added and not is_about_target):
                if finding:
                    outcome.report(replace(finding, fix=None))
            elif not edit.removed:
                self._follow_rule(selected, applies, finding, edit, outcome)
            elif finding and not finding.fix:
                # What took the node's place knows nothing of a change that has no rewrite.
                outcome.report(finding)
        return met

    def _follow_rule(
        self,
        selected: SelectedRule,
        applies: Answer,
        finding: Finding | None,
        edit: NodeEdit,
        outcome: Outcome,
    ) -> None:
        rule, steps = selected.rule, selected.steps
        is_safe = edit.rewrites_are_exact and all(step.do == "rewrite" for step in steps)
        can_run = steps and not selected.doubt and (applies or is_safe)
        if not can_run or (finding is None and rule.lossy and not self.allow_lossy):
            if finding or (steps and edit.needs_every_step):
                outcome.report(finding or _unfollowed(rule))
            return
        edit.aliases, edit.direction = rule.aliases.get(edit.node.dialect, {}), selected.direction
        before = edit.state()
        try:
            done = _attempt(partial(edit.apply_all, steps))
        except CannotRewrite as error:
            outcome.report_failure(finding or _unfollowed(rule), error)
            return
        finally:
            edit.aliases = {}
        outcome.followed.append(steps)
        if not done:
            if finding:
                outcome.report(replace(finding, fix=None))
        elif not (edit.rewrites_are_exact and edit.state() == before):
            action = "; ".join(map(describe, done))
            outcome.rewrites.append(_rewrite(outcome.op, action, rule.name, rule.lossy))
            outcome.is_cosmetic &= not finding and all(step.do == "drop_attr" for step in done)
            if finding:
                fixed = replace(finding, fix="lossy" if rule.lossy else "lossless")
                outcome.report(fixed, blocks=rule.lossy and not self.allow_lossy)

    def _repair(self, mismatch: Mismatch, edit: NodeEdit, outcome: Outcome) -> None:
        if not isinstance(mismatch, Repair):
            outcome.report(mismatch)
            return
        finding, lossy = mismatch.finding, mismatch.finding.fix == "lossy"
        try:
            _attempt(partial(mismatch.apply, edit))
        except CannotRewrite as error:
            outcome.report_failure(finding, error)
            return
        outcome.rewrites.append(_rewrite(outcome.op, mismatch.action, finding.rule, lossy))
        outcome.is_cosmetic &= mismatch.optional
        if lossy or not mismatch.optional:
            outcome.report(finding, blocks=lossy and not self.allow_lossy)

    def _ask_source(self, route: Route, stage: Stage, view: NodeView) -> list[Finding]:
        """Whether it is known what the node computed on the target whose result is to be kept."""
        source, node = route.ran_on, view.node
        if source is None or source.ref == self.target.ref or route.custom:
            return []
        name = route.covered_as(node.op)
        trials = source.trials(name, node.dialect, route.opset) if name else None
        if trials is None or any(view.meets(rule) for rule in stage.source_rules):
            return []
        finding = coverage_finding(node, route.settings_as_saved(view), trials, source, ())
        if finding is None or finding.severity == "fails":
            return []
        why = "So the result to keep is not known."
        return [replace(finding, severity="unknown", why=why, hint=_SOURCE_HINT)]

    def _ask_target(self, route: Route, view: NodeView, settled: Collection[str]) -> list[Finding]:
        """Whether the target has the operator, and was seen to run such a node."""
        target, node = self.target, view.node
        # A release's own signatures are the framework's to check.
        is_listing = target is not route.release and node.dialect in target.dialects
        if is_listing and target.signature(node.op, node.dialect) is None:
            return [Finding("fails", "missing-operator", f"{target} does not support it")]
        name = route.covered_as(node.op) if route.asks_target and not route.custom else None
        trials = target.trials(name, node.dialect, route.opset) if name else None
        if trials is None:
            return []
        finding = coverage_finding(node, route.settings(view), trials, target, settled)
        saved_it = not route.added and [source.ref for source in route.sources] == [target.ref]
        if finding is None or (saved_it and finding.severity == "unknown"):
            return []
        return [finding]


def with_true_fixes(findings: Iterable[Finding], blockers: Iterable[Finding]) -> list[Finding]:
    """The findings, without any `fix` that converting their nodes did not bear out."""
    stuck = {node: each for each in blockers if each.fix is None for node in each.nodes}

    def corrected(finding: Finding) -> Finding:
        blocker = next((stuck[node] for node in finding.nodes if node in stuck), None)
        if blocker is None or finding.fix is None:
            return finding
        is_itself = (blocker.op, blocker.message) == (finding.op, finding.message)
        reason = blocker.why if is_itself else f"A migration would stop at {blocker}."
        why = " ".join(dict.fromkeys(filter(None, (finding.why, reason))))
        return replace(finding, fix=None, why=why or None)

    return list(map(corrected, findings))


def _is_over(edit: NodeEdit, outcome: Outcome) -> bool:
    return edit.removed or edit.node.op != outcome.op or outcome.is_stuck


def _unfollowed(rule: Rule) -> Finding:
    """For a rule with the effect `same`, whose steps could not be carried out."""
    return Finding("unknown", "changed-behaviour", rule.summary, basis="rule", rule=rule.name)


def _mismatches(stage: Stage, view: NodeView) -> Iterator[Mismatch]:
    for mismatch in stage.transition.mismatches(view):
        finding = mismatch.finding if isinstance(mismatch, Repair) else mismatch
        if finding.name not in stage.explained or finding.kind == "attribute-type":
            yield mismatch


def _is_retyping(repair: Repair) -> bool:
    """A rule never stands in for this: the target would not load the node at all."""
    return repair.finding.kind == "attribute-type"


def _explained_by(rules: Iterable[SelectedRule], answers: Mapping[str, Answer]) -> set[str]:
    return {name for each in rules if answers.get(each.rule.name) for name in each.rule.explains}


def _absorb(outcome: Outcome, added: Outcome) -> None:
    """An added node's edits and blockers are those of the node that it was added for."""
    outcome.rewrites += added.rewrites
    outcome.failure = outcome.failure or added.failure
    for blocker in (*added.blockers, *added.unknowns):
        outcome.report(replace(blocker, why="A rewrite would put this operator into the model."))


def _attempt(action: Callable[[], T]) -> T:
    try:
        return action()
    except MALFORMED as error:
        raise CannotRewrite("its attributes and shapes do not fit together") from error


@lru_cache(maxsize=1024)
def _rewrite(op: str, action: str, rule: str | None, lossy: bool) -> Rewrite:
    return Rewrite(op=op, action=action, rule=rule, lossy=lossy)
