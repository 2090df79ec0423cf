"""A SQLite connection whose failures are ours, in words."""

import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

from opledger.domain.errors import InvalidInput, StorageError

if TYPE_CHECKING:
    from sqlite_utils import Database

DAMAGE_HINT = "Run `opledger verify`; restore the ledger from a backup or an export if it fails."
LOCK_HINT = "Try again, or wait longer by setting OPLEDGER_TIMEOUT, in seconds."
FULL_CAUSE = "cannot grow: the disk is full", "Nothing was written. Free some space."
THREAD_CAUSE = "belongs to the thread that opened it", "Open one Ledger in each thread."

# By message, since error codes need Python 3.11.
_CAUSES = {
    "not a database": ("is not an opledger ledger: it is not a SQLite database", ""),
    "malformed": ("is damaged: SQLite cannot read it", DAMAGE_HINT),
    "is full": FULL_CAUSE,
    "readonly": ("is read-only", "Nothing was written."),
    "locked": ("is locked by another process", LOCK_HINT),
    "unable to open": ("cannot be opened", "Check the folder and its permissions."),
    "disk I/O": ("hit a disk I/O error", "The disk may be full or failing."),
    "same thread": THREAD_CAUSE,
    "closed database": ("is closed", ""),
}
_FAILURES = (sqlite3.Error, UnicodeDecodeError)  # a damaged file can garble SQLite's own message


class Connection:
    """Autocommit unless the caller begins a transaction."""

    def __init__(self, uri: str, name: str, timeout: float = 0) -> None:
        self.name = name
        with self.translated():
            self.raw = sqlite3.connect(uri, uri=True, timeout=timeout, isolation_level=None)

    @classmethod
    def scratch(cls, name: str) -> "Connection":
        """A private database that spills to a temporary file, and vanishes on closing."""
        return cls("", name)

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            return self.raw.execute(sql, parameters).fetchall()
        except UnicodeEncodeError as error:  # a name from a command line in another encoding
            raise InvalidInput(f"{error.object!r:.80} is not valid text") from None
        except _FAILURES as error:
            raise self.failure(error) from None

    def value(self, sql: str, parameters: Sequence[Any] = ()) -> Any:
        """The first column of the first row, or None."""
        rows = self.rows(sql, parameters)
        return rows[0][0] if rows else None

    def stream(self, sql: str, parameters: Sequence[Any] = ()) -> Iterator[Any]:
        with self.translated():
            cursor = self.raw.execute(sql, parameters)
            while rows := cursor.fetchmany(1000):
                yield from rows

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            self.raw.executemany(sql, rows)
        except _FAILURES as error:
            raise self.failure(error) from None

    def names(self) -> set[str]:
        """Of every table, index and trigger."""
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master")}

    @contextmanager
    def schema(self) -> Iterator["Database"]:
        """sqlite-utils over this connection. It loads late: it imports pandas where it can."""
        from sqlite_utils import Database

        with self.translated():
            yield Database(self.raw, execute_plugins=False)

    @contextmanager
    def translated(self) -> Iterator[None]:
        try:
            yield
        except _FAILURES as error:
            raise self.failure(error) from None

    def failure(self, error: Exception) -> StorageError:
        for fragment, (cause, hint) in _CAUSES.items():
            if fragment in str(error):
                return StorageError(f"{self.name} {cause}", hint)
        return self.damaged(str(error))

    def damaged(self, how: str) -> StorageError:
        return StorageError(f"{self.name} is damaged: {how}", DAMAGE_HINT)
