"""Attributes as people type them: `NAME=VALUE` and `NAME:TYPE=VALUE`."""

import json
import math
import re
from typing import Any

from opledger.domain.errors import InvalidInput, nearest_names
from opledger.domain.values import VALUE_TYPES, Value

_TEXT_TYPES = ("string", "dtype", "place", "bytes", "tensor", "graph", "block")
_WORDS = {
    "true": True, "false": False, "none": None, "null": None,
    "nan": math.nan, "inf": math.inf, "+inf": math.inf, "-inf": -math.inf,
    "infinity": math.inf, "-infinity": -math.inf,
}  # fmt: skip
_INTEGER = re.compile(r"[+-]?[0-9]+")
# No two neighbouring parts of these can match the same text, so a failure takes linear time.
_FLOAT = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_ITEM = re.compile(
    r"""\s*(?:(?P<quoted>"(?:[^"\\]|\\.)*"|'[^']*')\s*|(?P<bare>[^\s,"'\[\]][^,"'\[\]]*))(?:,|$)"""
)


def parse_attribute(text: str) -> tuple[str, Value | None]:
    """The name and the default. A bare NAME has no default."""
    head, equals, literal = text.partition("=")
    name, colon, type = (part.strip() for part in head.partition(":"))
    if colon and type not in VALUE_TYPES:
        raise InvalidInput(
            f"{name}: no type named {type!r}",
            nearest_names(type, VALUE_TYPES) or "Types include int32, float32 and int64[].",
        )
    if not equals and not colon:
        return name, None
    if not equals and type not in ("none", "unknown"):
        raise InvalidInput(f"{text} has a type but no value", f"Write {name}:{type}=VALUE.")
    try:
        return name, Value.of(_parse(literal, type) if equals else None, type or None)
    except InvalidInput as error:
        raise InvalidInput(f"{name}: {error.message}", error.hint) from None


def _parse(literal: str, type: str) -> Any:
    if type in _TEXT_TYPES:
        return _item(literal) if literal.startswith('"') else literal
    text = literal.strip()
    if type == "complex" and not text.startswith("["):
        try:
            return complex(text)
        except ValueError:
            return text
    if text.startswith("["):
        if not text.endswith("]"):
            raise InvalidInput(f"the list {text:.60} is not closed")
        text = text[1:-1].strip()
    elif not type.endswith(("[]", "_array")):
        return _item(text)
    items, position = [], 0
    while position < len(text):
        if not (match := _ITEM.match(text, position)):
            raise InvalidInput(f"{literal:.60} is not a flat list, such as [1, 2]")
        item = match["quoted"] or match["bare"].rstrip()
        items.append(item if match["bare"] and type == "string[]" else _item(item))
        position = match.end()
    return items


def _item(text: str) -> Any:
    try:
        if text.startswith('"'):
            return json.loads(text)
        if _INTEGER.fullmatch(text):
            return int(text)
    except ValueError:
        raise InvalidInput(f"cannot read the value {text:.60}") from None
    if len(text) > 1 and text[0] == text[-1] == "'":
        return text[1:-1]
    if _FLOAT.fullmatch(text):
        if math.isinf(float(text)):
            raise InvalidInput(f"{text:.60} does not fit in float64")
        return float(text)
    return _WORDS.get(text.lower(), text)
