"""Patterns of nodes that some release's own passes mishandle."""

from opledger.analysis.node_view import Answer, NodeView
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import condition, operand, rewrite


@condition
def reads_a_model_input(view: NodeView) -> Answer:
    x = view.input()
    producer = view.producer(x) if x else None
    return producer is not None and producer.op == "data"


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
