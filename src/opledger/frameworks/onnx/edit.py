"""One node on its way across one step, as rules and rewrites see it."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np
from onnx import AttributeProto, NodeProto, TensorProto, helper, numpy_helper

from opledger.analysis.edit import CannotRewrite, NodeEdit
from opledger.analysis.program import Attr, Block, Node, Ports, Tensor
from opledger.domain.rules import Step
from opledger.frameworks.onnx.formats.protos import ATTRIBUTE_TYPES, Dims, replace_all
from opledger.frameworks.onnx.inference.constants import Array
from opledger.frameworks.onnx.inference.scope import Scope
from opledger.frameworks.onnx.program import as_attr, as_tensor

Operand = str | int | Sequence[int] | Array
"""A value's name, or a constant. Plain numbers are int64."""

_LONGEST_WRITTEN_RANGE = 2**13
_ATTRIBUTE_CODES = {name: code for code, name in ATTRIBUTE_TYPES.items()}


class Sink(Protocol):
    """Where a rewrite's nodes go. Each is itself converted to the target, or refused."""

    @property
    def scope(self) -> Scope: ...
    @property
    def must_run(self) -> bool: ...
    @property
    def target(self) -> int: ...
    @property
    def work_arounds(self) -> "Sequence[tuple[str, GraphRewrite]]": ...
    def trial(self, node: Node, rewrite: "GraphRewrite") -> "AbstractContextManager[Sink]": ...
    def note_refusal(self, op: str) -> None: ...
    def is_external(self, name: str) -> bool: ...
    def fresh(self, hint: str) -> str: ...
    def is_used(self, name: str) -> bool: ...
    def add(self, node: NodeProto, opset: int) -> None: ...
    def add_initializer(self, tensor: TensorProto) -> None: ...
    def inline(self, node: NodeProto, opset: int) -> None: ...
    def load(self, stub: TensorProto) -> TensorProto: ...


class ScopedBlock(Block):
    """Answers questions about tensors from what has been established."""

    def __init__(self, scope: Scope) -> None:
        super().__init__()
        self._scope = scope

    def tensor(self, name: str) -> Tensor:
        return as_tensor(name, self._scope.type(name))


@dataclass
class OnnxEdit(NodeEdit):
    """A rewrite must be right for any node, whatever its rule's condition says, or refuse."""

    rewrites_are_exact = True

    sink: Sink = field(kw_only=True)
    opset: int = 0
    """One in which the node, as it is, is valid."""
    next_opset: int = 0
    """One on the far side of the step."""
    had_kernel: bool = False
    """Whether onnxruntime has a kernel for the node as it was saved."""
    is_added: bool = False
    """Whether a rewrite made the node."""
    shares_constant: bool = False
    """Whether a node of another operator, before it, reads one of its constants."""

    def apply_all(self, steps: Iterable[Step]) -> list[Step]:
        done = super().apply_all(steps)
        if not self.removed and self.node.op != self.node.raw.op_type:
            # Under its new name it has another history, so it starts again as an added node.
            self.sink.add(as_proto(self.node), self.next_opset)
            self.remove()
        return done

    def name(self, port: int = 0) -> str:
        """The value on an input, or an empty string."""
        return next(iter(self.node.inputs.get(port, ())), "")

    def out(self, port: int = 0) -> str:
        return next(iter(self.node.outputs.get(port, ())), "")

    def dims(self, port: int = 0) -> Dims | None:
        return self.sink.scope.dims(self.name(port))

    def rank(self, port: int = 0) -> int:
        dims = self.dims(port)
        if dims is None:
            raise CannotRewrite("the model does not fix the rank of its input")
        return len(dims)

    def element(self, port: int = 0) -> int:
        return self.builder(self.opset).element(self.name(port))

    def computing_type(self, port: int = 0) -> int:
        """Float or double, whichever holds every value of a floating-point input."""
        element = self.element(port)
        if element in (TensorProto.FLOAT16, TensorProto.BFLOAT16):
            return TensorProto.FLOAT
        if element not in (TensorProto.FLOAT, TensorProto.DOUBLE):
            raise CannotRewrite("its input is not of a floating-point type")
        return element

    def array(self, port: int) -> Array | None:
        """What an input always holds, or None."""
        return self.sink.scope.constant(self.name(port))

    def weights(self, port: int) -> Array | None:
        """As `array`, but also reads a large tensor."""
        stub = self.sink.scope.stub(self.name(port))
        return numpy_helper.to_array(self.sink.load(stub)) if stub else self.array(port)

    def saved_attrs(self) -> dict[str, Any]:
        """The node's attributes, as a Builder takes them."""
        attributes = as_proto(self.node).attribute
        return {each.name: helper.get_attribute_value(each) for each in attributes}

    def integers(self, port: int) -> list[int]:
        value = self.array(port)
        if value is None:
            raise CannotRewrite(f"input {self.port_name(port)} is only known at run time")
        return [int(item) for item in value.flat]

    def port_name(self, port: int) -> str:
        signature = self.sources[0].signature(self.node.op, self.node.dialect)
        return (
            signature.inputs[port].name if signature and port < len(signature.inputs) else str(port)
        )

    def typed_like(self, value: Any, port: int = 0) -> Array:
        with np.errstate(over="ignore"):
            return np.array(value).astype(helper.tensor_dtype_to_np_dtype(self.element(port)))

    def constant(self, port: str | int) -> Any:
        tensors = self.tensors("inputs", port)
        value = self.sink.scope.constant(tensors[0].name) if tensors else None
        if value is None:
            return None
        return value.item() if value.ndim == 0 else tuple(value.ravel().tolist())

    def is_used(self, tensor: Tensor) -> bool:
        return self.sink.is_used(tensor.name)

    def new_constant(self, attr: Attr) -> Tensor:
        dtype = np.int64 if attr.type.startswith("int") else np.float32
        if attr.value is None or not attr.type.startswith(("int", "float")):
            raise CannotRewrite(f"an attribute of type {attr.type} cannot become an input")
        return Tensor(self.value(np.array(attr.value, dtype)))

    def set_attr(self, name: str, value: Any, type: str | None = None) -> None:
        signatures = (
            p.signature(self.node.op, self.node.dialect) for p in (self.target, *self.sources)
        )
        declared = (attr.type for each in signatures if each and (attr := each.attr(name)))
        super().set_attr(name, value, type or next(declared, None))

    def set_input(self, port: int, operand: Operand) -> None:
        name = self.value(operand)
        self.node.inputs[port], self.node.edited = [name] if name else [], True

    def value(self, operand: Operand) -> str:
        if isinstance(operand, str):
            return operand
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.int64)
        return self.builder(self.sink.target)("Constant", value=numpy_helper.from_array(array))

    def builder(self, opset: int) -> "Builder":
        """Adds nodes before this one, written as that opset has them."""
        return Builder(self, opset)

    def remove(self) -> None:
        """Say that other nodes now produce this one's outputs."""
        self.removed = True


