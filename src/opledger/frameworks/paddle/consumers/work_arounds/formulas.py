"""Elementwise functions and products, from simpler ones."""

import math
from collections.abc import Callable
from functools import reduce

from opledger.analysis.program import Attr, Tensor
from opledger.frameworks.paddle.consumers.work_arounds.building import (
    along,
    clipped,
    float_operand,
    mask,
    only_operand,
    require,
    require_one_result,
    reshaped,
    scaled,
    sliced,
    works_around,
)
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import (
    broadcast,
    dtype_of,
    operand,
    result,
    shape_of,
)

Formula = Callable[[PaddleEdit, Tensor], Tensor]

_SOFTPLUS_IS_LINEAR = 15
"""From here on, float32 cannot tell the softplus from its argument."""
_MIRRORED = {
    "less_than": "greater_than", "greater_than": "less_than",
    "less_equal": "greater_equal", "greater_equal": "less_equal",
}  # fmt: skip
_NEGATED = {
    "less_than": "greater_equal", "greater_equal": "less_than", "equal": "not_equal",
    "less_equal": "greater_than", "greater_than": "less_equal", "not_equal": "equal",
}  # fmt: skip
_ARITHMETIC = tuple(f"elementwise_{name}" for name in ("add", "sub", "mul", "div", "max", "min"))


def _below_zero(edit: PaddleEdit, x: Tensor) -> Tensor:
    """max(-x, 0)"""
    return edit.call("relu", scaled(edit, x, -1))


def _gated(edit: PaddleEdit, x: Tensor, gate: Tensor) -> Tensor:
    return edit.call("multiply", x, gate)


def _softplus(edit: PaddleEdit, x: Tensor) -> Tensor:
    tail = edit.call("exp", scaled(edit, edit.call("abs", x), -1))
    return edit.call("add", edit.call("relu", x), edit.call("log", scaled(edit, tail, 1, 1)))


def _mish(edit: PaddleEdit, x: Tensor) -> Tensor:
    """Without a logarithm, whose error near 1 a large negative `x` would multiply."""
    require(edit.attr("threshold", 20.0) >= 10)  # from there on, the gate is 1 either way
    power = edit.call("exp", scaled(edit, edit.call("relu", scaled(edit, x, -1, 20)), -1, 20))
    part = edit.call("multiply", power, scaled(edit, power, 1, 2))
    return _gated(edit, x, edit.call("divide", part, scaled(edit, part, 1, 2)))


def _general_softplus(edit: PaddleEdit, x: Tensor) -> Tensor:
    beta = edit.attr("beta", 1.0)
    require(beta > 0 and edit.attr("threshold", 20.0) >= _SOFTPLUS_IS_LINEAR)
    if beta == 1:
        return _softplus(edit, x)
    return scaled(edit, _softplus(edit, scaled(edit, x, beta)), 1 / beta)


def _gelu(edit: PaddleEdit, x: Tensor) -> Tensor:
    if edit.attr("approximate"):
        cubic = _gated(edit, x, scaled(edit, _gated(edit, x, x), 0.044715, 1))
        curve = edit.call("tanh", scaled(edit, cubic, math.sqrt(2 / math.pi)))
    else:
        curve = edit.call("erf", scaled(edit, x, math.sqrt(0.5)))
    return _gated(edit, x, scaled(edit, curve, 0.5, 0.5))


def _erf(edit: PaddleEdit, x: Tensor) -> Tensor:
    """Abramowitz and Stegun's 7.1.26, which is within 1.5e-7."""
    t = edit.call("divide", 1, scaled(edit, edit.call("abs", x), 0.3275911, 1))
    series = scaled(edit, t, 1.061405429, -1.453152027)
    for coefficient in (1.421413741, -0.284496736, 0.254829592):
        series = scaled(edit, _gated(edit, series, t), 1, coefficient)
    bell = edit.call("exp", scaled(edit, _gated(edit, x, x), -1))
    size = scaled(edit, _gated(edit, _gated(edit, series, t), bell), -1, 1)
    return _gated(edit, size, _sign(edit, x))


def _elu(edit: PaddleEdit, x: Tensor, alpha: float, width: float = 1) -> Tensor:
    curve = edit.call("exp", scaled(edit, _below_zero(edit, x), -1 / width))
    return edit.call("add", edit.call("relu", x), scaled(edit, curve, alpha, -alpha))


