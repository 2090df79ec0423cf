"""Building a ledger from an export, or continuing one that holds the start of it."""

import os
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from opledger.audit.copies import copy_to_new_file, require_free
from opledger.audit.files import File, name_of, numbered_lines
from opledger.audit.reader import ExportReader
from opledger.audit.seals import trusted_seal
from opledger.domain.errors import StorageError, WriteRefused
from opledger.ledger import Ledger, journal_of
from opledger.ledger.journal import Journal
from opledger.ledger.location import is_url, open_journal
from opledger.projections.rebuild import Progress
from opledger.store.files import StrPath
from opledger.store.merkle import TreeHead
from opledger.store.sqlite import SqliteStore

_ELSEWHERE = "Nothing was written. Restore to a new ledger with --ledger PATH."


@dataclass(frozen=True)
class Restored:
    """The ledger's name, size and root afterwards, and how many of its events are new."""

    name: str
    size: int
    root: bytes
    appended: int
    sealed: int | None = None
    """How many of the first events the seal covers."""

    def as_json(self) -> dict[str, Any]:
        head = TreeHead(self.size, self.root).as_json()
        return {**head, "appended": self.appended, "sealed": self.sealed}


def restore(
    file: File,
    ledger: Ledger | StrPath,
    *,
    against: StrPath | None = None,
    key: StrPath | None = None,
    progress: Progress | None = None,
) -> Restored:
    """Make a ledger hold exactly a JSON Lines export, or else leave it as it was.

    A path or URL is created if need be. An existing ledger must hold a prefix of the export.
    """
    seal = trusted_seal(against, key)
    with closing(numbered_lines(file)) as lines:
        export = ExportReader(name_of(file), lines, seal, progress)
        if isinstance(ledger, Ledger):
            name, appended = ledger.name, _continue(journal_of(ledger), export)
        elif journal := _open_existing(ledger):
            with closing(journal):
                name, appended = journal.name, _continue(journal, export)
        else:
            name, appended = _create(ledger, export), export.head().size
    head = export.head()
    return Restored(name, head.size, head.root, appended, seal.head.size if seal else None)


def _open_existing(location: StrPath) -> Journal | None:
    try:
        return open_journal(location, create=False, actor=None)
    except StorageError:
        if os.path.isdir(location) or (os.path.exists(location) and os.path.getsize(location)):
            raise
        return None  # if the cause was another, creating it raises that again


def _continue(journal: Journal, export: ExportReader) -> int:
    journal.require_no_transaction("restore")
    with journal.transaction(), closing(export.bodies()) as bodies:
        held = journal.size()
        for seq, ours in journal.store.read():
            theirs = next(bodies, None)
            if theirs is None:
                raise WriteRefused(
                    f"{export.place}: the export ends at event {seq - 1}, and {journal.name}"
                    f" goes on to event {held}",
                    _ELSEWHERE,
                )
            if theirs != ours:
                raise WriteRefused(
                    f"{export.place}: the export diverges from {journal.name} at event {seq}",
                    _ELSEWHERE,
                )
        journal.append_bodies(bodies)
        if journal.store.head() != export.head():
            raise journal.store.connection.damaged("its Merkle tree does not match its log")
    return export.head().size - held


def _create(location: StrPath, export: ExportReader) -> str:
    """Create the ledger once the whole export has passed, and return its name."""
    is_new_file = not (is_url(location) or os.path.exists(location))
    if is_new_file:
        require_free(location)
    with closing(Journal(SqliteStore.scratch("the temporary folder"))) as built:
        _continue(built, export)
        if is_new_file:
            copy_to_new_file(built.store, location)
            return os.fspath(location)
        with closing(open_journal(location, create=True, actor=None)) as journal:
            with journal.transaction():
                if journal.size():
                    raise WriteRefused(f"{journal.name} was written to meanwhile", _ELSEWHERE)
                journal.append_bodies(body for _, body in built.store.read())
            return journal.name
