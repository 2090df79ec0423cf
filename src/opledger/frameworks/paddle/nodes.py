"""Every node of a program, put through the converter. Nodes that are alike go through once."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from itertools import islice

from opledger.analysis.converter import Assessment, Converter, Outcome
from opledger.analysis.findings import Finding
from opledger.analysis.program import Block, Node
from opledger.analysis.progress import progress_of
from opledger.frameworks.paddle.alike import SharedWork
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.formats.packed import PackedNode, pack
from opledger.frameworks.paddle.routes import PaddleRoutes

_MOST_NODES_DONE_QUICKLY = 10_000


def assess_nodes(routes: PaddleRoutes, converter: Converter) -> list[Assessment]:
    """In the order of the program's nodes."""

    def assess(node: Node) -> Assessment:
        return converter.assess(routes.route(node.op), routes.edit(node))

    shared, assessed = SharedWork[Assessment](routes.graph), []
    nodes = list(routes.program.nodes())
    with _progress(f"Trying {converter.target}", len(nodes)) as advance:
        for node in nodes:
            assessed.append(shared.result(node, assess)[0])
            advance(1)
    return assessed


def findings_of(program: PaddleProgram, assessed: Sequence[Assessment]) -> Iterator[Finding]:
    for node, assessment in zip(program.nodes(), assessed, strict=True):
        if assessment.findings:
            yield from _about(node, assessment.findings)


def blockers_of(
    routes: PaddleRoutes, converter: Converter, assessed: Sequence[Assessment]
) -> list[Finding]:
    """What would keep the nodes that were promised a fix from getting it. Nothing stays edited."""

    def attempt(node: Node) -> Outcome:
        with _undone_afterwards(node):
            return converter.convert(routes.route(node.op), routes.edit(node), assessment.answers)

    shared, blockers = SharedWork[Outcome](routes.graph), []
    for node, assessment in zip(routes.program.nodes(), assessed, strict=True):
        if any(finding.fix for finding in assessment.findings):
            outcome, _ = shared.result(node, attempt, tuple(assessment.answers.items()))
            blockers += _about(node, outcome.blockers)
    return blockers


def convert_nodes(
    routes: PaddleRoutes, converter: Converter, assessed: Sequence[Assessment]
) -> list[Outcome]:
    """Edit the program. `assessed` may be of another copy of it."""

    def convert(node: Node) -> _Replacement:
        edit, declared = routes.edit(node), len(node.block.tensors)
        outcome = converter.convert(routes.route(node.op), edit, answers)
        return _Replacement(edit, outcome, len(node.block.tensors) - declared)

    shared, outcomes, left = SharedWork[_Replacement](routes.graph), [], iter(assessed)
    with _progress(f"Rewriting for {converter.target}", len(assessed)) as advance:
        for block in list(routes.program.root.walk()):
            nodes = []
            for node in block.nodes:
                answers = next(left).answers
                found, names = shared.result(node, convert, tuple(answers.items()))
                if names is not None and not found.can_be_copied:
                    found, names = convert(node), None
                nodes += found.nodes if names is None else found.copy_for(node, names)
                outcomes.append(found.outcome_for(node))
                advance(1)
            block.nodes = nodes
    return outcomes


def _progress(label: str, nodes: int) -> AbstractContextManager[Callable[[int], object]]:
    return progress_of(label, nodes, is_long=nodes > _MOST_NODES_DONE_QUICKLY)


class _Replacement:
    """The nodes and tensors that took one node's place."""

    def __init__(self, edit: PaddleEdit, outcome: Outcome, new_tensors: int) -> None:
        self.nodes = edit.result()
        self._node, self._program, self._outcome = edit.node, edit.program, outcome
        self._tensors = [*islice(reversed(edit.node.block.tensors.values()), new_tensors)][::-1]
        self._packed = [(node, *pack(node)) for node in self.nodes]
        # The type of a PIR list is made of its items' types, which a Tensor does not show.
        self.can_be_copied = not any(node.op == "builtin.combine" for node in self.nodes)

    def copy_for(self, node: Node, names: dict[str, str]) -> list[Node]:
        """Edit an alike node in the same way. `names` gives its tensors for the first node's."""
        first, block = self._node, node.block
        for name, dtype, shape in self._tensors:
            names[name] = self._program.new_tensor(block, dtype, shape).name
        if first.edited:
            form, theirs = pack(first)
            node.op, node.edited = first.op, True
            node.attrs, node.inputs, node.outputs = form.unpack([names[name] for name in theirs])
        rename, suffix = names.__getitem__, len(first.id)
        return [
            node
            if made is first
            else PackedNode(node.id + made.id[suffix:], block, form, tuple(map(rename, theirs)))
            for made, form, theirs in self._packed
        ]

    def outcome_for(self, node: Node) -> Outcome:
        outcome = self._outcome
        if not (outcome.blockers or outcome.unknowns):
            return outcome
        blockers, unknowns = _about(node, outcome.blockers), _about(node, outcome.unknowns)
        return replace(outcome, blockers=blockers, unknowns=unknowns)


def _about(node: Node, findings: Sequence[Finding]) -> list[Finding]:
    return [replace(finding, nodes=(node.id,)) for finding in findings]


@contextmanager
def _undone_afterwards(node: Node) -> Iterator[None]:
    """The node keeps its identity, which the graph knows it by. New tensors go to a spare block."""
    saved = node.op, node.attrs, node.inputs, node.outputs, node.block, node.edited
    node.attrs, node.block = dict(node.attrs), Block(node.block)
    node.inputs = {port: [*names] for port, names in node.inputs.items()}
    node.outputs = {port: [*names] for port, names in node.outputs.items()}
    try:
        yield
    finally:
        node.op, node.attrs, node.inputs, node.outputs, node.block, node.edited = saved
