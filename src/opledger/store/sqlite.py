"""The log in a SQLite file."""

import math
import os
import time
import warnings
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from functools import cache
from operator import itemgetter
from pathlib import Path
from typing import Any

from opledger.domain.errors import InvalidInput, OpledgerWarning, StorageError
from opledger.store import format, tree
from opledger.store.connection import FULL_CAUSE, Connection
from opledger.store.errors import Damaged, Locked
from opledger.store.files import StrPath
from opledger.store.lock import WriteLock
from opledger.store.merkle import TreeHead
from opledger.store.read_only import ReadOnlyConnection
from opledger.store.writable import WritableConnection

END = 2**63 - 1
DEFAULT_TIMEOUT = 30.0
_CHUNK_BYTES = 2**20
_ROWS_PER_INSERT = 32
_CREATION_SECONDS = 2
_WAL_INDEX_BYTES = 2**16
_READ = (
    "SELECT seq, ifnull(CAST(body AS BLOB), x'') FROM events"  # damage can make a body NULL
    " WHERE seq BETWEEN ? AND ? ORDER BY seq"
)
CHECKED_COLUMNS = f"e.seq, ifnull(CAST(e.body AS BLOB), x''), {tree.MARK_SQL}"
"""What `SqliteStore.checked` needs of each row `e` of `events`."""
_READ_CHECKED = f"SELECT {CHECKED_COLUMNS} FROM events e WHERE seq BETWEEN ? AND ? ORDER BY seq"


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
        self.outside_changes = 0
        """Goes up on finding that anyone else may have changed the file."""
        self._lock: WriteLock | None = None
        self._data_version: tuple[int, int] | None = None
        self._seen: tree.Edge | None = None
        """The tree's edge on opening, or after our last commit. The log must still hold it."""
        self._trusted: tree.Edge | None = None
        """An edge that we have checked, or grown from one that we had."""
        self._appended: tree.Edge | None = None
        self._appended_before_trial: tree.Edge | None = None
        self._writing = False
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
            connection = WritableConnection(file, name, lock_timeout(), create=create)
            store = cls(connection, file, writable=True)
        elif not exists:
            raise StorageError(f"cannot create {name}: its folder is read-only")
        else:
            store = cls(ReadOnlyConnection(file, name, lock_timeout()), file, writable=False)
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
        self.connection.close()
        if self._lock:
            self._lock.close()
            self._lock = None

    def _prepare(self, create: bool) -> None:
        version = format.stored_format(self.connection) if create else self._await_creation()
        self.connection.configure("PRAGMA synchronous = FULL")
        self.connection.configure("PRAGMA fullfsync = ON")  # macOS does not reach the disk without
        if version < format.current_format() or not self._has_tree():
            with self.repairing():
                format.migrate(self.connection)
                if not self._has_tree():
                    tree.create_tables(self.connection)
                    grown = tree.GrowingTree()
                    for chunk in self.chunks():
                        tree.extend(self.connection, grown, chunk)
                    if version:
                        self._warn_of_new_tree()
        if isinstance(self.connection, WritableConnection):
            self.connection.watch_wal()
            with suppress(Damaged):  # it must open, for `verify` and `export`
                self._seen = tree.load(self.connection).state()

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
            self.connection, self.path = copy, None
        self.writable = True
        try:
            with self.transaction():
                yield
        finally:
            self.writable = writable

    def takes_upkeep(self) -> bool:
        """Whether a query may write to derived tables now. A backup, which has no WAL, may not."""
        connection = self.connection
        return (
            self.writable
            and not connection.in_transaction
            and (self.path is None or connection.value("PRAGMA journal_mode") == "wal")
        )

    @contextmanager
    def transaction(self, *, wait: bool = True) -> Iterator[None]:
        """Hold the write lock, and commit durably unless the block raises."""
        connection = self.connection
        connection.require_owner()
        if not self.writable:
            raise StorageError(f"{connection.name} {self._refusal[0]}", self._refusal[1])
        try:
            if wait:
                self._begin(wait)
            else:
                with connection.without_waiting():
                    self._begin(wait)
            self._writing = True
            yield
            if isinstance(connection, WritableConnection):
                connection.require_in_place()
            connection.rows("COMMIT")
            if self._appended:
                self._seen = self._trusted = self._appended
        finally:
            self._appended, self._writing = None, False
            connection.roll_back()
            if self._lock:
                self._lock.release()

    def _begin(self, wait: bool) -> None:
        connection = self.connection
        if not isinstance(connection, WritableConnection):
            connection.rows("BEGIN IMMEDIATE")
            self.notice_outside_changes()
            return
        connection.require_in_place()
        self._acquire(wait)
        file_changed = connection.drop_stale_pages()
        connection.rows("BEGIN IMMEDIATE")
        connection.watch_wal()
        if file_changed:
            self._data_version = None
        self.notice_outside_changes()

    def notice_outside_changes(self) -> None:
        """Bring `outside_changes` up to date. Every transaction begins with this."""
        if self._writing:  # nobody else can commit
            return
        version = self.connection.value("PRAGMA data_version"), self.connection.openings
        if version != self._data_version:
            self._data_version, self._trusted = version, None
            self.outside_changes += 1

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Every read in the block sees the same state, whatever others commit meanwhile."""
        self._refresh()
        connection = self.connection
        connection.rows("SAVEPOINT snapshot")
        try:
            yield
        finally:
            with suppress(StorageError):
                connection.rows("RELEASE snapshot")
            if isinstance(connection, ReadOnlyConnection):
                connection.require_unchanged()

    def _refresh(self) -> None:
        if isinstance(self.connection, ReadOnlyConnection):
            self.connection.refresh()

    def _acquire(self, wait: bool) -> None:
        # SQLite before 3.51.3 can corrupt a WAL file when one connection writes while another
        # checkpoints. Checkpoints run inside COMMIT, so this lock keeps the two apart.
        assert self.path
        if self._lock:
            self._lock.acquire(wait=wait)
            return
        lock = WriteLock(self.path, self.connection.name, lock_timeout())
        try:
            lock.acquire(wait=wait)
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
            except Locked:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.005)

    def size(self) -> int:
        if known := self._known_edge():
            self.connection.require_owner()
            return known[0]
        self._refresh()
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
        if not self.connection.in_transaction:
            self.connection.require_owner()
            raise StorageError(f"the transaction on {self.connection.name} was rolled back")
        known = self._known_edge()
        edge = tree.GrowingTree.at(known) if known else tree.load(self.connection)
        if not known:
            self._require_sound(edge.state())
        first = edge.frontier.size + 1
        tree.extend(self.connection, edge, bodies)
        # sqlite3 binds a bytearray faster than bytes.
        for start in range(0, len(bodies), _ROWS_PER_INSERT):
            values = [first + start, *map(bytearray, bodies[start : start + _ROWS_PER_INSERT])]
            self.connection.rows(_insert_events(len(values) - 1), values)
        self._appended = edge.state()

    def _known_edge(self) -> tree.Edge | None:
        """The edge without reading it: while we write, and nobody else has since we checked it."""
        return (self._appended or self._trusted) if self._writing else None

    def begin_trial(self) -> None:
        """Inside a transaction, begin writes that `undo_trial` takes back."""
        self.connection.rows("SAVEPOINT trial")
        self._appended_before_trial = self._appended

    def undo_trial(self) -> None:
        self._appended = self._appended_before_trial
        if self.connection.in_transaction:  # a full disk has rolled it back already
            self.connection.rows("ROLLBACK TO trial")
            self.connection.rows("RELEASE trial")

    def _require_sound(self, edge: tree.Edge) -> None:
        """A wrong edge would spoil every later root. The check costs O(log n)."""
        if self._recompute_edge(edge[0]) != edge:
            raise self.connection.damaged("the head of its Merkle tree does not match its log")
        connection, seen = self.connection, self._seen
        if (
            isinstance(connection, WritableConnection)
            and seen
            and seen != edge
            and (edge[0] < seen[0] or self._recompute_edge(seen[0]) != seen)
        ):
            raise connection.replaced(f"it no longer begins with the {seen[0]} events that it had")
        self._trusted = edge

    def _recompute_edge(self, size: int) -> tree.Edge:
        edge = tree.edge_of_blocks(self.connection, size)
        edge.extend(self.bodies(edge.frontier.size + 1, size))
        return edge.state()

    def read(self, first: int = 1, last: int = END) -> Iterator[tuple[int, bytes]]:
        """Stream sequence numbers and stored bytes, both ends included. Nothing is checked."""
        return self.connection.stream(_READ, (first, last))

    def bodies(self, first: int, last: int) -> list[bytes]:
        """A short run of events. Raises Damaged if one is missing or altered."""
        return self.checked(first, last, self.connection.rows(_READ_CHECKED, (first, last)))

    def checked(self, first: int, last: int, rows: Sequence[Any]) -> list[bytes]:
        """The bytes of a run of events, from rows that begin with CHECKED_COLUMNS."""
        bodies = []
        for seq, row in enumerate(rows, first):
            if row[0] != seq:
                break
            if tree.mark(row[1]) != row[2]:
                raise self.connection.damaged(f"event {seq} does not match its Merkle tree")
            bodies.append(row[1])
        if len(bodies) != last - first + 1:
            raise self.connection.damaged(f"event {first + len(bodies)} is missing")
        return bodies

    def chunks(self, first: int = 1, last: int = END) -> Iterator[list[bytes]]:
        """The stored bytes, a bounded amount at a time. Nothing is checked."""
        with self.connection.translated():
            rows = self.connection.raw.execute(_READ, (first, last))
            yield from chunked(map(itemgetter(1), rows))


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


@cache
def _insert_events(count: int) -> str:
    """Many rows to a statement, since the guard on the log makes each statement dear."""
    rows = (f"(?1 + {index}, CAST(? AS TEXT))" for index in range(count))
    return f"INSERT INTO events (seq, body) VALUES {', '.join(rows)}"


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
