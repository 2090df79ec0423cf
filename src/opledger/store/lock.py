"""A lock between processes, which the system frees if its holder dies."""

import sqlite3
import time
from contextlib import suppress
from pathlib import Path

from opledger.domain.errors import StorageError
from opledger.store.connection import LOCK_HINT, THREAD_CAUSE, Connection

_POLL_SECONDS = 0.002


class WriteLock:
    """SQLite's own write lock, on an empty database beside the ledger.

    That is as portable as the ledger itself, and it costs microseconds where opening and closing
    a lock file costs as much as the commit that it guards.
    """

    def __init__(self, ledger: Path, name: str, timeout: float) -> None:
        self._connection = Connection(Path(f"{ledger}-lock").as_uri(), name)
        self._timeout = timeout
        self._prepared = False

    def acquire(self) -> None:
        # SQLite's own wait backs off to 100 ms, in which a busy writer takes the lock again.
        deadline = time.monotonic() + self._timeout
        while True:
            try:
                if not self._prepared:
                    self._connection.rows("PRAGMA journal_mode = MEMORY")
                    self._prepared = True
                self._connection.rows("BEGIN IMMEDIATE")
                return
            except StorageError as error:
                if error.hint == THREAD_CAUSE[1]:
                    raise
                if error.hint != LOCK_HINT:
                    name = self._connection.name
                    cause = f"cannot lock {name}: its -lock file is unusable"
                    raise StorageError(cause, "That file holds no data: delete it.") from None
                if time.monotonic() >= deadline:
                    raise
            time.sleep(_POLL_SECONDS)

    def release(self) -> None:
        """Harmless if it is not held."""
        with suppress(sqlite3.ProgrammingError):  # another thread, which cannot be holding it
            self._connection.raw.rollback()

    def close(self) -> None:
        self._connection.raw.close()
