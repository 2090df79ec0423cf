"""Look-ups in the projections. `upto` is the last event that a look-up may know of.

Each look-up checks the rows that it rests on, and raises DamagedProjection if they are wrong.
"""

import json
from collections.abc import Callable, Collection
from functools import wraps
from typing import Concatenate, ParamSpec, TypeVar

from opledger.domain.snapshots import Evidence
from opledger.projections.checksums import Checker
from opledger.projections.tables import HISTORY, SIGNATURE
from opledger.store.sqlite import CHECKED_COLUMNS, END, SqliteStore

_STANDING = "NOT EXISTS (SELECT 1 FROM retractions r WHERE r.target = t.seq AND r.seq <= ?)"
_ONE_NAME = "{0} = ? AND {1} = ? AND {2} = ?"
# Hops from name to name, where DISTINCT would read every row.
_DISTINCT = (
    "WITH RECURSIVE hop(found) AS (SELECT min({0}) FROM {table} UNION ALL"
    " SELECT (SELECT min({0}) FROM {table} WHERE {0} > found) FROM hop WHERE found NOT NULL)"
    " SELECT found FROM hop WHERE found NOT NULL"
)
_LAST_CHECKPOINT = f"""SELECT {CHECKED_COLUMNS}, version, changes, tip
FROM (SELECT coalesce((
  SELECT ifnull(target, 0) FROM heads WHERE registry = ? AND kind = '{HISTORY}' AND name = ?
  AND seq > ? AND seq <= ? ORDER BY seq DESC LIMIT 1
), ?) AS tip)
LEFT JOIN checkpoints c ON c.seq = tip LEFT JOIN events e ON e.seq BETWEEN tip AND tip + changes"""

Step = tuple[int, int, int]
"""A checkpoint's event, its version, and how many changes follow it."""

P = ParamSpec("P")
T = TypeVar("T")


def _checked(look_up: Callable[Concatenate["Index", P], T]) -> Callable[Concatenate["Index", P], T]:
    """Repeat a look-up in a snapshot if the file has changed since its rows were checked."""

    @wraps(look_up)
    def run(index: "Index", /, *args: P.args, **kwargs: P.kwargs) -> T:
        try:
            found = look_up(index, *args, **kwargs)
            if index._checker.is_up_to_date():
                return found
        except (TypeError, AttributeError):  # as from a value of the wrong type
            if index._checker.is_up_to_date():
                raise
        with index._store.snapshot():
            index._store.notice_outside_changes()
            return look_up(index, *args, **kwargs)

    return run


