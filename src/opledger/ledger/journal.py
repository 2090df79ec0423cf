"""One log with its projections, and the transactions that keep the two in step."""

import getpass
import os
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import datetime, timedelta, timezone
from typing import Any, TypeVar

from pydantic import ValidationError

from opledger.domain import codec
from opledger.domain.base import explain
from opledger.domain.codec import Fields
from opledger.domain.envelope import Event, Record
from opledger.domain.errors import InvalidInput, OpledgerWarning, StorageError
from opledger.domain.refs import format_time
from opledger.projections import schema
from opledger.projections.index import Index
from opledger.projections.projector import Projector, unreadable
from opledger.projections.rebuild import Progress, rebuild
from opledger.store import format
from opledger.store.errors import Damaged
from opledger.store.merkle import TreeHead
from opledger.store.sqlite import SqliteStore, chunked

E = TypeVar("E", bound=Event)
R = TypeVar("R", bound=Record)
T = TypeVar("T")

_EVENTS_PER_APPEND = 1024
_CLOCK_SKEW = timedelta(minutes=5)
"""How far the clocks of two writers may differ without a warning."""


def default_actor() -> str:
    try:
        return os.environ.get("OPLEDGER_ACTOR") or getpass.getuser()
    except (OSError, KeyError, ImportError):  # a container's user may have no name
        return "unknown"


class _Nested:
    """A nested transaction. It is a class because every write enters one, and it must be fast."""

    def __init__(self, journal: "Journal") -> None:
        self._journal = journal

    def __enter__(self) -> None:
        self._kept = len(self._journal._staged)

    def __exit__(self, failure: type[BaseException] | None, *details: object) -> None:
        if failure:
            self._journal._take_back(self._kept)


