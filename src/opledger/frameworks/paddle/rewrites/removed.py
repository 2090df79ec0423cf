"""Stand-ins for ProgramDesc operators that later releases dropped or redefined."""

from collections.abc import Sequence

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import PROGRAM
from opledger.frameworks.paddle.formats.programdesc import DTYPE_CODES
from opledger.frameworks.paddle.rewrites.arithmetic import reduce_flags
from opledger.frameworks.paddle.rewrites.common import (
    dtype_of,
    operand,
    result,
    rewrite,
    setting,
    shape_of,
    static_shape,
)


def _unsqueeze(edit: PaddleEdit, x: Tensor, axis: int) -> Tensor:
    shape = shape_of(x)
    like = x._replace(shape=(*shape[:axis], 1, *shape[axis:]))
    return edit.emit("unsqueeze2", {"X": x}, like, axes=(axis,))


def _squeeze(edit: PaddleEdit, x: Tensor, axis: int) -> Tensor:
    shape = shape_of(x)
    like = x._replace(shape=(*shape[:axis], *shape[axis + 1 :]))
    return edit.emit("squeeze2", {"X": x}, like, axes=(axis,))


def _fixed_shapes(*tensors: Tensor) -> Sequence[tuple[int, ...]]:
    shapes = [shape for tensor in tensors if (shape := static_shape(tensor)) is not None]
    if len(shapes) < len(tensors):
        raise CannotRewrite("its inputs' sizes are only known at run time")
    return shapes


@rewrite
def pad2d_as_pad3d(edit: PaddleEdit) -> None:
    """Pad a volume of depth 1."""
    paddings = setting(edit, "paddings", "Paddings")
    if paddings is None:
        raise CannotRewrite("its paddings are only known at run time")
    top, bottom, left, right = paddings
    depth, layout = (2, "NCDHW") if edit.attr("data_format") == "NCHW" else (1, "NDHWC")
    shape = shape_of(result(edit))
    padded = edit.emit(
        "pad3d",
        [_unsqueeze(edit, operand(edit), depth)],
        result(edit)._replace(shape=(*shape[:depth], 1, *shape[depth:])),
        paddings=(left, right, top, bottom, 0, 0),
        mode="replicate" if edit.attr("mode") == "edge" else edit.attr("mode"),
        value=edit.attr("pad_value"),
        data_format=layout,
    )
    edit.replace_output(_squeeze(edit, padded, depth))


@rewrite
def pad_constant_like_as_pad(edit: PaddleEdit) -> None:
    large, small = _fixed_shapes(operand(edit, "X"), operand(edit, "Y"))
    paddings = tuple(n for big, size in zip(large, small, strict=True) for n in (0, big - size))
    attrs = {"paddings": paddings, "pad_value": edit.attr("pad_value")}
    y = operand(edit, "Y")
    if y.dtype != "float32":
        edit.replace_output(edit.emit("pad", [y], result(edit), **attrs))
        return
    # oneDNN's pad writes past the end of its result, and has no kernel for float64.
    like = result(edit)._replace(dtype="float64")
    padded = edit.emit("pad", [edit.cast(y, "float64")], like, **attrs)
    edit.replace_output(edit.cast(padded, "float32"))


@rewrite
def expand_as_by_tiling(edit: PaddleEdit) -> None:
    small, large = _fixed_shapes(operand(edit, "X"), operand(edit, "target_tensor"))
    times = tuple(big // size for big, size in zip(large, small, strict=True))
    edit.replace_output(edit.emit("tile", [operand(edit)], result(edit), repeat_times=times))


@rewrite
def one_hot_without_last_axis(edit: PaddleEdit) -> None:
    if edit.attr("allow_out_of_range"):
        raise CannotRewrite("its successor rejects indices that are out of range")
    x = operand(edit)
    indices = _squeeze(edit, x, len(shape_of(x)) - 1) if len(shape_of(x)) > 1 else None
    if indices is None:
        raise CannotRewrite("its indices are not a column")
    edit.set_op("one_hot_v2")
    edit.connect("inputs", "X", indices)


@rewrite
def whole_tensor_test(edit: PaddleEdit) -> None:
    """isfinite, isinf and isnan gave one answer for all elements."""
    op = edit.node.op
    flags = edit.call(op, operand(edit))
    edit.replace_output(
        reduce_flags(edit, "reduce_all" if op == "isfinite" else "reduce_any", flags)
    )


@rewrite
def soft_relu_by_formula(edit: PaddleEdit) -> None:
    x, limit = operand(edit), edit.attr("threshold")
    clipped = edit.emit("brelu", [x], x, t_min=-limit, t_max=limit)
    edit.replace_output(edit.call("log", edit.call("add", edit.call("exp", clipped), 1)))


@rewrite
def linspace_dtype_from_start(edit: PaddleEdit) -> None:
    edit.set_attr("dtype", DTYPE_CODES[dtype_of(operand(edit, "Start"))])


@rewrite
def successor(edit: PaddleEdit) -> None:
    """Call `op` instead, on the same inputs and with the attributes that it shares."""
    op = edit.args["op"]
    old = next(filter(None, (p.signature(edit.node.op, PROGRAM) for p in edit.sources)), None)
    new = edit.target.signature(op, PROGRAM)
    if old is None or new is None:
        raise CannotRewrite(f"the ledger lacks the signature of {op if old else edit.node.op}")
    inputs = [edit.tensors("inputs", port.name) for port in old.inputs]
    attrs = {attr.name: edit.attr(attr.name) for attr in old.attrs if new.attr(attr.name)}
    made = edit.emit(op, inputs, result(edit), **attrs)
    if any(port.name == "XShape" for port in new.outputs):  # Paddle 3 crashes without flatten2's
        edit.before[-1].outputs["XShape"] = [edit.tensor(made.dtype, None).name]
    edit.replace_output(made)
