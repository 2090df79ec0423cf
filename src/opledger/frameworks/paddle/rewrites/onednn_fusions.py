"""Whether a node has neighbours with which oneDNN fuses it."""

import math

from opledger.analysis.node_view import Answer, NodeView
from opledger.frameworks.paddle.formats.model import PIR
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    depends_on_inputs,
    operand,
    result,
    static_shape,
)
from opledger.frameworks.paddle.rewrites.neighbours import (
    BIASED,
    CONVOLUTIONS,
    FUSED_ACTIVATIONS,
    PRODUCTS,
    ends_a_linear_layer,
    name_of,
    only_reader,
    producer_of,
    reshapes_before_transposes,
    sole_source,
    source_of,
    upstream,
)
from opledger.frameworks.paddle.rewrites.onednn_kernels import is_plain_copy

_FUSED_INTO_CONVOLUTION = ("add", "elementwise_add", "batch_norm", "concat", "builtin.combine")
_FUSING = (*CONVOLUTIONS, "elementwise_add", "elementwise_sub", "elementwise_mul", "softplus")
_ALSO_TAKEN_IN = {
    "matmul": ("add", "transpose"),
    "multiply": ("unsqueeze",),
    **dict.fromkeys(CONVOLUTIONS, _FUSED_INTO_CONVOLUTION),
}


@condition
def follows_convolution(view: NodeView) -> Answer:
    """Directly, or by way of operators that are themselves fused into the convolution."""
    return any(name_of(node) in CONVOLUTIONS for node in upstream(view, _FUSED_INTO_CONVOLUTION))


@condition
def follows_a_product_and_a_sum(view: NodeView) -> Answer:
    """Unless the two are a plain linear layer, which becomes an operator of its own."""
    addition = producer_of(view)
    if addition is None or name_of(addition) != "add":
        return False
    terms = (producer_of(view.at(addition), port) for port in (0, 1))
    return any(node and node.op == "matmul" and not _is_linear(view.at(node)) for node in terms)


@condition
def follows_a_fused_activation(view: NodeView) -> Answer:
    """A ProgramDesc's activations are fused in the order of their names.

    PIR fuses a second one only into convolutions that a concat joins, or a product of five axes.
    """
    first = sole_source(view)
    before = sole_source(first) if first and name_of(first.node) in FUSED_ACTIVATIONS else None
    if first is None or before is None:
        return False
    if view.node.dialect == PIR:
        is_large_layer = (operand(view).rank or 0) > 4 and source_of(before) == "matmul"
        return is_large_layer or (before.node.op == "concat" and follows_convolution(first))
    is_in_linear_layer = first.node.op != "relu" and ends_a_linear_layer(before)
    return first.node.op < view.node.op and (is_in_linear_layer or follows_convolution(first))


@condition
def follows_a_shared_batch_norm(view: NodeView) -> Answer:
    return source_of(view) == "batch_norm" and sole_source(view) is None


@condition
def follows_a_linear_layer(view: NodeView) -> Answer:
    """Or the relu that becomes a part of one."""
    source = sole_source(view)
    if source and source.node.op == "relu":
        source = sole_source(source)
    return source is not None and ends_a_linear_layer(source)


@condition
def follows_a_fused_product(view: NodeView) -> Answer:
    """One that takes in a scale or a rearrangement before it, or a rearrangement after it."""
    source = producer_of(view)
    if source is None or source.op != "matmul":
        nodes = upstream(view, ("reshape", "transpose")) if name_of(source) == "reshape" else ()
        return any(node.op == "matmul" for node in nodes)
    product = view.at(source)
    is_scaled = "scale" in (source_of(product), source_of(product, 1))
    return is_scaled or bool(reshapes_before_transposes(product))


def _last_of_a_rearrangement(view: NodeView) -> NodeView | None:
    """The node whose result a transpose or a multiplication gives once the two are fused."""
    reader = only_reader(view)
    if name_of(reader) == "unsqueeze" and reader:
        return view.at(reader)
    if view.node.op != "transpose":
        return None
    if name_of(reader) == "reshape" and reader:
        shape = view.at(reader).constant(1)
        sizes = shape if isinstance(shape, tuple) else (shape,)
        return None if None in sizes or 0 in sizes else view.at(reader)
    return view if source_of(view) == "squeeze" else None


@condition
def fusion_misleads_a_reader(view: NodeView) -> Answer:
    """The fused node keeps the first one's shape, which some of its readers check."""
    last = _last_of_a_rearrangement(view)
    readers = [view.at(node) for node in last.consumers(result(last))] if last else []
    if last is None or any(each.node.op == "builtin.combine" for each in readers):
        return last is not None
    if any(each.node.op == "transpose" for each in readers):
        return result(view).rank != result(last).rank
    first, second = static_shape(result(view)), static_shape(result(last))
    if not (first and second and any(r.node.op == "matmul" and _is_linear(r) for r in readers)):
        return False
    return math.prod(first[len(second) - 1 :]) != second[-1]


