"""Puts every node of a model through the converter, in order, inferring types on the way."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property

from onnx import FunctionProto, GraphProto, ModelProto, NodeProto, TensorProto, helper, numpy_helper

from opledger.analysis.converter import Converter, Outcome
from opledger.analysis.edit import CannotRewrite
from opledger.analysis.findings import Finding
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.program import Node
from opledger.analysis.progress import progress_of
from opledger.analysis.target import Target
from opledger.domain.coverage import NodeSettings
from opledger.domain.receipts import Rewrite
from opledger.frameworks.onnx import kernels, signatures
from opledger.frameworks.onnx.decisions import KeptNodes, NodeDecision
from opledger.frameworks.onnx.edit import GraphRewrite, OnnxEdit, ScopedBlock, as_proto
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, dialect_of, opset_name
from opledger.frameworks.onnx.formats.protos import (
    has_subgraphs,
    reads,
    replace_all,
    subgraphs,
)
from opledger.frameworks.onnx.formats.reader import importers
from opledger.frameworks.onnx.formats.reader import opsets as declared_opsets
from opledger.frameworks.onnx.functions import Names, definition, expand
from opledger.frameworks.onnx.history import History, Opset
from opledger.frameworks.onnx.inference import contributed, control_flow
from opledger.frameworks.onnx.inference.scope import Scope, Situation
from opledger.frameworks.onnx.program import OnnxProgram, as_node, labelled_subgraphs
from opledger.frameworks.onnx.rewrites import REWRITES, TESTS
from opledger.frameworks.onnx.routes import OnnxRoute, OnnxRoutes
from opledger.frameworks.onnx.signatures import schema_of

Opsets = Mapping[str, int]
"""By dialect."""

_NO_GRAPH = OperatorGraph()
_MOST_NODES_WALKED_QUICKLY = 10_000
_NODES_A_STEP = 500


class WalkStopped(Exception):
    """A walk that `stops_early` met a node that cannot reach the target."""

    def __init__(self, walk: "ModelWalk") -> None:
        self.walk = walk


@dataclass
class ModelWalk:
    """A copy of the model with its nodes converted. Constructing it does the conversion.

    Local functions are inlined, since their types and attributes are only known at each call.
    """

    program: OnnxProgram
    history: History
    target: Target
    opset: int | None = None
    """The result's default opset. If None, it is only lowered, as other domains always are."""
    allow_lossy: bool = False
    allow_unknown: bool = False
    stops_early: bool = False
    findings: list[Finding] = field(default_factory=list)
    blockers: list[Finding] = field(default_factory=list)
    unknowns: list[Finding] = field(default_factory=list)
    rewrites: list[Rewrite] = field(default_factory=list)
    is_cosmetic: bool = True
    """Whether every node would have meant the same without its edits."""
    adds_nodes: bool = False
    """Whether a rewrite has added any but constants."""
    refused_operators: list[frozenset[str]] = field(default_factory=list)
    """For each stuck node, the operators of it and its rewrites that the target did not cover."""
    kept: list[KeptNodes] = field(default_factory=list)
    """The nodes that arrived. Only for an opset, since a runtime was asked on the way."""

    def __post_init__(self) -> None:
        source = self.program.model.proto
        self.limits = Opset.of(self.target)
        self.converter = Converter(
            self.target, allow_lossy=self.allow_lossy, allow_unknown=self.allow_unknown
        )
        self.routes = OnnxRoutes(self.history, self.target, self.limits)
        self.refusals: set[str] = set()
        self.decisions: dict[Hashable, NodeDecision] = {}
        self.constant_readers: dict[str, str] = {}
        """The operator that reads each constant in the result so far. Empty for several."""
        self.names = Names(self.program.names)
        self.used = set(self.program.read_values)
        self.goals = self._goals(source)
        self.proto = ModelProto()
        self.proto.CopyFrom(source)
        graph = self.proto.graph
        if source.ir_version < 4:  # then a weight had to be listed as an input, but was none
            weights = {tensor.name for tensor in graph.initializer}
            replace_all(graph.input, (value for value in graph.input if value.name not in weights))
        self.scope = Scope(graph, opset=self.goals.get(DEFAULT_DOMAIN, 0))
        is_long = len(graph.node) > _MOST_NODES_WALKED_QUICKLY
        with progress_of(f"Trying {self.target}", len(graph.node), is_long=is_long) as advance:
            Stream(self, self.scope, self.program.opsets, "").convert(graph, advance)

    @property
    def is_stuck(self) -> bool:
        return any(blocker.fix is None for blocker in self.blockers)

    @cached_property
    def distinct_nodes(self) -> list[tuple[OnnxRoute, OnnxEdit, NodeSettings]]:
        """Of `kept`, one for each version of an operator with the same settings."""
        found = {}
        for route, edit, _ in self.kept:
            settings = route.settings(edit)
            key = route, *(frozenset(s.items()) for s in (settings.required, settings.details))
            found[key] = route, edit, settings
        return list(found.values())

    def block(self, finding: Finding) -> None:
        """For a finding about the model as a whole."""
        self.findings.append(finding)
        self.blockers.append(finding)

    def record(self, outcome: Outcome) -> None:
        self.findings += outcome.findings
        self.blockers += outcome.blockers
        self.unknowns += outcome.unknowns
        self.rewrites += outcome.rewrites
        self.is_cosmetic &= outcome.is_cosmetic
        if outcome.is_stuck:
            self.refused_operators.append(frozenset(self.refusals))
            if self.stops_early:
                raise WalkStopped(self)
        self.refusals.clear()

    def _goals(self, source: ModelProto) -> dict[str, int]:
        goals: dict[str, int] = {}
        in_use = self.program.dialects
        for owner in importers(source):
            for dialect, version in declared_opsets(owner).items():
                if dialect in self.history.newest.domains:
                    version = min(version, self.limits.domains.get(dialect, 0))
                elif version > self.limits.domains.get(dialect, version) and dialect not in in_use:
                    version = 0  # a runtime limits its own domains, even where no node has them
                goals.setdefault(dialect, version)
        if self.opset and DEFAULT_DOMAIN in goals:
            goals[DEFAULT_DOMAIN] = self.opset
        return goals


