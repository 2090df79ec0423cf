"""A node's inputs and attributes, by the names that its schema gives them."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, NamedTuple

from onnx import NodeProto, defs

from opledger.domain.coverage import UNDETERMINED, Setting
from opledger.frameworks.onnx.formats.protos import Dims, Schema, plain
from opledger.frameworks.onnx.inference.constants import Array
from opledger.frameworks.onnx.inference.origins import ValueOrigin
from opledger.frameworks.onnx.inference.scope import Scope

OPEN = Setting.literal(UNDETERMINED)
_ARITY = defs.OpSchema.FormalParameterOption
_INDEX_TYPES = {"tensor(int32)", "tensor(int64)"}


class Formal(NamedTuple):
    """An input or an output of a schema."""

    name: str
    type_parameter: str
    types: frozenset[str] = frozenset()
    """Empty if they are not known."""
    is_optional: bool = True
    is_variadic: bool = False

    @property
    def is_index(self) -> bool:
        return bool(self.types) and self.types <= _INDEX_TYPES


class Definition(NamedTuple):
    """What is needed of a schema, read once: its bindings copy everything on each access."""

    inputs: tuple[Formal, ...] = ()
    outputs: tuple[Formal, ...] = ()
    attributes: frozenset[str] = frozenset()
    defaults: tuple[tuple[str, Any], ...] = ()

    def input(self, position: int) -> Formal:
        return _formal_at(self.inputs, position)

    def output(self, position: int) -> Formal:
        return _formal_at(self.outputs, position)


def _formal_at(formals: tuple[Formal, ...], position: int) -> Formal:
    if position < len(formals):
        return formals[position]
    if formals and formals[-1].is_variadic:
        return formals[-1]
    return Formal(f"#{position}", f"#{position}")


def definition_of(schema: Schema | None) -> Definition:
    return _definition(schema.name, schema.since_version, schema.domain) if schema else Definition()


@cache
def _definition(op: str, version: int, domain: str) -> Definition:
    schema: Schema = defs.get_schema(op, version, domain)

    def formal(each: Any) -> Formal:
        arity = (each.option == _ARITY.Optional, each.option == _ARITY.Variadic)
        return Formal(each.name, each.type_str, frozenset(each.types), *arity)

    defaults = ((name, each.default_value) for name, each in sorted(schema.attributes.items()))
    return Definition(
        tuple(map(formal, schema.inputs)),
        tuple(map(formal, schema.outputs)),
        frozenset(schema.attributes),
        tuple((name, plain(default)) for name, default in defaults if default.type),
    )


@dataclass(frozen=True)
class Operand:
    """One input that a node is given."""

    formal: Formal
    name: str
    scope: Scope

    @cached_property
    def dims(self) -> Dims | None:
        return self.scope.dims(self.name)

    @cached_property
    def value(self) -> Array | None:
        """None unless it is a small constant."""
        return self.scope.constant(self.name)

    @property
    def origin(self) -> ValueOrigin:
        return self.scope.origin(self.name)

    @property
    def rank(self) -> int | None:
        return None if self.dims is None else len(self.dims)

    @cached_property
    def type(self) -> str:
        name = self.scope.type_name(self.name) or UNDETERMINED
        return name[len("tensor(") : -1] if name.startswith("tensor(") else name


class Arguments:
    """What a node is given. A parameter is an attribute in some versions, an input in others."""

    def __init__(self, node: NodeProto, scope: Scope, schema: Schema | None) -> None:
        self.node = node
        self.definition = definition_of(schema)
        self.operands = [
            Operand(self.definition.input(position), name, scope)
            for position, name in enumerate(node.input)
            if name
        ]
        self.defaults = dict(self.definition.defaults)
        self.given = {attribute.name: plain(attribute) for attribute in node.attribute}
        self.attrs = self.defaults | self.given

    def operand(self, name: str) -> Operand | None:
        return next((each for each in self.operands if each.formal.name == name), None)

    def dims(self, position: int = 0) -> Dims | None:
        return self.operands[position].dims if position < len(self.operands) else None

    def numbers(self, name: str) -> list[Any] | None:
        """A parameter's values: empty if it is left out, None if they are computed."""
        if operand := self.operand(name):
            return None if operand.value is None else operand.value.ravel().tolist()
        value = self.attrs.get(name, [])
        return value if isinstance(value, list) else [value]
