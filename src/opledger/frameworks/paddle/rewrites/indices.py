"""Indices that count from the end, and the labels of einsum."""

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

_FOLLOWED_AT_MOST = 16
_GIVE_POSITIONS = {
    "arg_max", "arg_min", "argmax", "argmin", "argsort", "top_k", "top_k_v2", "topk", "kthvalue",
    "where_index", "nonzero", "nms", "randperm", "shape", "shape64", "abs",
}  # fmt: skip
_REARRANGE = {
    "assign", "cast", "reshape", "reshape2", "squeeze", "squeeze2", "unsqueeze", "unsqueeze2",
    "flatten", "flatten_contiguous_range", "transpose", "transpose2", "slice", "strided_slice",
    "tile", "expand", "expand_v2", "gather", "gather_nd", "split",
}  # fmt: skip


@condition
def index_may_be_negative(view: NodeView) -> Answer:
    """True unless the index is a constant or a position, at most rearranged."""
    port = 1
    for _ in range(_FOLLOWED_AT_MOST):
        index, value = view.input(port), view.constant(port)
        if value is not None:
            return any(item < 0 for item in (value if isinstance(value, tuple) else (value,)))
        producer = view.producer(index) if index else None
        if index is None or producer is None or not view.graph.written_once(index.name):
            return True
        view = view.at(producer)
        if producer.op in ("range", "arange"):
            bounds = view.constant(0), view.constant(1)
            return not all(isinstance(bound, int | float) and bound >= 0 for bound in bounds)
        if producer.op in _GIVE_POSITIONS:
            # Sorting also hands out the values, as its first output.
            return len(producer.writes()) > 1 and index == view.output(0)
        if producer.op not in _REARRANGE:
            return True
        port = 0
    return True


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
