"""Macro expansion, as the C++ standard has it: arguments, `#`, `##` and rescanning."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from opledger.sources.files import SourceFile
from opledger.sources.paddle.tokens import Token

MAX_EXPANDED_TOKENS = 500_000
MAX_MACRO_DEPTH = 64


@dataclass(frozen=True)
class Macro:
    name: str
    parameters: tuple[str, ...] | None
    """None for an object-like macro."""
    variadic: bool
    body: tuple[Token, ...]

    @classmethod
    def parse(cls, tokens: Sequence[Token]) -> "Macro":
        """Parse the tokens that follow `#define`."""
        texts = [token.text for token in tokens]
        if texts[1:2] != ["("] or tokens[1].spaced or ")" not in texts:
            return cls(texts[0], None, False, tuple(tokens[1:]))
        end = texts.index(")")
        written = "".join(texts[2:end]).split(",") if end > 2 else []
        names = tuple(name.removesuffix("...") or "__VA_ARGS__" for name in written)
        return cls(texts[0], names, texts[end - 1] == "...", tuple(tokens[end + 1 :]))

    def mentions(self, names: Iterable[str]) -> bool:
        return not {token.text for token in self.body}.isdisjoint(names)


class Expander:
    """Expands macros. A call with the wrong arguments is left for the caller to refuse."""

    def __init__(self, file: SourceFile, macros: Mapping[str, Macro]) -> None:
        self._file = file
        self._macros = macros
        self._tokens_left = MAX_EXPANDED_TOKENS

    def expand(self, tokens: Sequence[Token], depth: int = 0) -> list[Token]:
        pending, done = list(reversed(tokens)), []
        while pending:
            token = pending.pop()
            macro = self._macros.get(token.text)
            if macro is None or token.text in token.hidden:
                done.append(token)
                continue
            arguments = {} if macro.parameters is None else self._take_arguments(macro, pending)
            if arguments is None:
                done.append(token)
                continue
            if depth > MAX_MACRO_DEPTH or len(token.hidden) > MAX_MACRO_DEPTH:
                raise self._file.error(token.line, f"macros nest more than {MAX_MACRO_DEPTH} deep")
            pending.extend(reversed(self._substitute(macro, token, arguments, depth)))
        return done

    def _count_tokens(self, tokens: int, line: int) -> None:
        self._tokens_left -= tokens
        if self._tokens_left < 0:
            raise self._file.error(line, f"macros expand to more than {MAX_EXPANDED_TOKENS} tokens")

    def _take_arguments(self, macro: Macro, pending: list[Token]) -> dict[str, list[Token]] | None:
        if not pending or pending[-1].text != "(":
            return None
        names = macro.parameters or ()
        arguments: list[list[Token]] = [[]]
        nesting = 0
        for index in range(len(pending) - 2, -1, -1):
            token = pending[index]
            self._count_tokens(1, token.line)
            if token.text == ")" and nesting == 0:
                break
            nesting += (token.text == "(") - (token.text == ")")
            in_the_rest = macro.variadic and len(arguments) == len(names)
            if token.text == "," and nesting == 0 and not in_the_rest:
                arguments.append([])
            else:
                arguments[-1].append(token)
        else:
            return None
        if macro.variadic and len(arguments) == len(names) - 1:
            arguments.append([])
        if len(arguments) != len(names) and (names or arguments != [[]]):
            return None
        del pending[index:]
        return dict(zip(names, arguments, strict=False))

    def _substitute(
        self, macro: Macro, call: Token, arguments: dict[str, list[Token]], depth: int
    ) -> list[Token]:
        texts = ["", *(token.text for token in macro.body), ""]
        result: list[Token] = []
        for token, before, after in zip(macro.body, texts, texts[2:], strict=False):
            argument = arguments.get(token.text)
            if token.text == "##" or (token.text == "#" and after in arguments):
                continue
            if argument is None:
                piece = [token._replace(line=call.line)]
            elif before == "#":
                piece = [Token(_stringized(argument), call.line)]
            elif "##" in (before, after):
                piece = argument or [Token("", call.line)]
            else:
                piece = self.expand(argument, depth + 1)
            if before == "##" and result:
                piece = _pasted(result.pop(), piece)
            self._count_tokens(len(piece) + sum(len(each.text) // 64 for each in piece), call.line)
            result += piece
        hidden = call.hidden | {macro.name}
        return [token._replace(hidden=token.hidden | hidden) for token in result if token.text]


def _pasted(left: Token, right: list[Token]) -> list[Token]:
    if left.text == ",":  # GNU: `, ##__VA_ARGS__` drops the comma when there are no arguments
        return [left, *right] if right[0].text else right
    return [left._replace(text=left.text + right[0].text), *right[1:]]


def _stringized(tokens: Sequence[Token]) -> str:
    text = "".join(" " * token.spaced + token.text for token in tokens).strip()
    return '"' + text.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n") + '"'
