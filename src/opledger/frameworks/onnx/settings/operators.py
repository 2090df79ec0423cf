"""Details that only some operators have, and on which runtimes are known to part ways."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

from opledger.domain.coverage import Setting
from opledger.frameworks.onnx.formats.protos import Dims
from opledger.frameworks.onnx.settings.operands import OPEN, Arguments
from opledger.frameworks.onnx.settings.values import number_kind

Details = Iterator[tuple[str, Setting | str | None]]
"""None is a detail that the node does not have."""

BROADCASTING = frozenset({
    "Add", "And", "BitShift", "BitwiseAnd", "BitwiseOr", "BitwiseXor", "Div", "Equal", "Greater",
    "GreaterOrEqual", "Less", "LessOrEqual", "Max", "Mean", "Min", "Mod", "Mul", "Or", "PRelu",
    "Pow", "Sub", "Sum", "Where", "Xor",
})  # fmt: skip
REQUIRED_DETAILS = ("the sizes asked for",)
"""Without these, a case in which an attribute changes nothing would vouch for that attribute."""
_SIGNED = ("starts", "ends", "indices", "k", "delta")
_INT32_MAX = 2**31 - 1


def operator_details(node: Arguments) -> Details:
    op = node.node.op_type
    yield from _axes(node)
    yield from _signs(node)
    if op in BROADCASTING:
        yield from _broadcast([operand.dims for operand in node.operands])
    if op in _DETAILS:
        yield from _DETAILS[op](node)


def _of(values: Sequence[Any] | None, describe: Callable[[Sequence[Any]], Any]) -> Any:
    """`describe` of a parameter's values. Undetermined if they are computed."""
    return OPEN if values is None else (describe(values) or None) if values else None


def _axes(node: Arguments) -> Details:
    axes = node.numbers("axes")
    axes = node.numbers("axis") if axes == [] else axes
    if axes == []:
        return
    if node.operand("axes") or node.operand("axis"):
        yield "an axis", _of(axes, lambda axes: min(axes) < 0 and "negative")
    yield "the number of axes", _of(axes, lambda axes: len(axes) > 1 and "above 1")
    dims = node.dims()
    if axes is None or dims is None:
        yield from dict.fromkeys(
            ("the first axis", "the second axis", "the last axis"), OPEN
        ).items()
        return
    rank = len(dims) + (len(axes) if node.node.op_type == "Unsqueeze" else 0)
    chosen = [axis + rank if axis < 0 else axis for axis in axes]
    for name, axis in (("first", 0), ("second", 1), ("last", rank - 1)):
        yield f"the {name} axis", "chosen" if axis in chosen else None
    yield "the order of the axes", "mixed" if chosen != sorted(chosen) else None


def _signs(node: Arguments) -> Details:
    for name in _SIGNED:
        values, operand = node.numbers(name), node.operand(name)
        if operand and operand.origin.is_natural:
            continue
        yield f"a value of {name}", _of(values, lambda values: min(values) < 0 and "negative")
    for name in (each.formal.name for each in node.operands):
        if name.endswith("zero_point"):
            values = node.numbers(name)
            yield f"a value of {name}", _of(values, lambda v: any(v) and "not 0")


def _broadcast(shapes: Sequence[Dims | None], what: str = "broadcasting") -> Details:
    known = [shape for shape in shapes if shape is not None]
    if len(known) < len(shapes):
        yield what, OPEN
        return
    rank = max(map(len, known), default=0)
    padded = [(1,) * (rank - len(shape)) + shape for shape in known]
    wide = [any(shape[axis] != 1 for shape in padded) for axis in range(rank)]
    stretched = [[w and size == 1 for w, size in zip(wide, s, strict=True)] for s in padded]
    which = [position for position, axes in enumerate(stretched) if any(axes)]
    if len(which) > 1:
        yield what, "of several inputs"
    elif which:
        kept = [axis for axis, size in enumerate(padded[which[0]]) if size != 1]
        form = {(): "one value", (1,): "a channel", (rank - 1,): "a row"}.get(tuple(kept), "part")
        kind = f"of input {which[0]}"
        yield what, Setting(f"{kind}, from {form}", kind)


