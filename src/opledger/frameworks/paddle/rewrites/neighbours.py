"""The operators around a node, and the kinds that oneDNN tells apart."""

from collections.abc import Collection, Iterator

from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Node
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    operand,
    result,
    setting,
)

CONVOLUTIONS = ("conv2d", "depthwise_conv2d")
BIASED = (*CONVOLUTIONS, "conv2d_transpose")
PRODUCTS = ("matmul", "matmul_v2")
ARITHMETIC = (
    "add", "subtract", "multiply", "divide", "elementwise_add", "elementwise_sub",
    "elementwise_mul", "elementwise_div",
)  # fmt: skip
FUSED_ACTIVATIONS = (
    "abs", "clip", "gelu", "hard_sigmoid", "hard_swish", "hardsigmoid", "hardswish", "leaky_relu",
    "mish", "relu", "relu6", "sigmoid", "sqrt", "swish", "tanh",
)  # fmt: skip


def name_of(node: Node | None) -> str:
    return node.op.removesuffix("_") if node else ""


@condition
def scales_in_inference(view: NodeView) -> Answer:
    """Whether it is a dropout that the Predictor replaces by a `scale`."""
    mode = view.attr("dropout_implementation") or view.attr("mode")
    return bool(mode != "upscale_in_train" and setting(view, "dropout_prob", "p") != 0)


def _is_dropped(view: NodeView, node: Node) -> bool:
    """A dropout that changes nothing goes before anything is fused."""
    return node.op == "dropout" and not scales_in_inference(view.at(node))


def _changes_nothing(view: NodeView, node: Node) -> bool:
    if node.op == "cast":
        return operand(view.at(node)).dtype == result(view.at(node)).dtype
    return _is_dropped(view, node)


def producer_of(view: NodeView, port: int = 0) -> Node | None:
    source = view.producer(operand(view, port))
    while source and _is_dropped(view, source):
        source = view.at(source).producer(operand(view.at(source)))
    return source


def source_of(view: NodeView, port: int = 0) -> str:
    return name_of(producer_of(view, port))


def only_reader(view: NodeView) -> Node | None:
    readers = view.consumers(result(view))
    while len(readers) == 1 and _is_dropped(view, readers[0]):
        view = view.at(readers[0])
        readers = view.consumers(result(view))
    return readers[0] if len(readers) == 1 else None


def sole_source(view: NodeView) -> NodeView | None:
    """The node before, if this one alone reads its result."""
    source = producer_of(view)
    return view.at(source) if source and only_reader(view.at(source)) is view.node else None


def reshapes_before_transposes(view: NodeView) -> list[Node]:
    """Those that a product takes in, along with the transpose of an operand."""
    sources = (producer_of(view, port) for port in (0, 1))
    turned = (view.at(node) for node in sources if node and node.op.startswith("transpose"))
    return [node for node in map(producer_of, turned) if node and node.op.startswith("reshape")]


def upstream(view: NodeView, through: Collection[str]) -> Iterator[Node]:
    """The nodes before this one, and those before any of them that is one of `through`."""
    waiting, seen = [view.node] if view.node in view.graph else [], set()
    while waiting:
        for node in view.graph.preceding(waiting.pop()):
            if node not in seen:
                seen.add(node)
                yield node
                if name_of(node) in through or _changes_nothing(view, node):
                    waiting.append(node)


def ends_a_linear_layer(view: NodeView) -> bool:
    """In a ProgramDesc: an `fc`, or the sum of a stored bias and a product with a weight."""
    if view.node.op != "elementwise_add":
        return view.node.op == "fc"
    product = producer_of(view)
    if product is None or product.op not in (*PRODUCTS, "mul") or view.producer(operand(view, 1)):
        return False
    return view.at(product).producer(operand(view.at(product), 1)) is None
