"""What can be established about each value of a graph without running it.

Shapes come only from the model's inputs, which runtimes enforce, and from inference. Any other
declaration may be stale, and only its type is believed, since runtimes reject a wrong one.
"""

import math
from collections import Counter
from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from functools import lru_cache
from itertools import count
from typing import NamedTuple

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
)
from opledger.frameworks.onnx.formats.weights import MAX_CONSTANT_ITEMS
from opledger.frameworks.onnx.inference.constants import (
    FOLDABLE,
    RESHAPING,
    Array,
    evaluate,
    is_routinely_folded,
    literal,
)
from opledger.frameworks.onnx.inference.origins import (
    CONSTANT,
    ValueOrigin,
    keeps_naturals,
    origin_of,
)
from opledger.frameworks.onnx.inference.shape_mismatches import SHAPE_MISMATCHES, Inferred
from opledger.frameworks.onnx.inference.sizes import KEEPS_SYMBOLS, Sizes, follow, reshaped
from opledger.frameworks.onnx.inference.values import WEIGHTS, Facts, KnownValue, ValueType

INFERENCE_ERRORS = (
    shape_inference.InferenceError, checker.ValidationError, RuntimeError, ValueError, IndexError,
)  # fmt: skip
_SHAPE_INPUT = {"Reshape": 1, "ConstantOfShape": 0}
_MAX_RANK = 32
_MOST_REMEMBERED = 10_000
_NOTHING = KnownValue()
_ABSENT = KnownValue(Facts(content=b"absent"))


class Situation(NamedTuple):
    """A node and what is known of its inputs and outputs, before it is inferred."""

    key: Hashable
    """Equal for nodes that differ only in names, symbols and weights."""
    symbols: Sequence[str]


class OutputFacts(NamedTuple):
    """What became known of a node's outputs, for any node in the same situation."""

    values: Sequence[tuple[Facts, tuple[int, ...], TensorProto | None]]
    """Each symbol is a position among the situation's, followed by the new ones."""
    new_symbols: int


_inferred: dict[Hashable, OutputFacts] = {}
"""By situation. Every target, and each model after the first, meets the same ones again."""


