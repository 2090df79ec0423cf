"""Turns calls into a model of one opset, and names the settings of its nodes."""

import hashlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from onnx import (
    GraphProto,
    ModelProto,
    NodeProto,
    TensorProto,
    defs,
    helper,
    numpy_helper,
    shape_inference,
)

from opledger.domain.coverage import NodeSettings
from opledger.frameworks.onnx.extra import dialect_of
from opledger.frameworks.onnx.formats.protos import Schema, declared_sizes, type_name
from opledger.frameworks.onnx.inference.constants import Array
from opledger.frameworks.onnx.inference.scope import Scope
from opledger.frameworks.onnx.settings import SOURCE, THREE_AXES, settings_of
from opledger.frameworks.onnx.settings.operands import definition_of
from opledger.sweep.onnx.calls import Argument, Call, CallOutput, CaseTensor, constant, data, op

_FIRST_IR_WITH_WEIGHTS = 4
_GATHERED = 32
_FORMER_NAMES = {"K": "k", "constant_value": "value"}
"""Inputs that had another name as attributes."""
_EMPTY_IF_UNUSED = {"roi", "scales"}


class NotInOpset(Exception):
    """A call cannot be written in this opset."""


class Subject(NamedTuple):
    """A node of a case."""

    dialect: str
    op: str
    version: int
    settings: NodeSettings
    computes_fixed_shape: bool = False
    """Whether it makes integers from constants and fixed sizes alone."""


def alone(node: Subject) -> Subject:
    """Without what tells of its neighbours."""
    required, details, _ = node.settings
    own = {name: value for name, value in details.items() if not name.startswith(SOURCE)}
    return node._replace(settings=NodeSettings(required, own))


@dataclass(frozen=True)
class Case:
    model: bytes
    feeds: Mapping[str, Array]
    outputs: Sequence[str]
    opsets: Mapping[str, int]
    """By dialect."""
    ir_version: int
    nodes: Sequence[Subject]
    subject: Subject
    """The node that the case is about. In a pattern, the one on which a fault is recorded."""
    is_pattern: bool = False

    @property
    def digest(self) -> str:
        feeds = (
            repr(a.tolist()).encode() if a.dtype == object else a.tobytes()
            for a in self.feeds.values()
        )
        return hashlib.sha256(b"".join([self.model, *feeds])).hexdigest()[:20]


@cache
def schema_at(domain: str, name: str, opset: int) -> Schema | None:
    """None for an operator that is not the standard's."""
    if not defs.has(name, domain):
        return None
    if not defs.has(name, opset, domain) or (s := defs.get_schema(name, opset, domain)).deprecated:
        raise NotInOpset(name)
    return s


def bound(call: Call, schema: Schema | None) -> Call:
    """The call with its inputs in their places, and only attributes left in `named`."""
    if schema is None:
        return call
    definition = definition_of(schema)
    names = [formal.name for formal in definition.inputs]
    inputs, attributes = list(call.inputs), {}
    for name, value in call.named.items():
        if name in names:
            position = names.index(name)
            inputs += [None] * (position + 1 - len(inputs))
            inputs[position] = value if isinstance(value, CaseTensor | Call) else constant(value)
        elif (name := _FORMER_NAMES.get(name, name)) in definition.attributes and not isinstance(
            value, Call
        ):
            value = value.value.tolist() if isinstance(value, CaseTensor) else value
            attributes[name] = value[0] if name == "k" and isinstance(value, list) else value
        else:
            raise NotInOpset(name)
    for position, formal in enumerate(definition.inputs[: len(inputs)]):
        if inputs[position] is None and formal.name in _EMPTY_IF_UNUSED and not formal.is_optional:
            inputs[position] = constant([], "float32")
    return Call(call.op, tuple(inputs), attributes, call.outputs, call.domain)


def build(
    call: Call,
    opset: int,
    *,
    dynamic: bool = False,
    is_pattern: bool = False,
    named: bool = True,
    all_constant: bool = False,
    spelled_out: bool = False,
    sharing: bool = False,
) -> Case:
    """`opset` is that of the call's domain. Raises NotInOpset.

    `spelled_out` writes default attributes, as exporters do, and gives the result a reader. With
    `sharing`, other operators read the constants first.
    """
    opsets = {"": _opset_beside(call.domain, opset), call.domain: opset}
    builder = _Builder(opsets, dynamic, all_constant, spelled_out)
    others = [
        name for each in _readers_of_constants(call) if sharing for name in builder.emit(each)
    ]
    if sharing and not others:
        raise NotInOpset(call.op)
    results = [*builder.emit(call), *others]
    if not named:
        for node in builder.graph.node:
            node.name = ""
    case = builder.case(results, is_pattern)
    marked = [node for node in case.nodes if node.op == call.subject]
    return replace(case, subject=marked[call.subject_index]) if marked else case


