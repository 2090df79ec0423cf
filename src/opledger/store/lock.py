"""A lock between processes, which the system frees if its holder dies."""

import time
from pathlib import Path

from opledger.domain.errors import StorageError
from opledger.store.connection import Connection
from opledger.store.errors import Locked, WrongOwner

_POLL_SECONDS = 0.002


class WriteLock:
    """SQLite's own write lock, on an empty database beside the ledger.

    That is as portable as the ledger itself, and it costs microseconds where opening and closing
    a lock file costs as much as the commit that it guards.
    """

    def __init__(self, ledger: Path, name: str, timeout: float) -> None:
        file = Path(f"{ledger}-lock")
        self._connection = Connection(file.as_uri(), name, file=file)
        self._timeout = timeout
        self._prepared = False

    def acquire(self, *, wait: bool = True) -> None:
        # SQLite's own wait backs off to 100 ms, in which a busy writer takes the lock again.
        connection, deadline = self._connection, time.monotonic() + self._timeout
        while True:
            try:
                if not self._prepared:
                    connection.configure("PRAGMA journal_mode = MEMORY")
                    self._prepared = True
                connection.rows("BEGIN IMMEDIATE")
                return
            except Locked:
                if not wait or time.monotonic() >= deadline:
                    raise
            except WrongOwner:
                raise
            except StorageError:
                cause = f"cannot lock {connection.name}: its -lock file is unusable"
                raise StorageError(cause, "That file holds no data: delete it.") from None
            time.sleep(_POLL_SECONDS)

    def release(self) -> None:
        """Does nothing unless this thread holds the lock."""
        self._connection.roll_back()

    def close(self) -> None:
        self._connection.close()
