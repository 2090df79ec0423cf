"""Commands that export, prove, restore and back up the log."""

import sys
from contextlib import ExitStack
from enum import Enum
from functools import partial
from typing import Annotated, BinaryIO

import typer

from opledger import audit
from opledger.cli import filters
from opledger.cli.options import (
    ForceOption,
    Format,
    FormatOption,
    LedgerOption,
    failure_as_json,
    named_ledger,
    open_log,
)
from opledger.cli.output import count, echo, print_json, progress, say
from opledger.cli.streams import make_output_optional
from opledger.cli.usage import CommandSet
from opledger.domain.errors import InvalidInput
from opledger.ledger import Ledger
from opledger.ledger.events import EventFilter
from opledger.ledger.location import DEFAULT_PATH, configured_location

app = CommandSet()


class ExportFormat(str, Enum):
    jsonl = "jsonl"
    csv = "csv"
    cloudevents = "cloudevents"
    html = "html"


OutputOption = Annotated[
    str,
    typer.Option("--output", "-o", metavar="FILE", help="Where to write; - is standard output."),
]
AgainstOption = Annotated[
    str | None,
    typer.Option(
        "--against", metavar="SEAL", help="A seal, since which the log may only have grown."
    ),
]
AsSealedOption = Annotated[
    str | None,
    typer.Option("--against", metavar="SEAL", help="Take the log as it was when this was sealed."),
]
PublicKeyOption = Annotated[
    str | None,
    typer.Option("--key", metavar="KEY", help="The seal's public key: its file, or its text."),
]


def _output(path: str) -> str | BinaryIO:
    return sys.stdout.buffer if path == "-" else path


def _input(path: str) -> str | BinaryIO:
    return sys.stdin.buffer if path == "-" else path


