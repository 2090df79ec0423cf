"""What several rewrites need."""

from collections.abc import Callable
from typing import Any

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Tensor
from opledger.analysis.target import Target
from opledger.frameworks.paddle.edit import PaddleEdit

GraphRewrite = Callable[[PaddleEdit], None]

MODEL_INPUTS = frozenset({"feed", "data"})
REWRITES: dict[str, GraphRewrite] = {}
TESTS: dict[str, Callable[[NodeView], Answer]] = {}


def rewrite(function: Callable[[PaddleEdit], None]) -> Callable[[PaddleEdit], None]:
    """Let rules name this function in a `rewrite` step."""

    def guarded(edit: PaddleEdit) -> None:
        if edit.node.overwrites:
            raise CannotRewrite("it changes its input in place")
        function(edit)

    REWRITES[function.__name__] = guarded
    return function


def condition(function: Callable[[NodeView], Answer]) -> Callable[[NodeView], Answer]:
    """Let rules name this function as a `test`."""

    def guarded(view: NodeView) -> Answer:
        try:
            return function(view)
        except CannotRewrite:  # the node lacks a port or a shape
            return None

    TESTS[function.__name__] = guarded
    return function


def operand(view: NodeView, port: str | int = 0) -> Tensor:
    tensor = view.input(port)
    if tensor is None:
        raise CannotRewrite(f"it has no input {port}")
    return tensor


def result(view: NodeView, port: str | int = 0) -> Tensor:
    tensor = view.output(port)
    if tensor is None:
        raise CannotRewrite(f"it has no output {port}")
    return tensor


def depends_on_inputs(view: NodeView, tensor: Tensor) -> bool:
    source = view.producer(tensor)
    return source is not None and view.graph.is_reached_from(MODEL_INPUTS, source)


def shape_of(tensor: Tensor) -> tuple[int, ...]:
    if tensor.shape is None:
        raise CannotRewrite(f"the file does not give the rank of {tensor.name}")
    return tensor.shape


def dtype_of(tensor: Tensor) -> str:
    if tensor.dtype is None:
        raise CannotRewrite(f"the file does not give the dtype of {tensor.name}")
    return tensor.dtype


def static_shape(tensor: Tensor | None) -> tuple[int, ...] | None:
    if tensor is None or tensor.shape is None or any(size < 0 for size in tensor.shape):
        return None
    return tensor.shape


def is_before(target: Target, release: str) -> bool:
    return (target.timeline.compare(target.name, release) or 0) < 0


def saved_between(view: NodeView, first: str, end: str) -> bool:
    """Whether the saving release is `first` or later, and before `end`."""
    answers = {is_before(source, end) and not is_before(source, first) for source in view.sources}
    if len(answers) != 1:
        raise CannotRewrite("the rewrite depends on the saving release, which is not known")
    return answers.pop()


def setting(view: NodeView, attr: str, *ports: str) -> Any:
    """A value that one of `ports` supplies, or else `attr`. None if only known at run time."""
    for port in ports:
        if view.input(port):
            return view.constant(port)
    return view.attr(attr)


def broadcast(edit: PaddleEdit, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
    """Both operands of an elementwise node, spread to the shape of its result."""
    if static_shape(x) is not None and x.shape == y.shape:
        return x, y
    attrs = {"axis": edit.attr("axis")} if edit.has_attr("axis") else {}
    name = "multiply" if edit.is_pir else "elementwise_mul"
    like = result(edit)._replace(dtype=x.dtype)
    return (
        edit.emit(name, [x, edit.full_like(1, y)], like, **attrs),
        edit.emit(name, [edit.full_like(1, x), y], like, **attrs),
    )


def distance(edit: PaddleEdit, x: Tensor, y: Tensor) -> Tensor:
    # Without the copy, oneDNN fuses the two operators, and then misreads float64.
    difference = edit.call("subtract", x, y)
    return edit.call("abs", edit.emit("assign", [difference], difference))


def is_nan(edit: PaddleEdit, x: Tensor) -> Tensor:
    # Paddle 1.8 has no elementwise isnan.
    return edit.call("logical_not", edit.call("less_equal", x, x))


def members(view: NodeView, port: str | int) -> list[Tensor]:
    """The tensors on an input. A list of PIR counts as those that it was made of."""
    tensors = view.tensors("inputs", port)
    source = view.producer(tensors[0]) if len(tensors) == 1 and tensors[0].dtype is None else None
    if source and source.op == "builtin.combine":
        return [source.block.tensor(name) for name in source.reads()]
    return tensors
