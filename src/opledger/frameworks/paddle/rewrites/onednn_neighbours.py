"""Whether a node has neighbours with which oneDNN fuses it, or shares memory or a layout."""

from collections.abc import Collection, Iterator

from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Node
from opledger.frameworks.paddle.formats.model import PIR
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    depends_on_inputs,
    members,
    operand,
    result,
)
from opledger.frameworks.paddle.rewrites.onednn_kernels import is_plain_copy

_CONVOLUTIONS = ("conv2d", "depthwise_conv2d")
_BIASED = (*_CONVOLUTIONS, "conv2d_transpose")
_PRODUCTS = ("matmul", "matmul_v2")
_ARITHMETIC = (
    "add", "subtract", "multiply", "divide", "elementwise_add", "elementwise_sub",
    "elementwise_mul", "elementwise_div",
)  # fmt: skip
_FUSED_INTO_CONVOLUTION = ("add", "elementwise_add", "batch_norm", "concat", "builtin.combine")
_FUSING = (*_CONVOLUTIONS, "elementwise_add", "elementwise_sub", "elementwise_mul", "softplus")
_FUSED_ACTIVATIONS = (
    "abs", "clip", "gelu", "hard_sigmoid", "hard_swish", "hardsigmoid", "hardswish", "leaky_relu",
    "mish", "relu", "relu6", "sigmoid", "sqrt", "swish", "tanh",
)  # fmt: skip
_KEEPING_LAYOUT = frozenset((
    *_ARITHMETIC, *_FUSED_ACTIVATIONS, "add_n", "batch_norm", "bilinear_interp",
    "bilinear_interp_v2", "builtin.combine", "builtin.split", "concat", "dropout", "elu",
    "exp", "log_softmax", "lrn", "nearest_interp", "nearest_interp_v2",
    "pool2d", "prelu", "round", "scale", "slice", "softmax", "softplus", "split", "split_with_num",
))  # fmt: skip
_WITH_KERNEL = frozenset((
    *_KEEPING_LAYOUT - {"dropout", "hardsigmoid", "hard_sigmoid"}, *_BIASED, *_PRODUCTS, "conv3d",
    "cast", "expand", "expand_v2", "fc", "flatten", "flatten_contiguous_range", "layer_norm",
    "max", "mean", "min", "pad", "pad3d", "reduce_max", "reduce_mean", "reduce_min", "reduce_sum",
    "reshape", "reshape2", "shape", "shuffle_channel", "squeeze", "squeeze2", "stack", "sum",
    "transpose", "transpose2",
))  # fmt: skip
"""The operators that oneDNN runs, in either format."""
_RARELY_WITH_KERNEL = frozenset((
    "flatten2", "fusion_gru", "fusion_lstm", "hard_sigmoid", "hardsigmoid", "mul", "prior_box",
    "shape64",
))  # fmt: skip
_ALSO_TAKEN_IN = {
    "matmul": ("add", "transpose"),
    "multiply": ("unsqueeze",),
    **dict.fromkeys(_CONVOLUTIONS, _FUSED_INTO_CONVOLUTION),
}
_TWIN_DEPTH = 3
_VIEWS = ("assign", "dropout", "share_data", "unsqueeze")
"""Once the Predictor runs them in place, their result is their input's memory."""


def _name(node: Node | None) -> str:
    return node.op.removesuffix("_") if node else ""


def _source(view: NodeView, port: int = 0) -> str:
    return _name(view.producer(operand(view, port)))


def _only_reader(view: NodeView) -> Node | None:
    readers = view.consumers(result(view))
    return readers[0] if len(readers) == 1 else None


def _upstream(view: NodeView, through: Collection[str]) -> Iterator[Node]:
    """The nodes before this one, and those before any of them that is one of `through`."""
    waiting, seen = [view.node] if view.node in view.graph else [], set()
    while waiting:
        for node in view.graph.preceding(waiting.pop()):
            if node not in seen:
                seen.add(node)
                yield node
                waiting += [node] if _name(node) in through else []


