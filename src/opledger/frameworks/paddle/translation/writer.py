"""Writes the variables and nodes of a ProgramDesc in the terms of one release."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import as_attr
from opledger.analysis.program import Attr, Block, Node, Tensor
from opledger.analysis.target import Target
from opledger.domain.signatures import Signature
from opledger.frameworks.paddle.formats.model import FLOATS, PROGRAM
from opledger.frameworks.paddle.formats.programdesc import ARRAY, DENSE, DTYPE_CODES, SCOPES
from opledger.frameworks.paddle.formats.programdesc_builder import ProgramDescBuilder
from opledger.frameworks.paddle.translation.values import Kind, PirValue

ValuesByPort = Mapping[str, PirValue | Sequence[PirValue]]
_LARGEST_FLOAT32 = 3.4028234663852886e38


class ProgramWriter:
    """New variables and nodes go into `block`. No new variable gets a name that is `reserved`."""

    def __init__(self, release: Target, reserved: set[str]) -> None:
        self.release = release
        self.builder = ProgramDescBuilder()
        self.block = self.builder.root
        self.written: list[Node] = []
        """Every node so far, in any block."""
        self._reserved = reserved
        self._count = 0
        self._defaults: dict[str, dict[str, Attr]] = {}

    def signature(self, op: str) -> Signature:
        signature = self.release.signature(op, PROGRAM)
        if signature is None:
            raise CannotRewrite(f"it needs {op}, which the ProgramDesc of {self.release} lacks")
        return signature

    @contextmanager
    def inside(self, block: Block) -> Iterator[None]:
        outer, self.block = self.block, block
        try:
            yield
        finally:
            self.block = outer

    def variable(self, like: Tensor, kind: Kind = "tensor") -> PirValue:
        """A new variable with the dtype and shape of `like`."""
        tensor = like._replace(name=self._fresh_name())
        self.builder.variable(self.block, tensor, ARRAY if kind == "array" else DENSE)
        return PirValue(tensor, self.block, kind)

    def scopes(self) -> PirValue:
        """The variable in which an operator keeps the variables of its block."""
        tensor = Tensor(self._fresh_name())
        self.builder.variable(self.block, tensor, SCOPES)
        return PirValue(tensor, self.block)

    def _fresh_name(self) -> str:
        self._count += 1
        while f"tmp_{self._count}" in self._reserved:
            self._count += 1
        return f"tmp_{self._count}"

    def node(self, op: str, inputs: ValuesByPort, outputs: ValuesByPort, **attrs: Any) -> Node:
        """Add a node. An attribute is an `Attr`, or a plain value of the type that it declares.

        Every other attribute is written with its default, which only Paddle itself fills in.
        """
        signature = self.signature(op)
        if op not in self._defaults:
            self._defaults[op] = {
                attr.name: as_attr(attr.default)
                for attr in signature.attrs
                if attr.default and attr.default.value is not None and not attr.extra
            }
        typed = dict(self._defaults[op])
        for name, value in attrs.items():
            declared = signature.attr(name)
            if declared is None:
                raise CannotRewrite(f"it needs {op}.{name}, which {self.release} lacks")
            typed[name] = value if isinstance(value, Attr) else Attr(declared.type, value)
        return self.raw_node(op, inputs, outputs, typed)

    def raw_node(
        self, op: str, inputs: ValuesByPort, outputs: ValuesByPort, attrs: Mapping[str, Attr]
    ) -> Node:
        self.written.append(
            self.builder.node(self.block, op, _names(inputs), _names(outputs), attrs)
        )
        return self.written[-1]

    def call(self, op: str, inputs: ValuesByPort, like: Tensor, **attrs: Any) -> PirValue:
        """Add a node whose one output, `Out`, has the dtype and shape of `like`."""
        result = self.variable(like)
        self.node(op, inputs, {"Out": result}, **attrs)
        return result

    def assign(self, source: PirValue, destination: PirValue) -> None:
        self.node("assign", {"X": source}, {"Out": destination})

    def copy(self, source: PirValue) -> PirValue:
        return self.call("assign", {"X": source}, source.tensor)

    def fill(self, number: float, like: Tensor, inputs: ValuesByPort | None = None) -> PirValue:
        """A tensor full of one number. `inputs` give its shape, or the number, at run time."""
        if like.dtype in FLOATS:
            text = repr(float(number))
        else:
            text = str(int(bool(number) if like.dtype == "bool" else number))
        # `value` is only a float32, and the text keeps every digit.
        nearest = max(min(number, _LARGEST_FLOAT32), -_LARGEST_FLOAT32)
        return self.call(
            "fill_constant",
            inputs or {},
            like,
            shape=like.shape,
            dtype=dtype_code(like.dtype),
            value=float(nearest if math.isfinite(number) else number),
            str_value=text,
        )

    def literal(self, numbers: Sequence[Any], like: Tensor) -> PirValue:
        """A tensor of these numbers, which have the Python type that suits its dtype."""
        attrs = {"shape": like.shape, "dtype": dtype_code(like.dtype), "values": tuple(numbers)}
        return self.call("assign_value", {}, like, **attrs)

    def cast(self, value: PirValue, dtype: str | None) -> PirValue:
        """The value itself if it has that dtype."""
        if value.tensor.dtype == dtype:
            return value
        codes = {"in_dtype": dtype_code(value.tensor.dtype), "out_dtype": dtype_code(dtype)}
        return self.call("cast", {"X": value}, value.tensor._replace(dtype=dtype), **codes)

    def shape(self, value: PirValue) -> PirValue:
        return self.call("shape", {"Input": value}, Tensor("", "int32", (value.tensor.rank or 0,)))

    def item(self, vector: PirValue, index: int) -> PirValue:
        bounds = {"axes": (0,), "starts": (index,), "ends": (index + 1,), "infer_flags": (1,)}
        return self.call("slice", {"Input": vector}, vector.tensor._replace(shape=(1,)), **bounds)


def dtype_code(dtype: str | None) -> int:
    if dtype not in DTYPE_CODES:
        raise CannotRewrite(f"a ProgramDesc has no dtype like {dtype or 'that of its tensors'}")
    return DTYPE_CODES[dtype]


def _names(ports: ValuesByPort) -> dict[str, list[str]]:
    return {
        port: [
            each.tensor.name for each in (given.members if isinstance(given, PirValue) else given)
        ]
        for port, given in ports.items()
    }
