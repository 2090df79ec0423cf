"""Events in, rows out. Appending and replaying both go through here."""

from collections.abc import Iterable
from typing import Any

from opledger.domain.changes import CHANGE_KINDS
from opledger.domain.codec import Fields, read_fields
from opledger.domain.errors import InvalidInput
from opledger.domain.refs import version_sort_key
from opledger.domain.signatures import DEFAULT_DIALECT
from opledger.projections import checksums
from opledger.projections.tables import HISTORY, PASS, RENAME, SIGNATURE
from opledger.store.connection import Connection
from opledger.store.errors import DAMAGE_HINT, Damaged
from opledger.store.sqlite import SqliteStore

_WITHOUT_ROWS = frozenset(CHANGE_KINDS) - {RENAME}
_MAX_WAITING_CHECKSUMS = 50_000
_INSERTS = {
    "commits": "INSERT INTO commits VALUES (?, ?)",
    "checkpoints": "INSERT INTO checkpoints VALUES (?, ?, ?, ?)",
    "heads": "INSERT INTO heads VALUES (?, ?, ?, ?, ?)",
    "releases": "INSERT INTO releases VALUES (?, ?, ?, ?, ?)",
    "records": "INSERT INTO records VALUES (?, ?, ?, ?)",
    "retractions": "INSERT INTO retractions VALUES (?, ?)",
}


def state_key(event: Fields) -> tuple[str, str] | None:
    """The kind and name under which a registry's state holds this event, if it does."""
    match event["type"]:
        case "CheckpointAdded" | "OperatorRegistered":
            return HISTORY, event["op"]
        case "SignatureRecorded":
            signature = event["signature"]
            return SIGNATURE + signature.get("dialect", DEFAULT_DIALECT), signature["op"]
        case "PassDeclared":
            return PASS, event["capability"]["name"]
    return None


class Projector:
    """Takes the events of `source` in order, from event `after` + 1, and writes to `target`.

    `time` is the latest time of the commits before that. Call `finish` after the last event.
    """

    def __init__(self, source: SqliteStore, target: Connection, after: int = 0, time: str = ""):
        self._source = source
        self._target = target
        self._seq = after
        self._rows: dict[str, list[tuple[Any, ...]]] = {table: [] for table in _INSERTS}
        self._checksums = checksums.Additions()
        self._checkpoint = 0
        self._imported = False
        self._time = time

    def project_stored(self, bodies: Iterable[bytes]) -> None:
        self.project(map(read_fields, bodies))

    def project(self, events: Iterable[Fields]) -> None:
        """A commit, and a checkpoint with its changes, may span several calls."""
        seq = self._seq + 1
        try:
            for event in events:
                if event["seq"] != seq:
                    raise InvalidInput(f"event {event['seq']} stands in its place")
                if (type := event["type"]) in _WITHOUT_ROWS:
                    pass
                elif type == "CheckpointAdded":
                    self._project_checkpoint(seq, event)
                elif type == RENAME:
                    self._project_rename(event)
                else:
                    self._project(event)
                if event["commit"] == seq:
                    self._time = max(self._time, event["time"])
                    self._rows["commits"].append((seq, self._time))
                seq += 1
        except (InvalidInput, KeyError, TypeError, AttributeError) as error:
            raise unreadable(self._source, seq, error) from None
        self._seq = seq - 1
        for table, rows in self._rows.items():
            if rows:
                self._checksums.add(table, rows)
                self._target.run_many(_INSERTS[table], rows)
                rows.clear()
        if len(self._checksums) > _MAX_WAITING_CHECKSUMS:
            self._checksums.write(self._target)

    def finish(self) -> None:
        """Write the checksums, which wait so that a long replay writes each of them seldom."""
        self._checksums.write(self._target)

    def _project_checkpoint(self, seq: int, event: Fields) -> None:
        self._checkpoint, self._imported = seq, event.get("imported", False)
        self._rows["checkpoints"].append((seq, event["parent"], event["version"], event["changes"]))
        if not self._imported:
            self._rows["heads"].append((event["registry"], HISTORY, event["op"], seq, seq))

    def _project(self, event: Fields) -> None:
        seq, registry, rows = event["seq"], event["registry"], self._rows
        key = state_key(event)
        if key and not event.get("imported"):
            rows["heads"].append((registry, *key, seq, seq))
        match event["type"]:
            case "ReleaseRecorded":
                name = event["name"]
                row = seq, registry, name, event["evidence"], version_sort_key(name)
                rows["releases"].append(row)
            case "Retracted":
                target = event["target"]
                rows["retractions"].append((seq, target))
                if key := state_key(read_fields(self._source.bodies(target, target)[0])):
                    restores = event.get("restores")
                    if restores and key[0] == HISTORY:
                        parent = read_fields(self._source.bodies(restores, restores)[0])
                        if parent["op"] != key[1]:  # the checkpoint was a rename
                            rows["heads"].append((registry, *key, seq, None))
                            key = HISTORY, parent["op"]
                    rows["heads"].append((registry, *key, seq, restores))
            case type if key is None:
                rows["records"].append((type, registry, event["name"], seq))

    def _project_rename(self, event: Fields) -> None:
        registry, old = event["registry"], event["name"]
        self._rows["records"].append((RENAME, registry, old, self._checkpoint))
        if not self._imported:
            self._rows["heads"].append((registry, HISTORY, old, self._checkpoint, None))


def unreadable(store: SqliteStore, seq: int, error: Exception) -> Damaged:
    """The error for a stored event that cannot be understood."""
    known = error if isinstance(error, InvalidInput) else InvalidInput("a field is missing or bad")
    return Damaged(
        f"{store.connection.name} is damaged or too new: event {seq}: {known.message}",
        known.hint or DAMAGE_HINT,
    )