@app.command()
def export(
    output: OutputOption = "-",
    format: Annotated[
        ExportFormat | None,
        typer.Option("--format", help="Default: jsonl, unless FILE ends in .csv or .html."),
    ] = None,
    proofs: Annotated[
        bool, typer.Option("--proofs", help="Give each event its inclusion proof (jsonl only).")
    ] = False,
    against: AsSealedOption = None,
    registry: filters.RegistryFilter = None,
    op: filters.OpFilter = None,
    type: filters.TypeFilter = None,
    actor: filters.ActorFilter = None,
    since: filters.SinceFilter = None,
    until: filters.UntilFilter = None,
    first: filters.FirstFilter = 1,
    last: filters.LastFilter = None,
    force: ForceOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Write the log as JSON Lines, CSV, CloudEvents or a web page.

    Only a whole jsonl export can be restored. A filtered one can be verified if it has --proofs.

    Example: opledger export --format html -o report.html
    """
    only = EventFilter(
        registry=registry, op=op, types=type or (), actor=actor,
        since=since, until=until, first=first, last=last,
    )  # fmt: skip
    with open_log(ledger) as opened:
        job = partial(
            audit.export,
            opened,
            format=format.value if format else None,
            only=only,
            proofs=proofs,
            against=against,
        )
        if output == "-":  # a bar would run through the events on a terminal
            job(sys.stdout.buffer)
            return
        with progress("Exporting", opened.head().size) as advance:
            written = job(output, progress=advance, force=force)
    say(f"wrote {count(written, 'event')} of {opened.name} to {output}")


@app.command()
def verify(
    file: Annotated[
        str | None,
        typer.Argument(
            metavar="[FILE]", help="An export, a proof or a backup; - is standard input."
        ),
    ] = None,
    against: AgainstOption = None,
    key: PublicKeyOption = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Check the ledger, or a file, by recomputing its Merkle tree.

    Only a seal shows that history was not rewritten with every hash recomputed.

    Example: opledger verify log.jsonl --against march.seal --key audit.key.pub
    """
    if file is not None and ledger is not None:
        raise InvalidInput("there are two things to verify", "Give a file or --ledger, not both.")
    with failure_as_json(format), ExitStack() as stack:
        source = stack.enter_context(open_log(ledger)) if file is None else _input(file)
        advance = stack.enter_context(progress("Verifying"))
        found = audit.verify(source, against=against, key=key, progress=advance)
    name = source.name if isinstance(source, Ledger) else "the input" if file == "-" else file
    if format is Format.json:
        print_json(found.as_json())
        return
    if found.proved is None:
        echo(f"{name} verifies: {count(found.size, 'event')}")
    else:
        echo(f"{name} proves {count(found.proved, 'event')} in a log of {found.size:,}")
    _print_root(found.size, found.root, found.sealed, against)
    if file is not None and against is None:
        say("No seal was given: compare this root with one that you trust.")


def _print_root(size: int, root: bytes, sealed: int | None, seal: str | None) -> None:
    echo(f"root {root.hex()}")
    if sealed == size:
        echo(f"{seal} seals exactly this log")
    elif sealed is not None:
        echo(
            f"{seal} seals the first {sealed:,}, and the log only grew since, by {size - sealed:,}"
        )


@app.command()
def seal(
    key: Annotated[
        str | None, typer.Option("--key", metavar="FILE", help="The private key to sign with.")
    ] = None,
    new_key: Annotated[
        str | None,
        typer.Option(metavar="FILE", help="Make a private key, and FILE.pub, and sign with it."),
    ] = None,
    origin: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="With --new-key: the ledger's name in its seals."),
    ] = None,
    output: OutputOption = "-",
    against: AgainstOption = None,
    force: ForceOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Verify the ledger, then sign its size and root. Keep the seal somewhere else.

    The first time, make a key with --new-key; from then on, pass it as --key.

    Example: opledger seal --new-key audit.key -o march.seal
    """
    signer = key if new_key is None else new_key
    if signer is None or None not in (key, new_key):
        raise InvalidInput(
            "a seal is signed with one key", "Give --key FILE, or make one with --new-key FILE."
        )
    if origin is not None and new_key is None:
        raise InvalidInput("--origin goes with --new-key: a key keeps the origin it was made with")
    with open_log(ledger) as opened:
        if new_key is not None:
            audit.create_key(new_key, origin=origin)
            say(f"made the private key {new_key}, and {new_key}.pub to give to auditors")
        with progress("Verifying") as advance:
            path = None if output == "-" else output
            note = audit.seal(opened, signer, path, against=against, progress=advance, force=force)
    if output == "-":
        sys.stdout.buffer.write(note.encode())
    else:
        say(f"sealed {opened.name} in {output}")


@app.command()
def prove(
    seq: Annotated[int, typer.Argument(metavar="SEQ", help="The event's number in `log`.")],
    output: OutputOption = "-",
    against: AsSealedOption = None,
    force: ForceOption = False,
    ledger: LedgerOption = None,
) -> None:
    """Write a proof that one event is in the log. `verify FILE` checks it without the ledger.

    Example: opledger prove 12 --against march.seal -o 12.proof
    """
    with open_log(ledger) as opened:
        audit.prove(opened, seq, _output(output), against=against, force=force)
    if output != "-":
        say(f"wrote a proof of event {seq} of {opened.name} to {output}")


@app.command()
def restore(
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="A whole jsonl export; - is standard input.")
    ],
    against: AgainstOption = None,
    key: PublicKeyOption = None,
    format: FormatOption = Format.text,
    ledger: Annotated[
        str | None,
        typer.Option(
            "--ledger",
            metavar="PATH|URL",
            help="The ledger to create or continue. Default: $OPLEDGER_LEDGER, else ./opledger.db.",
        ),
    ] = None,
) -> None:
    """Build a ledger from an export, or continue one that holds its start. All or nothing.

    Example: opledger restore log.jsonl --ledger restored.db
    """
    make_output_optional()
    location = named_ledger(ledger)
    if location is None:
        location = configured_location() or DEFAULT_PATH
    with failure_as_json(format), progress("Restoring") as advance:
        done = audit.restore(_input(file), location, against=against, key=key, progress=advance)
    if format is Format.json:
        print_json(done.as_json())
    else:
        echo(f"{done.name} holds {count(done.size, 'event')}, {done.appended:,} of them new")
        _print_root(done.size, done.root, done.sealed, against)


@app.command()
def backup(
    path: Annotated[str, typer.Argument(metavar="PATH", help="The new file.")],
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Copy the ledger, even while it is being written to. The copy is a ledger too.

    Example: opledger backup march.db
    """
    make_output_optional()
    with failure_as_json(format), open_log(ledger) as opened:
        head = audit.backup(opened, path)
    if format is Format.json:
        print_json(head.as_json())
    else:
        echo(f"copied {count(head.size, 'event')} of {opened.name} to {path}")
        _print_root(head.size, head.root, None, None)
