"""Protobuf messages from a table of fields, with no generated code.

Each schema has a descriptor pool of its own, so it cannot clash with the classes that Paddle,
MindSpore or ONNX register when they are imported into the same process.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from opledger.domain.errors import InvalidInput


@dataclass(frozen=True)
class Schema:
    """A proto2 file: `messages` maps each name to its fields, {number: "LABEL TYPE NAME"}.

    TYPE is a scalar type or another message of the table. Declare an enum as int32: the bytes
    are the same, and values added later stay readable. Repeated numbers are written unpacked.
    """

    name: str
    about: str
    messages: Mapping[str, Mapping[int, str]]

    @property
    def package(self) -> str:
        return f"opledger.{self.name}"

    def unparsed(self, *fields: str) -> "Schema":
        """The same schema, with each MESSAGE.FIELD left as its bytes."""

        def declared(message: str, declaration: str) -> str:
            label, _, name = declaration.split()
            return f"{label} bytes {name}" if f"{message}.{name}" in fields else declaration

        messages = {
            message: {number: declared(message, each) for number, each in own.items()}
            for message, own in self.messages.items()
        }
        return replace(self, messages=messages)

    def new(self, message: str, /, **fields: Any) -> Any:
        return self._classes[message](**fields)

    def parse(self, message: str, data: bytes, what: str) -> Any:
        """The message in `data`, with its unknown fields kept. `what` names it in an error.

        A string that is not UTF-8 may be read as bytes, as proto2 allows.
        """
        parsed = self._classes[message]()
        try:
            parsed.ParseFromString(data)
        except _decode_errors():
            raise InvalidInput(f"{what} is cut off, damaged or another kind of file") from None
        if not parsed.IsInitialized():
            missing = parsed.FindInitializationErrors()[0]
            raise InvalidInput(f"{what} is damaged or another kind of file: it lacks {missing}")
        return parsed

    def text(self) -> str:
        """The same schema as a .proto file."""
        lines = [f"// {line}".rstrip() for line in self.about.strip().splitlines()]
        lines += ["", 'syntax = "proto2";', "", f"package {self.package};"]
        for message, fields in self.messages.items():
            declarations = [f"  {field} = {number};" for number, field in fields.items()]
            lines += ["", f"message {message} {{", *declarations, "}"]
        return "\n".join(lines) + "\n"

    @cached_property
    def _classes(self) -> dict[str, Any]:
        from google.protobuf import descriptor_pb2, descriptor_pool, message_factory

        file = descriptor_pb2.FileDescriptorProto(
            name=f"{self.name}.proto", package=self.package, syntax="proto2"
        )
        for message, fields in self.messages.items():
            declared = file.message_type.add(name=message)
            for number, declaration in fields.items():
                label, kind, name = declaration.split()
                field = declared.field.add(name=name, number=number)
                field.label = field.Label.Value(f"LABEL_{label.upper()}")
                if kind in self.messages:
                    field.type, field.type_name = field.TYPE_MESSAGE, f".{self.package}.{kind}"
                else:
                    field.type = field.Type.Value(f"TYPE_{kind.upper()}")
        classes = message_factory.GetMessages([file], descriptor_pool.DescriptorPool())
        return {message: classes[f"{self.package}.{message}"] for message in self.messages}


def field_header(number: int, size: int) -> bytes:
    """What precedes `size` bytes of a message in the field `number`, which is below 16."""
    header = [number << 3 | 2]
    while size > 0x7F:
        header.append(size & 0x7F | 0x80)
        size >>= 7
    return bytes([*header, size])


def _decode_errors() -> tuple[type[Exception], ...]:
    from google.protobuf.message import DecodeError

    return DecodeError, UnicodeDecodeError
