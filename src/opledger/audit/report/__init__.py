"""The log as one web page, which loads nothing else."""

import base64
import re
from collections import deque
from collections.abc import Iterable, Iterator
from hashlib import sha256
from pathlib import Path

import jinja2
from markupsafe import Markup

from opledger.audit.report.registry import MARKS, registries
from opledger.domain.summaries import summarise
from opledger.ledger.events import EventFilter
from opledger.ledger.journal import Journal
from opledger.ledger.verification import verify_tree
from opledger.store.merkle import TreeHead

LISTED_EVENTS = 500
_FOLDER = Path(__file__).parent
# Controls other than line ends and tabs, and the marks that reorder text on screen.
_INVISIBLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def page(
    journal: Journal, head: TreeHead, only: EventFilter, rows: Iterable[tuple[int, bytes]]
) -> Iterator[bytes]:
    """Stream the page. It states the root, so the tree is recomputed first."""
    with journal.store.snapshot():
        verify_tree(journal.store)
    latest, matched = deque[int](maxlen=LISTED_EVENTS), 0
    for seq, _ in rows:
        latest.append(seq)
        matched += 1
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(summarise=summarise, grouped="{:,}".format)
    script = (_FOLDER / "search.js").read_text(encoding="utf-8")
    pieces = environment.get_template("page.html").generate(
        title=_title(journal),
        head=head,
        last_time=journal.event(head.size).time if head.size else None,
        filters=_describe(only),
        matched=matched,
        listed=len(latest),
        events=map(journal.event, reversed(latest)),
        registries=registries(journal, head.size, only),
        marks=MARKS,
        event_at=journal.event,
        retractions=journal.index.retractions(head.size),
        script=Markup(script),
        script_hash=base64.b64encode(sha256(script.encode()).digest()).decode(),
    )
    return (piece.encode() for piece in pieces)


def _visible(value: object) -> object:
    if isinstance(value, Markup):
        return value
    return _INVISIBLE.sub(lambda match: ascii(match[0])[1:-1], str(value))


def _title(journal: Journal) -> str:
    """The ledger's name without its folder, host or user, since the page is shared."""
    return re.split(r"[/\\]", journal.name.partition("?")[0].rpartition("@")[2])[-1] or "a ledger"


def _describe(only: EventFilter) -> list[str]:
    parts = {
        "registry": only.registry,
        "operator": only.op,
        "type": " or ".join(only.types),
        "actor": only.actor,
        "since": only.since,
        "until": only.until,
        "from event": only.first if only.first > 1 else None,
        "up to event": only.last,
    }
    return [f"{label} {value}" for label, value in parts.items() if value]
