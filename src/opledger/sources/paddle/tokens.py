"""C++ text as preprocessing tokens, grouped into directives and the code between them."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from opledger.sources.files import SourceFile


class Token(NamedTuple):
    text: str
    line: int
    spaced: bool = True
    """Whether white space came before it."""
    hidden: frozenset[str] = frozenset()
    """The macros that produced it, which must not expand again within it."""


_TOKEN = re.compile(
    r"""(?P<space> (?: [ \t\f\v] | \\[ \t]*\n | //(?:\\\n|[^\n])* | /\*.*?\*/ )* )
    (?: (?P<newline> \n | \Z )
      | (?P<token>
          (?:u8|[uUL])? R" (?P<fence>[^\s()\\]{0,16}) \( .*? \) (?P=fence) "
        | (?P<unclosed> /\* | (?:u8|[uUL])? R" )
        | (?:u8|[uUL])? " (?:\\.|[^"\\\n])* "
        | ' (?:\\.|[^'\\\n])* '
        | \.?\d (?:[eEpP][-+]|'\w|[\w.])*
        | \w+
        | \#\# | \.\.\. | :: | << | >> | && | \|\| | [-+<>=!]= | -> | \+\+ | --
        | . ) )""",
    re.VERBOSE | re.DOTALL,
)


def logical_lines(file: SourceFile) -> Iterator[list[Token]]:
    """Without comments, and with continued lines joined."""
    if b"\0" in file.data:
        raise file.error(1, "not UTF-8 text: it may be UTF-16", "Save it as UTF-8.")
    # Comments are often in a local encoding, which matters as little here as to a compiler.
    text = b"\n".join(file.data.splitlines()).decode("utf-8-sig", "surrogateescape")
    tokens: list[Token] = []
    line = 1
    for match in _TOKEN.finditer(text):
        space, _, token, _, unclosed = match.groups()
        line += space.count("\n")
        if unclosed:
            raise file.error(line, f"the {unclosed} that opens here is never closed")
        if token is not None:
            tokens.append(Token(token, line, bool(space) or not tokens))
            line += token.count("\n")
            continue
        if tokens:
            yield tokens
        tokens = []
        line += 1
