"""Rewrites for changes in how axes and indices are given, or in what an axis means."""

from onnx import TensorProto

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.rewrites.general import inline

_WITHOUT_REDUCING = {
    "ReduceL1": "Abs", "ReduceL2": "Abs", "ReduceLogSum": "Log", "ReduceLogSumExp": "Identity",
    "ReduceMax": "Identity", "ReduceMean": "Identity", "ReduceMin": "Identity",
    "ReduceProd": "Identity", "ReduceSum": "Identity",
}  # fmt: skip


def count_axes_from_front(edit: OnnxEdit) -> None:
    name = "axes" if edit.has_attr("axes") else "axis"
    given = edit.attr(name)
    axes = given if isinstance(given, tuple) else (given,)
    if given is None or min(axes, default=0) >= 0:
        return
    # These two count in their output, which has more axes than their input.
    rank = edit.rank() + {"Unsqueeze": len(axes), "OneHot": 1}.get(edit.node.op, 0)
    counted = [axis + rank if axis < 0 else axis for axis in axes]
    edit.set_attr(name, counted if name == "axes" else counted[0])


def count_slice_axes_from_front(edit: OnnxEdit) -> None:
    if edit.name(3) and min(axes := edit.integers(3), default=0) < 0:
        counted = [axis + edit.rank() if axis < 0 else axis for axis in axes]
        edit.set_input(3, edit.typed_like(counted, 3))


def count_indices_from_front(edit: OnnxEdit) -> None:
    known = edit.array(1)
    if known is not None and (known >= 0).all():
        return
    build = edit.builder(13)
    indices = build("Cast", edit.name(1), to=TensorProto.INT64)
    size = build("Squeeze", build.size(edit.name(), edit.attr("axis") % edit.rank()), [0])
    negative = build("Cast", build("Less", indices, 0), to=TensorProto.INT64)
    edit.set_input(1, build("Add", indices, build("Mul", negative, size)))


def reduce_without_noop(edit: OnnxEdit) -> None:
    """Settle what empty axes mean, which leaves a constant input for the signatures to move."""
    axes = edit.integers(1) if edit.name(1) else []
    if not axes and edit.attr("noop_with_empty_axes"):
        if edit.node.op == "ReduceSumSquare":
            edit.builder(14).result("Mul", edit.name(), edit.name())
        else:
            edit.builder(13).result(_WITHOUT_REDUCING[edit.node.op], edit.name())
        return
    edit.drop_attr("noop_with_empty_axes")
    if not axes:
        edit.set_input(1, "")


def log_sum_exp_by_maximum(edit: OnnxEdit) -> None:
    """The maximum is taken out first. onnx's function leaves it in, and overflows from 710 on."""
    build, wide = edit.builder(edit.opset), edit.computing_type()
    data, axes, attrs = build.cast(edit.name(), wide), [*edit.node.reads()][1:], edit.saved_attrs()

    def maximum(**changed: int) -> str:  # Clip keeps an infinity from being subtracted from itself
        return build("Clip", build("ReduceMax", data, *axes, **{**attrs, **changed}))

    terms = build("Exp", build("Sub", data, maximum(keepdims=1)))
    total = build("Log", build("ReduceSum", terms, *axes, **attrs))
    build.finish(build("Add", total, maximum()), edit.element())


def softmax_over_flattened(edit: OnnxEdit) -> None:
    """From the old meaning, over all the axes from `axis` on, to the new one."""
    axis, dims, data = edit.attr("axis"), edit.dims(), edit.name()
    if axis == -1 or (dims and all(size == 1 for size in dims[axis:][1:])):
        edit.set_attr("axis", axis)
        return
    build = edit.builder(14)
    rows = build(edit.node.op, build("Flatten", data, axis=axis), axis=-1)
    # A zero in a shape copies that size, and only the first is sure to be the same in `rows`.
    copies_safely = dims and axis % len(dims) > 0 and all(dims[1:])
    literal_zeros = {} if copies_safely else {"allowzero": 1}
    build.result("Reshape", rows, build("Shape", data), **literal_zeros)


def softmax_over_one_axis(edit: OnnxEdit) -> None:
    """From the new meaning to the old, which agree on the last axis."""
    axis, dims = edit.attr("axis"), edit.dims()
    if axis == -1 or (dims and all(size == 1 for size in dims[axis:][1:])):
        edit.set_attr("axis", axis)
    elif dims is None and edit.node.op != "Hardmax":
        inline(edit)
    else:
        swap = list(range(edit.rank()))
        swap[axis], swap[-1] = swap[-1], swap[axis]
        build = edit.builder(11)
        result = build(edit.node.op, build("Transpose", edit.name(), perm=swap), axis=len(swap) - 1)
        build.result("Transpose", result, perm=swap)


def dft_axis(edit: OnnxEdit) -> None:
    """The default differs between the attribute and the input, so it is spelled out."""
    if edit.direction == "up":
        edit.set_input(2, edit.attr("axis"))
        edit.drop_attr("axis")
        return
    axis = edit.integers(2) if edit.name(2) else [-2]
    if len(axis) != 1:
        raise CannotRewrite("its axis is not one number")
    edit.set_attr("axis", axis[0] + edit.rank() if axis[0] < 0 else axis[0])
    edit.set_input(2, "")


def top_k_count(edit: OnnxEdit) -> None:
    if edit.direction == "up":
        edit.set_input(1, [edit.attr("k")])
        edit.drop_attr("k")
    else:
        edit.set_attr("k", edit.integers(1)[0])
        edit.set_input(1, "")


REWRITES = (
    count_axes_from_front, count_slice_axes_from_front, count_indices_from_front,
    reduce_without_noop, softmax_over_flattened, softmax_over_one_axis, dft_axis, top_k_count,
    log_sum_exp_by_maximum,
)  # fmt: skip
