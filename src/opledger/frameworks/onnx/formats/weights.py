"""Keeps weights out of the way: a model is analysed with stubs in place of its large tensors."""

import math
import os
from dataclasses import dataclass
from pathlib import Path, PurePosixPath, PureWindowsPath

from google.protobuf.message import EncodeError
from onnx import ModelProto, TensorProto, helper

from opledger.analysis.findings import Finding
from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.frameworks.onnx.formats.protos import all_tensors, replace_all

MAX_CONSTANT_ITEMS = 1024
"""Tensors up to this size are read, since they may be axes or shapes."""
_WIDEST_ITEM = 16
_SIZED_TYPES = set(helper.get_all_tensor_dtypes()) - {TensorProto.STRING}
_VALUE_LISTS = ("float_data", "double_data", "int32_data", "int64_data", "uint64_data")
_STUB = "#"
"""onnx's checker takes a location that begins so for data in memory, and looks for no file."""


@dataclass(frozen=True)
class _Extent:
    location: str
    offset: int
    length: int


class Weights:
    """The large tensors of one model, and the files that hold its external data."""

    def __init__(self, model: ModelProto, path: Path) -> None:
        """Take the large tensors out of `model`, and bring its small external ones in."""
        self.files: dict[str, Path] = {}
        """By location, as the model spells it."""
        self.external: set[str] = set()
        """The names of the tensors that those files hold."""
        self._path = path
        self._held: list[bytes] = []
        self._short: list[str] = []
        for tensor in all_tensors(model):
            external = tensor.data_location == TensorProto.EXTERNAL
            extent = self._locate(tensor) if external else None
            if external and tensor.name:
                self.external.add(tensor.name)
            if not 0 <= math.prod(tensor.dims) <= MAX_CONSTANT_ITEMS:
                if not external and _lacks_values(tensor):
                    self._short.append(tensor.name)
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

    def serialise(self, model: ModelProto, locations: dict[str, str]) -> bytes:
        """The bytes of `model` with its weights back, and its external files renamed."""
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
            return whole.SerializeToString()
        except (EncodeError, ValueError):
            raise InvalidInput(
                f"{self._path} would grow beyond 2 GiB", "Save its weights as external data."
            ) from None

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


def _lacks_values(tensor: TensorProto) -> bool:
    if tensor.data_type not in _SIZED_TYPES or tensor.HasField("segment"):
        return False
    if tensor.HasField("raw_data"):
        return len(tensor.raw_data) < _byte_size(tensor)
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
