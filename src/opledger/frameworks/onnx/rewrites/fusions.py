"""Faults that need several nodes together, which no case of the sweep has."""

from collections import defaultdict
from functools import lru_cache

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Node, Program
from opledger.frameworks.onnx.edit import OnnxEdit


def starts_skip_norm_before_reduction(edit: OnnxEdit) -> bool:
    """For the first mean of a layer normalisation of a sum, which is fused with that sum.

    The fused node never allocates its statistics, and a later reduction is handed their memory.
    """
    if edit.is_added or edit.sink.scope.origin(edit.name()).op != "Add":
        return False
    edit.sink.scope.particulars += 1
    dims = edit.dims()
    return (dims is None or len(dims) == 3) and edit.out() in _risky_means(edit.program)


@lru_cache(maxsize=1)
def writers_of(program: Program) -> dict[str, Node]:
    return {name: node for node in program.nodes() for name in node.writes()}


@lru_cache(maxsize=1)
def _risky_means(program: Program) -> set[str]:
    nodes = list(program.nodes())
    writers = writers_of(program)
    readers = defaultdict(list)
    for node in nodes:
        for name in node.reads():
            readers[name].append(node.op)

    def origin(name: str, *ops: str) -> str | None:
        """The value from which `name` comes by these operators, the last first."""
        for op in ops:
            if name not in writers or writers[name].op != op or not writers[name].reads():
                return None
            name = writers[name].reads()[0]
        return name

    def is_fused_sum(name: str | None) -> bool:
        if not (name and origin(name, "Add")) or set(readers[name]) != {"ReduceMean", "Sub"}:
            return False
        return not any(map(is_weights, writers[name].reads()))

    def is_weights(name: str) -> bool:
        if name in writers:
            return writers[name].op in ("Constant", "Identity")
        return name not in program.root.arguments

    means: list[str] = []
    risky: set[str] = set()
    for node in (each for each in nodes if each.op.startswith("Reduce") and each.reads()):
        if is_fused_sum(node.reads()[0]):
            means += node.writes()
        elif not is_fused_sum(origin(node.reads()[0], "Pow", "Sub")):
            risky.update(means)
            means.clear()
    return risky


def mean_by_sum(edit: OnnxEdit) -> None:
    """No optimiser takes it for part of a layer normalisation."""
    dims, axes = edit.dims(), edit.attr("axes", ())
    if not dims or len(axes) != 1 or not (size := dims[axes[0]]):
        raise CannotRewrite("it does not average over one axis of a fixed size")
    build = edit.builder(11)
    total = build("ReduceSum", edit.name(), axes=axes, keepdims=edit.attr("keepdims"))
    build.result("Div", total, edit.typed_like(size))


def slices_scattered_expansion(edit: OnnxEdit) -> bool:
    origin = edit.sink.scope.origin(edit.name())
    return origin.op == "ScatterND" and "Expand" in origin.after


def gathers_by_folded_arithmetic(edit: OnnxEdit) -> bool:
    origin = edit.sink.scope.origin(edit.name(1))
    return origin.is_static and origin.op in ("Add", "Div", "Mul", "Sub")


def joins_vectors_of_two_origins(edit: OnnxEdit) -> bool:
    """OpenCV 4 holds a vector as a row or as a column, depending on the operator that made it."""
    scope, names = edit.sink.scope, (edit.name(0), edit.name(1))
    origins = [scope.origin(name) for name in names]
    if any(map(scope.is_constant, names)) or any(each.is_static for each in origins):
        return False
    shapes = [edit.dims(port) or () for port in (0, 1)]
    return (
        all(len(dims) == 1 and dims[0] != 1 for dims in shapes) and origins[0].op != origins[1].op
    )


REWRITES = (mean_by_sum,)
TESTS = (
    starts_skip_norm_before_reduction, slices_scattered_expansion, joins_vectors_of_two_origins,
    gathers_by_folded_arithmetic,
)  # fmt: skip
