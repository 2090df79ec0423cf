"""Other ways to write a node in the same opset, for a runtime that fails on the usual one."""

import numpy as np
from onnx import TensorProto, helper

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit, as_proto
from opledger.frameworks.onnx.rewrites.arithmetic import clip_by_extremes
from opledger.frameworks.onnx.rewrites.shapes import shape_then_slice
from opledger.frameworks.onnx.settings.operands import definition_of
from opledger.frameworks.onnx.signatures import schema_of

_ONLY_MOVES_OR_COMPARES = frozenset({
    "ArgMax", "ArgMin", "Clip", "Compress", "Concat", "DepthToSpace", "Equal", "Expand", "Flatten",
    "Gather", "GatherElements", "GatherND", "Greater", "GreaterOrEqual", "Less", "LessOrEqual",
    "Max", "Min", "NonZero", "Pad", "Relu", "Reshape", "Sign", "Slice", "SpaceToDepth", "Split",
    "Squeeze", "Tile", "TopK", "Transpose", "Trilu", "Unsqueeze", "Where",
})  # fmt: skip
_BOUND_TO_ITS_TYPE = frozenset({"CastLike", "Range"})
_IN_FLOAT = {
    TensorProto.BOOL, TensorProto.INT8, TensorProto.UINT8, TensorProto.INT16, TensorProto.UINT16,
    TensorProto.FLOAT16, TensorProto.BFLOAT16,
}  # fmt: skip
_WIDER: dict[int, int] = {
    **dict.fromkeys(_IN_FLOAT, TensorProto.FLOAT),
    **dict.fromkeys((TensorProto.INT32, TensorProto.UINT32), TensorProto.INT64),
}
"""A type that holds every value of the first, and that most kernels take."""


def spelled_out(edit: OnnxEdit) -> None:
    """As an added node, which has a name and every default, or is folded into a constant."""
    edit.sink.add(as_proto(edit.node), edit.opset)
    edit.remove()


def with_own_constants(edit: OnnxEdit) -> None:
    """Copies of those that are computed, or that another operator reads."""
    for port in map(int, list(edit.node.inputs)):
        is_wanted = edit.shares_constant or edit.sink.scope.origin(edit.name(port)).op
        if is_wanted and (value := edit.weights(port)) is not None:
            edit.set_input(port, value)


def with_inputs_swapped(edit: OnnxEdit) -> None:
    """For a sum or a product that has its constant first. Runtimes expect it second."""
    first, second, origin = edit.name(0), edit.name(1), edit.sink.scope.origin
    if edit.opset < 7 or origin(second).is_static or not origin(first).is_static:
        raise CannotRewrite("its inputs are in the usual order")
    edit.set_input(0, second)
    edit.set_input(1, first)


def in_a_wider_type(edit: OnnxEdit) -> None:
    """Exact where values are only moved or compared. float16 is rounded once, at the end."""
    op, build, old = edit.node.op, edit.builder(13), as_proto(edit.node)
    formals = definition_of(schema_of(edit.node.dialect, op, edit.opset))
    data = 1 if op == "Where" else 0
    own, shared = edit.element(data), formals.input(data).type_parameter
    is_rounded = own == TensorProto.FLOAT16 and op not in _BOUND_TO_ITS_TYPE
    is_rounded &= all(formals.output(at).type_parameter == shared for at in range(len(old.output)))
    if own not in _WIDER or not (is_rounded or op in _ONLY_MOVES_OR_COMPARES):
        raise CannotRewrite("no other type gives the same result")
    node = helper.make_node(op, old.input, old.output)
    node.attribute.extend(old.attribute)
    for port, name in enumerate(old.input):
        if name and formals.input(port).type_parameter == shared:
            node.input[port] = build.cast(name, _WIDER[own])
    for port, name in enumerate(old.output):
        if name and formals.output(port).type_parameter == shared:
            node.output[port] = edit.sink.fresh(op)
    edit.sink.add(node, edit.opset)
    for wide, name in zip(node.output, old.output, strict=True):
        if wide != name:
            build("Cast", wide, to=own, out=name)
    edit.remove()


def erf_of_the_negative(edit: OnnxEdit) -> None:
    """Erf is odd. Written so, no optimiser takes it for part of a GELU."""
    build = edit.builder(13)
    build.result("Neg", build("Erf", build("Neg", edit.name())))


def tanh_of_the_negative(edit: OnnxEdit) -> None:
    """As for Erf."""
    build = edit.builder(13)
    build.result("Neg", build("Tanh", build("Neg", edit.name())))


def half_as_quotient(edit: OnnxEdit) -> None:
    """For a Mul by 0.5. Written so, no optimiser takes it for part of a GELU."""
    for port in (0, 1):
        if edit.dims(port) == () and edit.constant(port) == 0.5:
            edit.builder(13).result("Div", edit.name(1 - port), edit.typed_like(2))
            return
    raise CannotRewrite("it does not halve")


def softplus_without_overflow(edit: OnnxEdit) -> None:
    build, data = edit.builder(13), edit.name()
    small = build("Exp", build("Neg", build("Abs", data)))
    build.result("Add", build("Relu", data), build("Log", build("Add", small, edit.typed_like(1))))