@condition
def follows_convolution(view: NodeView) -> Answer:
    """Directly, or by way of operators that are themselves fused into the convolution."""
    return any(_name(node) in _CONVOLUTIONS for node in _upstream(view, _FUSED_INTO_CONVOLUTION))


@condition
def meets_no_other_kernel(view: NodeView) -> Answer:
    """Whether oneDNN runs no other node of the model, and none other has a layout."""
    nodes = (view.at(node) for node in view.program.nodes() if node is not view.node)
    return view.node in view.graph and not any(
        (_name(each.node) in _WITH_KERNEL | _RARELY_WITH_KERNEL and not is_plain_copy(each))
        or each.has_attr("data_format")
        or each.has_attr("data_layout")
        for each in nodes
    )


@condition
def follows_one_transpose(view: NodeView) -> Answer:
    """One that the Predictor neither removes nor works out in advance."""
    x = operand(view)
    source = view.producer(x)
    if source is None or not source.op.startswith("transpose") or source.block.parent:
        return False
    order = view.at(source).attr("perm") or view.at(source).attr("axis")
    is_kept = list(order) != sorted(order) and not _source(view.at(source)).startswith("transpose")
    return is_kept and source.block is view.node.block and depends_on_inputs(view, x)


@condition
def follows_a_product_and_a_sum(view: NodeView) -> Answer:
    """Unless the two are a plain linear layer, which becomes an operator of its own."""
    addition = view.producer(operand(view))
    if addition is None or _name(addition) != "add":
        return False
    terms = (view.at(addition).producer(operand(view.at(addition), port)) for port in (0, 1))
    return any(node and node.op == "matmul" and not _is_linear(view.at(node)) for node in terms)


def _ends_a_linear_layer(view: NodeView) -> bool:
    """In a ProgramDesc: an `fc`, or the sum of a stored bias and a product with a weight."""
    if view.node.op != "elementwise_add":
        return view.node.op == "fc"
    product = view.producer(operand(view))
    if product is None or product.op not in (*_PRODUCTS, "mul") or view.producer(operand(view, 1)):
        return False
    return view.at(product).producer(operand(view.at(product), 1)) is None


def _sole_source(view: NodeView) -> NodeView | None:
    """The node before, if this one alone reads its result."""
    source = view.producer(operand(view))
    return view.at(source) if source and _only_reader(view.at(source)) is view.node else None


@condition
def follows_a_fused_activation(view: NodeView) -> Answer:
    """A ProgramDesc's activations are fused in the order of their names.

    PIR fuses a second one only into convolutions that a concat joins.
    """
    first = _sole_source(view)
    before = _sole_source(first) if first and _name(first.node) in _FUSED_ACTIVATIONS else None
    if first is None or before is None:
        return False
    if view.node.dialect == PIR:
        return before.node.op == "concat" and follows_convolution(first)
    is_in_linear_layer = first.node.op != "relu" and _ends_a_linear_layer(before)
    return first.node.op < view.node.op and (is_in_linear_layer or follows_convolution(first))


@condition
def follows_a_linear_layer(view: NodeView) -> Answer:
    """Or the relu that becomes a part of one."""
    source = _sole_source(view)
    if source and source.node.op == "relu":
        source = _sole_source(source)
    return source is not None and _ends_a_linear_layer(source)


@condition
def feeds_only_an_activation(view: NodeView) -> Answer:
    return _name(_only_reader(view)) in _FUSED_ACTIVATIONS


@condition
def feeds_only_a_scale(view: NodeView) -> Answer:
    return _name(_only_reader(view)) == "scale"


def _feeds_only_a_factor(view: NodeView) -> bool:
    """A `scale` that multiplies and adds nothing."""
    reader = _only_reader(view)
    if reader is None or _name(reader) != "scale":
        return False
    is_removed_first = view.node.op != "matmul" and is_plain_copy(view.at(reader))
    return not (view.at(reader).attr("bias") or is_removed_first)


