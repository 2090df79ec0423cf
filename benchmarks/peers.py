"""The workload through eventsourcing, and through sqlite3 with nothing on top."""

import json
import sqlite3
from pathlib import Path
from uuid import NAMESPACE_URL, UUID, uuid5

from eventsourcing.application import Application, Repository
from eventsourcing.domain import Aggregate, event

from benchmarks.workload import OPERATORS, Step


class Operator(Aggregate):
    """The least state that can refuse a contradiction and give the last checkpoint."""

    @event("Registered")
    def __init__(self, name: str) -> None:
        self.name = name
        self.checkpoints = 0
        self.declared: dict[str, str] = {}
        self.note = ""
        self.changes: list[list[object]] = []

    @staticmethod
    def create_id(name: str) -> UUID:
        return uuid5(NAMESPACE_URL, f"/operators/{name}")

    @event("CheckpointAdded")
    def add_checkpoint(self, note: str) -> None:
        self.checkpoints += 1
        self.note, self.changes = note, []

    @event("ChangeDeclared")
    def declare(self, kind: str, name: str, remark: str, default: object) -> None:
        if kind.startswith("New") and name in self.declared:
            raise ValueError(f"{name} already exists")
        self.declared[name] = kind
        self.changes.append([kind, name, remark, default])


class EventsourcingStore:
    """Commands as its documentation writes them: get the aggregate, change it, save it.

    Its aggregate cache is on, and a batch is one `save`. Like a Ledger, it then sees what other
    processes wrote, and a command that fails half-way leaves no trace.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.app = Application(
            env={
                "PERSISTENCE_MODULE": "eventsourcing.sqlite",
                "SQLITE_DBNAME": str(path),
                "IS_SNAPSHOTTING_ENABLED": "y",
                "AGGREGATE_CACHE_MAXSIZE": "0",  # no limit
            }
        )
        with self.app.recorder.datastore.get_connection(commit=False) as pooled:
            self.connection = pooled.cursor().sqlite_cursor.connection
        self._uncached = Repository(self.app.events, snapshot_store=self.app.snapshots)

    def register(self) -> None:
        self._operators = {name: Operator(name) for name in OPERATORS}
        self.app.save(*self._operators.values())

    def append(self, steps: list[Step]) -> None:
        self.app.save(*map(self._apply, steps))

    def commit(self, step: Step) -> None:
        self.app.save(self._apply(step))

    def _get(self, op: str) -> Operator:
        return self.app.repository.get(self._operators[op].id)

    def _apply(self, step: Step) -> Operator:
        operator = self._get(step.op)
        operator.add_checkpoint(step.note)
        for change in step.changes:
            operator.declare(*change)
        return operator

    def replay(self) -> int:
        """Rebuilds every aggregate in memory, and writes nothing."""
        state: dict[UUID, Operator] = {}
        position = 0
        while page := self.app.recorder.select_notifications(position + 1, 1000):
            for notification in page:
                change = self.app.mapper.to_domain_event(notification)
                state[change.originator_id] = change.mutate(state.get(change.originator_id))
            position = page[-1].id
        return position

    def take_snapshots(self) -> None:
        for operator in self._operators.values():
            self.app.take_snapshot(operator.id)

    def last(self, op: str) -> str:
        return self._uncached.get(self._operators[op].id).note

    def close(self) -> None:
        self.app.close()


class PreloadedEventsourcingStore(EventsourcingStore):
    """The fastest use: the caller holds every aggregate, and never asks the repository.

    That suits a bulk load by a sole writer. Anyone else's write makes the next `save` fail.
    """

    def _get(self, op: str) -> Operator:
        return self._operators[op]


class SqliteBaseline:
    """The baseline: JSON in one table, with no validation, hash or index."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.connection = sqlite3.connect(path)
        self.connection.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            " CREATE TABLE events (seq INTEGER PRIMARY KEY, body TEXT)"
        )

    def register(self) -> None:
        self._insert([{"type": "OperatorRegistered", "op": op} for op in OPERATORS])

    def append(self, steps: list[Step]) -> None:
        events: list[dict[str, object]] = []
        for op, note, changes in steps:
            events.append({"type": "CheckpointAdded", "op": op, "note": note})
            events += (
                {"type": kind, "op": op, "name": name, "remark": remark, "default": default}
                for kind, name, remark, default in changes
            )
        self._insert(events)

    def commit(self, step: Step) -> None:
        self.append([step])

    def _insert(self, events: list[dict[str, object]]) -> None:
        with self.connection:
            rows = ((json.dumps(fields),) for fields in events)
            self.connection.executemany("INSERT INTO events (body) VALUES (?)", rows)

    def replay(self) -> int:
        rows = self.connection.execute("SELECT body FROM events")
        return sum(1 for (body,) in rows if json.loads(body))

    def close(self) -> None:
        self.connection.close()
