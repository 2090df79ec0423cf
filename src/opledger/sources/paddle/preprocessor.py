"""One file's conditionals and macros. `#include` is not followed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from opledger.domain.errors import InvalidInput
from opledger.sources.files import SourceFile
from opledger.sources.paddle.expressions import evaluate_condition
from opledger.sources.paddle.macros import Expander, Macro
from opledger.sources.paddle.tokens import Token, logical_lines

MAX_CONDITIONAL_DEPTH = 64


@dataclass
class Conditional:
    """One group of branches, from an `#if` to its `#endif`."""

    first_line: int
    last_line: int = 0
    active: bool = False
    settled: bool = False
    """Whether a branch was taken already, or none can be."""
    tested_macros: dict[str, Macro | None] = field(default_factory=dict)
    """The names that its conditions used, and what each stood for."""
    token_texts: set[str] = field(default_factory=set)
    """Every token within it, in any branch."""
    defines: set[str] = field(default_factory=set)
    problem: InvalidInput | None = None
    """A condition that could not be evaluated, and was taken as false."""


class Preprocessed:
    def __init__(
        self, file: SourceFile, predefined: Mapping[str, Macro], kept: Collection[str]
    ) -> None:
        """Macros named in `kept` are never expanded, even if the file defines them."""
        self.file = file
        self.tokens: list[Token] = []
        self.macros = dict(predefined)
        self.definitions: list[Macro] = []
        """Every macro that the file defines, in any branch."""
        self.conditionals: list[Conditional] = []
        self._kept = kept
        self._expander = Expander(file, self.macros)
        self._open: list[Conditional] = []
        self._code: list[Token] = []
        for line in logical_lines(file):
            if line[0].text == "#":
                self._directive(line)
            elif self._active:
                self._code += line
            if self._open:
                self._open[-1].token_texts.update(token.text for token in line)
        if self._open:
            raise file.error(self._open[-1].first_line, "this #if has no #endif")
        self._flush()

    @property
    def _active(self) -> bool:
        return not self._open or self._open[-1].active

    def _flush(self) -> None:
        self.tokens += self._expander.expand(self._code)
        self._code = []

    def _directive(self, tokens: list[Token]) -> None:
        word, rest, line = tokens[1].text if tokens[1:] else "", tokens[2:], tokens[0].line
        if word in ("define", "undef") and rest and rest[0].text not in self._kept:
            self._define(rest, undefine=word == "undef")
        elif word in ("if", "ifdef", "ifndef"):
            if len(self._open) >= MAX_CONDITIONAL_DEPTH:
                raise self.file.error(line, f"#if nests more than {MAX_CONDITIONAL_DEPTH} deep")
            self._open.append(Conditional(line, settled=not self._active))
            self._branch(word, rest, line)
        elif word in ("elif", "elifdef", "elifndef", "else", "endif"):
            if not self._open:
                raise self.file.error(line, f"this #{word} has no #if")
            if word == "endif":
                self._close(line)
            else:
                self._branch(word, rest, line)

    def _define(self, tokens: list[Token], *, undefine: bool) -> None:
        macro = Macro.parse(tokens)
        if not undefine:
            self.definitions.append(macro)
        if self._open:
            self._open[-1].defines.add(macro.name)
        if self._active:
            self._flush()
            self.macros.pop(macro.name, None)
            if not undefine:
                self.macros[macro.name] = macro

    def _close(self, line: int) -> None:
        closed = self._open.pop()
        closed.last_line = line
        self.conditionals.append(closed)
        if self._open:
            self._open[-1].token_texts |= closed.token_texts
            self._open[-1].defines |= closed.defines

    def _branch(self, word: str, condition: list[Token], line: int) -> None:
        group = self._open[-1]
        try:
            group.active = not group.settled and self._holds(word, condition, group)
        except InvalidInput as error:
            group.active = False
            group.problem = self.file.error(
                line,
                f"cannot evaluate this #{word}, on which a registration depends: {error.message}",
                "Define what it uses with -D NAME=VALUE, or -D 'NAME(x)=VALUE'.",
            )
        group.settled |= group.active

    def _holds(self, word: str, condition: list[Token], group: Conditional) -> bool:
        if word == "else":
            return True
        if not condition:
            raise InvalidInput("it has no condition")
        if word.endswith("def"):
            return self._is_defined(condition[0].text, group) != word.endswith("ndef")
        resolved, rest = [], condition[::-1]
        while rest:
            token = rest.pop()
            if token.text == "defined" and rest:
                bracketed = len(rest) > 2 and (rest[-1].text, rest[-3].text) == ("(", ")")
                name = rest[-2 if bracketed else -1].text
                del rest[-3 if bracketed else -1 :]
                token = token._replace(text=str(int(self._is_defined(name, group))))
            elif token.text in self.macros:
                self._is_defined(token.text, group)
            resolved.append(token)
        texts = [token.text for token in self._expander.expand(resolved)]
        for index, text in enumerate(texts):
            if text.isidentifier() and text not in ("true", "false", "and", "or", "not"):
                if texts[index + 1 : index + 2] == ["("]:
                    raise InvalidInput(f"{text} is not defined in this file")
                self._is_defined(text, group)
                texts[index] = "0"
        return evaluate_condition(" ".join(texts))

    def _is_defined(self, name: str, group: Conditional) -> bool:
        group.tested_macros[name] = self.macros.get(name)
        return name in self.macros or name in self._kept
