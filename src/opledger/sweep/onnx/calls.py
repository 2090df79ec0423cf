"""Small graphs written as nested calls, for whichever opset has what they need."""

import zlib
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from opledger.frameworks.onnx.inference.constants import Array


@dataclass(frozen=True, eq=False)
class CaseTensor:
    """An input of the model, or one of its weights."""

    value: Array
    is_constant: bool = False

    def holding(self, value: Any) -> "CaseTensor":
        return replace(self, value=np.asarray(value))

    def astype(self, dtype: Any) -> "CaseTensor":
        """Similar values of another type. Numbers that were not 0 stay so, and can divide."""
        value, kind = self.value, np.dtype(dtype).kind
        if kind == "b":
            return self.holding(value > 0)
        if kind == "O":
            return self.holding(value.astype(str).astype(object))
        if kind in "iu" and value.dtype.kind == "f":
            value = np.sign(value) * np.ceil(np.abs(value) * 2)
        elif kind in "iu" and {value.dtype, np.dtype(dtype)} == {np.dtype("i1"), np.dtype("u1")}:
            value = value.astype(int) + (128 if kind == "u" else -128)
        return self.holding(np.asarray(np.abs(value) if kind == "u" else value).astype(dtype))


@dataclass(frozen=True, eq=False)
class Call:
    """A node. Each of `named` is an attribute or an input, as the operator's version has it."""

    op: str
    inputs: tuple["Argument", ...] = ()
    named: dict[str, Any] = field(default_factory=dict)
    outputs: int = 1
    domain: str = ""
    subject: str | None = None
    """In a pattern, the operator that marks it best, if that is not the last."""
    subject_index: int = -1
    """Which of the nodes with that operator."""

    def __getitem__(self, index: int) -> "CallOutput":
        return CallOutput(self, index)

    def about(self, subject: str, index: int = -1) -> "Call":
        return replace(self, subject=subject, subject_index=index)

    def but(self, **named: Any) -> "Call":
        return replace(self, named=self.named | named)


@dataclass(frozen=True, eq=False)
class CallOutput:
    call: Call
    index: int


Argument = CaseTensor | Call | CallOutput | None
Shape = tuple[int, ...]


def op(name: str, /, *inputs: Argument, outputs: int = 1, **named: Any) -> Call:
    """`name` may begin with a domain, as in `com.microsoft.Gelu`."""
    domain, _, name = name.rpartition(".")
    return Call(name, inputs, named, outputs, domain)


def _random(shape: Shape, salt: object) -> np.random.RandomState:
    """The same numbers for the same arguments, so that a new case leaves the others as they are."""
    return np.random.RandomState(zlib.crc32(repr((shape, salt)).encode()))


def data(*shape: int, salt: object = 0) -> CaseTensor:
    return CaseTensor(np.asarray(_random(shape, salt).standard_normal(shape), np.float32))


def between(low: float, high: float, *shape: int, salt: object = 0) -> CaseTensor:
    return CaseTensor(np.asarray(_random(shape, salt).uniform(low, high, shape), np.float32))


def integers(
    low: int, high: int, *shape: int, dtype: str = "int64", salt: object = 0
) -> CaseTensor:
    return CaseTensor(np.asarray(_random(shape, salt).randint(low, high, shape), dtype))


def weight(*shape: int, salt: object = 0) -> CaseTensor:
    return constant(data(*shape, salt=("weight", salt)).value / np.float32(2))


def given(value: Any, dtype: Any = None) -> CaseTensor:
    """Python's floats become float32, and its integers int64."""
    if isinstance(value, CaseTensor):
        return replace(value, is_constant=False)
    array = np.asarray(value, dtype)
    if dtype is None and not isinstance(value, np.ndarray):
        array = array.astype({"f": "float32", "i": "int64", "b": "bool"}[array.dtype.kind])
    return CaseTensor(array)


def constant(value: Any, dtype: Any = None) -> CaseTensor:
    return replace(given(value, dtype), is_constant=True)
