"""Whether a node can meet an empty tensor, which later releases accept in more operators."""

from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Node, Tensor
from opledger.frameworks.paddle.rewrites.common import condition, operand

_SELECTING = frozenset({
    "nonzero", "where_index", "masked_select", "nms", "matrix_nms", "multiclass_nms",
    "multiclass_nms2", "multiclass_nms3", "generate_proposals", "generate_proposals_v2",
    "distribute_fpn_proposals",
})  # fmt: skip


def _operands(view: NodeView, node: Node) -> list[tuple[Node | None, Tensor]]:
    """Each input with the node that made it. A list of tensors counts as its members."""
    found = []
    for name in node.reads():
        tensor = node.block.tensor(name)
        producer = view.at(node).producer(tensor)
        if producer and producer.op == "builtin.combine":
            found += _operands(view, producer)
        elif not (producer and producer.op == "full_int_array"):  # an empty list of axes
            found.append((producer, tensor))
    return found


@condition
def input_may_be_empty(view: NodeView) -> Answer:
    """True if the model declares one. None if it comes of a selection, which may find nothing."""
    graph, node = view.graph, view.node
    shapes = [node.block.tensor(name).shape for name in node.reads()]
    is_filled = all(shape is not None and 0 not in shape for shape in shapes)
    if is_filled and not graph.is_reached_from(_SELECTING, node):
        return False
    operands = _operands(view, node)
    if any(0 in (tensor.shape or ()) for _, tensor in operands):
        return True
    dynamic = (producer for producer, tensor in operands if -1 in (tensor.shape or ()))
    is_selected = any(each and graph.is_reached_from(_SELECTING, each) for each in dynamic)
    return None if is_selected else False


@condition
def filter_is_empty(view: NodeView) -> Answer:
    return 0 in (operand(view, "Filter").shape or ())


@condition
def steps_away_from_its_end(view: NodeView) -> Answer:
    """Whether it is a range of constants that holds nothing."""
    start, end, step = (view.constant(port) for port in ("Start", "End", "Step"))
    return None not in (start, end, step) and bool((end - start) * step < 0)


@condition
def result_is_empty(view: NodeView) -> Answer:
    return any(0 in (view.node.block.tensor(name).shape or ()) for name in view.node.writes())


@condition
def input_can_be_empty(view: NodeView) -> Answer:
    """For a rule whose rewrite is right either way, and so need not know."""
    return input_may_be_empty(view) is not False