@condition
def is_fused_with_a_neighbour(view: NodeView) -> Answer:
    """By one of the passes that do not ask whether oneDNN has the type."""
    op, reader = _name(view.node), _only_reader(view)
    if op == "matmul" and "scale" in (_source(view), _source(view, 1)):
        return True
    if op == "matmul" and _is_linear(view):
        return operand(view).dtype != "float64"
    if op == "transpose":
        return _source(view) == "squeeze" or _name(reader) in ("reshape", "unsqueeze")
    if op == "batch_norm":
        return _name(reader) == "relu"
    if op == "matmul" and follows_a_reshape_and_a_transpose(view):
        return True
    takes_in = (*_FUSED_ACTIVATIONS, *_ALSO_TAKEN_IN.get(op, ()))
    return _name(reader) in takes_in or _feeds_only_a_factor(view)


def _is_linear(product: NodeView) -> bool:
    """Whether a product and the sum after it become an operator of their own."""
    addition = _only_reader(product)
    if addition is None or _name(addition) != "add" or _source(product) in ("scale", "transpose"):
        return False
    is_turned = product.attr("transpose_x") or product.attr("transpose_y")
    ranks = operand(product, 1).rank, operand(product.at(addition), 1).rank
    return not is_turned and ranks == (2, 1) and operand(product.at(addition)) == result(product)


@condition
def follows_a_reshape_and_a_transpose(view: NodeView) -> Answer:
    sources = filter(None, (view.producer(operand(view, port)) for port in (0, 1)))
    turned = (node for node in sources if node.op.startswith("transpose"))
    return any(_source(view.at(node)).startswith("reshape") for node in turned)


@condition
def feeds_only_a_bias(view: NodeView) -> Answer:
    reader = _only_reader(view)
    if reader is None or _name(reader) != "add":
        return False
    return any((operand(view.at(reader), port).shape or ())[:-1] in ((), (1,)) for port in (0, 1))


@condition
def feeds_a_kernel_of_onednn(view: NodeView) -> Answer:
    """A node that a rewrite added is taken to."""
    readers = view.consumers(result(view))
    return view.node not in view.graph or any(
        node.blocks or _name(node) in _WITH_KERNEL - {"cast"} for node in readers
    )


@condition
def follows_a_fusing_operator(view: NodeView) -> Answer:
    """Whether the operator before it takes in an activation, in a ProgramDesc."""
    return _source(view) in _FUSING


@condition
def axis_shifts_second_operand(view: NodeView) -> Answer:
    """Unless it is a convolution's bias, which is fused into that first."""
    x, y = operand(view, "X"), operand(view, "Y")
    if view.attr("axis") == -1 or x.rank is None or y.rank is None:
        return False
    source = view.producer(x)
    if source and source.op in _BIASED and view.node.op == "elementwise_add":
        is_bias = y.rank == 1 and view.producer(y) is None
        if is_bias and view.at(source).attr("data_format") != "NHWC":
            return False
    return view.attr("axis") != abs(x.rank - y.rank) and y.shape not in ((), (1,))


@condition
def adds_a_vector_to_a_convolution(view: NodeView) -> Answer:
    y = operand(view, 1)
    return (y.rank or 0) < 2 and _source(view) in _BIASED and not depends_on_inputs(view, y)


@condition
def precedes_a_scale_or_an_activation(view: NodeView) -> Answer:
    return _name(_only_reader(view)) in ("scale", *_FUSED_ACTIVATIONS)


@condition
def stretches_a_product(view: NodeView) -> Answer:
    """Whether an operand is a product that the sum gives more axes, or a longer one."""
    whole = result(view).shape or ()
    products = (operand(view, port).shape for port in (0, 1) if _source(view, port) in _PRODUCTS)
    return any(
        len(shape) < len(whole) or any(a == 1 != b for a, b in zip(shape, whole, strict=False))
        for shape in products
        if shape is not None
    )


@condition
def second_operand_depends_on_inputs(view: NodeView) -> Answer:
    return depends_on_inputs(view, operand(view, 1))


