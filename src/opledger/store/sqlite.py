"""The log in a SQLite file."""

import math
import os
import sqlite3
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from operator import itemgetter
from pathlib import Path

from opledger.domain.errors import InvalidInput, OpledgerWarning, StorageError
from opledger.store import format, tree
from opledger.store.connection import FULL_CAUSE, LOCK_HINT, Connection
from opledger.store.files import StrPath
from opledger.store.lock import WriteLock
from opledger.store.merkle import TreeHead
from opledger.store.onlooker import Onlooker

END = 2**63 - 1
DEFAULT_TIMEOUT = 30.0
_CHUNK_BYTES = 2**20
_CREATION_SECONDS = 2
_WAL_INDEX_BYTES = 2**16
_BODIES = (
    "ifnull(CAST(body AS BLOB), x'') FROM events"  # damage can make a body NULL
    " WHERE seq BETWEEN ? AND ? ORDER BY seq"
)
_READ, _READ_BODIES = f"SELECT seq, {_BODIES}", f"SELECT {_BODIES}"


def lock_timeout() -> float:
    """How many seconds to wait for another writer."""
    text = os.environ.get("OPLEDGER_TIMEOUT") or str(DEFAULT_TIMEOUT)
    with suppress(ValueError):
        if 0 <= float(text) < math.inf:
            return min(float(text), 86_400)
    raise InvalidInput(f"OPLEDGER_TIMEOUT is {text!r}, which is not a number of seconds")


