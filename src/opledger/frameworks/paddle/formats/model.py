"""What Paddle's two formats have in common."""

import math
from abc import abstractmethod
from collections.abc import Hashable, Mapping
from functools import cached_property
from typing import Any

from opledger.analysis.program import Block, Node, Program, Tensor
from opledger.analysis.target import Target
from opledger.domain.values import round_float32

PROGRAM, PIR = "program", "pir"
UNKNOWNS_KEY = "opledger_allow_unknown"
"""Stamped on a file that `has_unknowns`. Paddle ignores it."""
FLOATS = ("float16", "bfloat16", "float32", "float64")
_LONGEST_FILLED = 8


class PaddleProgram(Program):
    """Parsed from `data`, which stays as it was read however the nodes are edited."""

    dialect: str
    release: str | None = None
    """The release that saved it, if the file says."""
    stamps: Mapping[str, int] | None = None
    """The version of each operator in the release that saved it, if the file says."""
    redeclarations = 0
    """How often a tensor was given another shape."""

    def __init__(self, data: bytes, what: str) -> None:
        self.data = data
        self.what = what
        self.kinds: dict[Hashable, int] = {}
        """A number for each kind of node that has been told apart."""

    def copy(self) -> "PaddleProgram":
        return type(self)(self.data, self.what)

    def outputs(self) -> Mapping[str, str]:
        return self._outputs

    @cached_property
    def _outputs(self) -> dict[str, str]:
        return {
            str(node.attrs["name"].value) if "name" in node.attrs else tensor: tensor
            for node in self.root.nodes
            if node.op in ("fetch", "builtin.shadow_output")
            for tensor in node.reads()
        }

    def persistables(self) -> set[str]:
        """The names of its weights, where the format has them."""
        return set()

    def misspells_nan(self, node: Node) -> bool:
        """Whether a saved attribute has the spelling that Paddle writes and cannot read."""
        return False

    @abstractmethod
    def inputs(self) -> list[Tensor]:
        """What the caller feeds, in order and under the names that the Predictor uses."""

    @abstractmethod
    def new_tensor(self, block: Block, dtype: str | None, shape: tuple[int, ...] | None) -> Tensor:
        """A temporary. It is never persistable, since that would shift every weight."""

    @abstractmethod
    def stamp(self, target: Target) -> str:
        """Mark it as saved by `target`, and say in words what that meant."""

    @abstractmethod
    def serialise(self) -> bytes:
        """The file, with every edit. What was not edited is kept, unknown fields included."""


def names_of(op: str, dialect: str) -> tuple[str, ...]:
    """An operator's name; for PIR's in-place `op_`, also the `op` whose kernel it runs."""
    return (op, op[:-1]) if dialect == PIR and op.endswith("_") else (op,)


def plain(node: Node, name: str) -> Any:
    attr = node.attrs.get(name)
    return None if attr is None else attr.value


def as_dtype(values: tuple[Any, ...], dtype: str | None, shape: tuple[int, ...] | None) -> Any:
    """A constant as its tensor holds it: one number if there is one and no more, else a tuple."""
    if not all(isinstance(value, int | float) for value in values):
        return None
    try:
        if dtype == "float32":
            values = tuple(map(round_float32, values))
        elif dtype not in FLOATS:
            values = tuple(map(bool if dtype == "bool" else int, values))
    except (ValueError, OverflowError):
        return None
    return values[0] if len(values) == 1 and shape in ((), (1,)) else values


def filled_with(value: Any, dtype: str | None, shape: tuple[int, ...] | None) -> Any:
    """As `as_dtype`, for one number or a short vector that repeats it. Otherwise None."""
    if shape is None or len(shape) > 1 or not 0 < math.prod(shape) <= _LONGEST_FILLED:
        return None
    return as_dtype((value,) * math.prod(shape), dtype, shape)