def _readers_of_constants(call: Call) -> Iterator[Call]:
    for each in call.inputs:
        if isinstance(each, CaseTensor) and each.is_constant and (value := each.value).size:
            if value.dtype == np.float32:
                yield op("Mul", data(*[1] * (4 - value.ndim), *value.shape, salt="other"), each)
            elif value.dtype == np.int64 and value.ndim < 2 and abs(value).max() < _GATHERED:
                yield op("Gather", data(1, _GATHERED, 2, 2, salt="other"), each, axis=1)


def _with_defaults(call: Call, schema: Schema | None) -> Call:
    definition = definition_of(schema)
    spelled = {name: value for name, value in definition.defaults if name != "auto_pad"}
    if (axes := len(call.named.get("kernel_shape", ()))) and "auto_pad" not in call.named:
        neutral = {"pads": [0] * 2 * axes, "strides": [1] * axes, "dilations": [1] * axes}
        spelled |= {name: neutral[name] for name in sorted(definition.attributes & neutral.keys())}
    return replace(call, named=spelled | call.named)


def _opset_beside(domain: str, version: int) -> int:
    """The default opset for a model whose operator is of another domain."""
    if domain == "ai.onnx.ml":
        return max(11, next(row[2] for row in helper.VERSION_TABLE if row[3] >= version))
    return 11 if domain == "com.microsoft" else 26


def is_portable(dtype: np.dtype[Any]) -> bool:
    """Whether NumPy itself has the type, so that any runtime's bindings can pass it."""
    return dtype.type.__module__ == "numpy" and dtype.kind in "biufO"


class _Builder:
    def __init__(
        self, opsets: dict[str, int], dynamic: bool, all_constant: bool, spelled_out: bool
    ) -> None:
        self.spelled_out = spelled_out
        self.opsets, self.dynamic, self.all_constant = opsets, dynamic, all_constant
        self.graph = GraphProto(name="case")
        self.feeds: dict[str, Array] = {}
        self._names: dict[CaseTensor | Call, list[str]] = {}

    def emit(self, call: Call) -> list[str]:
        if call not in self._names:
            schema = schema_at(call.domain, call.op, self.opsets.setdefault(call.domain, 1))
            placed = bound(call, schema)
            placed = _with_defaults(placed, schema) if self.spelled_out else placed
            inputs = [self._name(argument, call.op) for argument in placed.inputs]
            self._names[call] = self._add(placed, inputs)
        return self._names[call]

    def _add(self, call: Call, inputs: Sequence[str]) -> list[str]:
        name = f"n{len(self.graph.node)}"
        outputs = [f"{name}_{index}" for index in range(call.outputs)]
        try:
            node = helper.make_node(
                call.op, inputs, outputs, name, None, call.domain or None, **call.named
            )
        except ValueError:  # an empty list, whose type cannot be told
            raise NotInOpset(call.op) from None
        self.graph.node.append(node)
        return outputs

    def _name(self, argument: Argument, reader: str) -> str:
        if argument is None:
            return ""
        if isinstance(argument, CallOutput):
            return self.emit(argument.call)[argument.index]
        if isinstance(argument, Call):
            return self.emit(argument)[0]
        if argument not in self._names:
            self._names[argument] = [self._tensor(argument, reader)]
        return self._names[argument][0]

    def _tensor(self, tensor: CaseTensor, reader: str) -> str:
        value = tensor.value
        if tensor.is_constant or self.all_constant:
            name = f"w{len(self.graph.initializer)}"
            self.graph.initializer.append(numpy_helper.from_array(value, name))
            return name
        element = helper.np_dtype_to_tensor_dtype(value.dtype)
        if not is_portable(value.dtype):
            return self.emit(op("Cast", CaseTensor(value.astype(np.float32)), to=element))[0]
        name = f"x{len(self.feeds)}"
        self.feeds[name] = value
        shape = _dynamic(value, reader) if self.dynamic else value.shape
        self.graph.input.append(helper.make_tensor_value_info(name, element, shape))
        return name

    def case(self, results: list[str], is_pattern: bool) -> Case:
        scope = Scope(self.graph)
        nodes = [self._subject(node, scope) for node in self.graph.node]
        self.dynamic = False  # what reads a result adds no difficulty of its own
        for name in results:
            # Optimisers leave a pattern alone if it ends in an output.
            is_read = self.spelled_out and scope.type_name(name) == "tensor(float)"
            self._expose(self._follow(op("Neg"), [name], scope) if is_read else name, scope)
        imports = [helper.make_opsetid(*pair) for pair in self.opsets.items()]
        ir_version = max(_FIRST_IR_WITH_WEIGHTS, helper.find_min_ir_version_for(imports, True))
        model = helper.make_model(self.graph, opset_imports=imports, ir_version=ir_version)
        _name_open_sizes(model)
        return Case(
            model.SerializeToString(),
            self.feeds,
            [value.name for value in self.graph.output],
            {dialect_of(domain): version for domain, version in self.opsets.items()},
            ir_version,
            nodes,
            nodes[-1],
            is_pattern,
        )

    def _subject(self, node: NodeProto, scope: Scope) -> Subject:
        opset = self.opsets[node.domain]
        schema = schema_at(node.domain, node.op_type, opset)
        scope.infer(node, schema)
        settings = settings_of(node, scope, schema, opset)
        if schema and not all(type_name(scope.type(name)) for name in node.output):
            raise NotInOpset(node.op_type)
        version = schema.since_version if schema else opset
        # Here it would only repeat the rank, and might be taken for the cause in its place.
        details = {name: value for name, value in settings.details.items() if name != THREE_AXES}
        is_static = all(scope.origin(name).is_static for name in filter(None, node.input))
        types = {scope.type_name(name) for name in filter(None, (*node.input, *node.output))}
        return Subject(
            dialect_of(node.domain),
            node.op_type,
            version,
            NodeSettings(settings.required, details),
            computes_fixed_shape=is_static and types == {"tensor(int64)"},
        )

    def _expose(self, name: str, scope: Scope) -> None:
        """Make a result an output, in a form that any runtime can return."""
        type = scope.type(name)
        kind = type.WhichOneof("value") if type else None
        if type is None:
            self.graph.output.add(name=name)
        elif kind == "optional_type":
            self._expose(self._follow(op("OptionalGetElement"), [name], scope), scope)
        elif kind == "sequence_type" and type.sequence_type.elem_type.HasField("tensor_type"):
            last = self._tensor(constant(-1), "")
            self._expose(self._follow(op("SequenceAt"), [name, last], scope), scope)
        elif size := self._measured_size(name, scope):
            flat = self._tensor(data(1, size), "")
            self._expose(self._follow(op("Reshape"), [flat, name], scope), scope)
            for value in self.graph.input[:-1]:  # OpenCV 4 cannot be given an input that it drops
                self._expose(self._follow(op("Identity"), [value.name], scope), scope)
        elif kind == "tensor_type" and self._needs_reader(name, scope):
            if type.tensor_type.elem_type != TensorProto.FLOAT:
                name = self._follow(op("Cast", to=TensorProto.FLOAT), [name], scope)
            if scope.origin(name).is_static:  # as a graph's output, a constant is unusual
                sizes = [size or 1 for size in scope.dims(name) or ()]
                if self.graph.node[0].op_type == "Constant":  # OpenCV 4 misreads other ranks
                    sizes = [1] * (4 - len(sizes)) + sizes
                other = data(*sizes)
                other = other.holding(other.value / np.float32(100))
                name = self._follow(op("Add"), [self._tensor(other, ""), name], scope)
            self.graph.output.add(name=name, type=scope.type(name))
        else:
            self.graph.output.add(name=name, type=type)

    def _measured_size(self, name: str, scope: Scope) -> int:
        """The product of what a Shape gives, if that is fixed. Otherwise 0."""
        sizes = scope.constant(name) if scope.origin(name).op == "Shape" else None
        return 0 if sizes is None or not sizes.size or self.all_constant else int(sizes.prod())

    def _needs_reader(self, name: str, scope: Scope) -> bool:
        type = scope.type(name)
        assert type
        dtype = helper.tensor_dtype_to_np_dtype(type.tensor_type.elem_type)
        is_empty = 0 in (scope.dims(name) or ())
        is_static = scope.origin(name).is_static and not (self.all_constant or is_empty)
        return not is_portable(dtype) or (is_static and dtype.kind != "O")

    def _follow(self, call: Call, inputs: Sequence[str], scope: Scope) -> str:
        (name,) = self._add(call, inputs)
        for value in self.graph.input:
            scope.learn(value.name, value.type)
        for tensor in self.graph.initializer:
            scope.learn(tensor.name, helper.make_tensor_type_proto(tensor.data_type, tensor.dims))
        scope.infer(self.graph.node[-1], schema_at("", call.op, self.opsets[""]))
        return name


