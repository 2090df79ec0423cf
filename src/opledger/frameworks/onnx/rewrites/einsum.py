"""Einsum as transposes, sums and matrix products, one operand after another."""

from collections.abc import Collection, Sequence
from functools import partial, reduce
from typing import NamedTuple

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import Builder, OnnxEdit
from opledger.frameworks.onnx.inference.equations import parse_equation


class _Term(NamedTuple):
    value: str
    labels: Sequence[str]


def einsum_by_products(edit: OnnxEdit) -> None:
    build, ports = edit.builder(13), range(len(edit.node.inputs))
    inputs, output = parse_equation(edit.attr("equation"), [edit.rank(port) for port in ports])
    terms = [_diagonal(build, _Term(edit.name(port), inputs[port])) for port in ports]
    result = terms[0]
    for index, term in enumerate(terms[1:], start=2):
        needed = {*output, *(label for later in terms[index:] for label in later.labels)}
        result = _product(build, result, term, needed)
    build.finish(_arranged(build, _summed(build, result, output), output))


def _diagonal(build: Builder, term: _Term) -> _Term:
    """With each label once."""
    labels = list(term.labels)
    repeated = next((label for label in labels if labels.count(label) > 1), None)
    if repeated is None:
        return term
    first = labels.index(repeated)
    second = labels.index(repeated, first + 1)
    dims = build.edit.sink.scope.dims(term.value) or ()
    if not (size := dims[first]) or dims[second] != size:
        raise CannotRewrite("it takes a diagonal whose length the model does not fix")
    others = [axis for axis in range(len(labels)) if axis not in (first, second)]
    square = build("Transpose", term.value, perm=[*others, first, second])
    rows = build("Reshape", square, [*[0] * len(others), size * size])
    picked = build("Gather", rows, range(0, size * size, size + 1), axis=len(others))
    return _diagonal(build, _Term(picked, [*(labels[axis] for axis in others), repeated]))


def _summed(build: Builder, term: _Term, kept: Collection[str]) -> _Term:
    axes = [axis for axis, label in enumerate(term.labels) if label not in kept]
    if not axes:
        return term
    if build.edit.typed_like(0).dtype.kind in "iu":
        raise CannotRewrite("it sums integers, which onnxruntime's ReduceSum rounds and saturates")
    total = build("ReduceSum", term.value, axes, keepdims=0)
    return _Term(total, [label for label in term.labels if label in kept])


def _arranged(build: Builder, term: _Term, order: Sequence[str], least_rank: int = 0) -> str:
    """With an axis of 1 for each label that it lacks, except where broadcasting supplies one."""
    value, perm = term.value, [term.labels.index(each) for each in order if each in term.labels]
    if perm != sorted(perm):
        value = build("Transpose", value, perm=perm)
    while len(order) > least_rank and order[0] not in term.labels:
        order = order[1:]
    missing = [axis for axis, label in enumerate(order) if label not in term.labels]
    return build("Unsqueeze", value, missing) if missing else value


def _product(build: Builder, left: _Term, right: _Term, needed: Collection[str]) -> _Term:
    def size(term: _Term, label: str) -> int | None:
        dims = build.edit.sink.scope.dims(term.value)
        return dims[term.labels.index(label)] if dims else None

    # Along an axis of 1, one factor is the same in every product, so each side is summed alone.
    inner = [
        label
        for label in left.labels
        if label in right.labels
        and label not in needed
        and 1 not in (size(left, label), size(right, label))
    ]
    left, right = (_summed(build, term, {*needed, *inner}) for term in (left, right))
    labels = [each for each in dict.fromkeys([*left.labels, *right.labels]) if each not in inner]
    if not inner:
        factors = (_arranged(build, term, labels) for term in (left, right))
        return _Term(build("Mul", *factors), labels)
    left, right = _contractible(build, left, right, inner)
    # A label that no operand has stands for an axis of 1.
    row = next((each for each in reversed(labels) if each not in right.labels), "row")
    column = next((each for each in reversed(labels) if each not in left.labels), "column")
    batch = [label for label in labels if label not in (row, column)]
    product = build(
        "MatMul",
        _arranged(build, left, [*batch, row, inner[0]], 2),
        _arranged(build, right, [*batch, inner[0], column], 2),
    )
    order = [*batch, row, column]
    if spare := [axis for axis, label in enumerate(order) if label not in labels]:
        product = build("Squeeze", product, spare)
    return _Term(product, [label for label in order if label in labels])


def _contractible(build: Builder, left: _Term, right: _Term, inner: list[str]) -> list[_Term]:
    """Both, with the inner axes merged into one of the same length, under the first's label."""
    scope, terms = build.edit.sink.scope, []

    def sizes(term: _Term) -> list[int | str | None]:
        known = scope.sizes(term.value)
        return [known[term.labels.index(label)] if known else None for label in inner]

    are_equal = sizes(left) == sizes(right) and None not in sizes(left)
    for term, other in ((left, right), (right, left)):
        # A size that is only known at run time may be 1, which Einsum broadcasts.
        may_grow = not (are_equal or all(isinstance(size, int) for size in sizes(term)))
        if may_grow or len(inner) > 1:
            outer = [label for label in term.labels if label not in inner]
            value = _arranged(build, term, [*outer, *inner])
            if may_grow:
                theirs = (build.size(other.value, other.labels.index(label)) for label in inner)
                value = build("Expand", value, build("Concat", *theirs, axis=0))
            if len(inner) > 1:
                own = [build.size(value, axis) for axis in range(len(term.labels))]
                merged = reduce(partial(build, "Mul"), own[len(outer) :])
                value = build.reshape(value, build("Concat", *own[: len(outer)], merged, axis=0))
            term = _Term(value, [*outer, inner[0]])
        terms.append(term)
    return terms


REWRITES = (einsum_by_products,)
