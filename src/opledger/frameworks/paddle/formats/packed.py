"""Nodes that share all but their tensors' names, so that a large program stays small in memory."""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain, islice
from typing import Any

from opledger.analysis.program import Attr, Block, Node, Ports

PortSizes = tuple[tuple[str | int, int], ...]
"""Each port, and how many tensors it has."""


class NodeForm:
    """A node without its tensors' names. Those are listed apart: the inputs', then the outputs'."""

    def __init__(
        self, op: str, dialect: str, attrs: dict[str, Attr], inputs: PortSizes, outputs: PortSizes
    ) -> None:
        self.op, self.dialect, self.attrs = op, dialect, attrs
        self.inputs, self.outputs = inputs, outputs
        self.reads = sum([size for _, size in inputs])

    @cached_property
    def key(self) -> str:
        """Equal for equal forms. The attributes themselves would take 0.0 for -0.0."""
        return repr((self.op, self.attrs, self.inputs, self.outputs))

    @cached_property
    def blocks(self) -> list[int]:
        """The indices of the blocks that its attributes name."""
        lists = [attr.value for attr in self.attrs.values() if attr.type == "block[]"]
        single = [attr.value for attr in self.attrs.values() if attr.type == "block"]
        return [*single, *chain(*lists)]

    def unpack(self, names: Sequence[str]) -> tuple[dict[str, Attr], Ports, Ports]:
        """The attributes, inputs and outputs of a node with these tensors."""
        left = iter(names)
        inputs = {port: list(islice(left, size)) for port, size in self.inputs}
        outputs = {port: list(islice(left, size)) for port, size in self.outputs}
        return dict(self.attrs), inputs, outputs


def _unpacked(index: int) -> Any:
    def read(node: "PackedNode") -> Any:
        return node.unpack()[index]

    def write(node: "PackedNode", value: Any) -> None:
        node.unpack()[index] = value

    return property(read, write)


class PackedNode(Node):
    """A node that gets its own attributes and ports when they are first asked for."""

    __slots__ = ("_own", "form", "kind", "names")
    attrs, inputs, outputs = _unpacked(0), _unpacked(1), _unpacked(2)

    def __init__(
        self, id: str, block: Block, form: NodeForm, names: tuple[str, ...], raw: Any = None
    ) -> None:
        self.id, self.op, self.dialect, self.block = id, form.op, form.dialect, block
        self.form: NodeForm | None = form
        """None once it is unpacked, since it may then be edited."""
        self.kind: int | None = None
        """Its number in its program's `kinds`, once known. It holds while the node is packed."""
        self.names, self.raw = names, raw
        self.blocks, self.overwrites, self.edited = (), (), False

    def unpack(self) -> list[Any]:
        if self.form is not None:
            self._own, self.form = list(self.form.unpack(self.names)), None
        return self._own

    def reads(self) -> list[str]:
        return [*self.names[: self.form.reads]] if self.form else super().reads()

    def writes(self) -> list[str]:
        return [*self.names[self.form.reads :]] if self.form else super().writes()


def pack(node: Node) -> tuple[NodeForm, tuple[str, ...]]:
    """The node's form and its tensors' names, as they are now."""
    if isinstance(node, PackedNode) and node.form and node.op == node.form.op:
        return node.form, node.names
    sides = node.inputs, node.outputs
    inputs, outputs = (tuple([(port, len(each[port])) for port in each]) for each in sides)
    names = [name for side in sides for names in side.values() for name in names]
    return NodeForm(node.op, node.dialect, dict(node.attrs), inputs, outputs), tuple(names)
