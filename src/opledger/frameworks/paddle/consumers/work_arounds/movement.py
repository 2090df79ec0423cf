"""Operators that only move data, from other such operators."""

from itertools import accumulate

from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.consumers.work_arounds.building import (
    Size,
    along,
    axis_of,
    joined,
    number,
    only_operand,
    positions,
    require,
    reshaped,
    resized,
    scaled,
    size_of,
    sizes_of,
    sliced,
    squeezed,
    transposed,
    unsqueezed,
    works_around,
)
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.programdesc import DTYPE_CODES
from opledger.frameworks.paddle.rewrites.common import (
    dtype_of,
    operand,
    result,
    shape_of,
    static_shape,
)

_MOST_PARTS = 64


@works_around("squeeze2", "unsqueeze2", "flatten_contiguous_range", "flatten2")
def as_a_reshape(edit: PaddleEdit) -> None:
    x, shape = only_operand(edit), shape_of(result(edit))
    old, sizes = shape_of(x), list[Size](shape)
    if shape.count(-1) > 1 and edit.node.op == "flatten_contiguous_range":
        first, last = (axis_of(x, edit.attr(name)) for name in ("start_axis", "stop_axis"))
        sizes = [*[0] * first, -1, *(size_of(edit, x, n) for n in range(last + 1, len(old)))]
    elif shape.count(-1) > 1:
        require(shape.count(-1) == old.count(-1) and edit.node.op != "flatten2")
        open_axes = iter([axis for axis, size in enumerate(old) if size < 0])
        sizes = [size if size >= 0 else size_of(edit, x, next(open_axes)) for size in shape]
    edit.replace_output(reshaped(edit, x, sizes))


@works_around("reshape2")
def with_its_shape_in_another_form(edit: PaddleEdit) -> None:
    """As one vector in place of a list, or the other way round."""
    x, whole, listed = operand(edit), edit.input("Shape"), edit.tensors("inputs", "ShapeTensor")
    like = result(edit)
    if listed:
        require(all(each.shape == (1,) for each in listed))
        given = {"X": x, "Shape": joined(edit, listed, 0)}
        edit.replace_output(edit.emit("reshape2", given, like))
    else:
        require(whole)
        assert whole
        parts = [sliced(edit, whole, 0, axis, axis + 1) for axis in range(len(shape_of(like)))]
        shape = (-1,) * len(parts)
        edit.replace_output(
            edit.emit("reshape2", {"X": x, "ShapeTensor": parts}, like, shape=shape)
        )


@works_around("stack")
def as_a_concatenation(edit: PaddleEdit) -> None:
    parts = edit.tensors("inputs", "X")
    axis = axis_of(parts[0], edit.attr("axis"), 1)
    edit.replace_output(joined(edit, [unsqueezed(edit, part, axis) for part in parts], axis))


@works_around("split", "unbind", "unstack")
def as_slices(edit: PaddleEdit) -> None:
    x, results = only_operand(edit), edit.tensors("outputs", 0)
    axis, is_split = axis_of(x, edit.attr("axis")), edit.node.op == "split"
    sizes = [shape_of(each)[axis] if is_split else 1 for each in results]
    require(min(sizes) > 0 and len(results) <= _MOST_PARTS)
    for each, size, end in zip(results, sizes, accumulate(sizes), strict=True):
        part = sliced(edit, x, axis, end - size, end)
        if not is_split:
            squeezed(edit, part, [axis])
        edit.before[-1].outputs["Out"] = [each.name]
    edit.removed = True


@works_around("slice", "strided_slice")
def then_a_squeeze(edit: PaddleEdit) -> None:
    x, shape = operand(edit), list(shape_of(result(edit)))
    axes = sorted(axis_of(x, axis) for axis in edit.attr("decrease_axis"))
    require(axes and len(shape) + len(axes) == len(shape_of(x)))
    for axis in axes:
        shape.insert(axis, 1)
    edit.set_attr("decrease_axis", ())
    edit.replace_output(squeezed(edit, edit.take_output(0, tuple(shape)), axes))


