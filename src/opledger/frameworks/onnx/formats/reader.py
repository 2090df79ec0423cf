"""Reads a .onnx file, or names the reason why it cannot be one."""

from dataclasses import dataclass
from pathlib import Path

from google.protobuf.message import DecodeError, Message
from onnx import FunctionProto, ModelProto

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.frameworks.onnx.extra import dialect_of
from opledger.frameworks.onnx.formats.large_tensors import MAX_BYTES, ModelFile
from opledger.frameworks.onnx.formats.protos import walk
from opledger.frameworks.onnx.formats.weights import Weights, without_large_tensors

_FOREIGN = {
    b"version https://git-lfs": "a Git LFS pointer, not the model; run `git lfs pull`",
    b"PK\x03\x04": "a zip archive, such as a PyTorch checkpoint",
    b"\x1f\x8b": "compressed with gzip",
    b"\x89HDF": "an HDF5 file",
    b"{": "JSON; only ONNX's binary format is read",
    b"<": "HTML, XML or ONNX's text syntax; only the binary format is read",
}
_LONGEST_SIGN = max(map(len, _FOREIGN))
_SMALLEST_SCANNED = 2**22
"""A smaller file is quicker to read whole."""


@dataclass(frozen=True)
class OnnxModel:
    """`proto` has stubs in place of large tensors, which `weights` can put back."""

    path: Path
    proto: ModelProto
    weights: Weights


def read(path: Path) -> OnnxModel:
    try:
        if (size := path.stat().st_size) > MAX_BYTES:
            raise InvalidInput(f"{path} is larger than 2 GiB, which no ONNX model file can be")
        if size < _SMALLEST_SCANNED:
            return parse(path.read_bytes(), path)
        file = ModelFile(path)
        with file.opened() as opened:
            _require_binary(opened.read(_LONGEST_SIGN), path)
            data = without_large_tensors(opened)
        return parse(data, path, file)
    except DecodeError:
        raise _unparsable(path) from None
    except OSError as error:
        raise InvalidInput(f"cannot read {error.filename or path}: {error.strerror}") from None


def parse(data: bytes, path: Path, file: ModelFile | None = None) -> OnnxModel:
    """`path` is where the bytes were, or will be: external data is sought beside it."""
    _require_binary(data, path)
    try:
        proto = ModelProto.FromString(data)
    except DecodeError:
        raise _unparsable(path) from None
    if proto.ir_version <= 0 or not proto.HasField("graph"):
        raise InvalidInput(f"{path} is not an ONNX model: it has no graph or no IR version")
    if not proto.opset_import:
        if proto.ir_version >= 3:
            raise InvalidInput(
                f"{path} declares no opset: it is truncated, or was saved unfinished"
            )
        proto.opset_import.add(domain="", version=1)
    weights = Weights(proto, file or ModelFile(path), path)
    # Parsing afresh frees the memory of the weights that were taken out.
    proto = ModelProto.FromString(proto.SerializeToString())
    if not _text_is_sound(proto):
        raise InvalidInput(f"{path} is damaged: a name in it is not UTF-8")
    attributes = [each for node in walk(proto.graph.node) for each in node.attribute]
    for attribute in (*attributes, *(each for f in proto.functions for each in f.attribute_proto)):
        if attribute.ref_attr_name:
            raise InvalidInput(
                f"{path} is damaged: attribute {abridged(attribute.name)} refers to "
                f"{abridged(attribute.ref_attr_name)}, outside any function"
            )
    for owner in importers(proto):
        declared = opsets(owner)
        if any(declared[dialect_of(each.domain)] != each.version for each in owner.opset_import):
            raise InvalidInput(f"{path} declares two different opsets for one domain")
    return OnnxModel(path, proto, weights)


def _require_binary(head: bytes, path: Path) -> None:
    if not head:
        raise InvalidInput(f"{path} is empty")
    for start, what in _FOREIGN.items():
        if head.startswith(start):
            raise InvalidInput(f"{path} is not an ONNX model: it is {what}")


def _unparsable(path: Path) -> InvalidInput:
    return InvalidInput(
        f"{path} is not an ONNX model, or is a truncated or damaged one: it does not parse",
        "Subgraphs that nest more than about 30 deep do not parse either.",
    )


def importers(model: ModelProto) -> list[ModelProto | FunctionProto]:
    """Whatever declares opsets: the model, and then each of its functions."""
    return [model, *model.functions]


def opsets(owner: ModelProto | FunctionProto) -> dict[str, int]:
    """By dialect."""
    return {dialect_of(each.domain): each.version for each in owner.opset_import}


def _text_is_sound(message: Message) -> bool:
    """Protobuf hands out bytes for a string field that it cannot decode."""
    for field, value in message.ListFields():
        if field.type == field.TYPE_STRING and field.name != "doc_string":
            items = [value] if isinstance(value, str | bytes) else value
            if not all(isinstance(item, str) for item in items):
                return False
        elif field.type == field.TYPE_MESSAGE and field.name != "metadata_props":
            parts = [value] if isinstance(value, Message) else value
            if not all(map(_text_is_sound, parts)):
                return False
    return True
