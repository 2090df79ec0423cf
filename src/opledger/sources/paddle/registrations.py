"""One REGISTER_OP_VERSION or REGISTER_PASS_CAPABILITY statement, after preprocessing."""

from bisect import bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import TYPE_CHECKING, NamedTuple

from opledger.domain.base import Model, Name, Provenance, abridged, build
from opledger.domain.changes import BUGFIX, CHANGE_KINDS, EFFECTS, Change, Checkpoint
from opledger.domain.errors import InvalidInput, nearest_names
from opledger.domain.passes import PassCapability, VersionConstraint
from opledger.sources.collector import Collector
from opledger.sources.files import SourceFile
from opledger.sources.paddle.expressions import evaluate
from opledger.sources.paddle.syntax import (
    NotUnderstood,
    field,
    name_of,
    offset_of,
    parse_expression,
    parts,
    text_of,
)
from opledger.sources.paddle.tokens import Token

if TYPE_CHECKING:
    from tree_sitter import Node

OP_VERSION = "REGISTER_OP_VERSION"
PASS_CAPABILITY = "REGISTER_PASS_CAPABILITY"

_Methods = dict[str, tuple[str, ...]]
"""The names of each method's arguments."""

_CHANGE_ARGUMENTS: _Methods = {
    **dict.fromkeys(EFFECTS, ("name", "remark")),
    **dict.fromkeys(("NewAttr", "ModifyAttr"), ("name", "remark", "default")),
    BUGFIX: ("remark",),
}
_RELATION_ARGUMENTS: _Methods = dict.fromkeys(("EQ", "NE", "LE", "GE"), ("op", "version"))


class _Named(Model):
    name: Name


class _Call(NamedTuple):
    method: "Node"
    arguments: dict[str, "Node"]


def read_registration(file: SourceFile, tokens: Sequence[Token], into: Collector) -> None:
    """`tokens` run from the macro's name to just before the semicolon."""
    texts = [token.text for token in tokens]
    if len(texts) < 4 or (texts[1], texts[3]) != ("(", ")") or not texts[2].isidentifier():
        raise file.error(tokens[0].line, f"{texts[0]} takes one bare name")
    # The name is not parsed, since an operator may be called `while`.
    statement = _Statement(file, [tokens[0], tokens[1], *tokens[3:]])
    place = file.at(tokens[0].line)
    try:
        chain = parse_expression(statement.text)
        name = _valid_name(chain, texts[2])
        if texts[0] == OP_VERSION:
            into.add_history(name, statement.history(chain), place)
        else:
            combinations = statement.combinations(chain)
            into.add_pass(PassCapability(name=name, combinations=combinations, provenance=place))
    except NotUnderstood as error:
        message = f"{texts[0]}({texts[2]}): {error.message}"
        raise file.error(statement.line_at(error.offset), message, error.hint) from None


class _Statement:
    def __init__(self, file: SourceFile, tokens: Sequence[Token]) -> None:
        self._file = file
        self._tokens = tokens
        self.text = " ".join(token.text for token in tokens)
        sizes = (len(token.text.encode(errors="surrogateescape")) + 1 for token in tokens[:-1])
        self._ends = list(accumulate(sizes))

    def line_at(self, offset: int) -> int:
        return self._tokens[bisect_right(self._ends, offset)].line

    def _place(self, node: "Node") -> Provenance:
        return self._file.at(self.line_at(offset_of(node)))

    def history(self, chain: "Node") -> list[Checkpoint]:
        history = []
        calls = _calls(chain, OP_VERSION, {"AddCheckpoint": ("note", "changes")})
        for version, (method, arguments) in enumerate(calls, 1):
            changes = _calls(arguments["changes"], "OpVersionDesc", _CHANGE_ARGUMENTS)
            note = _text(arguments["note"])
            history.append(
                Checkpoint(version, note, tuple(map(self._change, changes)), self._place(method))
            )
        return history

    def _change(self, call: _Call) -> Change:
        name, default = call.arguments.get("name"), call.arguments.get("default")
        return Change(
            next(kind for kind in CHANGE_KINDS if kind == text_of(call.method)),
            _valid_name(name, _text(name)) if name else None,
            _text(call.arguments["remark"]),
            evaluate(default) if default else None,
            self._place(call.method),
        )

    def combinations(self, chain: "Node") -> tuple[tuple[VersionConstraint, ...], ...]:
        start = "OpVersionComparatorCombination"
        return tuple(
            tuple(map(_constraint, _calls(call.arguments["tests"], start, _RELATION_ARGUMENTS)))
            for call in _calls(chain, PASS_CAPABILITY, {"AddCombination": ("tests",)})
        )


def _constraint(call: _Call) -> VersionConstraint:
    op, version = _text(call.arguments["op"]), evaluate(call.arguments["version"], "int32").value
    relation = text_of(call.method)
    try:
        return build(VersionConstraint, relation, op=op, relation=relation, version=version)
    except InvalidInput as error:
        raise NotUnderstood(call.method, error.message) from None


def _calls(node: "Node", start: str, methods: _Methods) -> list[_Call]:
    """The calls of `start().A(...).B(...)`, in order."""
    calls = []
    while True:
        if node.type == "parenthesized_expression":
            node = parts(node)[0]
        elif node.type == "call_expression" and field(node, "function").type == "field_expression":
            access = field(node, "function")
            calls.append(_call(field(access, "field"), parts(field(node, "arguments")), methods))
            node = field(access, "argument")
        elif name_of(node) in (f"{start}()", f"{start}{{}}"):
            return calls[::-1]
        else:
            found = abridged(text_of(node))
            raise NotUnderstood(node, f"expected a chain of calls on {start}(), and found {found}")


def _call(method: "Node", given: list["Node"], methods: _Methods) -> _Call:
    name = text_of(method)
    if name not in methods:
        hint = nearest_names(name, methods) or f"Expected {', '.join(methods)}."
        raise NotUnderstood(method, f"unknown method {abridged(name)}", hint)
    if len(given) != len(methods[name]):
        wanted = ", ".join(methods[name])
        raise NotUnderstood(
            method, f"{name} takes ({wanted}), and was given {len(given)} arguments"
        )
    return _Call(method, dict(zip(methods[name], given, strict=True)))


def _text(node: "Node") -> str:
    return str(evaluate(node, "string").value)


def _valid_name(node: "Node", name: str) -> str:
    try:
        return build(_Named, "bad name", name=name).name
    except InvalidInput as error:
        raise NotUnderstood(node, error.message) from None
