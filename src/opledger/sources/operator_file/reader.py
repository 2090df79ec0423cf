"""Reads an operator file, whose values are plain YAML."""

import re
from collections.abc import Callable
from typing import Any

from opledger.domain.base import abridged, build
from opledger.domain.changes import BUGFIX, Change, Checkpoint, names_by_version
from opledger.domain.errors import InvalidInput
from opledger.domain.passes import PassCapability, VersionConstraint
from opledger.domain.rules import Rule
from opledger.domain.signatures import DEFAULT_DIALECT, Attribute, Port, Signature
from opledger.domain.values import Value
from opledger.sources.collector import Collector
from opledger.sources.document import DocumentNode, with_python_none
from opledger.sources.operator_file.format import (
    ACTIONS,
    Action,
    AttributeEntry,
    CheckpointEntry,
    OperatorEntry,
    OperatorFile,
    PassEntry,
    SignatureEntry,
)

ReadDefault = Callable[[DocumentNode, str | None], Value]
"""From the node of a default, and the type written beside it."""

_LOOKS_LIKE_CPP = re.compile(
    r"(std|paddle|boost)::|static_cast<|[-+]?(\d+\.\d*|\.\d+|\d+(?=e))(e[-+]?\d+)?f$"
)
_LOOKS_LIKE_PYTHON = re.compile(
    r"\((\s*|.*,.*)\)$|(float|int|bool|str|list|tuple|dict)\(.*\)$|b['\"]"
    r"|-?(math|np|numpy|torch|paddle)\.(inf|nan|pi|e|\w+\(.*\))$"
)
_NON_FINITE_WORD = re.compile(r"[-+]?(inf|infinity|nan)", re.IGNORECASE | re.ASCII)
_BOOL_WORDS = {"yes": True, "on": True, "no": False, "off": False}


def read_operator_file(document: DocumentNode, into: Collector) -> None:
    document = with_python_none(document)
    if isinstance(document.value, list):
        for entry in document.items():
            _read_operator(entry, DEFAULT_DIALECT, into)
        return
    if not isinstance(document.value, dict | None):
        raise document.error("expected a list of operators, or a mapping with `ops`")
    lists = ("ops", "passes", "rules")
    document.only("$schema", "registry", "dialect", *lists)
    heading = {key: node for key, node in document.fields().items() if key not in lists}
    header = DocumentNode(document.file, document.line, heading).validate(OperatorFile)
    if header.registry and into.registry not in (None, header.registry):
        raise document["registry"].error(
            f"this file is for {header.registry}, and another is for {into.registry}",
            "Import them one at a time.",
        )
    into.registry = header.registry or into.registry
    for entry in document.get("ops").items():
        _read_operator(entry, header.dialect, into)
    for entry in document.get("passes").items():
        into.add_pass(_read_pass(entry))
    for entry in document.get("rules").items():
        entry.only(*(name for name in Rule.model_fields if name != "provenance"))
        into.add_rule(entry.validate(Rule).model_copy(update={"provenance": entry.provenance}))


def _read_operator(entry: DocumentNode, dialect: str, into: Collector) -> None:
    entry.only(*OperatorEntry.model_fields)
    op = read_name(entry)
    if "version" in entry.fields():
        history = read_history(entry["version"], plain_default)
        with entry.locating_errors():
            names_by_version(op, history)  # raises unless its renames lead to `op`
        into.add_history(op, history, entry.provenance)
    into.add_operator(op, entry.provenance)
    if entry.get("signature").value is not None:
        into.add_signature(_read_signature(entry["signature"], op, dialect))


def read_name(entry: DocumentNode) -> str:
    return DocumentNode(entry.file, entry.line, {"op": entry["op"]}).validate(OperatorEntry).op


def read_history(steps: DocumentNode, read_default: ReadDefault) -> list[Checkpoint]:
    history = []
    for version, step in enumerate(steps.items(), 1):
        step.only(*CheckpointEntry.model_fields)
        changes = tuple(_read_change(action, read_default) for action in step["action"].items())
        note = step.validate(CheckpointEntry).checkpoint
        history.append(Checkpoint(version, note, changes, step.provenance))
    return history


def _read_change(node: DocumentNode, read_default: ReadDefault) -> Change:
    node.only(*Action.model_fields)
    action = node.validate(Action)
    kind, subject = ACTIONS[action.verb], getattr(action, action.verb) or action.name
    if kind == BUGFIX:
        return Change(kind, None, action.comment or subject or "", None, node.provenance)
    default = read_default(node["default"], action.type) if "default" in node.fields() else None
    return Change(kind, subject, action.comment or "", default, node.provenance, action.to)


