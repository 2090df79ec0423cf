"""Ways round the kernels and fusions of oneDNN, which the Predictor turns on by default."""

import math

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import Answer, NodeView
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    operand,
    result,
    rewrite,
    setting,
    static_shape,
)
from opledger.frameworks.paddle.rewrites.images import sides_of

_CONVOLUTIONS = ("conv2d", "depthwise_conv2d")
_FUSED_INTO_CONVOLUTION = ("add", "batch_norm", "concat", "builtin.combine")
_FUSING = (*_CONVOLUTIONS, "elementwise_add", "elementwise_sub", "elementwise_mul", "softplus")
_FUSED_ACTIVATIONS = (
    "abs", "clip", "gelu", "hard_sigmoid", "hard_swish", "leaky_relu", "mish", "relu", "relu6",
    "sigmoid", "sqrt", "swish", "tanh",
)  # fmt: skip


@rewrite
def compute_in_float64(edit: PaddleEdit) -> None:
    """oneDNN has no float64 kernels, so the ordinary one runs. `inputs` says how many to cast."""
    operands = [operand(edit, port) for port in range(edit.args.get("inputs", 1))]
    if edit.after or any(x.dtype != "float32" for x in (*operands, result(edit))):
        raise CannotRewrite("its result would not be the same in float64")
    for port, x in enumerate(operands):
        edit.connect("inputs", port, edit.cast(x, "float64"))
    edit.replace_output(edit.cast(edit.take_output(dtype="float64"), "float32"))


@rewrite
def copy_output(edit: PaddleEdit) -> None:
    """A node in between keeps the target from fusing this one with the next."""
    edit.replace_output(edit.take_output())


@condition
def follows_convolution(view: NodeView) -> Answer:
    """Directly, or by way of operators that are themselves fused into the convolution."""
    waiting, seen = [view.node] if view.node in view.graph else [], set()
    while waiting:
        for node in view.graph.preceding(waiting.pop()):
            op = node.op.removesuffix("_")
            if op in _CONVOLUTIONS:
                return True
            if op in _FUSED_INTO_CONVOLUTION and node not in seen:
                seen.add(node)
                waiting.append(node)
    return False


@condition
def feeds_only_an_activation(view: NodeView) -> Answer:
    return _only_reader(view) in _FUSED_ACTIVATIONS


@condition
def feeds_only_a_scale(view: NodeView) -> Answer:
    return _only_reader(view) == "scale"


def _only_reader(view: NodeView) -> str | None:
    readers = view.consumers(result(view))
    return readers[0].op if len(readers) == 1 else None


def _producer(view: NodeView) -> str:
    node = view.producer(operand(view, "X"))
    return node.op if node else ""


@condition
def follows_a_fusing_operator(view: NodeView) -> Answer:
    """Whether the operator before it takes in an activation, in a ProgramDesc."""
    return _producer(view) in _FUSING


@condition
def axis_shifts_second_operand(view: NodeView) -> Answer:
    """Unless it is a convolution's bias, which is fused into that first."""
    x, y = operand(view, "X"), operand(view, "Y")
    if view.node.op == "elementwise_add" and "conv" in _producer(view):
        return False
    if view.attr("axis") == -1 or x.rank is None or y.rank is None:
        return False
    return view.attr("axis") != abs(x.rank - y.rank) and y.shape not in ((), (1,))


@condition
def first_operand_may_be_smaller(view: NodeView) -> Answer:
    x, y = operand(view, 0), operand(view, 1)
    first, second = static_shape(x), static_shape(y)
    if first is None or second is None:
        return x.shape != result(view).shape
    return math.prod(first) < math.prod(second)


@condition
def samples_pixel_centres(view: NodeView) -> Answer:
    """Whether the interpolation is sure to read the points that oneDNN's would.

    That one spreads the centres of the new pixels evenly over the old, whatever the attributes say.
    """
    is_nearest = "nearest" in view.node.op
    if view.attr("align_corners") or (view.attr("align_mode") and not is_nearest):
        return False
    before, after = operand(view).shape, result(view).shape
    scale = setting(view, "scale", "Scale")
    if before is None or after is None or scale is None:
        return False
    old, new = sides_of(view, before), sides_of(view, after)
    scales = [each for each in (scale if isinstance(scale, tuple) else (scale,)) if each > 0]
    if not scales:
        if is_nearest:
            return all(a > 0 and b > 0 and b % a == 0 for a, b in zip(old, new, strict=True))
        return (1 not in new) or old == new
    if view.input("OutSize") or view.input("SizeTensor"):
        return False
    if is_nearest or len(set(scales)) > 1:
        return all(float(each).is_integer() for each in scales)
    return 1 not in new and all(float(scales[0] * abs(side)).is_integer() for side in old)
