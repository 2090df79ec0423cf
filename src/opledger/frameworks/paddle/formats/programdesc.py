"""ProgramDesc: the protobuf format of .pdmodel and __model__ files."""

from collections.abc import Mapping
from typing import Any

from opledger.analysis.program import MAX_NESTING, Attr, Block, Node, Ports, Tensor
from opledger.analysis.target import Target
from opledger.domain.errors import InvalidInput
from opledger.domain.refs import version_number
from opledger.frameworks.paddle.formats.model import (
    PROGRAM,
    UNKNOWNS_KEY,
    PaddleProgram,
    as_dtype,
    filled_with,
    plain,
)
from opledger.frameworks.paddle.formats.schema import SCHEMA

ATTRIBUTE_TYPES = (
    "int32", "float32", "string", "int32[]", "float32[]", "string[]", "bool", "bool[]", "block",
    "int64", "block[]", "int64[]", "float64[]", "var", "var[]", "float64", "scalar", "scalar[]",
)  # fmt: skip
DTYPES = {
    0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64",
    20: "uint8", 21: "int8", 22: "bfloat16", 23: "complex64", 24: "complex128",
}  # fmt: skip
DTYPE_CODES = {name: code for code, name in DTYPES.items()}
BOOKKEEPING = frozenset(
    ("op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "with_quant_attr")
)
VALUE_LISTS = ("values", "bool_values", "fp16_values", "fp32_values", "fp64_values",
               "int32_values", "int64_values")  # fmt: skip
DENSE, FEED, FETCH, SCOPES, ARRAY, RAW = 7, 9, 10, 11, 13, 17
"""The kinds of variable."""
_FIELDS = [
    f"{name[:-2]}_list" if name.endswith("[]") else f"{name}_value" for name in ATTRIBUTE_TYPES
]
_SCALAR_KINDS = {bool: (1, "flag"), int: (2, "integer"), float: (3, "real")}


class ProgramDesc(PaddleProgram):
    dialect = PROGRAM
    format = "ProgramDesc"

    def __init__(self, data: bytes, what: str) -> None:
        super().__init__(data, what)
        self._proto = SCHEMA.parse("Program", data, what)
        if not self._proto.blocks or not self._proto.blocks[0].ops:
            raise InvalidInput(f"{what} has no operators: it is cut off or another kind of file")
        number = self._proto.release.number
        self.release = (
            f"{number // 10**6}.{number // 1000 % 1000}.{number % 1000}" if number > 0 else None
        )
        stamps = {str(item.op): item.version.number for item in self._proto.stamps.items}
        self.has_unknowns = stamps.pop(UNKNOWNS_KEY, None) is not None
        self.stamps = stamps or None
        self._read_blocks: set[int] = set()
        self._fresh = 0
        self.root = self._block(0, None, 0)

    def _block(self, index: int, parent: Block | None, depth: int) -> Block:
        if depth > MAX_NESTING:
            raise InvalidInput(f"{self.what} nests blocks more than {MAX_NESTING} deep")
        if not 0 <= index < len(self._proto.blocks):
            raise InvalidInput(f"{self.what} is cut off or damaged: it has no block {index}")
        self._read_blocks.add(index)
        raw = self._proto.blocks[index]
        block = Block(parent, raw=raw)
        for variable in raw.variables:
            name, kind = str(variable.name), variable.type
            dense = kind.dense.tensor if kind.HasField("dense") else None
            block.tensors[name] = (
                Tensor(name, DTYPES.get(dense.dtype), tuple(dense.shape)) if dense else Tensor(name)
            )
        for position, op in enumerate(raw.ops):
            node = Node(f"{index}.{position}", str(op.type), PROGRAM, block, raw=op)
            node.inputs, node.outputs = _ports(op.inputs), _ports(op.outputs)
            for attribute in op.attributes:
                if (name := attribute.name) not in BOOKKEEPING:
                    self._attribute(node, str(name), attribute, depth)
            block.nodes.append(node)
        return block

    def _attribute(self, node: Node, name: str, raw: Any, depth: int) -> None:
        node.attrs[name] = attr = _decode(raw)
        if attr.type.startswith("block"):
            for index in attr.value if attr.type == "block[]" else [attr.value]:
                if index not in self._read_blocks:  # a gradient operator names its forward block
                    inner = self._block(index, node.block, depth + 1)
                    inner.repeats = node.op in ("while", "recurrent")
                    node.blocks += (inner,)
        elif attr.type.startswith("var"):
            # A tensor in place of a number is one more input.
            names = [raw.var_value] if attr.type == "var" else raw.var_list
            node.inputs[f"@{name}"] = list(map(str, names))

    def persistables(self) -> set[str]:
        variables = (variable for block in self._proto.blocks for variable in block.variables)
        return {str(variable.name) for variable in variables if variable.persistable}

    def inputs(self) -> list[Tensor]:
        feeds = [node for node in self.root.nodes if node.op == "feed"]
        feeds.sort(key=lambda node: str(plain(node, "col")).zfill(10))
        return [self.root.tensor(name) for node in feeds for name in node.writes()]

    def constant(self, node: Node) -> Any:
        if node.reads() or len(node.writes()) != 1:
            return None
        _, dtype, shape = node.block.tensor(node.writes()[0])
        if node.op == "assign_value":
            lists = (plain(node, name) for name in VALUE_LISTS)
            return as_dtype(
                next((v for v in lists if isinstance(v, tuple) and v), ()), dtype, shape
            )
        if node.op != "fill_constant":
            return None
        try:
            value = float(plain(node, "str_value") or plain(node, "value"))
        except (TypeError, ValueError):
            return None
        return filled_with(value, dtype, shape)

    def new_tensor(self, block: Block, dtype: str | None, shape: tuple[int, ...] | None) -> Tensor:
        if not self._fresh:
            self._taken = {name for inner in self.root.walk() for name in inner.tensors}
        while (name := f"opledger.tmp_{self._fresh}") in self._taken:
            self._fresh += 1
        self._fresh += 1
        if block.raw is not None:  # a dry run's block is no part of the file
            variable = block.raw.variables.add(name=name, persistable=False)
            variable.type.kind = DENSE
            variable.type.dense.tensor.dtype = DTYPE_CODES.get(dtype or "float32", 5)
            variable.type.dense.tensor.shape.extend(shape or ())
        block.tensors[name] = Tensor(name, dtype, shape)
        return block.tensors[name]

    def redeclare(self, block: Block, tensor: Tensor) -> None:
        """Change the declared shape of a variable that the block can see."""
        if block.raw is None:
            block.tensors[tensor.name] = tensor
            return
        owner: Block | None = block
        while owner is not None and tensor.name not in owner.tensors:
            owner = owner.parent
        if owner is not None and tensor.shape is not None:
            owner.tensors[tensor.name] = tensor
            variable = next(item for item in owner.raw.variables if item.name == tensor.name)
            variable.type.dense.tensor.shape[:] = tensor.shape

    def stamp(self, target: Target) -> str:
        assert target.state is not None
        custom = {
            op: self.stamps[op]
            for op in sorted({node.op for node in self.nodes()})
            if self.stamps and op in self.stamps and op not in target.state
        }
        custom |= {UNKNOWNS_KEY: 1} if self.has_unknowns else {}
        write_stamps(self._proto, target, custom)
        return f"stamp as saved by {target}, with its operator versions"

    def serialise(self) -> bytes:
        for block in self.root.walk():
            ops = [encode_op(node).SerializeToString() for node in block.nodes]
            del block.raw.ops[:]
            for node, encoded in zip(block.nodes, ops, strict=True):
                node.raw = block.raw.ops.add()
                node.raw.ParseFromString(encoded)
        return bytes(self._proto.SerializeToString())


def write_stamps(program: Any, release: Target, custom: Mapping[str, int]) -> None:
    """Give a Program message the number and operator versions of `release`, and `custom`."""
    version = version_number(release.name)
    major, minor, patch = (*version.release, 0, 0)[:3] if version else (0, 0, 0)
    program.release.number = major * 10**6 + minor * 1000 + patch
    program.ClearField("stamps")
    for op, number in {**(release.state.version_map() if release.state else {}), **custom}.items():
        program.stamps.items.add(op=op).version.number = number


def _ports(raw: Any) -> Ports:
    return {str(port.name): [str(name) for name in port.variables] for port in raw}


def _decode(raw: Any) -> Attr:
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


def encode_op(node: Node) -> Any:
    if node.raw is None:
        node.raw, node.edited = SCHEMA.new("Op"), True
        node.raw.attributes.add(name="op_role", type=0, int32_value=0)
    op = node.raw
    if not node.edited:
        return op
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
            if repr(attr := attrs.pop(raw.name)) != repr(_decode(raw)):
                _encode(raw, attr, node)
        elif raw.name not in BOOKKEEPING:
            del op.attributes[index]
    for name, attr in attrs.items():
        _encode(op.attributes.add(name=name), attr, node)
    return op


def _encode(raw: Any, attr: Attr, node: Node) -> None:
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
