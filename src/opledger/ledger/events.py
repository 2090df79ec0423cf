"""Reading the log itself, filtered."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import chain

from opledger.domain.codec import EVENT_MODELS, Fields, read_fields
from opledger.domain.errors import InvalidInput, NotFound, nearest_names
from opledger.domain.refs import parse_time
from opledger.ledger.journal import Journal
from opledger.projections.projector import unreadable

_PAGE = 1000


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


def needs_fields(only: EventFilter) -> bool:
    """Whether the filter looks at more than an event's number."""
    return any((only.registry, only.op, only.types, only.actor, only.since, only.until))


def accepts(only: EventFilter, event: Fields) -> bool:
    return (
        (not only.registry or event["registry"] == only.registry)
        and (not only.op or only.op in operators_of(event))
        and (not only.types or event["type"] in only.types)
        and (not only.actor or event["actor"] == only.actor)
        and (not only.since or event["time"] >= only.since)
        and (not only.until or event["time"] <= only.until)
    )


def operators_of(event: Fields) -> list[str]:
    """The operators that an event is about. A release is about none in particular."""
    if "rule" in event:
        further = (op for ops in event["rule"].get("also", {}).values() for op in ops)
        return list(dict.fromkeys([*event["rule"]["ops"].values(), *further]))
    if event["type"] == "CoverageRecorded":
        return [event["name"]]
    op = event.get("signature", event).get("op")
    return [op] if op else []


def select(
    journal: Journal, wanted: EventFilter, *, checked: bool = True
) -> Iterator[tuple[int, bytes]]:
    """Stream the numbers and stored bytes of the matching events, as of this call.

    If `checked`, it raises Damaged at a page that has a missing or altered event.
    """
    size = journal.size()
    first = max(1, wanted.first)
    last = size if wanted.last is None else max(0, min(wanted.last, size))
    # A time becomes an event's number just as it does in a ref, so that the two agree.
    if wanted.since:
        just_before = wanted.since.removesuffix("Z")
        first = max(first, journal.index.commit_by_time(just_before) + 1)
    if wanted.until:
        last = min(last, journal.index.commit_by_time(wanted.until))
    wanted = replace(wanted, since=None, until=None)

    def page(start: int) -> Iterable[tuple[int, bytes]]:
        end = min(start + _PAGE - 1, last)
        if checked:
            return enumerate(journal.store.bodies(start, end), start)
        return list(journal.store.read(start, end))

    # Each page is read whole: a cursor left open would keep the connection in the past, where it
    # sees no later commit and cannot write.
    rows = chain.from_iterable(map(page, range(first, last + 1, _PAGE)))
    return _matching(journal, rows, wanted) if needs_fields(wanted) else rows


def require_known_names(journal: Journal, only: EventFilter) -> None:
    """Raise NotFound if no event at all has the filter's operator, or its registry."""
    operators: set[str] = set()
    registries: set[str] = set()
    wanted = [("operator", only.op, operators), ("registry", only.registry, registries)]
    rows = select(journal, EventFilter())
    while missing := [each for each in wanted if each[1] and each[1] not in each[2]]:
        if (row := next(rows, None)) is None:
            noun, name, known = missing[0]
            raise NotFound(
                f"no {noun} named {name} in the log of {journal.name}",
                nearest_names(str(name), known),
            )
        try:
            fields = read_fields(row[1])
            operators.update(operators_of(fields))
            registries.add(fields["registry"])
        except (InvalidInput, KeyError, TypeError, AttributeError) as error:
            raise unreadable(journal.store, row[0], error) from None


def select_newest(
    journal: Journal, wanted: EventFilter, limit: int, size: int
) -> Iterator[tuple[int, bytes]]:
    """Stream the last `limit` matches among the first `size` events, oldest first.

    The log is searched backwards, and no further than the first of them.
    """
    last = size if wanted.last is None else min(wanted.last, size)
    lowest, start, found = max(1, wanted.first), last + 1, 0
    if not needs_fields(wanted):
        return select(journal, replace(wanted, first=max(lowest, start - limit), last=last))
    span = min(limit, _PAGE)
    while found < limit and start > lowest:
        page = replace(wanted, first=max(lowest, start - span), last=start - 1)
        matches = [seq for seq, _ in select(journal, page)][found - limit :]
        found += len(matches)
        start = matches[0] if found == limit else page.first
        span = min(2 * span, _PAGE)
    return select(journal, replace(wanted, first=start, last=last))


def _matching(
    journal: Journal, rows: Iterator[tuple[int, bytes]], wanted: EventFilter
) -> Iterator[tuple[int, bytes]]:
    for seq, body in rows:
        try:
            accepted = accepts(wanted, read_fields(body))
        except (InvalidInput, KeyError, TypeError, AttributeError) as error:
            raise unreadable(journal.store, seq, error) from None
        if accepted:
            yield seq, body
