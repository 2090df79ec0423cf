"""Creating the derived tables and views, and telling whether a file has the current ones."""

from opledger.projections import tables
from opledger.projections.views import VIEWS
from opledger.store.connection import Connection

_CREATE = {
    table: f"CREATE TABLE {table} {columns}"
    for table, columns in {**tables.TABLES, **tables.OTHER_TABLES}.items()
}
_FTS = "USING fts5(text, content='', detail=none, columnsize=0, tokenize=ascii)"
_FTS_STORAGE = ("search_data", "search_idx", "search_config")


def is_current(connection: Connection) -> bool:
    stored = dict(connection.rows("SELECT name, sql FROM sqlite_master"))
    return (
        all(stored.get(table) == sql for table, sql in _CREATE.items())
        and all(stored.get(view) == sql for view, sql in _views(connection).items())
        and connection.value("SELECT version FROM projection") == tables.VERSION
    )


def recreate(connection: Connection) -> None:
    with connection.schema() as db:
        _drop_fts_index(connection)
        for table, sql in _CREATE.items():
            db.execute(f"DROP TABLE IF EXISTS {table}")
            db.execute(sql)
        for view, sql in _views(connection).items():
            db.execute(f"DROP VIEW IF EXISTS {view}")
            db.execute(sql)
        db.execute("INSERT INTO projection VALUES (?, NULL, 0)", (tables.VERSION,))


def _views(connection: Connection) -> dict[str, str]:
    """Without any whose name the file's owner has given to a table, which we must not drop."""
    sql = "SELECT lower(name) FROM sqlite_master WHERE type IN ('table', 'index')"
    taken = {name for (name,) in connection.rows(sql)}
    return {view: create for view, create in VIEWS.items() if view not in taken}


def _drop_fts_index(connection: Connection) -> None:
    """Format 1 kept its text index in FTS5."""
    if connection.rows(
        "SELECT 1 FROM sqlite_master WHERE name = 'search' AND instr(sql, ?)", [_FTS]
    ):
        # FTS5 cannot drop a table whose storage is missing or damaged, so give it blank storage.
        connection.rows(f"CREATE VIRTUAL TABLE temp.blank_search {_FTS}")
        for table in _FTS_STORAGE:
            connection.rows(f"DROP TABLE IF EXISTS {table}")
            sql = connection.value(
                "SELECT sql FROM sqlite_temp_master WHERE name = ?", (f"blank_{table}",)
            )
            connection.rows(sql.replace("blank_", "", 1))
            connection.rows(f"INSERT INTO {table} SELECT * FROM temp.blank_{table}")
        connection.rows("DROP TABLE temp.blank_search")
        connection.rows("DROP TABLE search")
