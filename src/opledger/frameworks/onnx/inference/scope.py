"""What can be established about each value of a graph without running it.

Shapes come only from the model's inputs, which runtimes enforce, and from inference. Any other
declaration may be stale, and only its type is believed, since runtimes reject a wrong one.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray
from onnx import (
    GraphProto,
    NodeProto,
    TensorProto,
    TensorShapeProto,
    TypeProto,
    ValueInfoProto,
    checker,
    defs,
    helper,
    numpy_helper,
    shape_inference,
)

from opledger.frameworks.onnx.formats.protos import (
    Dims,
    declared_sizes,
    defined_names,
    dims_of,
    plain,
    type_name,
)
from opledger.frameworks.onnx.formats.weights import MAX_CONSTANT_ITEMS
from opledger.frameworks.onnx.inference.origins import ValueOrigin, origin_of
from opledger.frameworks.onnx.inference.shape_mismatches import SHAPE_MISMATCHES, Inferred

Array = NDArray[Any]

INFERENCE_ERRORS = (
    shape_inference.InferenceError, checker.ValidationError, RuntimeError, ValueError, IndexError,
)  # fmt: skip
_MOVES_DATA = {"Cast", "Concat", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"}
_EXACT_ON_INTEGERS = {"Add", "Equal", "Less", "Mul", "Neg", "Range", "Sub", "Where"}
_SHAPE_INPUT = {"Reshape": 1, "ConstantOfShape": 0}
_LITERALS = {"int": np.int64, "float": np.float32, "string": np.object_}


class Scope:
    """The values of one graph, and through `outer` those that it may capture."""

    def __init__(self, graph: GraphProto, outer: "Scope | None" = None) -> None:
        self._outer = outer
        self._types: dict[str, TypeProto | None] = dict.fromkeys(defined_names(graph))
        self._constants: dict[str, TensorProto] = {}
        self._origins: dict[str, ValueOrigin] = {}
        self._declared = {value.name: value.type for value in (*graph.value_info, *graph.output)}
        self.misinferred: set[str] = outer.misinferred if outer else set()
        """Values whose sizes onnx may infer otherwise than onnxruntime computes them."""
        for value in graph.input:
            self._types[value.name] = shapeless(value.type) if outer else value.type
        inputs = {value.name for value in graph.input}
        for tensor in graph.initializer:
            if tensor.name not in inputs:  # otherwise a caller may override it
                self._set_constant(tensor.name, tensor)
                self._origins[tensor.name] = ValueOrigin(is_static=True)

    def type(self, name: str) -> TypeProto | None:
        return self._owner(name)._types.get(name)

    def dims(self, name: str) -> Dims | None:
        return dims_of(self.type(name))

    def origin(self, name: str) -> ValueOrigin:
        return self._owner(name)._origins.get(name, ValueOrigin())

    def constant(self, name: str) -> Array | None:
        tensor = self._owner(name)._constants.get(name)
        if tensor is not None:
            try:
                return numpy_helper.to_array(tensor)
            except (ValueError, TypeError, KeyError):
                return None
        type = self.type(name)
        if type and dims_of(type) == (0,) and type_name(type):
            return np.empty(0, helper.tensor_dtype_to_np_dtype(type.tensor_type.elem_type))
        return None

    def doubtful_sizes(self, value: ValueInfoProto) -> list[TensorShapeProto.Dimension]:
        """The sizes in a declaration that inference does not establish."""
        known = dict(enumerate(self.dims(value.name) or ()))
        sizes = enumerate(declared_sizes(value.type))
        return [dim for axis, dim in sizes if dim.HasField("dim_value") and known.get(axis) is None]

    def learn(self, name: str, found: TypeProto | None) -> None:
        """Keep the most telling of what was known, what was found and what was declared."""
        declared = shapeless(self._declared[name]) if name in self._declared else None
        candidates = (self._types.get(name), found, declared)
        self._types[name] = max(candidates, key=_knowledge)

    def infer(self, node: NodeProto, schema: defs.OpSchema | None) -> None:
        """Learn the outputs of a node that has no subgraph."""
        found = self._infer(node, schema) if schema else {}
        if self._is_misinferred(node, found):
            self.misinferred.update(found)
            found = {name: loosened(type) for name, type in found.items()}
        inputs = list(filter(None, node.input))
        fixed = all((dims := self.dims(name)) is not None and None not in dims for name in inputs)
        origin = origin_of(node, [self.origin(name) for name in inputs], sizes_are_fixed=fixed)
        for name in filter(None, node.output):
            self.learn(name, found.get(name))
            self._origins[name] = origin
        if schema and not schema.domain and len(node.output) == 1:
            tensor = self._fold(node, schema)
            if tensor is not None:
                self._set_constant(node.output[0], tensor)

    def _owner(self, name: str) -> "Scope":
        scope = self
        while name not in scope._types and scope._outer:
            scope = scope._outer
        return scope

    def _set_constant(self, name: str, tensor: TensorProto) -> None:
        self._types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        if tensor.data_location != TensorProto.EXTERNAL:
            self._constants[name] = tensor

    def _infer(self, node: NodeProto, schema: defs.OpSchema) -> Mapping[str, TypeProto]:
        names = list(filter(None, node.input))
        types = {name: type for name in names if (type := self.type(name)) and type_name(type)}
        if len(types) < len(set(names)):
            return {}
        tensors = ((name, self._owner(name)._constants.get(name)) for name in names)
        data = {name: tensor for name, tensor in tensors if tensor is not None}
        opsets = [helper.make_opsetid(schema.domain, schema.since_version)]
        try:
            found = shape_inference.infer_node_outputs(schema, node, types, data, None, opsets)
        except INFERENCE_ERRORS:
            return {}
        if not schema.has_type_and_shape_inference_function:
            return found
        position = _SHAPE_INPUT.get(node.op_type, len(names))
        if position < len(names) and (type := found.get(node.output[0])) and dims_of(type) is None:
            length = (self.dims(names[position]) or (None,))[0]
            if length is not None and length <= MAX_CONSTANT_ITEMS:
                found[node.output[0]] = tensor_type(type, [None] * length)
        return found

    def _is_misinferred(self, node: NodeProto, found: Mapping[str, TypeProto]) -> bool:
        test = SHAPE_MISMATCHES.get(node.op_type)
        if not (test and found and node.input):
            return False
        before, after = self.dims(node.input[0]), dims_of(found.get(node.output[0]))
        attrs = {attribute.name: plain(attribute) for attribute in node.attribute}
        constants = [self.constant(name) for name in node.input]
        try:
            return after is not None and test(Inferred(attrs, constants, before or (), after))
        except (LookupError, TypeError, ValueError):  # the node is not valid
            return True

    def _fold(self, node: NodeProto, schema: defs.OpSchema) -> TensorProto | None:
        if node.op_type == "Constant":
            return literal(node)
        dims = self.dims(node.output[0])
        if dims is None or None in dims or math.prod(filter(None, dims)) > MAX_CONSTANT_ITEMS:
            return None
        if node.op_type in ("Shape", "Size"):
            value = self._measure(node)
        elif node.op_type in _MOVES_DATA or node.op_type in _EXACT_ON_INTEGERS:
            value = self._evaluate(node, schema)
        else:
            return None
        if value is None or value.shape != dims or value.dtype.kind not in "biuf":
            return None
        return numpy_helper.from_array(value)

    def _measure(self, node: NodeProto) -> Array | None:
        dims = self.dims(node.input[0]) if node.input else None
        bounds = {attribute.name: attribute.i for attribute in node.attribute}
        if dims is None or None in (dims := dims[bounds.get("start") : bounds.get("end")]):
            return None
        sizes = np.array(dims, np.int64)
        return sizes if node.op_type == "Shape" else np.array(sizes.prod())

    def _evaluate(self, node: NodeProto, schema: defs.OpSchema) -> Array | None:
        kinds = "biuf" if node.op_type in _MOVES_DATA else "biu"
        feeds = {}
        for name in filter(None, node.input):
            value = self.constant(name)
            if value is None or value.dtype.kind not in kinds or value.dtype.isbuiltin != 1:
                return None
            feeds[name] = value
        if node.op_type in ("Squeeze", "Unsqueeze", "Reshape", "Identity"):
            dims, data = self.dims(node.output[0]), feeds[node.input[0]]
            sizes = [size or 0 for size in dims or ()]
            return data.reshape(sizes) if data.size == math.prod(sizes) else None
        from onnx.reference import ReferenceEvaluator

        try:
            with np.errstate(all="raise"):
                evaluator = ReferenceEvaluator(node, opsets={"": schema.since_version})
                result = np.asarray(evaluator.run(None, feeds)[0])  # type: ignore[index]
        except Exception:  # the evaluator raises whatever NumPy does; the value is then unknown
            return None
        return result if result.dtype.isbuiltin == 1 else None


def literal(node: NodeProto) -> TensorProto | None:
    """The dense tensor that a Constant node holds, however it is spelled."""
    for attribute in node.attribute:
        if attribute.name == "value":
            return attribute.t
        kind = attribute.name.removeprefix("value_").removesuffix("s")
        if kind in _LITERALS:
            value: Array = np.array(helper.get_attribute_value(attribute), _LITERALS[kind])
            return numpy_helper.from_array(value)
    return None


def tensor_type(like: TypeProto, dims: Sequence[int | None] | None) -> TypeProto:
    return helper.make_tensor_type_proto(like.tensor_type.elem_type, dims)


def loosened(type: TypeProto, *, rank_change: int | None = 0) -> TypeProto:
    """The same type with its sizes forgotten, and with its rank too if `rank_change` is None."""
    if type.HasField("sequence_type"):
        inner = shapeless(type.sequence_type.elem_type)
        return helper.make_sequence_type_proto(inner)
    if type.HasField("optional_type"):
        inner = shapeless(type.optional_type.elem_type)
        return helper.make_optional_type_proto(inner)
    if not type.HasField("tensor_type"):
        return type
    dims = dims_of(type)
    if dims is None or rank_change is None:
        return tensor_type(type, None)
    return tensor_type(type, [None] * (len(dims) + rank_change))


def shapeless(type: TypeProto) -> TypeProto:
    return loosened(type, rank_change=None)


def _knowledge(type: TypeProto | None) -> int:
    if not type_name(type):
        return 0
    dims = dims_of(type)
    return 1 if dims is None else 2 + len(dims) - dims.count(None)
