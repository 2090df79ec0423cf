"""One node's way from its own opset to the target's, one revision of its operator at a time."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from itertools import pairwise

from onnx import NodeProto, defs

from opledger.analysis.edit import CannotRewrite, describe
from opledger.analysis.findings import Basis, Severity
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.program import Program
from opledger.domain.rules import Direction, Rule
from opledger.domain.targets import Traits
from opledger.frameworks.onnx import derived, kernels
from opledger.frameworks.onnx.edit import OnnxEdit, ScopedBlock, Sink, as_proto
from opledger.frameworks.onnx.extra import dialect_of, domain_of, opset_name
from opledger.frameworks.onnx.history import History, Revision
from opledger.frameworks.onnx.program import as_node
from opledger.frameworks.onnx.rewrites import REWRITES, TESTS

_NO_GRAPH = OperatorGraph()


@dataclass
class Obstacle(Exception):
    """Why a node cannot reach the target."""

    severity: Severity
    kind: str
    message: str
    why: str | None = None
    rule: str | None = None
    basis: Basis = "signature"
    root: str | None = None
    """For a node that a rewrite added: the innermost obstacle, in words."""


@dataclass(frozen=True)
class Edited:
    """What was done to a node, and the difference that called for it."""

    action: str
    cause: str
    kind: str = "changed-signature"
    severity: Severity = "fails"
    rule: Rule | None = None
    tidying: bool = False
    """The node would mean the same without the attribute that was dropped."""


def schema_of(dialect: str, op: str, opset: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(op, opset, domain_of(dialect))
    except defs.SchemaError:
        return None


@dataclass
class Journey:
    history: History
    program: Program
    sink: Sink
    proto: NodeProto
    start: Revision
    goal: int
    """The target's opset in this node's domain; 0 if it lacks the domain."""
    allow_lossy: bool
    edits: list[Edited] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.dialect = dialect_of(self.proto.domain)
        self.node = as_node(self.proto, "", ScopedBlock(self.sink.scope))
        self.node.block.nodes.append(self.node)

    def has_kernel(self, revision: Revision) -> bool:
        schema = schema_of(self.dialect, revision.signature.op, revision.since)
        binding = derived.type_binding(self.node, self.sink.scope, schema) if schema else None
        return schema is not None and binding is not None and kernels.has_kernel(schema, binding)

    def travel(self) -> Revision | None:
        """Where the node ends up, or None if it was replaced by nodes that went to the sink."""
        if problem := derived.misfit(self.node, self.start.signature):
            where = self._opset(self.start.since)
            raise Obstacle("fails", "invalid-node", f"not valid in its own opset: {problem}",
                           f"It was last defined in {where}.")  # fmt: skip
        end = self.start
        for at, to in self._steps():
            try:
                self._cross(at, to)
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                # Rewrites take a node to be valid, and an axis out of range ends up here.
                message = "its attributes and inputs do not fit together"
                raise Obstacle("unknown", "invalid-node", message, repr(error)) from None
            if not self.node.block.nodes or to is None:
                return None
            end = to
        if end is not self.start:
            self._arrive(end)
        return end

    def lower(self, at: Revision) -> bool:
        """Inline the node, if a rule would do that for an opset that lacks its operator."""
        first = self.history.revisions(self.dialect, self.proto.op_type)[0]
        edit = self._edit(at, at, "down", at.since)
        for rule in self.history.rules_at(first, "down"):
            if self.node.block.nodes and [step.name for step in rule.down] == ["inline"]:
                self._obey(rule, edit, "missing-kernel")
                cause = f"onnxruntime cannot run it in {self._target()}"
                self.edits[-1] = replace(self.edits[-1], cause=cause)
        return not self.node.block.nodes

    def _edit(self, at: Revision, to: Revision, direction: Direction, next_opset: int) -> OnnxEdit:
        return OnnxEdit(
            self.node, self.program, _NO_GRAPH, [at.point], to.point, tests=TESTS,
            direction=direction, sink=self.sink, opset=at.since, next_opset=next_opset,
        )  # fmt: skip

    def _steps(self) -> Iterator[tuple[Revision, Revision | None]]:
        known = self.history.revisions(self.dialect, self.proto.op_type)
        if self.goal >= self.start.since:
            yield from pairwise(r for r in known if self.start.since <= r.since <= self.goal)
            return
        for older, newer in reversed(list(zip([None, *known], known, strict=False))):
            if self.goal < newer.since <= self.start.since:
                yield newer, older

    def _cross(self, at: Revision, to: Revision | None) -> None:
        direction: Direction = "up" if to and to.since > at.since else "down"
        newer = to if to and direction == "up" else at
        rules = self.history.rules_at(newer, direction)
        step = f"It {'changed' if to else 'arrived'} in {self._opset(newer.since)}."
        if to and not rules:
            message = f"nobody has classified its change in {self._opset(newer.since)}"
            raise Obstacle("unknown", "declared-change", message, basis="checkpoint")
        edit = self._edit(at, to or at, direction, newer.since - (direction == "down"))
        for rule in rules:
            self._obey(rule, edit, "changed-behaviour" if to else "missing-operator")
            if self.node.block.nodes and self.node.op != self.proto.op_type:
                self.sink.add(as_proto(self.node), edit.next_opset)
                edit.remove()
            if not self.node.block.nodes:
                return
        if to is None:
            raise Obstacle("fails", "missing-operator", f"{self._target()} lacks it", step)
        try:
            cause = f"its signature changes in {self._opset(newer.since)}"
            for action, tidying in derived.adapt(edit, at.signature, to.signature):
                self.edits.append(Edited(action, cause, tidying=tidying))
        except (CannotRewrite, Obstacle) as error:
            message = f"cannot be written in {self._target()}: {error.message}"
            raise Obstacle("fails", "changed-signature", message, step) from None

    def _obey(self, rule: Rule, edit: OnnxEdit, kind: str) -> None:
        applies, steps = edit.meets(rule), rule.steps(edit.direction)
        if applies is False or rule.engine or (rule.effect == "same" and not steps):
            return
        severity: Severity = "fails" if rule.effect == "same" else rule.effect
        if applies is None:
            severity = "unknown"
            # Only a graph rewrite is right whether or not the condition holds.
            if not steps or any(step.do != "rewrite" for step in steps):
                why = "The model does not say whether these nodes are affected."
                raise Obstacle(severity, kind, rule.summary, why, rule.name, "rule")
        if not steps or (rule.lossy and not self.allow_lossy):
            why = "Its rewrite needs --allow-lossy." if steps else "No rewrite is known."
            raise Obstacle(severity, kind, rule.summary, why, rule.name, "rule")
        scoped = edit.under(rule)
        assert isinstance(scoped, OnnxEdit)
        before = as_proto(self.node)
        try:
            done = [s for s in steps if self.node.block.nodes and scoped.apply(s, REWRITES)]
            changed = not self.node.block.nodes or as_proto(self.node) != before
        except (CannotRewrite, Obstacle) as error:
            root = error.root if isinstance(error, Obstacle) else None
            why = f"It cannot be rewritten: {root or error.message}."
            raise Obstacle(severity, kind, rule.summary, why, rule.name, "rule", root) from None
        if changed:
            action = "; ".join(map(describe, done))
            tidying = rule.effect == "same" and all(step.do == "drop_attr" for step in done)
            self.edits.append(Edited(action, rule.summary, kind, severity, rule, tidying))

    def _arrive(self, end: Revision) -> None:
        signature = end.signature
        if Traits.of(signature).deprecated:
            message = f"it is deprecated in {self._opset(end.since)}, and onnx rejects it there"
            raise Obstacle("fails", "missing-operator", message)
        if problem := derived.misfit(self.node, signature):
            raise Obstacle("fails", "changed-signature", f"in {self._target()}, {problem}")
        for side, index, type in derived.typed_ports(self.node, self.sink.scope):
            port = derived.port_at(signature, side, index)
            before = derived.port_at(self.start.signature, side, index)
            if port and type and type not in port.types:
                message = (
                    f"{side[:-1]} {port.name} is {type}, which {self._target()} does not allow"
                )
                raise Obstacle("fails", "unsupported-type", message)
            if port and before and not type and not set(before.types) <= set(port.types):
                message = (
                    f"{self._target()} allows fewer types, and that of {port.name} is not known"
                )
                raise Obstacle("unknown", "unsupported-type", message)
        schema = schema_of(self.dialect, signature.op, end.since)
        if schema and derived.type_binding(self.node, self.sink.scope, schema) is None:
            message = f"its inputs differ in type, which {self._target()} does not allow"
            raise Obstacle("fails", "unsupported-type", message)

    def _opset(self, number: int) -> str:
        return opset_name(self.dialect, number)

    def _target(self) -> str:
        return self._opset(self.goal) if self.goal else f"opset {self.sink.target}"
