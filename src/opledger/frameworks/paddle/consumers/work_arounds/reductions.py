"""Reductions, searches and normalisations."""

from collections.abc import Sequence
from functools import partial, reduce

from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.consumers.work_arounds.building import (
    along,
    axis_of,
    float_operand,
    only_operand,
    reduced,
    require,
    require_one_result,
    reshaped,
    reshaped_as,
    resized,
    scaled,
    size_of,
    squeezed,
    swapped,
    times,
    unsqueezed,
    works_around,
)
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.programdesc import DTYPE_CODES
from opledger.frameworks.paddle.rewrites.common import dtype_of, operand, result, shape_of

_REDUCTIONS = ("reduce_sum", "reduce_mean", "reduce_max", "reduce_min", "reduce_prod")


def _axes(edit: PaddleEdit, x: Tensor, name: str = "dim") -> list[int]:
    given = edit.attr(name)
    require(shape_of(x) and given is not None)
    if edit.attr("reduce_all") or edit.attr("asvector") or given == ():
        return list(range(len(shape_of(x))))
    return sorted({axis_of(x, axis) for axis in (given if isinstance(given, tuple) else [given])})


def _finish(edit: PaddleEdit, kept: Tensor, axes: Sequence[int]) -> None:
    """`kept` still has the reduced axes."""
    shape = shape_of(result(edit))
    if len(shape) == len(shape_of(kept)):
        edit.replace_output(kept)
    elif len(axes) == len(shape_of(kept)):
        edit.replace_output(reshaped(edit, kept, shape))
    else:
        edit.replace_output(squeezed(edit, kept, axes))


def _unconverted(edit: PaddleEdit) -> Tensor:
    x = only_operand(edit)
    require(result(edit).dtype == x.dtype)
    return x


@works_around(*_REDUCTIONS)
def keeping_its_axes(edit: PaddleEdit) -> None:
    x = _unconverted(edit)
    _finish(edit, reduced(edit, edit.node.op, x, _axes(edit, x)), _axes(edit, x))


@works_around(*_REDUCTIONS)
def one_axis_at_a_time(edit: PaddleEdit) -> None:
    x = _unconverted(edit)
    axes = _axes(edit, x)
    require(len(axes) > 1 and (x.dtype == "float32" or edit.node.op != "reduce_mean"))
    for axis in reversed(axes):
        x = reduced(edit, edit.node.op, x, [axis])
    _finish(edit, x, axes)


@works_around(*_REDUCTIONS)
def with_neighbouring_axes_merged(edit: PaddleEdit) -> None:
    x = _unconverted(edit)
    axes, rank = _axes(edit, x), len(shape_of(x))
    require(rank > 3 and axes[-1] - axes[0] < len(axes))
    sizes = [size_of(edit, x, axis) for axis in range(rank)]
    groups = sizes[: axes[0]], sizes[axes[0] : axes[-1] + 1], sizes[axes[-1] + 1 :]
    merged = [reduce(partial(times, edit), group) if group else 1 for group in groups]
    rows = reduced(edit, edit.node.op, reshaped(edit, x, merged), [1])
    kept = [1] * len(axes) if result(edit).rank == rank else []
    edit.replace_output(reshaped(edit, rows, [*groups[0], *kept, *groups[2]]))


@works_around("reduce_sum")
def after_a_cast(edit: PaddleEdit) -> None:
    x, dtype = only_operand(edit), dtype_of(result(edit))
    require(x.dtype != dtype)
    axes = _axes(edit, x)
    _finish(edit, reduced(edit, "reduce_sum", edit.cast(x, dtype), axes), axes)


@works_around("reduce_min", "arg_min")
def as_the_largest_negative(edit: PaddleEdit) -> None:
    edit.connect("inputs", 0, scaled(edit, float_operand(edit), -1))
    edit.set_op(edit.node.op.replace("min", "max"))
    if edit.node.op == "reduce_max":
        edit.replace_output(scaled(edit, edit.take_output(), -1))


@works_around("reduce_any", "reduce_all")
def by_a_count(edit: PaddleEdit) -> None:
    x, is_any = only_operand(edit), edit.node.op == "reduce_any"
    require(x.dtype == "bool")
    axes, numbers = _axes(edit, x), edit.cast(x, "float32")
    total = reduced(edit, "reduce_sum", numbers if is_any else scaled(edit, numbers, -1, 1), axes)
    _finish(edit, edit.call("greater_than" if is_any else "less_than", total, 0.5), axes)


@works_around("mean")
def as_a_reduction(edit: PaddleEdit) -> None:
    x = float_operand(edit)
    axes = range(len(shape_of(x)))
    _finish(edit, reduced(edit, "reduce_mean", x, axes), axes)


@works_around("p_norm", "frobenius_norm")
def norm_by_its_formula(edit: PaddleEdit) -> None:
    x, order = float_operand(edit), edit.attr("porder", 2)
    axes = _axes(edit, x, "axis" if edit.node.op == "p_norm" else "dim")
    require(order in (1, 2))
    terms = edit.call("multiply", x, x) if order == 2 else edit.call("abs", x)
    total = reduced(edit, "reduce_sum", terms, axes)
    _finish(edit, edit.call("sqrt", total) if order == 2 else total, axes)


