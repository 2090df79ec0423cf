"""Settings that come of a node's attributes and shapes together, and that consumers trip over."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opledger.analysis.node_view import MALFORMED, NodeView
from opledger.domain.coverage import Setting
from opledger.frameworks.paddle.formats.model import FLOATS
from opledger.frameworks.paddle.rewrites.indices import may_be_negative

Shape = tuple[int, ...]
Named = Iterator[tuple[str, str]]

SIGNS = "the signs"
BROADCASTING = "the broadcasting"
MAY_STRETCH = "possible, where a size is open"
STRETCHES = ("of the first", "of a later")

_OPEN = "known only as it runs"
_REDUCTIONS = {"sum", "mean", "max", "min", "prod", "all", "any", "logsumexp", "frobenius_norm"}
_BINARY = {
    "add", "subtract", "multiply", "maximum", "minimum", "equal", "not_equal", "where",
}  # fmt: skip
_DIVISIONS = {
    "divide", "floor_divide", "remainder", "elementwise_div", "elementwise_floordiv",
    "elementwise_mod",
}  # fmt: skip
_BINARY_PREFIXES = ("elementwise_", "less_", "greater_", "logical_", "bitwise_")
_DETAILS = ("the axis", "the window", "the channels", "the second axis", "the last axis")


def geometry_of(view: NodeView) -> tuple[dict[str, Setting], dict[str, Setting]]:
    """Those that must have been tried, and those that only help to explain a failure."""
    x = view.input()
    if x is None or x.shape is None:
        return {}, {}
    try:
        found = dict(_of_any(view, x.shape))
        found.update(describe(view, x.shape) if (describe := _describer(view.node.op)) else ())
    except MALFORMED:
        found = {"its operands": "not as usual"}
    required = {k: Setting.literal(v) for k, v in found.items() if k not in _DETAILS}
    return required, {k: Setting.literal(v) for k, v in found.items() if k in _DETAILS}


def _describer(op: str) -> Callable[[NodeView, Shape], Named] | None:
    op = op.removesuffix("_")
    if op in _DIVISIONS:
        return _division
    if op in _BINARY or op.startswith(_BINARY_PREFIXES):
        return _broadcasting
    if op in _REDUCTIONS or op.startswith("reduce_"):
        return _reduction
    if op in ("matmul", "matmul_v2"):
        return _product
    if op in ("pool2d", "max_pool2d_with_index"):
        return _pooling
    if op.startswith(("conv2d", "depthwise_conv2d")):
        return _convolution
    if op == "rnn":
        return _recurrence
    if op == "einsum":
        return _ellipses
    if op == "pad3d":
        return _padding
    return _resampling if "_interp" in op else None


def _given(view: NodeView, *names: str) -> Any:
    """The first of these attributes or inputs that the node has. None if that is computed."""
    for name in names:
        if view.input(name):
            return view.constant(name)
        if view.has_attr(name):
            return view.attr(name)
    return None


def _of_any(view: NodeView, shape: Shape) -> Named:
    if len(shape) > 1 and shape[1] < 0:
        yield "the second axis", "open"
    if shape and shape[-1] < 0:
        yield "the last axis", "open"
    axis = _given(view, "axis")
    if type(axis) is int and shape and not view.node.op.startswith("elementwise_"):
        rank = len(shape) + (view.node.op == "stack")
        yield "the axis", {0: "first", rank - 1: "last"}.get(axis % rank, "inner")


def _stretching(shapes: Sequence[Shape]) -> str:
    rank = max(map(len, shapes))
    padded = [(1,) * (rank - len(shape)) + shape for shape in shapes]
    wide = [any(size != 1 for size in sizes) for sizes in zip(*padded, strict=True)]
    stretched = [
        len(shape) < rank or any(w and size == 1 for w, size in zip(wide, sizes, strict=True))
        for shape, sizes in zip(shapes, padded, strict=True)
    ]
    if not any(stretched):
        return "none"
    return "of several" if sum(stretched) > 1 else STRETCHES[not stretched[0]]


def _broadcasting(view: NodeView, shape: Shape) -> Named:
    tensors = [view.node.block.tensor(name) for name in view.node.reads()]
    if len(tensors) > 1 and (y := view.input(1)):
        others = [each.shape for each in (y, view.input(2)) if each and each.shape is not None]
        stretching = _stretching([shape, *others])
        is_open = any(-1 in each for each in (shape, *others))
        if stretching == "none" and is_open and view.node.op != "where":  # it never stretches
            stretching = MAY_STRETCH
        yield BROADCASTING, stretching if view.attr("axis", -1) == -1 else "along an axis"


def _division(view: NodeView, shape: Shape) -> Named:
    """Programs disagree on which way a negative quotient is rounded."""
    yield from _broadcasting(view, shape)
    operands = [*view.tensors("inputs", 0), *view.tensors("inputs", 1)]
    if operands[0].dtype not in FLOATS:
        yield SIGNS, "any" if may_be_negative(view, operands) else "never negative"


def _product(view: NodeView, shape: Shape) -> Named:
    y = view.input(1)
    if y and y.shape is not None:
        is_matrix = len(y.shape) == 2
        yield BROADCASTING, "none" if is_matrix else _stretching([shape[:-2], y.shape[:-2]])


def _ellipses(view: NodeView, shape: Shape) -> Named:
    terms = view.attr("equation").partition("->")[0].split(",")
    operands = [view.node.block.tensor(name) for name in view.node.reads()]
    if any("..." in term for term in terms):
        pairs = zip(terms, operands, strict=True)
        spans = {len(each.shape or ()) - len(term) for term, each in pairs if "..." in term}
        yield "the ellipses", "of one length" if len(spans) == 1 else "of several lengths"


def _recurrence(view: NodeView, shape: Shape) -> Named:
    yield "the layers", "one" if view.attr("num_layers") == 1 else "several"


def _reduction(view: NodeView, shape: Shape) -> Named:
    given, rank = _given(view, "dim", "axis"), len(shape)
    if given is None or not rank:
        return
    axes = sorted({axis % rank for axis in (given if isinstance(given, tuple) else (given,))})
    if view.attr("reduce_all") or len(axes) in (0, rank):
        yield "the reduced axes", "all"
    elif axes[-1] - axes[0] >= len(axes):
        yield "the reduced axes", "scattered"
    else:
        place = "last" if axes[-1] == rank - 1 else "inner" if axes[0] else "first"
        yield "the reduced axes", place if len(axes) == 1 else f"several {place}"


def _image(view: NodeView, shape: Shape) -> Shape:
    is_last = str(_given(view, "data_format", "data_layout")).endswith("C")
    return shape[1:-1] if is_last else shape[2:]


def _pooling(view: NodeView, shape: Shape) -> Named:
    window, sizes = _given(view, "ksize", "kernel_size"), _image(view, shape)
    if view.attr("global_pooling") or window is None:
        return
    pairs = list(zip(sizes, window, strict=True))
    if view.attr("adaptive"):
        split = [(size, count) for size, count in pairs if count > 1]
        even = "even" if all(size % count == 0 for size, count in split) else "uneven"
        is_open = any(size < 0 for size, _ in split)
        division = _OPEN if is_open else even if split else "none"
        yield "the division", f"{division}, of one axis" if len(split) == 1 else division
        return
    if any(0 <= size < length for size, length in pairs):
        yield "the fit", "larger than its input"
    elif view.attr("ceil_mode"):
        room = min(k - s for k, s in zip(window, view.attr("strides"), strict=True))
        is_within = max(view.attr("paddings")) <= room
        yield "the fit", "it overhangs" if is_within else "it may start in the padding"


def _convolution(view: NodeView, shape: Shape) -> Named:
    kernel, groups = view.input(1), view.attr("groups", 1)
    if kernel is None or kernel.shape is None:
        return
    outer, inner, *window = kernel.shape
    grouping = "grouped" if inner > 1 else "depthwise" if outer == groups else "with a multiplier"
    yield "the grouping", grouping if groups > 1 else "none"
    yield "the window", " by ".join(map(str, window))
    yield "the channels", "a multiple of 8" if outer % 8 == 0 else "no multiple of 8"


def _padding(view: NodeView, shape: Shape) -> Named:
    if widths := _given(view, "Paddings", "paddings"):
        across, down, deep = widths[:2], widths[2:4], widths[4:]
        sides = "alike" if across == down else "unlike"
        yield "the padding", f"{sides} in height and width{', and in depth' * any(deep)}"


def _resampling(view: NodeView, shape: Shape) -> Named:
    result = view.output()
    sizes = list(zip(_image(view, shape), _image(view, result.shape or ()) if result else (),
                     strict=True))  # fmt: skip
    is_sized = any(map(view.input, ("OutSize", "SizeTensor", "out_size", "size_tensor")))
    factors = () if is_sized else _given(view, "Scale", "scale_tensor", "scale")
    factors = factors if isinstance(factors, tuple) else (factors or 0,)
    if not factors or min(factors) <= 0:
        factors = tuple(new / old if min(old, new) > 0 else 0 for old, new in sizes)
    if min(factors) <= 0:
        yield "the factor", _OPEN
    elif all(factor == int(factor) for factor in factors):
        yield "the factor", "whole"
    else:
        yield "the factor", "a fraction" if min(factors) >= 1 else "below 1"
