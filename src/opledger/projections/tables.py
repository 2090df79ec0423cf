"""The projections' tables. They hold sequence numbers, not text, so the log is stored once.

Only checksums are ever updated, and each other row carries the event that made it. The state at any
past event is therefore an index look-up, at the same cost as the present one.
"""

from opledger.store.connection import Connection

VERSION = 2
"""Raise it with any change to these tables or to what goes in them: ledgers then rebuild."""

TABLES = {
    # `time` is the latest time of any commit so far, so it never decreases.
    "commits": "(last INTEGER PRIMARY KEY, time TEXT)",
    "checkpoints": "(seq INTEGER PRIMARY KEY, parent INTEGER, version INTEGER, changes INTEGER)",
    # From event `seq` on, the working state holds event `target` under this name, or nothing.
    "heads": "(registry TEXT, kind TEXT, name TEXT, seq INTEGER, target INTEGER,"
    " PRIMARY KEY (registry, kind, name, seq)) WITHOUT ROWID",
    "releases": "(seq INTEGER PRIMARY KEY, registry TEXT, name TEXT, evidence TEXT)",
    "records": "(type TEXT, registry TEXT, name TEXT, seq INTEGER,"
    " PRIMARY KEY (type, registry, name, seq)) WITHOUT ROWID",
    "retractions": "(seq INTEGER PRIMARY KEY, target INTEGER UNIQUE)",
    # See checksums.py.
    "checksums": "(family TEXT, a, b, c, total INTEGER,"
    " PRIMARY KEY (family, a, b, c)) WITHOUT ROWID",
}
# `altered` is the first event that did not match the Merkle tree during the rebuild, if any.
_PROJECTION = "(version INTEGER, altered INTEGER)"
_CREATE = {
    table: f"CREATE TABLE {table} {columns}"
    for table, columns in {**TABLES, "projection": _PROJECTION}.items()
}
_SEARCH = "USING fts5(text, content='', detail=none, columnsize=0, tokenize=ascii)"
_SEARCH_STORAGE = ("search_data", "search_idx", "search_config")

HISTORY = "history"
PASS = "pass"
RENAME = "RenameOp"
"""In `records`: a checkpoint that renames its operator, under the old name."""
SIGNATURE = "signature:"
"""Followed by the dialect."""


def are_current(connection: Connection) -> bool:
    stored = dict(connection.rows("SELECT name, sql FROM sqlite_master"))
    return (
        all(stored.get(table) == sql for table, sql in _CREATE.items())
        and stored.keys() >= {"search", *_SEARCH_STORAGE}
        and connection.value("SELECT version FROM projection") == VERSION
    )


def recreate(connection: Connection) -> None:
    with connection.schema() as db:
        _drop_search(connection)
        for table, sql in _CREATE.items():
            db.table(table).drop(ignore=True)
            db.execute(sql)
        db.execute(f"CREATE VIRTUAL TABLE search {_SEARCH}")
        # Each commit adds a segment. Merging 16 at a time, not 4, rewrites them half as often.
        db.execute(
            "INSERT INTO search (search, rank) VALUES ('automerge', 16), ('crisismerge', 64)"
        )
        db.execute("INSERT INTO projection VALUES (?, NULL)", (VERSION,))


def _drop_search(connection: Connection) -> None:
    # FTS5 cannot drop a table whose storage is missing or damaged, so give it blank storage.
    if "search" in connection.names():
        connection.rows(f"CREATE VIRTUAL TABLE temp.blank_search {_SEARCH}")
        for table in _SEARCH_STORAGE:
            connection.rows(f"DROP TABLE IF EXISTS {table}")
            sql = connection.value(
                "SELECT sql FROM sqlite_temp_master WHERE name = ?", (f"blank_{table}",)
            )
            connection.rows(sql.replace("blank_", "", 1))
            connection.rows(f"INSERT INTO {table} SELECT * FROM temp.blank_{table}")
        connection.rows("DROP TABLE temp.blank_search")
    for table in ("search", *_SEARCH_STORAGE):
        connection.rows(f"DROP TABLE IF EXISTS {table}")