def _matmul(node: Arguments) -> Details:
    left, right = (dims and dims[:-2] for dims in (node.dims(0), node.dims(1)))
    rows, columns = node.dims(0), node.dims(1)
    if rows and columns and (rows[-1] is None) != (columns[-2:][0] is None):
        yield "the inner size", "dynamic on one side"
    pairs = zip((left or ())[::-1], (right or ())[::-1], strict=False)
    is_weighted = any(operand.origin.is_static for operand in node.operands)
    if is_weighted and any(pair.count(None) == 1 and 1 not in pair for pair in pairs):
        yield "broadcasting", OPEN  # the dynamic size may be 1
    else:
        yield from _broadcast([left, right])


def _instances(node: Arguments) -> Details:
    batch, *_ = node.dims() or (None,)
    yield "the batch", OPEN if batch is None else "above 1" if batch > 1 else None


def _measured(node: Arguments) -> Details:
    start, end, axes = (
        node.attrs.get("start", 0),
        node.attrs.get("end"),
        range(len(node.dims() or ())),
    )
    if (start or end is not None) and (not axes or axes[start:end] != axes):
        yield "the sizes asked for", "some"


def _quotient(node: Arguments) -> Details:
    """Runtimes disagree on which way integers round below zero."""
    if "int" in node.operands[0].type:
        values = [each.value for each in node.operands if not each.origin.is_size]
        known = [value for value in values if value is not None]
        is_negative = any((value < 0).any() for value in known)
        yield (
            "an integer",
            "negative" if is_negative else OPEN if len(known) < len(values) else None,
        )


def _einsum(node: Arguments) -> Details:
    terms = str(node.attrs.get("equation")).replace(" ", "").partition("->")[0].split(",")
    sizes: dict[str, set[bool]] = {}
    for term, operand in zip(terms, node.operands, strict=False):
        before, _, after = term.partition("...")
        dims = operand.dims or ()
        pairs = (*zip(before, dims, strict=False), *zip(after[::-1], dims[::-1], strict=False))
        for letter, size in pairs:
            sizes.setdefault(letter, set()).add(size == 1)
    yield "broadcasting", "of a letter" if any(len(s) > 1 for s in sizes.values()) else None


