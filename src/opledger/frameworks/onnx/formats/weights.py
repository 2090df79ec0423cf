"""Keeps weights out of the way: a model is analysed with stubs in place of its large tensors."""

import io
import math
import os
import struct
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath, PureWindowsPath
from typing import BinaryIO

from google.protobuf.message import EncodeError
from onnx import ModelProto, TensorProto, helper

from opledger.analysis.findings import Finding
from opledger.analysis.framework import Streamed
from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.frameworks.onnx.formats.large_tensors import (
    MAX_BYTES,
    SMALLEST_LEFT,
    ModelFile,
    Piece,
    Span,
    read_span,
    size_of,
    with_tensors_replaced,
    without_raw_data,
)
from opledger.frameworks.onnx.formats.protos import all_tensors, replace_all

MAX_CONSTANT_ITEMS = 1024
"""Tensors up to this size are read, since they may be axes or shapes."""
_WIDEST_ITEM = 16
_SIZED_TYPES = set(helper.get_all_tensor_dtypes()) - {TensorProto.STRING}
_VALUE_LISTS = ("float_data", "double_data", "int32_data", "int64_data", "uint64_data")
_STUB = "#"
"""onnx's checker takes a location that begins so for data in memory, and looks for no file."""


_MARK = os.urandom(16)
"""Raw data that begins so stands for a tensor in the model's file. No file can have foreseen it."""
_PLACE = struct.Struct("<qq?")
"""After the mark: where the tensor begins and ends, and whether it lacks values."""


@dataclass(frozen=True)
class _Extent:
    location: str
    offset: int
    length: int


def without_large_tensors(file: BinaryIO) -> bytes:
    """The encoded model, with a mark in place of their values. Raises DecodeError."""

    def marked(span: Span) -> list[Piece] | None:
        tensor, raw_length = without_raw_data(file, span)
        if tensor.data_location == TensorProto.EXTERNAL or not _is_large(tensor):
            return None
        header = TensorProto(dims=tensor.dims, data_type=tensor.data_type)
        header.raw_data = _MARK + _PLACE.pack(*span, _lacks_values(tensor, raw_length))
        if not isinstance(tensor.name, str):  # it is not UTF-8, which the reader reports
            return None
        header.name = tensor.name
        return [header.SerializeToString()]

    pieces = with_tensors_replaced(file, lambda span: size_of([span]) >= SMALLEST_LEFT, marked)
    return b"".join(piece for piece in pieces if isinstance(piece, bytes))


