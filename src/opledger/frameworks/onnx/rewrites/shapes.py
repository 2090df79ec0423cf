"""Rewrites for operators that measure, reshape, cut or pad tensors."""

import numpy as np
from onnx import TensorProto

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.signatures import attribute_to_input, input_to_attribute

_INT64_MAX = 2**63 - 1


def shape_then_slice(edit: OnnxEdit) -> None:
    build = edit.builder(13)
    bounds = [edit.attr("start")], [edit.attr("end", _INT64_MAX)]
    build.result("Slice", build("Shape", edit.name()), *bounds)


def reshape_without_allowzero(edit: OnnxEdit) -> None:
    """A zero in the shape copies the input's size, so the input gets a zero in that place."""
    scope, dims = edit.sink.scope, edit.dims()
    shape, own = scope.items(edit.name(1)), dict(enumerate(scope.sizes(edit.name()) or ()))
    may_be_zero = [
        axis for axis, size in enumerate(shape or ()) if not (size and isinstance(size, int))
    ]
    copies_itself = shape is not None and (
        -1 in shape  # which rules out a zero
        or all(shape[axis] is not None and shape[axis] == own.get(axis) for axis in may_be_zero)
    )
    if edit.attr("allowzero") and not (copies_itself or (dims is not None and all(dims))):
        build = edit.builder(13)
        if len(may_be_zero) == 1:
            edit.set_input(0, build("Reshape", edit.name(), [*[1] * may_be_zero[0], -1]))
        else:
            signs = build.cast(build.cast(edit.name(1), TensorProto.BOOL), TensorProto.INT64)
            edit.set_input(0, build("Expand", build("Reshape", edit.name(), [-1]), signs))
    edit.drop_attr("allowzero")


def split_count(edit: OnnxEdit) -> None:
    if not edit.name(1):
        edit.set_attr("num_outputs", len(edit.node.outputs))


def split_sizes(edit: OnnxEdit) -> None:
    """Equal parts of which the last may be smaller, as a list of sizes."""
    count, axis, dims = len(edit.node.outputs), edit.attr("axis"), edit.dims()
    if edit.name(1) or edit.attr("num_outputs") != count:
        raise CannotRewrite("num_outputs contradicts its other arguments")
    edit.drop_attr("num_outputs")
    size = dims[axis] if dims and -len(dims) <= axis < len(dims) else None
    if size is not None:
        if size % count:
            part = size // count + 1
            if size < part * (count - 1):
                raise CannotRewrite(f"{size} items do not make {count} parts")
            edit.set_input(1, [*[part] * (count - 1), size - part * (count - 1)])
        return
    build = edit.builder(13)
    total = build.size(edit.name(), axis)
    each = build("Div", build("Add", total, count - 1), count)
    last = build("Sub", total, build("Mul", each, count - 1))
    edit.set_input(1, build("Concat", *[each] * (count - 1), last, axis=0))


def split_as_slices(edit: OnnxEdit) -> None:
    if not edit.name(1) or edit.array(1) is not None:
        return
    build, start = edit.builder(13), edit.value([0])
    for port in range(len(edit.node.outputs)):
        end = build("Add", start, build("Gather", edit.name(1), [port]))
        build("Slice", edit.name(), start, end, [edit.attr("axis")], out=edit.out(port))
        start = end
    edit.remove()


def slice_without_steps(edit: OnnxEdit) -> None:
    if edit.name(4) and any(step != 1 for step in edit.integers(4)):
        raise CannotRewrite("its steps are not all 1")
    edit.set_input(4, "")


def pad_every_axis(edit: OnnxEdit) -> None:
    rank = edit.rank()
    axes = [axis % rank for axis in edit.integers(3)]
    # The entry after the given pads is a zero, for the axes that are left alone.
    picks = [
        axes.index(axis) + side * len(axes) if axis in axes else 2 * len(axes)
        for side in (0, 1)
        for axis in range(rank)
    ]
    build = edit.builder(13)
    edit.set_input(1, build("Gather", build("Concat", edit.name(1), [0], axis=0), picks))
    edit.set_input(3, "")


def pad_value(edit: OnnxEdit) -> None:
    signature = edit.target.signature(edit.node.op, edit.node.dialect)
    if edit.direction == "up":
        attribute_to_input(edit, "value", 2)
    elif edit.name(2) and signature and (declared := signature.attr("value")):
        input_to_attribute(edit, 2, declared)


def triangle_by_mask(edit: OnnxEdit) -> None:
    build, data = edit.builder(13), edit.name()
    rows, columns = (build.range(build.size(data, axis)) for axis in (-2, -1))
    diagonal = build("Sub", build("Unsqueeze", columns, [0]), build("Unsqueeze", rows, [1]))
    outside = build("Less" if edit.attr("upper") else "Greater", diagonal, edit.name(1) or 0)
    if edit.element() == TensorProto.BOOL:
        build.result("And", build("Not", outside), data)
    elif edit.element() == TensorProto.STRING:
        raise CannotRewrite("strings have no zero")
    else:
        build.result("Where", outside, edit.typed_like(0), data)


def align_for_broadcasting(edit: OnnxEdit) -> None:
    """From an explicit start axis to NumPy's rule, which lines up the last axes."""
    if edit.attr("broadcast") and edit.has_attr("axis"):
        axis, rank = edit.attr("axis"), edit.rank(1)
        missing = edit.rank() - axis - rank
        if axis < 0 or missing < 0:
            raise CannotRewrite("its axis does not fit its inputs")
        if missing:
            trailing = np.arange(rank, rank + missing, dtype=np.int64)
            edit.set_input(1, edit.builder(13)("Unsqueeze", edit.name(1), trailing))
    edit.drop_attr("broadcast")
    edit.drop_attr("axis")


def inputs_have_one_shape(edit: OnnxEdit) -> bool | None:
    shapes = {edit.dims(int(port)) for port in edit.node.inputs}
    if len(set(edit.node.reads())) == 1:
        return True
    if any(dims is None or None in dims for dims in shapes):
        return None
    return len(shapes) == 1


def branches_have_one_shape(edit: OnnxEdit) -> bool | None:
    branches = [attribute.g.output for attribute in edit.node.raw.attribute]
    if len(branches) != 2:
        return None
    return all(one.type == other.type for one, other in zip(*branches, strict=False))


REWRITES = (
    shape_then_slice, reshape_without_allowzero, split_count, split_sizes, split_as_slices,
    slice_without_steps, pad_every_axis, pad_value, triangle_by_mask, align_for_broadcasting,
)  # fmt: skip
TESTS = (inputs_have_one_shape, branches_have_one_shape)