@condition
def feeds_only_an_activation(view: NodeView) -> Answer:
    return name_of(only_reader(view)) in FUSED_ACTIVATIONS


@condition
def feeds_only_a_scale(view: NodeView) -> Answer:
    return name_of(only_reader(view)) == "scale"


def _feeds_only_a_factor(view: NodeView) -> bool:
    """A `scale` that multiplies and adds nothing."""
    reader = only_reader(view)
    if reader is None or name_of(reader) != "scale":
        return False
    is_removed_first = view.node.op != "matmul" and is_plain_copy(view.at(reader))
    return not (view.at(reader).attr("bias") or is_removed_first)


@condition
def is_fused_with_a_neighbour(view: NodeView) -> Answer:
    """By one of the passes that do not ask whether oneDNN has the type."""
    op, reader = name_of(view.node), only_reader(view)
    if op == "matmul" and "scale" in (source_of(view), source_of(view, 1)):
        return True
    if op == "matmul" and _is_linear(view):
        return operand(view).dtype != "float64"
    if op == "transpose":
        return source_of(view) == "squeeze" or name_of(reader) in ("reshape", "unsqueeze")
    if op == "batch_norm":
        return name_of(reader) == "relu"
    if op == "matmul" and follows_a_reshape_and_a_transpose(view):
        return True
    takes_in = (*FUSED_ACTIVATIONS, *_ALSO_TAKEN_IN.get(op, ()))
    return name_of(reader) in takes_in or _feeds_only_a_factor(view)


def _is_linear(product: NodeView) -> bool:
    """Whether a product and the sum after it become an operator of their own."""
    addition = only_reader(product)
    if (
        addition is None
        or name_of(addition) != "add"
        or source_of(product) in ("scale", "transpose")
    ):
        return False
    is_turned = product.attr("transpose_x") or product.attr("transpose_y")
    ranks = operand(product, 1).rank, operand(product.at(addition), 1).rank
    return not is_turned and ranks == (2, 1) and operand(product.at(addition)) == result(product)


@condition
def follows_a_reshape_and_a_transpose(view: NodeView) -> Answer:
    return bool(reshapes_before_transposes(view))


@condition
def feeds_only_a_bias(view: NodeView) -> Answer:
    reader = only_reader(view)
    if reader is None or name_of(reader) != "add":
        return False
    return any((operand(view.at(reader), port).shape or ())[:-1] in ((), (1,)) for port in (0, 1))


@condition
def follows_a_fusing_operator(view: NodeView) -> Answer:
    """Whether the operator before it takes in an activation, in a ProgramDesc."""
    return source_of(view) in _FUSING


@condition
def axis_shifts_second_operand(view: NodeView) -> Answer:
    """Unless it is a convolution's bias, which is fused into that first."""
    x, y = operand(view, "X"), operand(view, "Y")
    if view.attr("axis") == -1 or x.rank is None or y.rank is None:
        return False
    source = view.producer(x)
    if source and source.op in BIASED and view.node.op == "elementwise_add":
        is_bias = y.rank == 1 and view.producer(y) is None
        if is_bias and view.at(source).attr("data_format") != "NHWC":
            return False
    return view.attr("axis") != abs(x.rank - y.rank) and y.shape not in ((), (1,))


@condition
def adds_a_vector_to_a_convolution(view: NodeView) -> Answer:
    y = operand(view, 1)
    return (y.rank or 0) < 2 and source_of(view) in BIASED and not depends_on_inputs(view, y)


@condition
def precedes_a_scale_or_an_activation(view: NodeView) -> Answer:
    return name_of(only_reader(view)) in ("scale", *FUSED_ACTIVATIONS)


@condition
def stretches_a_product(view: NodeView) -> Answer:
    """Whether an operand is a product that the sum gives more axes, or a longer one."""
    whole = result(view).shape or ()
    products = (operand(view, port).shape for port in (0, 1) if source_of(view, port) in PRODUCTS)
    return any(
        len(shape) < len(whole) or any(map(_may_be_stretched, shape, whole))
        for shape in products
        if shape is not None
    )


def _may_be_stretched(size: int, to: int) -> bool:
    return size == 1 != to or size < 0 < to - 1


@condition
def attends_to_slices_of_one_tensor(view: NodeView) -> Answer:
    """The softmax of an attention whose queries, keys and values are cut from one projection."""
    if source_of(view) not in PRODUCTS:
        return False
    nodes = upstream(view, (*PRODUCTS, "scale", "transpose2"))
    return any(node.op == "slice" and operand(view.at(node)).rank == 5 for node in nodes)