@works_around("strided_slice")
def as_slices_and_gathers(edit: PaddleEdit) -> None:
    """Only for bounds on which Paddle agrees with Python, as the declared result shows."""
    x = only_operand(edit)
    require(not edit.attr("decrease_axis"))
    names = ("axes", "starts", "ends", "strides")
    for axis, start, end, step in zip(*map(edit.attr, names), strict=True):
        axis, size = axis_of(x, axis), shape_of(x)[axis]
        if step == 1:
            x = sliced(edit, x, axis, start, end)
            continue
        chosen = range(size)[start:end:step]
        require(size > 0 and len(chosen) == shape_of(result(edit))[axis] > 0)
        x = edit.emit("gather", [x, edit.ints(chosen)], resized(x, axis, len(chosen)), axis=axis)
    edit.replace_output(x)


@works_around("flip")
def as_gathers(edit: PaddleEdit) -> None:
    x = only_operand(edit)
    for axis in (axis_of(x, each) for each in edit.attr("axis")):
        size = size_of(edit, x, axis)
        if isinstance(size, int):
            order = edit.ints(range(size)[::-1])
        else:
            last = scaled(edit, edit.cast(size, "float32"), 1, -1)
            order = edit.cast(edit.call("subtract", last, positions(edit, size)), "int64")
        x = edit.emit("gather", [x, order], x, axis=axis)
    edit.replace_output(x)


@works_around("roll")
def as_two_slices(edit: PaddleEdit) -> None:
    x = only_operand(edit)
    for axis, shift in zip(edit.attr("axis"), edit.attr("shifts"), strict=True):
        axis, size = axis_of(x, axis), shape_of(x)[axis]
        require(size > 0)
        if cut := -shift % size:
            x = joined(edit, [sliced(edit, x, axis, cut), sliced(edit, x, axis, 0, cut)], axis)
    edit.replace_output(x)


@works_around("index_select", "gather", "lookup_table_v2")
def as_another_selection(edit: PaddleEdit) -> None:
    x, index, op = operand(edit), operand(edit, 1), edit.node.op
    require(len(edit.node.reads()) == 2 and index.rank == 1 and edit.attr("padding_idx", -1) == -1)
    axis = axis_of(x, edit.attr("dim" if op == "index_select" else "axis", 0))
    other, name = ("index_select", "dim") if op == "gather" else ("gather", "axis")
    edit.replace_output(edit.emit(other, [x, index], result(edit), **{name: axis}))


@works_around("gather")
def along_the_first_axis(edit: PaddleEdit) -> None:
    x, index = operand(edit), operand(edit, "Index")
    axis = axis_of(x, edit.attr("axis"))
    require(axis and index.rank == 1 and not edit.input("Axis"))
    order = list(range(len(shape_of(x))))
    order[0], order[axis] = axis, 0
    moved = transposed(edit, x, order)
    rows = edit.emit("gather", [moved, index], resized(moved, 0, *shape_of(index)), axis=0)
    edit.replace_output(transposed(edit, rows, order))


@works_around("lookup_table_v2")
def with_the_padding_row_cleared(edit: PaddleEdit) -> None:
    table, row = operand(edit), edit.attr("padding_idx")
    require(row >= 0 and table.dtype == "float32")
    others = edit.call("not_equal", positions(edit, shape_of(table)[0]), row)
    kept = along(edit, edit.cast(others, "float32"), 0, 2)
    edit.connect("inputs", "W", edit.call("multiply", table, kept))
    edit.set_attr("padding_idx", -1)


@works_around("repeat_interleave")
def as_a_gather(edit: PaddleEdit) -> None:
    x, count = only_operand(edit), edit.attr("Repeats")
    axis = axis_of(x, edit.attr("dim"))
    require(count > 0 and 0 < shape_of(x)[axis] * count <= 2**16)
    order = edit.ints([n for n in range(shape_of(x)[axis]) for _ in range(count)])
    edit.replace_output(edit.emit("gather", [x, order], result(edit), axis=axis))


@works_around("expand_as_v2")
def as_an_expansion(edit: PaddleEdit) -> None:
    x, y, like = operand(edit), edit.input("Y"), result(edit)
    if shape := static_shape(like):
        edit.replace_output(edit.emit("expand_v2", {"X": x}, like, shape=shape))
    else:
        require(y)
        assert y
        edit.replace_output(edit.emit("expand_v2", {"X": x, "Shape": sizes_of(edit, y)}, like))


