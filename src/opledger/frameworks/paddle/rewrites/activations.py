"""Functions of one tensor, spelt out so that the target's own version does not matter."""

import math

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    distance,
    dtype_of,
    is_nan,
    operand,
    rewrite,
    saved_between,
)

_AVX_BYTES = 32


def _mask(edit: PaddleEdit, comparison: str, x: Tensor, bound: float) -> Tensor:
    return edit.cast(edit.call(comparison, x, bound), dtype_of(x))


@rewrite
def leaky_relu_by_sign(edit: PaddleEdit) -> None:
    """With alpha above 1, Paddle 1.8's max(x, alpha x) scales the positive side."""
    x = operand(edit)
    scaled = edit.call("multiply", x, edit.attr("alpha"))
    sides = (scaled, x) if edit.direction == "up" else (x, scaled)
    edit.replace_output(edit.where(edit.call("greater_than", x, 0), *sides))


@rewrite
def elu_by_formula(edit: PaddleEdit) -> None:
    x = operand(edit)
    curve = edit.call("multiply", edit.call("subtract", edit.call("exp", x), 1), edit.attr("alpha"))
    negative = edit.call("less_than", x, 0)
    if edit.direction == "down":
        edit.replace_output(edit.where(negative, curve, x))
    else:
        capped = edit.where(edit.call("greater_than", curve, 0), 0, curve)
        edit.replace_output(edit.call("add", edit.where(negative, 0, x), capped))


@rewrite
def hard_shrink_by_comparison(edit: PaddleEdit) -> None:
    """Keep what lies beyond the threshold; going down, what lies on it too."""
    x = operand(edit)
    comparison = "greater_than" if edit.direction == "up" else "greater_equal"
    kept = _mask(edit, comparison, edit.call("abs", x), edit.attr("threshold"))
    edit.replace_output(edit.call("multiply", x, kept))


@rewrite
def hard_shrink_counting_twice(edit: PaddleEdit) -> None:
    """Paddle 1.8 adds its two masks, which overlap if the threshold is negative."""
    x, threshold = operand(edit), edit.attr("threshold")
    masks = _mask(edit, "less_than", x, -threshold), _mask(edit, "greater_than", x, threshold)
    edit.replace_output(edit.call("multiply", x, edit.call("add", *masks)))


@rewrite
def hard_swish_by_formula(edit: PaddleEdit) -> None:
    x = operand(edit)
    shifted = edit.call("add", x, edit.attr("offset"))
    gate = edit.emit("brelu", [shifted], x, t_min=0.0, t_max=edit.attr("threshold"))
    edit.replace_output(edit.call("divide", edit.call("multiply", gate, x), edit.attr("scale")))


@rewrite
def swish_by_formula(edit: PaddleEdit) -> None:
    x = operand(edit)
    decay = edit.call("exp", edit.call("multiply", x, -edit.attr("beta")))
    edit.replace_output(edit.call("divide", x, edit.call("add", decay, 1)))


@rewrite
def mish_with_lower_threshold(edit: PaddleEdit) -> None:
    """Paddle 1.8 takes exp(x) for the softplus below -threshold."""
    x, threshold = operand(edit), edit.attr("threshold")
    power = edit.call("exp", x)
    soft = edit.call("log1p", power)
    if threshold > 0:
        soft = edit.where(edit.call("less_than", x, -threshold), power, soft)
        soft = edit.where(edit.call("greater_than", x, threshold), x, soft)
    edit.replace_output(edit.call("multiply", x, edit.call("tanh", soft)))


@rewrite
def thresholded_relu_with_value(edit: PaddleEdit) -> None:
    x, threshold = operand(edit), edit.attr("threshold")
    above = edit.call("multiply", _mask(edit, "greater_than", x, threshold), x)
    below = edit.call("multiply", _mask(edit, "less_equal", x, threshold), edit.attr("value"))
    edit.replace_output(edit.call("add", above, below))


@rewrite
def sign_of_nan_as_zero(edit: PaddleEdit) -> None:
    x = operand(edit)
    masks = _mask(edit, "greater_than", x, 0), _mask(edit, "less_than", x, 0)
    edit.replace_output(edit.call("subtract", *masks))


@rewrite
def keep_nan(edit: PaddleEdit) -> None:
    x = operand(edit)
    nan = is_nan(edit, x)
    edit.replace_output(edit.where(nan, x, edit.take_output()))


@rewrite
def round_as_saved(edit: PaddleEdit) -> None:
    """Round to `decimals` places and break ties as the saving release did, on any target.

    With the argument `ties: even`, they go to the even number, whichever release saved it.
    """
    if saved_between(edit, "0", "2.0.0") and not fills_whole_registers(edit):
        raise CannotRewrite("its last few elements break ties otherwise than the rest")
    x, decimals = operand(edit), edit.attr("decimals", 0)
    there, back = ("multiply", "divide") if decimals > 0 else ("divide", "multiply")
    if decimals:
        x = edit.call(there, x, 10.0 ** abs(decimals))
    nearest = _round(edit, x)
    # The subtraction is exact, and `equal` would not be: it has a tolerance.
    half = edit.full(0.5, x)
    tie = edit.call("greater_equal", distance(edit, x, nearest), half)
    if saved_between(edit, "2.0.0", "3.1.0") and edit.args.get("ties") != "even":
        broken = edit.call("add", x, edit.call("multiply", edit.call("sign", x), half))
    else:  # half of a tie is no tie
        halved = _round(edit, edit.call("multiply", x, half))
        broken = edit.call("add", halved, halved)
    rounded = edit.where(tie, broken, nearest)
    edit.replace_output(edit.call(back, rounded, 10.0 ** abs(decimals)) if decimals else rounded)


def _round(edit: PaddleEdit, x: Tensor) -> Tensor:
    return edit.call("round", x, decimals=0) if edit.is_pir else edit.call("round", x)


@condition
def fills_whole_registers(view: NodeView) -> Answer:
    """Whether no element is left over for the scalar loop that follows the AVX one."""
    x = view.input()
    if x is None or x.shape is None:
        return False
    known = math.prod(size for size in x.shape if size >= 0)
    return known * (8 if x.dtype == "float64" else 4) % _AVX_BYTES == 0
