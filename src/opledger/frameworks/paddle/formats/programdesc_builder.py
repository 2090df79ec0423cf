"""Builds a ProgramDesc from nothing."""

from collections.abc import Mapping, Sequence
from typing import Any

from opledger.analysis.program import Attr, Block, Node, Tensor
from opledger.analysis.target import Target
from opledger.frameworks.paddle.formats.model import PROGRAM
from opledger.frameworks.paddle.formats.programdesc import (
    ARRAY,
    DENSE,
    DTYPE_CODES,
    FEED,
    FETCH,
    ProgramDesc,
    write_stamps,
)
from opledger.frameworks.paddle.formats.programdesc_ops import encode_op
from opledger.frameworks.paddle.formats.schema import SCHEMA

NamesByPort = Mapping[str, Sequence[str]]


class ProgramDescBuilder:
    """Collects blocks, variables and nodes, which stay editable until `build`.

    It checks nothing against a release's signatures.
    """

    def __init__(self) -> None:
        self.root = Block()
        self._kinds: dict[str, int] = {}
        self._weights: set[str] = set()
        self._inputs: list[str] = []
        self._outputs: list[str] = []

    def variable(self, block: Block, tensor: Tensor, kind: int = DENSE) -> str:
        """Declare a variable, whose name no other in the program may have."""
        block.tensors[tensor.name] = tensor
        self._kinds[tensor.name] = kind
        return tensor.name

    def weight(self, tensor: Tensor) -> str:
        self._weights.add(tensor.name)
        return self.variable(self.root, tensor)

    def input(self, tensor: Tensor) -> str:
        self._inputs.append(tensor.name)
        return self.variable(self.root, tensor)

    def output(self, name: str) -> None:
        """Hand a variable of the outermost block to the caller, under its own name."""
        self._outputs.append(name)

    def node(
        self,
        block: Block,
        op: str,
        inputs: NamesByPort,
        outputs: NamesByPort,
        attrs: Mapping[str, Attr],
    ) -> Node:
        node = _node(block, op, inputs, outputs, attrs)
        block.nodes.append(node)
        return node

    def block(self, parent: Block) -> Block:
        """An empty block, which is saved once it is among a node's `blocks`."""
        return Block(parent)

    def rename(self, names: Mapping[str, str]) -> None:
        """Rename variables of the outermost block that are not inputs, outputs or weights."""
        for old, new in names.items():
            self.variable(
                self.root, self.root.tensors.pop(old)._replace(name=new), self._kinds[old]
            )
        for node in (node for block in self.root.walk() for node in block.nodes):
            for variables in (*node.inputs.values(), *node.outputs.values()):
                variables[:] = [names.get(name, name) for name in variables]

    def build(self, what: str = "the built program", release: Target | None = None) -> ProgramDesc:
        """The program, as saved by `release`. Each node gets the id that it has there."""
        program = SCHEMA.new("Program")
        if release:
            write_stamps(program, release, {})
        indices = {block: index for index, block in enumerate(self.root.walk())}
        for block, index in indices.items():
            parent = indices[block.parent] if block.parent else -1
            saved = program.blocks.add(index=index, parent=parent)
            for tensor in block.tensors.values():
                self._declare(saved, tensor)
            nodes = block.nodes if block.parent else self._with_feeds_and_fetches()
            for position, node in enumerate(nodes):
                node.id = f"{index}.{position}"
                if node.blocks:
                    node.attrs["sub_block"] = Attr("block", indices[node.blocks[0]])
                saved.ops.append(encode_op(node))
        for name, kind in (("feed", FEED), ("fetch", FETCH)):
            program.blocks[0].variables.add(name=name, type={"kind": kind}, persistable=True)
        return ProgramDesc(program.SerializeToString(), what)

    def _declare(self, block: Any, tensor: Tensor) -> None:
        variable = block.variables.add(name=tensor.name, persistable=tensor.name in self._weights)
        variable.type.kind = kind = self._kinds[tensor.name]
        if kind in (DENSE, ARRAY):
            dense = variable.type.dense if kind == DENSE else variable.type.array
            dense.tensor.dtype = DTYPE_CODES[tensor.dtype or "float32"]
            dense.tensor.shape.extend(tensor.shape or ())

    def _with_feeds_and_fetches(self) -> list[Node]:
        def transfer(op: str, source: str, result: str, column: int) -> Node:
            attrs = {"col": Attr("int32", column)}
            return _node(self.root, op, {"X": [source]}, {"Out": [result]}, attrs)

        return [
            *(transfer("feed", "feed", name, at) for at, name in enumerate(self._inputs)),
            *self.root.nodes,
            *(transfer("fetch", name, "fetch", at) for at, name in enumerate(self._outputs)),
        ]


def _node(
    block: Block, op: str, inputs: NamesByPort, outputs: NamesByPort, attrs: Mapping[str, Attr]
) -> Node:
    node = Node("", op, PROGRAM, block, dict(attrs))
    node.inputs = {port: list(names) for port, names in inputs.items()}
    node.outputs = {port: list(names) for port, names in outputs.items()}
    return node
