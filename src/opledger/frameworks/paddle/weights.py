"""Check that a model's weights are whole, from their headers alone.

A weights file is a run of records, each a header and the tensor's bytes. Records have no names:
Paddle pairs those of a combined file with the program's weights in order of name. It does not
notice a cut within the last record, and computes with whatever was in memory.
"""

import math
import os
import struct
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import BinaryIO, NamedTuple

from opledger.analysis.findings import Finding, Severity
from opledger.analysis.program import Node, Tensor
from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.frameworks.paddle.formats.model import PIR, PaddleProgram, plain
from opledger.frameworks.paddle.formats.programdesc import (
    DENSE,
    DTYPE_CODES,
    DTYPES,
    FEED,
    FETCH,
    RAW,
)
from opledger.frameworks.paddle.formats.schema import SCHEMA

_OLD_NAMES = ("__params__", "params", "__variables__", "weights")
ITEM_BYTES = {
    "bool": 1, "int8": 1, "uint8": 1, "int16": 2, "float16": 2, "bfloat16": 2, "int32": 4,
    "float32": 4, "int64": 8, "float64": 8, "complex64": 8, "complex128": 16,
}  # fmt: skip
_MAX_HEADER_BYTES = 1024
_MAX_LOD_LEVELS = 64
_LFS_POINTER = b"version https://git-lfs"


class _Weight(NamedTuple):
    declared: Tensor
    is_dense: bool = True
    """Other kinds, such as a vocabulary, have records that we cannot measure."""


class _BadRecord(Exception):
    """Says what is wrong with the file, such as "is cut off"."""


def combined_file(program: Path) -> Path | None:
    """The one file that holds all the weights, if there is one."""
    names = (f"{program.stem}.pdiparams", *_OLD_NAMES)
    return next((path for name in names if os.path.isfile(path := program.with_name(name))), None)


def weights_files(path: Path, program: PaddleProgram) -> list[Path]:
    """The files beside `path` that hold its weights, in either form."""
    combined, separate = _locate(path, _declared(program))
    return [combined] if combined else list(separate.values())


def write_weights(file: BinaryIO, weights: Mapping[Tensor, bytes]) -> None:
    """Write a combined file. Each weight's items are little-endian, with the last axis fastest."""
    for tensor in sorted(weights, key=lambda tensor: tensor.name):
        data, dtype, shape = weights[tensor], tensor.dtype or "", tensor.shape or ()
        if len(data) != math.prod(shape) * ITEM_BYTES.get(dtype, -1):
            raise InvalidInput(f"{len(data):,} bytes are not the {_describe(tensor)} {tensor.name}")
        file.writelines((record_header(tensor), data))


def declared_weights(program: PaddleProgram) -> list[Tensor]:
    """In the order of a combined file."""
    return [weight.declared for weight in _declared(program)]


def records(file: BinaryIO) -> Iterator[tuple[Tensor, int, int]]:
    """The type of each record, where it starts, and where its items do. The file must be whole."""
    size, start = file.seek(0, os.SEEK_END), 0
    while start < size:
        file.seek(start)
        stored = _skip_record(file, size)
        if stored is None:
            raise InvalidInput("the weights file holds a type whose size is not known")
        end = file.tell()
        yield stored, start, end - math.prod(stored.shape or ()) * ITEM_BYTES[str(stored.dtype)]
        start = end


def record_header(tensor: Tensor) -> bytes:
    fields = {"dtype": DTYPE_CODES[str(tensor.dtype)], "shape": tensor.shape or ()}
    header: bytes = SCHEMA.new("Tensor", **fields).SerializeToString()
    return struct.pack("<IQII", 0, 0, 0, len(header)) + header


def _locate(path: Path, weights: Sequence[_Weight]) -> tuple[Path | None, dict[str, Path]]:
    """The combined file; or else, by weight, the files that are named after one."""
    names = [weight.declared.name for weight in weights]
    if (combined := combined_file(path)) and combined.name not in names:
        return combined, {}
    inside = (name for name in names if not Path(name).anchor and ".." not in Path(name).parts)
    return None, {name: file for name in inside if os.path.isfile(file := path.parent / name)}


def check_weights(path: Path, program: PaddleProgram) -> list[Finding]:
    """The first fault in the weights beside `path`, or a warning if there are none."""
    weights = _declared(program)
    if not weights:
        return []
    combined, separate = _locate(path, weights)
    if combined:
        return _check_file(combined, weights)
    if not separate:
        message = f"no weights were found for {path}, so only its graph was examined"
        return [_finding("warning", message, f"They belong in {path.stem}.pdiparams, beside it.")]
    if absent := [tensor.name for tensor, _ in weights if tensor.name not in separate]:
        message = (
            f"{len(absent)} of the {len(weights)} weights files in {path.parent} "
            f"{'are missing, such as' if len(absent) > 1 else 'is missing:'} {abridged(absent[0])}"
        )
        return [_finding("fails", message)]
    found = [
        finding for each in weights for finding in _check_file(separate[each.declared.name], [each])
    ]
    return sorted(found, key=lambda finding: finding.severity != "fails")[:1]