@dataclass(frozen=True)
class Builder:
    """Adds the nodes of a rewrite, written as one opset has them."""

    edit: OnnxEdit
    opset: int

    def __call__(self, op: str, *operands: Operand, out: str = "", **attributes: Any) -> str:
        sink = self.edit.sink
        out = out or sink.fresh(op)
        inputs = [self.edit.value(operand) for operand in operands]
        # Constant has integer types only from opset 9 on.
        opset = max(self.opset, 9) if op == "Constant" else self.opset
        sink.add(helper.make_node(op, inputs, [out], **attributes), opset)
        return out

    def result(self, op: str, *operands: Operand, **attributes: Any) -> None:
        """Add the node that produces the original's first output, and remove the original."""
        self(op, *operands, out=self.edit.out(), **attributes)
        self.edit.remove()

    def finish(self, value: str, element: int | None = None) -> None:
        """Make a value the original's first output, cast if need be, and remove the original."""
        if element in (None, self.element(value)):
            self.result("Identity", value)
        else:
            self.result("Cast", value, to=element)

    def element(self, value: str) -> int:
        type = self.edit.sink.scope.type(value)
        if not (type and type.tensor_type.elem_type):
            raise CannotRewrite("the model does not fix the type of its input")
        return type.tensor_type.elem_type

    def cast(self, value: str, element: int) -> str:
        return value if self.element(value) == element else self("Cast", value, to=element)

    def reshape(self, value: str, shape: Operand) -> str:
        """A zero in the shape is a size of zero."""
        return self.edit.builder(14)("Reshape", value, shape, allowzero=1)

    def range(self, length: str) -> str:
        """0, 1, 2 and so on, for a length that is a vector of one."""
        build, known = self.edit.builder(13), self.edit.sink.scope.constant(length)
        if known is not None and known.item() <= _LONGEST_WRITTEN_RANGE:
            return self.edit.value(np.arange(known.item(), dtype=np.int64))
        if self.edit.sink.target >= 11:
            return build("Range", 0, build("Squeeze", length, [0]), 1)
        ones = build("ConstantOfShape", length, value=numpy_helper.from_array(np.ones(1, "f4")))
        return build("Squeeze", build("NonZero", ones), [0])

    def size(self, value: str, axis: int) -> str:
        """The size of one axis, as a vector of one."""
        dims = self.edit.sink.scope.dims(value)
        if dims and -len(dims) <= axis < len(dims) and (size := dims[axis]) is not None:
            return self.edit.value([size])
        return self.edit.builder(13)("Gather", self("Shape", value), [axis])


def as_proto(node: Node) -> NodeProto:
    """The node's message with its edits applied, and all that opledger does not read kept."""
    if not node.edited:
        return node.raw  # type: ignore[no-any-return]
    proto = NodeProto()
    proto.CopyFrom(node.raw)
    proto.op_type = node.op
    replace_all(proto.input, _positional(node.inputs))
    if node.op != "Split":  # which counts its outputs, named or not
        replace_all(proto.output, _positional(node.outputs))
    saved = {attribute.name: attribute for attribute in node.raw.attribute}
    replace_all(proto.attribute, (_attribute(*item, saved) for item in node.attrs.items()))
    return proto


def _positional(ports: Ports) -> list[str]:
    count = max((int(port) + 1 for port, names in ports.items() if names), default=0)
    return [next(iter(ports.get(port, ())), "") for port in range(count)]


def _attribute(name: str, attr: Attr, saved: Mapping[str, AttributeProto]) -> AttributeProto:
    if name in saved and repr(as_attr(saved[name])) == repr(attr):
        return saved[name]
    if attr.value is None or attr.type not in _ATTRIBUTE_CODES:
        raise CannotRewrite(f"attribute {name} cannot be written as {attr.type}")
    return helper.make_attribute(name, attr.value, attr_type=_ATTRIBUTE_CODES[attr.type])


GraphRewrite = Callable[[OnnxEdit], None]
