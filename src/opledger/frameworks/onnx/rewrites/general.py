"""Rewrites that serve many operators, or that concern constants and element types."""

import math

import numpy as np
from onnx import TensorProto, defs, helper

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Attr
from opledger.frameworks.onnx import kernels
from opledger.frameworks.onnx.edit import OnnxEdit, as_proto
from opledger.frameworks.onnx.inference.constants import literal


def inline(edit: OnnxEdit) -> None:
    """Replace the node by the function that defines its operator."""
    edit.sink.inline(as_proto(edit.node), edit.opset)
    edit.remove()


def constant_as_tensor(edit: OnnxEdit) -> None:
    tensor = literal(as_proto(edit.node))
    if tensor is None:
        raise CannotRewrite("it holds no dense value")
    edit.builder(edit.next_opset).result("Constant", value=tensor)


def constant_as_initializer(edit: OnnxEdit) -> None:
    tensor = TensorProto()
    tensor.CopyFrom(literal(as_proto(edit.node)) or tensor)
    tensor.name = edit.sink.fresh(edit.out())
    edit.sink.add_initializer(tensor)
    edit.builder(edit.next_opset).result("Identity", tensor.name)


def cast_like_as_cast(edit: OnnxEdit) -> None:
    edit.builder(edit.opset).result("Cast", edit.name(), to=edit.element(1))


def compute_as(edit: OnnxEdit) -> None:
    """Compute in the type `args.type`, which holds every value of the node's own, and cast back."""
    build, own = edit.builder(13), edit.element()
    wide = TensorProto.DataType.Value(edit.args["type"].upper())
    node = helper.make_node(edit.node.op, [], [edit.sink.fresh(edit.node.op)])
    node.attribute.extend(as_proto(edit.node).attribute)
    for port, name in enumerate(as_proto(edit.node).input):
        shares_type = name and port < edit.args.get("inputs", math.inf)
        node.input.append(build("Cast", name, to=wide) if shares_type else name)
    edit.sink.add(node, edit.opset)
    build.result("Cast", node.output[0], to=own)


def extreme_of_bytes(edit: OnnxEdit) -> None:
    """In float. Over an empty axis that gives an infinity, which Clip makes the type's limit."""
    build, limits = edit.builder(11), np.iinfo(edit.typed_like(0).dtype)
    found = build(edit.node.op, build.cast(edit.name(), TensorProto.FLOAT), **edit.saved_attrs())
    if not all(edit.dims() or [None]):
        found = build("Clip", found, *(np.array(n, np.float32) for n in (limits.min, limits.max)))
    build.finish(found, edit.element())


def indices_as_int64(edit: OnnxEdit) -> None:
    if edit.element(1) != TensorProto.INT64:
        edit.set_input(1, edit.builder(13)("Cast", edit.name(1), to=TensorProto.INT64))


def dropout_for_inference(edit: OnnxEdit) -> None:
    """Outside training, Dropout copies its input and its mask is all true."""
    if edit.name(2) and edit.constant(2) is not False:
        raise CannotRewrite("training_mode is not a constant false")
    build = edit.builder(13)
    if edit.out(1) and edit.sink.is_used(edit.out(1)):
        true = helper.make_tensor("", TensorProto.BOOL, [1], [True])
        build("ConstantOfShape", build("Shape", edit.name()), value=true, out=edit.out(1))
    edit.disconnect("outputs", 1)
    edit.set_input(1, "")
    edit.set_input(2, "")
    edit.drop_attr("seed")


def hamming_coefficients(edit: OnnxEdit) -> None:
    old = {"alpha": float(np.float32(25 / 46)), "beta": float(np.float32(21 / 46))}
    if edit.direction == "down" and any(edit.attr(name) != value for name, value in old.items()):
        inline(edit)
        return
    for name, value in old.items():
        if edit.direction == "up":
            edit.set_attr(name, Attr("float32", value))
        else:
            edit.drop_attr(name)


def plain_optional(edit: OnnxEdit) -> None:
    """A value that is not of an optional type is always there, and is its own element."""
    type = edit.sink.scope.type(edit.name())
    if edit.name() and not type:
        raise CannotRewrite("the model does not fix the type of its input")
    if type and type.HasField("optional_type"):
        return
    is_query = edit.node.op == "OptionalHasElement"
    edit.builder(16).result("Identity", np.array(bool(edit.name())) if is_query else edit.name())


def embed_external_data(edit: OnnxEdit) -> None:
    for port in [port for port, name in _inputs(edit) if edit.sink.is_external(name)]:
        if (weights := edit.weights(port)) is None:
            raise CannotRewrite("its external weights are also an input of the model")
        edit.set_input(port, weights)


def reads_external_data(edit: OnnxEdit) -> bool:
    return any(edit.sink.is_external(name) for _, name in _inputs(edit))


def _inputs(edit: OnnxEdit) -> list[tuple[int, str]]:
    return [(int(port), names[0]) for port, names in edit.node.inputs.items() if names]


def is_quantised_product(edit: OnnxEdit) -> bool:
    """Whether both factors are dequantised, and the weights were int8."""
    data, weights = (edit.sink.scope.dequantised.get(edit.name(port)) for port in (0, 1))
    return data is not None and weights == "tensor(int8)"


def scale_is_one_number(edit: OnnxEdit) -> bool | None:
    dims = edit.dims(1)
    return None if dims is None or None in dims else dims in ((), (1,))


def output_type_is_scale_type(edit: OnnxEdit) -> bool | None:
    try:
        return edit.attr("output_dtype") in (0, edit.element(1))
    except CannotRewrite:
        return None


def ran_on_onnxruntime(edit: OnnxEdit) -> bool:
    return edit.sink.must_run


def loses_its_kernel(edit: OnnxEdit) -> bool:
    """Whether onnxruntime ran the node, and loads the target but has no kernel for it there."""
    if not edit.sink.must_run or edit.sink.target > kernels.newest_opset():
        return False
    return not kernels.has_kernel(defs.get_schema(edit.node.op, edit.sink.target), {})


def keys_are_ambiguous(edit: OnnxEdit) -> bool:
    """Whether a LabelEncoder repeats a key, or has one that compares unlike its bits."""
    keys = [
        key for kind in ("floats", "int64s", "strings") for key in edit.attr(f"keys_{kind}", ())
    ]
    return len(set(keys)) < len(keys) or any(key != key for key in keys)


REWRITES = (
    inline, constant_as_tensor, constant_as_initializer, cast_like_as_cast, compute_as,
    extreme_of_bytes, indices_as_int64, dropout_for_inference, hamming_coefficients, plain_optional,
    embed_external_data,
)  # fmt: skip
TESTS = (
    scale_is_one_number, output_type_is_scale_type, ran_on_onnxruntime, loses_its_kernel,
    keys_are_ambiguous, reads_external_data, is_quantised_product,
)  # fmt: skip
