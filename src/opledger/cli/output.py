"""Results on standard output, messages on standard error. Users' text stays text in both."""

import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import Literal, TextIO

Style = Literal["bold", "dim", "red", "green", "yellow", "cyan"]

_CODES = {"bold": 1, "dim": 2, "red": 31, "green": 32, "yellow": 33, "cyan": 36}
# Controls, line separators, and the marks that reorder text on screen.
_UNSAFE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# What a CI runner would take for a command of its own.
_CI_COMMAND = re.compile(r"^(\s*:)(?=:)|(#)(?=#\[)")
_COLOUR = re.compile("\x1b\\[[0-9]+m")
# With the space before it. A `quoted command` stays on one line, to be copied.
_WORD = re.compile(" *(?:`[^`]*`|[^ ])+")
_NARROWEST = 40


class Styled(str):
    """Text with a style, which shows only where it is a whole argument of `echo` or a cell."""

    style: Style


def styled(text: object, style: Style) -> Styled:
    result = Styled(text)
    result.style = style
    return result


def printable(text: str) -> str:
    """Escape every control character, so that the text stays on one line."""
    return _UNSAFE.sub(lambda match: ascii(match[0])[1:-1], text)


def _write(stream: TextIO, parts: Sequence[object], hang: int | None = None) -> None:
    colour = stream.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
    line = "".join(
        f"\x1b[{_CODES[part.style]}m{printable(part)}\x1b[0m"
        if colour and isinstance(part, Styled)
        else printable(str(part))
        for part in parts
    )
    lines = [line] if hang is None or not stream.isatty() else _wrapped(line, hang, stream)
    for line in lines:
        stream.write(_CI_COMMAND.sub(r"\g<0>\\", line).rstrip(" ") + "\n")


def _wrapped(line: str, hang: int, terminal: TextIO) -> list[str]:
    """Break a line between words. textwrap would count the colour codes as text."""
    try:
        width = os.get_terminal_size(terminal.fileno()).columns
    except (OSError, ValueError):
        return [line]
    if width < _NARROWEST:
        return [line]
    lines = [""]
    for word in _WORD.findall(line):
        if lines[-1] and len(_COLOUR.sub("", lines[-1] + word)) > width:
            lines.append(" " * hang + word.lstrip(" "))
        else:
            lines[-1] += word
    return lines


def echo(*parts: object) -> None:
    """Print one line of a result. A newline within a part is escaped."""
    _write(sys.stdout, parts)


def echo_prose(*parts: object, hang: int) -> None:
    """As `echo`, but a terminal gets it wrapped, with `hang` spaces before each later line."""
    _write(sys.stdout, parts, hang)


def say(*parts: object) -> None:
    """Print one line on standard error."""
    _write(sys.stderr, parts)


def report(label: Styled, text: str) -> None:
    first, *rest = text.split("\n")
    hang = len(label) + 1
    _write(sys.stderr, (label, " ", first), hang)
    for line in rest:
        _write(sys.stderr, (" " * hang, line), hang)


def warn(text: str) -> None:
    report(styled("warning:", "yellow"), text)


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: object) -> None:
    sys.stdout.write(json.dumps(value, indent=2, allow_nan=False) + "\n")


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]], indent: str = "") -> None:
    """Print aligned columns, never wrapped, so that a row stays one line for grep."""
    from rich.cells import cell_len

    table = [[styled(header, "bold") for header in headers]] if headers else []
    cells: list[Sequence[object]] = [*table, *rows]
    sizes = [[cell_len(printable(str(cell))) for cell in row] for row in cells]
    widths = [max(column) for column in zip(*sizes, strict=True)]
    for row, used in zip(cells, sizes, strict=True):
        padded = zip(row, widths, used, strict=True)
        echo(indent, *(p for cell, width, size in padded for p in (cell, " " * (width - size + 2))))


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Yields a function that advances a bar, which shows only on a terminal."""
    if not sys.stderr.isatty():
        yield lambda done: None
        return
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
    with bar:
        task = bar.add_task(escape(printable(label)), total=total)
        yield lambda done: bar.advance(task, done)
