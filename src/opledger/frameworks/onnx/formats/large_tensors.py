"""Leaves a model's large tensors in its file, and copies them from there into the result.

Protobuf can only parse a whole message, into a copy of it. So the few fields that lead to a tensor
are followed here, in the encoded bytes.
"""

import io
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple

from google.protobuf.message import DecodeError
from onnx import AttributeProto, GraphProto, ModelProto, NodeProto, TensorProto

from opledger.domain.errors import InvalidInput

SMALLEST_LEFT = 2**16
"""In bytes. A smaller tensor is read with the rest."""
MAX_BYTES = 2**31 - 1
"""Protobuf's own limit. Larger models keep their weights in external files."""

_LEADS_TO: Mapping[type, Mapping[int, type]] = {
    ModelProto: {ModelProto.GRAPH_FIELD_NUMBER: GraphProto},
    GraphProto: {
        GraphProto.NODE_FIELD_NUMBER: NodeProto,
        GraphProto.INITIALIZER_FIELD_NUMBER: TensorProto,
    },
    NodeProto: {NodeProto.ATTRIBUTE_FIELD_NUMBER: AttributeProto},
    AttributeProto: {
        AttributeProto.T_FIELD_NUMBER: TensorProto,
        AttributeProto.G_FIELD_NUMBER: GraphProto,
    },
}
_VARINT, _LENGTH_DELIMITED = 0, 2
_FIXED_WIDTHS = {1: 8, 5: 4}
_DEEPEST = 100
_CHUNK = 2**20


class Span(NamedTuple):
    start: int
    end: int


Piece = bytes | Span
"""Of an encoded message: its bytes, or where a file has them."""


class _Field(NamedTuple):
    number: int
    whole: Span
    content: Span | None
    """Of a field that is delimited by its length."""


class ModelFile:
    """A file that is read again later, and must not have changed by then."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()
        self._identity: tuple[int, ...] | None = None

    @contextmanager
    def opened(self) -> Iterator[BinaryIO]:
        try:
            file = self.path.open("rb")
        except OSError as error:
            raise InvalidInput(f"cannot read {self.path}: {error.strerror}") from None
        with file:
            self._require_unchanged(file)
            yield file
            self._require_unchanged(file)

    def chunks(self, pieces: Sequence[Piece]) -> Iterator[bytes]:
        with self.opened() as file:
            for piece in pieces:
                if isinstance(piece, bytes):
                    yield piece
                    continue
                for start in range(piece.start, piece.end, _CHUNK):
                    yield read_span(file, Span(start, min(start + _CHUNK, piece.end)))

    def _require_unchanged(self, file: BinaryIO) -> None:
        status = os.fstat(file.fileno())
        identity = status.st_ino, status.st_size, status.st_mtime_ns
        if self._identity not in (None, identity):
            raise InvalidInput(f"{self.path} changed while it was in use", "Try again.")
        self._identity = identity


def with_tensors_replaced(
    file: BinaryIO,
    is_wanted: Callable[[Span], bool],
    replacement: Callable[[Span], Sequence[Piece] | None],
) -> list[Piece]:
    """The model in `file`, looking only into the messages that are wanted. Raises DecodeError."""

    def rewritten(kind: type, span: Span, depth: int) -> Sequence[Piece]:
        if kind is TensorProto or depth > _DEEPEST:
            return (kind is TensorProto and replacement(span)) or [read_span(file, span)]
        pieces: list[Piece] = []
        copied = span.start
        for number, whole, content in _fields(file, span):
            if content and number in _LEADS_TO[kind] and is_wanted(content):
                inner = rewritten(_LEADS_TO[kind][number], content, depth + 1)
                head = _varint(number << 3 | _LENGTH_DELIMITED) + _varint(size_of(inner))
                pieces += [read_span(file, Span(copied, whole.start)) + head, *inner]
                copied = whole.end
        return [*pieces, read_span(file, Span(copied, span.end))]

    return list(rewritten(ModelProto, Span(0, file.seek(0, io.SEEK_END)), 0))


def without_raw_data(file: BinaryIO, tensor: Span) -> tuple[TensorProto, int | None]:
    """The tensor, and the length of the raw data that was left out of it, if it has any."""
    parts, length, copied = [], None, tensor.start
    for number, whole, content in _fields(file, tensor):
        if content and number == TensorProto.RAW_DATA_FIELD_NUMBER:
            parts.append(read_span(file, Span(copied, whole.start)))
            length, copied = content.end - content.start, whole.end
        elif number == TensorProto.STRING_DATA_FIELD_NUMBER:  # one field for each item
            return TensorProto.FromString(read_span(file, tensor)), None
    parts.append(read_span(file, Span(copied, tensor.end)))
    return TensorProto.FromString(b"".join(parts)), length


def size_of(pieces: Sequence[Piece]) -> int:
    return sum(len(each) if isinstance(each, bytes) else each.end - each.start for each in pieces)


def read_span(file: BinaryIO, span: Span) -> bytes:
    file.seek(span.start)
    return file.read(span.end - span.start)


def _fields(file: BinaryIO, message: Span) -> Iterator[_Field]:
    start = message.start
    while start < message.end:
        file.seek(start)
        number, wire_type = divmod(_read_varint(file), 8)
        if wire_type not in (_VARINT, _LENGTH_DELIMITED, *_FIXED_WIDTHS):
            raise DecodeError("a group, which no model has")
        length = _FIXED_WIDTHS.get(wire_type) or _read_varint(file)
        content = Span(file.tell(), file.tell() + (0 if wire_type == _VARINT else length))
        if content.end > message.end:
            raise DecodeError("a field is cut off")
        is_delimited = wire_type == _LENGTH_DELIMITED
        yield _Field(number, Span(start, content.end), content if is_delimited else None)
        start = content.end


def _read_varint(file: BinaryIO) -> int:
    number = 0
    for shift in range(0, 64, 7):
        if not (byte := file.read(1)):
            break
        number |= (byte[0] & 0x7F) << shift
        if byte[0] < 0x80:
            return number
    raise DecodeError("a number is cut off or too long")


def _varint(number: int) -> bytes:
    shifts = range(0, number.bit_length() or 1, 7)
    return bytes(number >> shift & 0x7F | 0x80 * (shift != shifts[-1]) for shift in shifts)
