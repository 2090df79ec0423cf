"""A SQLite connection that raises StorageError in place of sqlite3's errors, and survives forks."""

import os
import sqlite3
import threading
from collections.abc import Iterable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opledger.domain.errors import InvalidInput, StorageError
from opledger.store import forks
from opledger.store.errors import (
    DAMAGE_HINT,
    LOCK_HINT,
    Damaged,
    Locked,
    WrongOwner,
    opened_by_parent,
)

if TYPE_CHECKING:
    from sqlite_utils import Database

OLDEST_SQLITE = (3, 33, 0)
"""The first that can check the integrity of one table."""

FULL_CAUSE = "cannot grow: the disk is full", "Nothing was written. Free some space."

# By SQLite's primary result code.
_CAUSES: dict[int, tuple[type[StorageError], str, str]] = {
    5: (Locked, "is locked by another process", LOCK_HINT),
    6: (Locked, "is locked by another process", LOCK_HINT),
    8: (StorageError, "is read-only", "Nothing was written."),
    10: (StorageError, "hit a disk I/O error", "The disk may be full or failing."),
    11: (Damaged, "is damaged: SQLite cannot read it", DAMAGE_HINT),
    13: (StorageError, *FULL_CAUSE),
    14: (StorageError, "cannot be opened", "Check the folder and its permissions."),
    26: (StorageError, "is not an opledger ledger: it is not a SQLite database", ""),
}
# Python 3.10 does not pass the code on, only SQLite's fixed text for it.
_CODES_BY_TEXT = {
    "database is locked": 5,
    "database table is locked": 6,
    "attempt to write a readonly database": 8,
    "disk I/O error": 10,
    "database disk image is malformed": 11,
    "database or disk is full": 13,
    "unable to open database file": 14,
    "file is not a database": 26,
}
_FAILURES = (sqlite3.Error, UnicodeDecodeError)  # a damaged file can garble SQLite's own message

FileId = tuple[int, int]

_inherited_files: set[FileId] = set()
"""Files on which SQLite believes that this process holds locks, which stayed with its parent."""


def file_id(path: Path | str) -> FileId | None:
    """The device and the inode, or None if nothing can be found at that path."""
    try:
        found = os.stat(path)
    except OSError:
        return None
    return found.st_dev, found.st_ino


@cache
def require_supported_sqlite() -> None:
    version, oldest = sqlite3.sqlite_version, ".".join(map(str, OLDEST_SQLITE))
    # FTS5 is for dropping the text index of a format 1 ledger.
    needs = f"opledger needs SQLite {oldest} or later, with FTS5 and JSON"
    hint = "Use a newer build of Python, such as python.org's, uv's or conda-forge's."
    if sqlite3.sqlite_version_info < OLDEST_SQLITE:
        raise StorageError(f"{needs}, and this Python has {version}", hint)
    try:
        with closing(sqlite3.connect(":memory:")) as probe:
            probe.execute("SELECT json('0'), fts5_source_id()")
    except sqlite3.Error as error:
        raise StorageError(f"{needs}, and this Python's {version} has {error}", hint) from None