def _pool(node: Arguments) -> Details:
    if not node.attrs.get("ceil_mode"):
        return
    kernel, sizes = node.attrs.get("kernel_shape", []), (node.dims() or ())[2:]
    count = len(kernel)
    strides, dilations = (node.attrs.get(name) or [1] * count for name in ("strides", "dilations"))
    pads = node.attrs.get("pads") or [0] * 2 * count
    overhangs: set[bool | None] = set()
    starts_outside: set[bool | None] = set()
    for axis, stride in enumerate(strides):
        span = (kernel[axis] - 1) * dilations[axis] + 1
        size, before, after = sizes[axis] if sizes else None, pads[axis], pads[axis + count]
        if size is None:
            overhangs.add(None if stride > 1 else False)
            starts_outside.add(None if stride + after > span else False)
        else:
            room = size + before + after - span
            overhangs.add(room % stride != 0)
            starts_outside.add(-(-room // stride) * stride >= size + before)
    for name, found in (("the end", overhangs), ("the start", starts_outside)):
        outside = "outside the input" if True in found else OPEN if None in found else None
        yield f"{name} of the last window", outside


def _convolution(node: Arguments) -> Details:
    weights = node.dims(3 if node.node.op_type == "QLinearConv" else 1)
    if weights and node.attrs.get("group", 1) > 1:
        yield "the convolution", "depthwise" if weights[1] == 1 else None
    if weights:
        yield "the kernel", "pointwise" if set(weights[2:]) == {1} else None


def _reshape(node: Arguments) -> Details:
    shape = node.numbers("shape")
    yield "a size of 0", _of(shape, lambda sizes: 0 in sizes and "asked for")
    yield "a size of -1", _of(shape, lambda sizes: -1 in sizes and "asked for")
    yield from _new_rank(node)


def _new_rank(node: Arguments) -> Details:
    before, (after, *_) = node.dims(0), node.dims(1) or (None,)
    if before is None or after is None:
        yield "the new rank", OPEN
    else:
        kind = "lower" if after < len(before) else "higher" if after > len(before) else "the same"
        yield "the new rank", Setting(str(after), kind)


def _slice(node: Arguments) -> Details:
    steps = node.numbers("steps")
    yield "a step", _of(steps, lambda s: "negative" if min(s) < 0 else max(s) > 1 and "above 1")
    ends, operand = node.numbers("ends"), node.operand("ends")
    if ends is None and operand and operand.origin.is_size and operand.dims == (1,):
        return
    yield "an end", _of(ends, lambda ends: max(map(abs, ends)) >= _INT32_MAX and "huge")


def _pad(node: Arguments) -> Details:
    pads = node.numbers("pads")
    yield "a pad", _of(pads, lambda pads: min(pads) < 0 and "negative")
    padded = _of(pads, lambda p: any(_outer_pads(p)) and "padded")
    yield "an axis before the last two", padded
    yield "the padding", _of(node.numbers("constant_value"), lambda v: any(v) and "not 0")


def _outer_pads(pads: Sequence[int]) -> list[int]:
    rank = len(pads) // 2
    return [*pads[:rank][:-2], *pads[rank:][:-2]]


def _resize(node: Arguments) -> Details:
    scales, sizes, dims = node.numbers("scales"), node.numbers("sizes"), node.dims()
    if sizes is None or (sizes and dims is None):
        scales = None
    elif sizes and dims:
        before = [dims[axis] for axis in node.attrs.get("axes") or range(len(dims))]
        pairs = zip(sizes, before, strict=False)
        scales = [new / old for new, old in pairs if old] if all(before) else None

    def kind(scales: Sequence[float]) -> str:
        whole = all(scale % 1 == 0 for scale in scales)
        return "whole" if whole else "below 1" if min(scales) < 1 else "fractional"

    yield "the scale", _of(scales, kind)


def _power(node: Arguments) -> Details:
    values = node.numbers("Y")
    yield "the exponent", _of(values, lambda v: "2" if set(v) == {2} else number_kind(min(v)))


def _transpose(node: Arguments) -> Details:
    if perm := node.attrs.get("perm"):
        yield "the first axis", "moved" if perm[0] else None


def _split(node: Arguments) -> Details:
    yield "a part", _of(node.numbers("split"), lambda parts: 0 in parts and "empty")
    yield "the parts", _of(node.numbers("split"), lambda parts: len(set(parts)) > 1 and "unequal")


def _elements(node: Arguments) -> Details:
    data, indices = node.dims(0), node.dims(1)
    if data and indices:
        axis = node.attrs.get("axis", 0) % len(data)
        pairs = (pair for at, pair in enumerate(zip(data, indices, strict=False)) if at != axis)
        is_smaller = any(ours and theirs and theirs < ours for ours, theirs in pairs)
        yield "the indices", "smaller than the data on another axis" if is_smaller else None


def _attention(node: Arguments) -> Details:
    query, key = node.dims(0), node.dims(1)
    if query and key and len(query) > 1 and len(key) > 1:
        lengths = {query[-2], key[-2]}
        yield "the lengths", OPEN if None in lengths else "unequal" if len(lengths) > 1 else None

    if (mask := node.operand("attn_mask")) and query and len(query) > 1 and query[-2] != 1:
        rows = (1, 1, *mask.dims)[-2] if mask.dims is not None else None
        yield (
            "the mask",
            OPEN if mask.dims is None else "one for all queries" if rows == 1 else None,
        )


def _gemm(node: Arguments) -> Details:
    bias = node.dims(2) or ()
    yield "the bias", "different by row" if len(bias) == 2 and bias[0] != 1 else None


def _filled(node: Arguments) -> Details:
    shape = node.numbers("input")
    if shape is None and node.operands[0].origin.is_size:  # 0 only if an input is empty
        return
    yield "a size of 0", _of(shape, lambda sizes: 0 in sizes and "asked for")


_DETAILS: dict[str, Callable[[Arguments], Details]] = {
    **dict.fromkeys(("AveragePool", "LpPool", "MaxPool"), _pool),
    **dict.fromkeys(("Conv", "ConvInteger", "ConvTranspose", "QLinearConv"), _convolution),
    **dict.fromkeys(("MatMul", "MatMulInteger"), _matmul),
    **dict.fromkeys(("Resize", "Upsample"), _resize),
    **dict.fromkeys(("GatherElements", "Scatter", "ScatterElements"), _elements),
    "Attention": _attention, "Div": _quotient, "Shape": _measured,
    "InstanceNormalization": _instances, "Gemm": _gemm,
    "ConstantOfShape": _filled, "Einsum": _einsum, "Expand": _new_rank, "Pad": _pad, "Pow": _power,
    "Reshape": _reshape, "Slice": _slice, "Split": _split, "Transpose": _transpose,
}  # fmt: skip