def nan_by_comparison(edit: OnnxEdit) -> None:
    build = edit.builder(13)
    build.result("Not", build("Equal", edit.name(), edit.name()))


def truth_by_comparison(edit: OnnxEdit) -> None:
    """For a Cast to bool."""
    if edit.attr("to") != TensorProto.BOOL or edit.element() == TensorProto.STRING:
        raise CannotRewrite("it does not cast numbers to bool")
    build = edit.builder(13)
    build.result("Not", build("Equal", edit.name(), edit.typed_like(0)))


def norm_by_sum(edit: OnnxEdit) -> None:
    """For ReduceL2."""
    if edit.element() != TensorProto.FLOAT or edit.attr("noop_with_empty_axes", 0):
        raise CannotRewrite("it does not reduce floats")
    build, axes = edit.builder(11), edit.integers(1) if edit.name(1) else edit.attr("axes")
    squares = build("Mul", edit.name(), edit.name())
    total = build("ReduceSum", squares, axes=axes or None, keepdims=edit.attr("keepdims"))
    build.result("Sqrt", total)


def with_equal_ranks(edit: OnnxEdit) -> None:
    """For an operator that broadcasts its two inputs."""
    if edit.opset < 7 or edit.element() != TensorProto.FLOAT:
        raise CannotRewrite("it does not broadcast floats as NumPy does")
    ranks = [edit.rank(port) for port in (0, 1)]
    for port, rank in enumerate(ranks):
        if axes := list(range(max(ranks) - rank)):
            edit.set_input(port, edit.builder(13)("Unsqueeze", edit.name(port), axes))


def quotient_as_reciprocal(edit: OnnxEdit) -> None:
    """For 1 / x, as attention computes its scale."""
    dividend = edit.array(0)
    if dividend is None or dividend.dtype.kind != "f" or dividend.ravel().tolist() != [1]:
        raise CannotRewrite("its dividend is not the number 1")
    if dividend.ndim > edit.rank(1):
        raise CannotRewrite("its dividend has more axes than its divisor")
    edit.builder(13).result("Reciprocal", edit.name(1))


def clip_as_extremes(edit: OnnxEdit) -> None:
    if edit.opset < 11:
        raise CannotRewrite("its bounds are attributes")
    clip_by_extremes(edit)


def shape_in_full(edit: OnnxEdit) -> None:
    if not (edit.attr("start") or edit.has_attr("end")):
        raise CannotRewrite("it asks for every size already")
    shape_then_slice(edit)


def mean_by_pooling(edit: OnnxEdit) -> None:
    """For a ReduceMean over every axis after the channels."""
    axes, rank = edit.integers(1) if edit.name(1) else edit.attr("axes") or (), edit.rank()
    if rank < 3 or sorted(axis % rank for axis in axes) != list(range(2, rank)):
        raise CannotRewrite("it does not average over the image")
    build = edit.builder(13)
    pooled = build("GlobalAveragePool", edit.name())
    build.finish(pooled if edit.attr("keepdims") else build("Flatten", pooled, axis=1))


def gelu_as_standard(edit: OnnxEdit) -> None:
    """For onnxruntime's own Gelu, BiasGelu and FastGelu."""
    build, form = edit.builder(20), "tanh" if edit.node.op == "FastGelu" else "none"
    data = build("Add", edit.name(), edit.name(1)) if edit.name(1) else edit.name()
    build.result("Gelu", data, approximate=form)


def product_of_int32(edit: OnnxEdit) -> None:
    """For MatMulInteger. It is exact, and slower than the operator's own kernel."""
    build = edit.builder(13)
    if edit.name(2) and edit.dims(2) not in ((), (1,)):
        raise CannotRewrite("it has a zero point for each row")
    factors = []
    for port in (0, 1):
        factor, known = build.cast(edit.name(port), TensorProto.INT32), edit.weights(port + 2)
        if edit.name(port + 2) and (known is None or known.any()):
            factor = build("Sub", factor, build.cast(edit.name(port + 2), TensorProto.INT32))
        factors.append(factor)
    build.result("MatMul", *factors)


def reshape_to_a_constant(edit: OnnxEdit) -> None:
    """For Flatten, Squeeze and Unsqueeze, and for a Reshape whose shape is computed."""
    scope = edit.sink.scope
    before, after = scope.sizes(edit.name()) or (), scope.sizes(edit.out())
    if after is None or 0 in after:
        raise CannotRewrite("the model does not fix the shape of its output")
    copied = [size is not None and size in before[at : at + 1] for at, size in enumerate(after)]
    shape = [
        size if isinstance(size, int) else 0 if is_copied else -1
        for size, is_copied in zip(after, copied, strict=True)
    ]
    # Beside a size that may be zero, -1 would be undetermined.
    if shape.count(-1) > 1 or {0, -1} <= set(shape):
        raise CannotRewrite("several sizes of its output are only known at run time")
    edit.builder(13).result("Reshape", edit.name(), np.array(shape, np.int64))
