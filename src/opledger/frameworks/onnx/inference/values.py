"""What is known of one value, in a form that is quick to compare and free of its name."""

import math
from functools import lru_cache
from typing import NamedTuple

from onnx import TensorProto, TypeProto, helper

from opledger.frameworks.onnx.formats.protos import Dims, dims_of, type_name
from opledger.frameworks.onnx.inference.origins import ValueOrigin
from opledger.frameworks.onnx.inference.sizes import Sizes

WEIGHTS = b"weights"
"""The content of a constant whose numbers seldom decide anything, and so are not compared."""

_FLOATS = {TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16, TensorProto.BFLOAT16}
_MOST_PARAMETERS = 8
"""A Resize has a scale for each axis. More floats than this are weights."""
_SYMBOL = ""


class ValueType(NamedTuple):
    name: str | None
    element: int
    dims: Dims | None
    other: bytes | None
    """The encoded type, if it is not a tensor's."""

    @classmethod
    def of(cls, type: TypeProto) -> "ValueType":
        other = None if type.HasField("tensor_type") else type.SerializeToString()
        return cls(type_name(type), type.tensor_type.elem_type, dims_of(type), other)

    @property
    def knowledge(self) -> int:
        if not self.name:
            return 0
        return 1 if self.dims is None else 2 + len(self.dims) - self.dims.count(None)


class Facts(NamedTuple):
    """Equal for values that differ only in their names, their symbols and their weights."""

    type: ValueType | None = None
    content: bytes | None = None
    """Of a constant."""
    items: Sizes | None = None
    """Of a shape that is computed, with an empty string for each symbol."""
    origin: ValueOrigin = ValueOrigin()


class KnownValue(NamedTuple):
    facts: Facts = Facts()
    symbols: tuple[str, ...] = ()
    """One for each open size, and then those of the items."""
    tensor: TensorProto | None = None
    """A constant, or its stub."""

    @classmethod
    def constant(cls, tensor: TensorProto, origin: ValueOrigin) -> "KnownValue":
        type = _type_of(tensor.data_type, tuple(tensor.dims))
        symbols = (_SYMBOL,) * (type.dims or ()).count(None)  # only in a damaged model
        return cls(Facts(type, _content(tensor), None, origin), symbols, tensor)

    @property
    def dims(self) -> Dims | None:
        return self.facts.type.dims if self.facts.type else None

    @property
    def sizes(self) -> Sizes | None:
        dims, symbols = self.dims, iter(self.symbols)
        return dims and tuple(next(symbols) or None if size is None else size for size in dims)

    @property
    def items(self) -> Sizes | None:
        items, symbols = self.facts.items, iter(self.symbols[self._open_sizes :])
        return items and tuple(next(symbols) if item == _SYMBOL else item for item in items)

    @property
    def type(self) -> TypeProto | None:
        """Shared, so it must not be changed."""
        return self.facts.type and _as_proto(self.facts.type, self.sizes)

    def with_type(self, type: ValueType | None, symbols: tuple[str, ...]) -> "KnownValue":
        facts = self.facts._replace(type=type)
        return KnownValue(facts, symbols + self.symbols[self._open_sizes :], self.tensor)

    def with_items(self, items: Sizes) -> "KnownValue":
        masked = tuple(_SYMBOL if isinstance(item, str) else item for item in items)
        symbols = (*self.symbols[: self._open_sizes], *(i for i in items if isinstance(i, str)))
        return KnownValue(self.facts._replace(items=masked), symbols, self.tensor)

    def with_origin(self, origin: ValueOrigin) -> "KnownValue":
        return KnownValue(self.facts._replace(origin=origin), self.symbols, self.tensor)

    @property
    def _open_sizes(self) -> int:
        return (self.dims or ()).count(None)


@lru_cache(maxsize=1024)
def _type_of(element: int, dims: tuple[int, ...]) -> ValueType:
    return ValueType.of(helper.make_tensor_type_proto(element, dims))


@lru_cache(maxsize=1024)
def _as_proto(type: ValueType, sizes: Sizes | None) -> TypeProto:
    if type.other is None:
        return helper.make_tensor_type_proto(type.element, sizes)
    return TypeProto.FromString(type.other)


def _content(tensor: TensorProto) -> bytes:
    if tensor.data_location == TensorProto.EXTERNAL:
        return WEIGHTS
    if tensor.data_type in _FLOATS and math.prod(tensor.dims) > _MOST_PARAMETERS:
        return WEIGHTS
    if raw := tensor.raw_data:
        return b"=" + raw
    nameless = TensorProto()
    nameless.CopyFrom(tensor)
    nameless.ClearField("name")
    return nameless.SerializeToString()
