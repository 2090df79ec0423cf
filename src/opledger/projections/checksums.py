"""Checksums over groups of derived rows, so that a look-up notices a lost, added or altered row.

A group is the rows that one look-up reads: those of one name, or those of 32 neighbouring events.
Its checksum is the sum of its rows' CRCs, so a commit adds to it without reading, and can never
make a damaged group look sound. They catch damage, not someone who edits the checksums to match.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby, zip_longest
from typing import Any
from zlib import crc32

from opledger.store.connection import Connection
from opledger.store.errors import DAMAGE_HINT, Damaged
from opledger.store.sqlite import END, SqliteStore

Row = tuple[Any, ...]

_BLOCK = 32
_BY_BLOCK = {"commits": "last", "checkpoints": "seq"}
"""The tables that are grouped by event, and the column that holds its number."""
_BY_NAME = {
    "heads": ("registry", "kind", "name"),
    "records": ("type", "registry", "name"),
    "releases": (),
    "retractions": (),
}
"""The tables that are grouped by their first columns. With none, the table is one group."""
_ROWS_PER_CHECK = 32
"""Checking one group costs about as much as this many rows add to checking a whole table."""


class DamagedProjection(Damaged):
    """A derived table is wrong, and a replay repairs it."""


class Additions:
    """What new rows add to the checksums of their groups."""

    def __init__(self) -> None:
        self._totals: dict[Row, int] = defaultdict(int)

    def __len__(self) -> int:
        return len(self._totals)

    def add(self, table: str, rows: Sequence[Row]) -> None:
        totals = self._totals
        for group, crc in zip(map(_GROUP[table], rows), _crcs(rows), strict=True):
            totals[group] += crc

    def write(self, connection: Connection) -> None:
        connection.run_many(
            "INSERT INTO checksums VALUES (?, ?, ?, ?, ?)"
            " ON CONFLICT (family, a, b, c) DO UPDATE SET total = total + excluded.total",
            [(*group, total) for group, total in self._totals.items()],
        )
        self._totals.clear()


def _grouping(table: str) -> Callable[[Row], Row]:
    if table in _BY_BLOCK:
        # The block comes before the table, so that a commit changes one page for both tables.
        return lambda row: ("block", row[0] // _BLOCK, table, "")
    if _BY_NAME[table]:
        return lambda row: (table, row[0], row[1], row[2])
    return lambda row: (table, "", "", "")


_GROUP = {table: _grouping(table) for table in (*_BY_BLOCK, *_BY_NAME)}


def _crcs(rows: Iterable[Row]) -> Iterator[int]:
    return map(crc32, map(str.encode, map(ascii, rows)))


class Checker:
    """Checks each group once, and again after anyone else has changed the file.

    A failed check raises DamagedProjection. With `trusted`, nothing is checked.
    """

    def __init__(self, store: SqliteStore, *, trusted: bool) -> None:
        self._store = store
        self._db = store.connection
        self._trusted = trusted
        self._outside_changes = -1
        self._sound: set[Row | str] = set()
        """The selections of groups, and the whole tables, that have passed."""
        self._checks: Counter[str] = Counter()

    def is_up_to_date(self) -> bool:
        """Whether no one else has changed the file since the checks that have passed."""
        if self._trusted:
            return True
        self._store.notice_outside_changes()
        return self._outside_changes == self._store.outside_changes

    def require_current(self) -> None:
        """Check that the tables reach the end of the log, and were built from unaltered events."""
        if self._trusted or self._outside_changes == self._store.outside_changes:
            return
        ((size, projected, altered),) = self._db.rows(
            "SELECT (SELECT coalesce(max(seq), 0) FROM events),"
            " (SELECT coalesce(max(last), 0) FROM commits), (SELECT altered FROM projection)"
        )
        if altered is not None:
            raise DamagedProjection(
                f"{self._db.name} is damaged: event {altered} did not match its Merkle tree when"
                " the projections were built",
                DAMAGE_HINT,
            )
        if size != projected:
            raise self.damaged("commits")
        self._sound.clear()
        self._checks.clear()
        self._outside_changes = self._store.outside_changes

    def require_events(self, table: str, first: int, last: int) -> None:
        """Check the rows that a span of events made in a table that is grouped by event."""
        self._require(table, "", (first // _BLOCK, last // _BLOCK))

    def require_names(self, table: str, where: str = "1", names: Sequence[str] = ()) -> None:
        """Check the groups that a condition selects. It calls the first columns {0}, {1}, {2}."""
        self._require(table, where, names)

    def require_equal(self, table: str, sql: str) -> None:
        """Check a query over {table} that reads only {0}, since the checksums hold that too."""
        self.require_current()
        if self._trusted or table in self._sound:
            return
        checksums = f"(SELECT a FROM checksums WHERE family = '{table}')"
        with self._store.snapshot():
            found = self._db.rows(sql.format(*_BY_NAME[table], table=table))
            if found != self._db.rows(sql.format("a", table=checksums)):
                raise self.damaged(table)

    def _require(self, table: str, where: str, values: Sequence[Any]) -> None:
        self.require_current()
        key: Row | str = (table, where, *values)
        if self._trusted or table in self._sound or key in self._sound:
            return
        self._checks[table] += 1
        if self._is_cheaper_whole(table):
            key, where, values = table, "1", (0, END // _BLOCK) if table in _BY_BLOCK else ()
        if not self._matches(table, where, values):
            with self._store.snapshot():  # a commit may have come between the two reads
                if not self._matches(table, where, values):
                    raise self.damaged(table)
        self._sound.add(key)

    def _is_cheaper_whole(self, table: str) -> bool:
        """Whether the checks so far have cost as much as one of the whole table. Asks seldom."""
        checks = self._checks[table]
        beyond = f"SELECT 1 FROM {table} LIMIT 1 OFFSET {int(checks * _ROWS_PER_CHECK)}"
        return checks.bit_count() == 1 and not self._db.rows(beyond)

    def _matches(self, table: str, where: str, values: Sequence[Any]) -> bool:
        if column := _BY_BLOCK.get(table):
            span = f"BETWEEN ?1 * {_BLOCK} AND ?2 * {_BLOCK} + {_BLOCK - 1}"
            # The join seeks each row as a look-up does, through inner pages that a scan skips.
            queries = [
                f"SELECT sought.* FROM {table} scanned CROSS JOIN {table} sought USING ({column})"
                f" WHERE scanned.{column} {span}"
                f" ORDER BY scanned.{column}"
            ]
            totals = f"family = 'block' AND a BETWEEN ?1 AND ?2 AND b = '{table}'"
        else:
            columns = _BY_NAME[table]
            rows = f"SELECT * FROM {table} WHERE {where.format(*columns)}"
            queries = [f"{rows} ORDER BY {', '.join(columns) or 'seq'}"]
            if table == "retractions":  # its index holds a second copy of each row
                queries.append(f"{rows} ORDER BY target")
            totals = f"family = '{table}' AND {where.format('a', 'b', 'c')}"
        stream, stored = self._db.stream, f"SELECT * FROM checksums WHERE {totals} ORDER BY a, b, c"
        return all(
            ours == theirs
            for sql in queries
            for ours, theirs in zip_longest(
                _totals(table, stream(sql, values)), stream(stored, values)
            )
        )

    def damaged(self, table: str) -> DamagedProjection:
        return damaged_table(self._db, table)


def damaged_table(connection: Connection, table: str) -> DamagedProjection:
    return DamagedProjection(
        f"{connection.name} is damaged: its derived table {table} does not match its log",
        "`opledger replay` rebuilds it. Then run `opledger verify`.",
    )


def _totals(table: str, rows: Iterable[Row]) -> Iterator[Row]:
    for group, members in groupby(rows, _GROUP[table]):
        yield *group, sum(_crcs(members))