def _read_signature(node: DocumentNode, op: str, dialect: str) -> Signature:
    node.only(*SignatureEntry.model_fields)
    slots: dict[str, Any] = {}
    for key in SignatureEntry.model_fields:
        read = _read_attribute if key == "attrs" else _read_port
        items: dict[str, Attribute | Port] = {}
        for entry in node.get(key).items():
            item = read(entry)
            if items.setdefault(item.name, item) is not item:
                raise entry.error(f"{op} has {item.name} twice in its {key}")
        slots[key] = tuple(items.values())
    return Signature(op=op, dialect=dialect, provenance=node.provenance, **slots)


def _read_port(node: DocumentNode) -> Port:
    if node.written is not None:
        node = DocumentNode(node.file, node.line, {"name": node})
    node.only(*Port.model_fields)
    return node.validate(Port)


def _read_attribute(node: DocumentNode) -> Attribute:
    node.only(*AttributeEntry.model_fields)
    entry = node.validate(AttributeEntry)
    default = plain_default(node["default"], entry.type) if "default" in node.fields() else None
    type = entry.type or (default.type if default and default.type != "none" else None)
    if type is None:
        raise node.error(f"attribute {entry.name} needs a type")
    if default and default.type not in (type, "none"):
        raise node.error(f"attribute {entry.name} is {type}, and its default is {default.type}")
    return Attribute(
        name=entry.name, type=type, default=default, optional=entry.optional, extra=entry.extra
    )


def _read_pass(node: DocumentNode) -> PassCapability:
    node.only("pass", "combinations")
    combinations = [
        [_read_constraint(each) for each in one.items()] for one in node.get("combinations").items()
    ]
    name = DocumentNode(node.file, node.line, {"pass": node["pass"]}).validate(PassEntry).name
    return build(
        PassCapability, name, name=name, combinations=combinations, provenance=node.provenance
    )


def _read_constraint(node: DocumentNode) -> VersionConstraint:
    with node.locating_errors():
        return VersionConstraint.parse(node.text())


def plain_default(node: DocumentNode, type: str | None) -> Value:
    """YAML 1.2 decides, unless a type is written: then `no` can be a bool, and 1.10 a string."""
    if isinstance(node.value, dict) and type != "scalar":
        node.only("type", "value")
        if type not in (None, node["type"].text()):
            raise node.error(f"the type is given twice, as {type} and {node['type'].text()}")
        type, node = node["type"].text(), node.get("value")
    elif node.value is None:
        if node.written == "":
            raise node.error(
                "the default is blank",
                'Write null for none, or "" for an empty string, or leave the key out.',
            )
        _refuse_none_as_string(node, type)
        return Value.of(None)
    if node.value == [] and type is None:
        raise node.error("the type of [] is ambiguous", "Add one beside it: `type: int64[]`.")
    item_type = type.removesuffix("[]") if type else None
    if isinstance(node.value, list):
        value = [_plain_item(item, item_type) for item in node.value]
    else:
        value = _plain_item(node, item_type)
    try:
        return Value.of(value, type)
    except InvalidInput as error:
        is_untyped_list = type is None and isinstance(value, list)
        hint = "Give every item one type, or add `type:` beside it." if is_untyped_list else ""
        raise node.error(error.message, hint) from None


def _refuse_none_as_string(node: DocumentNode, type: str | None) -> None:
    if type == "string" and node.written == "None" and not node.quoted:
        raise node.error(
            "None could be no value or text", 'Write null for none, or "None" for the text.'
        )


def _plain_item(node: DocumentNode, type: str | None) -> Any:
    _refuse_none_as_string(node, type)
    if node.written is None or node.quoted or node.value is None:
        return node.plain()
    if type == "string":
        return node.written
    if type == "bool":
        return _BOOL_WORDS.get(node.written.lower(), node.value)
    if _NON_FINITE_WORD.fullmatch(node.written):
        if type is None:
            raise node.error(
                f"{node.written} could be a number or text",
                "Write .inf or .nan for the number, or add `type:`, or quote the text.",
            )
        return float(node.written)
    if _LOOKS_LIKE_CPP.match(node.written):
        raise node.error(
            f"{abridged(node.written)} looks like C++, and this file's values are plain YAML",
            "Write a plain value with its `type:`, quote it if it is text, or pass --values cpp.",
        )
    if _LOOKS_LIKE_PYTHON.match(node.written):
        raise node.error(
            f"{abridged(node.written)} looks like Python, and this file's values are plain YAML",
            "Write a list as [1, 2] and infinity as .inf, or quote it if it is text.",
        )
    return node.value
