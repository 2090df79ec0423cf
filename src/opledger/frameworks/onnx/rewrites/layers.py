"""Rewrites for normalisation.

ONNX's own definitions of the normalisations take the variance as E[x²] − E[x]², which loses every
digit when the mean is large. These centre the values first, as the runtimes do.
"""

import numpy as np
from onnx import TensorProto

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit


def layer_norm_by_reductions(edit: OnnxEdit) -> None:
    build, axis = edit.builder(13), edit.attr("axis")
    axes = list(range(axis, 0 if axis < 0 else edit.rank()))
    normalised, mean, deviation = _normalise(edit, edit.name(), axes)
    stash = edit.attr("stash_type")
    if edit.out(1):
        build("Cast", mean, to=stash, out=edit.out(1))
    if edit.out(2):
        build("Cast", build("Reciprocal", deviation), to=stash, out=edit.out(2))
    if edit.name(2):
        build.result("Add", build("Mul", normalised, edit.name(1)), edit.name(2))
    else:
        build.result("Mul", normalised, edit.name(1))


def instance_norm_by_reductions(edit: OnnxEdit) -> None:
    build, rank = edit.builder(13), edit.rank()
    result = _normalise(edit, edit.name(), list(range(2, rank)))[0]
    scale, bias = (build("Reshape", edit.name(port), [1, -1] + [1] * (rank - 2)) for port in (1, 2))
    build.result("Add", build("Mul", result, scale), bias)


def group_norm_by_reductions(edit: OnnxEdit) -> None:
    build, data = edit.builder(13), edit.name()
    grouped = build("Reshape", data, [0, edit.attr("num_groups"), -1])
    result = _normalise(edit, grouped, [2])[0]
    if edit.opset >= 21:  # scale and bias are by channel, and no longer by group
        result = build("Reshape", result, build("Concat", [0], build.size(data, 1), [-1], axis=0))
    scale, bias = (build("Unsqueeze", edit.name(port), [1]) for port in (1, 2))
    build.result("Reshape", build("Add", build("Mul", result, scale), bias), build("Shape", data))


def group_norm_by_channel(edit: OnnxEdit) -> None:
    build, groups = edit.builder(13), edit.attr("num_groups")
    members = build("Div", build.size(edit.name(), 1), groups)
    table = build("Concat", [groups], members, axis=0)
    for port in (1, 2):
        repeated = build("Expand", build("Unsqueeze", edit.name(port), [1]), table)
        edit.set_input(port, build("Reshape", repeated, [-1]))
    if edit.element() == TensorProto.DOUBLE:
        edit.set_attr("stash_type", TensorProto.DOUBLE)


def mean_variance_by_reductions(edit: OnnxEdit) -> None:
    build, axes = edit.builder(13), list(edit.attr("axes"))
    if not axes:
        raise CannotRewrite("engines disagree on what an empty list of axes means")
    data = build.cast(edit.name(), edit.computing_type())
    centred = build("Sub", data, build("ReduceMean", data, axes=axes))
    deviation = build("Sqrt", build("ReduceMean", build("Mul", centred, centred), axes=axes))
    if edit.opset >= 29 or not edit.had_kernel:  # onnxruntime's kernel adds nothing
        epsilon = edit.value(np.array(edit.attr("epsilon", 1e-9), np.float32))
        deviation = build("Add", deviation, build.cast(epsilon, edit.computing_type()))
    build.finish(build("Div", centred, deviation), edit.element())


def _normalise(edit: OnnxEdit, data: str, axes: list[int]) -> tuple[str, str, str]:
    """The result in the input's type, and the mean and deviation in float or wider."""
    build, own = edit.builder(13), edit.element()
    double = TensorProto.DOUBLE in (own, edit.attr("stash_type"))
    wide = TensorProto.DOUBLE if double else TensorProto.FLOAT
    if own != wide:
        data = build("Cast", data, to=wide)
    mean = build("ReduceMean", data, axes=axes)
    centred = build("Sub", data, mean)
    variance = build("ReduceMean", build("Mul", centred, centred), axes=axes)
    epsilon = np.array(edit.attr("epsilon"), np.float64 if double else np.float32)
    deviation = build("Sqrt", build("Add", variance, epsilon))
    result = build("Div", centred, deviation)
    return (result if own == wide else build("Cast", result, to=own)), mean, deviation


REWRITES = (
    layer_norm_by_reductions, group_norm_by_reductions, group_norm_by_channel,
    mean_variance_by_reductions,
)  # fmt: skip
