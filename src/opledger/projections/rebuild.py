"""Rebuilding the projections from the log alone, and comparing them with a rebuild."""

import warnings
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import zip_longest
from typing import Any

from opledger.domain.errors import OpledgerWarning, StorageError
from opledger.projections import schema, search, tables
from opledger.projections.projector import Projector
from opledger.store import tree
from opledger.store.connection import Connection
from opledger.store.errors import DAMAGE_HINT
from opledger.store.sqlite import SqliteStore

Progress = Callable[[int], None]
"""Called with the number of events handled since the last call."""

Check = Callable[[list[bytes]], None]
"""Called with each run of stored events, in order, before they are projected."""


def rebuild(store: SqliteStore, progress: Progress | None = None) -> None:
    """Replace the projections, inside the caller's transaction.

    Rows made from an altered event could hide a sound one, so such projections answer nothing.
    """
    altered = _project_log(store, store.connection, progress)
    if altered:
        store.connection.rows("UPDATE projection SET altered = ?", (altered,))
        message = f"event {altered} of {store.connection.name} does not match its Merkle tree."
        warnings.warn(OpledgerWarning(f"{message}\n{DAMAGE_HINT}"), stacklevel=2)


def _project_log(
    store: SqliteStore, target: Connection, progress: Progress | None, check: Check | None = None
) -> int | None:
    """Return the first event that does not match the Merkle tree, if any."""
    schema.recreate(target)
    projector, first, altered = Projector(store, target), 1, None
    for chunk in store.chunks():
        if check:
            check(chunk)
        projector.project_stored(chunk)
        altered = altered or tree.first_altered(store.connection, first, chunk)
        first += len(chunk)
        if progress:
            progress(len(chunk))
    projector.finish()
    return altered


def differences(
    store: SqliteStore, progress: Progress | None = None, check: Check | None = None
) -> list[str]:
    """The first wrong row of each table that has one. Writes nothing to the store."""
    fresh = Connection.scratch("the temporary folder")
    with closing(fresh), store.snapshot():
        fresh.rows("BEGIN")
        _project_log(store, fresh, progress, check)
        fresh.rows("COMMIT")
        expected = {table: _rows(table, fresh) for table in tables.TABLES}
        expected["search_words"] = search.expected_rows(store)
        found = (_first_difference(table, store.connection, expected[table]) for table in expected)
        wrong = [difference for difference in found if difference]
        if not wrong and (was := store.connection.value("SELECT altered FROM projection")):
            wrong.append(f"they were built while event {was} did not match the Merkle tree")
        return wrong


def _first_difference(table: str, stored: Connection, expected: Iterator[Any]) -> str | None:
    try:
        for have, want in zip_longest(_rows(table, stored), expected):
            if have != want:
                return f"table {table} has {_row(have)} where the log gives {_row(want)}"
    except StorageError as error:
        return f"table {table} cannot be read: {error.message}"
    return None


def _rows(table: str, connection: Connection) -> Iterator[Any]:
    # Without ORDER BY, since a scan that uses no index follows the primary key.
    return connection.stream(f"SELECT * FROM {table} NOT INDEXED")


def _row(row: Any) -> str:
    return "no row" if row is None else f"{row!r:.120}"
