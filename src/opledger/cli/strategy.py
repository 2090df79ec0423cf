"""Commands for MindSpore's parallel strategy files."""

import os
from enum import Enum
from typing import Annotated

import typer

from opledger.cli import strategy_views as views
from opledger.cli.options import (
    ExitCodeOption,
    ForceOption,
    Format,
    FormatOption,
    LedgerOption,
    open_ledger,
)
from opledger.cli.output import echo, print_json
from opledger.cli.streams import make_output_optional
from opledger.cli.usage import CommandSet, Group
from opledger.domain.errors import NotFound
from opledger.frameworks import mindspore
from opledger.frameworks.mindspore import Groups, Strategy, StrategyHistory

app = CommandSet(
    cls=Group,
    help="Keep, compare and reshard MindSpore's parallel strategy files.\n\n"
    "Example: opledger strategy record gpt strategy.ckpt",
)

_EITHER = "A file, or else a recorded NAME or NAME@REVISION."
From = Annotated[str, typer.Argument(metavar="FROM", help=_EITHER)]
To = Annotated[str, typer.Argument(metavar="TO", help=_EITHER)]
AllOption = Annotated[bool, typer.Option("--all", help="List every name, not the first few.")]


class Form(str, Enum):
    protobuf = "protobuf"
    json = "json"


def _is_file(argument: str) -> bool:
    """A run's folder often has the name of its strategy, and must not hide it."""
    return os.path.exists(argument) and not os.path.isdir(argument)


def _read(argument: str, ledger: str | None) -> Strategy | Groups:
    if _is_file(argument):
        return mindspore.load(argument)
    with open_ledger(ledger) as opened:
        return _recorded(StrategyHistory(opened), argument)


def _recorded(history: StrategyHistory, argument: str) -> Strategy | Groups:
    try:
        return history.load(argument)
    except NotFound as error:
        if "@" in argument:
            raise
        raise NotFound(f"no file and {error.message}", error.hint) from None


@app.command()
def record(
    name: Annotated[str, typer.Argument(metavar="NAME", help="What to call this history.")],
    file: Annotated[str, typer.Argument(metavar="FILE", help="A strategy or group file.")],
    note: Annotated[str, typer.Option("--note", metavar="TEXT", help="Why it changed.")] = "",
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Validate a file and append it as the next revision of NAME.

    Example: opledger strategy record gpt strategy.ckpt --note "Split the MLP 4 ways"
    """
    with open_ledger(ledger, write=True) as opened:
        history = StrategyHistory(opened)
        revision, appended = history.record(name, file, note=note)
        summary = mindspore.describe(history.load(revision.ref))
    if format is Format.json:
        print_json({**views.revision_json(revision), "summary": summary, "appended": appended})
    elif appended:
        echo(f"recorded {revision.ref}: {summary}")
    else:
        echo(f"unchanged: {file} is already {revision.ref}")


@app.command()
def export(
    ref: Annotated[str, typer.Argument(metavar="NAME[@REVISION]", help="Default: the latest.")],
    output: Annotated[str, typer.Option("--output", "-o", metavar="FILE", help="Where to write.")],
    format: Annotated[
        Form | None,
        typer.Option(
            "--format", help="Default: by the suffix (.json, .ckpt, .pb), else as recorded."
        ),
    ] = None,
    force: ForceOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Write a revision back: byte for byte, or converted between protobuf and JSON.

    Example: opledger strategy export gpt@1 -o strategy.ckpt
    """
    make_output_optional()
    with open_ledger(ledger) as opened:
        revision = StrategyHistory(opened).export(
            ref, output, format=format.value if format else None, force=force
        )
    echo(f"wrote {revision.ref} to {output}")


@app.command()
def log(
    name: Annotated[
        str | None,
        typer.Argument(metavar="[NAME|FILE]", help="Only this name, or the revisions of a file."),
    ] = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """List revisions, oldest first, with what each changed.

    Example: opledger strategy log gpt
    """
    with open_ledger(ledger) as opened:
        history = StrategyHistory(opened)
        if name and _is_file(name) and all(each.name != name for each in history.revisions()):
            views.print_matches(name, history.identify(mindspore.load(name)), format)
        else:
            views.print_log(history.changes(name), format)


@app.command()
def show(
    what: Annotated[str, typer.Argument(metavar="FILE|NAME[@REVISION]", help=_EITHER)],
    every: AllOption = False,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Describe a strategy or group file. For a file, also say which revision it is.

    Example: opledger strategy show strategy.ckpt
    """
    with open_ledger(ledger) as opened:
        history = StrategyHistory(opened)
        if _is_file(what):
            content = mindspore.load(what)
            views.print_file(what, content, history.identify(content), format, every)
        else:
            content = _recorded(history, what)
            views.print_revision(history.revision(what), content, format, every)


@app.command()
def diff(
    old: Annotated[str, typer.Argument(metavar="OLD", help=_EITHER)],
    new: Annotated[str, typer.Argument(metavar="NEW", help=_EITHER)],
    exit_code: ExitCodeOption = False,
    every: AllOption = False,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Say which parameters, operators and groups changed, and how.

    Example: opledger strategy diff gpt@1 gpt@2
    """
    found = mindspore.diff(_read(old, ledger), _read(new, ledger))
    views.print_diff(found, format, every)
    if found and exit_code:
        raise typer.Exit(1)


@app.command()
def plan(
    source: From,
    target: To,
    rank: Annotated[
        list[int] | None,
        typer.Option("--rank", metavar="N", help="Only this destination rank. Repeatable."),
    ] = None,
    brief: Annotated[bool, typer.Option("--brief", help="Source ranks only, no slices.")] = False,
    common: Annotated[
        bool, typer.Option("--common", help="Leave out parameters that only one side has.")
    ] = False,
    every: AllOption = False,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """For each rank of TO, list the ranks of FROM and the slices that it needs.

    Example: opledger strategy plan gpt@1 gpt@2 --rank 3
    """
    made = mindspore.plan(_read(source, ledger), _read(target, ledger), common=common)
    for each in rank or ():
        made.transfers(each)  # a rank out of range is refused before anything is printed
    views.print_plan(made, rank or range(made.target_devices), format, brief=brief, every=every)