def _declared(program: PaddleProgram) -> list[_Weight]:
    """What the Predictor loads, in the order of a combined file."""
    found = _parameters(program) if program.dialect == PIR else _persistables(program)
    by_name = {weight.declared.name: weight for weight in found}
    return [by_name[name] for name in sorted(by_name)]


def _persistables(program: PaddleProgram) -> Iterator[_Weight]:
    for name, kind in program.root.raw.persistables.items():
        if kind not in (FEED, FETCH, RAW):
            tensor = program.root.tensor(name)
            # This format writes a shape that nobody stated as it writes a scalar's.
            yield _Weight(tensor._replace(shape=tensor.shape or None), kind == DENSE)


def _parameters(program: PaddleProgram) -> Iterator[_Weight]:
    for node in program.root.nodes:
        if node.op == "builtin.parameter" and (name := loaded_name(node)) is not None:
            for value in node.writes():
                yield _Weight(program.root.tensor(value)._replace(name=name))


def loaded_name(node: Node) -> str | None:
    """A PIR parameter's name, or None if it is not persistable and so has no record."""
    match node.raw:
        case {"#": "p", "OA": [0, *_]}:
            return None
        case {"#": "p", "A": [_, _, _, str(name), *_]}:
            return name
    name = plain(node, "parameter_name")
    return name if isinstance(name, str) else None


def _check_file(path: Path, weights: Sequence[_Weight]) -> list[Finding]:
    try:
        with path.open("rb", buffering=512) as file:
            size = os.fstat(file.fileno()).st_size
            if not size:
                return [_finding("fails", f"the weights file {path} is empty")]
            if file.peek().startswith(_LFS_POINTER):  # type: ignore[attr-defined]
                message = f"{path} is a Git LFS pointer, not the weights"
                return [_finding("fails", message, "Run `git lfs pull`.")]
            return _check_records(file, size, f"the weights file {path}", weights)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None


def _check_records(
    file: BinaryIO, size: int, subject: str, weights: Sequence[_Weight]
) -> list[Finding]:
    mismatches: list[Finding] = []
    for number, (declared, is_dense) in enumerate(weights, 1):
        name = abridged(declared.name)
        try:
            stored = _skip_record(file, size) if is_dense else None
        except _BadRecord as fault:
            place = f"{name}, weight {number} of {len(weights)}"
            return [_finding("fails", f"{subject} {fault} at {place}; it has {size:,} bytes")]
        if stored is None:
            message = f"{subject} was checked only as far as {name}, which is of an unusual type"
            return [*mismatches[:1], _finding("warning", message, None)]
        if not _fits(stored, declared):
            # Paddle takes the file's word for it, and may or may not get by.
            message = (
                f"{subject} holds {_describe(stored)} for {name}, "
                f"which the program declares as {_describe(declared)}"
            )
            mismatches.append(_finding("unknown", message, "It may be another model's."))
    if extra := size - file.tell():
        message = f"{subject} has {extra:,} bytes more than the program's weights take"
        return [_finding("fails", message, "It may be another model's.")]
    return mismatches[:1]


def _skip_record(file: BinaryIO, size: int) -> Tensor | None:
    """Seek past one record and return its type, or None if its items are of unknown size."""

    def read(layout: str) -> tuple[int, ...]:
        data = file.read(length := struct.calcsize(layout))
        if len(data) < length:
            raise _BadRecord("is cut off")
        return struct.unpack(layout, data)

    def skip(length: int) -> None:
        if length > size - file.tell():
            raise _BadRecord("is cut off")
        file.seek(length, os.SEEK_CUR)

    version, lod_levels = read("<IQ")
    if version or lod_levels > _MAX_LOD_LEVELS:
        raise _BadRecord("is damaged")
    for _ in range(lod_levels):
        skip(*read("<Q"))
    version, length = read("<II")
    if version or length > _MAX_HEADER_BYTES:
        raise _BadRecord("is damaged")
    try:
        header = SCHEMA.parse("Tensor", bytes(read(f"{length}B")), "a weight's header")
    except InvalidInput:
        raise _BadRecord("is damaged") from None
    if min(header.shape, default=0) < 0:
        raise _BadRecord("is damaged")
    if (dtype := DTYPES.get(header.dtype)) not in ITEM_BYTES:
        return None
    skip(math.prod(header.shape) * ITEM_BYTES[dtype])
    return Tensor("", dtype, tuple(header.shape))


def _fits(stored: Tensor, declared: Tensor) -> bool:
    """Dimensions of size 1 do not count, since releases disagree on the shape of a scalar."""
    if declared.dtype not in (None, stored.dtype):
        return False
    if declared.shape is None or min(declared.shape, default=0) < 0:
        return True
    return [n for n in declared.shape if n != 1] == [n for n in stored.shape or () if n != 1]


def _describe(tensor: Tensor) -> str:
    return f"{tensor.dtype or ''}{'' if tensor.shape is None else list(tensor.shape)}"


def _finding(
    severity: Severity, message: str, hint: str | None = "Copy or download the model again."
) -> Finding:
    return Finding(severity, "weights", message, basis="file", hint=hint)
