"""An application's node as the converter sees it: attributes of any Python type, and no ports."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from opledger.analysis.edit import CannotRewrite, NodeEdit
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.node_view import Answer, aspect, compare_all
from opledger.analysis.program import Attr, Block, Node, Program
from opledger.analysis.target import Target
from opledger.domain.errors import InvalidInput
from opledger.domain.rules import Condition, Step
from opledger.domain.values import Value, fits, is_array
from opledger.migrator.attributes import known
from opledger.migrator.registry import OperatorHistory

GIVEN = "given"
"""The type of an Attr that stands for one of the application's values, by its first name."""
MADE = "made"
"""The type of an Attr that holds a plain value which a rule or a default supplied."""
_UNREADABLE = Attr("unknown", None)


class _NoProgram(Program):
    def outputs(self) -> Mapping[str, str]:
        return {}


class _Null:
    """Python's None as a value. To the converter, None itself means "not known"."""

    def __eq__(self, other: object) -> bool:
        return other is None or other is self


_NULL = _Null()
_PROGRAM, _GRAPH, _BLOCK = _NoProgram(), OperatorGraph(), Block()


class Question(NamedTuple):
    """A condition that was put to one of the given values, which is `declared` of some type."""

    name: str
    condition: Condition
    declared: str

    def answer(self, attrs: Mapping[str, Any]) -> Answer:
        subject = aspect(_comparable(attrs[self.name], self.declared), self.condition)
        return compare_all(subject, self.condition)


@dataclass(kw_only=True)
class AttrsEdit(NodeEdit):
    """Moves the given values by name, and records all that it learns about them."""

    needs_every_step = True

    history: OperatorHistory
    given: Mapping[str, Any]
    near: int = 0
    """The version that the node is at."""
    far: int = 0
    """The version that this stage takes it to."""
    examined: set[str] = field(default_factory=set)
    """The given values that it has read."""
    asked: list[Question] = field(default_factory=list)
    """For the given values of which it knows only whether they meet a condition."""
    written: set[str] = field(default_factory=set)
    """The attributes that this stage has set."""

    @classmethod
    def of(cls, op: OperatorHistory, attrs: Mapping[str, Any], target: Target) -> "AttrsEdit":
        node = Node("", op.name, op.dialect, _BLOCK, {name: Attr(GIVEN, name) for name in attrs})
        return cls(node, _PROGRAM, _GRAPH, (), target, history=op, given=attrs)

    def plain(self, name: str) -> Any:
        """The Python value of an attribute that the node has."""
        type, value = self.node.attrs[name]
        if type != GIVEN:
            return value
        self.examined.add(value)
        return self.given[value]

    def put(self, name: str, value: Any) -> None:
        self.node.attrs[name] = Attr(MADE, value)
        self.written.add(name)

    def move(self, name: str, to: str) -> None:
        self.node.attrs[to] = self.node.attrs.pop(name)
        if name in self.written:
            self.written.remove(name)
            self.written.add(to)

    def typed_attr(self, name: str) -> Attr | None:
        name = self.aliases.get(name, name)
        default = self._nearest_default(name)
        declared = default.type if default else ""
        if name in self.node.attrs:
            return _comparable(self.plain(name), declared)
        if default is None:
            return None
        return _comparable(default.to_python(), declared) if known(default) else _UNREADABLE

    def set_op(self, op: str) -> None:
        """The operator's own renames are made from its checkpoints, so they are no edit."""
        if op not in (self.history.names[self.near], self.history.names[self.far]):
            self.node.op = op

    def set_attr(self, name: str, value: Any, type: str | None = None) -> None:
        name = self.aliases.get(name, name)
        if isinstance(value, Attr):
            type, value = value
        elif type is None and (default := known(self._default(name, self.far))):
            # A rule's JSON has no way but text to write NaN or an infinity.
            type = default.type if fits(value, default.type) else None
        try:
            self.put(name, value if type is None else Value.of(value, type).to_python())
        except InvalidInput as error:
            raise CannotRewrite(f"{name}: {error.message}") from None

    def rename_attr(self, name: str, to: str) -> None:
        name, to = self.aliases.get(name, name), self.aliases.get(to, to)
        if name != to:
            if to in self.node.attrs:
                raise CannotRewrite(f"{name} becomes {to}, which is set already")
            self.move(name, to)
            self.written.add(to)

    def _default(self, name: str, version: int) -> Value | None:
        return self.history.attributes.default(name, version)

    def _nearest_default(self, name: str) -> Value | None:
        return self._default(name, self.near) or self._default(name, self.far)

    def _holds(self, condition: Condition) -> Answer:
        if condition.input is not None or condition.output is not None:
            return None
        name = self.aliases.get(condition.attr or "", condition.attr or "")
        attr = self.node.attrs.get(name) if name else None
        if attr is None or attr.type != GIVEN:
            return super()._holds(condition)
        if condition.present is False:
            return False
        default = self._nearest_default(name)
        self.asked.append(Question(attr.value, condition, default.type if default else ""))
        return self.asked[-1].answer(self.given)

    def _apply(self, step: Step) -> bool:
        is_meant = step.dialect in (None, self.node.dialect)
        if is_meant and not can_run(step) and self.holds(step.when) is not False:
            raise CannotRewrite(f"the step {step.do} needs more than a node's attributes")
        return super()._apply(step)

    def _apply_to_attribute(self, step: Step, name: str) -> bool:
        if step.do == "rename_attr":
            return self._rename_step(name, str(step.to))
        if step.do == "drop_attr":
            return self.drop_attr(name) is not None
        if step.do == "map_attr" and self.typed_attr(name) is _UNREADABLE:
            if self.has_attr(name):
                raise CannotRewrite(f"{name} has a value that rules cannot read")
            raise CannotRewrite(f"{name} is not set, and its default is unknown")
        return super()._apply_to_attribute(step, name)

    def _rename_step(self, name: str, to: str) -> bool:
        """An attribute that is not set takes its default along, unless the new name shares it."""
        old, new = self.aliases.get(name, name), self.aliases.get(to, to)
        if old in self.node.attrs:
            self.rename_attr(name, to)
            return True
        default = known(self._default(old, self.near))
        if default and old != new and default != self._default(new, self.far):
            if new in self.node.attrs:
                raise CannotRewrite(f"{old} becomes {new}, which is set already")
            self.put(new, default.to_python())
        return default is not None or old == new


def can_run(step: Step) -> bool:
    """Whether the step needs no ports and no graph."""
    return step.do == "rename_op" or (step.do.endswith("_attr") and step.do != "input_to_attr")


def _comparable(value: Any, declared: str) -> Attr:
    """The value as conditions compare it: at float32 if it is declared or held as one."""
    is_narrow = declared.startswith("float32")
    if is_array(value):
        is_narrow, value = is_narrow or str(value.dtype) == "float32", value.tolist()
    if value is None:
        return Attr("none", _NULL)
    items = value if isinstance(value, list | tuple) else [value]
    if not all(isinstance(item, str | int | float | complex | bytes) for item in items):
        return _UNREADABLE
    is_text = any(isinstance(item, str) for item in items)
    type = "string" if is_text else "float32" if is_narrow else "float64"
    return Attr(type, tuple(value) if items is value else value)
