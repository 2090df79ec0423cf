"""Options that several commands share."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from enum import Enum
from typing import TYPE_CHECKING, Annotated

import typer

from opledger.cli.output import print_json, progress, report, styled
from opledger.cli.streams import make_output_optional
from opledger.domain.errors import OpledgerError, StorageError

if TYPE_CHECKING:
    from opledger.ledger import Ledger

ledger_before_command: ContextVar[str | None] = ContextVar("ledger", default=None)


class Format(str, Enum):
    text = "text"
    json = "json"


@contextmanager
def failure_as_json(format: Format) -> Iterator[None]:
    """With --format json, print an error of the block as JSON, and let it propagate."""
    try:
        yield
    except OpledgerError as error:
        if format is Format.json:
            print_json({"ok": False, "error": error.message, "hint": error.hint or None})
        raise


def named_ledger(location: str | None) -> str | None:
    """The value of --ledger, which may stand after the command's name or before it."""
    return ledger_before_command.get() if location is None else location


def open_ledger(location: str | None, *, write: bool = False) -> "Ledger":
    from opledger.ledger import Ledger
    from opledger.ledger.location import require_lasting
    from opledger.ledger.progress import show_progress

    show_progress.set(progress)
    if write:
        make_output_optional()
    location = named_ledger(location)
    ledger = Ledger.default() if location is None else Ledger.open(require_lasting(location))
    if write and ledger.is_catalog:
        ledger.close()
        raise StorageError(
            "writing needs a ledger, and there is none here",
            "Make one with `opledger init`, or name one with --ledger.",
        )
    return ledger


def open_log(location: str | None) -> "Ledger":
    """Open the ledger for an audit command, and say so if there is only the catalogue."""
    ledger = open_ledger(location)
    if ledger.is_catalog:
        report(
            styled("note:", "yellow"),
            "there is no ledger here, so this is about the catalogue that ships with opledger",
        )
    return ledger


def complete_ref(context: typer.Context, incomplete: str) -> list[str]:
    with suppress(OpledgerError), open_ledger(context.params.get("ledger")) as ledger:
        refs = [*ledger.registries(), *(release.ref for release in ledger.releases())]
        return [ref for ref in refs if ref.startswith(incomplete)]
    return []


def complete_operator(context: typer.Context, incomplete: str) -> list[str]:
    with suppress(OpledgerError), open_ledger(context.params.get("ledger")) as ledger:
        names = ledger.at(context.params.get("at")).operators()
        return [name for name in names if name.startswith(incomplete)]
    return []


LedgerOption = Annotated[
    str | None,
    typer.Option(
        "--ledger",
        metavar="PATH|URL",
        help="The ledger. Default: $OPLEDGER_LEDGER, else ./opledger.db, else the catalogue.",
    ),
]
FormatOption = Annotated[Format, typer.Option("--format", help="Text for people, or JSON.")]
ExitCodeOption = Annotated[bool, typer.Option("--exit-code", help="Exit 1 if they differ.")]
ForceOption = Annotated[
    bool, typer.Option("--force", help="Replace FILE even if it is not an earlier output.")
]
AtOption = Annotated[
    str | None,
    typer.Option(
        "--at",
        "--registry",
        metavar="REF",
        help="Where to look: onnx, paddle@3.0.0, local@#120 or local@2026-03-01."
        " Default: your own registry, then paddle.",
        autocompletion=complete_ref,
    ),
]
DialectOption = Annotated[
    str | None,
    typer.Option("--dialect", metavar="NAME", help="Only this dialect's signatures, such as pir."),
]
OperatorArgument = Annotated[
    str, typer.Argument(metavar="OP", help="The operator.", autocompletion=complete_operator)
]