@works_around("expand_v2", "tile")
def from_an_operand_of_full_rank(edit: PaddleEdit) -> None:
    x = operand(edit)
    missing = len(shape_of(result(edit))) - len(shape_of(x))
    require(missing > 0 and shape_of(x).count(-1) <= 1)
    edit.connect("inputs", "X", reshaped(edit, x, (1,) * missing + shape_of(x)))


@works_around("expand_v2")
def as_a_tiling(edit: PaddleEdit) -> None:
    x, like = only_operand(edit), result(edit)
    pairs = list(zip(shape_of(x), edit.attr("shape"), strict=True))
    require(all(old >= 0 or new == -1 for old, new in pairs))
    repeats = tuple(new if old == 1 and new > 0 else 1 for old, new in pairs)
    edit.replace_output(edit.emit("tile", {"X": x}, like, repeat_times=repeats))


@works_around("expand_v2", "tile", "fill_constant")
def with_its_sizes_in_a_vector(edit: PaddleEdit) -> None:
    ports = {
        "expand_v2": ("expand_shapes_tensor", "Shape"),
        "tile": ("repeat_times_tensor", "RepeatTimes"),
        "fill_constant": ("ShapeTensorList", "ShapeTensor"),
    }
    listed, whole = ports[edit.node.op]
    parts = edit.tensors("inputs", listed)
    require(parts and all(each.shape == (1,) for each in parts))
    edit.connect("inputs", listed)
    edit.connect("inputs", whole, joined(edit, parts, 0))


@works_around("fill_any_like")
def as_a_constant(edit: PaddleEdit) -> None:
    x, like, value = only_operand(edit), result(edit), edit.attr("value")
    require(like.dtype == "float32" or value == int(value))
    attrs = {"dtype": DTYPE_CODES[dtype_of(like)], "value": float(value)}
    if (shape := static_shape(x)) is not None:
        edit.replace_output(edit.emit("fill_constant", {}, like, shape=shape, **attrs))
    else:
        sizes = {"ShapeTensor": sizes_of(edit, x)}
        edit.replace_output(edit.emit("fill_constant", sizes, like, **attrs))


@works_around("fill_constant", "fill_any_like")
def cast_from_float32(edit: PaddleEdit) -> None:
    dtype, value = dtype_of(result(edit)), float(edit.attr("str_value") or edit.attr("value"))
    require(dtype != "float32" and value == int(value) and abs(value) <= 2**24)
    require(not edit.input("ValueTensor"))
    edit.set_attr("dtype", DTYPE_CODES["float32"])
    edit.replace_output(edit.cast(edit.take_output(dtype="float32"), dtype))


@works_around("fill_constant")
def as_a_product_with_ones(edit: PaddleEdit) -> None:
    value = operand(edit, "ValueTensor")
    require(value.dtype == result(edit).dtype and result(edit).shape)
    edit.connect("inputs", "ValueTensor")
    edit.set_attr("value", 1.0)
    edit.set_attr("str_value", "1")
    edit.replace_output(edit.call("multiply", edit.take_output(), value))


@works_around("one_hot_v2")
def by_comparing_positions(edit: PaddleEdit) -> None:
    x, like = only_operand(edit), result(edit)
    column = unsqueezed(edit, edit.cast(x, "float32"), len(shape_of(x)))
    hot = edit.call("equal", column, positions(edit, edit.attr("depth")))
    edit.replace_output(edit.cast(hot, dtype_of(like)))


def _chosen(edit: PaddleEdit, flags: Tensor, yes: Tensor | None, no: Tensor) -> Tensor:
    """`flags` is float32, and broadcasts against `no`. `yes` is 0 if left out."""
    require(no.dtype == "float32")
    zeros = edit.emit("fill_any_like", [no], no, value=0.0)
    is_set = edit.call("greater_than", edit.call("add", zeros, flags), 0.5)
    spread = edit.call("add", zeros, yes) if yes else zeros
    return edit.emit("where", [is_set, spread._replace(shape=no.shape), no], no)


@works_around("tril_triu")
def by_comparing_rows_and_columns(edit: PaddleEdit) -> None:
    x = only_operand(edit)
    rank = len(shape_of(x))
    rows, columns = (positions(edit, size_of(edit, x, axis)) for axis in (rank - 2, rank - 1))
    gap = edit.call("subtract", unsqueezed(edit, columns, 0), unsqueezed(edit, rows, 1))
    comparison = "greater_than" if edit.attr("lower") else "less_than"
    cleared = edit.cast(edit.call(comparison, gap, edit.attr("diagonal")), "float32")
    edit.replace_output(_chosen(edit, cleared, None, x))


