"""C++ number and string literals. A long has 64 bits, as on Linux and macOS."""

import math
import re
from collections.abc import Iterable

from opledger.domain.errors import InvalidInput
from opledger.domain.values import Value

_INTEGER = re.compile(r"([-+]?)(0x[0-9a-f]+|0b[01]+|[0-9]+)(l{0,2})")
_FLOAT = re.compile(r"([-+]?(?:[0-9]+\.[0-9]*|\.[0-9]+|[0-9]+(?=e))(?:e[-+]?[0-9]+)?)(f?)")
_RAW = re.compile(rb'(?:u8)?R"([^(]*)\((.*)\)\1"', re.DOTALL)
_QUOTED = re.compile(rb'(?:u8)?"(.*)"', re.DOTALL)
_ESCAPE = re.compile(rb"\\([0-7]{1,3}|x[0-9a-fA-F]+|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8}|.)", re.DOTALL)
_SIMPLE_ESCAPES = {
    b"n": b"\n", b"t": b"\t", b"r": b"\r", b"a": b"\a", b"b": b"\b", b"f": b"\f", b"v": b"\v",
    b"\n": b"",
}  # fmt: skip


def number(text: str) -> Value:
    text = text.replace("'", "").lower()
    if match := _FLOAT.fullmatch(text):
        if math.isinf(float(match[1])):
            raise InvalidInput("it is out of range")
        return Value.of(float(match[1]), "float32" if match[2] else "float64")
    if match := _INTEGER.fullmatch(text):
        sign, digits, long = match.groups()
        magnitude = int(digits, 8 if re.fullmatch(r"0[0-9]+", digits) else 0)
        type = "int64" if long or magnitude >= 2**31 else "int32"
        return Value.of(-magnitude if sign == "-" else magnitude, type)
    raise InvalidInput("an attribute cannot have this type of number")


def string(adjacent: Iterable[bytes]) -> str:
    try:
        return b"".join(map(_content, adjacent)).decode()
    except UnicodeError:
        raise InvalidInput("the text is not UTF-8; save the file as UTF-8") from None


def _content(literal: bytes) -> bytes:
    if raw := _RAW.fullmatch(literal):
        return raw[2]
    if quoted := _QUOTED.fullmatch(literal):
        return _ESCAPE.sub(_unescape, quoted[1])
    raise InvalidInput("only narrow string literals can be joined and read")


def _unescape(match: "re.Match[bytes]") -> bytes:
    escape = match[1]
    if escape[:1] in b"01234567":
        return bytes([int(escape, 8)])
    if len(escape) == 1:
        return _SIMPLE_ESCAPES.get(escape, escape)
    code = int(escape[1:], 16)
    return bytes([code]) if escape[:1] == b"x" else chr(code).encode()


def quoted(text: str) -> str:
    """`text` as a C++ string literal."""
    escaped = text.replace("\\", "\\\\").replace('"', '\\"')
    return '"' + re.sub(r"[\x00-\x1f]", lambda match: f"\\{ord(match[0]):03o}", escaped) + '"'
