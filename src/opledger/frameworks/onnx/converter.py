"""Takes every node of a model to the target's opsets, in order, and says what stood in the way."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.findings import Finding
from opledger.frameworks.onnx import kernels
from opledger.frameworks.onnx.edit import as_proto
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, dialect_of, opset_name
from opledger.frameworks.onnx.formats.protos import (
    all_graphs,
    all_nodes,
    reads,
    replace_all,
    subgraphs,
)
from opledger.frameworks.onnx.formats.reader import importers
from opledger.frameworks.onnx.formats.reader import opsets as declared_opsets
from opledger.frameworks.onnx.functions import Names, definition, expand
from opledger.frameworks.onnx.history import History, Opset, Revision
from opledger.frameworks.onnx.inference import control_flow
from opledger.frameworks.onnx.inference.scope import Scope
from opledger.frameworks.onnx.journey import Edited, Journey, Obstacle, schema_of
from opledger.frameworks.onnx.program import OnnxProgram, labelled_subgraphs

Opsets = Mapping[str, int]
"""By dialect."""

MAX_REWRITE_DEPTH = 24
"""Rewrites add nodes that need rewrites of their own. Rules that go round in a circle stop here."""


@dataclass
class Conversion:
    """Local functions are inlined, since their types and attributes are only known at each call."""

    program: OnnxProgram
    history: History
    target: Opset
    upgrade: bool = True
    """Whether to raise an older default opset to the target's. Other domains are only lowered."""
    allow_lossy: bool = False
    findings: list[Finding] = field(default_factory=list)
    edits: list[tuple[str, str, Edited]] = field(default_factory=list)
    """The node's id, its operator, and the edit."""
    adds_nodes: bool = False
    """Whether a rewrite has added any but constants."""

    def __post_init__(self) -> None:
        source = self.program.model.proto
        self.names = Names(source)
        self.used = {name for node in all_nodes(source) for name in node.input}
        self.used.update(value.name for graph in all_graphs(source) for value in graph.output)
        self.goals = self._goals(source)
        self.proto = ModelProto()
        self.proto.CopyFrom(source)
        graph = self.proto.graph
        if source.ir_version < 4:  # then a weight had to be listed as an input, but was none
            weights = {tensor.name for tensor in graph.initializer}
            replace_all(graph.input, (value for value in graph.input if value.name not in weights))
        self.scope = Scope(graph)
        Stream(self, self.scope, self.program.opsets, "").convert(graph)

    @property
    def blocked(self) -> bool:
        return any(finding.blocks for finding in self.findings)

    def _goals(self, source: ModelProto) -> dict[str, int]:
        goals: dict[str, int] = {}
        for owner in importers(source):
            for dialect, version in declared_opsets(owner).items():
                if dialect in self.history.newest.domains:
                    version = min(version, self.target.domains.get(dialect, 0))
                goals.setdefault(dialect, version)
        if self.upgrade and DEFAULT_DOMAIN in goals:
            goals[DEFAULT_DOMAIN] = self.target.number
        return goals


