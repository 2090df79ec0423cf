"""One node as a rule sees it, and the evaluation of a rule's conditions there."""

import math
import operator
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from opledger.analysis.graph import Neighbours
from opledger.analysis.program import Attr, Node, Program, Tensor
from opledger.analysis.target import Target
from opledger.domain.rules import Condition, Rule
from opledger.domain.values import Value, round_float32

Side = Literal["inputs", "outputs"]
Answer = bool | None
"""None is "cannot tell"."""
MALFORMED = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)
"""What a test or rewrite raises on a node whose attributes or shapes are not of the usual kind."""


@dataclass
class NodeView:
    """A node, with the defaults and port names that its signatures supply.

    A port is a name or a position. Names go through `aliases`, and case does not matter.
    """

    node: Node
    program: Program
    graph: Neighbours
    sources: Sequence[Target]
    """Releases whose signatures describe the saved node, the best first."""
    target: Target
    aliases: Mapping[str, str] = field(default_factory=dict)
    tests: Mapping[str, Callable[["NodeView"], Answer]] = field(default_factory=dict)

    def at(self, node: Node) -> "NodeView":
        """The same view of another node, without this one's aliases."""
        return NodeView(node, self.program, self.graph, self.sources, self.target, tests=self.tests)

    def under(self, rule: Rule) -> "NodeView":
        return replace(self, aliases=rule.aliases.get(self.node.dialect, {}))

    def has_attr(self, name: str) -> bool:
        return self.aliases.get(name, name) in self.node.attrs

    def typed_attr(self, name: str) -> Attr | None:
        """The attribute as saved, else its default."""
        name = self.aliases.get(name, name)
        if name in self.node.attrs:
            return self.node.attrs[name]
        for release in (*self.sources, self.target):
            signature = release.signature(self.node.op, self.node.dialect)
            declared = signature.attr(name) if signature else None
            if declared and declared.default:
                return as_attr(declared.default)
        return None

    def attr(self, name: str, default: Any = None) -> Any:
        """The plain value of `typed_attr`. A list is a tuple."""
        attr = self.typed_attr(name)
        return default if attr is None else attr.value

    def port(self, side: Side, port: str | int) -> str | int | None:
        """The key that the node uses, or would use, for this port."""
        ports = getattr(self.node, side)
        port = self.aliases.get(port, port) if isinstance(port, str) else port
        numbered = any(isinstance(key, int) for key in (*self.node.inputs, *self.node.outputs))
        if port in ports or (numbered and isinstance(port, int)):
            return port
        for release in (*self.sources, self.target):
            signature = release.signature(self.node.op, self.node.dialect)
            for index, declared in enumerate(getattr(signature, side, ())):
                if port == index or str(port).lower() == declared.name.lower():
                    return index if numbered else str(declared.name)
        return None if numbered or isinstance(port, int) else port

    def tensors(self, side: Side, port: str | int) -> list[Tensor]:
        names = getattr(self.node, side).get(self.port(side, port), ())
        return [self.node.block.tensor(name) for name in names]

    def input(self, port: str | int = 0) -> Tensor | None:
        return next(iter(self.tensors("inputs", port)), None)

    def output(self, port: str | int = 0) -> Tensor | None:
        return next(iter(self.tensors("outputs", port)), None)

    def producer(self, tensor: Tensor) -> Node | None:
        """The node that last wrote one of this node's inputs."""
        before = self.graph.preceding(self.node) if self.node in self.graph else []
        return next((node for node in reversed(before) if tensor.name in node.writes()), None)

    def consumers(self, tensor: Tensor) -> list[Node]:
        """The nodes that read one of this node's outputs, or hand it out of a block."""
        after = self.graph.pending(self.node) if self.node in self.graph else []
        return [node for node in after if node.blocks or tensor.name in node.reads()]

    def is_model_output(self, tensor: Tensor) -> bool:
        return tensor.name in self.program.outputs().values()

    def is_used(self, tensor: Tensor) -> bool:
        return bool(self.consumers(tensor)) or self.is_model_output(tensor)

    def constant(self, port: str | int) -> Any:
        """The number or flat tuple that an input always holds, or None."""
        tensors = self.tensors("inputs", port)
        if len(tensors) != 1 or not self.graph.written_once(tensors[0].name):
            return None
        producer = self.producer(tensors[0])
        return self.program.constant(producer) if producer else None

    def meets(self, rule: Rule) -> Answer:
        """Whether the rule applies to this node."""
        view = self.under(rule)
        exempt = view.holds(rule.unless) if rule.unless else False
        return _all((view.holds(rule.when), _not(exempt)))

    def holds(self, conditions: Iterable[Condition]) -> Answer:
        return _all(map(self._holds, conditions))

    def _holds(self, condition: Condition) -> Answer:
        if condition.all_of:
            return self.holds(condition.all_of)
        if condition.any_of:
            return _not(_all(_not(self._holds(option)) for option in condition.any_of))
        if condition.negate:
            return _not(self._holds(condition.negate))
        if condition.test:
            try:
                return self.tests[condition.test](self) if condition.test in self.tests else None
            except MALFORMED:
                return None
        saved, subject = self._subject(condition)
        if condition.present not in (None, saved):
            return False
        return compare_all(subject, condition)

    def _subject(self, condition: Condition) -> tuple[bool, Attr | None]:
        """Whether the node has the thing asked about, and the aspect of it to compare."""
        if condition.attr:
            return self.has_attr(condition.attr), aspect(self.typed_attr(condition.attr), condition)
        side: Side = "inputs" if condition.output is None else "outputs"
        port = condition.input if condition.output is None else condition.output
        assert port is not None
        tensors = self.tensors(side, port)
        if condition.of == "length":
            return bool(tensors), Attr("int64", len(tensors))
        if not tensors:
            return False, None
        if condition.of != "value":
            return True, Attr(condition.of, getattr(tensors[0], condition.of))
        wanted = side == "inputs" and condition.comparisons()
        return True, Attr(tensors[0].dtype or "", self.constant(port) if wanted else None)


