"""The entry point: finds a command's module on use, and turns errors into messages."""

import re
import signal
import sys
import warnings
from collections.abc import Mapping
from contextlib import suppress
from importlib import import_module
from itertools import pairwise
from typing import Annotated, Any, ClassVar

import typer

from opledger._version import __version__
from opledger.cli import streams
from opledger.cli.options import LedgerOption, ledger_before_command
from opledger.cli.output import echo, report, say, styled, warn
from opledger.cli.usage import Group
from opledger.domain.errors import OpledgerError, OpledgerWarning, nearest_names

INTERRUPTED = 130
PIPE_CLOSED = 141
_URL_WITH_PASSWORD = r"(?i)(--[\w-]+=)?postgres(ql)?://(.*:.*@|.*password=)"
_was_interrupted = False

PANELS: dict[str, dict[str, str]] = {
    "Saved models": dict.fromkeys(("check", "migrate", "inspect", "graph"), "models"),
    "Operator history": {
        **dict.fromkeys(("versions", "history", "last", "show", "blame", "search"), "queries"),
        **dict.fromkeys(("diff", "releases"), "releases"),
    },
    "Recording and gating": {
        **dict.fromkeys(("init", "add", "release", "retract"), "writes"),
        "import": "imports",
        "measure": "measure",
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
                command = module.app.build(cmd_name)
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
        # Anywhere but after --ledger, its password could be quoted in an error or an event.
        for before, argument in pairwise(["", *args]):
            misplaced = before not in ("--ledger", "init") and not argument.startswith("--ledger=")
            if misplaced and re.match(_URL_WITH_PASSWORD, argument) and not ctx.resilient_parsing:
                ctx.fail("A PostgreSQL URL goes right after --ledger.")

    def invoke(self, ctx: Any) -> Any:
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("always", OpledgerWarning)
                warnings.showwarning = lambda message, *_, **__: warn(str(message))
                return super().invoke(ctx)
        except OpledgerError as error:
            _report_error(str(error))
            raise typer.Exit(error.exit_status) from None
        except (KeyboardInterrupt, ValueError) as error:
            # pydantic turns a Ctrl-C that lands in a serialiser into a ValueError without a cause.
            if isinstance(error, ValueError) and not _was_interrupted:
                raise
            _flush_results()
            say("interrupted; whatever was not committed is left out")
            raise typer.Exit(INTERRUPTED) from None
        except OSError as error:
            subject = f"{error.filename}: " if error.filename else ""
            _report_error(f"{subject}{error.strerror or error}")
            raise typer.Exit(OpledgerError.exit_status) from None


def _flush_results() -> None:
    """Put the results before a last message, whose exit status a failure here must not hide."""
    with suppress(streams.OutputFailed):
        sys.stdout.flush()


def _report_error(text: str) -> None:
    _flush_results()
    report(styled("error:", "red"), text)


def _interrupt(*_: object) -> None:
    global _was_interrupted
    _was_interrupted = True
    raise KeyboardInterrupt


def _print_version(wanted: bool) -> None:
    if wanted:
        echo(f"opledger {__version__}")
        raise typer.Exit


app = typer.Typer(
    name="opledger",
    cls=_Root,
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


def _run() -> str | int | None:
    """Run the command, flush its results, and return its exit status."""
    status: str | int | None = 0
    try:
        app(prog_name="opledger")
    except SystemExit as exit:
        status = exit.code
    sys.stdout.flush()
    return status


def main() -> None:
    streams.guard()
    if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
        signal.signal(signal.SIGINT, _interrupt)
    try:
        status = _run()
    except streams.OutputFailed as failure:
        if failure.is_closed_pipe:
            sys.exit(PIPE_CLOSED)
        _report_error(str(failure))
        sys.exit(OpledgerError.exit_status)
    if not status and (ignored := streams.output_failure()) and not ignored.is_closed_pipe:
        warn(f"the command succeeded, but {ignored}")
    sys.exit(status)
