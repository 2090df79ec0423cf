"""What can be established about each value of a graph without running it.

Shapes come only from the model's inputs, which runtimes enforce, and from inference. Any other
declaration may be stale, and only its type is believed, since runtimes reject a wrong one.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count

import numpy as np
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
from opledger.frameworks.onnx.inference.constants import (
    FOLDABLE,
    Array,
    evaluate,
    is_routinely_folded,
    literal,
)
from opledger.frameworks.onnx.inference.origins import ValueOrigin, origin_of
from opledger.frameworks.onnx.inference.shape_mismatches import SHAPE_MISMATCHES, Inferred
from opledger.frameworks.onnx.inference.sizes import KEEPS_SYMBOLS, Sizes, follow, reshaped

INFERENCE_ERRORS = (
    shape_inference.InferenceError, checker.ValidationError, RuntimeError, ValueError, IndexError,
)  # fmt: skip
_SHAPE_INPUT = {"Reshape": 1, "ConstantOfShape": 0}
_MAX_RANK = 32


class Scope:
    """The values of one graph, and through `outer` those that it may capture."""

    def __init__(self, graph: GraphProto, outer: "Scope | None" = None, opset: int = 0) -> None:
        """`opset` is the one that the model will declare, if that is known."""
        self._opset: int = outer._opset if outer else opset
        self._outer = outer
        self._types: dict[str, TypeProto | None] = dict.fromkeys(defined_names(graph))
        self._constants: dict[str, TensorProto] = {}
        self._stubs: dict[str, TensorProto] = {}
        self._items: dict[str, Sizes] = {}
        self._symbols: count[int] = outer._symbols if outer else count()
        self._origins: dict[str, ValueOrigin] = {}
        self.unnamed_readers: Counter[tuple[str, str]] = Counter()
        """By operator and first input, how many nodes so far have no name."""
        self._declared = {value.name: value.type for value in (*graph.value_info, *graph.output)}
        self.misinferred: set[str] = outer.misinferred if outer else set()
        """Values whose sizes onnx may infer otherwise than onnxruntime computes them."""
        self.dequantised: dict[str, str | None] = outer.dequantised if outer else {}
        """The results of DequantizeLinear, each with the type that it had before."""
        for value in graph.input:
            # Runtimes do not hold two inputs to one size because they give it one name.
            type = shapeless(value.type) if outer else _without_symbols(value.type)
            self._types[value.name] = self._with_symbols(type)
        inputs = {value.name for value in graph.input}
        for tensor in graph.initializer:
            if tensor.name not in inputs:  # otherwise a caller may override it
                self._set_constant(tensor.name, tensor)
                self._origins[tensor.name] = ValueOrigin(is_static=True)

    def type(self, name: str) -> TypeProto | None:
        return self._owner(name)._types.get(name)

    def dims(self, name: str) -> Dims | None:
        return dims_of(self.type(name))

    def sizes(self, name: str) -> Sizes | None:
        """As `dims`, with a symbol for each size that is only known at run time."""
        type, dims = self.type(name), self.dims(name)
        if type is None or dims is None:
            return None
        pairs = zip(dims, type.tensor_type.shape.dim, strict=True)
        return tuple(dim.dim_param or None if size is None else size for size, dim in pairs)

    def items(self, name: str) -> Sizes | None:
        """What an int64 scalar or short vector holds. None for any other value."""
        dims = self.dims(name)
        if dims is None or type_name(self.type(name)) != "tensor(int64)":
            return None
        length = dims[0] if dims else 1
        if len(dims) > 1 or length is None or length > _MAX_RANK:
            return None
        if (value := self.constant(name)) is not None:
            return tuple(value.ravel().tolist())
        return self._owner(name)._items.get(name, (None,) * length)

    def stub(self, name: str) -> TensorProto | None:
        """What stands for a constant that is too large to have been read."""
        return self._owner(name)._stubs.get(name)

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
        best = max(candidates, key=_knowledge)
        self._types[name] = best and self._with_symbols(best)

    def infer(self, node: NodeProto, schema: defs.OpSchema | None, is_added: bool = False) -> None:
        """Learn the outputs of a node that has no subgraph. More is folded for an added one."""
        found = self._infer(node, schema) if schema else {}
        if schema and (newer := _counting_from_back(node, schema)):
            old, found = found, self._infer(node, newer)
            if self._opset < 11:
                self.misinferred.update(name for name in found if found[name] != old.get(name))
        if node.op_type not in KEEPS_SYMBOLS:
            found = {name: _without_symbols(type) for name, type in found.items()}
        if self._is_misinferred(node, found):
            self.misinferred.update(found)
            found = {name: loosened(type) for name, type in found.items()}
        inputs = list(filter(None, node.input))
        if inputs and node.op_type == "DequantizeLinear":
            self.dequantised.update(dict.fromkeys(node.output, type_name(self.type(inputs[0]))))
        if inputs and not node.name:
            self.unnamed_readers[node.op_type, inputs[0]] += 1
        fixed = all((dims := self.dims(name)) is not None and None not in dims for name in inputs)
        origin = origin_of(node, [self.origin(name) for name in inputs], sizes_are_fixed=fixed)
        for name in filter(None, node.output):
            self.learn(name, found.get(name))
            self._origins[name] = origin
        if schema and not schema.domain and len(node.output) == 1:
            tensor = self._fold(node, schema, is_added)
            if tensor is not None:
                self._set_constant(node.output[0], tensor)
            elif node.input and self.items(node.output[0]) and (items := self._follow(node)):
                self._items[node.output[0]] = items

    @contextmanager
    def restored_on_error(self, names: Sequence[str]) -> Iterator[None]:
        """For an attempt to compute these values by other nodes."""
        origins = {name: self.origin(name) for name in names}
        constants = {name: self._constants.get(name) for name in names}
        try:
            yield
        except Exception:
            self._origins.update(origins)
            for name in (name for name, tensor in constants.items() if tensor is None):
                self._constants.pop(name, None)
            raise

    def _follow(self, node: NodeProto) -> Sizes | None:
        if node.op_type == "Shape":
            return self._measured_sizes(node)
        return follow(node, [self.items(name) for name in node.input])

    def _with_symbols(self, type: TypeProto) -> TypeProto:
        dims = dims_of(type)
        if dims is None or None not in dims:
            return type
        pairs = zip(dims, type.tensor_type.shape.dim, strict=True)
        return tensor_type(
            type, [d.dim_param or f"#{next(self._symbols)}" if n is None else n for n, d in pairs]
        )

    def _owner(self, name: str) -> "Scope":
        scope = self
        while name not in scope._types and scope._outer:
            scope = scope._outer
        return scope

    def _set_constant(self, name: str, tensor: TensorProto) -> None:
        self._types[name] = helper.make_tensor_type_proto(tensor.data_type, tensor.dims)
        if tensor.data_location != TensorProto.EXTERNAL:
            self._constants[name] = tensor
        else:
            self._stubs[name] = tensor

    def _infer(self, node: NodeProto, schema: defs.OpSchema) -> Mapping[str, TypeProto]:
        names = list(filter(None, node.input))
        types = {name: type for name in names if (type := self.type(name)) and type_name(type)}
        if len(types) < len(set(names)):
            return {}
        if node.op_type == "STFT" and len(dims := self.dims(names[0]) or ()) == 2:
            types[names[0]] = tensor_type(types[names[0]], [*dims, 1])  # as torch exports it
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
        shape = self.items(names[position]) if position < len(names) else None
        if shape and (type := found.get(node.output[0])) and self.constant(names[position]) is None:
            allowzero = position == 0 or any(a.name == "allowzero" and a.i for a in node.attribute)
            sizes = reshaped(shape, self.sizes(names[0]), allowzero=allowzero)
            found[node.output[0]] = tensor_type(type, sizes)
        elif (
            position < len(names) and (type := found.get(node.output[0])) and dims_of(type) is None
        ):
            length = (self.dims(names[position]) or (None,))[0]
            if length is not None and length <= MAX_CONSTANT_ITEMS:
                found[node.output[0]] = tensor_type(type, [None] * length)
        return found

    def _is_misinferred(self, node: NodeProto, found: Mapping[str, TypeProto]) -> bool:
        test = SHAPE_MISMATCHES.get(node.op_type)
        if not (test and found and node.input):
            return False
        after = dims_of(found.get(node.output[0]))
        attrs = {attribute.name: plain(attribute) for attribute in node.attribute}
        constants = [self.constant(name) for name in node.input]
        shapes = [self.dims(name) or () for name in node.input]
        try:
            return after is not None and test(Inferred(attrs, constants, shapes, after))
        except (LookupError, TypeError, ValueError):  # the node is not valid
            return True

    def _fold(self, node: NodeProto, schema: defs.OpSchema, is_added: bool) -> TensorProto | None:
        if node.op_type == "Constant":
            return literal(node)
        dims = self.dims(node.output[0])
        if dims is None or None in dims or math.prod(filter(None, dims)) > MAX_CONSTANT_ITEMS:
            return None
        if node.op_type in ("Shape", "Size"):
            value = self._measure(node)
        elif node.op_type in FOLDABLE and (type := self.type(node.output[0])):
            inputs, sizes = list(map(self.constant, node.input)), [size or 0 for size in dims]
            if not (is_added or is_routinely_folded(node.op_type, inputs)):
                return None
            value = evaluate(node, schema.since_version, inputs, sizes, type.tensor_type.elem_type)
        else:
            return None
        return None if value is None or value.shape != dims else numpy_helper.from_array(value)

    def _measure(self, node: NodeProto) -> Array | None:
        sizes = self._measured_sizes(node) if node.input else None
        if sizes is None or not all(isinstance(size, int) for size in sizes):
            return None
        numbers = np.array(sizes, np.int64)
        return numbers if node.op_type == "Shape" else np.array(numbers.prod())

    def _measured_sizes(self, node: NodeProto) -> Sizes | None:
        bounds = {attribute.name: attribute.i for attribute in node.attribute}
        sizes = self.sizes(node.input[0])
        return sizes and sizes[bounds.get("start") : bounds.get("end")]


def _counting_from_back(node: NodeProto, schema: defs.OpSchema) -> defs.OpSchema | None:
    """Opset 11's schema, for a negative axis: onnxruntime counts so before onnx's inference did."""
    axes = (n for a in node.attribute if a.name in ("axis", "axes") for n in (a.i, *a.ints))
    if schema.domain or schema.since_version >= 11 or min(axes, default=0) >= 0:
        return None
    newer = defs.get_schema(node.op_type, 11)
    return newer if newer.attributes.keys() >= schema.attributes.keys() else None


def tensor_type(like: TypeProto, dims: Sequence[int | str | None] | None) -> TypeProto:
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


def _without_symbols(type: TypeProto) -> TypeProto:
    bare = TypeProto()
    bare.CopyFrom(type)
    for dim in declared_sizes(bare):
        if dim.dim_value < 0 or dim.HasField("dim_param"):
            dim.Clear()
    return bare


def _knowledge(type: TypeProto | None) -> int:
    if not type_name(type):
        return 0
    dims = dims_of(type)
    return 1 if dims is None else 2 + len(dims) - dims.count(None)
