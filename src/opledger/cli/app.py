"""The entry point: finds a command's module on use, and turns errors into messages."""

import gc
import io
import os
import re
import sys
import warnings
from collections.abc import Mapping
from importlib import import_module
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import typer

from opledger._version import __version__
from opledger.cli.options import LedgerOption, ledger_before_command
from opledger.cli.output import echo, report, say, styled, warn
from opledger.cli.usage import Command, Group
from opledger.domain.errors import OpledgerError, OpledgerWarning, nearest_names

INTERRUPTED = 130
PIPE_CLOSED = 141
_URL_WITH_PASSWORD = r"(?i)(--[\w-]+=)?postgres(ql)?://(.*:.*@|.*password=)"

PANELS: dict[str, dict[str, str]] = {
    "Saved models": dict.fromkeys(("check", "migrate", "inspect", "graph"), "models"),
    "Operator history": {
        **dict.fromkeys(("versions", "history", "last", "show", "blame", "search"), "queries"),
        **dict.fromkeys(("diff", "releases"), "releases"),
    },
    "Recording and gating": {
        **dict.fromkeys(("init", "add", "release", "retract"), "writes"),
        "import": "imports",
        **dict.fromkeys(("gate", "passes"), "gate"),
    },
    "Audit and upkeep": {
        "log": "log",
        **dict.fromkeys(("export", "verify", "seal", "prove", "restore", "backup"), "audit"),
        "replay": "log",
    },
    "MindSpore": {"strategy": "strategy"},
}
"""The module of each command, under its heading in --help."""


class LazyGroup(Group):
    """Imports only the module of the command that runs."""

    panels: ClassVar[Mapping[str, Mapping[str, str]]]

    def list_commands(self, ctx: Any) -> list[str]:
        return [name for modules in self.panels.values() for name in modules]

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        for panel, modules in self.panels.items():
            if cmd_name in modules:
                module = import_module(f"opledger.cli.{modules[cmd_name]}")
                module.app.rich_markup_mode = "markdown"
                for registered in module.app.registered_commands:
                    registered.cls = Command
                group = typer.main.get_group(module.app)
                command: Any = group.commands.get(cmd_name, group)
                command.name, command.rich_help_panel = cmd_name, panel
                return command
        return None

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        known = self.list_commands(ctx)
        if not ctx.resilient_parsing and args[0] not in known and not args[0].startswith("-"):
            hint = nearest_names(args[0], known) or f"There are: {', '.join(known)}."
            ctx.fail(f"No such command {args[0]!r}. {hint}")
        return super().resolve_command(ctx, args)


class _Root(LazyGroup):
    panels = PANELS

    def check_args(self, ctx: Any, args: list[str]) -> None:
        # Anywhere else it would be quoted, in an error or an event.
        for before, argument in pairwise(["", *args]):
            misplaced = before not in ("--ledger", "init") and not argument.startswith("--ledger=")
            if misplaced and re.match(_URL_WITH_PASSWORD, argument) and not ctx.resilient_parsing:
                ctx.fail("A PostgreSQL URL goes right after --ledger.")

    def invoke(self, ctx: Any) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", OpledgerWarning)
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                try:
                    return super().invoke(ctx)
                finally:
                    sys.stdout.flush()
        except OpledgerError as error:
            report(styled("error:", "red"), str(error))
            raise typer.Exit(error.exit_status) from None
        except (KeyboardInterrupt, ValueError) as error:
            # pydantic wraps a Ctrl-C that lands in a serialiser in a ValueError.
            if "KeyboardInterrupt" not in repr(error):
                raise
            say("interrupted; whatever was not committed is left out")
            raise typer.Exit(INTERRUPTED) from None
        except BrokenPipeError:
            _discard_output()
            raise typer.Exit(PIPE_CLOSED) from None
        except OSError as error:
            subject = f"{error.filename}: " if error.filename else ""
            report(styled("error:", "red"), f"{subject}{error.strerror or error}")
            _discard_output()
            raise typer.Exit(OpledgerError.exit_status) from None


def _discard_output() -> None:
    """Or Python would try the write again as it exits, and complain."""
    if sys.stdout is sys.__stdout__ and sys.stdout is not None:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _print_version(wanted: bool) -> None:
    if wanted:
        echo(f"opledger {__version__}")
        raise typer.Exit


app = typer.Typer(
    name="opledger",
    cls=_Root,
    no_args_is_help=True,
    rich_markup_mode="markdown",
    pretty_exceptions_enable=False,
    context_settings={"help_option_names": ["--help", "-h"]},
)


@app.callback()
def _root(
    ledger: LedgerOption = None,
    version: Annotated[
        bool,
        typer.Option("--version", help="Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Keeps the history of ML operators, tells whether a saved model runs on another release,
    and rewrites it so that it does.

    Exit status: 0 fine; 1 a finding, a refusal or a failed verification; 2 bad usage or
    unreadable input; 3 cannot tell.

    Example: opledger history roi_align
    """
    ledger_before_command.set(ledger)


def main() -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # the locale may lack a character
    # Imports make many objects and no garbage. Collecting less often, and not at all on the way
    # out, saves about a seventh of a short command's time.
    gc.set_threshold(100_000)
    try:
        app(prog_name="opledger")
    finally:
        gc.freeze()
