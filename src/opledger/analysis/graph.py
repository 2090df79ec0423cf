"""Which operator feeds which. Nothing here recurses along a chain of operators."""

import heapq
from collections import ChainMap
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Protocol

from opledger.analysis.program import Block, Node, Program
from opledger.domain.errors import InvalidInput, NotFound

Writers = MutableMapping[str, tuple[Node, ...]]


class Neighbours(Protocol):
    """All that a rule may ask of the graph. See OperatorGraph."""

    def __contains__(self, node: object) -> bool: ...
    def preceding(self, node: Node) -> list[Node]: ...
    def pending(self, node: Node) -> list[Node]: ...
    def written_once(self, tensor: str) -> bool: ...
    def is_reached_from(self, ops: frozenset[str], node: Node) -> bool: ...


class OperatorGraph:
    """An edge runs from the node that last wrote a tensor to each node that reads it.

    A node that owns blocks comes after the nodes inside them, since its results are theirs.
    What one turn of a loop hands to the next counts as downstream, but is not an edge.
    """

    def __init__(self, nodes: Iterable[Node] = ()) -> None:
        self._by_id: dict[str, Node] = {}
        self._preceding: dict[Node, tuple[Node, ...]] = {}
        self._pending: dict[Node, list[Node]] = {}
        self._carried: dict[Node, list[Node]] = {}
        self._outputs: dict[str, Node] = {}
        self._reach: dict[Node, int] | None = None
        self._reached_from: dict[frozenset[str], set[Node]] = {}
        self._written_once: dict[str, bool] = {}
        for node in nodes:
            self.add(node)

    @classmethod
    def of(cls, program: Program) -> "OperatorGraph":
        """Connect each node of the program to the latest writers of what it reads."""
        graph = cls()
        writers: Writers = {}
        graph._add_block(program.root, writers)
        for label, tensor in program.outputs().items():
            for writer in writers.get(tensor, ()):
                graph.mark_output(label, writer)
        return graph

    def add(self, node: Node) -> None:
        """Add a node, whose id must be new."""
        if node.id in self._by_id:
            raise InvalidInput(f"the graph already has a node {node.id}")
        self._by_id[node.id] = node
        self._preceding[node], self._pending[node] = (), []
        self._reach, self._reached_from = None, {}

    def connect(self, before: Node, after: Node) -> None:
        """Record that `after` depends on `before`."""
        self._require(before, after)
        if before not in self._preceding[after]:
            self._preceding[after] += (before,)
            self._pending[before].append(after)
        self._reach, self._reached_from = None, {}

    def mark_output(self, label: str, node: Node) -> None:
        """Record that the node produces the model's output `label`."""
        self._require(node)
        self._outputs[label] = node
        self._reach = None

    def __contains__(self, node: object) -> bool:
        return node in self._pending

    def __iter__(self) -> Iterator[Node]:
        return iter(self._pending)

    def __len__(self) -> int:
        return len(self._pending)

    def operators(self) -> list[Node]:
        """Every node, in the order in which they were added."""
        return list(self._pending)

    def node(self, id: str) -> Node:
        """The node with that id. Raises NotFound if there is none."""
        if id not in self._by_id:
            raise NotFound(f"the graph has no node {id}")
        return self._by_id[id]

    def outputs(self) -> dict[str, Node]:
        """The node that produces each of the model's outputs."""
        return dict(self._outputs)

    def preceding(self, node: Node) -> list[Node]:
        """The nodes whose results it reads."""
        self._require(node)
        return list(self._preceding[node])

    def pending(self, node: Node) -> list[Node]:
        """The nodes that read its results."""
        self._require(node)
        return list(self._pending[node])

    def written_once(self, tensor: str) -> bool:
        """Whether the tensor is written exactly once."""
        return self._written_once.get(tensor, False)

    def topological_order(self) -> list[Node]:
        """Ties keep the program's order, so a tensor is read before it is overwritten."""
        nodes = self.operators()
        position = {node: index for index, node in enumerate(nodes)}
        waits_for = {node: len(before) for node, before in self._preceding.items()}
        ready = [position[node] for node in nodes if not waits_for[node]]
        order = []
        while ready:
            order.append(nodes[heapq.heappop(ready)])
            for after in self._pending[order[-1]]:
                waits_for[after] -= 1
                if not waits_for[after]:
                    heapq.heappush(ready, position[after])
        if len(order) < len(nodes):
            stuck = next(node for node in nodes if waits_for[node])
            raise InvalidInput(f"the graph has a cycle at or before {stuck.op} ({stuck.id})")
        return order

    def downstream(self, node: Node) -> list[Node]:
        """Every other node that its results can affect, in the program's order."""
        self._require(node)
        seen = self._affected_by([node])
        return [other for other in self if other in seen and other is not node]

    def is_reached_from(self, ops: frozenset[str], node: Node) -> bool:
        """Whether the node is one of these operators, or downstream of one."""
        if ops not in self._reached_from:
            self._reached_from[ops] = self._affected_by([each for each in self if each.op in ops])
        return node in self._reached_from[ops]

    def _affected_by(self, nodes: list[Node]) -> set[Node]:
        seen, waiting = set(nodes), nodes
        while waiting:
            current = waiting.pop()
            for after in (*self._pending[current], *self._carried.get(current, ())):
                if after not in seen:
                    seen.add(after)
                    waiting.append(after)
        return seen

    def outputs_reached(self, nodes: Iterable[Node]) -> list[str]:
        """The model's outputs that these nodes can affect. The first call visits every node."""
        if self._reach is None:
            self._reach = self._trace_outputs()
        reached = 0
        for node in nodes:
            self._require(node)
            reached |= self._reach[node]
        return [label for bit, label in enumerate(self._outputs) if reached >> bit & 1]

    def _trace_outputs(self) -> dict[Node, int]:
        reach = dict.fromkeys(self, 0)
        for bit, node in enumerate(self._outputs.values()):
            reach[node] |= 1 << bit
        for node in reversed(self.topological_order()):
            for after in self._pending[node]:
                reach[node] |= reach[after]
        return reach

    def _require(self, *nodes: Node) -> None:
        for node in nodes:
            if node not in self._pending:
                raise NotFound(f"{node!r} is not in the graph")

    def _add_block(self, block: Block, writers: Writers) -> None:
        once = self._written_once
        for node in block.nodes:
            sources = [writer for name in node.reads() for writer in writers.get(name, ())]
            written = node.writes()
            for name in written:
                once[name] = name not in once
            operands = tuple(sources)
            for inner in node.blocks:
                own: Writers = dict.fromkeys(inner.arguments, operands)
                scope = ChainMap(own, writers)
                self._add_block(inner, scope)
                # The block may not run at all, and then the earlier value stands.
                escaping = [name for name in own if name not in inner.tensors]
                sources += [last for last in inner.nodes if not self._pending[last]]
                for name in escaping:
                    sources += (*scope[name], *writers.get(name, ()))
                written += escaping
                if inner.repeats:
                    self._carry(inner, scope, escaping)
            self.add(node)
            self._preceding[node] = preceding = tuple(dict.fromkeys(sources))
            for source in preceding:
                self._pending[source].append(node)
            for name in written:
                writers[name] = (node,)

    def _carry(self, loop: Block, writers: Writers, escaping: list[str]) -> None:
        carried = {name: writers[name] for name in escaping}
        carried.update(dict.fromkeys(loop.arguments, tuple(loop.nodes[-1:])))
        for block in loop.walk():
            for reader in block.nodes:
                for name in reader.reads():
                    for writer in carried.get(name, ()):
                        self._carried.setdefault(writer, []).append(reader)
                if block is loop:
                    for name in reader.writes():
                        carried.pop(name, None)
