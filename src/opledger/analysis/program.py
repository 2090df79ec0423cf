"""A saved model in memory, in terms that no framework owns. Weights are no part of it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

Ports = dict[str | int, list[str]]
"""Tensor names by port. Ports are all named or all numbered; an unconnected one is empty."""

MAX_NESTING = 64


class Attr(NamedTuple):
    """An attribute as saved: a value type such as `int32[]`, and a plain value or a tuple.

    The value is None where it is not known, as for a tensor that stands in for a number.
    """

    type: str
    value: Any


class Tensor(NamedTuple):
    """None where the file does not say. A dimension of unknown size is -1."""

    name: str
    dtype: str | None = None
    shape: tuple[int, ...] | None = None

    @property
    def rank(self) -> int | None:
        return None if self.shape is None else len(self.shape)


@dataclass(eq=False, slots=True)
class Node:
    """One use of an operator. `id` is unique in its program, and `raw` is the reader's own."""

    id: str
    op: str
    dialect: str
    block: "Block" = field(repr=False)
    attrs: dict[str, Attr] = field(default_factory=dict, repr=False)
    inputs: Ports = field(default_factory=dict, repr=False)
    outputs: Ports = field(default_factory=dict, repr=False)
    blocks: tuple["Block", ...] = field(default=(), repr=False)
    overwrites: tuple[str, ...] = field(default=(), repr=False)
    """Tensors that it changes in place, though they are not among its outputs."""
    raw: Any = field(default=None, repr=False)
    edited: bool = field(default=False, repr=False)

    def reads(self) -> list[str]:
        """The names of its input tensors."""
        return [name for names in self.inputs.values() for name in names]

    def writes(self) -> list[str]:
        """The names of its output tensors, and of those that it overwrites in place."""
        return [*(name for names in self.outputs.values() for name in names), *self.overwrites]


@dataclass(eq=False, slots=True)
class Block:
    """Nodes in the order that they run. They also see the tensors of enclosing blocks."""

    parent: "Block | None" = None
    nodes: list[Node] = field(default_factory=list)
    tensors: dict[str, Tensor] = field(default_factory=dict)
    arguments: tuple[str, ...] = ()
    """Tensors that the node which owns the block hands to it."""
    repeats: bool = False
    raw: Any = None

    def tensor(self, name: str) -> Tensor:
        block: Block | None = self
        while block is not None:
            if name in block.tensors:
                return block.tensors[name]
            block = block.parent
        return Tensor(name)

    def walk(self) -> Iterator["Block"]:
        """This block and every block within it."""
        waiting = [self]
        while waiting:
            block = waiting.pop()
            yield block
            waiting += reversed([inner for node in block.nodes for inner in node.blocks])


class Program(ABC):
    """What a framework's reader returns."""

    format: str
    """The format in words, such as `PIR version 4`."""
    root: Block
    has_unknowns = False
    """Whether it was migrated with `--allow-unknown`, which its stamp would otherwise hide."""

    @abstractmethod
    def outputs(self) -> Mapping[str, str]:
        """The tensor behind each of the model's outputs, by the name that users know."""

    def constant(self, node: Node) -> Any:
        """The number or flat tuple that `node` always produces, or None."""
        return None

    def nodes(self) -> Iterator[Node]:
        for block in self.root.walk():
            yield from block.nodes
