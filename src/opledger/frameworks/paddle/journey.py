"""Everything that stands between one program and one target, node by node."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from opledger.analysis.coverage import coverage_finding
from opledger.analysis.findings import Finding
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Node
from opledger.analysis.rulings import Ruling, finding_for, rulings_for
from opledger.analysis.target import Target
from opledger.frameworks.paddle.checkpoints import declared_changes
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM, PaddleProgram, names_of
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.settings import settings_of
from opledger.frameworks.paddle.signatures.explanations import Problem
from opledger.frameworks.paddle.signatures.operator import SignatureCheck


@dataclass(frozen=True)
class _Operator:
    rulings: Sequence[Ruling]
    explained: frozenset[str]
    """Attributes and ports on which a rule has the last word."""
    findings: Sequence[Finding]
    """Those that hold for every node."""
    signatures: SignatureCheck | None


class Journey:
    """The target is a release of Paddle, or a consumer: another program that reads its models."""

    def __init__(
        self, program: PaddleProgram, graph: OperatorGraph, origin: Origin, target: Target
    ) -> None:
        self.program, self.graph, self.origin, self.target = program, graph, origin, target
        self.to_consumer = target.timeline.registry != "paddle"
        self.reader = target.reader("paddle") or target.own_reader
        self._operators: dict[str, _Operator] = {}

    @cached_property
    def tests(self) -> Mapping[str, Callable[[NodeView], Answer]]:
        from opledger.frameworks.paddle.rewrites import TESTS

        return TESTS

    def view(self, node: Node) -> NodeView:
        sources = self.origin.described_by
        return NodeView(node, self.program, self.graph, sources, self.target, tests=self.tests)

    def wrong_format(self) -> Finding | None:
        if self.to_consumer:
            readable = self.program.dialect in self.reader.dialects
        else:
            readable = self.program.dialect != PIR or self.reader.format_version is not None
            if PROGRAM not in self.target.dialects:  # known from its sources alone
                readable |= (self.target.timeline.compare(self.target.name, "3.0.0a0") or 0) >= 0
        if readable:
            return None
        return Finding(
            "fails",
            "format",
            f"this is a PIR model, and {self.target} reads only ProgramDesc",
            basis="file",
            hint="Export it again with FLAGS_enable_pir_api=0, which saves a .pdmodel.",
        )

    def about_the_model(self) -> Iterator[Finding]:
        if not self.to_consumer:
            yield from self.origin.doubts(self.program)
            if self.target.measured_on and self.program.dialect not in self.target.dialects:
                message = f"the ledger has no {self.program.dialect} signatures for {self.target}"
                yield Finding("unknown", "unknown-target", message, basis="release")
            return
        yield from self._changed_behaviour()
        if gap := self.target.profile.not_covered:
            message = f"the profile of {self.target} does not cover: {gap}"
            yield Finding("warning", "not-covered", message, basis="release")

    def _changed_behaviour(self) -> Iterator[Finding]:
        """A consumer was compared with one release. The model must compute the same on that."""
        if not (name := self.reader.compared_with):
            return
        if not self.origin.candidates:
            yield from self.origin.doubts(self.program)
            return
        reference = self.origin.candidates[0].timeline.point(name)
        for found in Journey(self.program, self.graph, self.origin, reference).findings():
            if found.severity in ("differs", "unknown") and found.basis != "signature":
                yield replace(
                    found,
                    severity="unknown",
                    why=f"{self.target} was compared with {reference}, where this may differ.",
                    hint=found.hint or f"Migrate it to {reference.ref} first.",
                    fix=None,
                )

    def findings(self) -> Iterator[Finding]:
        if wrong := self.wrong_format():
            yield wrong
            return
        yield from self.about_the_model()
        for node in self.program.nodes():
            view = self.view(node)
            ruled = [finding_for(view, *match) for match in self.matches(view)]
            yield from filter(None, ruled)
            yield from self.declared(node)
            yield from self._untried(view)
            # A rule that applies knows more about the node than its signatures do.
            settled = any(finding and finding.severity in ("fails", "differs") for finding in ruled)
            for problem in self.problems(view):
                retypes = problem.kind == "attribute-type" and problem.remedy
                if problem.severity and (retypes or not settled):
                    yield problem.finding(node.op, node.id)

    def _untried(self, view: NodeView) -> Iterator[Finding]:
        node = view.node
        listed = self.target.signature(node.op, node.dialect)
        if listed and (trials := self.target.trials(node.op, node.dialect)):
            rules = [ruling.rule for ruling, answer in self.matches(view) if answer]
            settled = {name for rule in rules for name in rule.explains}
            settings = settings_of(node, self._weights)
            if found := coverage_finding(node, settings, trials, self.target, settled):
                yield found

    @cached_property
    def _weights(self) -> set[str]:
        return self.program.persistables()

    def rulings(self, op: str) -> Sequence[Ruling]:
        return self._operator(op).rulings

    def matches(self, view: NodeView) -> list[tuple[Ruling, Answer]]:
        """The rules that apply to the node, or may."""
        answers = ((ruling, view.meets(ruling.rule)) for ruling in self.rulings(view.node.op))
        return [(ruling, answer) for ruling, answer in answers if answer is not False]

    def declared(self, node: Node) -> list[Finding]:
        return [replace(found, nodes=(node.id,)) for found in self._operator(node.op).findings]

    def problems(self, view: NodeView) -> list[Problem]:
        operator = self._operator(view.node.op)
        found = operator.signatures.problems(view) if operator.signatures else []
        return [
            problem
            for problem in found
            if problem.name not in operator.explained or problem.kind == "attribute-type"
        ]

    def _operator(self, op: str) -> _Operator:
        if op not in self._operators:
            self._operators[op] = self._for_consumer(op) if self.to_consumer else self._study(op)
        return self._operators[op]

    def _study(self, op: str) -> _Operator:
        dialect, stamps = self.program.dialect, self.program.stamps
        stamp = None if stamps is None else stamps.get(op, 0)
        by_rule = {
            ruling.rule.name: ruling
            for name in names_of(op, dialect)
            for ruling in rulings_for(name, dialect, self.origin.candidates, self.target, stamp)
        }
        rulings = list(by_rule.values())
        explained = frozenset(
            ruling.rule.aliases.get(dialect, {}).get(name, name)
            for ruling in rulings
            if not ruling.rule.engine
            for name in ruling.rule.explains
        )
        findings = list(declared_changes(op, dialect, stamp, self.origin, self.target))
        check = SignatureCheck(self.program, op, self.origin, self.target)
        return _Operator(rulings, explained, findings, check)

    def _for_consumer(self, op: str) -> _Operator:
        signature = self.target.signature(op, self.program.dialect)
        findings = []
        if signature is None:
            message = f"{self.target} does not support it"
            findings.append(Finding("fails", "missing-operator", message, op=op))
        rulings = rulings_for(op, self.program.dialect, (), self.target)
        return _Operator(rulings, frozenset(), findings, None)
