"""The log on a PostgreSQL server."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from hashlib import sha256
from typing import Any

from opledger.domain.errors import CommitUnknown, StorageError, VerificationFailed
from opledger.store import postgres_schema
from opledger.store.errors import Disconnected, Unreachable, WrongOwner
from opledger.store.merkle import TreeHead, leaf_hash
from opledger.store.postgres_connection import ServerConnection
from opledger.store.sqlite import lock_timeout

_CREATION_LOCK = int.from_bytes(b"opledger", "big")
_RETRY_SECONDS = 0.1
_HEAD = "SELECT format, size, root FROM opledger.head"

# Settings last for the transaction alone, so they hold behind a connection pooler too. The
# keepalives free the lock of a writer whose machine has vanished.
_BEGIN = """
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL lock_timeout = {milliseconds};
SET LOCAL client_min_messages = warning;
SET LOCAL tcp_keepalives_idle = 10;
SET LOCAL tcp_keepalives_interval = 3;
SET LOCAL tcp_keepalives_count = 3;
SELECT set_config('synchronous_commit', 'on', true)
WHERE current_setting('synchronous_commit') = 'off';
"""

_NEEDS_STANDBY = """
current_setting('synchronous_standby_names') <> ''
AND current_setting('synchronous_commit') <> 'local'
"""

# At most 2,000 events, and 4 MiB beyond the first.
_PAGE = """
SELECT seq, body FROM (
    SELECT seq, body, sum(length(body)) OVER (ORDER BY seq) - length(body) AS preceding
    FROM opledger.events WHERE seq BETWEEN %s AND %s
) page WHERE preceding < 4194304 ORDER BY seq
"""
_PAGE_EVENTS = 2000

_INSERT = """
INSERT INTO opledger.events (seq, body)
SELECT %s + position, body FROM unnest(%b::bytea[]) WITH ORDINALITY AS sent (body, position)
"""


class AnswerLost(Exception):
    """COMMIT was sent and not confirmed. `PostgresLog.resolve` finds out what happened."""

    def __init__(
        self, first: int, last: int, digest: bytes, session: Sequence[Any], needs_standby: bool
    ) -> None:
        self.first = first
        self.last = last
        self.digest = digest
        self.session = session
        self.needs_standby = needs_standby


class PostgresLog:
    """Appends and reads event bytes. The root is whatever the last writer said: callers check it.

    The guards stop mistakes and lesser roles, not the tables' owner.
    """

    def __init__(self, url: str) -> None:
        self._connection = ServerConnection(url)
        self._connection.open()
        self.name = self._connection.name
        self.address = self._connection.address
        self._locked = False

    def close(self) -> None:
        self._connection.close()

    def create(self) -> bool:
        """Make the tables unless they are there, and say whether this call made them."""
        exists = "SELECT FROM pg_tables WHERE schemaname = 'opledger' AND tablename = 'head'"
        if self._ask(exists):
            return False
        with self._transaction(f"SELECT pg_advisory_xact_lock({_CREATION_LOCK})"):
            if self._ask(exists):
                return False
            # IF NOT EXISTS would need the right to create a schema, even where there is one.
            if not self._ask("SELECT FROM pg_namespace WHERE nspname = 'opledger'"):
                self._ask("CREATE SCHEMA opledger")
            self._ask(f"{postgres_schema.CREATE} COMMIT")
        return True

    def head(self) -> TreeHead:
        return self._as_head(self._ask(_HEAD))

    def read(self, first: int, last: int) -> Iterator[bytes]:
        """Streams a run of events, all of which must be there."""
        while first <= last:
            page = self._ask(_PAGE, (first, min(last, first + _PAGE_EVENTS - 1)))
            for seq, body in page or [(None, b"")]:
                if seq != first:
                    raise self.broken(f"event {first} is missing")
                yield body
                first += 1

    def require_no_strays(self) -> None:
        """Raises VerificationFailed if there is an event that the head does not cover."""
        ((stray,),) = self._ask(
            "SELECT min(seq) FROM opledger.events, opledger.head WHERE seq NOT BETWEEN 1 AND size"
        )
        if stray is not None:
            raise self.broken(f"event {stray} was added behind the ledger's back")

    def broken(self, how: str) -> VerificationFailed:
        return VerificationFailed(
            f"{self.name} does not match its Merkle tree: {how}",
            "Restore it from a backup or an export.",
        )

    @contextmanager
    def locked(self) -> Iterator[TreeHead]:
        """No one else can append during the block, which may end by calling `commit`."""
        with self._transaction(f"{_HEAD} FOR UPDATE") as rows:
            yield self._as_head(rows)

    def commit(self, after: int, chunks: Iterable[list[bytes]], head: TreeHead) -> None:
        """Append the events that take the log from size `after` to `head`. Raises AnswerLost."""
        first, digest = after + 1, sha256()
        try:
            ((*session, needs_standby),) = self._ask(
                "UPDATE opledger.head SET size = %s, root = %s"
                f" RETURNING pg_backend_pid(), now(), {_NEEDS_STANDBY}",
                (head.size, head.root),
            )
            for chunk in chunks:
                self._ask(_INSERT, (after, chunk))
                digest.update(b"".join(map(leaf_hash, chunk)))
                after += len(chunk)
        except Unreachable as error:
            raise _not_written(error.message) from None
        lost = AnswerLost(first, head.size, digest.digest(), session, needs_standby)
        try:
            self._ask("COMMIT")
        except Unreachable:
            raise lost from None
        self._locked = False
        # A COMMIT whose wait for the standby is cancelled succeeds, with only a warning.
        if needs_standby and self._connection.warnings:
            raise _not_replicated(self.name, lost)

    def resolve(self, lost: AnswerLost) -> None:
        """Return if that commit is durable. Raise if it never will be, or if none can say."""
        deadline = time.monotonic() + lock_timeout()
        while True:
            try:
                is_committed = self._holds(lost)
                break
            except StorageError as error:
                if time.monotonic() >= deadline:
                    raise CommitUnknown(
                        f"cannot tell whether events {lost.first} to {lost.last} were committed:"
                        f" the answer was lost, and now: {error.message}",
                        f"Before repeating the write, see `opledger log --from-seq {lost.first}`.",
                    ) from None
                time.sleep(_RETRY_SECONDS)
        if not is_committed:
            raise _not_written(f"lost the connection to {self.name} before the commit reached it")
        # The primary shows a commit once its wait has ended, however it ended.
        if lost.needs_standby:
            raise _not_replicated(self.name, lost)

    def _holds(self, lost: AnswerLost) -> bool:
        size = self.head().size
        if size < lost.first:
            # Our transaction may live on, with its COMMIT still on the way. End it, and wait for
            # its lock: only then is it sure to be either committed or gone.
            self._ask(
                "SELECT pg_terminate_backend(pid) FROM pg_stat_activity"
                " WHERE pid = %s AND xact_start = %s",
                lost.session,
            )
            with self.locked() as head:
                size = head.size
        digest = sha256()
        for body in self.read(lost.first, min(size, lost.last)):
            digest.update(leaf_hash(body))
        return digest.digest() == lost.digest

    @contextmanager
    def _transaction(self, lock: str) -> Iterator[list[Any]]:
        seconds = lock_timeout()
        begin = _BEGIN.format(milliseconds=max(1, round(seconds * 1000)))
        try:
            rows = self._ask(begin + lock, waits=seconds)
        except BaseException:
            self._roll_back()
            raise
        self._locked = True
        try:
            yield rows
        finally:
            if self._locked:
                self._roll_back()

    def _roll_back(self) -> None:
        self._locked = False
        with suppress(Unreachable, WrongOwner):
            self._connection.rows("ROLLBACK")

    def _ask(self, sql: str, parameters: Sequence[Any] = (), waits: float = 0) -> list[Any]:
        """Outside a transaction nothing is written, so a broken connection is just replaced."""
        connection = self._connection
        if self._locked:
            return connection.rows(sql, parameters, waits=waits)
        if connection.is_open:
            with suppress(Disconnected):
                return connection.rows(sql, parameters, waits=waits)
        connection.open()
        return connection.rows(sql, parameters, waits=waits)

    def _as_head(self, rows: list[Any]) -> TreeHead:
        match rows:
            case [(postgres_schema.FORMAT, int(size), bytes(root))]:
                return TreeHead(size, root)
            case [(int(format), _, _)] if format > postgres_schema.FORMAT:
                raise StorageError(
                    f"{self.name} has format {format}, newer than this opledger's"
                    f" {postgres_schema.FORMAT}",
                    "Upgrade opledger.",
                )
        raise self.broken("its head row is missing or unreadable")


def _not_replicated(name: str, lost: AnswerLost) -> CommitUnknown:
    return CommitUnknown(
        f"cannot tell whether events {lost.first} to {lost.last} will last: {name} has them, but"
        " did not confirm that its synchronous standby does, so a failover may lose them",
        "Check the standby. Before repeating the write, see"
        f" `opledger log --from-seq {lost.first}`.",
    )


def _not_written(cause: str) -> Unreachable:
    return Unreachable(cause, "Nothing was written, so the write can be repeated.")