def aspect(attr: Attr | None, condition: Condition) -> Attr | None:
    """What the condition compares of an attribute: its value, or its length."""
    if attr and condition.of == "length" and attr.value is not None:
        return Attr("int64", len(_items(attr.value)))
    return attr


def compare_all(subject: Attr | None, condition: Condition) -> Answer:
    return _all(_compare(subject, *comparison) for comparison in condition.comparisons())


def as_attr(value: Value) -> Attr:
    """A ledger's value as a file would hold it."""
    plain = value.to_python()
    return Attr(value.type, _at_precision(plain, value.type))


def same_value(attr: Attr, other: Any) -> bool:
    """Whether `other` is the attribute's value, at the attribute's precision. NaN is itself."""
    ours, theirs = _items(_at_precision(attr.value, attr.type)), _items(other)
    return len(ours) == len(theirs) and all(
        left == right or (left != left and right != right)
        for left, right in zip(ours, _at_precision(theirs, attr.type), strict=True)
    )


def _at_precision(value: Any, type: str) -> Any:
    if isinstance(value, list | tuple):
        return tuple(_at_precision(item, type) for item in value)
    if value in ("nan", "inf", "-inf") and not type.startswith("string"):
        return float(value)
    if isinstance(value, float) and type.startswith("float32"):
        try:
            return round_float32(value)
        except OverflowError:
            return math.copysign(math.inf, value)
    return value


def _items(value: Any) -> tuple[Any, ...]:
    return tuple(value) if isinstance(value, list | tuple) else (value,)


def _compare(subject: Attr | None, comparison: str, operand: Any) -> Answer:
    if subject is None:
        return False
    if subject.value is None:
        return None
    if comparison in ("eq", "ne"):
        return same_value(subject, operand) == (comparison == "eq")
    if comparison in ("one_of", "none_of"):
        return any(same_value(subject, option) for option in operand) == (comparison == "one_of")
    items = _items(_at_precision(subject.value, subject.type))
    if not all(isinstance(item, int | float) for item in items):
        return None
    bound = _at_precision(operand, subject.type)
    return any(getattr(operator, comparison)(item, bound) for item in items)


def _not(answer: Answer) -> Answer:
    return None if answer is None else not answer


def _all(answers: Iterable[Answer]) -> Answer:
    result: Answer = True
    for answer in answers:
        if answer is False:
            return False
        if answer is None:
            result = None
    return result
