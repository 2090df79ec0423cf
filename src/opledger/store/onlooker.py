"""Reading a ledger that we cannot write to, and that someone else may."""

import os
import time
from pathlib import Path

from opledger.domain.errors import StorageError
from opledger.store.connection import Connection

_ATTEMPTS = 20


class Onlooker:
    """Without write access SQLite can join a live WAL, but not start one.

    Where there is none, the file must be read as immutable, which takes no lock and sees no
    change. So we watch for changes ourselves.
    """

    def __init__(self, file: Path, name: str, timeout: float) -> None:
        self._file = file
        self._name = name
        self._timeout = timeout
        self._assumed: tuple[int, ...] | None = None

    def connect(self) -> Connection:
        attempts = _ATTEMPTS
        while True:
            state = self._state()
            self._assumed = None if state[-1] else state
            mode = "immutable=1" if self._assumed else "mode=ro"
            connection = Connection(f"{self._file.as_uri()}?{mode}", self._name, self._timeout)
            try:
                connection.names()
                return connection
            except StorageError:
                connection.raw.close()
                attempts -= 1
                if not attempts or (self._assumed and not self.is_stale()):
                    raise
            time.sleep(0.005)  # a writer was just opening or closing the WAL

    def is_stale(self) -> bool:
        return self._assumed is not None and self._assumed != self._state()

    def refresh(self, connection: Connection) -> None:
        """Between reads: begin again if the file has changed."""
        with connection.translated():
            if self.is_stale() and not connection.raw.in_transaction:
                fresh = self.connect().raw
                connection.raw.close()
                connection.raw = fresh

    def require_unchanged(self) -> None:
        if self.is_stale():
            raise StorageError(
                f"{self._name} was written to while it was being read",
                "Try again, or read a backup. Without write access, a read cannot hold its place.",
            ) from None

    def _state(self) -> tuple[int, ...]:
        """Ends in the size of the WAL."""
        return *_stamp(self._file), _stamp(f"{self._file}-wal")[-1]


def _stamp(path: Path | str) -> tuple[int, int]:
    try:
        found = os.stat(path)
    except OSError:
        return 0, 0
    return found.st_mtime_ns, found.st_size
