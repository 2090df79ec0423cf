"""Attribute values that keep their exact type through JSON."""

import base64
import json
import math
import struct
from collections.abc import Callable
from typing import Any, Literal, Protocol, TypeGuard, get_args

from pydantic import ConfigDict, Field, ValidationError, field_serializer, model_validator

from opledger.domain.base import MAX_TEXT, Model, abridged, explain
from opledger.domain.errors import InvalidInput

ValueType = Literal[
    "bool", "int32", "int64", "float32", "float64", "string", "scalar",
    "bool[]", "int32[]", "int64[]", "float32[]", "float64[]", "string[]", "scalar[]",
    "dtype", "place", "int_array", "complex", "bytes",
    "tensor", "graph", "block", "tensor[]", "graph[]", "block[]",
    "none", "unknown",
]  # fmt: skip

VALUE_TYPES: tuple[ValueType, ...] = get_args(ValueType)

MAX_ITEMS = 65_536
_NON_FINITE = ("nan", "inf", "-inf")


class Value(Model):
    """A typed value. `none` is a value; `unknown` stands for one that could not be read.

    Where there is no default at all, Python's None takes the place of a Value.
    """

    model_config = ConfigDict(json_schema_mode_override="validation")

    type: ValueType
    value: Any = Field(
        default=None,
        description='Non-finite floats are "nan", "inf" and "-inf"; complex is [real, imaginary]; '
        "bytes are base64; a scalar holds a typed value; tensors, graphs and blocks are labels.",
    )

    @model_validator(mode="after")
    def _canonical(self) -> "Value":
        object.__setattr__(self, "value", _coerce(self.type, self.value))  # the model is frozen
        return self

    @field_serializer("value")
    def _serialise(self, value: Any) -> Any:
        return _jsonable(value)

    @classmethod
    def of(cls, value: object, type: str | None = None) -> "Value":
        """Tag a Python value. Without `type`, bare numbers are int64 and float64."""
        if type is None and (simple := _SIMPLE.get(value.__class__)):
            return simple_value(simple, value)
        if isinstance(value, Value) and type in (None, value.type):
            return value
        if is_array(value):
            items = value.tolist()
            type = type or f"{value.dtype}{'[]' if isinstance(items, list) else ''}"
            value = items
        return _validated(type or _infer(value), value)

    def to_python(self) -> Any:
        """The plain value. A float32 is the shortest decimal that rounds to it."""
        return _plain(self.value)

    def as_json(self) -> dict[str, Any]:
        return {"type": self.type, "value": _jsonable(self.value)}

    def matches(self, other: object) -> bool:
        """Whether `other`, plain or typed, is this value at this value's precision."""
        plain = other.to_python() if isinstance(other, Value) else other
        if self.type == "scalar":  # each keeps a precision of its own
            return bool(self.value.matches(plain))
        if self.type == "scalar[]" and isinstance(plain, list | tuple):
            return len(plain) == len(self.value) and all(map(Value.matches, self.value, plain))
        try:
            return self.type != "unknown" and Value.of(plain, self.type) == self
        except InvalidInput:
            return False

    def __eq__(self, other: object) -> bool:
        # By repr, so that NaN equals itself and 0.0 differs from -0.0.
        return (
            isinstance(other, Value)
            and self.type == other.type
            and repr(self.value) == repr(other.value)
        )

    def __hash__(self) -> int:
        return hash((self.type, repr(self.value)))

    def __str__(self) -> str:
        return self.type if self.value is None else _display(self.value)


class _Array(Protocol):
    dtype: object

    def tolist(self) -> Any: ...


def is_array(value: object) -> TypeGuard[_Array]:
    """Whether it is a NumPy array or number, without importing NumPy. `np.float32` is neither."""
    return hasattr(value, "dtype") and hasattr(value, "tolist") and not isinstance(value, type)


def _validated(type: str, value: object) -> Value:
    try:
        return Value.model_validate({"type": type, "value": value})
    except ValidationError as error:
        raise InvalidInput(f"bad value: {explain(error)}") from None


def simple_value(type: str, value: object) -> Value:
    """As `Value(type=type, value=value)`, twice as fast for a number, a string or a bool."""
    try:
        state = {"type": type, "value": _SIMPLE_CONVERTERS[type](value)}
    except (KeyError, TypeError, ValueError, OverflowError):
        return _validated(type, value)
    made, put = object.__new__(Value), object.__setattr__
    put(made, "__dict__", state)
    put(made, "__pydantic_fields_set__", {"type", "value"})
    put(made, "__pydantic_extra__", None)
    put(made, "__pydantic_private__", None)
    return made


def stored_form(value: Value) -> dict[str, Any]:
    """The value as an event holds it. Raises ValueError for one that was made unvalidated."""
    return {"type": value.type, "value": _jsonable(_coerce(value.type, value.value))}


def fits(value: object, type: str) -> bool:
    """Whether a plain or typed value can be given that type, as 1 can be a float32."""
    try:
        return bool(Value.of(value.to_python() if isinstance(value, Value) else value, type))
    except InvalidInput:
        return False


def round_float32(number: float) -> float:
    """The float32 nearest to `number`, exactly. Raises OverflowError beyond its range."""
    rounded: float = struct.unpack("<f", struct.pack("<f", number))[0]
    return rounded


def family(type: str) -> str:
    """A type without its width: int32[] and int64[] are both int[]."""
    return "int[]" if type == "int_array" else type.replace("32", "").replace("64", "")


