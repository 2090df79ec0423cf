"""ProgramDesc: the protobuf format of .pdmodel and __model__ files."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from opledger.analysis.program import MAX_NESTING, Block, Node, Tensor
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
from opledger.frameworks.paddle.formats.open_sizes import reopen_sizes
from opledger.frameworks.paddle.formats.programdesc_ops import OpReader, OpWriter
from opledger.frameworks.paddle.formats.schema import OUTLINE, SCHEMA
from opledger.frameworks.protobuf import field_header

DTYPES = {
    0: "bool", 1: "int16", 2: "int32", 3: "int64", 4: "float16", 5: "float32", 6: "float64",
    20: "uint8", 21: "int8", 22: "bfloat16", 23: "complex64", 24: "complex128",
}  # fmt: skip
DTYPE_CODES = {name: code for code, name in DTYPES.items()}
VALUE_LISTS = ("values", "bool_values", "fp16_values", "fp32_values", "fp64_values",
               "int32_values", "int64_values")  # fmt: skip
DENSE, FEED, FETCH, SCOPES, ARRAY, RAW = 7, 9, 10, 11, 13, 17
"""The kinds of variable."""
_CHUNK = 1000
Shape = tuple[int, ...] | None


@dataclass
class _SavedBlock:
    index: int
    declared: int = 0
    """How many of the block's tensors come from the file. The rest are new."""
    persistables: dict[str, int] = field(default_factory=dict)
    """The kind of each."""
    redeclared: set[str] = field(default_factory=set)


class ProgramDesc(PaddleProgram):
    """A node's `raw` is its position in the saved block."""

    dialect = PROGRAM
    format = "ProgramDesc"

    def __init__(self, data: bytes, what: str) -> None:
        super().__init__(data, what)
        outline = OUTLINE.parse("Program", data, what)
        if not outline.blocks or not outline.blocks[0].ops:
            raise InvalidInput(f"{what} has no operators: it is cut off or another kind of file")
        number = outline.release.number
        self.release = (
            f"{number // 10**6}.{number // 1000 % 1000}.{number % 1000}" if number > 0 else None
        )
        stamps = {str(item.op): item.version.number for item in outline.stamps.items}
        self.has_unknowns = stamps.pop(UNKNOWNS_KEY, None) is not None
        self.stamps = stamps or None
        self._stamp: tuple[Target, Mapping[str, int]] | None = None
        self._fresh = 0
        self._blocks: dict[int, _SavedBlock] = {}
        self.root = self._block(outline, OpReader(what), 0, None, 0)
        if b"d_transpose" in data:
            reopen_sizes(self.root)

    def _block(
        self, outline: Any, ops: OpReader, index: int, parent: Block | None, depth: int
    ) -> Block:
        if depth > MAX_NESTING:
            raise InvalidInput(f"{self.what} nests blocks more than {MAX_NESTING} deep")
        if not 0 <= index < len(outline.blocks):
            raise InvalidInput(f"{self.what} is cut off or damaged: it has no block {index}")
        saved = self._blocks[index] = _SavedBlock(index)
        block = Block(parent, raw=saved)
        self._read_variables(outline.blocks[index].variables, block)
        for position, data in enumerate(outline.blocks[index].ops):
            node = ops.read(data, f"{index}.{position}", block, position)
            block.nodes.append(node)
            for inner in node.form.blocks if node.form else ():
                if inner not in self._blocks:  # a gradient operator names its forward block
                    node.blocks += (self._block(outline, ops, inner, block, depth + 1),)
                    node.blocks[-1].repeats = node.op in ("while", "recurrent")
        return block

    def _read_variables(self, variables: Iterable[bytes], block: Block) -> None:
        types: dict[bytes, tuple[int, str | None, Shape]] = {}
        for data in variables:
            variable = OUTLINE.parse("Variable", data, self.what)
            name, encoded = str(variable.name), variable.type
            if encoded not in types:
                type = SCHEMA.parse("VariableType", encoded, self.what)
                dense = type.dense.tensor if type.HasField("dense") else None
                known = (DTYPES.get(dense.dtype), tuple(dense.shape)) if dense else (None, None)
                types[encoded] = type.kind, *known
            kind, dtype, shape = types[encoded]
            block.tensors[name] = Tensor(name, dtype, shape)
            if variable.persistable:
                block.raw.persistables[name] = kind
        block.raw.declared = len(block.tensors)

    def persistables(self) -> set[str]:
        return {name for block in self._blocks.values() for name in block.persistables}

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
        block.tensors[name] = Tensor(name, dtype, shape)
        return block.tensors[name]

    def redeclare(self, block: Block, tensor: Tensor) -> None:
        """Change the declared type and shape of a variable that the block can see."""
        self.redeclarations += 1
        if block.raw is None:  # a dry run's block is no part of the file
            block.tensors[tensor.name] = tensor
            return
        owner: Block | None = block
        while owner is not None and tensor.name not in owner.tensors:
            owner = owner.parent
        if owner is not None and tensor.shape is not None:
            owner.tensors[tensor.name] = tensor
            owner.raw.redeclared.add(tensor.name)

    def stamp(self, target: Target) -> str:
        assert target.state is not None
        custom = {
            op: self.stamps[op]
            for op in sorted({node.op for node in self.nodes()})
            if self.stamps and op in self.stamps and op not in target.state
        }
        custom |= {UNKNOWNS_KEY: 1} if self.has_unknowns else {}
        self._stamp = target, custom
        return f"stamp as saved by {target}, with its operator versions"

    def serialise(self) -> bytes:
        """Written in parts and joined, since protobuf would hold several copies of the whole."""
        outline = OUTLINE.parse("Program", self.data, self.what)
        blocks, ops = {block.raw.index: block for block in self.root.walk()}, OpWriter()
        parts = []
        for index, saved in enumerate(outline.blocks):
            block = blocks.get(index)
            own = list(_encode_block(block, saved, ops)) if block else [saved.SerializeToString()]
            parts += [field_header(1, sum(map(len, own))), *own]
        outline.ClearField("blocks")
        if self._stamp:
            write_stamps(outline, *self._stamp)
        return b"".join([*parts, outline.SerializeToString()])