class Connection(forks.ForkAware):
    """Autocommit unless the caller begins a transaction. One thread of one process may use it.

    A child inherits SQLite's record of its file locks, but not the locks. It could then delete a
    WAL that others write to, or write to one that they delete, even through a new connection. So
    an idle connection to `file` closes before a fork, and opens again on its next use. A busy one
    is never touched by the child, which cannot open that file.
    """

    def __init__(self, uri: str, name: str, timeout: float = 0, file: Path | None = None) -> None:
        require_supported_sqlite()
        self.name = name
        self.damage_hint = DAMAGE_HINT
        self.openings = 0
        """How often it has opened. What others wrote while it was closed goes unreported."""
        self._uri = uri
        self._timeout = timeout
        self._file = file
        self._file_id: FileId | None = None
        self._settings: list[str] = []
        self._process = os.getpid()
        self._thread: int | None = threading.get_ident()
        self._mutex = threading.RLock()  # against another thread's fork
        self._open_blocks = 0
        self._closed = False
        self._raw: sqlite3.Connection | None = None
        forks.watch(self)
        self._reopen()

    @staticmethod
    def scratch(name: str) -> "Connection":
        """A private database that overflows to a temporary file, and vanishes on closing."""
        return Connection("", name)

    # Opening and closing

    @property
    def raw(self) -> sqlite3.Connection:
        """Use it inside `translated`."""
        if self._thread != threading.get_ident():
            self.require_owner()
        return self._raw or self._reopen()

    def require_owner(self) -> None:
        if self.is_inherited:
            raise opened_by_parent(self.name)
        if self._thread != threading.get_ident():
            raise WrongOwner(
                f"{self.name} belongs to the thread that opened it",
                "Open one Ledger in each thread.",
            )

    @property
    def is_inherited(self) -> bool:
        return self._process != os.getpid()

    def _reopen(self) -> sqlite3.Connection:
        if self._closed:
            raise StorageError(f"{self.name} is closed")
        with self.translated():
            try:
                raw = self._open()
                for pragma in self._settings:
                    raw.execute(pragma)
            except BaseException:
                self._disconnect()
                raise
        self.openings += 1
        return raw

    def _open(self) -> sqlite3.Connection:
        if self._file and file_id(self._file) in _inherited_files:
            raise WrongOwner(
                f"{self.name} cannot be opened in this process, which was forked while its parent"
                " was in the middle of using it",
                "Fork outside any batch or query, or use multiprocessing's spawn method.",
            )
        with forks.lock:
            self._raw = sqlite3.connect(
                self._uri,
                timeout=self._timeout,
                isolation_level=None,
                check_same_thread=False,
                uri=True,
            )
            self._file_id = file_id(self._file) if self._file else None
            return self._raw

    def configure(self, pragma: str) -> None:
        """Run a PRAGMA, now and whenever the connection opens again."""
        self.rows(pragma)
        self._settings.append(pragma)

    @contextmanager
    def without_waiting(self) -> Iterator[None]:
        """In the block, a statement that meets a lock raises Locked at once."""
        self.rows("PRAGMA busy_timeout = 0")
        try:
            yield
        finally:
            self.rows(f"PRAGMA busy_timeout = {int(self._timeout * 1000)}")

    def close(self) -> None:
        """Does nothing in a forked child."""
        if not self.is_inherited:
            self.require_owner()
            self._closed = True
            self._disconnect()

    def _disconnect(self) -> None:
        with forks.lock:
            if self._raw:
                self._raw.close()
                self._raw = None

    def before_fork(self) -> None:
        if self._file and self._mutex.acquire(blocking=False):
            try:
                if self._raw and not (self._open_blocks or self._raw.in_transaction):
                    self._disconnect()
            finally:
                self._mutex.release()

    def after_fork(self) -> None:
        self._thread, self._mutex = None, threading.RLock()
        if self._raw:
            import ctypes

            # Collecting it would close it, and only this extra reference outlasts Python's exit.
            ctypes.pythonapi.Py_IncRef(ctypes.py_object(self._raw))
            self._raw = None
            if self._file_id:
                _inherited_files.add(self._file_id)

    # Statements

    def rows(self, sql: str, parameters: Sequence[Any] = ()) -> list[Any]:
        try:
            with self._mutex:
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
                if self._thread is None:
                    self.require_owner()

    def run_many(self, sql: str, rows: Iterable[Sequence[Any]]) -> None:
        try:
            with self._mutex:
                self.raw.executemany(sql, rows)
        except _FAILURES as error:
            raise self.failure(error) from None

    @property
    def in_transaction(self) -> bool:
        """Whether this thread has one open. A full disk can end one unasked."""
        with self._mutex:
            raw = self._raw
            return raw is not None and self._thread == threading.get_ident() and raw.in_transaction

    def roll_back(self) -> None:
        """End this thread's transaction, if it has one."""
        if self.in_transaction:
            with suppress(StorageError):
                self.rows("ROLLBACK")

    def names(self) -> set[str]:
        """The names of all tables, indexes and triggers."""
        return {name for (name,) in self.rows("SELECT name FROM sqlite_master")}

    @contextmanager
    def schema(self) -> Iterator["Database"]:
        """sqlite-utils over this connection. It loads late: it imports pandas where it can."""
        from sqlite_utils import Database

        with self.translated():
            yield Database(self.raw, execute_plugins=False)

    @contextmanager
    def translated(self) -> Iterator[None]:
        """Keep `raw` open during the block, and turn sqlite3's errors into StorageError."""
        try:
            with self._mutex:
                self._open_blocks += 1
            yield
        except _FAILURES as error:
            raise self.failure(error) from None
        finally:
            self._open_blocks -= 1

    def failure(self, error: Exception) -> StorageError:
        code = getattr(error, "sqlite_errorcode", None) or _CODES_BY_TEXT.get(str(error), 0)
        if known := _CAUSES.get(code & 0xFF):
            kind, cause, hint = known
            return kind(f"{self.name} {cause}", self.damage_hint if kind is Damaged else hint)
        return self.damaged(str(error))

    def damaged(self, how: str) -> Damaged:
        return Damaged(f"{self.name} is damaged: {how}", self.damage_hint)
