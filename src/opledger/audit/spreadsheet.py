"""Events as CSV for spreadsheets: UTF-8 with a byte-order mark, and formulas escaped."""

import codecs
import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain

from opledger.domain import events
from opledger.domain.codec import read_fields
from opledger.domain.summaries import summarise
from opledger.domain.values import Value
from opledger.ledger.change_lookup import ChangeLookup
from opledger.ledger.events import operators_of
from opledger.ledger.journal import Journal

COLUMNS = (
    "seq", "commit", "time", "actor", "registry", "type",
    "op", "version", "name", "default", "text", "summary", "provenance",
    "old_default", "retracted_by",
)  # fmt: skip

_MAX_CELL = 32_000  # Excel spills a cell of over 32,767 UTF-16 units into the next row
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]")
# Where the list separator is ';', a spreadsheet also begins a cell after one, or after a line end.
_FORMULA = re.compile(
    r"(?:^|(?<=[;\t\r\n]))(?=(?:[^\S\t\r\n]|\")*[-=+@\uff0d\uff1d\uff0b\uff20])|^(?=[\t\r\n])"
)


def csv_lines(journal: Journal, rows: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
    yield codecs.BOM_UTF8
    buffer = io.StringIO(newline="")
    writer = csv.writer(buffer)
    table = _Table(journal)
    for cells in chain([COLUMNS], (table.cells(*row) for row in rows)):
        writer.writerow(cells)
        yield buffer.getvalue().encode()
        buffer.seek(0)
        buffer.truncate()


class _Table:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._retractions = journal.index.retractions(journal.size())
        self._changes = ChangeLookup(journal)

    def cells(self, seq: int, body: bytes) -> tuple[object, ...]:
        event, operators = self._journal.decode(seq, body), operators_of(read_fields(body))
        name, version, text = getattr(event, "name", None) or "", "", ""
        default = old_default = None
        match event:
            case events.CheckpointAdded():
                version, text = str(event.version), event.note
            case events.ChangeDeclared():
                version, text = str(self._changes.checkpoint(event).version), event.remark
                default, old_default = event.default, self._changes.old_default(event)
            case events.ReleaseRecorded():
                name = f"{event.registry}@{event.name}"  # a bare 2.10 would become 2.1
            case events.RuleAdded():
                text = event.rule.summary
            case events.Retracted():
                text = event.reason
        summary = name if isinstance(event, events.ReleaseRecorded) else summarise(event)
        texts = (
            event.actor, event.registry, event.type, ", ".join(operators), version, name,
            _typed(default), text, summary, str(event.provenance or ""), _typed(old_default),
        )  # fmt: skip
        retracted_by = self._retractions.get(seq, "")
        return event.seq, event.commit, event.time, *map(_escape_cell, texts), retracted_by


def _typed(value: Value | None) -> str:
    """The value with its type in front, so that no spreadsheet rounds it or makes it a date."""
    return f"{value.type}: {value}" if value else ""


def _escape_cell(text: str) -> str:
    text = _FORMULA.sub("'", _CONTROL.sub(lambda match: ascii(match[0])[1:-1], text))
    if len(text) * 2 > _MAX_CELL and len(units := text.encode("utf-16-le")) > 2 * _MAX_CELL:
        return units[: 2 * _MAX_CELL].decode("utf-16-le", "ignore") + " [cut short]"
    return text
