"""A connection for writing, which notices when its file is no longer at its path."""

import sqlite3
from pathlib import Path

from opledger.domain.errors import StorageError
from opledger.store.connection import Connection, FileId, file_id
from opledger.store.read_only import file_stamp


class WritableConnection(Connection):
    """SQLite goes on committing to a deleted file, where nobody will find the events."""

    def __init__(self, file: Path, name: str, timeout: float, *, create: bool) -> None:
        self._path = str(file)
        self._ids: dict[str, FileId | None] = {}
        self._stamp = file_stamp(file)
        super().__init__(f"{file.as_uri()}?mode={'rwc' if create else 'rw'}", name, timeout, file)
        self._uri = f"{file.as_uri()}?mode=rw"

    def _open(self) -> sqlite3.Connection:
        if not self._ids:
            raw = super()._open()
            self._ids[self._path] = self._file_id
            return raw
        self.require_in_place()
        raw = super()._open()
        self.names()  # the first read opens the WAL
        self.watch_wal()
        return raw

    def _disconnect(self) -> None:
        super()._disconnect()
        self._ids = {path: found for path, found in self._ids.items() if path == self._path}

    def watch_wal(self) -> None:
        """Call after a read. An open WAL keeps its two files for as long as this is connected."""
        if len(self._ids) == 1 and self.value("PRAGMA journal_mode") == "wal":
            paths = (f"{self._path}-wal", f"{self._path}-shm")
            self._ids.update({path: file_id(path) for path in paths})

    def require_in_place(self) -> None:
        for path, opened in self._ids.items():
            found = file_id(path)
            if found is None or found != opened:
                what = "it" if path == self._path else path
                raise self.replaced(f"{what} was {'replaced' if found else 'deleted or moved'}")

    def drop_stale_pages(self) -> bool:
        """Empty the cache if the file has changed, as by a copy over it, and say whether it has."""
        stamp, self._stamp = self._stamp, file_stamp(self._path)
        if stamp != self._stamp:
            self.rows("PRAGMA shrink_memory")
        return stamp != self._stamp

    def replaced(self, how: str) -> StorageError:
        return StorageError(
            f"{self.name} is no longer the ledger that was opened: {how}",
            "Nothing was written. Open it again.",
        )
