"""A connection to a ledger that we cannot write to, and that someone else may."""

import os
import sqlite3
import time
from pathlib import Path

from opledger.domain.errors import StorageError
from opledger.store.connection import Connection

_ATTEMPTS = 20


class ReadOnlyConnection(Connection):
    """Without write access SQLite can join a live WAL, but not start one.

    Where there is none, the file must be read as immutable, which takes no lock and sees no
    change. So we watch for changes ourselves.
    """

    def __init__(self, file: Path, name: str, timeout: float) -> None:
        self._path = file
        self._immutable_state: tuple[int, ...] | None = None
        super().__init__("", name, timeout, file)

    def _open(self) -> sqlite3.Connection:
        attempts = _ATTEMPTS
        while True:
            state = self._state()
            self._immutable_state = None if state[-1] else state
            self._uri = f"{self._path.as_uri()}?{'mode=ro' if state[-1] else 'immutable=1'}"
            raw = super()._open()
            try:
                self.names()
                return raw
            except StorageError:
                self._disconnect()
                attempts -= 1
                if not attempts or (self._immutable_state and not self._is_stale()):
                    raise
            time.sleep(0.005)  # a writer was just opening or closing the WAL

    def refresh(self) -> None:
        """Between reads, reconnect if the file has changed."""
        if self._is_stale() and not self.in_transaction:
            self.require_owner()
            self._disconnect()

    def require_unchanged(self) -> None:
        if self._is_stale():
            raise StorageError(
                f"{self.name} was written to while it was being read",
                "Try again, or read a backup. Without write access, a read cannot hold its place.",
            ) from None

    def _is_stale(self) -> bool:
        return self._immutable_state is not None and self._immutable_state != self._state()

    def _state(self) -> tuple[int, ...]:
        """The file's stamp, then the size of its WAL."""
        return *file_stamp(self._path), file_stamp(f"{self._path}-wal")[-1]


def file_stamp(path: Path | str) -> tuple[int, int]:
    """The time of the last change and the size. Both are 0 for a missing file."""
    try:
        found = os.stat(path)
    except OSError:
        return 0, 0
    return found.st_mtime_ns, found.st_size