@works_around("softmax", "log_softmax", "logsumexp")
def from_exponentials(edit: PaddleEdit) -> None:
    x, op = float_operand(edit), edit.node.op
    axes = _axes(edit, x, "axis")
    largest = reduced(edit, "reduce_max", x, axes)
    shifted = edit.call("subtract", x, largest)
    powers = edit.call("exp", shifted)
    total = reduced(edit, "reduce_sum", powers, axes)
    if op == "softmax":
        edit.replace_output(edit.call("divide", powers, total))
    elif op == "log_softmax":
        edit.replace_output(edit.call("subtract", shifted, edit.call("log", total)))
    else:
        _finish(edit, edit.call("add", edit.call("log", total), largest), axes)


@works_around("arg_max", "arg_min")
def in_its_plainest_form(edit: PaddleEdit) -> None:
    """Along one axis, which goes, and in int64."""
    x, out = only_operand(edit), result(edit)
    is_flat = edit.attr("flatten")
    require(is_flat or edit.attr("keepdims") or out.dtype != "int64" or x.rank == 1)
    axis = 1 if is_flat or x.rank == 1 else axis_of(x, edit.attr("axis"))
    rows = reshaped(edit, x, (1, -1)) if is_flat or x.rank == 1 else x
    like = resized(rows, axis)._replace(dtype="int64")
    found = edit.emit(edit.node.op, [rows], like, axis=axis, dtype=DTYPE_CODES["int64"])
    if rows is not x:
        found = reshaped(edit, found, shape_of(out))
    elif edit.attr("keepdims"):
        found = unsqueezed(edit, found, axis)
    edit.replace_output(found if out.dtype == "int64" else edit.cast(found, dtype_of(out)))


@works_around("top_k_v2")
def of_the_negatives(edit: PaddleEdit) -> None:
    x = operand(edit)
    require(not edit.attr("largest") and x.dtype == "float32")
    edit.connect("inputs", "X", scaled(edit, x, -1))
    edit.set_attr("largest", True)
    edit.replace_output(scaled(edit, edit.take_output(), -1))


@works_around("top_k_v2", "argsort", "softmax", "log_softmax", "cumsum")
def along_the_last_axis(edit: PaddleEdit) -> None:
    x = operand(edit)
    axis, last = axis_of(x, edit.attr("axis")), len(shape_of(x)) - 1
    require(axis != last and not edit.attr("flatten"))
    edit.connect("inputs", "X", swapped(edit, x, axis))
    edit.set_attr("axis", last)
    for port in [port for port, names in edit.node.outputs.items() if names]:
        shape = list(shape_of(result(edit, port)))
        shape[axis], shape[last] = shape[last], shape[axis]
        edit.replace_output(swapped(edit, edit.take_output(port, tuple(shape)), axis), port)


def _standardised(edit: PaddleEdit, x: Tensor, axes: Sequence[int]) -> Tensor:
    centred = edit.call("subtract", x, reduced(edit, "reduce_mean", x, axes))
    variance = reduced(edit, "reduce_mean", edit.call("multiply", centred, centred), axes)
    deviation = edit.call("sqrt", scaled(edit, variance, 1, edit.attr("epsilon")))
    return edit.call("divide", centred, deviation)


@works_around("instance_norm", "group_norm", "layer_norm")
def normalisation_by_its_formula(edit: PaddleEdit) -> None:
    require_one_result(edit)
    x, op = operand(edit), edit.node.op
    shape = shape_of(x)
    if op == "group_norm":
        require(edit.attr("data_layout") == "NCHW")
        groups = reshaped(edit, x, (0, edit.attr("groups"), -1))
        y = reshaped_as(edit, _standardised(edit, groups, [2]), x)
    else:
        first = 2 if op == "instance_norm" else axis_of(x, edit.attr("begin_norm_axis"))
        require(first < len(shape))
        y = _standardised(edit, x, range(first, len(shape)))
    for port, arithmetic in (("Scale", "multiply"), ("Bias", "add")):
        if (vector := edit.input(port)) and op == "layer_norm":
            y = edit.call(arithmetic, y, reshaped(edit, vector, (1,) * first + shape[first:]))
        elif vector:
            y = edit.call(arithmetic, y, along(edit, vector, 1, len(shape)))
    edit.replace_output(y)


@works_around("batch_norm")
def with_stored_statistics(edit: PaddleEdit) -> None:
    require(edit.attr("is_test") and not edit.attr("trainable_statistics"))
    x = operand(edit)
    rank = len(shape_of(x))
    axis = rank - 1 if edit.attr("data_layout").endswith("C") else 1
    scale, bias, mean, variance = (
        along(edit, operand(edit, port), axis, rank)
        for port in ("Scale", "Bias", "Mean", "Variance")
    )
    deviation = edit.call("sqrt", scaled(edit, variance, 1, edit.attr("epsilon")))
    centred = edit.call("subtract", x, mean)
    stretched = edit.call("multiply", centred, edit.call("divide", scale, deviation))
    edit.replace_output(edit.call("add", stretched, bias))
