"""Commands about the log itself."""

import json
import sys
from collections.abc import Iterable
from itertools import chain
from typing import Annotated

import typer

from opledger.cli import filters
from opledger.cli.options import (
    Format,
    FormatOption,
    LedgerOption,
    failure_as_json,
    open_ledger,
    open_log,
)
from opledger.cli.output import count, echo, print_json, progress, styled
from opledger.cli.streams import make_output_optional
from opledger.cli.usage import CommandSet
from opledger.domain.envelope import Event
from opledger.domain.summaries import summarise
from opledger.ledger import journal_of
from opledger.ledger.events import EventFilter, require_known_names

app = CommandSet()


@app.command()
def log(
    registry: filters.RegistryFilter = None,
    op: filters.OpFilter = None,
    type: filters.TypeFilter = None,
    actor: filters.ActorFilter = None,
    since: filters.SinceFilter = None,
    until: filters.UntilFilter = None,
    first: filters.FirstFilter = 1,
    last: filters.LastFilter = None,
    limit: Annotated[
        int | None,
        typer.Option("--limit", "-n", metavar="N", min=0, max=2**31, help="Only the last N."),
    ] = None,
    follow: Annotated[
        bool,
        typer.Option("--follow", "-f", help="Then wait for new events. JSON is one object a line."),
    ] = False,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """List events, oldest first.

    Example: opledger log --op roi_align --type NewAttr
    """
    only = EventFilter(
        registry=registry,
        op=op,
        types=type or (),
        actor=actor,
        since=since,
        until=until,
        first=first,
        last=last,
    )
    with open_ledger(ledger) as opened:
        events = opened.events(only, follow=follow, limit=limit)
        retractions = opened.retractions()
        if not follow:  # a follower may be waiting for an operator's first event
            if (earliest := next(events, None)) is None:
                require_known_names(journal_of(opened), only)
            else:
                events = chain([earliest], events)
        if format is Format.json and not follow:
            _print_array(_as_json(event, retractions.get(event.seq)) for event in events)
            return
        for event in events:
            if format is Format.json:
                sys.stdout.write(f"{_as_json(event, retractions.get(event.seq))}\n")
            else:
                _print_event(event, retractions.get(event.seq))
            if follow:
                sys.stdout.flush()


def _as_json(event: Event, retracted_by: int | None) -> str:
    mark = {"retracted_by": retracted_by} if retracted_by else {}
    return json.dumps({**event.model_dump(), **mark})


def _print_array(items: Iterable[str]) -> None:
    """One item a line, so that a long log needs no memory."""
    opening = "["
    for item in items:
        sys.stdout.write(f"{opening}\n{item}")
        opening = ","
    sys.stdout.write("[]\n" if opening == "[" else "\n]\n")


def _print_event(event: Event, retracted_by: int | None) -> None:
    when = styled(f"  {event.time[:19]}Z  {event.actor}  ", "dim")
    # The mark comes before the user's text, which could otherwise imitate it.
    mark = styled(f"[retracted by {retracted_by}]  " if retracted_by else "", "red")
    what = f"{event.registry}  {event.type}  {summarise(event)}"
    source = f"  from {event.provenance}" if event.provenance and event.provenance.author else ""
    echo(styled(f"{event.seq:>5}", "cyan"), when, mark, what, styled(source, "dim"))


@app.command()
def replay(
    check: Annotated[
        bool, typer.Option("--check", help="Write nothing; exit 1 if a rebuild would differ.")
    ] = False,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Rebuild the projections from the log alone.

    Example: opledger replay --check
    """
    if not check:
        make_output_optional()
    with (
        failure_as_json(format),
        open_log(ledger) as opened,
        progress("Replaying", opened.head().size) as advance,
    ):
        size = opened.replay(check=check, progress=advance)
    if format is Format.json:
        print_json({"size": size, "rebuilt": not check})
    elif check:
        echo(f"the projections match the log of {count(size, 'event')}")
    else:
        echo(f"rebuilt the projections from {count(size, 'event')}")
