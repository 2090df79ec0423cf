"""Finds the nodes that a piece of work cannot tell apart, so that it is done once for them all.

The work sees a node, and the neighbours that it asks the graph for. Another node is alike if the
same questions lead to nodes with the same forms and tensors, wired in the same way.
"""

from collections.abc import Callable, Hashable, Sequence
from typing import Generic, Literal, TypeVar

from opledger.analysis.graph import OperatorGraph
from opledger.analysis.program import Node
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.formats.packed import PackedNode, pack

T = TypeVar("T")
Question = Literal["preceding", "pending"] | frozenset[str]
"""A node's neighbours on one side, or whether it is reached from these operators."""
Questions = tuple[tuple[Question, int], ...]
"""Each is about the node that was met at that position."""

_MOST_NODES = 32
_MOST_WAYS = 4
"""Of asking about one kind of node. Within these limits, looking costs less than the work."""


Description = tuple[int, Sequence[str]]
"""A number that nodes share if they differ only in their tensors' names, and those names."""


class WatchedGraph:
    """Passes questions on to the graph, and keeps a list of them. It also describes nodes."""

    def __init__(self, program: PaddleProgram, graph: OperatorGraph) -> None:
        self.program, self.graph = program, graph
        self.asked: dict[tuple[Question, Node], None] = {}
        self._weights, self._outputs = program.persistables(), set(program.outputs().values())

    def __contains__(self, node: object) -> bool:
        return node in self.graph

    def preceding(self, node: Node) -> list[Node]:
        self.asked["preceding", node] = None
        return self.graph.preceding(node)

    def pending(self, node: Node) -> list[Node]:
        self.asked["pending", node] = None
        return self.graph.pending(node)

    def written_once(self, tensor: str) -> bool:
        return self.graph.written_once(tensor)

    def is_reached_from(self, ops: frozenset[str], node: Node) -> bool:
        if node in self.graph:
            self.asked[ops, node] = None
        return self.graph.is_reached_from(ops, node)

    def answer(self, question: Question, node: Node) -> list[Node]:
        """Without noting the question. For "yes" it gives the node itself."""
        if isinstance(question, frozenset):
            return [node] if self.graph.is_reached_from(question, node) else []
        return self.graph.preceding(node) if question == "preceding" else self.graph.pending(node)

    def describe(self, node: Node) -> Description:
        if not isinstance(node, PackedNode) or not node.form or self.program.redeclarations:
            return self._describe(node)
        if node.kind is None or node.edited:
            node.kind, _ = self._describe(node)
        return node.kind, node.names

    def _describe(self, node: Node) -> Description:
        form, names = pack(node)
        block, once = node.block, self.graph.written_once
        key = [form.key, block, node.blocks, node.edited, self.program.misspells_nan(node)]
        for name in names:
            key += block.tensor(name)[1:], name in self._weights, name in self._outputs, once(name)
        if len(set(names)) < len(names) or node.overwrites:
            key += _pattern([*names, *node.overwrites])
        kinds = self.program.kinds
        return kinds.setdefault(tuple(key), len(kinds)), names


class SharedWork(Generic[T]):
    """Remembers the results of some work, by what the work saw."""

    def __init__(self, graph: WatchedGraph) -> None:
        self._graph = graph
        self._known: dict[Hashable, dict[Questions, dict[Hashable, tuple[T, list[str]]]]] = {}

    def result(
        self, node: Node, work: Callable[[Node], T], given: Hashable = None
    ) -> tuple[T, dict[str, str] | None]:
        """The work's result for this node, or for one that is alike and had the same `given`.

        In the second case it comes with this node's name for each tensor that the work saw.
        The work may edit the node, but no other.
        """
        own = self._graph.describe(node)
        ways = self._known.setdefault((own[0], given), {})
        for questions, results in ways.items():
            seen, names = self._surroundings(node, own, questions)
            if seen in results:
                result, theirs = results[seen]
                return result, dict(zip(theirs, names, strict=True))
        self._graph.asked.clear()
        redeclared = self._graph.program.redeclarations
        result = work(node)
        asked = self._questions(node)
        if asked is None or redeclared != self._graph.program.redeclarations:
            return result, None
        if asked in ways or len(ways) < _MOST_WAYS:
            seen, names = self._surroundings(node, own, asked)
            ways.setdefault(asked, {})[seen] = result, names
        return result, None

    def _questions(self, node: Node) -> Questions | None:
        """None if they are too many, or one is about a node that no earlier answer named."""
        positions, questions = {node: 0}, []
        for question, subject in self._graph.asked:
            if subject not in positions or len(positions) > _MOST_NODES:
                return None
            questions.append((question, positions[subject]))
            for other in self._graph.answer(question, subject):
                positions.setdefault(other, len(positions))
        return tuple(questions) if len(positions) <= _MOST_NODES else None

    def _surroundings(
        self, node: Node, own: Description, questions: Questions
    ) -> tuple[Hashable, list[str]]:
        """What the questions show of this node's neighbours, and the tensors met on the way."""
        if not questions:
            return (), [*own[1]]
        nodes, names = [node], [*own[1]]
        seen: list[Hashable] = []
        for question, position in questions:
            if position >= len(nodes):
                return None, names
            others = self._graph.answer(question, nodes[position])
            if len(nodes) > _MOST_NODES or len(others) > _MOST_NODES:
                return None, names
            for other in others:
                if other not in nodes:
                    nodes.append(other)
                    kind, more = self._graph.describe(other)
                    seen.append(kind)
                    names += more
            seen.append(tuple(map(nodes.index, others)))
        return (*seen, _pattern(names)), names


def _pattern(names: Sequence[str]) -> tuple[int, ...]:
    """Which of the names are the same."""
    first: dict[str, int] = {}
    return tuple([first.setdefault(name, len(first)) for name in names])
