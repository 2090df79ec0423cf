"""Indices that count from the end, and the labels of einsum."""

from collections.abc import Sequence
from string import ascii_lowercase

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import (
    condition,
    operand,
    rewrite,
    setting,
    shape_of,
)

_FOLLOWED_AT_MOST = 200
_GIVE_POSITIONS = {
    "arg_max", "arg_min", "argmax", "argmin", "argsort", "top_k", "top_k_v2", "topk", "kthvalue",
    "where_index", "nonzero", "nms", "randperm", "shape", "shape64", "abs",
}  # fmt: skip
_REARRANGE = {
    "assign", "cast", "reshape", "reshape2", "squeeze", "squeeze2", "unsqueeze", "unsqueeze2",
    "flatten", "flatten_contiguous_range", "transpose", "transpose2", "slice", "strided_slice",
    "tile", "expand", "expand_v2", "gather", "gather_nd", "split",
}  # fmt: skip
_KEEP_SIGN = {
    "stack", "concat", "builtin.combine", "add", "multiply", "floor_divide", "remainder",
    "elementwise_add", "elementwise_mul", "elementwise_floordiv", "elementwise_mod",
}  # fmt: skip
"""No item of the result is negative unless an item of an operand is."""


@condition
def index_may_be_negative(view: NodeView) -> Answer:
    return may_be_negative(view, view.tensors("inputs", 1))


def may_be_negative(view: NodeView, inputs: Sequence[Tensor]) -> bool:
    """True unless they are made of constants and positions in ways that keep their sign."""
    waiting = [(view, tensor) for tensor in inputs]
    if not waiting:
        return True
    for _ in range(_FOLLOWED_AT_MOST):
        reader, tensor = waiting.pop()
        producer = reader.producer(tensor)
        if producer is None or not view.graph.written_once(tensor.name):
            return True
        sources = _sources_of_sign(view.at(producer), tensor)
        if sources is None:
            return True
        waiting += [(view.at(producer), source) for source in sources]
        if not waiting:
            return False
    return True


def _sources_of_sign(view: NodeView, result: Tensor) -> list[Tensor] | None:
    """The operands that must not be negative for `result` not to be. None if it may be anyway."""
    node = view.node
    if (constant := view.program.constant(node)) is not None:
        return [] if _not_negative(constant) else None
    if node.op in ("range", "arange", "range_v2"):
        start, end, step = (_not_negative(view.constant(port)) for port in range(3))
        return [] if start and (end or step) else None
    if node.op in _GIVE_POSITIONS:
        # Sorting also hands out the values, as its first output.
        return None if len(node.writes()) > 1 and result == view.output(0) else []
    if node.op == "cast" and result.dtype in ("int8", "int16"):
        return None
    if node.op in _REARRANGE:
        return view.tensors("inputs", 0) or None
    if node.op == "scale" and len(node.reads()) == 1:
        factors = view.attr("scale"), view.attr("bias")
        return view.tensors("inputs", 0) if _not_negative(factors) else None
    return [node.block.tensor(name) for name in node.reads()] if node.op in _KEEP_SIGN else None


def _not_negative(constant: object) -> bool:
    items = constant if isinstance(constant, tuple) else (constant,)
    return all(isinstance(item, int | float) and item >= 0 for item in items)


def _indexed_sizes(edit: PaddleEdit, index: Tensor) -> tuple[int, ...]:
    shape = shape_of(operand(edit))
    if edit.node.op in ("gather_nd", "scatter_nd_add"):
        depth = shape_of(index)[-1]
        return shape[:depth] if depth > 0 else (-1,)
    named = edit.attr("dim", edit.attr("Axis", setting(edit, "axis", "Axis")))
    axis = 0 if edit.node.op == "scatter" else named
    return (shape[axis],) if isinstance(axis, int) else (-1,)


@rewrite
def count_indices_from_start(edit: PaddleEdit) -> None:
    index = operand(edit, 1)
    sizes = _indexed_sizes(edit, index)
    if min(sizes) < 0:
        raise CannotRewrite("the size of the indexed axis is only known at run time")
    negative = edit.cast(edit.call("less_than", index, 0), "int64")
    shift = edit.call("multiply", negative, sizes[0] if len(sizes) == 1 else edit.ints(sizes))
    edit.connect("inputs", 1, edit.call("add", edit.cast(index, "int64"), shift))


@condition
def equation_has_ellipsis(view: NodeView) -> Answer:
    return "..." in view.attr("equation", "")


@condition
def label_has_two_sizes(view: NodeView) -> Answer:
    terms = view.attr("equation", "").partition("->")[0].split(",")
    sized = {
        (label, size)
        for term, tensor in zip(terms, view.tensors("inputs", 0), strict=False)
        for label, size in zip(term, tensor.shape or (), strict=False)
        if "..." not in term
    }
    return any(size != 1 and (label, 1) in sized for label, size in sized)


@rewrite
def spell_out_ellipsis(edit: PaddleEdit) -> None:
    equation = edit.attr("equation")
    terms, arrow, outcome = equation.partition("->")
    shapes = [shape_of(tensor) for tensor in edit.tensors("inputs", 0)]
    spans = {
        shape[term.index("...") :][: len(shape) - len(term) + len("...")]
        for term, shape in zip(terms.split(","), shapes, strict=False)
        if "..." in term
    }
    unused = [label for label in ascii_lowercase if label not in equation]
    if len(spans) != 1 or not arrow or "..." not in outcome:
        raise CannotRewrite("its ellipsis is broadcast or summed over")
    edit.set_attr("equation", equation.replace("...", "".join(unused[: len(spans.pop())])))


@rewrite
def count_axis_from_start(edit: PaddleEdit) -> None:
    edit.set_attr("axis", edit.attr("axis") % len(shape_of(operand(edit))))


@condition
def axes_are_in_reverse(view: NodeView) -> Answer:
    rank = len(shape_of(operand(view)))
    return bool(view.attr("axis1") % rank > view.attr("axis2") % rank)


@condition
def names_an_axis_twice(view: NodeView) -> Answer:
    axes = setting(view, "dim", "axis") or view.attr("axis")
    if not isinstance(axes, tuple) or len(axes) < 2:
        return False
    rank = max(len(shape_of(operand(view))), 1)
    return len({axis % rank for axis in axes}) < len(axes)


@rewrite
def negate_offset(edit: PaddleEdit) -> None:
    edit.set_attr("offset", -edit.attr("offset"))


@rewrite
def counts_as_int32(edit: PaddleEdit) -> None:
    edit.connect("inputs", "RoisNum", edit.cast(operand(edit, "RoisNum"), "int32"))
