"""Reading the log itself, filtered."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from opledger.domain.codec import EVENT_MODELS, Fields, read_fields
from opledger.domain.errors import InvalidInput, nearest_names
from opledger.domain.refs import parse_time
from opledger.ledger.journal import Journal
from opledger.projections.projector import unreadable


@dataclass(frozen=True, kw_only=True)
class EventFilter:
    """Which events to read. Both ends of a range count; a time is an ISO 8601 date or time."""

    registry: str | None = None
    op: str | None = None
    types: Collection[str] = ()
    actor: str | None = None
    since: str | None = None
    until: str | None = None
    first: int = 1
    last: int | None = None

    def __post_init__(self) -> None:
        if isinstance(self.types, str):
            object.__setattr__(self, "types", (self.types,))
        for type in self.types:
            if type not in EVENT_MODELS:
                hint = nearest_names(type, EVENT_MODELS) or f"There are: {', '.join(EVENT_MODELS)}."
                raise InvalidInput(f"no event type named {type}", hint)
        if self.since:
            object.__setattr__(self, "since", parse_time(self.since))
        if self.until:
            object.__setattr__(self, "until", parse_time(self.until, end_of_day=True))

    @property
    def reads_fields(self) -> bool:
        """Whether it takes more than an event's number to decide."""
        return any((self.registry, self.op, self.types, self.actor, self.since, self.until))

    def accepts(self, event: Fields) -> bool:
        return (
            (not self.registry or event["registry"] == self.registry)
            and (not self.op or self.op in operators_of(event))
            and (not self.types or event["type"] in self.types)
            and (not self.actor or event["actor"] == self.actor)
            and (not self.since or event["time"] >= self.since)
            and (not self.until or event["time"] <= self.until)
        )


def operators_of(event: Fields) -> list[str]:
    """The operators that an event is about. A release is about none in particular."""
    if "rule" in event:
        further = (op for ops in event["rule"].get("also", {}).values() for op in ops)
        return list(dict.fromkeys([*event["rule"]["ops"].values(), *further]))
    op = event.get("signature", event).get("op")
    return [op] if op else []


def select(journal: Journal, wanted: EventFilter) -> Iterator[tuple[int, bytes]]:
    """Streams the numbers and stored bytes of the matching events, as of this call."""
    size = journal.size()
    last = size if wanted.last is None else max(0, min(wanted.last, size))
    rows = journal.store.read(max(1, min(wanted.first, size + 1)), last)
    return _matching(journal, rows, wanted) if wanted.reads_fields else rows


def _matching(
    journal: Journal, rows: Iterator[tuple[int, bytes]], wanted: EventFilter
) -> Iterator[tuple[int, bytes]]:
    for seq, body in rows:
        try:
            accepted = wanted.accepts(read_fields(body))
        except (InvalidInput, KeyError, TypeError, AttributeError) as error:
            raise unreadable(journal.store, seq, error) from None
        if accepted:
            yield seq, body
