"""Each operator's route from one opset to another, one version of the operator at a time."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import pairwise

from opledger.analysis.findings import Finding
from opledger.analysis.route import DeclaredChange, Mismatch, Repair, Route, Transition
from opledger.analysis.target import Target
from opledger.domain.coverage import NodeSettings
from opledger.domain.rules import Rule
from opledger.domain.targets import Traits
from opledger.frameworks.onnx import kernels, signatures, work_arounds
from opledger.frameworks.onnx.edit import OnnxEdit, as_proto
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, opset_name
from opledger.frameworks.onnx.formats.protos import subgraphs
from opledger.frameworks.onnx.history import History, OperatorVersion, Opset
from opledger.frameworks.onnx.rewrites import WORK_AROUNDS
from opledger.frameworks.onnx.rewrites.explicit import spell_out
from opledger.frameworks.onnx.rewrites.general import inline
from opledger.frameworks.onnx.settings import SHARED, SHARED_CONSTANT, settings_of


@dataclass(eq=False)
class OnnxRoute(Route):
    start: OperatorVersion | None = None
    """None for an operator that onnx does not define."""
    goal: int = 0
    """The result's opset of the operator's domain."""
    inlining: Rule | None = None
    """The rule that replaces the operator by its definition, for opsets that lack it."""

    def settings(self, edit: OnnxEdit) -> NodeSettings:
        schema = signatures.schema_of(self.dialect, self.names[0], self.opset or 0)
        settings = settings_of(as_proto(edit.node), edit.sink.scope, schema, self.goal or None)
        if edit.shares_constant:
            return settings._replace(details={**settings.details, SHARED_CONSTANT: SHARED})
        return settings

    def work_arounds(self, edit: OnnxEdit, finding: Finding) -> Iterator[Repair]:
        edit.sink.note_refusal(edit.node.op)
        if any(subgraphs(edit.node.raw)):
            return
        for rewrite in work_arounds.candidates(edit, self._can_inline(edit)):
            action = f"rewrite with {rewrite.__name__}"
            yield Repair.of(
                replace(finding, hint=None), action, partial(work_arounds.attempt, rewrite)
            )

    def without_kernel(self, edit: OnnxEdit, finding: Finding) -> Repair | None:
        """An edit that avoids the operator, where an opset would lose onnxruntime's kernel."""
        if self.dialect == DEFAULT_DOMAIN and (rewrite := WORK_AROUNDS.get(edit.node.op)):
            return Repair.of(finding, f"rewrite with {rewrite.__name__}", rewrite)
        if self.inlining is None or not self._can_inline(edit):
            return None
        return Repair.of(replace(finding, rule=self.inlining.name), "rewrite with inline", inline)

    def _can_inline(self, edit: OnnxEdit) -> bool:
        return self.inlining is not None and edit.meets(self.inlining) is not False


@dataclass
class OnnxRoutes:
    """Makes the routes for one model and one target."""

    history: History
    target: Target
    limits: Opset
    made: dict[tuple[str, str, int, int, int], OnnxRoute] = field(default_factory=dict)
    _unasked: dict[OnnxRoute, OnnxRoute] = field(default_factory=dict)

    def route(self, dialect: str, op: str, opset: int, goal: int, saved_in: int) -> OnnxRoute:
        """From `opset` to `goal` of the operator's domain, where a `goal` of 0 lacks the domain.

        `saved_in` is the node's opset of the default domain, which names its release.
        """
        key = dialect, op, opset, goal, saved_in
        if key not in self.made:
            self.made[key] = self._route(*key)
        return self.made[key]

    def unasked(self, route: OnnxRoute) -> OnnxRoute:
        """For an added constant, which may end up unread. The finished model is checked again."""
        if route not in self._unasked:
            self._unasked[route] = replace(route, asks_target=False)
        return self._unasked[route]

    def _route(self, dialect: str, op: str, opset: int, goal: int, saved_in: int) -> OnnxRoute:
        history = self.history
        known, start = history.definitions(dialect, op), history.definition(dialect, op, opset)
        route = OnnxRoute(
            names=[op],
            dialect=dialect,
            transitions=[],
            release=history.release(self.limits.number),
            sources=[history.release(saved_in)],
            versions={each.release.name: each.version for each in reversed(known)},
            opset=opset,
            start=start,
            goal=goal,
            inlining=history.inlining_rule(dialect, op),
        )
        if start is None:
            route.transitions = [_Unchanged(route.release, opset)]
            route.custom = None if self._knows(dialect, op) else _custom(dialect)
            return route
        where = opset_name(dialect, goal) if goal else f"opset {self.limits.number}"
        changes = [_VersionChange(at, to, where) for at, to in _pairs(known, start, goal)]
        end = history.definition(dialect, op, goal) or start
        arrival = _Arrival(route, end, opset, goal, where, self.limits.is_runtime)
        route.transitions, route.opset = [*changes, arrival], end.since
        return route

    def _knows(self, dialect: str, op: str) -> bool:
        """Whether the target has the last word on an operator that onnx does not define."""
        is_listed = self.limits.is_runtime and dialect in self.target.dialects
        return is_listed or self.target.covers(op, dialect)


