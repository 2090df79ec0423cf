"""Rewriting a copy of a program: first by its rules, then to fit the target's signatures."""

from collections.abc import Container, Sequence
from dataclasses import replace

from opledger.analysis.edit import CannotRewrite, describe
from opledger.analysis.findings import Finding
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import Answer
from opledger.analysis.program import Node
from opledger.analysis.rulings import Ruling, finding_for
from opledger.analysis.target import Target
from opledger.domain.receipts import Rewrite
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.journey import Journey
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.rewrites import REWRITES


class Rewriter:
    def __init__(
        self, program: PaddleProgram, origin: Origin, target: Target, allow_lossy: bool
    ) -> None:
        self.program = program.copy()
        self.journey = Journey(self.program, OperatorGraph.of(self.program), origin, target)
        # New nodes are written to the target's own signatures.
        self._arrived = Journey(
            self.program, self.journey.graph, Origin([target], [target]), target
        )
        self.allow_lossy = allow_lossy
        self.rewrites: list[Rewrite] = []
        self.blockers: list[Finding] = []

    def run(self, only: Container[str] | None = None) -> None:
        """Edit `program`. If that leaves any blockers, the program is of no further use.

        `only` names the nodes of a rehearsal, which leaves out the others.
        """
        journey, blocks = self.journey, list(self.program.root.walk())
        chosen = {
            block: [node for node in block.nodes if only is None or node.id in only]
            for block in blocks
        }
        self.blockers += [finding for finding in journey.about_the_model() if finding.blocks]
        # Conditions look at neighbouring nodes, so all are asked before any node is edited.
        matches = {
            node: journey.matches(journey.view(node)) for nodes in chosen.values() for node in nodes
        }
        stuck: set[Node] = set()
        for block in blocks:
            edited = []
            for node in chosen[block]:
                count = len(self.blockers)
                edited += self._follow_rules(node, matches[node])
                if len(self.blockers) > count:
                    stuck.add(node)
            block.nodes = edited
        for block in blocks:
            for node in block.nodes:
                self._fit_signature(node, is_new=node not in matches, is_stuck=node in stuck)

    def _edit(self, node: Node) -> PaddleEdit:
        journey = self.journey
        sources = journey.origin.described_by
        return PaddleEdit(
            node, self.program, journey.graph, sources, journey.target, tests=journey.tests
        )

    def _follow_rules(self, node: Node, matches: Sequence[tuple[Ruling, Answer]]) -> list[Node]:
        op, declared = node.op, self.journey.declared(node)
        if not matches:
            self.blockers += declared
            return [node]
        edit, first = self._edit(node), {ruling.rule.name: answer for ruling, answer in matches}
        followed: list[Ruling] = []
        for ruling in self.journey.rulings(op):
            asked_again = node.edited and not edit.removed
            applies = edit.meets(ruling.rule) if asked_again else first.get(ruling.rule.name, False)
            if applies is False or ruling.rule.engine:
                continue
            if not edit.removed:
                self._follow(edit, op, ruling, applies)
                followed.append(ruling)
            elif (finding := finding_for(edit, ruling, applies)) and not finding.fix:
                # What took the node's place knows nothing of a change that has no rewrite.
                self.blockers.append(finding)
        if not (self.journey.to_consumer and (edit.removed or node.op != op)):
            self.blockers += declared
        if not self.journey.to_consumer:
            for made in edit.result():
                if made is not node or made.op != op:
                    self._vet(made, node, followed)
        return edit.result()

    def _vet(self, made: Node, original: Node, followed: Sequence[Ruling]) -> None:
        """A rewrite allows for its own rule, but not for others on the operators that it uses."""
        view, known = self.journey.view(made), [ruling.steps for ruling in followed]
        found = [
            finding_for(view, ruling, applies)
            for ruling, applies in self.journey.matches(view)
            if not (ruling.steps and ruling.steps in known)
        ]
        why = "A rewrite would put this operator into the model."
        self.blockers += [
            replace(finding, why=why, fix=None, nodes=(original.id,))
            for finding in (*found, *self.journey.declared(made))
            if finding and finding.blocks
        ]

    def _follow(self, edit: PaddleEdit, op: str, ruling: Ruling, applies: Answer) -> None:
        rule, finding = ruling.rule, finding_for(edit, ruling, applies)
        if finding and not (finding.fix == "lossless" or (finding.fix and self.allow_lossy)):
            self.blockers.append(finding)
            return
        if not finding and (ruling.doubt or not applies or (rule.lossy and not self.allow_lossy)):
            return
        edit.aliases, edit.direction = rule.aliases.get(edit.node.dialect, {}), ruling.direction
        try:
            actions = [describe(step) for step in ruling.steps if edit.apply(step, REWRITES)]
        except CannotRewrite as error:
            finding = finding or Finding(
                "unknown", "changed-behaviour", rule.summary, op, basis="rule", rule=rule.name
            )
            why = f"It cannot be rewritten: {error.message}."
            self.blockers.append(replace(finding, why=why, fix=None, nodes=(edit.node.id,)))
            return
        if actions:
            action = "; ".join(actions)
            self.rewrites.append(Rewrite(op=op, action=action, rule=rule.name, lossy=rule.lossy))
        elif finding:
            self.blockers.append(replace(finding, fix=None))

    def _fit_signature(self, node: Node, is_new: bool, is_stuck: bool) -> None:
        edit = self._edit(node)
        for problem in (self._arrived if is_new else self.journey).problems(edit):
            remedy = problem.remedy
            if remedy and (remedy.loss is None or self.allow_lossy):
                try:
                    remedy.apply(edit)
                except CannotRewrite as error:
                    problem = replace(problem, remedy=None, why=f"{error.message}.")
                else:
                    lossy = remedy.loss is not None
                    self.rewrites.append(Rewrite(op=node.op, action=remedy.action, lossy=lossy))
                    continue
            if problem.severity != "warning" and not is_stuck:
                self.blockers.append(problem.finding(node.op, node.id.partition("+")[0]))
