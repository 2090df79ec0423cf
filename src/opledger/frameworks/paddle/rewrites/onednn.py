"""Ways round the kernels and fusions of oneDNN, which the Predictor turns on by default."""

from collections.abc import Sequence
from functools import cache

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import (
    dtype_of,
    members,
    operand,
    result,
    rewrite,
    shape_of,
)
from opledger.frameworks.paddle.rewrites.onednn_kernels import (
    sections_of,
    split_axis,
    transposed_vectors,
)

_SETTINGS = ("scale", "scaletensor", "scale_tensor", "min", "max", "pad_value")
"""Inputs that stand for an attribute, and keep their type."""


@rewrite
def compute_in_float64(edit: PaddleEdit) -> None:
    """oneDNN has no float64 kernels, so the ordinary one runs."""
    is_copying = "nearest" in edit.node.op
    with edit.innermost():
        _compute_in(edit, "float64", ("float32", "float16", *["uint8"] * is_copying))


@rewrite
def compute_in_int32(edit: PaddleEdit) -> None:
    """The cast back wraps round, as the ordinary kernel does."""
    with edit.innermost():
        _compute_in(edit, "int32", ("int8", "uint8"))


def _compute_in(edit: PaddleEdit, wide: str, allowed: Sequence[str]) -> None:
    first = members(edit, 0) or [result(edit)]
    narrow, signature = first[0].dtype, edit.target.signature(edit.node.op, edit.node.dialect)
    if not (signature and narrow) or narrow not in allowed or result(edit).dtype != narrow:
        raise CannotRewrite(f"its result would not be the same in {wide}")
    widened = cache(lambda x: edit.cast(x, wide))
    for index, port in enumerate(signature.inputs):
        tensors = members(edit, index)
        is_setting = port.name.lower() in _SETTINGS and edit.node.op != "layer_norm"
        if tensors and not is_setting and all(x.dtype == narrow for x in tensors):
            edit.connect_all(index, [widened(x) for x in tensors])
    for index in range(len(signature.outputs)):
        outputs = edit.tensors("outputs", index)
        if len(outputs) > 1:
            raise CannotRewrite("it has a list of results")
        if outputs and outputs[0].dtype == narrow:
            is_needed = not index or edit.is_used(outputs[0])
            computed = edit.take_output(index, dtype=wide)
            if is_needed:
                edit.replace_output(edit.cast(computed, narrow), index)


@rewrite
def constant_in_float64(edit: PaddleEdit) -> None:
    edit.set_attr("dtype", 6)
    edit.replace_output(edit.cast(edit.take_output(dtype="float64"), "float32"))


@rewrite
def copy_output(edit: PaddleEdit) -> None:
    """A node in between keeps the target from fusing this one with the next."""
    with edit.innermost():
        edit.replace_output(edit.take_output())


@rewrite
def copy_operands_and_output(edit: PaddleEdit) -> None:
    for port in (0, 1) if "matmul" in edit.node.op else (0,):
        x = operand(edit, port)
        edit.connect("inputs", port, edit.emit("assign", [x], x))
    copy_output(edit)


@rewrite
def detach_operands(edit: PaddleEdit) -> None:
    """A round trip through float64 gives a tensor memory of its own, in the plain layout."""
    for port in edit.args.get("ports", [int(edit.node.op == "where")]):
        x = operand(edit, port)
        between = "float32" if x.dtype == "float64" else "float64"  # it was cast from float32
        edit.connect("inputs", port, edit.cast(edit.cast(x, between), dtype_of(x)))


@rewrite
def cast_before_summing(edit: PaddleEdit) -> None:
    if result(edit).dtype == "float16":
        raise CannotRewrite("float16 terms would be rounded before they are added")
    edit.connect("inputs", 0, edit.cast(operand(edit), dtype_of(result(edit))))


@rewrite
def channels_first(edit: PaddleEdit) -> None:
    x, shape = operand(edit), shape_of(result(edit))
    inner = range(1, len(shape) - 1)
    forth, back = (0, len(shape) - 1, *inner), (0, *(axis + 1 for axis in inner), 1)
    name = "data_layout" if edit.has_attr("data_layout") else "data_format"
    if (
        edit.after
        or len(shape_of(x)) != len(shape)
        or len(edit.attr("paddings", ())) > 2 * len(inner)
    ):
        raise CannotRewrite("its input cannot be transposed")
    edit.set_attr(name, "NC" + edit.attr(name)[1:-1])
    edit.connect("inputs", 0, _transposed(edit, x, forth))
    computed = edit.take_output(shape=tuple(shape[axis] for axis in forth))
    edit.replace_output(_transposed(edit, computed, back))


def _transposed(edit: PaddleEdit, x: Tensor, order: tuple[int, ...]) -> Tensor:
    like = x._replace(shape=tuple(shape_of(x)[axis] for axis in order))
    if edit.is_pir:
        return edit.emit("transpose", [x], like, perm=order)
    return edit.emit("transpose2", [x], like, axis=order)


@rewrite
def count_axes_from_the_front(edit: PaddleEdit) -> None:
    name = "perm" if edit.is_pir else "axis"
    order = edit.attr(name)
    edit.set_attr(name, tuple(axis % len(order) for axis in order))


@rewrite
def leave_vectors_unturned(edit: PaddleEdit) -> None:
    for name in transposed_vectors(edit):
        edit.set_attr(name, False)


@rewrite
def spell_out_sections(edit: PaddleEdit) -> None:
    sections, axis = sections_of(edit), split_axis(edit)
    if sections is None or axis is None or (size := shape_of(operand(edit))[axis]) < 0:
        raise CannotRewrite("the size of the open section is only known at run time")
    whole = tuple(size - sum(sections) - 1 if each < 0 else each for each in sections)
    if edit.is_pir:
        edit.connect("inputs", "sections", edit.ints(whole))
    else:
        edit.set_attr("sections", whole)
