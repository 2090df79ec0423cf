"""Look-ups in the projections. `upto` is the last event that a look-up may know of."""

import json
from collections.abc import Iterable

from opledger.domain.snapshots import Evidence
from opledger.projections.tables import SIGNATURE
from opledger.store.connection import Connection

_STANDING = "NOT EXISTS (SELECT 1 FROM retractions r WHERE r.target = t.seq AND r.seq <= ?)"

Step = tuple[int, int, int]
"""A checkpoint's event, its version, and how many changes follow it."""


class Index:
    def __init__(self, connection: Connection) -> None:
        self._db = connection

    def commit_by_seq(self, seq: int) -> int:
        """The end of the last whole commit by that event."""
        return self._db.value("SELECT max(last) FROM commits WHERE last <= ?", (seq,)) or 0

    def commit_by_time(self, time: str) -> int:
        """The end of the last commit recorded by then."""
        sql = "SELECT last FROM commits WHERE time <= ? ORDER BY last DESC LIMIT 1"
        return self._db.value(sql, (time,)) or 0

    def registries(self) -> list[str]:
        """Those that hold, or once held, an operator or a release."""
        rows = self._db.rows(
            # Hops from name to name, where DISTINCT would read every row.
            "WITH RECURSIVE hop(name) AS (SELECT min(registry) FROM heads UNION ALL"
            " SELECT (SELECT min(registry) FROM heads WHERE registry > hop.name)"
            " FROM hop WHERE name NOT NULL)"
            " SELECT name FROM hop WHERE name NOT NULL UNION SELECT registry FROM releases"
        )
        return [name for (name,) in rows]

    def releases(self, registry: str, upto: int, after: int = 0) -> list[tuple[int, str, Evidence]]:
        return self._db.rows(
            "SELECT seq, name, evidence FROM releases t"
            f" WHERE registry = ? AND seq > ? AND seq <= ? AND {_STANDING} ORDER BY seq",
            (registry, after, upto, upto),
        )

    def retracted_between(self, after: int, upto: int) -> bool:
        sql = "SELECT 1 FROM retractions WHERE seq > ? AND seq <= ? LIMIT 1"
        return bool(self._db.rows(sql, (after, upto)))

    def retractions(self, upto: int) -> dict[int, int]:
        """The event that retracted each retracted event. A checkpoint's changes go with it."""
        rows = self._db.rows(
            "SELECT r.seq, target, ifnull(changes, 0) FROM retractions r"
            " LEFT JOIN checkpoints c ON c.seq = target WHERE r.seq <= ?",
            (upto,),
        )
        return {target + n: seq for seq, target, changes in rows for n in range(changes + 1)}

    def checkpoint_of(self, change: int) -> int:
        """The checkpoint that a change event belongs to."""
        return self._db.value("SELECT max(seq) FROM checkpoints WHERE seq < ?", (change,)) or 0

    def release_marks(self) -> list[int]:
        """0, and every event at which the standing releases may have changed."""
        sql = "SELECT 0 UNION SELECT seq FROM releases UNION SELECT seq FROM retractions ORDER BY 1"
        return [seq for (seq,) in self._db.rows(sql)]

    def head(
        self, registry: str, kind: str, name: str, after: int, upto: int
    ) -> list[tuple[int | None]]:
        """The last write to one name in that span: no row if none, a None if it was retracted."""
        return self._db.rows(
            "SELECT target FROM heads WHERE registry = ? AND kind = ? AND name = ?"
            " AND seq > ? AND seq <= ? ORDER BY seq DESC LIMIT 1",
            (registry, kind, name, after, upto),
        )

    def heads(self, registry: str, kind: str, after: int, upto: int) -> dict[str, int | None]:
        rows = self._db.rows(
            "SELECT name, target, max(seq) FROM heads WHERE registry = ? AND kind = ?"
            " AND seq > ? AND seq <= ? GROUP BY name",
            (registry, kind, after, upto),
        )
        return {name: target for name, target, _ in rows}

    def written_between(self, registry: str, after: int, upto: int) -> bool:
        sql = "SELECT 1 FROM heads WHERE registry = ? AND seq > ? AND seq <= ? LIMIT 1"
        return bool(self._db.rows(sql, (registry, after, upto)))

    def dialects(self, registry: str, after: int, upto: int) -> list[str]:
        """Those with a signature written in that span, in the order of their first."""
        rows = self._db.rows(
            "SELECT kind FROM heads WHERE registry = ? AND kind >= ?"
            " AND seq > ? AND seq <= ? GROUP BY kind ORDER BY min(seq)",
            (registry, SIGNATURE, after, upto),
        )
        return [kind.removeprefix(SIGNATURE) for (kind,) in rows if kind.startswith(SIGNATURE)]

    def step(self, seq: int) -> Step | None:
        """None for the event that begins a history."""
        rows = self._db.rows("SELECT seq, version, changes FROM checkpoints WHERE seq = ?", (seq,))
        return rows[0] if rows else None

    def versions(self, tips: Iterable[int]) -> dict[int, int]:
        sql = "SELECT seq, version FROM checkpoints WHERE seq IN (SELECT value FROM json_each(?))"
        return dict(self._db.rows(sql, (json.dumps(list(tips)),)))

    def steps(self, tips: Iterable[int]) -> list[Step]:
        """Every checkpoint of the histories that end in `tips`, oldest first."""
        return self._db.rows(
            "WITH RECURSIVE chain(seq) AS (SELECT value FROM json_each(?) UNION"
            " SELECT parent FROM checkpoints JOIN chain USING (seq))"
            " SELECT seq, version, changes FROM chain CROSS JOIN checkpoints USING (seq)"
            " ORDER BY seq",
            (json.dumps(list(tips)),),
        )

    def descendants(self, seqs: Iterable[int]) -> set[int]:
        """Those checkpoints, and every checkpoint whose history holds one of them."""
        found = set(seqs)
        sql = "SELECT seq, parent FROM checkpoints WHERE seq > ? ORDER BY seq"
        for seq, parent in self._db.rows(sql, (min(found),)):
            if parent in found:
                found.add(seq)
        return found

    def records(self, type: str, registry: str | None, name: str | None, upto: int) -> list[int]:
        filters = {"type": type, "registry": registry, "name": name}
        wanted = {column: value for column, value in filters.items() if value is not None}
        where = " AND ".join(f"{column} = ?" for column in wanted)
        rows = self._db.rows(
            f"SELECT seq FROM records t WHERE {where} AND seq <= ? AND {_STANDING} ORDER BY seq",
            (*wanted.values(), upto, upto),
        )
        return [seq for (seq,) in rows]

    def last_record(self, type: str, registry: str, name: str) -> int | None:
        """Whether or not it was retracted."""
        found: int | None = self._db.value(
            "SELECT max(seq) FROM records WHERE type = ? AND registry = ? AND name = ?",
            (type, registry, name),
        )
        return found

    def retraction_of(self, seq: int) -> int | None:
        found: int | None = self._db.value("SELECT seq FROM retractions WHERE target = ?", (seq,))
        return found