def _encode_block(block: Block, saved: Any, ops: OpWriter) -> Iterator[bytes]:
    """Messages that follow one another read as one."""
    yield OUTLINE.new("Block", index=saved.index, parent=saved.parent).SerializeToString()
    fields = {
        "variables": _encode_variables(block, saved.variables),
        "ops": (ops.write(node, saved.ops) for node in block.nodes),
    }
    for name, items in fields.items():
        while chunk := list(islice(items, _CHUNK)):
            yield OUTLINE.new("Block", **{name: chunk}).SerializePartialToString()
    for name in ("index", "parent", *fields):
        saved.ClearField(name)
    yield saved.SerializePartialToString()  # the fields that we do not know


def _encode_variables(block: Block, saved: Iterable[bytes]) -> Iterator[bytes]:
    for data in saved:
        variable = SCHEMA.parse("Variable", data, "a variable") if block.raw.redeclared else None
        if variable is not None and variable.name in block.raw.redeclared:
            declared, tensor = variable.type.dense.tensor, block.tensors[variable.name]
            declared.shape[:] = tensor.shape
            declared.dtype = DTYPE_CODES.get(tensor.dtype or "", declared.dtype)
            data = variable.SerializeToString()
        yield data
    messages: dict[tuple[str | None, Shape], Any] = {}
    for name, dtype, shape in islice(block.tensors.values(), block.raw.declared, None):
        if (dtype, shape) not in messages:
            dense = {"tensor": {"dtype": DTYPE_CODES.get(dtype or "float32", 5), "shape": shape}}
            type = {"kind": DENSE, "dense": dense}
            messages[dtype, shape] = SCHEMA.new("Variable", type=type, persistable=False)
        message = messages[dtype, shape]
        message.name = name
        yield message.SerializeToString()


def write_stamps(program: Any, release: Target, custom: Mapping[str, int]) -> None:
    """Give a Program message the number and operator versions of `release`, and `custom`."""
    version = version_number(release.name)
    major, minor, patch = (*version.release, 0, 0)[:3] if version else (0, 0, 0)
    program.release.number = major * 10**6 + minor * 1000 + patch
    program.ClearField("stamps")
    for op, number in {**(release.state.version_map() if release.state else {}), **custom}.items():
        program.stamps.items.add(op=op).version.number = number
