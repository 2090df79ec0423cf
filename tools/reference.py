"""Writes docs/reference/commands.md from the command line itself: python -m tools.reference"""

import inspect
from collections.abc import Iterator
from pathlib import Path

import typer

from opledger.cli.app import app

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "commands.md"


def commands(command=None, path="opledger") -> Iterator[tuple[str, object]]:
    """Every command and group, with the words that run it."""
    command = command or typer.main.get_command(app)
    yield path, command
    if hasattr(command, "list_commands"):
        for name in command.list_commands(None):
            yield from commands(command.get_command(None, name), f"{path} {name}")


def is_option(parameter) -> bool:
    return parameter.opts[0].startswith("-")


def choices(parameter) -> list[str]:
    # typer moved them from `type` to `type_descriptor` when it stopped using click's types.
    described = getattr(parameter, "type_descriptor", None) or parameter.type
    return [getattr(c, "value", c) for c in getattr(described, "choices", None) or ()]


def _row(parameter) -> str:
    value = parameter.metavar or "|".join(choices(parameter)) or parameter.name.upper()
    if is_option(parameter):
        flags = ", ".join((*parameter.opts, *parameter.secondary_opts))
        value = flags if parameter.is_flag else f"{flags} {value}"
    text = " ".join((parameter.help or "").split())
    default = getattr(parameter.default, "value", parameter.default)
    if parameter.required and is_option(parameter):
        text += " Required."
    elif default and isinstance(default, str | int | float):
        text += f" Default: {default}."
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in (f"`{value}`", text)) + " |"


def _section(path: str, command) -> str:
    text, _, example = inspect.cleandoc(command.help).partition("Example:")
    heading = "# Commands" if path == "opledger" else f"## {path.removeprefix('opledger ')}"
    parts = [heading, text.strip(), f"```sh\n{' '.join(example.split())}\n```"]
    # Every command takes --ledger, so it is listed once, at the top.
    shown = [p for p in command.params if path == "opledger" or p.name != "ledger"]
    if shown:
        parts.append("\n".join(("| argument | meaning |", "| --- | --- |", *map(_row, shown))))
    return "\n\n".join(parts)


def generate() -> str:
    sections = (_section(*found) for found in commands())
    return "<!-- Written by `make generated`. -->\n\n" + "\n\n".join(sections) + "\n"


if __name__ == "__main__":
    PAGE.write_bytes(generate().encode())