class SqliteStore:
    """Appends and reads event bytes, and keeps their Merkle tree in step. It parses no event.

    The guards stop mistakes, not someone who owns the file: only a seal kept elsewhere does.
    """

    def __init__(self, connection: Connection, path: Path | None, *, writable: bool) -> None:
        self.connection = connection
        self.path = path
        self.writable = writable
        self._lock: WriteLock | None = None
        self._onlooker: Onlooker | None = None
        self._refusal = "is read-only", "Writing needs the file and its folder writable."

    @classmethod
    def open(cls, path: StrPath, *, create: bool = False, read_only: bool = False) -> "SqliteStore":
        name, file = os.fspath(path), Path(os.path.realpath(path))
        _require_file(name, file, create)
        exists = os.path.exists(file)
        writable = not read_only and all(
            os.access(part, os.W_OK) for part in ((file, file.parent) if exists else (file.parent,))
        )
        if writable:
            uri = f"{file.as_uri()}?mode={'rwc' if create else 'rw'}"
            store = cls(Connection(uri, name, lock_timeout()), file, writable=True)
        elif not exists:
            raise StorageError(f"cannot create {name}: its folder is read-only")
        else:
            onlooker = Onlooker(file, name, lock_timeout())
            store = cls(onlooker.connect(), file, writable=False)
            store._onlooker = onlooker
        try:
            store._prepare(create)
        except BaseException as error:
            store.close()
            if not (isinstance(error, StorageError) and writable and exists and _is_full(file)):
                raise
            # Even reading needs room for the WAL's index, unless it is done without a WAL.
            store = cls.open(path, read_only=True)
            store._refusal = FULL_CAUSE
        return store

    @classmethod
    def scratch(cls, name: str) -> "SqliteStore":
        """An empty log that lasts until it is closed."""
        store = cls(Connection.scratch(name), None, writable=True)
        store._prepare(create=True)
        return store

    def close(self) -> None:
        with self.connection.translated():
            self.connection.raw.close()
        if self._lock:
            self._lock.close()
            self._lock = None

    def _prepare(self, create: bool) -> None:
        version = format.stored_format(self.connection) if create else self._await_creation()
        self.connection.rows("PRAGMA synchronous = FULL")
        self.connection.rows("PRAGMA fullfsync = ON")  # macOS does not reach the disk otherwise
        if version < format.current_format() or not self._has_tree():
            with self.repairing():
                format.migrate(self.connection)
                if not self._has_tree():
                    tree.create_tables(self.connection)
                    for chunk in self.chunks():
                        tree.extend(self.connection, chunk)
                    if version:
                        self._warn_of_new_tree()

    def _warn_of_new_tree(self) -> None:
        message = (
            f"{self.connection.name} had lost its Merkle tree, which was rebuilt from the log."
            " Only a seal can now show an earlier change to that log."
        )
        warnings.warn(OpledgerWarning(message), stacklevel=2)

    def _await_creation(self) -> int:
        """An empty file that was just touched is a ledger that another process is creating."""
        assert self.path
        while not (version := format.stored_format(self.connection)):
            if not 0 <= time.time() - self.path.stat().st_mtime < _CREATION_SECONDS:
                if self.writable and os.path.exists(f"{self.path}-lock"):
                    # On a busy machine creating takes longer, but the creator holds the lock.
                    lock = WriteLock(self.path, self.connection.name, lock_timeout())
                    with closing(lock):
                        lock.acquire()
                    if version := format.stored_format(self.connection):
                        break
                raise StorageError(
                    f"{self.connection.name} is not an opledger ledger: it is empty",
                    "Make it one with `opledger init`.",
                )
            time.sleep(0.01)
        return version

    def _has_tree(self) -> bool:
        return self.connection.names().issuperset(tree.TABLES)

    @contextmanager
    def repairing(self) -> Iterator[None]:
        """A transaction that updates the schema. A read-only ledger gets a private copy first."""
        writable = self.writable
        if not writable and self.path:
            copy = Connection.scratch(self.connection.name)
            with self.connection.translated():
                self.connection.raw.backup(copy.raw)
            self.close()
            self.connection, self.path, self._onlooker = copy, None, None
        self.writable = True
        try:
            with self.transaction():
                yield
        finally:
            self.writable = writable

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """Holds the write lock; commits durably unless the block raises."""
        connection = self.connection
        if not self.writable:
            raise StorageError(f"{connection.name} {self._refusal[0]}", self._refusal[1])
        try:
            self._acquire()
            connection.rows("BEGIN IMMEDIATE")
            yield
            connection.rows("COMMIT")
        except BaseException:
            with suppress(sqlite3.Error):
                connection.raw.rollback()
            raise
        finally:
            if self._lock:
                self._lock.release()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Every read in the block sees the same state, whatever others commit meanwhile."""
        self._look_again()
        self.connection.rows("SAVEPOINT snapshot")
        try:
            yield
        finally:
            with suppress(sqlite3.Error):
                self.connection.raw.execute("RELEASE snapshot")
            if self._onlooker:
                self._onlooker.require_unchanged()

    def _look_again(self) -> None:
        if self._onlooker:
            self._onlooker.refresh(self.connection)

    def _acquire(self) -> None:
        # SQLite before 3.51.3 can corrupt a WAL file when one connection writes while another
        # checkpoints. Checkpoints run inside COMMIT, so this lock keeps the two apart.
        if self.path is None:
            return
        if self._lock:
            self._lock.acquire()
            return
        lock = WriteLock(self.path, self.connection.name, lock_timeout())
        try:
            lock.acquire()
            self._use_wal()
        except BaseException:
            lock.close()
            raise
        self._lock = lock

    def _use_wal(self) -> None:
        # The switch ignores the busy timeout, and a reader can be in its way.
        deadline = time.monotonic() + lock_timeout()
        while True:
            try:
                self.connection.rows("PRAGMA journal_mode = WAL")
                return
            except StorageError as error:
                if error.hint != LOCK_HINT or time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def size(self) -> int:
        self._look_again()
        rows = self.connection.rows(
            "SELECT size, (SELECT coalesce(max(seq), 0) FROM events) FROM tree_head"
        )
        if len(rows) != 1 or rows[0][0] != rows[0][1]:
            raise self.connection.damaged("its log and its Merkle tree differ in size")
        return int(rows[0][0])

    def head(self) -> TreeHead:
        """As stored, not recomputed."""
        return tree.load(self.connection).frontier.head()

    def append(self, bodies: Sequence[bytes]) -> None:
        """Add the next events, inside a transaction."""
        if not self.connection.raw.in_transaction:
            raise StorageError(f"the transaction on {self.connection.name} was rolled back")
        size = tree.extend(self.connection, bodies)
        self.connection.run_many(
            "INSERT INTO events (seq, body) VALUES (?, CAST(? AS TEXT))",
            enumerate(map(bytearray, bodies), size + 1),  # sqlite3 binds these faster than bytes
        )

    def read(self, first: int = 1, last: int = END) -> Iterator[tuple[int, bytes]]:
        """Streams sequence numbers and stored bytes, both ends included."""
        return self.connection.stream(_READ, (first, last))

    def bodies(self, first: int, last: int) -> list[bytes]:
        """A short run of events, all of which must be there."""
        rows = self.connection.rows(_READ, (first, last))
        if len(rows) != last - first + 1:
            missing = min(set(range(first, first + len(rows) + 1)) - {seq for seq, _ in rows})
            raise self.connection.damaged(f"event {missing} is missing")
        return [body for _, body in rows]

    def chunks(self, first: int = 1, last: int = END) -> Iterator[list[bytes]]:
        """The stored bytes, a bounded amount at a time."""
        with self.connection.translated():
            rows = self.connection.raw.execute(_READ_BODIES, (first, last))
            yield from chunked(map(itemgetter(0), rows))


def chunked(bodies: Iterator[bytes]) -> Iterator[list[bytes]]:
    chunk: list[bytes] = []
    weight = 0
    for body in bodies:
        chunk.append(body)
        weight += len(body)
        if weight > _CHUNK_BYTES:
            yield chunk
            chunk, weight = [], 0
    if chunk:
        yield chunk


def _is_full(file: Path) -> bool:
    import shutil

    return shutil.disk_usage(file.parent).free < _WAL_INDEX_BYTES


def _require_file(name: str, file: Path, create: bool) -> None:
    if os.path.isdir(file):
        raise StorageError(f"{name} is a folder, not a ledger")
    if os.path.exists(file):
        # SQLite takes a one-byte file for an empty database, and would overwrite it.
        if not file.is_file() or file.stat().st_size == 1:
            raise StorageError(f"{name} is not an opledger ledger: it is not a SQLite database")
    elif not create:
        raise StorageError(f"no ledger at {name}: it does not exist", "`opledger init` makes one.")
    elif not os.path.isdir(file.parent):
        raise StorageError(f"cannot create {name}: its folder does not exist")
