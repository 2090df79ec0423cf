"""The operators of a ProgramDesc, from bytes and to bytes."""

from collections.abc import Sequence
from typing import Any

from opledger.analysis.program import Attr, Block, Node
from opledger.domain.errors import InvalidInput
from opledger.frameworks.paddle.formats.model import PROGRAM
from opledger.frameworks.paddle.formats.packed import NodeForm, PackedNode
from opledger.frameworks.paddle.formats.schema import OUTLINE, SCHEMA

ATTRIBUTE_TYPES = (
    "int32", "float32", "string", "int32[]", "float32[]", "string[]", "bool", "bool[]", "block",
    "int64", "block[]", "int64[]", "float64[]", "var", "var[]", "float64", "scalar", "scalar[]",
)  # fmt: skip
BOOKKEEPING = frozenset(
    ("op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "with_quant_attr")
)
_FIELDS = [
    f"{name[:-2]}_list" if name.endswith("[]") else f"{name}_value" for name in ATTRIBUTE_TYPES
]
_SCALAR_KINDS = {bool: (1, "flag"), int: (2, "integer"), float: (3, "real")}


class OpReader:
    """Makes nodes from Op messages, and decodes each distinct attribute once."""

    def __init__(self, what: str) -> None:
        self._what = what
        self._attrs: dict[bytes, tuple[str, Attr]] = {}
        self._forms: dict[tuple[object, ...], NodeForm] = {}
        self._variables: dict[bytes, list[str]] = {}
        """The tensors that attributes hold in place of numbers. Each is one more input."""
        self._bookkeeping: set[bytes] = set()

    def read(self, data: bytes, id: str, block: Block, position: int) -> PackedNode:
        op = OUTLINE.parse("Op", data, self._what)
        ports: list[str] = []
        sizes: list[int] = []
        names: list[str] = []
        for port in (*op.inputs, *op.outputs):
            ports.append(port.name)
            names += port.variables
            sizes.append(len(names))
        attrs = [each for each in op.attributes[:] if each not in self._bookkeeping]
        attrs = [each for each in attrs if each in self._attrs or self._decode(each)]
        key = (op.type, len(op.inputs), *ports, *sizes, *attrs)
        if key in self._forms:
            form = self._forms[key]
        else:
            form, names = self._form(op, attrs)
            if [port for port, _ in (*form.inputs, *form.outputs)] == ports:
                self._forms[key] = form  # its tensors are then those of the ports, in order
        known = block.tensors  # which has each name already, so that it is held once
        names = [known[name].name if name in known else str(name) for name in names]
        return PackedNode(id, block, form, tuple(names), position)

    def _form(self, op: Any, attrs: Sequence[bytes]) -> tuple[NodeForm, list[str]]:
        inputs = {str(port.name): port.variables[:] for port in op.inputs}
        outputs = {str(port.name): port.variables[:] for port in op.outputs}
        held = (attr for attr in attrs if attr in self._variables)
        inputs |= {f"@{self._attrs[attr][0]}": self._variables[attr] for attr in held}
        sizes = (tuple((port, len(each[port])) for port in each) for each in (inputs, outputs))
        form = NodeForm(str(op.type), PROGRAM, dict(map(self._attrs.__getitem__, attrs)), *sizes)
        return form, [name for names in (*inputs.values(), *outputs.values()) for name in names]

    def _decode(self, data: bytes) -> bool:
        """Returns False for bookkeeping."""
        raw = SCHEMA.parse("Attribute", data, self._what)
        if raw.name in BOOKKEEPING:
            if raw.name != "op_callstack":  # which is long, and differs from node to node
                self._bookkeeping.add(data)
            return False
        self._attrs[data] = str(raw.name), (attr := decode_attr(raw))
        if attr.type.startswith("var"):
            self._variables[data] = [raw.var_value] if attr.type == "var" else raw.var_list[:]
        return True


class OpWriter:
    """Makes Op messages from nodes. New nodes of one form share a message."""

    def __init__(self) -> None:
        self._messages: dict[NodeForm, tuple[Any, list[tuple[Any, int]]]] = {}

    def write(self, node: Node, saved: Sequence[bytes]) -> bytes:
        """`saved` holds the operators that the node's block had in the file."""
        if node.raw is not None:
            data = saved[node.raw]
            return bytes(encode_op(node, data).SerializeToString()) if node.edited else data
        form = node.form if isinstance(node, PackedNode) and not node.edited else None
        if form is None or any(str(port).startswith("@") for port, _ in form.inputs):
            return bytes(encode_op(node).SerializeToString())
        assert isinstance(node, PackedNode)
        if form not in self._messages:
            op = encode_op(node)
            lists = [port.variables for port in (*op.inputs, *op.outputs)]
            self._messages[form] = op, [(each, at) for each in lists for at in range(len(each))]
        op, places = self._messages[form]
        for (variables, at), name in zip(places, node.names, strict=True):
            variables[at] = name
        return bytes(op.SerializeToString())


def decode_attr(raw: Any) -> Attr:
    code = raw.type
    if not 0 <= code < len(ATTRIBUTE_TYPES):
        return Attr(f"type {code}", None)
    type, value = ATTRIBUTE_TYPES[code], getattr(raw, _FIELDS[code])
    if type.startswith("var"):
        return Attr(type, None)
    item = _text if type[0:3] == "str" else _scalar if type[0:3] == "sca" else None
    if type.endswith("[]"):
        return Attr(type, tuple(map(item, value) if item else value))
    return Attr(type, item(value) if item else value)


def _text(value: bytes) -> str:
    return value.decode(errors="surrogateescape")


def _scalar(raw: Any) -> bool | int | float | complex:
    for kind, field in _SCALAR_KINDS.values():
        if raw.kind == kind:
            value: bool | int | float = getattr(raw, field)
            return value
    return complex(raw.complex.real, raw.complex.imaginary)


def encode_op(node: Node, saved: bytes | None = None) -> Any:
    """The node as an Op message. `saved` is what the file had, with fields that we do not read."""
    op = SCHEMA.new("Op")
    if saved is None:
        op.attributes.add(name="op_role", type=0, int32_value=0)
    else:
        op.ParseFromString(saved)
    op.type = node.op
    for raw, ports in ((op.inputs, node.inputs), (op.outputs, node.outputs)):
        wanted = {str(key): names for key, names in ports.items() if not str(key).startswith("@")}
        for index in reversed(range(len(raw))):
            if raw[index].name in wanted:
                raw[index].variables[:] = wanted.pop(raw[index].name)
            else:
                del raw[index]
        for name, variables in wanted.items():
            raw.add(name=name, variables=variables)
    attrs = dict(node.attrs)
    for index in reversed(range(len(op.attributes))):
        raw = op.attributes[index]
        if raw.name in attrs:
            if repr(attr := attrs.pop(raw.name)) != repr(decode_attr(raw)):
                _encode_attr(raw, attr, node)
        elif raw.name not in BOOKKEEPING:
            del op.attributes[index]
    for name, attr in attrs.items():
        _encode_attr(op.attributes.add(name=name), attr, node)
    return op


def _encode_attr(raw: Any, attr: Attr, node: Node) -> None:
    if attr.type.startswith("var") and (names := node.inputs.get(f"@{raw.name}")):
        attr = Attr(attr.type, names[0] if attr.type == "var" else tuple(names))
    if attr.type not in ATTRIBUTE_TYPES or attr.value is None:
        raise InvalidInput(f"{node.op}.{raw.name}: a ProgramDesc cannot hold this {attr.type}")
    for field in _FIELDS:
        raw.ClearField(field)
    raw.type = ATTRIBUTE_TYPES.index(attr.type)
    field, is_list = _FIELDS[raw.type], attr.type.endswith("[]")
    items = attr.value if is_list else (attr.value,)
    if attr.type.startswith("scalar"):
        for item in items:
            _encode_scalar(getattr(raw, field).add() if is_list else getattr(raw, field), item)
        return
    if attr.type.startswith("string"):
        items = [item.encode(errors="surrogateescape") for item in items]
    if is_list:
        getattr(raw, field).extend(items)
    else:
        setattr(raw, field, items[0])


def _encode_scalar(raw: Any, value: bool | int | float | complex) -> None:
    if isinstance(value, complex):
        raw.kind, raw.complex.real, raw.complex.imaginary = 4, value.real, value.imag
    else:
        raw.kind, field = _SCALAR_KINDS[type(value)]
        setattr(raw, field, value)
