"""Carrying out a rule's steps on one node."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from opledger.analysis.node_view import NodeView, Side, as_attr, same_value
from opledger.analysis.program import Attr, Ports, Tensor
from opledger.domain.errors import InvalidInput, OpledgerError
from opledger.domain.rules import Direction, Step
from opledger.domain.values import Value


class CannotRewrite(OpledgerError):
    """Raised by a rewrite that cannot keep the result. It becomes a blocker."""


@dataclass
class NodeEdit(NodeView):
    """The edits that need no new node. A framework adds the others in a subclass."""

    rewrites_are_exact: ClassVar[bool] = False
    """Whether each graph rewrite keeps any node's meaning, whatever its rule's conditions say."""
    needs_every_step: ClassVar[bool] = False
    """Whether the steps of a `same` rule must run too, since no loader checks the result."""

    rewrites: Mapping[str, Callable[[Any], None]] = field(default_factory=dict)
    """The graph rewrites that steps may name."""
    direction: Direction = "up"
    removed: bool = False
    """Whether other nodes now produce this one's outputs."""
    args: Mapping[str, Any] = field(default_factory=dict)
    """The arguments of the graph rewrite that is running."""

    def set_op(self, op: str) -> None:
        self.node.op, self.node.edited = op, True

    def set_attr(self, name: str, value: Any, type: str | None = None) -> None:
        """Without `type`, the attribute gets the one that the target declares."""
        name = self.aliases.get(name, name)
        self.node.attrs[name] = self.typed(self.node.op, name, value, type)
        self.node.edited = True

    def drop_attr(self, name: str) -> Attr | None:
        self.node.edited = True
        return self.node.attrs.pop(self.aliases.get(name, name), None)

    def rename_attr(self, name: str, to: str) -> None:
        if attr := self.drop_attr(name):
            self.node.attrs[self.aliases.get(to, to)] = attr

    def connect(self, side: Side, port: str | int, *tensors: Tensor) -> None:
        """Put these tensors on a port, in place of what it had."""
        key = self.port(side, port)
        if key is None:
            raise CannotRewrite(f"{self.node.op} has no port {port}")
        getattr(self.node, side)[key] = [tensor.name for tensor in tensors]
        self.node.edited = True

    def disconnect(self, side: Side, port: str | int) -> list[str]:
        ports: Ports = getattr(self.node, side)
        key = self.port(side, port)
        if key is None or key not in ports:
            return []
        names, self.node.edited = ports[key], True
        if isinstance(key, int):
            ports[key] = []
        else:
            del ports[key]
        return names

    def new_constant(self, attr: Attr) -> Tensor:
        """A tensor with this value, for `attr_to_input`."""
        raise CannotRewrite("an attribute cannot become an input in this format")

    def typed(self, op: str, name: str, value: Any, type: str | None = None) -> Attr:
        if isinstance(value, Attr):
            return value
        signature = self.target.signature(op, self.node.dialect)
        declared = signature.attr(name) if signature else None
        try:
            return as_attr(Value.of(value, type or (declared.type if declared else None)))
        except InvalidInput as error:
            raise CannotRewrite(f"{op}.{name}: {error.message}") from None

    def state(self) -> object:
        """Equal before and after steps that left the node as it was."""
        node = self.node
        ports = [{port: [*names] for port, names in side.items() if names}
                 for side in (node.inputs, node.outputs)]  # fmt: skip
        return self.removed, node.op, dict(node.attrs), ports

    def apply_all(self, steps: Iterable[Step]) -> list[Step]:
        """Returns the steps that were carried out."""
        return [step for step in steps if not self.removed and self._apply(step)]

    def _apply(self, step: Step) -> bool:
        """Carry out one step, unless it is not meant for this node."""
        wanted = step.dialect in (None, self.node.dialect) and self.holds(step.when)
        if wanted is None:
            raise CannotRewrite("the file does not say enough to choose a rewrite")
        if not wanted:
            return False
        name = str(step.name)
        if step.do == "rewrite":
            if name not in self.rewrites:
                raise CannotRewrite(f"this version of opledger has no graph rewrite {name}")
            self.args = step.args
            self.rewrites[name](self)
        elif step.do == "rename_op":
            self.set_op(str(step.to))
        elif step.do.endswith("_attr") and step.do != "input_to_attr":
            return self._apply_to_attribute(step, name)
        else:
            self._apply_to_port(step)
        return True

    def _apply_to_attribute(self, step: Step, name: str) -> bool:
        saved = self.has_attr(name)
        if step.do in ("set_attr", "fill_attr"):
            assert step.value is not None
            if step.do == "fill_attr" and saved:
                return False
            self.set_attr(name, as_attr(step.value))
            return True
        attr = self.typed_attr(name)
        if attr is None or not (saved or step.do == "map_attr"):
            return False
        if step.do == "drop_attr":
            self.drop_attr(name)
        elif step.do == "rename_attr":
            self.rename_attr(name, str(step.to))
        elif step.do == "retype_attr":
            self.set_attr(name, attr.value, str(step.to))
            if not same_value(attr, self.attr(name)):
                raise CannotRewrite(f"{name} = {attr.value} changes as {step.to}")
        else:
            mapped = [new for old, new in step.values if same_value(attr, old)]
            if not mapped:
                return False
            self.set_attr(name, mapped[0])
        return True

    def _apply_to_port(self, step: Step) -> None:
        assert step.name is not None
        to = "" if step.to is None else step.to
        side: Side = "outputs" if step.do.endswith("output") else "inputs"
        if step.do == "attr_to_input":
            if attr := self.typed_attr(str(step.name)):
                self.drop_attr(str(step.name))
                self.connect("inputs", to, self.new_constant(attr))
            return
        tensors = self.tensors(side, step.name)
        if step.do == "input_to_attr" and tensors:
            value = self.constant(step.name)
            if value is None:
                raise CannotRewrite(f"input {step.name} is not a constant")
            self.set_attr(str(to), value)
        if step.do == "drop_output" and any(map(self.is_used, tensors)):
            raise CannotRewrite(f"output {step.name} is in use")
        self.disconnect(side, step.name)
        if step.do.startswith("rename") and tensors:
            self.connect(side, to, *tensors)


def describe(step: Step) -> str:
    """A step in words, for a plan or a receipt."""
    if step.do == "rewrite":
        return f"rewrite with {step.name}"
    if step.do == "rename_op":
        return f"replace by {step.to}"
    if "_to_" in step.do:
        old, new = step.do.replace("attr", "attribute").split("_to_")
        return f"move {old} {step.name} to {new} {step.to}"
    verb, noun = step.do.split("_")
    words = [verb, step.name] if noun == "attr" else [verb, noun, step.name]
    if step.value is not None:
        words += ["=", str(step.value)]
    return " ".join(map(str, words if step.to is None else [*words, "to", step.to]))