def _celu(edit: PaddleEdit, x: Tensor) -> Tensor:
    require(edit.attr("alpha") > 0)
    return _elu(edit, x, edit.attr("alpha"), edit.attr("alpha"))


def _sign(edit: PaddleEdit, x: Tensor) -> Tensor:
    return edit.call("subtract", mask(edit, "greater_than", x, 0), mask(edit, "less_than", x, 0))


def _round(edit: PaddleEdit, x: Tensor) -> Tensor:
    """Ties go away from zero. Adding 0.5 first would round the float just below a tie upwards."""
    require(not edit.attr("decimals", 0))
    size = edit.call("abs", x)
    whole = edit.call("floor", size)
    carry = mask(edit, "greater_equal", edit.call("subtract", size, whole), 0.5)
    return _gated(edit, edit.call("add", whole, carry), _sign(edit, x))


def _softshrink(edit: PaddleEdit, x: Tensor) -> Tensor:
    bound = edit.attr("lambda")
    require(bound >= 0)
    return edit.call("subtract", x, clipped(edit, x, -bound, bound))


def _thresholded(edit: PaddleEdit, x: Tensor) -> Tensor:
    require(not edit.attr("value", 0))
    return _gated(edit, x, mask(edit, "greater_than", x, edit.attr("threshold")))


def _power(edit: PaddleEdit, x: Tensor) -> Tensor:
    factor = edit.attr("factor")
    if factor in (2, 3):
        return reduce(lambda power, _: _gated(edit, power, x), range(int(factor) - 1), x)
    return edit.emit("elementwise_pow", [x, edit.full(factor, x)], x)


def _dropout(edit: PaddleEdit, x: Tensor) -> Tensor:
    require(edit.attr("is_test"))
    is_scaled = edit.attr("dropout_implementation") != "upscale_in_train"
    return scaled(edit, x, 1 - is_scaled * edit.attr("dropout_prob"))


_FORMULAS: dict[str, Formula] = {
    "abs": lambda e, x: e.call("add", e.call("relu", x), _below_zero(e, x)),
    "brelu": lambda e, x: clipped(e, x, e.attr("t_min"), e.attr("t_max")),
    "ceil": lambda e, x: scaled(e, e.call("floor", scaled(e, x, -1)), -1),
    "celu": _celu,
    "clip": lambda e, x: e.call("minimum", e.call("maximum", x, e.attr("min")), e.attr("max")),
    "dropout": _dropout,
    "elu": lambda e, x: _elu(e, x, e.attr("alpha")),
    "erf": _erf,
    "gelu": _gelu,
    "hard_shrink": lambda e, x: _gated(
        e, x, mask(e, "greater_than", e.call("abs", x), e.attr("threshold"))
    ),
    "hard_sigmoid": lambda e, x: clipped(e, scaled(e, x, e.attr("slope"), e.attr("offset")), 0, 1),
    "hard_swish": lambda e, x: _gated(e, x, clipped(e, scaled(e, x, 1 / 6, 0.5), 0, 1)),
    "leaky_relu": lambda e, x: e.call(
        "add", e.call("relu", x), scaled(e, _below_zero(e, x), -e.attr("alpha"))
    ),
    "log10": lambda e, x: scaled(e, e.call("log", x), 1 / math.log(10)),
    "log1p": lambda e, x: e.call("log", scaled(e, x, 1, 1)),
    "log2": lambda e, x: scaled(e, e.call("log", x), 1 / math.log(2)),
    "logsigmoid": lambda e, x: scaled(e, _softplus(e, scaled(e, x, -1)), -1),
    "mish": _mish,
    "pow": _power,
    "reciprocal": lambda e, x: e.call("divide", 1, x),
    "relu6": lambda e, x: clipped(e, x, 0, 6),
    "round": _round,
    "rsqrt": lambda e, x: e.call("divide", 1, e.call("sqrt", x)),
    "selu": lambda e, x: scaled(e, _elu(e, x, e.attr("alpha")), e.attr("scale")),
    "sign": _sign,
    "silu": lambda e, x: _gated(e, x, e.call("sigmoid", x)),
    "softplus": _general_softplus,
    "softshrink": _softshrink,
    "softsign": lambda e, x: e.call("divide", x, scaled(e, e.call("abs", x), 1, 1)),
    "square": lambda e, x: _gated(e, x, x),
    "swish": lambda e, x: _gated(e, x, e.call("sigmoid", x)),
    "tan": lambda e, x: e.call("divide", e.call("sin", x), e.call("cos", x)),
    "tanh_shrink": lambda e, x: e.call("subtract", x, e.call("tanh", x)),
    "thresholded_relu": _thresholded,
}


