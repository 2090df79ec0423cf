"""Checkpoints as YAML, to paste at the end of an operator's `version` list."""

import json
import re
from collections.abc import Callable, Sequence
from typing import Any

from opledger.domain.changes import Checkpoint
from opledger.domain.errors import InvalidInput
from opledger.domain.values import Value
from opledger.sources.operator_file.format import ACTIONS

_VERBS = {kind: verb for verb, kind in ACTIONS.items()}
_KEYWORDS = ("y", "n", "yes", "no", "on", "off", "true", "false", "null")


def plain_fields(default: Value) -> dict[str, str]:
    if default.type == "unknown":
        return {}
    try:
        needs_type = (
            default.type in ("bytes", "complex") or Value.of(default.to_python()) != default
        )
    except InvalidInput:
        needs_type = True
    written = {"default": _flow(default.as_json()["value"], "float" in default.type)}
    return {**written, "type": default.type} if needs_type else written


def checkpoints_as_yaml(
    steps: Sequence[Checkpoint], fields_of: Callable[[Value], dict[str, str]] = plain_fields
) -> str:
    lines = []
    for step in steps:
        lines.append(f"- checkpoint: {scalar(step.note.strip())}")
        lines.append("  action:" if step.changes else "  action: []")
        for change in step.changes:
            lines.append(f"    - {_VERBS[change.kind]}: {scalar(change.name or 'fix_bug')}")
            fields = {"to": scalar(change.to)} if change.to else {}
            fields |= {"comment": scalar(change.remark)} if change.remark else {}
            fields |= fields_of(change.default) if change.default else {}
            lines += (f"      {key}: {text}" for key, text in fields.items())
    return "\n".join(lines)


def scalar(text: str) -> str:
    """`text` as a YAML scalar, quoted unless YAML 1.1 and 1.2 both read it as that text."""
    is_plain = re.fullmatch(r"[A-Za-z_]([\w .]*[\w.])?", text) and text.lower() not in _KEYWORDS
    return text if is_plain else json.dumps(text, ensure_ascii=not text.isprintable())


def _flow(value: Any, is_float: bool) -> str:
    if isinstance(value, list):
        return f"[{', '.join(_flow(item, is_float) for item in value)}]"
    if is_float and isinstance(value, str):
        return value.replace("inf", ".inf").replace("nan", ".nan")
    return json.dumps(value, ensure_ascii=not str(value).isprintable())