@dataclass(frozen=True)
class Stream:
    """Converted nodes, on their way into one graph."""

    conversion: Conversion
    scope: Scope
    opsets: Opsets
    """Those in which arriving nodes are written."""
    prefix: str | None
    """Of the ids of the model's own nodes. None for nodes that a rewrite made."""
    nodes: list[NodeProto] = field(default_factory=list)
    must_run: bool = False
    """Whether the runtime had a kernel for the node that these replace."""
    depth: int = 0

    def convert(self, graph: GraphProto) -> None:
        self._receive(graph.node)
        replace_all(graph.node, self.nodes)

    @property
    def target(self) -> int:
        return self.conversion.goals.get(DEFAULT_DOMAIN, self.conversion.target.number)

    def fresh(self, hint: str) -> str:
        return self.conversion.names.fresh(hint)

    def is_used(self, name: str) -> bool:
        return name in self.conversion.used

    def add(self, node: NodeProto, opset: int) -> None:
        replace(self, opsets={**self.opsets, dialect_of(node.domain): opset})._receive([node])

    def add_initializer(self, tensor: TensorProto) -> None:
        self.conversion.proto.graph.initializer.append(tensor)

    def inline(self, node: NodeProto, opset: int) -> None:
        if any(subgraphs(node)):
            # The definition would embed the subgraph, which is already in the target's opset.
            raise CannotRewrite("an operator with a subgraph cannot be inlined")
        schema = schema_of(dialect_of(node.domain), node.op_type, opset)
        types = [self.scope.type(name) for name in node.input]
        if any(name and not type for name, type in zip(node.input, types, strict=True)):
            raise CannotRewrite("the model does not fix the types of its inputs")
        function = definition(schema, node, types) if schema else None
        if function is None:
            raise CannotRewrite("onnx gives no definition of it in other operators")
        replace(self, opsets=declared_opsets(function))._receive(self._body(function, node))

    def _body(self, function: FunctionProto, call: NodeProto) -> list[NodeProto]:
        body = expand(function, call, self.fresh)
        self.conversion.used.update(name for inner in body for name in reads(inner))
        return body

    def _receive(self, nodes: Iterable[NodeProto]) -> None:
        for index, node in enumerate(nodes):
            id = None if self.prefix is None else f"{self.prefix}{index}"
            try:
                self._convert_node(node, id)
            except Obstacle as obstacle:
                if id is None:
                    why = f" ({obstacle.why.removesuffix('.')})" if obstacle.why else ""
                    own = f"it would need {node.op_type}: {obstacle.message}{why}"
                    obstacle.root = obstacle.root or own
                    raise
                self.conversion.findings.append(_finding(obstacle, node, id))

    def _convert_node(self, node: NodeProto, id: str | None) -> None:
        conversion = self.conversion
        if function := conversion.program.functions.called_by(node):
            opsets = {**self.opsets, **declared_opsets(function)}
            replace(self, opsets=opsets, prefix=id and f"{id}/")._receive(
                self._body(function, node)
            )
            return
        dialect = dialect_of(node.domain)
        opset = self.opsets.get(dialect)
        start = conversion.history.revision(dialect, node.op_type, opset or 0)
        self._trace_misinferred_sizes(node, id)
        if any(subgraphs(node)):
            node = self._with_converted_subgraphs(node, id)
        else:
            self.scope.infer(node, schema_of(dialect, node.op_type, opset) if opset else None)
        if start is None:
            self._pass_through(node, dialect, opset)
        elif id is None and (folded := self._as_constant(node)):
            self.add(folded, max(self.target, 9))
        else:
            conversion.adds_nodes |= id is None and node.op_type != "Constant"
            self._travel(node, start, id)

    def _trace_misinferred_sizes(self, node: NodeProto, id: str | None) -> None:
        """onnxruntime replaces a Shape by what onnx infers, so no rewrite may measure these."""
        misinferred = self.scope.misinferred
        if misinferred and not misinferred.isdisjoint(reads(node)):
            if id is None and node.op_type in ("Shape", "Size"):
                message = "onnx and onnxruntime may disagree on the sizes of its input"
                raise Obstacle("unknown", "changed-behaviour", message)
            misinferred.update(filter(None, node.output))
            misinferred.update(value.name for graph in subgraphs(node) for value in graph.input)

    def _travel(self, node: NodeProto, start: Revision, id: str | None) -> None:
        conversion, dialect = self.conversion, dialect_of(node.domain)
        if self.depth > MAX_REWRITE_DEPTH:
            raise Obstacle("unknown", "changed-behaviour", "its rules rewrite it without end")
        goal = conversion.goals.get(dialect, conversion.target.domains.get(dialect, 0))
        journey = Journey(
            conversion.history, conversion.program, self, node, start, goal, conversion.allow_lossy
        )
        ran = journey.has_kernel(start)
        must_run = ran or self.must_run
        journey.sink = replace(self, prefix=None, must_run=must_run, depth=self.depth + 1)
        end = journey.travel()
        if (
            end
            and self.target <= kernels.newest_opset()
            and not (ran if end is start else journey.has_kernel(end))
            and not _expands(node, dialect, goal)
        ):
            ran_before = must_run or _expands(node, dialect, self.opsets[dialect])
            if ran_before and journey.lower(end):
                end = None
            else:
                self._report_missing_kernel(node, end, ran_before, id)
        if end:
            self.nodes.append(as_proto(journey.node))
        if id is not None:
            conversion.edits += [(id, node.op_type, edit) for edit in journey.edits]

    def _report_missing_kernel(
        self, node: NodeProto, end: Revision, ran_before: bool, id: str | None
    ) -> None:
        where = opset_name(end.signature.dialect, end.since)
        message = f"onnxruntime has no CPU kernel for its form of {where}, with these types"
        if ran_before:
            raise Obstacle("fails", "missing-kernel", message, "It runs the original.")
        if id is not None:
            warning = Obstacle("warning", "missing-kernel", message)
            self.conversion.findings.append(_finding(warning, node, id))

    def _pass_through(self, node: NodeProto, dialect: str, opset: int | None) -> None:
        """An operator that the ledger lacks stays as it is, if a rule vouches for it."""
        history = self.conversion.history
        if opset is None:
            raise Obstacle("fails", "invalid-node", f"the model declares no opset for {dialect}")
        if history.revisions(dialect, node.op_type):
            message = f"it is newer than {opset_name(dialect, opset)}, which the model declares"
            raise Obstacle("fails", "invalid-node", message)
        rules = history.timeline.rules(node.op_type, dialect)
        if not rules or any(rule.effect != "same" or rule.when or rule.unless for rule in rules):
            raise Obstacle(
                "unknown",
                "custom-operator",
                f"it is a custom operator of domain {dialect}, which the ledger does not know",
                "If the target runs it unchanged, add a rule for it with the effect `same`.",
            )
        if dialect not in history.newest.domains and opset != self.conversion.goals[dialect]:
            message = f"the model and its functions declare different opsets of {dialect}"
            raise Obstacle("unknown", "custom-operator", message)
        self.nodes.append(node)

    def _as_constant(self, node: NodeProto) -> NodeProto | None:
        """What a rewrite computes from constants need not be computed at run time."""
        if node.op_type in ("Constant", "Identity") or len(node.output) != 1:
            return None
        value = self.scope.constant(node.output[0])
        if value is None:
            return None
        return helper.make_node("Constant", [], node.output, value=numpy_helper.from_array(value))

    def _with_converted_subgraphs(self, original: NodeProto, id: str | None) -> NodeProto:
        node = NodeProto()
        node.CopyFrom(original)
        standard = dialect_of(node.domain) == DEFAULT_DOMAIN
        inputs = [self.scope.type(name) for name in node.input]
        passed = control_flow.body_inputs(node, inputs) if standard else []
        results = []
        for label, graph in labelled_subgraphs(node):
            scope = Scope(graph, self.scope)
            for value, type in zip(graph.input, passed, strict=False):
                scope.learn(value.name, type)
            self.conversion.used.update(value.name for value in graph.output)
            self.conversion.used.update(name for inner in graph.node for name in reads(inner))
            replace(self, scope=scope, prefix=id and f"{id}/{label}/", nodes=[]).convert(graph)
            doubtful = any(map(scope.doubtful_sizes, control_flow.stacked_outputs(node, graph)))
            if doubtful or any(value.name in scope.misinferred for value in graph.output):
                scope.misinferred.update(filter(None, node.output))
            results.append([scope.type(value.name) for value in graph.output])
            is_lowered = standard and self.target < self.opsets.get(DEFAULT_DOMAIN, 0)
            if is_lowered and not control_flow.declare_ranks(node, graph, inputs, results[-1]):
                message = "the ranks of its body's outputs are not declared, and cannot be inferred"
                raise Obstacle("unknown", "changed-signature", message, "onnxruntime needs them.")
        found = list(control_flow.outputs(node, inputs, results)) if standard else []
        for index, name in enumerate(node.output):
            if name:
                self.scope.learn(name, found[index] if index < len(found) else None)
        return node


def _expands(node: NodeProto, dialect: str, opset: int) -> bool:
    schema = schema_of(dialect, node.op_type, opset)
    return schema is not None and kernels.expands(schema.domain, schema.name, opset)


def _finding(obstacle: Obstacle, node: NodeProto, id: str) -> Finding:
    return Finding(
        obstacle.severity,
        obstacle.kind,
        obstacle.message,
        op=node.op_type,
        basis=obstacle.basis,
        rule=obstacle.rule,
        why=obstacle.why,
        nodes=(id,),
    )
