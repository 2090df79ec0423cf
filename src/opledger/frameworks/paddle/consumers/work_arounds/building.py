"""The nodes that work-arounds are made of, each with its declared shape."""

from collections import defaultdict
from collections.abc import Callable, Sequence

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.programdesc import DTYPE_CODES
from opledger.frameworks.paddle.rewrites.common import GraphRewrite, dtype_of, operand, shape_of

Size = int | Tensor
"""A number, or an int32 tensor that holds one."""

TO_THE_END = 2**31 - 1
WORK_AROUNDS: dict[str, list[GraphRewrite]] = defaultdict(list)


def works_around(*ops: str) -> Callable[[GraphRewrite], GraphRewrite]:
    def register(function: GraphRewrite) -> GraphRewrite:
        for op in ops:
            WORK_AROUNDS[op].append(function)
        return function

    return register


def require(condition: object) -> None:
    if not condition:
        raise CannotRewrite("this work-around does not fit the node")


def only_operand(edit: PaddleEdit) -> Tensor:
    """The node's one input. Any other would stand in for an attribute."""
    require(len(edit.node.reads()) == 1)
    return operand(edit)


def float_operand(edit: PaddleEdit) -> Tensor:
    x = only_operand(edit)
    require(x.dtype == "float32")
    return x


def axis_of(tensor: Tensor, axis: int, added: int = 0) -> int:
    """Counted from the start, in a shape with `added` more axes."""
    rank = len(shape_of(tensor)) + added
    require(-rank <= axis < rank)
    return axis % rank


def resized(tensor: Tensor, axis: int, *sizes: int) -> Tensor:
    """With these sizes in place of that axis."""
    shape = shape_of(tensor)
    return tensor._replace(shape=(*shape[:axis], *sizes, *shape[axis + 1 :]))


def scaled(edit: PaddleEdit, x: Tensor, factor: float, bias: float = 0) -> Tensor:
    return edit.emit("scale", [x], x, scale=float(factor), bias=float(bias))


def clipped(edit: PaddleEdit, x: Tensor, low: float, high: float) -> Tensor:
    return edit.emit("clip", [x], x, min=float(low), max=float(high))


def mask(edit: PaddleEdit, comparison: str, x: Tensor, bound: Tensor | float) -> Tensor:
    return edit.cast(edit.call(comparison, x, bound), dtype_of(x))


def sliced(edit: PaddleEdit, x: Tensor, axis: int, start: int, end: int = TO_THE_END) -> Tensor:
    size = shape_of(x)[axis]
    known = end - start if end != TO_THE_END and (start < 0) == (end < 0) else -1
    if size >= 0:
        start, end, _ = slice(start, end).indices(size)
        known = end - start
    bounds = {"axes": (axis,), "starts": (start,), "ends": (end,), "infer_flags": (1,)}
    return edit.emit("slice", [x], resized(x, axis, known), **bounds)


def sizes_of(edit: PaddleEdit, x: Tensor) -> Tensor:
    return edit.emit("shape", [x], Tensor("", "int32", (len(shape_of(x)),)))


def size_of(edit: PaddleEdit, x: Tensor, axis: int) -> Size:
    size = shape_of(x)[axis]
    return size if size >= 0 else sliced(edit, sizes_of(edit, x), 0, axis, axis + 1)


def number(edit: PaddleEdit, size: Size) -> Tensor:
    return size if isinstance(size, Tensor) else edit.full(size, Tensor("", "int32", (1,)))


def times(edit: PaddleEdit, first: Size, second: Size) -> Size:
    if isinstance(first, int) and isinstance(second, int):
        return first * second
    return edit.call("multiply", first, second)