class Journal:
    """Events are staged, then serialised and appended together when the transaction ends.

    They cannot be written sooner, because each names the end of its commit. A query inside the
    transaction sees them through a preview, which is written under a savepoint and rolled back.
    """

    def __init__(self, store: SqliteStore, actor: str | None = None, *, is_catalog: bool = False):
        self.store = store
        self.is_catalog = is_catalog
        self.actor = default_actor() if actor is None else actor
        self.clock: Callable[[], datetime] = lambda: datetime.now(timezone.utc)
        self.epoch = 0
        """Changes whenever what a writer remembers of the working state may have gone stale."""
        self._open = False
        self._time = self._latest_time = ""
        self._latest_time_read: tuple[int, int] | None = None
        self._base = -1
        self._staged: list[Fields] = []
        self._previewed = 0
        self._memo: dict[Any, Any] = {}
        self.caches: dict[Any, Any] = {}
        """For readers that keep up with the log. Emptied when events are taken back."""
        self._index: Index | Damaged
        try:
            self._ensure_projections()
            self._index = Index(store, trusted=is_catalog)
        except Damaged as error:  # it must still open, for `verify` and `export`
            self._index = error
        except BaseException:
            store.close()
            raise

    @property
    def index(self) -> Index:
        """Raises Damaged if the projections could not be built."""
        if isinstance(self._index, Damaged):
            raise Damaged(self._index.message, self._index.hint)
        return self._index

    @property
    def name(self) -> str:
        return self.store.connection.name

    def close(self) -> None:
        self.store.close()

    def _ensure_projections(self) -> None:
        if not schema.is_current(self.store.connection):
            with self.store.repairing():
                if not schema.is_current(self.store.connection):
                    rebuild(self.store)

    def replay(self, progress: Progress | None = None) -> None:
        """Rebuild the projections, and put back any missing guard. The Merkle tree is kept."""
        self.require_no_transaction("replay")
        with self.store.transaction():
            rebuild(self.store, progress)
            with self.store.connection.schema() as db:
                format.install_guards(db)
        self._index = Index(self.store)
        self._forget()

    def verify(self, progress: Progress | None = None) -> TreeHead:
        """Recompute the tree and the projections. Raises VerificationFailed."""
        from opledger.ledger.verification import verify

        return verify(self.store, progress)

    @property
    def in_transaction(self) -> bool:
        return self._open

    def require_no_transaction(self, job: str) -> None:
        if self._open:
            raise InvalidInput(f"{job} cannot run inside a batch")

    # Writing

    def transaction(self) -> AbstractContextManager[None]:
        """Nested blocks join the outermost one; a block that raises takes back its own events."""
        self.store.connection.require_owner()
        if self.is_catalog:
            raise StorageError(
                "writing needs a ledger, and there is none: the catalogue is read-only",
                "Make one with `opledger init`, or name one with --ledger.",
            )
        return _Nested(self) if self._open else self._outermost()

    def _committing(self) -> AbstractContextManager[None]:
        """Holds the write lock, and makes durable what the block appends to the store."""
        return self.store.transaction()

    @contextmanager
    def _outermost(self) -> Iterator[None]:
        try:
            with self._committing():
                size = self.store.size()
                if size != self._base:
                    self.epoch += 1
                if self._latest_time_read != (seen := (self.epoch, self.store.outside_changes)):
                    self._latest_time, self._latest_time_read = self.index.latest_time(), seen
                self._base, self._open, self._time = size, True, ""
                yield
                self.store.connection.require_owner()  # the block may have forked
                self._write_staged()
        except BaseException:
            self._forget()
            raise
        finally:
            self._open, self._previewed, self._staged = False, 0, []

    def _take_back(self, kept: int) -> None:
        del self._staged[kept:]
        self._forget()
        if self._previewed > kept:
            self._drop_preview()

    def stage(self, model: type[E], /, **fields: Any) -> E:
        """Validate an event and give it its number. `type` defaults to the model's name.

        The returned event's `commit` and `time` are provisional.
        """
        assert self._open, "stage() needs a transaction"
        type = fields.setdefault("type", model.__name__)
        fields["seq"] = fields["commit"] = self._base + len(self._staged) + 1
        fields["v"] = codec.schema_version(type) if type in codec.UPCASTERS else 1
        fields["time"], fields["actor"] = self.time, self.actor
        try:
            event = model.model_validate(fields)
        except ValidationError as error:
            raise InvalidInput(f"cannot record {type}: {explain(error)}") from None
        self._staged.append(codec.stored_fields(event))
        return event

    def stage_validated(self, events: list[Fields]) -> int:
        """Stage events as stored fields, whose `seq`, `commit` and `time` are filled in later.

        Return the number of the first.
        """
        assert self._open, "stage_validated() needs a transaction"
        first = self._base + len(self._staged) + 1
        self._staged += events
        return first

    @property
    def time(self) -> str:
        """That of our last commit, or a provisional one inside a transaction."""
        if not self._time:
            self._time = max(format_time(self.clock()), self._latest_time)
        return self._time

    def append_bodies(self, bodies: Iterable[bytes]) -> None:
        """Append whole commits that were serialised elsewhere. The caller validates them."""
        assert self._open, "append_bodies() needs a transaction"
        assert not self._staged, "append_bodies() cannot follow stage()"
        projector = Projector(self.store, self.store.connection, self._base, self._latest_time)
        for chunk in chunked(iter(bodies)):
            self.store.append(chunk)
            projector.project_stored(chunk)
            self._base += len(chunk)
        projector.finish()
        self._latest_time = self.index.latest_time()
        self.epoch += 1

    def _append_staged(self, events: list[Fields], after: int) -> None:
        end, time = self._base + len(self._staged), self.time
        for seq, event in enumerate(events, after + 1):
            event["seq"], event["commit"], event["time"] = seq, end, time
        for start in range(0, len(events), _EVENTS_PER_APPEND):
            self.store.append(codec.encode_fields(events[start : start + _EVENTS_PER_APPEND]))
        projector = Projector(self.store, self.store.connection, after, self._latest_time)
        projector.project(events)
        projector.finish()

    def _write_staged(self) -> None:
        if self._previewed:
            self._drop_preview()
        if self._staged:
            self._time = self._commit_time()
            self._append_staged(self._staged, self._base)
            self._base += len(self._staged)
            self._latest_time = self._time

    def _commit_time(self) -> str:
        """Now, but never before an earlier commit, so that a past date's answer cannot change."""
        now = self.clock()
        if (time := format_time(now)) >= self._latest_time:
            return time
        if format_time(now + _CLOCK_SKEW) < self._latest_time:
            message = (
                f"this machine's clock is behind the last commit of {self.name}, so new events"
                f" are dated {self._latest_time[:19]}Z, as that commit is"
            )
            warnings.warn(OpledgerWarning(message), stacklevel=1)
        return self._latest_time

    def _preview(self) -> None:
        if not self._previewed:
            self.store.begin_trial()
        unseen, after = self._staged[self._previewed :], self.visible
        self._previewed = len(self._staged)
        try:
            self._append_staged(unseen, after)
        except BaseException:
            self._drop_preview()
            raise

    def _drop_preview(self) -> None:
        self._previewed = 0
        self._memo.clear()
        self.store.undo_trial()

    def _forget(self) -> None:
        self.epoch += 1
        self._memo.clear()
        self.caches.clear()

    # Reading

    @property
    def visible(self) -> int:
        """Inside a transaction, the last event that the projections hold."""
        return self._base + self._previewed

    def size(self) -> int:
        """The last event, staged ones included. Every query starts here."""
        if len(self._staged) > self._previewed:
            self.store.connection.require_owner()
            self._preview()
        return self.store.size()

    def writes_seen(self) -> tuple[int, int, int] | None:
        """Changes with our own writes, and with others' as soon as a look-up has noticed them.

        None if only `size` can tell.
        """
        if self._open or not self.store.writable:
            return None
        return self.store.outside_changes, self._base, self.epoch

    def size_before_registrations(self) -> int:
        """As `size`, but with no preview for a reader that staged registrations do not concern."""
        unseen = self._staged[self._previewed :]
        if unseen and all(event["type"] == "OperatorRegistered" for event in unseen):
            return self.visible
        return self.size()

    def remember(self, upto: int, key: Any, compute: Callable[[], T]) -> T:
        """Memoise a look-up that is fixed by the first `upto` events."""
        if (upto, key) not in self._memo:
            if len(self._memo) > 256:
                self._memo.clear()
            self._memo[upto, key] = compute()
        found: T = self._memo[upto, key]
        return found

    def event(self, seq: int) -> Event:
        return self.decode(seq, self.store.bodies(seq, seq)[0])

    def event_as(self, model: type[E], seq: int) -> E:
        event = self.event(seq)
        if not isinstance(event, model):
            raise self.store.connection.damaged(f"event {seq} should be a {model.__name__}")
        return event

    def decode(self, seq: int, body: bytes) -> Event:
        try:
            return codec.decode(body)
        except InvalidInput as error:
            raise unreadable(self.store, seq, error) from None

    def records(
        self, model: type[R], registry: str | None = None, name: str | None = None
    ) -> list[R]:
        """The events of that type that have not been retracted, oldest first."""
        found = self.index.records(model.__name__, registry, name, self.size())
        return [self.event_as(model, seq) for seq in found]
