"""A mapping in bounded memory."""

import json
from typing import Any

from opledger.store.connection import Connection

_IN_MEMORY = 20_000


class DiskMap:
    """Keeps recent entries in memory, and the rest in a temporary file. Values are JSON."""

    def __init__(self) -> None:
        self._recent: dict[int | str, Any] = {}
        self._file: Connection | None = None

    def get(self, key: int | str) -> Any:
        if key in self._recent or self._file is None:
            return self._recent.get(key)
        return json.loads(self._file.value("SELECT value FROM map WHERE key = ?", (key,)) or "null")

    def put(self, key: int | str, value: Any) -> None:
        if len(self._recent) >= _IN_MEMORY:
            self._flush()
        self._recent[key] = value

    def _flush(self) -> None:
        if self._file is None:
            self._file = Connection.scratch("the temporary folder")
            self._file.rows("BEGIN")
            self._file.rows("CREATE TABLE map (key PRIMARY KEY, value) WITHOUT ROWID")
        rows = ((key, json.dumps(value)) for key, value in self._recent.items())
        self._file.run_many("REPLACE INTO map VALUES (?, ?)", rows)
        self._recent.clear()

    def close(self) -> None:
        if self._file:
            self._file.close()