def _name_open_sizes(model: ModelProto) -> None:
    """Name an output's open size only where onnx knows it for an input's, as exporters do."""
    open_sizes = [
        (position, axis, dim)
        for position, value in enumerate(model.graph.output)
        for axis, dim in enumerate(declared_sizes(value.type))
        if not dim.HasField("dim_value")
    ]
    if not open_sizes:
        return
    for *_, dim in open_sizes:
        dim.ClearField("dim_param")
    symbols = {dim.dim_param for value in model.graph.input for dim in declared_sizes(value.type)}
    inferred = shape_inference.infer_shapes(model).graph.output
    for position, axis, dim in open_sizes:
        if (symbol := declared_sizes(inferred[position].type)[axis].dim_param) in symbols - {""}:
            dim.dim_param = symbol


def _dynamic(value: Array, reader: str) -> list[int | str]:
    """As exporters leave sizes open: all but the channels or features, and those that are 1."""
    rank = value.ndim
    if rank == 1 and value.dtype == np.int64 and reader not in ("Gather", "Cast", "Unsqueeze"):
        return list(value.shape)  # a shape or the like, whose length is a rank
    has_channels = rank > 3 or any(word in reader for word in ("Conv", "Pool", "Instance", "Batch"))
    kept = None if rank < 2 else 1 if has_channels else rank - 1
    return [
        size
        if axis == kept or size == 0 or (size == 1 and (axis or rank < 2))
        else f"d{axis}_{size}"
        for axis, size in enumerate(value.shape)
    ]
