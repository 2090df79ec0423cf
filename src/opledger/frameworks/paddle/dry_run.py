"""What would block a migration, found without copying the program or leaving it edited."""

from collections.abc import Hashable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from opledger.analysis.converter import Assessment, Converter
from opledger.analysis.findings import Finding
from opledger.analysis.node_view import NodeView
from opledger.analysis.program import Block, Node
from opledger.frameworks.paddle.routes import PaddleRoutes


def blockers_of(
    routes: PaddleRoutes, converter: Converter, assessed: Mapping[str, Assessment]
) -> list[Finding]:
    """For the nodes that were promised a fix. One is tried for all that are alike."""
    alike: dict[Hashable, list[Node]] = {}
    for node in routes.program.nodes():
        assessment = assessed[node.id]
        if any(finding.fix for finding in assessment.findings):
            alike.setdefault(_likeness(routes.edit(node), assessment), []).append(node)
    blockers = []
    for first, *others in alike.values():
        with _undone_afterwards(first):
            edit, answers = routes.edit(first), assessed[first.id].answers
            outcome = converter.convert(routes.route(first.op), edit, answers)
        ids = tuple(node.id for node in (first, *others))
        blockers += [replace(blocker, nodes=ids) for blocker in outcome.blockers]
    return blockers


def _likeness(view: NodeView, assessment: Assessment) -> Hashable:
    """All that a rewrite asks of a node and its neighbours."""
    node = view.node
    inputs = [
        (port, view.constant(port), [(t.dtype, t.shape, _op(view.producer(t))) for t in tensors])
        for port in node.inputs
        if (tensors := view.tensors("inputs", port))
    ]
    outputs = [
        (port, t.dtype, t.shape, view.is_model_output(t), [*map(_op, view.consumers(t))])
        for port in node.outputs
        for t in view.tensors("outputs", port)
    ]
    said = [finding.message for finding in assessment.findings]
    return repr((node.op, node.attrs, inputs, outputs, assessment.answers, said))


def _op(node: Node | None) -> str | None:
    return node.op if node else None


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
