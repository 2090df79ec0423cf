"""Rebuilding the projections from the log alone, and comparing them with a rebuild."""

from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import zip_longest
from typing import Any

from opledger.domain.errors import StorageError
from opledger.projections import tables
from opledger.projections.projector import Projector
from opledger.store.connection import Connection
from opledger.store.sqlite import SqliteStore

Progress = Callable[[int], None]
"""Called with the number of events handled since the last call."""


def rebuild(store: SqliteStore, target: Connection, progress: Progress | None = None) -> None:
    """Replace the projections in `target`, inside the caller's transaction."""
    tables.recreate(target)
    projector = Projector(store, target)
    for chunk in store.chunks():
        projector.project(chunk)
        if progress:
            progress(len(chunk))


def differences(store: SqliteStore, progress: Progress | None = None) -> list[str]:
    """The first wrong row of each table that has one. Writes nothing to the store."""
    fresh = Connection.scratch("the temporary folder")
    with closing(fresh), store.snapshot():
        fresh.rows("BEGIN")
        rebuild(store, fresh, progress)
        fresh.rows("COMMIT")
        found = (
            _first_difference(table, store.connection, fresh)
            for table in (*tables.TABLES, "search")
        )
        return [difference for difference in found if difference]


def _first_difference(table: str, stored: Connection, fresh: Connection) -> str | None:
    try:
        for have, want in zip_longest(_rows(table, stored), _rows(table, fresh)):
            if have != want:
                return f"table {table} has {_row(have)} where the log gives {_row(want)}"
    except StorageError as error:
        return f"table {table} cannot be read: {error.message}"
    return None


def _rows(table: str, connection: Connection) -> Iterator[Any]:
    if table != "search":
        # Without ORDER BY, since a scan that uses no index follows the primary key.
        return connection.stream(f"SELECT * FROM {table} NOT INDEXED")
    connection.rows(
        "CREATE VIRTUAL TABLE IF NOT EXISTS temp.terms USING fts5vocab(main, search, instance)"
    )
    return connection.stream(
        "SELECT term, count(*), sum(doc), sum(doc * doc % 2147483647)"
        " FROM temp.terms GROUP BY term ORDER BY term"
    )


def _row(row: Any) -> str:
    return "no row" if row is None else f"{row!r:.120}"