@condition
def operand_has_a_convolutions_layout(view: NodeView) -> Answer:
    x, y = operand(view, 0), operand(view, 1)
    is_turned = any(
        view.attr(name) for name in ("trans_x", "trans_y", "transpose_X", "transpose_Y")
    )
    if view.node.dialect != PIR and y.rank == 2 and not view.producer(y) and not is_turned:
        return False  # it becomes a `mul`, which flattens its operand first
    if max(x.rank or 0, y.rank or 0) < 4:
        return False
    return any(_name(node) in (*_BIASED, "conv3d") for node in _upstream(view, _KEEPING_LAYOUT))


@condition
def takes_in_many_axes(view: NodeView) -> Answer:
    """Whether it reads over six axes. oneDNN can only rearrange those, and only its own results."""
    tensors = [*members(view, 0), *(members(view, "y") if _name(view.node) in _ARITHMETIC else ())]
    large = [x for x in tensors if x.dtype == "float32" and (x.rank or 0) > 6]
    if not view.node.op.startswith(("reshape", "transpose")):
        return bool(large)
    return any(_name(view.producer(x)) not in _WITH_KERNEL - {"cast"} for x in large)


@condition
def attends_to_slices_of_one_tensor(view: NodeView) -> Answer:
    """The softmax of an attention whose queries, keys and values are cut from one projection."""
    if _source(view) not in _PRODUCTS:
        return False
    nodes = _upstream(view, (*_PRODUCTS, "scale", "transpose2"))
    return any(node.op == "slice" and operand(view.at(node)).rank == 5 for node in nodes)


@condition
def overwrites_a_shared_result(view: NodeView) -> Answer:
    """Whether the Predictor may run it in place, on a result of oneDNN that another node reads.

    Such a result reaches an ordinary kernel under a second name, which hides its other readers.
    """
    node = view.node
    x = operand(view, int(_name(node) == "where"))
    if node not in view.graph or not view.target.signature(f"{_name(node)}_", node.dialect):
        return False
    if x.shape is None or x.shape == (-1,) or -1 in x.shape[1:]:
        return False
    is_onednns = x.dtype == "float32" and _name(node) in _WITH_KERNEL
    if is_onednns or x.dtype != result(view).dtype:
        return False
    is_shared = bool(node.overwrites and view.consumers(x))
    if _name(node) in ("addmm", "baddbmm") and _multiplies_its_addend(view):
        return None  # Paddle may overwrite that factor without oneDNN too
    while source := view.producer(x):
        reader, view = view.node, view.at(source)
        is_shared |= view.is_model_output(x) or view.consumers(x) != [reader]
        if source.op == "builtin.split":
            return is_shared
        if _name(source) not in _VIEWS:
            first = members(view, 0) if _name(source) in _WITH_KERNEL else []
            is_onednns = any(each.dtype in ("float32", "bfloat16") for each in first)
            return is_onednns and (is_shared or bool(_twins(view, _TWIN_DEPTH)))
        x = operand(view)
    return False


def _multiplies_its_addend(view: NodeView) -> bool:
    addend, *factors = (view.producer(operand(view, port)) for port in range(3))
    alike = [addend, *_twins(view.at(addend), _TWIN_DEPTH)] if addend else []
    return any(factor in alike for factor in factors)


def _twins(view: NodeView, depth: int) -> list[Node]:
    """Other nodes that may compute the same, which the Predictor merges with this one."""
    node = view.node
    source = view.producer(operand(view)) if node.reads() and depth else None
    if source is None:
        return []
    sources = [source, *_twins(view.at(source), depth - 1)]
    readers = (reader for each in sources for reader in view.graph.pending(each))
    alike = (each for each in readers if each is not node and each.op == node.op)
    return [each for each in alike if _essence(view.at(each)) == _essence(view)]


def _essence(view: NodeView) -> object:
    """Its attributes, and its inputs after the first, or their values if they are constants."""
    signature = view.target.signature(view.node.op, view.node.dialect)
    attrs = [view.attr(each.name) for each in signature.attrs] if signature else []
    ports = [*view.node.inputs][1:]
    values = [view.constant(port) for port in ports]
    return attrs, [
        view.node.inputs[p] if v is None else v for p, v in zip(ports, values, strict=True)
    ]
