"""Patterns of nodes that some release's own passes mishandle."""

from opledger.analysis.graph import Neighbours
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Node
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.release_settings import CONSTANTS
from opledger.frameworks.paddle.rewrites.common import (
    MODEL_INPUTS,
    condition,
    depends_on_inputs,
    operand,
    result,
    rewrite,
    shape_of,
)
from opledger.frameworks.paddle.rewrites.neighbours import PRODUCTS, sole_source, source_of


@condition
def reads_a_model_input(view: NodeView) -> Answer:
    x = view.input()
    producer = view.producer(x) if x else None
    return producer is not None and producer.op == "data"


def _folds(graph: Neighbours, node: Node) -> bool:
    """Whether the Predictor works out this PIR node once, as it loads the model."""
    return node in graph and not (node.block.parent or graph.is_reached_from(MODEL_INPUTS, node))


def folds_statistics(graph: Neighbours, node: Node) -> bool:
    """Whether it then looks for the further results of a quantiser, which only training writes."""
    return _folds(graph, node) and any(node.block.tensor(name).dtype for name in node.writes()[1:])


@condition
def is_folded(view: NodeView) -> Answer:
    return _folds(view.graph, view.node)


@condition
def is_folded_with_statistics(view: NodeView) -> Answer:
    return folds_statistics(view.graph, view.node)


@condition
def branches_on_a_constant(view: NodeView) -> Answer:
    return not view.node.block.parent and not depends_on_inputs(view, operand(view))


@condition
def reads_what_no_node_writes(view: NodeView) -> Answer:
    x = operand(view)
    if view.node not in view.graph or view.producer(x):
        return False
    return not any(x.name in node.writes() for node in view.program.nodes())


@condition
def repeats_an_output(view: NodeView) -> Answer:
    """Whether it is a fetch of what an earlier one fetches."""
    x = operand(view)
    source = view.producer(x)
    readers = view.at(source).consumers(x) if source else []
    return view.node in [node for node in readers if node.op == "fetch"][1:]


@condition
def follows_a_shared_product(view: NodeView) -> Answer:
    return source_of(view) in PRODUCTS and sole_source(view) is None


@condition
def is_a_linear_layer_of_weights(view: NodeView) -> Answer:
    """A product of two weights, and then a third as its bias."""
    x, y = operand(view, "X"), operand(view, "Y")
    if view.producer(x) or view.producer(y) or y.rank != 2 or view.node.block.parent:
        return False
    readers = [view.at(node) for node in view.consumers(result(view))]
    if [each.node.op for each in readers] != ["elementwise_add"]:
        return False
    bias, width = operand(readers[0], "Y"), shape_of(y)[1]
    return readers[0].producer(bias) is None and bias.shape in ((width,), (1, width))


@condition
def fills_a_list_alone(view: NodeView) -> Answer:
    readers = view.consumers(result(view))
    return any(n.op == "builtin.combine" and set(n.reads()) == {result(view).name} for n in readers)


@condition
def changes_a_constant_in_a_loop(view: NodeView) -> Answer:
    node = view.node
    source = view.producer(operand(view)) if node.overwrites and node.block.repeats else None
    return source is not None and source.op in CONSTANTS and source.block is not node.block


@condition
def follows_convolution_with_computed_bias(view: NodeView) -> Answer:
    x = view.input("X")
    added = view.producer(x) if x else None
    if added is None or added.op != "elementwise_add":
        return False
    addition = view.at(added)
    image, bias = addition.input("X"), addition.input("Y")
    convolution = addition.producer(image) if image else None
    return bool(convolution and "conv2d" in convolution.op and bias and addition.producer(bias))


@rewrite
def copy_input(edit: PaddleEdit) -> None:
    """A node in between keeps the target from matching a pattern that it mishandles."""
    x = operand(edit)
    edit.connect("inputs", 0, edit.emit("assign", [x], x))
