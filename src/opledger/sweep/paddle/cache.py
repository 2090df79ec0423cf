"""Keeps what Paddle saved and computed, so that a sweep resumes and nothing runs twice."""

import io
import pickle
import sqlite3
from collections.abc import Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any

from opledger.sweep.paddle.cases import digest

GENERATION = 2
"""Raise it with any change to scripts/ or to the feeds that outdates what was kept."""
_SCHEMA = """
    PRAGMA journal_mode = WAL;
    PRAGMA synchronous = OFF;
    CREATE TABLE IF NOT EXISTS entries (
        section TEXT, key TEXT, value TEXT, PRIMARY KEY (section, key)
    ) WITHOUT ROWID;
    CREATE TABLE IF NOT EXISTS contents (digest TEXT PRIMARY KEY, pickled BLOB);
"""
_PATIENCE_SECONDS = 600


class SweepCache:
    """Values by section and key. Equal values are stored once, under their digest."""

    def __init__(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self._db = sqlite3.connect(folder / f"paddle-{GENERATION}.db", timeout=_PATIENCE_SECONDS)
        self._db.executescript(_SCHEMA)
        self._sections: dict[str, dict[str, str]] = {}
        self.value = lru_cache(maxsize=4096)(self._read)

    def close(self) -> None:
        self._db.close()

    def section(self, name: str) -> Mapping[str, str]:
        """The digest of each key's value. It follows later calls of `put`."""
        if name not in self._sections:
            rows = self._db.execute("SELECT key, value FROM entries WHERE section = ?", [name])
            self._sections[name] = dict(rows)
        return self._sections[name]

    def put(self, name: str, values: Mapping[str, Any]) -> None:
        contents = {key: _pickled(value) for key, value in values.items()}
        digests = {key: digest(content) for key, content in contents.items()}
        with self._db:
            rows = ((digests[key], content) for key, content in contents.items())
            self._db.executemany("INSERT OR IGNORE INTO contents VALUES (?, ?)", rows)
            entries = ((name, *pair) for pair in digests.items())
            self._db.executemany("INSERT OR REPLACE INTO entries VALUES (?, ?, ?)", entries)
        self.section(name)
        self._sections[name].update(digests)

    def _read(self, key: str) -> Any:
        query = "SELECT pickled FROM contents WHERE digest = ?"
        return pickle.loads(self._db.execute(query, [key]).fetchone()[0])


def digest_of(value: Any) -> str:
    """The digest under which `value` would be stored."""
    return digest(_pickled(value))


def _pickled(value: Any) -> bytes:
    buffer = io.BytesIO()
    pickler = pickle.Pickler(buffer, 4)
    pickler.fast = True  # without back references, equal values give equal bytes
    pickler.dump(value)
    return buffer.getvalue()
