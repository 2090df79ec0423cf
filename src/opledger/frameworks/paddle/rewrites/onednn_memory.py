"""Whether a node shares memory or a layout with one that oneDNN runs."""

from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Node
from opledger.frameworks.paddle.formats.model import PIR
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    depends_on_inputs,
    is_before,
    members,
    operand,
    result,
)
from opledger.frameworks.paddle.rewrites.neighbours import (
    ARITHMETIC,
    BIASED,
    FUSED_ACTIVATIONS,
    PRODUCTS,
    ends_a_linear_layer,
    name_of,
    only_reader,
    reshapes_before_transposes,
    source_of,
    upstream,
)
from opledger.frameworks.paddle.rewrites.onednn_kernels import is_plain_copy

_KEEPING_LAYOUT = frozenset((
    *ARITHMETIC, *FUSED_ACTIVATIONS, "add_n", "batch_norm", "bilinear_interp",
    "bilinear_interp_v2", "builtin.combine", "builtin.split", "concat", "dropout", "elu",
    "exp", "layer_norm", "log_softmax", "lrn", "nearest_interp", "nearest_interp_v2",
    "pool2d", "prelu", "round", "scale", "slice", "softmax", "softplus", "split", "split_with_num",
))  # fmt: skip
_WITH_KERNEL = frozenset((
    *_KEEPING_LAYOUT - {"dropout", "hardsigmoid", "hard_sigmoid"}, *BIASED, *PRODUCTS, "conv3d",
    "cast", "expand", "expand_v2", "fc", "flatten", "flatten_contiguous_range",
    "max", "mean", "min", "pad", "pad3d", "reduce_max", "reduce_mean", "reduce_min", "reduce_sum",
    "reshape", "reshape2", "shape", "shuffle_channel", "squeeze", "squeeze2", "stack", "sum",
    "transpose", "transpose2",
))  # fmt: skip
"""The operators that oneDNN runs, in either format."""
_MAY_HAVE_KERNEL = _WITH_KERNEL | frozenset((
    "flatten2", "fusion_gru", "fusion_lstm", "hard_sigmoid", "hardsigmoid", "mul", "prior_box",
    "shape64",
))  # fmt: skip
_TWIN_DEPTH = 3
_VIEWS = ("assign", "dropout", "share_data", "unsqueeze")
"""Once the Predictor runs them in place, their result is their input's memory."""


@condition
def meets_no_other_kernel(view: NodeView) -> Answer:
    """Whether oneDNN runs no other node of the model, and none other has a layout."""
    nodes = (view.at(node) for node in view.program.nodes() if node is not view.node)
    return view.node in view.graph and not any(
        (name_of(each.node) in _MAY_HAVE_KERNEL and not is_plain_copy(each))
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
    is_kept = list(order) != sorted(order) and not source_of(view.at(source)).startswith(
        "transpose"
    )
    return is_kept and source.block is view.node.block and depends_on_inputs(view, x)


@condition
def feeds_a_kernel_of_onednn(view: NodeView) -> Answer:
    """A node that a rewrite added is taken to."""
    readers = view.consumers(result(view))
    return view.node not in view.graph or any(
        node.blocks or name_of(node) in _WITH_KERNEL - {"cast"} for node in readers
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
        # It becomes a `mul`, which flattens its operand first.
        return (x.rank or 0) > 3 and takes_in_an_activation(view) and _has_convolved_input(view)
    reshapes = (view.at(node) for node in reshapes_before_transposes(view))
    is_large = max(x.rank or 0, y.rank or 0) > 3
    return (is_large and _has_convolved_input(view)) or any(map(_has_convolved_input, reshapes))


def _has_convolved_input(view: NodeView) -> bool:
    return any(name_of(node) in (*BIASED, "conv3d") for node in upstream(view, _KEEPING_LAYOUT))


@condition
def takes_in_an_activation(product: NodeView) -> bool:
    """Whether it begins a linear layer with an activation that only oneDNN can fuse."""
    addition = only_reader(product)
    if addition is None or not ends_a_linear_layer(product.at(addition)):
        return False
    last = only_reader(product.at(addition))
    if last and last.op == "relu":
        last = only_reader(product.at(last))
    return name_of(last) in FUSED_ACTIVATIONS


@condition
def follows_an_unstrided_transposed_convolution(view: NodeView) -> Answer:
    """Its result comes in blocks of channels."""
    found = (node for node in upstream(view, _KEEPING_LAYOUT) if node.op == "conv2d_transpose")
    return any(set(view.at(node).attr("strides")) == {1} for node in found)


@condition
def takes_in_many_axes(view: NodeView) -> Answer:
    """Whether it reads over six axes. oneDNN can only rearrange those, and only its own results."""
    tensors = [*members(view, 0), *(members(view, "y") if name_of(view.node) in ARITHMETIC else ())]
    large = [x for x in tensors if x.dtype == "float32" and (x.rank or 0) > 6]
    if is_before(view.target, "3.0.0") or not view.node.op.startswith(("reshape", "transpose")):
        return bool(large)
    return any(name_of(view.producer(x)) not in _WITH_KERNEL - {"cast"} for x in large)


@condition
def overwrites_a_shared_result(view: NodeView) -> Answer:
    """Whether the Predictor may run it in place, on a result of oneDNN that another node reads.

    Such a result reaches an ordinary kernel under a second name, which hides its other readers.
    """
    node = view.node
    x = operand(view, int(name_of(node) == "where"))
    runs_as = "scale" if node.op == "dropout" else name_of(node)
    if node not in view.graph or not view.target.signature(f"{runs_as}_", node.dialect):
        return False
    if x.shape is None or x.shape == (-1,) or -1 in x.shape[1:]:
        return False
    lost_its_kernel = name_of(node) == "divide" and not is_before(view.target, "3.3.0")
    is_onednns = x.dtype == "float32" and name_of(node) in _WITH_KERNEL and not lost_its_kernel
    if is_onednns or x.dtype != result(view).dtype:
        return False
    is_shared = bool(node.overwrites and view.consumers(x))
    if name_of(node) in ("addmm", "baddbmm") and _multiplies_its_addend(view):
        return None  # Paddle may overwrite that factor without oneDNN too
    while source := view.producer(x):
        reader, view = view.node, view.at(source)
        is_shared |= view.is_model_output(x) or view.consumers(x) != [reader]
        if source.op == "builtin.split":
            return is_shared
        if name_of(source) not in _VIEWS:
            is_fused = name_of(source) == "hardsigmoid" and source_of(view) in _WITH_KERNEL
            first = members(view, 0) if name_of(source) in _WITH_KERNEL or is_fused else []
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
