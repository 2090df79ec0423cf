"""Writing the log out, in any format."""

import os
import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Literal, get_args

from opledger.audit.cloudevents import cloudevent_lines
from opledger.audit.files import File
from opledger.audit.inclusion import proof_lines
from opledger.audit.outputs import kind_of, require_suffix, writing
from opledger.audit.seals import head_to_prove
from opledger.audit.spreadsheet import csv_lines
from opledger.domain.errors import InvalidInput, OpledgerWarning
from opledger.ledger import Ledger, journal_of
from opledger.ledger.events import EventFilter, needs_fields, require_known_names, select
from opledger.ledger.journal import Journal
from opledger.projections.rebuild import Progress
from opledger.store.files import StrPath
from opledger.store.merkle import Frontier, TreeHead, leaf_hash

ExportFormat = Literal["jsonl", "csv", "cloudevents", "html"]

_FORMAT_BY_SUFFIX: dict[str, ExportFormat] = {".csv": "csv", ".html": "html", ".htm": "html"}
_PROGRESS_STEP = 1000


def export(
    ledger: Ledger,
    output: File,
    *,
    format: ExportFormat | None = None,
    only: EventFilter | None = None,
    proofs: bool = False,
    against: StrPath | None = None,
    progress: Progress | None = None,
    force: bool = False,
) -> int:
    """Stream the log to a path or a binary stream, and return how many events matched.

    The default format is jsonl, unless the path ends in .csv or .html. With `proofs`, each line
    is an event with its inclusion proof. With the seal `against`, the log is taken as it was when
    sealed. A file that is not an earlier export is replaced only with `force`.
    """
    if format is None:
        format = _format_for(output)
    if format not in get_args(ExportFormat):
        raise InvalidInput(
            f"no export format named {format}", f"There are: {', '.join(get_args(ExportFormat))}."
        )
    if proofs and format != "jsonl":
        raise InvalidInput(f"{format} cannot carry proofs, which need each event's exact bytes")
    journal, head = journal_of(ledger), head_to_prove(ledger, against)
    if against is not None and head.size < journal.size():
        _warn(f"the events after {head.size} are left out: {against} does not seal them")
    only = only or EventFilter()
    require_known_names(journal, only)
    rows = _Rows(journal, head, only, progress, salvage=format == "jsonl" and not proofs)
    kinds = ("export", "proof") if proofs else ("export",)
    what = "an earlier export of this kind"
    with writing(output, what, lambda path: kind_of(path) in kinds, force=force) as stream:
        if format == "html":
            from opledger.audit.report import page

            pieces = page(journal, head, only, rows)
        elif format == "csv":
            pieces = csv_lines(journal, rows)
        elif format == "cloudevents":
            pieces = cloudevent_lines(journal, rows)
        elif proofs:
            pieces = proof_lines(journal.store, head, rows)
        else:
            pieces = (body + b"\n" for _, body in rows)
        stream.writelines(pieces)
    return rows.count


def _format_for(output: File) -> ExportFormat:
    if not isinstance(output, str | os.PathLike):
        return "jsonl"
    hint = f"The formats are {', '.join(get_args(ExportFormat))}. Name one with --format."
    require_suffix(output, hint, allowed=_FORMAT_BY_SUFFIX)
    return _FORMAT_BY_SUFFIX.get(Path(output).suffix.lower(), "jsonl")


class _Rows:
    """The matching events up to a head. Warns if a whole log does not hash to that head."""

    def __init__(
        self,
        journal: Journal,
        head: TreeHead,
        only: EventFilter,
        progress: Progress | None,
        salvage: bool,
    ) -> None:
        """With `salvage`, a whole log is read even if it is damaged."""
        self._salvage = salvage
        self.count = 0
        self._journal = journal
        self._head = head
        self._only = only
        self._progress = progress

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        only, head, tree = self._only, self._head, Frontier()
        last = head.size if only.last is None else min(only.last, head.size)
        is_whole = not needs_fields(only) and only.first <= 1 and last == head.size
        for row in select(
            self._journal, replace(only, last=last), checked=not (is_whole and self._salvage)
        ):
            yield row
            self.count += 1
            if is_whole:
                tree.extend([leaf_hash(row[1])])
            if self._progress and self.count % _PROGRESS_STEP == 0:
                self._progress(_PROGRESS_STEP)
        if is_whole and tree.head() != head:
            # Still written: what a damaged ledger holds is evidence, and may be all that is left.
            _warn(f"{self._journal.name} does not match its Merkle tree; run `opledger verify`")
        elif not (is_whole or self.count):
            _warn("no event matches the filters")


def _warn(message: str) -> None:
    warnings.warn(OpledgerWarning(message), stacklevel=3)