def reshaped(edit: PaddleEdit, x: Tensor, sizes: Sequence[Size]) -> Tensor:
    """A size of 0 is that of `x`, and one of -1 is what remains."""
    old = shape_of(x)
    plain = tuple(size if isinstance(size, int) else -1 for size in sizes)
    like = x._replace(shape=tuple(size or old[axis] for axis, size in enumerate(plain)))
    if plain.count(-1) <= 1:
        return edit.emit("reshape2", {"X": x}, like, shape=plain)
    listed = [number(edit, size) for size in sizes]
    return edit.emit("reshape2", {"X": x, "ShapeTensor": listed}, like, shape=plain)


def reshaped_as(edit: PaddleEdit, x: Tensor, model: Tensor) -> Tensor:
    shape = shape_of(model)
    if shape.count(-1) <= 1:
        return reshaped(edit, x, shape)
    return reshaped(edit, x, [size_of(edit, model, axis) for axis in range(len(shape))])


def unsqueezed(edit: PaddleEdit, x: Tensor, axis: int) -> Tensor:
    shape = shape_of(x)
    like = x._replace(shape=(*shape[:axis], 1, *shape[axis:]))
    return edit.emit("unsqueeze2", [x], like, axes=(axis,))


def squeezed(edit: PaddleEdit, x: Tensor, axes: Sequence[int]) -> Tensor:
    shape = tuple(size for axis, size in enumerate(shape_of(x)) if axis not in axes)
    return edit.emit("squeeze2", [x], x._replace(shape=shape), axes=tuple(axes))


def transposed(edit: PaddleEdit, x: Tensor, order: Sequence[int]) -> Tensor:
    like = x._replace(shape=tuple(shape_of(x)[axis] for axis in order))
    return edit.emit("transpose2", [x], like, axis=tuple(order))


def swapped(edit: PaddleEdit, x: Tensor, axis: int) -> Tensor:
    """With that axis and the last in each other's place."""
    order = list(range(len(shape_of(x))))
    order[axis], order[-1] = order[-1], order[axis]
    return transposed(edit, x, order)


def joined(edit: PaddleEdit, parts: Sequence[Tensor], axis: int) -> Tensor:
    sizes = [shape_of(part)[axis] for part in parts]
    like = resized(parts[0], axis, -1 if -1 in sizes else sum(sizes))
    return edit.emit("concat", [parts], like, axis=axis) if len(parts) > 1 else parts[0]


def reduced(edit: PaddleEdit, op: str, x: Tensor, axes: Sequence[int]) -> Tensor:
    """The axes stay, with size 1."""
    shape = tuple(1 if axis in axes else size for axis, size in enumerate(shape_of(x)))
    is_all = len(axes) == len(shape)
    like = x._replace(shape=shape)
    return edit.emit(op, [x], like, dim=tuple(axes), keep_dim=True, reduce_all=is_all)


def along(edit: PaddleEdit, vector: Tensor, axis: int, rank: int) -> Tensor:
    """The vector, shaped to broadcast along that axis of a tensor of that rank."""
    (length,) = shape_of(vector)
    return reshaped(edit, vector, [length if each == axis else 1 for each in range(rank)])


def positions(edit: PaddleEdit, count: Size) -> Tensor:
    """0, 1, 2 and so on, in float32, which every consumer compares."""
    if isinstance(count, Tensor):
        bounds = [number(edit, 0), count, number(edit, 1)]
        return edit.cast(edit.emit("range", bounds, Tensor("", "int32", (-1,))), "float32")
    require(0 < count <= 2**16)
    attrs = {"shape": (count,), "dtype": DTYPE_CODES["float32"]}
    values = tuple(map(float, range(count)))
    return edit.emit(
        "assign_value", [], Tensor("", "float32", (count,)), **attrs, fp32_values=values
    )


def require_one_result(edit: PaddleEdit) -> None:
    """No other output may be in use, since the node is about to go."""
    first = edit.port("outputs", 0)
    others = (
        t for port in edit.node.outputs if port != first for t in edit.tensors("outputs", port)
    )
    require(not any(map(edit.is_used, others)))