def _infer(value: object) -> str:
    for python_type, name in _INFERRED:
        if isinstance(value, python_type):
            return name
    if not isinstance(value, list | tuple):
        raise InvalidInput(f"{abridged(value)} cannot be an attribute value")
    if any(isinstance(item, list | tuple) for item in value):
        raise InvalidInput(f"{abridged(value)}: lists cannot be nested")
    kinds = {_infer(item) for item in value}
    if kinds == {"int64", "float64"}:
        return "float64[]"
    if len(kinds) != 1:
        raise InvalidInput(
            f"the type of {abridged(value)} is ambiguous",
            'Name it, as in NAME:int32[]=[] or Value.of([], "int32[]").',
        )
    return f"{kinds.pop()}[]"


_INFERRED = (
    (bool, "bool"), (int, "int64"), (float, "float64"), (str, "string"),
    (type(None), "none"), (complex, "complex"), (bytes, "bytes"),
)  # fmt: skip
_SIMPLE: dict[type, str] = dict(_INFERRED)


def _coerce(type: str, value: Any) -> Any:
    try:
        if convert := _CONVERTERS.get(type):
            return convert(value)
        convert = _CONVERTERS["int64" if type == "int_array" else type.removesuffix("[]")]
        if not isinstance(value, list | tuple):
            raise TypeError
        if len(value) > MAX_ITEMS:
            raise ValueError(f"a list holds at most {MAX_ITEMS} items")
        return tuple(map(convert, value))
    except TypeError:
        raise ValueError(f"{abridged(value)} is not of type {type}") from None
    except OverflowError:
        raise ValueError(f"{abridged(value)} does not fit in {type}") from None


def _bool(value: Any) -> bool:
    if not isinstance(value, bool):
        raise TypeError
    return value


def _integer(bits: int) -> Callable[[Any], int]:
    limit = 1 << (bits - 1)

    def convert(value: Any) -> int:
        if isinstance(value, bool) or not isinstance(value, int):
            raise TypeError
        if not -limit <= value < limit:
            raise OverflowError
        return int(value)

    return convert


def _float64(value: Any) -> float:
    if isinstance(value, float) or (isinstance(value, str) and value in _NON_FINITE):
        return float(value)
    if isinstance(value, bool) or not isinstance(value, int):
        raise TypeError
    if float(value) != value:
        raise OverflowError
    return float(value)


def _float32(value: Any) -> float:
    exact = round_float32(_float64(value))
    for digits in range(1, 10):
        short = float(f"{exact:.{digits}g}")
        if abs(short) < _FLOAT32_OVERFLOW and round_float32(short) == exact:
            return short
    return exact


_FLOAT32_OVERFLOW = 2.0**128 - 2.0**103


def _string(value: Any) -> str:
    if not isinstance(value, str):
        raise TypeError
    if len(value) > MAX_TEXT:
        raise ValueError(f"a string holds at most {MAX_TEXT} characters")
    value.encode()  # a lone surrogate raises UnicodeEncodeError, which is a ValueError
    return str(value)


def _label(value: Any) -> str | None:
    return None if value is None else _string(value)


def _complex(value: Any) -> complex:
    if isinstance(value, list | tuple) and len(value) == 2:
        return complex(*map(_float64, value))
    return value if isinstance(value, complex) else complex(_float64(value))


def _bytes(value: Any) -> bytes:
    data = value if isinstance(value, bytes) else base64.b64decode(_string(value), validate=True)
    if len(data) > MAX_TEXT // 2:
        raise ValueError(f"a bytes value holds at most {MAX_TEXT // 2} bytes")
    return data


def _scalar(value: Any) -> Value:
    if isinstance(value, dict):
        if value.keys() != {"type", "value"} or value["type"] not in _SCALAR_TYPES:
            raise TypeError
        return Value.model_validate(value)
    if isinstance(value, bool | int | float | complex) or value in _NON_FINITE:
        return Value.model_validate(
            {"type": "float64" if isinstance(value, str) else _infer(value), "value": value}
        )
    if not isinstance(value, Value) or value.type not in _SCALAR_TYPES:
        raise TypeError
    return value


_SCALAR_TYPES = ("bool", "int32", "int64", "float32", "float64", "complex")


def _nothing(value: Any) -> None:
    if value is not None:
        raise TypeError


_CONVERTERS: dict[str, Callable[[Any], Any]] = {
    "bool": _bool, "int32": _integer(32), "int64": _integer(64),
    "float32": _float32, "float64": _float64, "complex": _complex, "scalar": _scalar,
    "string": _string, "dtype": _string, "place": _string, "bytes": _bytes,
    "tensor": _label, "graph": _label, "block": _label, "none": _nothing, "unknown": _nothing,
}  # fmt: skip
_SIMPLE_CONVERTERS = {type: _CONVERTERS[type] for type in (*_SCALAR_TYPES, "string")}


def _jsonable(value: Any) -> Any:
    if isinstance(value, float):
        return value if math.isfinite(value) else repr(value)
    if isinstance(value, tuple):
        return [_jsonable(item) for item in value]
    if isinstance(value, complex):
        return _jsonable((value.real, value.imag))
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    return value.as_json() if isinstance(value, Value) else value


def _plain(value: Any) -> Any:
    if isinstance(value, tuple):
        return [_plain(item) for item in value]
    return value.to_python() if isinstance(value, Value) else value


def _display(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_display, value))}]"
    return json.dumps(value, ensure_ascii=False) if isinstance(value, bool | str) else str(value)


UNKNOWN = Value.model_construct(type="unknown", value=None)