@works_around("silu")
def as_swish(edit: PaddleEdit) -> None:
    edit.replace_output(edit.call("swish", only_operand(edit)))


@works_around(*_FORMULAS)
def by_its_formula(edit: PaddleEdit) -> None:
    require_one_result(edit)
    edit.replace_output(_FORMULAS[edit.node.op](edit, float_operand(edit)))


@works_around("prelu")
def prelu_by_its_formula(edit: PaddleEdit) -> None:
    x, alpha = operand(edit), operand(edit, "Alpha")
    rank, mode = len(shape_of(x)), edit.attr("mode")
    require(mode in ("all", "channel") and rank)
    if mode == "channel":
        is_last = edit.attr("data_format").endswith("C") and rank > 2
        alpha = along(edit, alpha, rank - 1 if is_last else 1, rank)
    negative = edit.call("multiply", _below_zero(edit, x), alpha)
    edit.replace_output(edit.call("subtract", edit.call("relu", x), negative))


@works_around("scale")
def as_product_and_sum(edit: PaddleEdit) -> None:
    """For integers too, which Paddle scales by the factor's whole part."""
    x, bias, given = operand(edit), edit.attr("bias"), edit.input("ScaleTensor")
    scale = edit.attr("scale")
    factor = given or scale
    if x.dtype != "float32":
        require(not given and float(scale).is_integer() and float(bias).is_integer())
    require(not given or given.dtype == x.dtype)
    is_after = edit.attr("bias_after_scale")
    x = edit.call("add", x, bias) if bias and not is_after else x
    x = edit.call("multiply", x, factor)
    edit.replace_output(edit.call("add", x, bias) if bias and is_after else x)


@works_around("clip")
def between_computed_bounds(edit: PaddleEdit) -> None:
    x, low, high = operand(edit), edit.input("Min"), edit.input("Max")
    require((low or high) and x.dtype == "float32" and x.shape)
    x = edit.call("maximum", x, low or edit.attr("min"))
    edit.replace_output(edit.call("minimum", x, high or edit.attr("max")))


@works_around("increment")
def as_a_sum(edit: PaddleEdit) -> None:
    edit.replace_output(edit.call("add", only_operand(edit), edit.attr("step")))


@works_around("sum")
def as_sums_of_two(edit: PaddleEdit) -> None:
    terms = edit.tensors("inputs", "X")
    edit.replace_output(reduce(lambda total, term: edit.call("add", total, term), terms))


@works_around(*_ARITHMETIC, *_NEGATED)
def with_operands_of_one_rank(edit: PaddleEdit) -> None:
    x, y, axis = operand(edit), operand(edit, "Y"), edit.attr("axis", -1)
    port, short = ("X", x) if len(shape_of(x)) < len(shape_of(y)) else ("Y", y)
    shape, rank = shape_of(short), len(shape_of(result(edit)))
    before = rank - len(shape) if axis == -1 else axis
    require(len(shape) < rank and shape.count(-1) <= 1 and 0 <= before <= rank - len(shape))
    after = rank - len(shape) - before
    edit.connect("inputs", port, reshaped(edit, short, (1,) * before + shape + (1,) * after))
    edit.set_attr("axis", Attr("int32", -1))


@works_around(
    "elementwise_add", "elementwise_mul", "elementwise_max", "elementwise_min", *_MIRRORED
)
def with_operands_exchanged(edit: PaddleEdit) -> None:
    require(edit.attr("axis", -1) == -1)
    op, operands = edit.node.op, [operand(edit, "Y"), operand(edit)]
    edit.replace_output(edit.emit(_MIRRORED.get(op, op), operands, result(edit)))


@works_around(*_NEGATED)
def as_its_opposite(edit: PaddleEdit) -> None:
    require(edit.attr("axis", -1) == -1)
    opposite = edit.call(_NEGATED[edit.node.op], operand(edit), operand(edit, "Y"))
    edit.replace_output(edit.call("logical_not", opposite))


