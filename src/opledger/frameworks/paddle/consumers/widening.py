"""Gives 0-D tensors the shape [1], for the consumers that came before them.

Inputs, outputs and weights keep their shapes. An operator that is not known to mean the same with
either shape gets a reshape on each side.
"""

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import MALFORMED
from opledger.analysis.program import Node, Tensor
from opledger.analysis.target import Target
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.programdesc import ProgramDesc
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.rewrites.common import GraphRewrite, operand, result, shape_of
from opledger.frameworks.paddle.rewrites.scalars import KEEP_SHAPE, READ_A_NUMBER

_BROADCAST = ("elementwise_", "less_", "greater_", "equal", "not_equal", "logical_", "bitwise_")
_EITHER_SHAPE = {
    *KEEP_SHAPE, "where", "fill_any_like", "increment", "sign", "sin", "cos", "select_input",
    "while", "conditional_block",
}  # fmt: skip
_SPREAD = {"expand_v2", "expand_as_v2", "tile", "set_value", "flatten_contiguous_range"}
"""These read a scalar as they read [1], unless their result is a scalar too."""
_NUMBER_PORTS = {
    "StartsTensorList", "EndsTensorList", "StepsTensorList", "StridesTensorList", "SizeTensor",
    "SectionsTensorList", "repeat_times_tensor", "expand_shapes_tensor", "K", "I", "Min", "Max",
    "depth_tensor", "Axis", "AxisTensor", "FactorTensor", "Start", "Stop", "Num",
}  # fmt: skip
_KEEP_AXES = {"arg_max": "keepdims", "arg_min": "keepdims", "p_norm": "keepdim"}


def with_scalars_as_vectors(
    original: ProgramDesc, origin: Origin, release: Target
) -> ProgramDesc | None:
    """None if it has no such tensor, or one that cannot be changed."""
    if not any(t.shape == () for block in original.root.walk() for t in block.tensors.values()):
        return None
    program = original.copy()
    assert isinstance(program, ProgramDesc)
    kept = {*program.persistables(), *program.outputs().values()}
    kept.update(tensor.name for tensor in program.inputs())
    read = {name for node in program.nodes() for name in node.reads()}
    scalars = [
        (block, tensor)
        for block in program.root.walk()
        for tensor in block.tensors.values()
        if tensor.shape == () and tensor.name in read and tensor.name not in kept
    ]
    widened, graph = {tensor.name for _, tensor in scalars}, OperatorGraph.of(program)
    try:
        for block in list(program.root.walk()):
            edits = [
                PaddleEdit(n, program, graph, origin.described_by, release) for n in block.nodes
            ]
            block.nodes = [node for edit in edits for node in _widened(edit, widened)]
    except (CannotRewrite, *MALFORMED):
        return None
    for block, tensor in scalars:
        program.redeclare(block, tensor._replace(shape=(1,)))
    return ProgramDesc(program.serialise(), original.what) if scalars else None


def _widened(edit: PaddleEdit, widened: set[str]) -> list[Node]:
    node = edit.node
    reads = {port for port, names in node.inputs.items() if widened.intersection(names)}
    writes = [port for port, names in node.outputs.items() if widened.intersection(names)]
    reads -= _NUMBER_PORTS | READ_A_NUMBER.get(node.op, set())
    if node.blocks or not (reads or writes):
        return [node]
    outputs = [node.block.tensor(name) for name in node.writes()]
    keeps_scalar = any(
        each.shape == () and each.name not in widened and edit.is_used(each) for each in outputs
    )
    is_adaptable = not keeps_scalar and _is_adaptable(edit, bool(writes))
    if is_adaptable:
        for port in node.inputs.keys() - _NUMBER_PORTS:
            tensors = edit.tensors("inputs", port)
            if (
                any(t.shape == () and t.name not in widened for t in tensors)
                and node.op != "reshape2"
            ):
                given = [
                    t if t.shape != () or t.name in widened else _vector(edit, t) for t in tensors
                ]
                edit.connect("inputs", port, *given)
        if adapt := _ADAPTERS.get("reduce" if node.op.startswith("reduce_") else node.op):
            adapt(edit)
    else:
        for port in reads:
            tensors = edit.tensors("inputs", port)
            given = [edit.reshape(t, ()) if t.name in widened else t for t in tensors]
            edit.connect("inputs", port, *given)
        for port in writes:
            if len(node.outputs[port]) > 1:
                raise CannotRewrite("it has a list of scalars")
            edit.replace_output(edit.reshape(edit.take_output(port), (1,)), port)
    return edit.result()


def _vector(edit: PaddleEdit, scalar: Tensor) -> Tensor:
    return edit.reshape(scalar, (1,))


def _is_adaptable(edit: PaddleEdit, gives_scalar: bool) -> bool:
    """Whether the node, once adapted, takes and gives [1] in place of each scalar."""
    op = edit.node.op
    if op.startswith(_BROADCAST):
        return op != "equal_all" and edit.attr("axis", -1) == -1
    if op in _SPREAD:
        return not gives_scalar
    if op.startswith("reduce_") or op in _KEEP_AXES:
        return gives_scalar and bool(operand(edit).shape)
    if op in ("fill_constant", "assign_value", "reshape2"):
        return gives_scalar and not any(
            map(edit.input, ("Shape", "ShapeTensor", "ShapeTensorList"))
        )
    if op in ("slice", "strided_slice"):
        return gives_scalar and bool(edit.attr("decrease_axis"))
    if op in ("squeeze2", "unsqueeze2"):
        return set(shape_of(result(edit))) <= {1}
    if op == "gather":
        return operand(edit, "Index").shape == () and not edit.input("Axis")
    return op in _EITHER_SHAPE or op == "stack"


def _shaped(edit: PaddleEdit) -> None:
    edit.set_attr("shape", (1,))


def _reshaped(edit: PaddleEdit) -> None:
    edit.replace_output(edit.reshape(operand(edit), shape_of(result(edit)) or (1,)))


def _stacked(edit: PaddleEdit) -> None:
    edit.replace_output(edit.emit("concat", [edit.tensors("inputs", "X")], result(edit), axis=0))


def _sliced(edit: PaddleEdit) -> None:
    edit.set_attr("decrease_axis", tuple(sorted(edit.attr("decrease_axis"))[:-1]))


def _reduced(edit: PaddleEdit) -> None:
    rank = len(shape_of(operand(edit)))
    edit.set_attr(_KEEP_AXES.get(edit.node.op, "keep_dim"), True)
    if rank > 1:
        edit.replace_output(_vector(edit, edit.take_output(0, (1,) * rank)))


def _gathered(edit: PaddleEdit) -> None:
    shape = shape_of(operand(edit))
    if len(shape) > 1:
        axis, like = edit.attr("axis") % len(shape), result(edit)
        raw = edit.take_output(0, (*shape[:axis], 1, *shape[axis + 1 :]))
        edit.replace_output(edit.emit("squeeze2", [raw], like, axes=(axis,)))


_ADAPTERS: dict[str, GraphRewrite] = {
    **dict.fromkeys(("fill_constant", "assign_value", "reshape2"), _shaped),
    **dict.fromkeys(("squeeze2", "unsqueeze2"), _reshaped),
    **dict.fromkeys(("slice", "strided_slice"), _sliced),
    **dict.fromkeys(("reduce", *_KEEP_AXES), _reduced),
    "stack": _stacked,
    "gather": _gathered,
}
