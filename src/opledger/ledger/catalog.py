"""The shipped catalogue: a log kept as text, and indexed once into the user's cache folder."""

import os
import stat
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from opledger import catalog
from opledger._version import __version__
from opledger.domain.errors import StorageError
from opledger.ledger.journal import Journal
from opledger.projections import search, tables
from opledger.store import format
from opledger.store.files import sibling
from opledger.store.sqlite import SqliteStore

EVENTS = Path(catalog.__file__).with_name("events.jsonl")
_NAME = "the catalogue"
_TAIL_BYTES = 2**18
_STALE_SECONDS = 30 * 86_400


def open_catalog(*, rebuild: bool = False) -> Journal:
    # Known by its size and date, as Python knows a source file. Some installers reset the date.
    found = EVENTS.stat()
    source = f"{__version__}-{found.st_size}-{int(found.st_mtime)}-{_crc(EVENTS, _TAIL_BYTES):08x}"
    name = f"catalog-{source}-{format.current_format()}.{tables.VERSION}"
    for folder in cache_folders():
        if not rebuild:
            with suppress(StorageError, OSError):
                for path in sorted(folder.glob(f"{name}-*.db")):
                    if path.name == _cache_name(name, path):
                        return _open_cached(path)
                    path.unlink()
        with suppress(StorageError, OSError):
            return _open_cached(_build_cache(folder, name))
    journal = _load()
    journal.is_catalog = True
    return journal


def cache_folders() -> Iterator[Path]:
    if chosen := os.environ.get("OPLEDGER_CACHE"):
        yield Path(chosen)
    else:
        from platformdirs import user_cache_path

        yield user_cache_path("opledger", appauthor=False)
    # For a read-only home. Others can write to the temporary folder, so ours must be private.
    import tempfile

    user = os.getuid() if hasattr(os, "getuid") else None
    try:
        folder = Path(tempfile.gettempdir(), f"opledger-{user or 0}")
        folder.mkdir(mode=0o700, exist_ok=True)
        found = folder.lstat()
    except OSError:
        return
    if user is None or (found.st_uid == user and found.st_mode == stat.S_IFDIR | 0o700):
        yield folder


def _cache_name(name: str, file: Path) -> str:
    """The name holds the CRC of the whole file, so that opening it notices any damage."""
    return f"{name}-{_crc(file):08x}.db"


def _crc(file: Path, last_bytes: int | None = None) -> int:
    crc = 0
    with open(file, "rb", buffering=0) as stream:
        if last_bytes:
            stream.seek(max(0, file.stat().st_size - last_bytes))
        while block := stream.read(2**18):
            crc = zlib.crc32(block, crc)
    return crc


def _open_cached(path: Path) -> Journal:
    store = SqliteStore.open(path, read_only=True)
    store.connection.name = _NAME
    store.connection.damage_hint = f"Try again: its cache, {path}, is rebuilt on opening."
    return Journal(store, actor="", is_catalog=True)


def _build_cache(folder: Path, name: str) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    temporary = sibling(folder / f"{name}.db")
    try:
        temporary.touch()  # fail before the work, not after it
        with closing(_load()) as journal:
            journal.store.connection.rows("VACUUM INTO ?", (str(temporary),))
        with open(temporary, "rb+") as file:
            os.fsync(file.fileno())
        path = folder / _cache_name(name, temporary)
        os.replace(temporary, path)
    finally:
        temporary.unlink(missing_ok=True)
    for other in folder.glob("catalog-*.db"):
        with suppress(OSError):
            if time.time() - other.stat().st_atime > _STALE_SECONDS:
                other.unlink()
    return path


def _load() -> Journal:
    store = SqliteStore.scratch(_NAME)
    journal = Journal(store, actor="")
    with journal.transaction():
        journal.append_bodies(EVENTS.read_bytes().splitlines())
    search.update(store, store.size())
    return journal
