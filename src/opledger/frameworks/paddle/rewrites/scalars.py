"""Results of shape [1] that became 0-D, and whether anything can tell."""

from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Node, Tensor
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import condition, result, rewrite

_FOLLOWED_AT_MOST = 64
_ELEMENTWISE = ("elementwise_", "less_", "greater_", "equal", "not_equal", "logical_")
KEEP_SHAPE = {
    "abs", "assign", "cast", "ceil", "clip", "exp", "floor", "log", "pow", "reciprocal", "relu",
    "round", "rsqrt", "scale", "sigmoid", "sqrt", "square", "tanh",
}  # fmt: skip
# Ports that take one number in either shape.
READ_A_NUMBER = {
    "conditional_block": {"Cond"},
    "select_input": {"Mask"},
    "reshape2": {"X", "ShapeTensor"},
    "fill_constant": {"ShapeTensorList", "ValueTensor"},
    "expand_v2": {"expand_shapes_tensor"},
    "slice": {"StartsTensorList", "EndsTensorList"},
    "scale": {"ScaleTensor"},
    "range": {"Start", "End", "Step"},
}


def _main_output(view: NodeView) -> Tensor | None:
    return view.output("Loss") or view.output()


def _is_scalar_now(view: NodeView) -> Answer:
    """Whether releases with 0-D tensors give this node's single number no dimension."""
    op, x = view.node.op, view.input()
    if op.startswith("reduce_") or op in (
        "frobenius_norm",
        "logsumexp",
        "p_norm",
        "arg_max",
        "arg_min",
    ):
        axes = view.attr("dim", view.attr("axis", ()))
        if any(map(view.attr, ("keep_dim", "keepdim", "keepdims"))):
            return False
        if any(map(view.attr, ("reduce_all", "asvector", "flatten"))) or axes == ():
            return True
        count = len(axes) if isinstance(axes, tuple) else 1
    elif op in ("slice", "strided_slice"):
        count = len(view.attr("decrease_axis", ()))
    elif op == "trace":
        count = 2
    elif op in ("matmul", "matmul_v2", "dot"):
        y = view.input(1)
        count = 1 if y is not None and y.rank == 1 else 0
    else:
        return bool(view.attr("reduction") != "none")
    return None if x is None or x.rank is None else x.rank == count


@condition
def loses_its_only_dimension(view: NodeView) -> Answer:
    """Whether a result declared as [1] turns 0-D, and that shows."""
    tensor = _main_output(view)
    if tensor is None or tensor.shape != (1,):
        return False
    scalar = _is_scalar_now(view)
    return scalar if scalar is False or _rank_shows(view, tensor) else False


def _rank_shows(view: NodeView, tensor: Tensor) -> bool:
    waiting = [(view, tensor)]
    for _ in range(_FOLLOWED_AT_MOST):
        if not waiting:
            return False
        view, tensor = waiting.pop()
        if view.is_model_output(tensor) or not view.graph.written_once(tensor.name):
            return True
        for node in view.consumers(tensor):
            if reads_as_number(node, tensor):
                continue
            reader = view.at(node)
            passed = reader.output()
            elementwise = node.op.startswith(_ELEMENTWISE) and reader.attr("axis", -1) == -1
            if passed is None or not (elementwise or node.op in KEEP_SHAPE):
                return True
            if passed.shape in ((1,), None):
                waiting.append((reader, passed))
    return True


def reads_as_number(node: Node, tensor: Tensor) -> bool:
    ports = {port for port, names in node.inputs.items() if tensor.name in names}
    return bool(ports) and ports <= READ_A_NUMBER.get(node.op, set())


@rewrite
def restore_dimension(edit: PaddleEdit) -> None:
    """Reshape the result to what was declared: [1] for a scalar, a column for rows of `dot`."""
    port = "Loss" if edit.output("Loss") else 0
    declared = result(edit, port).shape or (1,)
    raw = edit.take_output(port, declared[:-1])
    edit.replace_output(edit.reshape(raw, (-1, 1) if len(declared) == 2 else (1,)), port)


@condition
def squeezes_a_wider_axis(view: NodeView) -> Answer:
    x, out = view.input(), view.output()
    axes = view.attr("axes", ())
    if view.node.dialect == "pir":
        axes = (given,) if isinstance(given := view.constant(1), int) else given
    if x is None or out is None or x.rank is None or out.rank is None or axes is None:
        return None
    return x.rank - out.rank < len(axes)


@condition
def input_is_empty(view: NodeView) -> Answer:
    x = view.input()
    return x is not None and 0 in (x.shape or ())


@condition
def status_of_one_matrix_is_used(view: NodeView) -> Answer:
    """That of `lu`, its third result."""
    x, status = view.input(), view.output("Infos")
    return x is not None and x.rank == 2 and status is not None and view.is_used(status)


@rewrite
def status_in_saved_shape(edit: PaddleEdit) -> None:
    saved, given = ((1,), ()) if edit.direction == "up" else ((), (1,))
    raw = edit.take_output("Infos", given)
    edit.replace_output(edit.reshape(raw, saved), "Infos")