class Index:
    def __init__(self, store: SqliteStore, *, trusted: bool = False) -> None:
        """`trusted` is for a file that was checked as a whole."""
        self._store = store
        self._db = store.connection
        self._checker = Checker(store, trusted=trusted)

    @_checked
    def latest_time(self) -> str:
        """The latest time of any commit, or "" if there is none."""
        rows = self._db.rows("SELECT last, time FROM commits ORDER BY last DESC LIMIT 1")
        last, time = rows[0] if rows else (0, "")
        self._checker.require_events("commits", last, last)
        return str(time)

    @_checked
    def commit_by_seq(self, seq: int) -> int:
        """The end of the last whole commit by that event."""
        last = self._db.value("SELECT max(last) FROM commits WHERE last <= ?", (seq,)) or 0
        self._checker.require_events("commits", last, seq)
        return last

    @_checked
    def commit_by_time(self, time: str) -> int:
        """The last event before the first commit that is dated later."""
        following = "SELECT last, time <= ? FROM commits WHERE last >= ? ORDER BY last LIMIT 1"
        low, high = 0, self._db.value("SELECT max(last) FROM commits") or 0
        later = END
        while low < high:  # a binary search, in which `low` is always by then, and `later` is not
            middle = (low + high + 1) // 2
            match self._db.rows(following, (time, middle)):
                case [(last, 1)] if last >= middle:
                    low = last
                case rows:
                    high, later = middle - 1, rows[0][0] if rows else later
        self._checker.require_events("commits", low, later)
        return low

    @_checked
    def registries(self) -> list[str]:
        """Those that hold, or once held, an operator or a release."""
        self._checker.require_equal("heads", _DISTINCT)
        self._checker.require_names("releases")
        written = _DISTINCT.format("registry", table="heads")
        return [name for (name,) in self._db.rows(f"{written} UNION SELECT registry FROM releases")]

    @_checked
    def releases(self, registry: str, upto: int, after: int = 0) -> list[tuple[int, str, Evidence]]:
        self._checker.require_names("releases")
        self._checker.require_names("retractions")
        return self._db.rows(
            "SELECT seq, name, evidence FROM releases t"
            f" WHERE registry = ? AND seq > ? AND seq <= ? AND {_STANDING} ORDER BY seq",
            (registry, after, upto, upto),
        )

    @_checked
    def retracted_between(self, after: int, upto: int) -> bool:
        self._checker.require_names("retractions")
        sql = "SELECT 1 FROM retractions WHERE seq > ? AND seq <= ? LIMIT 1"
        return bool(self._db.rows(sql, (after, upto)))

    @_checked
    def retractions(self, upto: int) -> dict[int, int]:
        """The event that retracted each retracted event. A checkpoint's changes go with it."""
        self._checker.require_names("retractions")
        rows = self._db.rows(
            "SELECT r.seq, target, ifnull(changes, 0) FROM retractions r"
            " LEFT JOIN checkpoints c ON c.seq = target WHERE r.seq <= ?",
            (upto,),
        )
        self._require_checkpoints([target for _, target, _ in rows])
        return {target + n: seq for seq, target, changes in rows for n in range(changes + 1)}

    @_checked
    def checkpoint_of(self, change: int) -> int:
        """The checkpoint that a change event belongs to."""
        found = self._db.value("SELECT max(seq) FROM checkpoints WHERE seq < ?", (change,)) or 0
        self._checker.require_events("checkpoints", found, change)
        return found

    @_checked
    def release_marks(self) -> list[int]:
        """0, and every event at which the standing releases may have changed."""
        self._checker.require_names("releases")
        self._checker.require_names("retractions")
        sql = "SELECT 0 UNION SELECT seq FROM releases UNION SELECT seq FROM retractions ORDER BY 1"
        return [seq for (seq,) in self._db.rows(sql)]

    @_checked
    def head(
        self, registry: str, kind: str, name: str, after: int, upto: int
    ) -> list[tuple[int | None]]:
        """The last write to one name in that span: no row if none, a None if it was retracted."""
        self._checker.require_names("heads", _ONE_NAME, (registry, kind, name))
        return self._db.rows(
            "SELECT target FROM heads WHERE registry = ? AND kind = ? AND name = ?"
            " AND seq > ? AND seq <= ? ORDER BY seq DESC LIMIT 1",
            (registry, kind, name, after, upto),
        )

    @_checked
    def heads(self, registry: str, kind: str, after: int, upto: int) -> dict[str, int | None]:
        if upto <= after:
            return {}
        self._checker.require_names("heads", "{0} = ? AND {1} = ?", (registry, kind))
        rows = self._db.rows(
            "SELECT name, target, max(seq) FROM heads WHERE registry = ? AND kind = ?"
            " AND seq > ? AND seq <= ? GROUP BY name",
            (registry, kind, after, upto),
        )
        return {name: target for name, target, _ in rows}

    @_checked
    def written_between(self, registry: str, after: int, upto: int) -> bool:
        sql = "SELECT kind, name FROM heads WHERE registry = ? AND seq > ? AND seq <= ? LIMIT 1"
        if rows := self._db.rows(sql, (registry, after, upto)):
            self._checker.require_names("heads", _ONE_NAME, (registry, *rows[0]))
        else:
            self._checker.require_names("heads", "{0} = ?", (registry,))
        return bool(rows)

    @_checked
    def dialects(self, registry: str, after: int, upto: int) -> list[str]:
        """Those with a signature written in that span, in the order of their first."""
        if upto <= after:
            return []
        self._checker.require_names("heads", "{0} = ? AND {1} >= ?", (registry, SIGNATURE))
        rows = self._db.rows(
            "SELECT kind FROM heads WHERE registry = ? AND kind >= ?"
            " AND seq > ? AND seq <= ? GROUP BY kind ORDER BY min(seq)",
            (registry, SIGNATURE, after, upto),
        )
        return [kind.removeprefix(SIGNATURE) for (kind,) in rows if kind.startswith(SIGNATURE)]

    @_checked
    def step(self, seq: int) -> Step | None:
        """None for the event that begins a history."""
        self._require_checkpoints([seq])
        rows = self._db.rows("SELECT seq, version, changes FROM checkpoints WHERE seq = ?", (seq,))
        return rows[0] if rows else None

    @_checked
    def last_checkpoint(
        self, registry: str, op: str, after: int, upto: int, released: int
    ) -> tuple[Step, list[bytes]] | None:
        """`head`, `step` and the checked events, in one query. None if it has no checkpoint.

        `released` is the end of its history if that span has no write to it, or else 0.
        """
        self._checker.require_names("heads", _ONE_NAME, (registry, HISTORY, op))
        rows = self._db.rows(_LAST_CHECKPOINT, (registry, op, after, upto, released))
        version, changes, tip = rows[0][3:]
        self._checker.require_events("checkpoints", tip, tip)
        if version is None:
            return None
        return (tip, version, changes), self._store.checked(tip, tip + changes, rows)

    @_checked
    def versions(self, tips: Collection[int]) -> dict[int, int]:
        self._require_checkpoints(tips := list(tips))
        sql = "SELECT seq, version FROM checkpoints WHERE seq IN (SELECT value FROM json_each(?))"
        return dict(self._db.rows(sql, (json.dumps(tips),)))

    @_checked
    def steps(self, tips: Collection[int]) -> list[Step]:
        """Every checkpoint of the histories that end in `tips`, oldest first."""
        return [row[:3] for row in self._chains(list(tips))]

    def _chains(self, tips: list[int]) -> list[tuple[int, int, int, int]]:
        """The steps of those histories, each followed by its parent."""
        rows = self._db.rows(
            "WITH RECURSIVE chain(seq) AS (SELECT value FROM json_each(?) UNION"
            " SELECT parent FROM checkpoints JOIN chain USING (seq))"
            " SELECT seq, version, changes, parent FROM chain CROSS JOIN checkpoints USING (seq)"
            " ORDER BY seq",
            (json.dumps(tips),),
        )
        self._require_checkpoints([*tips, *(row[0] for row in rows)])
        self._require_checkpoints([row[3] for row in rows])  # a lost row would cut a chain short
        return rows

    def _require_checkpoints(self, seqs: list[int]) -> None:
        for seq in seqs:
            self._checker.require_events("checkpoints", seq, seq)

    @_checked
    def descendants(self, seqs: Collection[int], tips: Collection[int]) -> set[int]:
        """Those checkpoints, and what follows them in the histories that end in `tips`."""
        found = set(seqs)
        for seq, _, _, parent in self._chains(list(tips)):
            if parent in found:
                found.add(seq)
        return found

    @_checked
    def records(self, type: str, registry: str | None, name: str | None, upto: int) -> list[int]:
        filters = {"type": type, "registry": registry, "name": name}
        wanted = {column: value for column, value in filters.items() if value is not None}
        where = " AND ".join(f"{column} = ?" for column in wanted)
        numbered = (f"{{{i}}} = ?" for i, column in enumerate(filters) if column in wanted)
        self._checker.require_names("records", " AND ".join(numbered), tuple(wanted.values()))
        self._checker.require_names("retractions")
        rows = self._db.rows(
            f"SELECT seq FROM records t WHERE {where} AND seq <= ? AND {_STANDING} ORDER BY seq",
            (*wanted.values(), upto, upto),
        )
        return [seq for (seq,) in rows]

    @_checked
    def named_records(self, type: str, registry: str, upto: int) -> list[tuple[int, str]]:
        """The number and name of each one that stands, oldest first."""
        self._checker.require_names("records", "{0} = ? AND {1} = ?", (type, registry))
        self._checker.require_names("retractions")
        return self._db.rows(
            "SELECT seq, name FROM records t WHERE type = ? AND registry = ? AND seq <= ?"
            f" AND {_STANDING} ORDER BY seq",
            (type, registry, upto, upto),
        )

    @_checked
    def last_record(self, type: str, registry: str, name: str) -> int | None:
        """Whether or not it was retracted."""
        self._checker.require_names("records", _ONE_NAME, (type, registry, name))
        found: int | None = self._db.value(
            "SELECT max(seq) FROM records WHERE type = ? AND registry = ? AND name = ?",
            (type, registry, name),
        )
        return found

    @_checked
    def retraction_of(self, seq: int) -> int | None:
        self._checker.require_names("retractions")
        found: int | None = self._db.value("SELECT seq FROM retractions WHERE target = ?", (seq,))
        return found
