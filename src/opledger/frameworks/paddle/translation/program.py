"""Converts a whole PIR program, or names everything in it that cannot be converted.

Weights keep their names, by which both formats order the weights file, so that file stays as it is.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from types import MappingProxyType
from typing import NamedTuple

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.findings import Finding, grouped
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import MALFORMED, NodeView
from opledger.analysis.program import Block, Node
from opledger.analysis.target import Target
from opledger.domain.coverage import Settings
from opledger.frameworks.paddle.formats.model import PIR, names_of, plain
from opledger.frameworks.paddle.formats.pir import Pir
from opledger.frameworks.paddle.formats.programdesc import ProgramDesc
from opledger.frameworks.paddle.translation import tidying
from opledger.frameworks.paddle.translation.arrays import ARRAY_CONVERSIONS
from opledger.frameworks.paddle.translation.control_flow import ControlFlow
from opledger.frameworks.paddle.translation.mappings import Mappings, OperatorMapping, mappings_of
from opledger.frameworks.paddle.translation.memory import Memory
from opledger.frameworks.paddle.translation.operation import Operation
from opledger.frameworks.paddle.translation.operators import CONVERSIONS
from opledger.frameworks.paddle.translation.values import PirValue
from opledger.frameworks.paddle.translation.writer import ProgramWriter, dtype_code
from opledger.frameworks.paddle.weights import loaded_name

WRITTEN_BY_CODE = {**CONVERSIONS, **ARRAY_CONVERSIONS}
_VIEWS = ("reshape", "squeeze", "unsqueeze", "flatten")
"""In place, these give the same memory a second name, and the first keeps its shape."""
_SETTINGS_SHOWN = 4


class Translated(NamedTuple):
    program: ProgramDesc | None
    """None if there are findings."""
    findings: Sequence[Finding] = ()
    sources: Mapping[str, str] = MappingProxyType({})
    """By the id of each node of `program`, that of the PIR node which it came from."""
    settings: Sequence[tuple[str, Settings]] = ()
    """Each converted PIR operator, with its settings."""

    def sources_of(self, nodes: Iterable[str]) -> tuple[str, ...]:
        """The ids of the PIR nodes behind these nodes of `program`."""
        return tuple(dict.fromkeys(self.sources[id] for id in nodes if id in self.sources))


def to_program_desc(program: Pir, release: Target) -> Translated:
    """The same computation, as the ProgramDesc that `release`, which saved it, would write."""
    return _Translation(program, release, mappings_of(release), needs_evidence=True).run()


def try_mappings(program: Pir, release: Target, mappings: Mappings) -> Translated:
    """As `to_program_desc`, with mappings that are yet to be run and compared."""
    return _Translation(program, release, mappings, needs_evidence=False).run()


@dataclass
class _NodeOutcome:
    """What became of one PIR node."""

    source: Node
    written: list[Node] = field(default_factory=list)
    compared_as: tuple[str, OperatorMapping] | None = None
    settings: Settings = field(default_factory=dict)
    refusal: str | None = None


class _Translation:
    def __init__(
        self, program: Pir, release: Target, mappings: Mappings, needs_evidence: bool
    ) -> None:
        self._program, self._release = program, release
        self._mappings, self._needs_evidence = mappings, needs_evidence
        public = {str(plain(n, "name") or loaded_name(n)) for n in program.root.nodes}
        self._writer = ProgramWriter(release, public)
        self._memory = Memory(self._writer)
        self._control_flow = ControlFlow(self._writer, self._memory, self._block)
        self._no_graph = OperatorGraph()
        self._steps: list[_NodeOutcome] = []
        self._named: dict[str, PirValue] = {}
        """The inputs and weights."""
        self._fetched: list[tuple[int, str, str]] = []
        """The column, name and variable of each output."""

    def run(self) -> Translated:
        self._block(self._program.root)
        builder = self._writer.builder
        outputs = {name: variable for _, name, variable in sorted(self._fetched)}
        dropped = tidying.drop_unread(builder.root, outputs.values(), self._named)
        steps = [s for s in self._steps if not s.written or not dropped.issuperset(s.written)]
        findings = [finding for step in steps if (finding := self._finding(step))]
        if not outputs and not findings:
            findings = [_refusal("it has no fetch operator, so it names no outputs")]
        if findings:
            return Translated(None, grouped(findings))
        builder.rename({variable: name for name, variable in outputs.items()})
        tidying.list_outer_variables(builder.root)
        for name in outputs:
            builder.output(name)
        result = builder.build(self._program.what, self._release)
        # Inner nodes come before their owner among the steps, and belong to their own sources.
        sources = {node: step.source.id for step in reversed(steps) for node in step.written}
        return Translated(
            result,
            sources={node.id: source for node, source in sources.items() if node not in dropped},
            settings=[(step.compared_as[0], step.settings) for step in steps if step.compared_as],
        )

    def _finding(self, step: _NodeOutcome) -> Finding | None:
        if step.refusal:
            return _refusal(step.refusal, step.source)
        if not (self._needs_evidence and step.compared_as):
            return None
        untried = step.compared_as[1].untried(step.settings)[:_SETTINGS_SHOWN]
        where = ", ".join(f"{name} is {value}" for name, value in untried)
        reason = f"its conversion was never run and compared where {where}"
        return _refusal(reason, step.source) if untried else None

    def _block(self, block: Block) -> list[PirValue]:
        for node in block.nodes:
            if node.op == "cf.yield":
                return self._all_operands(node)
            step, start = _NodeOutcome(node), len(self._writer.written)
            try:
                results = self._node(step)
            except CannotRewrite as error:
                step.refusal = error.message
            except MALFORMED:
                step.refusal = f"it is not as {self._release} saves it"
            if step.refusal:
                results = self._stand_in(node)
            for index, names in enumerate(node.outputs.values()):
                if names:
                    unwritten = PirValue(
                        node.block.tensor(names[0]), self._writer.block, "unwritten"
                    )
                    self._memory.values[names[0]] = results.get(index, unwritten)
            step.written = self._writer.written[start:]
            self._steps.append(step)
        return []

    def _stand_in(self, node: Node) -> dict[int, PirValue]:
        """Results for a refused node, so that the rest is examined, and it may prove unread."""
        values = self._memory.values
        reads = [
            member for name in node.reads() if name in values for member in values[name].members
        ]
        results = {
            index: self._writer.variable(node.block.tensor(names[0]))
            for index, names in enumerate(node.outputs.values())
            if names
        }
        has_effects = node.overwrites or node.blocks or any(read.kind == "array" for read in reads)
        outputs = [] if has_effects else list(results.values())
        self._writer.raw_node(node.op, {"X": reads}, {"Out": outputs}, {})
        return results

    def _all_operands(self, node: Node) -> list[PirValue]:
        operands = self._memory.operands(node)
        if None in operands:
            raise CannotRewrite("an operand is missing")
        return [operand for operand in operands if operand]

    def _node(self, step: _NodeOutcome) -> dict[int, PirValue]:
        node = step.source
        if node.op in ("builtin.parameter", "data", "feed", "fetch"):
            if node.block.parent:
                raise CannotRewrite("it is inside a block")
            return {0: self._fetch(node) if node.op == "fetch" else self._named_value(node)}
        if node.op == "builtin.combine":
            items = self._all_operands(node)
            group = PirValue(node.block.tensor(node.writes()[0]), self._writer.block, "list")
            group.items, group.is_size = items, all(_is_size(item) for item in items)
            return {0: group}
        if node.op in ("builtin.split", "builtin.slice"):
            (group,) = self._all_operands(node)
            if group.kind != "list":  # its producer was refused
                return self._stand_in(node)
            is_split = node.op == "builtin.split"
            return dict(
                enumerate(group.members if is_split else [group.members[plain(node, "index")]])
            )
        step.compared_as = self._mapping(node)
        if node.op in ("if", "while"):
            convert = self._control_flow.branch if node.op == "if" else self._control_flow.loop
            return dict(enumerate(convert(node, self._all_operands(node))))
        return self._operation(step, *step.compared_as)

    def _mapping(self, node: Node) -> tuple[str, OperatorMapping]:
        """With one result, an in-place operator may go by the runs of its plain form."""
        for op in reversed(names_of(node.op, PIR)) if len(node.outputs) == 1 else [node.op]:
            signature, own = self._release.signature(op, PIR), self._release.signature(node.op, PIR)
            if (
                signature
                and own
                and signature.inputs == own.inputs
                and (found := self._mappings(op))
            ):
                return op, found
        raise CannotRewrite("no conversion of this operator was run and compared")

    def _operation(
        self, step: _NodeOutcome, op: str, mapping: OperatorMapping
    ) -> dict[int, PirValue]:
        node, release = step.source, self._release
        signature = release.signature(op, PIR)
        assert signature is not None
        view = NodeView(node, self._program, self._no_graph, [release], release)
        operands = self._memory.operands(node)
        operation = Operation(view, signature, mapping, operands, self._writer)
        WRITTEN_BY_CODE.get(op.removesuffix("_"), Operation.write)(operation)
        operation.finish()
        step.settings, results = operation.settings, operation.results
        given = [value for value in operands if value]
        if op in ("shape", "shape64") or (given and all(map(_is_size, given))):
            for result in results.values():
                result.is_size = result.constant is None
        for name in node.overwrites:
            old = self._memory.values[name]
            if op.removesuffix("_") in _VIEWS:
                results[0].share_with(old)
            elif old is not results[0]:
                self._memory.overwrite(old, results[0])
                results[0] = old
        return results

    def _named_value(self, node: Node) -> PirValue:
        builder, declared = self._writer.builder, node.block.tensor(node.writes()[0])
        is_weight = node.op == "builtin.parameter"
        name = loaded_name(node) if is_weight else str(node.attrs["name"].value)
        if name is None:
            return PirValue(declared, builder.root, "unwritten")
        if is_weight and name in self._named and self._named[name].kind == "weight":
            return self._named[name]
        self._require_free(name)
        dtype_code(declared.dtype)
        tensor = declared._replace(name=name)
        (builder.weight if is_weight else builder.input)(tensor)
        self._named[name] = PirValue(tensor, builder.root, "weight" if is_weight else "tensor")
        return self._named[name]

    def _fetch(self, node: Node) -> PirValue:
        """An output is a variable of its name, so only a temporary can be renamed to be one."""
        (value,), name = self._all_operands(node), str(node.attrs["name"].value)
        if value.kind not in ("tensor", "weight"):
            raise CannotRewrite(f"the output {name} is not a tensor")
        held = value
        if name != value.tensor.name or name not in self._named:
            self._require_free(name)
            taken = value.tensor.name in (*self._named, *(each[2] for each in self._fetched))
            later = node.block.nodes[node.block.nodes.index(node) :]
            if taken or any(other.blocks for other in later):
                held = self._writer.copy(value)
        self._fetched.append((int(node.attrs["col"].value), name, held.tensor.name))
        return value

    def _require_free(self, name: str) -> None:
        if name in ("feed", "fetch", *(each[1] for each in self._fetched)) or name in self._named:
            raise CannotRewrite(f"a ProgramDesc would have two variables named {name}")


def _is_size(value: PirValue) -> bool:
    if value.constant is not None:
        return all(abs(number) < 2**31 for number in value.constant)
    return value.is_size


def _refusal(reason: str, node: Node | None = None) -> Finding:
    return Finding(
        "fails",
        "not-convertible",
        f"it cannot be converted to a ProgramDesc: {reason}",
        op=node.op if node else None,
        basis="release",
        nodes=(node.id,) if node else (),
    )
