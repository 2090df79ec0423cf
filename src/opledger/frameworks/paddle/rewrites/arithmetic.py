"""Functions of two tensors."""

from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.programdesc import DTYPE_CODES
from opledger.frameworks.paddle.rewrites.common import (
    broadcast,
    condition,
    distance,
    dtype_of,
    is_nan,
    members,
    operand,
    result,
    rewrite,
    saved_between,
    setting,
    shape_of,
)

_OLD_TOLERANCE, _NEW_TOLERANCE = 1e-8, 1e-15
# From here on, neighbouring float32 numbers lie further apart than either tolerance.
_COARSE = 0.25


@condition
def first_operand_has_lower_rank(view: NodeView) -> Answer:
    x, y = view.input(0), view.input(1)
    if x is None or y is None or x.rank is None or y.rank is None:
        return None
    return x.rank < y.rank


def _operands(edit: PaddleEdit) -> tuple[Tensor, Tensor]:
    """Broadcast, and in the order in which the saving release took them."""
    x, y = operand(edit, 0), operand(edit, 1)
    swapped = edit.direction == "up" and len(shape_of(x)) < len(shape_of(y))
    x, y = broadcast(edit, x, y)
    return (y, x) if swapped else (x, y)


def _signs_differ(edit: PaddleEdit, x: Tensor, y: Tensor) -> Tensor:
    return edit.call("logical_xor", edit.call("less_than", x, 0), edit.call("less_than", y, 0))


@rewrite
def power_as_saved(edit: PaddleEdit) -> None:
    edit.replace_output(edit.call("elementwise_pow", *_operands(edit)))


@rewrite
def integer_division_as_saved(edit: PaddleEdit) -> None:
    """Flooring and truncating differ by one step, where signs differ and something remains."""
    x, y = _operands(edit)
    rest = edit.call("remainder", x, y)
    inexact = edit.call("logical_and", edit.call("not_equal", rest, 0), _signs_differ(edit, x, y))
    step, up = edit.cast(inexact, dtype_of(x)), edit.direction == "up"
    if edit.node.op == "elementwise_mod":
        fixed = edit.call("subtract" if up else "add", rest, edit.call("multiply", step, y))
    else:
        fixed = edit.call("add" if up else "subtract", edit.call("floor_divide", x, y), step)
    edit.replace_output(fixed)


@rewrite
def remainder_taken_twice(edit: PaddleEdit) -> None:
    """Paddle 1.8 computes fmod(y + fmod(x, y), y), in float64."""
    x, y = (edit.cast(tensor, "float64") for tensor in _operands(edit))
    rest = edit.call("remainder", x, y)
    shifted = edit.where(_signs_differ(edit, x, y), rest, edit.call("add", rest, y))
    edit.replace_output(edit.cast(edit.call("remainder", shifted, y), dtype_of(result(edit))))


@rewrite
def extremum_by_comparison(edit: PaddleEdit) -> None:
    """Before 3.1.0 a NaN in the first operand loses; from then on every NaN wins."""
    x, y = _operands(edit)
    first = edit.call("greater_than" if "max" in edit.node.op else "less_than", x, y)
    if edit.direction == "down":
        first = edit.call("logical_or", first, is_nan(edit, x))
    edit.replace_output(edit.where(first, x, y))


@condition
def compares_with_coarse_constant(view: NodeView) -> Answer:
    constants = (_filling(view, 0), _filling(view, 1))
    return any(isinstance(value, float | int) and abs(value) >= _COARSE for value in constants)


def _filling(view: NodeView, port: int) -> object:
    """The constant on an input, also if it is spread to the shape of another tensor."""
    x = operand(view, port)
    source = view.producer(x)
    if source and source.op in ("full_like", "fill_any_like") and view.graph.written_once(x.name):
        return setting(view.at(source), "value", "value")
    return view.constant(port)


@condition
def operands_are_one_tensor(view: NodeView) -> Answer:
    return operand(view, 0) == operand(view, 1)


@condition
def operands_differ_in_type(view: NodeView) -> Answer:
    return dtype_of(operand(view, 0)) != dtype_of(operand(view, 1))


@condition
def operands_are_float16(view: NodeView) -> Answer:
    """Also where the first input is a list."""
    dtypes = {x.dtype for x in members(view, 0)}
    return None if None in dtypes else "float16" in dtypes


@rewrite
def equality_within_saved_tolerance(edit: PaddleEdit) -> None:
    x, y = broadcast(edit, operand(edit, 0), operand(edit, 1))
    tolerance = _OLD_TOLERANCE if saved_between(edit, "0", "3.1.0") else _NEW_TOLERANCE
    gap = edit.cast(distance(edit, x, y), "float64")
    # Two equal infinities leave a gap of NaN.
    same = edit.call("logical_and", edit.call("less_equal", x, y), edit.call("greater_equal", x, y))
    equal = edit.call("logical_or", same, edit.call("less_than", gap, tolerance))
    edit.replace_output(edit.call("logical_not", equal) if edit.node.op == "not_equal" else equal)


@rewrite
def allclose_by_formula(edit: PaddleEdit) -> None:
    """As Paddle 1.8 has it, where two equal infinities are not close."""
    x, y = operand(edit, "Input"), operand(edit, "Other")
    relative = edit.call("multiply", edit.call("abs", y), edit.attr("rtol"))
    allowed = edit.call("add", relative, edit.attr("atol"))
    close = edit.call("less_equal", distance(edit, x, y), allowed)
    if edit.attr("equal_nan"):
        both = edit.call("logical_and", is_nan(edit, x), is_nan(edit, y))
        close = edit.call("logical_or", close, both)
    edit.replace_output(reduce_flags(edit, "reduce_all", close))


def reduce_flags(edit: PaddleEdit, op: str, flags: Tensor) -> Tensor:
    """All or any of the flags, with the shape [1]."""
    like = Tensor("", "bool", (1,))
    return edit.emit(op, [edit.reshape(flags, [-1])], like, dim=(0,), keep_dim=True)


@rewrite
def sum_in_saved_dtype(edit: PaddleEdit) -> None:
    """Unless told otherwise, later releases sum int32 as int64."""
    edit.set_attr("out_dtype", DTYPE_CODES[dtype_of(result(edit))])


@condition
def indices_are_used(view: NodeView) -> Answer:
    return any(map(view.is_used, view.tensors("outputs", "Indices")))


@condition
def first_operand_is_spread(view: NodeView) -> Answer:
    x, out = view.input(), view.output()
    return None if x is None or out is None else x.shape != out.shape


@rewrite
def spread_operands(edit: PaddleEdit) -> None:
    for port, tensor in enumerate(broadcast(edit, operand(edit, 0), operand(edit, 1))):
        edit.connect("inputs", port, tensor)


@condition
def exponent_is_odd_and_negative(view: NodeView) -> Answer:
    factor = setting(view, "factor", "FactorTensor")
    return factor < 0 and factor % 2 == 1 if isinstance(factor, float | int) else None


@condition
def integer_needs_more_than_a_double(view: NodeView) -> Answer:
    try:
        number = int(view.attr("str_value") or 0)
        return float(number) != number
    except (ValueError, OverflowError):
        return False
