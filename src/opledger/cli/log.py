"""Commands about the log itself."""

import json
import sys
from collections import deque
from collections.abc import Iterable
from dataclasses import replace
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
from opledger.ledger import Ledger, journal_of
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
        events = iter(_select(opened, only, limit, follow))
        if not follow:  # a follower may be waiting for an operator's first event
            if (earliest := next(events, None)) is None:
                require_known_names(journal_of(opened), only)
            else:
                events = chain([earliest], events)
        if format is Format.json and not follow:
            _print_array(events)
            return
        for event in events:
            if format is Format.json:
                sys.stdout.write(f"{json.dumps(event.model_dump())}\n")
            else:
                _print_event(event)
            if follow:
                sys.stdout.flush()


def _select(ledger: Ledger, only: EventFilter, limit: int | None, follow: bool) -> Iterable[Event]:
    if limit is None:
        return ledger.events(only, follow=follow)
    size = ledger.head().size
    past = deque(ledger.events(replace(only, last=min(only.last or size, size))), maxlen=limit)
    future = replace(only, first=max(only.first, size + 1))
    return chain(past, ledger.events(future, follow=True)) if follow else past


def _print_array(events: Iterable[Event]) -> None:
    """One event a line, so that a long log needs no memory."""
    opening = "["
    for event in events:
        sys.stdout.write(f"{opening}\n{json.dumps(event.model_dump())}")
        opening = ","
    sys.stdout.write("[]\n" if opening == "[" else "\n]\n")


def _print_event(event: Event) -> None:
    when = styled(f"  {event.time[:19]}Z  {event.actor}  ", "dim")
    what = f"{event.registry}  {event.type}  {summarise(event)}"
    source = f"  from {event.provenance}" if event.provenance and event.provenance.author else ""
    echo(styled(f"{event.seq:>5}", "cyan"), when, what, styled(source, "dim"))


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