@works_around("set_value")
def as_a_choice(edit: PaddleEdit) -> None:
    """For one position on each axis, or for one number."""
    x, value, axes = operand(edit), edit.input("ValueTensor"), edit.attr("axes")
    rank, removed = len(shape_of(x)), sorted(edit.attr("decrease_axes"))
    require(axes and not edit.attr("none_axes") and not edit.input("StepsTensorList"))
    require(set(edit.attr("steps")) == {1})
    if value is None:
        (only,) = edit.attr("values")
        value = edit.full(only, x)
    elif set(shape_of(value)) - {1}:
        require(removed == sorted(axes) and len(shape_of(value)) == rank - len(removed))
        for axis in removed:
            value = unsqueezed(edit, value, axis)
    require(len(shape_of(value)) <= rank)
    flags = None
    for index, axis in enumerate(axes):
        size = size_of(edit, x, axis)
        places = along(edit, positions(edit, size), axis, rank)
        start, end = (_bound(edit, name, index, size) for name in ("starts", "ends"))
        end = scaled(edit, start, 1, 1) if axis in removed else end
        inside = edit.call("subtract", *(_from(edit, places, bound) for bound in (start, end)))
        inside = edit.call("relu", inside)
        flags = inside if flags is None else edit.call("multiply", flags, inside)
    assert flags
    edit.replace_output(_chosen(edit, flags, value, x))


def _from(edit: PaddleEdit, places: Tensor, bound: Tensor) -> Tensor:
    return edit.cast(edit.call("greater_equal", places, bound), "float32")


def _bound(edit: PaddleEdit, name: str, index: int, size: Size) -> Tensor:
    """Counted from the start, in float32."""
    listed = edit.tensors("inputs", f"{name.title()}TensorList")
    if listed:
        bound = edit.cast(listed[index], "float32")
    else:
        bound = edit.full(edit.attr(name)[index], Tensor("", "float32", (1,)))
    is_negative = edit.cast(edit.call("less_than", bound, 0), "float32")
    length = edit.cast(number(edit, size), "float32")
    return edit.call("add", bound, edit.call("multiply", is_negative, length))


@works_around("meshgrid")
def as_sums_with_zeros(edit: PaddleEdit) -> None:
    vectors, results = edit.tensors("inputs", "X"), edit.tensors("outputs", 0)
    require(len(vectors) == 2 and all(each.rank == 1 for each in vectors))
    lines = [along(edit, vector, axis, 2) for axis, vector in enumerate(vectors)]
    for line, other, each in zip(lines, lines[::-1], results, strict=True):
        edit.call("add", line, edit.call("multiply", other, 0))
        edit.before[-1].outputs["Out"] = [each.name]
    edit.removed = True


@works_around("einsum")
def as_a_product(edit: PaddleEdit) -> None:
    """For two operands that share one summed axis, and keep at most one other each."""
    (x, y), (given, _, wanted) = edit.tensors("inputs", 0), edit.attr("equation").partition("->")
    left, right = given.split(",")
    require(wanted.isalpha() and all(s.isalpha() and len(set(s)) == len(s) for s in (left, right)))
    batch = [c for c in wanted if c in left and c in right]
    summed = [c for c in left if c not in wanted]
    rows, columns = ([c for c in s if c in wanted and c not in batch] for s in (left, right))
    require(summed == [c for c in right if c not in wanted] and len(summed) <= 1)
    require(len(rows) == len(columns) == 1)
    x = transposed(edit, x, [left.index(c) for c in (*batch, *rows, *summed)])
    y = transposed(edit, y, [right.index(c) for c in (*batch, *summed, *columns)])
    if not summed:
        x, y = unsqueezed(edit, x, len(batch) + 1), unsqueezed(edit, y, len(batch))
    order, shape = [*batch, *rows, *columns], shape_of(result(edit))
    like = x._replace(shape=tuple(shape[wanted.index(c)] for c in order))
    product = edit.emit("matmul_v2", [x, y], like)
    edit.replace_output(transposed(edit, product, [order.index(c) for c in wanted]))