class Weights:
    """The large tensors of one model, and the files that hold its external data."""

    def __init__(self, model: ModelProto, file: ModelFile, path: Path) -> None:
        """Take the large tensors out of `model`, and bring its small external ones in."""
        self.files: dict[str, Path] = {}
        """By location, as the model spells it."""
        self.external: set[str] = set()
        """The names of the tensors that those files hold."""
        self._file, self._path = file, path
        self._held: list[bytes] = []
        self._names: dict[Span, str] = {}
        self._short: list[str] = []
        for tensor in all_tensors(model):
            external = tensor.data_location == TensorProto.EXTERNAL
            extent = self._locate(tensor) if external else None
            if external and tensor.name:
                self.external.add(tensor.name)
            if _is_large(tensor):
                place = _place(tensor)
                if not external and (place[1] if place else _lacks_values(tensor)):
                    self._short.append(tensor.name)
                if place:
                    self._names[place[0]] = tensor.name
                self._hold(tensor)
            elif extent:
                self._load(tensor, extent, MAX_CONSTANT_ITEMS * _WIDEST_ITEM)

    def findings(self) -> list[Finding]:
        """Report large tensors that lack values, which onnx's checker cannot see in a stub."""
        if not self._short:
            return []
        others = f" and {len(self._short) - 1} more" if len(self._short) > 1 else ""
        message = f"the weights of tensor {abridged(self._short[0])}{others} are empty or cut off"
        return [Finding("fails", "weights", message, basis="file", hint="Export the model again.")]

    def serialise(self, model: ModelProto, locations: dict[str, str]) -> bytes | Streamed:
        """`model` with its weights back, and its external files renamed."""
        whole = ModelProto()
        whole.CopyFrom(model)
        for tensor in all_tensors(whole):
            if tensor.data_location == TensorProto.EXTERNAL:
                name = tensor.name
                tensor.ParseFromString(self._held[_index(tensor)])
                if name:
                    tensor.name = name
                for entry in tensor.external_data:
                    if entry.key == "location":
                        entry.value = locations.get(entry.value, entry.value)
        try:
            encoded = whole.SerializeToString()
        except (EncodeError, ValueError):
            raise self._too_large() from None
        if _MARK not in encoded:
            return encoded
        pieces = self._with_spans(encoded)
        if size_of(pieces) > MAX_BYTES:
            raise self._too_large()
        return Streamed(size_of(pieces), partial(self._file.chunks, pieces))

    def _with_spans(self, encoded: bytes) -> list[Piece]:
        def restored(span: Span) -> list[Piece] | None:
            tensor = TensorProto.FromString(encoded[span.start : span.end])
            if not (place := _place(tensor)):
                return None
            # Of a field that is there twice, the last counts.
            is_renamed = tensor.name != self._names[place[0]]
            return [place[0], TensorProto(name=tensor.name).SerializeToString() * is_renamed]

        def has_mark(span: Span) -> bool:
            return encoded.find(_MARK, *span) >= 0

        pieces = with_tensors_replaced(io.BytesIO(encoded), has_mark, restored)
        assert not any(isinstance(piece, bytes) and _MARK in piece for piece in pieces)
        return pieces

    def _too_large(self) -> InvalidInput:
        return InvalidInput(
            f"{self._path} would grow beyond 2 GiB", "Save its weights as external data."
        )

    def with_values(self, model: ModelProto, limit: int) -> ModelProto:
        """A copy with up to `limit` bytes of its large tensors back in it, the smallest first."""
        fuller = ModelProto()
        fuller.CopyFrom(model)
        stubs = [each for each in all_tensors(fuller) if each.data_location == TensorProto.EXTERNAL]
        for stub in sorted(stubs, key=lambda tensor: math.prod(tensor.dims)):
            limit -= _byte_size(stub) if stub.data_type in _SIZED_TYPES else 0
            if limit < 0:
                break
            stub.CopyFrom(self.load(stub))
        return fuller

    def load(self, stub: TensorProto) -> TensorProto:
        """The tensor that a stub stands for, with its values, wherever they are kept."""
        tensor = TensorProto.FromString(self._held[_index(stub)])
        if tensor.data_location == TensorProto.EXTERNAL:
            extent = self._locate(tensor)
            self._load(tensor, extent, extent.length)
        elif place := _place(tensor):
            with self._file.opened() as file:
                tensor.ParseFromString(read_span(file, place[0]))
        tensor.name = stub.name
        return tensor

    def _hold(self, tensor: TensorProto) -> None:
        stub = TensorProto(name=tensor.name, dims=tensor.dims, data_type=tensor.data_type)
        stub.data_location = TensorProto.EXTERNAL
        stub.external_data.add(key="location", value=f"{_STUB}{len(self._held)}")
        self._held.append(tensor.SerializeToString())
        tensor.CopyFrom(stub)

    def _load(self, tensor: TensorProto, extent: _Extent, limit: int) -> None:
        with open(self.files[extent.location], "rb") as file:
            file.seek(extent.offset)
            tensor.raw_data = file.read(min(extent.length, limit))
        tensor.ClearField("data_location")
        replace_all(tensor.external_data, ())

    def _locate(self, tensor: TensorProto) -> _Extent:
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        subject = f"{self._path}: tensor {abridged(tensor.name)}"
        if location not in self.files:
            self.files[location] = self._resolve(location, subject)
        size = self.files[location].stat().st_size
        try:
            offset = int(entries.get("offset", 0))
            length = int(entries["length"]) if "length" in entries else _byte_size(tensor)
        except (ValueError, KeyError):
            raise InvalidInput(f"{subject} has no usable offset, length or type") from None
        if min(offset, length) < 0 or offset + length > size:
            raise InvalidInput(
                f"{subject} needs bytes {offset} to {offset + length} of its external data file "
                f"{location}, which has only {size}",
                "The file is truncated, a Git LFS pointer, or another model's.",
            )
        if tensor.data_type in _SIZED_TYPES and length < (needed := _byte_size(tensor)):
            raise InvalidInput(
                f"{subject} needs {needed} bytes of weights, and has only {length} in {location}",
                "Export the model again.",
            )
        return _Extent(location, offset, length)

    def _resolve(self, location: str, subject: str) -> Path:
        if not isinstance(location, str) or not location or "\0" in location:
            raise InvalidInput(f"{subject} is external, but names no usable file")
        folder = Path(os.path.realpath(self._path.parent))
        spellings = (PurePosixPath(location), PureWindowsPath(location))
        file = Path(os.path.realpath(folder / location))
        # In a Hugging Face cache, the model and its data are links into one other folder.
        is_near = file.is_relative_to(folder) or (
            file.parent == Path(os.path.realpath(self._path)).parent
        )
        if any(path.anchor or ".." in path.parts for path in spellings) or not is_near:
            raise InvalidInput(
                f"{subject} keeps its data in {location}, which leads outside the model's folder",
                "Copy the model and its data, as plain files, into one folder.",
            )
        if not os.path.isfile(file):
            raise InvalidInput(
                f"{subject} keeps its data in the external file {location}, which is missing",
                f"Put it in {self._path.parent}.",
            )
        return file


def _index(stub: TensorProto) -> int:
    return int(stub.external_data[0].value.removeprefix(_STUB))


def _is_large(tensor: TensorProto) -> bool:
    return not 0 <= math.prod(tensor.dims) <= MAX_CONSTANT_ITEMS


def _place(tensor: TensorProto) -> tuple[Span, bool] | None:
    """For a marked tensor: where the file has it, and whether it lacks values."""
    if not (raw := tensor.raw_data).startswith(_MARK):
        return None
    start, end, lacks_values = _PLACE.unpack_from(raw, len(_MARK))
    return Span(start, end), lacks_values


def _lacks_values(tensor: TensorProto, raw_length: int | None = None) -> bool:
    """`raw_length` is that of raw data which was left in the file."""
    if tensor.data_type not in _SIZED_TYPES or tensor.HasField("segment"):
        return False
    if raw_length is not None or tensor.HasField("raw_data"):
        return (raw_length or len(tensor.raw_data)) < _byte_size(tensor)
    # Types of less than a byte are packed, so that a list has one entry for each byte.
    needed = min(math.prod(tensor.dims), _byte_size(tensor))
    return max(len(getattr(tensor, field)) for field in _VALUE_LISTS) < needed


def _byte_size(tensor: TensorProto) -> int:
    name = TensorProto.DataType.Name(tensor.data_type)
    bits = 8 * helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize
    for packed in (2, 4, 6):
        if name.removeprefix("U").startswith((f"INT{packed}", f"FLOAT{packed}")) and bits == 8:
            bits = packed
    return -(-math.prod(tensor.dims) * bits // 8)