@dataclass(frozen=True)
class Stream:
    """The Sink of one graph: converts each node that it receives, and collects the results."""

    walk: ModelWalk
    scope: Scope
    opsets: Opsets
    """Those in which arriving nodes are written."""
    prefix: str | None
    """Of the ids of the model's own nodes. None for nodes that a rewrite made."""
    nodes: list[NodeProto] = field(default_factory=list)
    must_run: bool = False
    """Whether the runtime had a kernel for the node that these replace."""
    work_arounds: tuple[tuple[str, GraphRewrite], ...] = ()
    """Those that are making these nodes, each with the operator that it replaces."""

    def convert(self, graph: GraphProto, advance: Callable[[int], object] = int) -> None:
        nodes = graph.node[:]
        for start in range(0, len(nodes), _NODES_A_STEP):
            self._receive(batch := nodes[start : start + _NODES_A_STEP], start)
            advance(len(batch))
        replace_all(graph.node, self.nodes)

    @property
    def target(self) -> int:
        """The result's opset of the default domain."""
        return self.walk.goals.get(DEFAULT_DOMAIN, self.walk.limits.number)

    def fresh(self, hint: str) -> str:
        return self.walk.names.fresh(hint)

    def is_used(self, name: str) -> bool:
        return name in self.walk.used

    def is_external(self, name: str) -> bool:
        return name in self.walk.program.model.weights.external

    def note_refusal(self, op: str) -> None:
        self.walk.refusals.add(op)

    @contextmanager
    def trial(self, node: Node, rewrite: GraphRewrite) -> Iterator["Stream"]:
        """A sink whose nodes are only kept if nothing is raised, and nothing is left unknown."""
        walk = self.walk
        trial = replace(self, nodes=[], work_arounds=(*self.work_arounds, (node.op, rewrite)))
        before = walk.converter.allow_unknown, walk.adds_nodes, len(walk.rewrites)
        walk.converter.allow_unknown = False
        try:
            with self.scope.restored_on_error(node.writes()):
                yield trial
        except Exception:
            walk.adds_nodes, walk.rewrites[before[2] :] = before[1], []
            raise
        finally:
            walk.converter.allow_unknown = before[0]
        self.nodes.extend(trial.nodes)

    def add(self, node: NodeProto, opset: int) -> None:
        replace(self, opsets={**self.opsets, dialect_of(node.domain): opset})._receive([node])

    def add_initializer(self, tensor: TensorProto) -> None:
        self.scope.particulars += 1
        self.walk.proto.graph.initializer.append(tensor)

    def load(self, stub: TensorProto) -> TensorProto:
        return self.walk.program.model.weights.load(stub)

    def inline(self, node: NodeProto, opset: int) -> None:
        if has_subgraphs(node):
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
        self.walk.used.update(name for inner in body for name in reads(inner))
        return body

    def _receive(self, nodes: Iterable[NodeProto], first_index: int = 0) -> None:
        for index, node in enumerate(nodes, first_index):
            id = None if self.prefix is None else f"{self.prefix}{index}"
            result = self._decide(node, id) if id else self._convert_node(self._named(node), None)
            if isinstance(result, Finding):
                finding, result = result, Outcome(node.op_type, id or "")
                result.report(finding)
            if result and id is None:
                result.require_success()
                self.walk.unknowns += [replace(each, nodes=()) for each in result.unknowns]
                self.walk.rewrites += [rewrite for rewrite in result.rewrites if rewrite.lossy]
            elif result:
                self.walk.record(result)

    def _named(self, added: NodeProto) -> NodeProto:
        """Some optimisers tell nodes apart by name."""
        if added.name:
            return added
        node = NodeProto()
        node.CopyFrom(added)
        node.name = self.fresh(added.op_type)
        return node

    def _decide(self, node: NodeProto, id: str) -> Outcome | Finding | None:
        """Convert one of the model's own nodes, or do as was done with one like it."""
        walk, scope = self.walk, self.scope
        if walk.program.functions.called_by(node) or has_subgraphs(node):
            return self._convert_node(node, id)
        if scope.misinferred and not scope.misinferred.isdisjoint(node.input):
            return self._convert_node(node, id)
        situation = scope.situation(node)
        key = situation.key, self._circumstances(node)
        if decision := walk.decisions.get(key):
            self._keep(decision.repeat(node, id, situation, self))
            walk.refusals |= decision.refusals
            return decision.outcome_for(id)
        first_node, first_kept = len(self.nodes), len(walk.kept)
        before = scope.particulars, len(walk.unknowns), len(walk.rewrites)
        result = self._convert_node(node, id, situation)
        is_general = before == (scope.particulars, len(walk.unknowns), len(walk.rewrites))
        if is_general and isinstance(result, Outcome):
            made = self.nodes[first_node:], walk.kept[first_kept:], frozenset(walk.refusals)
            if decision := NodeDecision.of(node, situation, scope, result, *made):
                walk.decisions[key] = decision
        return result

    def _keep(self, nodes: Iterable[NodeProto]) -> None:
        readers = self.walk.constant_readers
        for node in nodes:
            self.nodes.append(node)
            op, inputs = node.op_type, list(filter(None, node.input))
            constants = [name for name in inputs if self.scope.origin(name).is_static]
            for name in constants if len(constants) < len(inputs) else ():
                readers[name] = op if readers.get(name, op) == op else ""

    def _shares_constant(self, node: NodeProto) -> bool:
        readers, op = self.walk.constant_readers, node.op_type
        if all(readers.get(name, op) == op for name in node.input):
            return False
        return not all(self.scope.origin(name).is_static for name in filter(None, node.input))

    def _circumstances(self, node: NodeProto) -> Hashable:
        """All that a conversion may depend on, besides the node's situation."""
        walk, scope, inputs = self.walk, self.scope, node.input[:]
        external = walk.program.model.weights.external
        names = [*inputs, *node.output]
        return (
            self.opsets.get(dialect_of(node.domain)),
            self.opsets.get(DEFAULT_DOMAIN),
            tuple(map(names.index, names)),
            self._shares_constant(node),
            tuple(map(walk.used.__contains__, node.output)),
            None if node.name else bool(inputs and scope.unnamed_readers[node.op_type, inputs[0]]),
            tuple(map(scope.dequantised.get, inputs)) if scope.dequantised else None,
            tuple(map(external.__contains__, inputs)) if external else None,
        )

    def _convert_node(
        self, node: NodeProto, id: str | None, situation: Situation | None = None
    ) -> Outcome | Finding | None:
        """A finding if the converter cannot be given the node. None if others took its place."""
        if function := self.walk.program.functions.called_by(node):
            opsets = {**self.opsets, **declared_opsets(function)}
            body = self._body(function, node)
            replace(self, opsets=opsets, prefix=id and f"{id}/")._receive(body)
            return None
        dialect = dialect_of(node.domain)
        opset = self.opsets.get(dialect)
        if measured := self._trace_misinferred_sizes(node, id):
            return measured
        if has_subgraphs(node):
            converted = self._with_converted_subgraphs(node, id)
            if isinstance(converted, Finding):
                return converted
            node = converted
        else:
            schema = schema_of(dialect, node.op_type, opset) if opset else None
            self.scope.infer(node, schema, id is None, situation)
            if dialect == contributed.DIALECT:
                contributed.learn_types(node, self.scope, self.walk.target)
        if opset is None:
            return Finding("fails", "invalid-node", f"the model declares no opset for {dialect}")
        if id is None and (folded := self._as_constant(node)):
            self.add(folded, max(self.target, 9))
            return None
        self.walk.adds_nodes |= id is None and node.op_type != "Constant"
        return self._give_to_converter(node, dialect, opset, id)

    def _trace_misinferred_sizes(self, node: NodeProto, id: str | None) -> Finding | None:
        """onnxruntime replaces a Shape by what onnx infers, so no rewrite may measure these."""
        misinferred = self.scope.misinferred
        if misinferred and not misinferred.isdisjoint(reads(node)):
            if id is None and node.op_type in ("Shape", "Size"):
                message = "onnx and onnxruntime may disagree on the sizes of its input"
                return Finding("unknown", "changed-behaviour", message)
            misinferred.update(filter(None, node.output))
            misinferred.update(value.name for graph in subgraphs(node) for value in graph.input)
        return None

    def _give_to_converter(
        self, node: NodeProto, dialect: str, opset: int, id: str | None
    ) -> Outcome | Finding:
        walk = self.walk
        goal = walk.goals.get(dialect, walk.limits.domains.get(dialect, 0))
        saved_in = self.opsets.get(DEFAULT_DOMAIN, self.target)
        route = walk.routes.route(dialect, node.op_type, opset, goal, saved_in)
        if id is None and node.op_type == "Constant":
            route = walk.routes.unasked(route)
        edit = OnnxEdit(
            as_node(node, id or "", ScopedBlock(self.scope)), walk.program, _NO_GRAPH, (),
            route.release, tests=TESTS, rewrites=REWRITES, sink=self, is_added=id is None,
            shares_constant=self._shares_constant(node),
        )  # fmt: skip
        if route.start is None and route.versions:
            message = f"it is newer than {opset_name(dialect, opset)}, which the model declares"
            return Finding("fails", "invalid-node", message)
        if route.start is None and dialect not in walk.history.newest.domains and opset != goal:
            message = f"the model and its functions declare different opsets of {dialect}"
            return Finding("unknown", "custom-operator", message)
        if route.start and (misfit := signatures.misfit(edit.node, route.start.signature)):
            why = f"It was last defined in {opset_name(dialect, route.start.since)}."
            return Finding(
                "fails", "invalid-node", f"not valid in its own opset: {misfit}", why=why
            )
        if id is not None and (doubt := self._depends_on_whose_opset(edit, route, opset)):
            return doubt
        edit.had_kernel = route.start is not None and kernels.runs(edit, route.start.since)
        edit.sink = replace(self, prefix=None, must_run=edit.had_kernel or self.must_run)
        outcome = walk.converter.convert(route, edit)
        if not (edit.removed or outcome.is_stuck):
            self._keep([as_proto(edit.node)])
            if not walk.limits.is_runtime:
                walk.kept.append(KeptNodes(route, edit, [id] if id else []))
        return outcome

    def _depends_on_whose_opset(self, edit: OnnxEdit, own: OnnxRoute, opset: int) -> Finding | None:
        """onnx reads a function's nodes in the function's opset, and onnxruntime in the model's."""
        walk, dialect = self.walk, edit.node.dialect
        models = walk.program.opsets.get(dialect, opset)
        if models == opset or own.start is None:
            return None
        route = walk.routes.route(dialect, edit.node.op, opset, models, self.target)
        if not walk.converter.may_change_result(route, edit):
            return None
        return Finding(
            "unknown",
            "changed-behaviour",
            f"it means one thing in {opset_name(dialect, opset)}, which its function declares, "
            f"and another in the model's {models}",
            why="onnx goes by the function's opset, and onnxruntime by the model's.",
            hint="Export the model and its functions with one opset.",
        )

    def _as_constant(self, node: NodeProto) -> NodeProto | None:
        """What a rewrite computes from constants need not be computed at run time."""
        if node.op_type in ("Constant", "Identity") or len(node.output) != 1:
            return None
        value = self.scope.constant(node.output[0])
        if value is None:
            return None
        return helper.make_node("Constant", [], node.output, value=numpy_helper.from_array(value))

    def _with_converted_subgraphs(self, original: NodeProto, id: str | None) -> NodeProto | Finding:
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
            self.walk.used.update(value.name for value in graph.output)
            self.walk.used.update(name for inner in graph.node for name in reads(inner))
            replace(self, scope=scope, prefix=id and f"{id}/{label}/", nodes=[]).convert(graph)
            doubtful = any(map(scope.doubtful_sizes, control_flow.stacked_outputs(node, graph)))
            if doubtful or any(value.name in scope.misinferred for value in graph.output):
                scope.misinferred.update(filter(None, node.output))
            results.append([scope.type(value.name) for value in graph.output])
            is_lowered = standard and self.target < self.opsets.get(DEFAULT_DOMAIN, 0)
            if is_lowered and not control_flow.declare_ranks(node, graph, inputs, results[-1]):
                message = "the ranks of its body's outputs are not declared, and cannot be inferred"
                return Finding(
                    "unknown", "changed-signature", message, why="onnxruntime needs them."
                )
        found = list(control_flow.outputs(node, inputs, results)) if standard else []
        for index, name in enumerate(node.output):
            if name:
                self.scope.learn(name, found[index] if index < len(found) else None)
        return node
