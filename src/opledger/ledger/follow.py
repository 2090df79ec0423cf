"""Tailing a log."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import replace

from opledger.domain.envelope import Event
from opledger.domain.errors import OpledgerWarning
from opledger.ledger.events import EventFilter, select
from opledger.ledger.journal import Journal
from opledger.store.errors import Unreachable

POLL_SECONDS = 0.2
_PAGE = 200


def follow(journal: Journal, wanted: EventFilter) -> Iterator[Event]:
    """Each matching event once and in order, until `wanted.last`. It outlasts a server's restart.

    Numbers have no gaps and commit in order, so the last one seen is all there is to remember.
    """
    seen, size, warned = max(wanted.first, 1) - 1, 0, False
    while wanted.last is None or seen < wanted.last:
        journal.require_no_transaction("following the log")
        try:
            if seen >= size:
                size = journal.size()
            last = min(size, seen + _PAGE, wanted.last or size)
            # Read whole, so that the caller may write, or wait, between two events.
            page = replace(wanted, first=seen + 1, last=last)
            rows = list(select(journal, page)) if last > seen else []
        except Unreachable as error:
            if not warned:
                warnings.warn(f"{error.message}; still trying", OpledgerWarning, stacklevel=2)
            warned = True
            time.sleep(POLL_SECONDS)
            continue
        warned = False
        yield from (journal.decode(*row) for row in rows)
        if last > seen:
            seen = last
        else:
            time.sleep(POLL_SECONDS)
