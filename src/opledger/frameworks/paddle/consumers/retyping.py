"""Stores weights in a wider type, for a consumer that cannot load their own."""

import math
import struct
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import BinaryIO

from opledger.analysis.framework import FileConversion
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.program import Tensor
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.formats.programdesc import ProgramDesc
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.routes import Loader
from opledger.frameworks.paddle.weights import (
    ITEM_BYTES,
    declared_weights,
    record_header,
    records,
    weights_files,
)

EMPTY, NONE = "empty", "none"
"""Beside the element types: a weight without items, and a ProgramDesc that reads no weight."""

_WIDER = {
    "bool": "int32",
    "int8": "int32",
    "uint8": "int32",
    "int16": "int32",
    "float16": "float32",
}
_STRUCT_CODES = {
    "bool": "?", "int8": "b", "uint8": "B", "int16": "h", "int32": "i", "float16": "e",
    "float32": "f",
}  # fmt: skip
_CHUNK_BYTES = 2**16


def weight_kinds(program: PaddleProgram) -> set[str]:
    """As `Reader.weight_types` names them."""
    weights = declared_weights(program)
    kinds = {_kind(each) for each in weights if each.dtype}
    names = {each.name for each in weights}
    if isinstance(program, ProgramDesc) and all(
        names.isdisjoint(n.reads()) for n in program.nodes()
    ):
        kinds.add(NONE)
    return kinds


def _kind(weight: Tensor) -> str:
    return EMPTY if 0 in (weight.shape or ()) else str(weight.dtype)


def with_loadable_weights(
    original: ProgramDesc, origin: Origin, loader: Loader
) -> ProgramDesc | None:
    """None if there is no weight that needs another form and has one."""
    loadable = loader.reader.weight_types
    odd = [each for each in declared_weights(original) if _kind(each) not in (*loadable, "None")]
    if not (loadable and odd):
        return None
    read = {name for node in original.nodes() for name in node.reads()}
    written = {name for node in original.nodes() for name in node.writes()}
    stored = {}
    for weight in (each for each in odd if each.name not in written):
        if weight.name not in read:
            stored[weight] = weight._replace(dtype="float32", shape=(1,))
        elif _WIDER.get(_kind(weight)) in loadable:
            stored[weight] = weight._replace(dtype=_WIDER[_kind(weight)], shape=weight.shape or ())
    if not stored:
        return None
    program = ProgramDesc(original.data, original.what)
    nodes = program.root.nodes
    start = next(n for n, node in enumerate(nodes) if node.op != "feed")
    edit = PaddleEdit(nodes[start], program, OperatorGraph(), origin.described_by, loader.release)
    restored = {}
    for weight, wider in stored.items():
        program.redeclare(program.root, wider)
        if weight.name in read:
            restored[weight.name] = edit.cast(wider, str(weight.dtype)).name
    for node in program.nodes():
        for names in node.inputs.values():
            node.edited |= not restored.keys().isdisjoint(names)
            names[:] = [restored.get(name, name) for name in names]
    nodes[start:start] = edit.before
    return ProgramDesc(program.serialise(), original.what)


def weight_conversions(
    path: Path, original: PaddleProgram, result: PaddleProgram
) -> dict[Path, FileConversion]:
    """For each weights file beside `path` that `result` declares otherwise."""
    changes = changed_weights(original, result)
    files = weights_files(path, original) if any(changes) else []
    if len(files) == 1:
        return {files[0]: partial(converted, changes)}
    pairs = zip(files, changes, strict=False)  # a file for each weight, or none at all
    return {file: partial(converted, [change]) for file, change in pairs if change}


def changed_weights(original: PaddleProgram, result: PaddleProgram) -> list[Tensor | None]:
    """In the order of the file, each weight's new declaration, or None if it stays."""
    pairs = zip(declared_weights(original), declared_weights(result), strict=True)
    return [new if _kind(new) != _kind(old) else None for old, new in pairs]


def converted(changes: Sequence[Tensor | None], file: BinaryIO) -> Iterator[bytes]:
    for new, (stored, start, items) in zip(changes, records(file), strict=True):
        count = math.prod(stored.shape or ())
        if new and (new.dtype != _WIDER.get(_kind(stored)) or (new.shape == (1,) and count != 1)):
            yield record_header(new) + bytes(ITEM_BYTES["float32"])  # nothing reads it
            continue
        end = items + count * ITEM_BYTES[str(stored.dtype)]
        if new:
            yield record_header(stored._replace(dtype=new.dtype))
        file.seek(items if new else start)
        while chunk := file.read(min(_CHUNK_BYTES, end - file.tell())):
            yield _widened(chunk, stored, str(new.dtype)) if new else chunk


def _widened(chunk: bytes, stored: Tensor, dtype: str) -> bytes:
    count = len(chunk) // ITEM_BYTES[str(stored.dtype)]
    values = struct.unpack(f"<{count}{_STRUCT_CODES[str(stored.dtype)]}", chunk)
    return struct.pack(f"<{count}{_STRUCT_CODES[dtype]}", *values)