def _custom(dialect: str) -> Finding:
    return Finding(
        "unknown",
        "custom-operator",
        f"it is a custom operator of domain {dialect}, which the ledger does not know",
        why="If the target runs it unchanged, add a rule for it with the effect `same`.",
    )


def _pairs(
    known: Sequence[OperatorVersion], start: OperatorVersion, goal: int
) -> Iterator[tuple[OperatorVersion, OperatorVersion | None]]:
    if goal >= start.since:
        yield from pairwise(each for each in known if start.since <= each.since <= goal)
        return
    for older, newer in reversed(list(zip([None, *known], known, strict=False))):
        if goal < newer.since <= start.since:
            yield newer, older


class _VersionChange(Transition):
    """From one version of an operator to the next or the one before. None is before the first."""

    def __init__(self, at: OperatorVersion, to: OperatorVersion | None, where: str) -> None:
        self.at, self.to, self.where = at, to, where
        self.direction = "up" if to and to.since > at.since else "down"
        self.newer = newer = to if to and self.direction == "up" else at
        self.version, self.release = newer.version, newer.release.name
        self.when = opset_name(newer.signature.dialect, newer.since)
        if to is None:
            self.kind = "missing-operator"
        else:
            message = f"nobody has classified its change in {self.when}"
            finding = Finding("unknown", "declared-change", message, basis="checkpoint")
            self.declared = [DeclaredChange(newer.version, self.direction, finding)]

    def prepare(self, edit: OnnxEdit) -> None:
        edit.sources, edit.target = [self.at.release], (self.to or self.at).release
        edit.direction, edit.opset = self.direction, self.at.since
        edit.next_opset = self.newer.since - (self.direction == "down")

    def mismatches(self, edit: OnnxEdit) -> Iterator[Mismatch]:
        if self.to is None:
            why = f"It arrived in {self.when}."
            yield Finding("fails", "missing-operator", f"{self.where} lacks it", why=why)
        else:
            old, new = self.at.signature, self.to.signature
            yield from signatures.mismatches(edit, old, new, self.when, self.where)


class _Unchanged(Transition):
    """For a custom operator, which only rules can edit."""

    def __init__(self, release: Target, opset: int) -> None:
        self._release, self._opset = release, opset

    def prepare(self, edit: OnnxEdit) -> None:
        edit.sources, edit.target = [self._release], self._release
        edit.opset = edit.next_opset = self._opset


@dataclass
class _Arrival(Transition):
    """The last transition: checks that the node is valid in the goal opset, and has a kernel."""

    route: OnnxRoute
    end: OperatorVersion
    opset: int
    goal: int
    where: str
    is_runtime: bool

    def prepare(self, edit: OnnxEdit) -> None:
        edit.sources, edit.target = [self.end.release], self.end.release
        edit.direction, edit.opset, edit.next_opset = "down", self.end.since, self.goal

    def mismatches(self, edit: OnnxEdit) -> Iterator[Mismatch]:
        is_changed = self.end is not self.route.start or edit.node.edited
        if invalid := self._invalid(edit) if is_changed else None:
            yield invalid
            return
        if edit.is_added:
            spell_out(edit, self.end.signature)
        if not self.is_runtime and edit.sink.target <= kernels.newest_opset():
            yield from self._missing_kernel(edit, is_changed)

    def _invalid(self, edit: OnnxEdit) -> Finding | None:
        signature, start = self.end.signature, self.route.start or self.end
        if Traits.of(signature).deprecated and self.end is not start:
            when = opset_name(signature.dialect, self.end.since)
            message = f"it is deprecated in {when}, and onnx rejects it there"
            return Finding("fails", "missing-operator", message)
        if misfit := signatures.misfit(edit.node, signature):
            return Finding("fails", "changed-signature", f"in {self.where}, {misfit}")
        return signatures.unsupported_type(edit, start.signature, signature, self.where)

    def _missing_kernel(self, edit: OnnxEdit, is_changed: bool) -> Iterator[Mismatch]:
        """An opset names no runtime, but a migration must not lose the kernel that ran a node."""
        dialect, op = self.route.dialect, edit.node.op
        runs = kernels.runs(edit, self.end.since) if is_changed else edit.had_kernel
        if runs:
            return
        if kernels.expands(dialect, op, self.goal):
            if self.opset != self.goal and kernels.body_loses_a_kernel(edit, self.opset, self.goal):
                message = f"onnxruntime lacks a kernel that it needs in {self.where}, for this type"
                yield Finding("fails", "missing-kernel", message, why="It runs the original.")
            return
        when = opset_name(dialect, self.end.since)
        message = f"onnxruntime has no CPU kernel for its form of {when}, with these types"
        if edit.sink.must_run or kernels.expands(dialect, op, self.opset):
            finding = Finding("fails", "missing-kernel", message, why="It runs the original.")
            yield self.route.without_kernel(edit, finding) or finding
        else:
            yield Finding("warning", "missing-kernel", message)