@works_around(*_NEGATED)
def by_the_difference(edit: PaddleEdit) -> None:
    """The sign of an integer survives the cast."""
    x, y = operand(edit), operand(edit, "Y")
    require(edit.attr("axis", -1) == -1 and x.dtype in ("int32", "int64"))
    wide = [each if x.dtype == "int64" else edit.cast(each, "int64") for each in (x, y)]
    gap = edit.cast(edit.call("subtract", *wide), "float32")
    edit.replace_output(edit.call(edit.node.op, gap, 0))


@works_around("elementwise_floordiv", "elementwise_mod")
def by_correcting_the_quotient(edit: PaddleEdit) -> None:
    """Integer division rounds towards zero, and Paddle's floor division downwards."""
    x, y = operand(edit), operand(edit, "Y")
    require(edit.attr("axis", -1) == -1 and x.dtype in ("int32", "int64"))
    quotient = edit.call("divide", x, y)
    rest = edit.call("subtract", x, edit.call("multiply", quotient, y))
    signs = edit.call("multiply", edit.cast(rest, "float32"), edit.cast(y, "float32"))
    excess = edit.cast(edit.cast(edit.call("less_than", signs, 0), "float32"), dtype_of(x))
    if edit.node.op == "elementwise_mod":
        edit.replace_output(edit.call("add", rest, edit.call("multiply", excess, y)))
    else:
        edit.replace_output(edit.call("subtract", quotient, excess))


@works_around("bitwise_and", "bitwise_or", "bitwise_xor", "bitwise_not")
def as_logic(edit: PaddleEdit) -> None:
    operands = list(filter(None, (edit.input(), edit.input("Y"))))
    require(operands[0].dtype == "bool")
    edit.replace_output(edit.call(edit.node.op.replace("bitwise", "logical"), *operands))


@works_around("logical_and", "logical_or", "logical_xor", "logical_not")
def by_counting(edit: PaddleEdit) -> None:
    operands = list(filter(None, (edit.input(), edit.input("Y"))))
    require(all(each.dtype == "bool" for each in operands))
    first, *others = (edit.cast(each, "float32") for each in operands)
    count = edit.call("add", first, *others) if others else first
    tests = {"and": ("greater_than", 1.5), "or": ("greater_than", 0.5), "not": ("less_than", 0.5)}
    comparison, bound = tests.get(edit.node.op.removeprefix("logical_"), ("equal", 1))
    edit.replace_output(edit.call(comparison, count, bound))


@works_around(*_ARITHMETIC, *_NEGATED)
def with_operands_of_one_shape(edit: PaddleEdit) -> None:
    x, y = operand(edit), operand(edit, "Y")
    require(edit.node.op != "elementwise_mul" and x.shape != y.shape)
    edit.replace_output(edit.emit(edit.node.op, broadcast(edit, x, y), result(edit)))


@works_around("matmul_v2", "bmm", "mv", "mul")
def as_another_product(edit: PaddleEdit) -> None:
    x, y, op = operand(edit), operand(edit, 1), edit.node.op
    if op == "matmul_v2":
        flags = {"transpose_X": edit.attr("trans_x"), "transpose_Y": edit.attr("trans_y")}
        require(min(len(shape_of(x)), len(shape_of(y))) > 1)
        edit.replace_output(edit.emit("matmul", [x, y], result(edit), **flags))
        return
    if op == "mul":
        require(edit.attr("x_num_col_dims") == len(shape_of(x)) - 1 and len(shape_of(y)) == 2)
    edit.replace_output(edit.emit("matmul_v2", [x, y], result(edit)))


@works_around("matmul_v2", "matmul")
def with_batches_of_one_shape(edit: PaddleEdit) -> None:
    """Adding zeros spreads an operand over the other's batches."""
    x, y, batch = operand(edit), operand(edit, "Y"), shape_of(result(edit))[:-2]
    require(batch and min(len(shape_of(x)), len(shape_of(y))) > 1 and x.dtype == "float32")
    for port, own, other in (("X", x, y), ("Y", y, x)):
        if shape_of(own)[:-2] != batch:
            rank = len(shape_of(other))
            corner = sliced(edit, sliced(edit, other, rank - 1, 0, 1), rank - 2, 0, 1)
            zeros = edit.emit("fill_any_like", [corner], corner, value=0.0)
            edit.connect("inputs", port, edit.call("add", own, zeros))
