"""Work-arounds that suit many operators."""

from opledger.analysis.node_view import as_attr
from opledger.frameworks.paddle.consumers.work_arounds.building import (
    axis_of,
    require,
    works_around,
)
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.programdesc import DTYPE_CODES
from opledger.frameworks.paddle.rewrites.common import dtype_of, operand, result, shape_of

_AXES = {
    **dict.fromkeys(("arg_max", "arg_min", "argsort", "concat", "cumsum", "flip"), "axis"),
    **dict.fromkeys(("log_softmax", "p_norm", "roll", "softmax", "split", "stack"), "axis"),
    **dict.fromkeys(("gather", "top_k_v2", "unbind", "unstack"), "axis"),
    **dict.fromkeys((f"reduce_{how}" for how in ("max", "mean", "min", "prod", "sum")), "dim"),
    **dict.fromkeys(("slice", "squeeze2", "strided_slice"), "axes"),
    "index_select": "dim",
    "unsqueeze2": "axes",
}  # fmt: skip
_MOVE_DATA = {
    "assign", "concat", "expand_v2", "flatten_contiguous_range", "flip", "gather", "gather_nd",
    "index_select", "reshape2", "roll", "slice", "split", "squeeze2", "stack", "strided_slice",
    "tile", "transpose2", "tril_triu", "unbind", "unsqueeze2", "unstack",
}  # fmt: skip
_COMPARE = {"equal", "not_equal", "less_than", "less_equal", "greater_than", "greater_equal"}
_INTEGER_ARITHMETIC = {
    "elementwise_floordiv", "elementwise_max", "elementwise_min", "elementwise_mod", "reduce_max",
    "reduce_min", "elementwise_add", "elementwise_sub", "elementwise_mul", "cumsum",
}  # fmt: skip
_BOUNDS = ("StartsTensorList", "EndsTensorList", "StartsTensor", "EndsTensor")
_SIZE_LISTS = {
    "expand_v2": ("expand_shapes_tensor", "Shape"),
    "fill_constant": ("ShapeTensorList", "ShapeTensor"),
    "set_value": (*_BOUNDS, "StepsTensorList"),
    "slice": _BOUNDS,
    "split": ("SectionsTensorList",),
    "tile": ("repeat_times_tensor", "RepeatTimes"),
}
_DATA_PORTS = ("X", "Y", "Input")


def spelled_out(edit: PaddleEdit) -> None:
    """Write the defaults and the unused outputs that only Paddle does without."""
    node = edit.node
    signature = edit.target.signature(node.op, node.dialect)
    require(signature)
    assert signature
    for attr in signature.attrs:
        is_missing = not attr.extra and attr.name not in node.attrs
        if is_missing and attr.default and attr.default.value is not None:
            edit.set_attr(attr.name, as_attr(attr.default))
    if node.op == "fill_any_like":
        edit.set_attr("dtype", DTYPE_CODES[dtype_of(result(edit))])
    for port in signature.outputs[1:]:
        if not node.outputs.get(port.name) and not port.variadic:
            edit.connect("outputs", port.name, edit.tensor(result(edit).dtype, (1,)))


def in_a_wider_type(edit: PaddleEdit) -> None:
    """Move bools as float32, and compute on int32 as int64."""
    op, x = edit.node.op, operand(edit, 1 if edit.node.op == "where" else 0)
    if x.dtype == "bool" and op in _MOVE_DATA:
        wider = "float32"
    else:
        require(
            x.dtype == "int32" and op in (*_MOVE_DATA, *_COMPARE, *_INTEGER_ARITHMETIC, "where")
        )
        wider = "int64"
    for port in _DATA_PORTS:
        if tensors := edit.tensors("inputs", port):
            edit.connect("inputs", port, *(edit.cast(each, wider) for each in tensors))
    if op not in _COMPARE:
        require(len(edit.tensors("outputs", 0)) == 1)
        edit.replace_output(edit.cast(edit.take_output(dtype=wider), dtype_of(x)))


@works_around(*_AXES)
def with_axes_from_the_start(edit: PaddleEdit) -> None:
    op, x = edit.node.op, operand(edit)
    given = edit.attr(_AXES[op])
    require(shape_of(x) and given is not None and not edit.attr("flatten"))
    if op == "unsqueeze2":  # each axis counts in the shape that the earlier ones made
        axes = tuple(axis_of(x, axis, count) for count, axis in enumerate(given, 1))
    elif isinstance(given, tuple):
        axes = tuple(axis_of(x, axis) for axis in given)
    else:
        axes = (axis_of(x, given, op == "stack"),)
    require(not edit.attr("decrease_axis") or axes == given)
    edit.set_attr(_AXES[op], axes if isinstance(given, tuple) else axes[0])


@works_around("gather", "gather_nd", "index_select", "lookup_table_v2", "one_hot_v2")
def with_the_other_index_type(edit: PaddleEdit) -> None:
    """No axis is so long that int32 cannot index it."""
    port = 0 if edit.node.op == "one_hot_v2" else 1
    index = operand(edit, port)
    edit.connect("inputs", port, edit.cast(index, "int32" if index.dtype == "int64" else "int64"))


@works_around(*_SIZE_LISTS)
def with_sizes_in_int32(edit: PaddleEdit) -> None:
    _cast_sizes(edit, "int32")


@works_around(*_SIZE_LISTS)
def with_sizes_in_int64(edit: PaddleEdit) -> None:
    _cast_sizes(edit, "int64")


def _cast_sizes(edit: PaddleEdit, dtype: str) -> None:
    """A bound may be "as far as it goes", which int32 cannot hold."""
    for port in _SIZE_LISTS[edit.node.op]:
        sizes = edit.tensors("inputs", port)
        if any(each.dtype != dtype for each in sizes):
            require(dtype == "int64" or "Ends" not in port)
            given = (each if each.dtype == dtype else edit.cast(each, dtype) for each in sizes)
            edit.connect("inputs", port, *given)


@works_around("assign")
def as_a_cast(edit: PaddleEdit) -> None:
    x = operand(edit)
    edit.replace_output(edit.cast(x, dtype_of(x)))


@works_around("cast")
def by_way_of_another_type(edit: PaddleEdit) -> None:
    x, wanted = operand(edit), dtype_of(result(edit))
    if wanted == "bool":
        edit.replace_output(edit.call("not_equal", edit.cast(x, "float32"), 0))
        return
    require(x.dtype in ("bool", "int32"))
    between = "float32" if x.dtype == "bool" else "int64"
    edit.replace_output(edit.cast(edit.cast(x, between), wanted))