class Scope:
    """The values of one graph, and through `outer` those that it may capture."""

    def __init__(self, graph: GraphProto, outer: "Scope | None" = None, opset: int = 0) -> None:
        """`opset` is the one that the model will declare, if that is known."""
        self._opset: int = outer._opset if outer else opset
        self._outer = outer
        self._values = dict.fromkeys(defined_names(graph), _NOTHING)
        self._symbols: count[int] = outer._symbols if outer else count()
        self.particulars = 0
        """How often something was looked at that situations leave out, such as a weight."""
        self.unnamed_readers: Counter[tuple[str, str]] = Counter()
        """By operator and first input, how many nodes so far have no name."""
        self._convolved: dict[str, str] = {}
        """The results of convolutions, each with the value that went in."""
        self._declared = {
            value.name: _declared_type(value.type.SerializeToString())
            for value in (*graph.value_info, *graph.output)
        }
        self.misinferred: set[str] = outer.misinferred if outer else set()
        """Values whose sizes onnx may infer otherwise than onnxruntime computes them."""
        self.dequantised: dict[str, str | None] = outer.dequantised if outer else {}
        """The results of DequantizeLinear, each with the type that it had before."""
        for value in graph.input:
            # Runtimes do not hold two inputs to one size because they give it one name.
            type = shapeless(value.type) if outer else _without_symbols(value.type)
            self._values[value.name] = _NOTHING.with_type(ValueType.of(type), self._named(type))
        inputs = {value.name for value in graph.input}
        for tensor in graph.initializer:
            if tensor.name not in inputs:  # otherwise a caller may override it
                self._values[tensor.name] = KnownValue.constant(tensor, CONSTANT)

    def type(self, name: str) -> TypeProto | None:
        return self._value(name).type

    def type_name(self, name: str) -> str | None:
        type = self._value(name).facts.type
        return type.name if type else None

    def dims(self, name: str) -> Dims | None:
        return self._value(name).dims

    def sizes(self, name: str) -> Sizes | None:
        """As `dims`, with a symbol for each size that is only known at run time."""
        return self._value(name).sizes

    def items(self, name: str) -> Sizes | None:
        """What an int64 scalar or short vector holds. None for any other value."""
        dims = self.dims(name)
        if dims is None or self.type_name(name) != "tensor(int64)":
            return None
        length = dims[0] if dims else 1
        if len(dims) > 1 or length is None or length > _MAX_RANK:
            return None
        if (value := self.constant(name)) is not None:
            return tuple(value.ravel().tolist())
        return self._value(name).items or (None,) * length

    def stub(self, name: str) -> TensorProto | None:
        """What stands for a constant that is too large to have been read."""
        tensor = self._value(name).tensor
        if tensor is None or tensor.data_location != TensorProto.EXTERNAL:
            return None
        self.particulars += 1
        return tensor

    def origin(self, name: str) -> ValueOrigin:
        return self._value(name).facts.origin

    def is_constant(self, name: str) -> bool:
        """Whether `constant` has its values."""
        value = self._value(name)
        if value.tensor is not None:
            return value.tensor.data_location != TensorProto.EXTERNAL
        return value.dims == (0,) and bool(self.type_name(name))

    def constant(self, name: str) -> Array | None:
        if not self.is_constant(name):
            return None
        facts, _, tensor = self._value(name)
        if tensor is None:
            assert facts.type
            return np.empty(0, helper.tensor_dtype_to_np_dtype(facts.type.element))
        self.particulars += facts.content == WEIGHTS
        try:
            return numpy_helper.to_array(tensor)
        except (ValueError, TypeError, KeyError):
            return None

    def doubtful_sizes(self, value: ValueInfoProto) -> list[TensorShapeProto.Dimension]:
        """The sizes in a declaration that inference does not establish."""
        known = dict(enumerate(self.dims(value.name) or ()))
        sizes = enumerate(declared_sizes(value.type))
        return [dim for axis, dim in sizes if dim.HasField("dim_value") and known.get(axis) is None]

    def learn(self, name: str, found: TypeProto | None) -> None:
        """Keep the most telling of what was known, what was found and what was declared."""
        value = self._values.get(name, _NOTHING)
        known = value.facts.type.knowledge if value.facts.type else 0
        if found and (type := ValueType.of(found)).knowledge > known:
            value = value.with_type(type, self._named(found))
        elif not known and (declared := self._declared.get(name)):
            value = value.with_type(declared, ())
        self._values[name] = value

    def situation(self, node: NodeProto) -> Situation:
        """Of a node that has no subgraph."""
        op, outputs = node.op_type, node.output[:]
        values = [self._value(name) if name else _ABSENT for name in node.input]
        values += [self._values.get(name, _NOTHING) if name else _ABSENT for name in outputs]
        symbols = [symbol for value in values for symbol in value.symbols]
        attributes: Hashable
        if op == "Constant" and (tensor := _sole_tensor(node)):
            attributes = KnownValue.constant(tensor, CONSTANT).facts
        else:
            attributes = tuple([attribute.SerializeToString() for attribute in node.attribute])
        key = (
            op, node.domain, attributes, tuple([value.facts for value in values]),
            tuple(map(symbols.index, symbols)), tuple(map(self._declared.get, outputs)),
            self._is_short_cut(node),
        )  # fmt: skip
        return Situation(key, symbols)

    def results(self, node: NodeProto, situation: Situation) -> OutputFacts | None:
        """What is known of the outputs now. None if that includes weights."""
        symbols, values = list(situation.symbols), []
        for name in filter(None, node.output):
            facts, own, tensor = self._value(name)
            if facts.content == WEIGHTS:
                return None
            symbols += [symbol for symbol in dict.fromkeys(own) if symbol not in symbols]
            # A tensor that is part of a model would keep all of the model in memory.
            values.append((facts, tuple(map(symbols.index, own)), copy(tensor)))
        return OutputFacts(values, len(symbols) - len(situation.symbols))

    def adopt(self, node: NodeProto, situation: Situation, results: OutputFacts) -> None:
        """In place of `infer`: take the results of another node that was in this situation."""
        symbols = situation.symbols
        if results.new_symbols:
            symbols = [*symbols, *(self._new_symbol() for _ in range(results.new_symbols))]
        named = filter(None, node.output)
        for name, (facts, positions, tensor) in zip(named, results.values, strict=True):
            self._values[name] = KnownValue(facts, tuple([symbols[at] for at in positions]), tensor)

    def infer(
        self,
        node: NodeProto,
        schema: defs.OpSchema | None,
        is_added: bool = False,
        situation: Situation | None = None,
    ) -> None:
        """Learn the outputs of a node that has no subgraph. An added one is folded if it can be."""
        self.note_reader(node)
        if node.op_type == "DequantizeLinear" and (first := next(filter(None, node.input), "")):
            self.dequantised.update(dict.fromkeys(node.output, self.type_name(first)))
        if schema and node.op_type == "Constant" and (tensor := _sole_tensor(node)):
            self._values[node.output[0]] = KnownValue.constant(tensor, CONSTANT)
            return
        situation = situation or self.situation(node)
        key = situation.key, schema and schema.since_version, is_added, self._opset < 11
        if results := _inferred.get(key):
            self.adopt(node, situation, results)
            return
        before = self.particulars
        self._learn_outputs(node, schema, is_added)
        if self.particulars == before and (results := self.results(node, situation)):
            if len(_inferred) >= _MOST_REMEMBERED:
                _inferred.clear()
            _inferred[key] = results

    def note_reader(self, node: NodeProto) -> None:
        if not node.name and (first := next(filter(None, node.input), "")):
            self.unnamed_readers[node.op_type, first] += 1
        if node.op_type in ("BatchNormalization", "Conv") and node.input and node.output:
            first = node.input[0]
            if source := first if node.op_type == "Conv" else self._convolved.get(first):
                self._convolved[node.output[0]] = source

    def _learn_outputs(self, node: NodeProto, schema: defs.OpSchema | None, is_added: bool) -> None:
        found = self._infer(node, schema) if schema else {}
        if schema and (newer := _counting_from_back(node, schema)):
            old, found = found, self._infer(node, newer)
            if self._opset < 11:
                self._doubt([name for name in found if found[name] != old.get(name)])
        if node.op_type not in KEEPS_SYMBOLS:
            found = {name: _without_symbols(type) for name, type in found.items()}
        if self._is_misinferred(node, found):
            self._doubt(list(found))
            found = {name: loosened(type) for name, type in found.items()}
        inputs = list(filter(None, node.input))
        fixed = all((dims := self.dims(name)) is not None and None not in dims for name in inputs)
        origin = origin_of(
            node, [self.origin(name) for name in inputs], self._mark(node), sizes_are_fixed=fixed
        )
        naturals = list(map(self._is_natural, inputs))
        if not node.domain and keeps_naturals(node, naturals):
            origin = origin._replace(is_natural=True)
        for name in filter(None, node.output):
            self.learn(name, found.get(name))
            self._values[name] = self._values[name].with_origin(origin)
        if schema and not schema.domain and len(node.output) == 1 and (name := node.output[0]):
            tensor = self._fold(node, schema)
            if tensor is not None:
                is_folded = is_added or self._is_routinely_folded(node)
                origin = origin._replace(is_folded=is_folded)
                self._values[name] = KnownValue.constant(tensor, origin)
            elif node.input and self.items(name) and (items := self._follow(node)):
                self._values[name] = self._values[name].with_items(items)

    def _is_natural(self, name: str) -> bool:
        value = self.constant(name) if self.type_name(name) == "tensor(int64)" else None
        return self.origin(name).is_natural if value is None else bool((value >= 0).all())

    def _mark(self, node: NodeProto) -> str | None:
        if node.op_type == "Conv" and len(node.input) > 1:
            return "a convolution of one axis" if len(self.dims(node.input[1]) or ()) == 3 else None
        return "a value and its own convolution" if self._is_short_cut(node) else None

    def _is_short_cut(self, node: NodeProto) -> bool:
        if node.op_type != "Add":
            return False
        names = node.input[:]
        return any(self._convolved.get(name) in names for name in names)

    def _is_routinely_folded(self, node: NodeProto) -> bool:
        if node.op_type in ("Constant", "Shape", "Size"):
            return True
        names = list(filter(None, node.input[: 1 if node.op_type in RESHAPING else None]))
        types = {self.type_name(name) or "" for name in names}
        are_folded = all(self.origin(name).is_folded for name in names)
        return are_folded and is_routinely_folded(node.op_type, types)

    def _doubt(self, names: Sequence[str]) -> None:
        self.misinferred.update(names)
        self.particulars += len(names)

    @contextmanager
    def restored_on_error(self, names: Sequence[str]) -> Iterator[None]:
        """For an attempt to compute these values by other nodes."""
        before = {name: self._value(name) for name in names}
        try:
            yield
        except Exception:
            self._values.update(before)
            raise

    def _follow(self, node: NodeProto) -> Sizes | None:
        if node.op_type == "Shape":
            return self._measured_sizes(node)
        return follow(node, [self.items(name) for name in node.input])

    def _named(self, type: TypeProto) -> tuple[str, ...]:
        """A symbol for each of its open sizes."""
        pairs = zip(dims_of(type) or (), type.tensor_type.shape.dim, strict=True)
        return tuple(dim.dim_param or self._new_symbol() for size, dim in pairs if size is None)

    def _new_symbol(self) -> str:
        return f"#{next(self._symbols)}"

    def _value(self, name: str) -> KnownValue:
        return self._values.get(name) or (self._outer._value(name) if self._outer else _NOTHING)

    def _infer(self, node: NodeProto, schema: defs.OpSchema) -> Mapping[str, TypeProto]:
        names = list(filter(None, node.input))
        types = {name: type for name in names if self.type_name(name) and (type := self.type(name))}
        if len(types) < len(set(names)):
            return {}
        if node.op_type == "STFT" and len(dims := self.dims(names[0]) or ()) == 2:
            types[names[0]] = tensor_type(types[names[0]], [*dims, 1])  # as torch exports it
        values = ((name, self._value(name)) for name in names)
        data = {name: v.tensor for name, v in values if v.tensor and v.facts.content != WEIGHTS}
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
        is_weights = [self._value(name).facts.content == WEIGHTS for name in node.input]
        pairs = zip(node.input, is_weights, strict=True)
        constants = [None if is_left_out else self.constant(name) for name, is_left_out in pairs]
        shapes = [self.dims(name) or () for name in node.input]
        try:
            return after is not None and test(Inferred(attrs, constants, shapes, after))
        except (LookupError, TypeError, ValueError):  # the node is not valid
            return True

    def _fold(self, node: NodeProto, schema: defs.OpSchema) -> TensorProto | None:
        if node.op_type == "Constant":
            return literal(node)
        if (
            node.op_type == "Identity"
            and node.input
            and (same := self._value(node.input[0]).tensor)
        ):
            return same
        dims = self.dims(node.output[0])
        if dims is None or None in dims or math.prod(filter(None, dims)) > MAX_CONSTANT_ITEMS:
            return None
        if node.op_type in ("Shape", "Size"):
            value = self._measure(node)
        elif node.op_type in FOLDABLE and (type := self.type(node.output[0])):
            needed = node.input[: 1 if node.op_type in (*RESHAPING, "CastLike") else None]
            if not all(map(self.is_constant, filter(None, needed))):
                return None
            inputs, sizes = list(map(self.constant, node.input)), [size or 0 for size in dims]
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


@lru_cache(maxsize=1024)
def _declared_type(encoded: bytes) -> ValueType | None:
    type = ValueType.of(shapeless(TypeProto.FromString(encoded)))
    return type if type.name else None


def _sole_tensor(node: NodeProto) -> TensorProto | None:
    """Of a Constant in its usual form."""
    if node.domain or len(node.attribute) != 1 or len(node.output) != 1 or not node.output[0]:
        return None
    attribute = node.attribute[0]
    return attribute.t if attribute.name == "value" and attribute.type == attribute.TENSOR else None
