"""How one node was converted, kept so that the nodes like it need no converter."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from onnx import NodeProto

from opledger.analysis.converter import Outcome
from opledger.frameworks.onnx.edit import OnnxEdit, Sink
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN
from opledger.frameworks.onnx.formats.protos import has_subgraphs
from opledger.frameworks.onnx.functions import Names
from opledger.frameworks.onnx.inference.scope import OutputFacts, Scope, Situation
from opledger.frameworks.onnx.routes import OnnxRoute
from opledger.frameworks.onnx.signatures import schema_of


class KeptNodes(NamedTuple):
    """Alike nodes that arrived in the result. The edit is that of the first."""

    route: OnnxRoute
    edit: OnnxEdit
    ids: list[str]
    """Empty for nodes that a rewrite made."""


@dataclass(frozen=True)
class NodeDecision:
    first: NodeProto
    outcome: Outcome
    nodes: Sequence[NodeProto] | None
    """What took its place. None if it stayed as it was."""
    results: OutputFacts | None
    """None for a Constant, whose result is its own."""
    kept: Sequence[KeptNodes]
    refusals: frozenset[str]

    @classmethod
    def of(
        cls,
        node: NodeProto,
        situation: Situation,
        scope: Scope,
        outcome: Outcome,
        nodes: Sequence[NodeProto],
        kept: Sequence[KeptNodes],
        refusals: frozenset[str],
    ) -> "NodeDecision | None":
        """None unless it holds for every node in the same situation."""
        is_same = len(nodes) == 1 and nodes[0] is node
        if node.op_type == "Constant":
            return cls(node, outcome, None, None, kept, refusals) if is_same else None
        results = scope.results(node, situation)
        is_dequantised = not scope.dequantised.keys().isdisjoint(node.output)
        if results is None or any(map(has_subgraphs, nodes)) or (is_dequantised and not is_same):
            return None
        own = [each for each in kept if each.ids]
        return cls(node, outcome, None if is_same else nodes, results, own, refusals)

    def repeat(
        self, node: NodeProto, id: str, situation: Situation, sink: Sink
    ) -> Sequence[NodeProto]:
        """The nodes that take this one's place. The scope learns their results."""
        scope = sink.scope
        if self.results is None:
            scope.infer(node, schema_of(DEFAULT_DOMAIN, node.op_type, 1), situation=situation)
        else:
            scope.note_reader(node)
            scope.adopt(node, situation, self.results)
        if node.op_type == "DequantizeLinear" and self.first.output[0] in scope.dequantised:
            scope.dequantised[node.output[0]] = scope.dequantised[self.first.output[0]]
        for each in self.kept:
            each.ids.append(id)
        return (node,) if self.nodes is None else list(self._renamed(self.nodes, node, sink))

    def _renamed(
        self, nodes: Sequence[NodeProto], node: NodeProto, sink: Sink
    ) -> Iterator[NodeProto]:
        first = self.first
        names = dict(zip((*first.input, *first.output), (*node.input, *node.output), strict=True))
        names[""] = ""
        for old in nodes:
            # The node itself, if it was edited in place, keeps its own documentation.
            is_itself = old.name == first.name
            new = NodeProto()
            new.CopyFrom(node if is_itself else old)
            if is_itself:
                new.op_type, new.domain = old.op_type, old.domain
                new.ClearField("attribute")
                new.attribute.extend(old.attribute)
            else:
                new.name = sink.fresh(Names.hint_of(old.name))
            for name in (*old.input, *old.output):
                if name not in names:
                    names[name] = sink.fresh(Names.hint_of(name))
            new.input[:] = [names[name] for name in old.input]
            new.output[:] = [names[name] for name in old.output]
            yield new

    def outcome_for(self, id: str) -> Outcome:
        outcome = self.outcome
        if not outcome.findings:
            return outcome
        findings, blockers, unknowns = (
            [replace(each, nodes=(id,)) for each in found]
            for found in (outcome.findings, outcome.blockers, outcome.unknowns)
        )
        return replace(outcome, id=id, findings=findings, blockers=blockers, unknowns=unknowns)
