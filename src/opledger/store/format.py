"""The stored format: the log's table, its guards, and the migrations between format versions."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from opledger.domain.errors import StorageError
from opledger.store.connection import Connection

if TYPE_CHECKING:
    from sqlite_utils import Database

APPLICATION_ID = int.from_bytes(b"OPLG", "big")

GUARDS = {
    "events_no_update": "BEFORE UPDATE ON events",
    "events_no_delete": "BEFORE DELETE ON events",
    # This one also stops REPLACE, whose deletions fire no trigger by default.
    "events_in_order": "BEFORE INSERT ON events"
    " WHEN NEW.seq IS NOT (SELECT coalesce(max(seq), 0) + 1 FROM events)",
}


def install_guards(db: "Database") -> None:
    for name, when in GUARDS.items():
        db.execute(
            f"CREATE TRIGGER IF NOT EXISTS {name} {when} BEGIN SELECT"
            " RAISE(ABORT, 'the log is append-only: only the next event can be added'); END"
        )


def _create_log(db: "Database") -> None:
    db.create_table("events", {"seq": int, "body": str}, pk="seq", not_null={"body"})
    install_guards(db)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")


def _allow_renames_and_coverage(db: "Database") -> None:
    """Only the number changes, so that a release without these events asks to be upgraded."""


MIGRATIONS: list[Callable[["Database"], None]] = [_create_log, _allow_renames_and_coverage]
"""Item N takes format N to N + 1. None may alter an event, nor call `Table.transform` on the
log, which drops its triggers."""


def current_format() -> int:
    return len(MIGRATIONS)


def stored_format(connection: Connection) -> int:
    """The file's format version, or 0 if it is empty. Raises if it is foreign or too new."""
    ((application, version, objects, has_log),) = connection.rows(
        "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master),"
        " EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'events')"
        " FROM pragma_application_id, pragma_user_version"
    )
    if not (application or version or objects):
        return 0
    if application != APPLICATION_ID:
        raise StorageError(
            f"{connection.name} is not an opledger ledger: it is another program's SQLite database"
        )
    if version > current_format():
        raise StorageError(
            f"{connection.name} has format {version}, newer than this opledger's"
            f" {current_format()}",
            "Upgrade opledger.",
        )
    if version < 1 or not has_log:
        raise connection.damaged("its log or its format version is missing")
    return int(version)


def migrate(connection: Connection) -> None:
    """Bring the file up to date, inside the caller's write transaction."""
    # Read again: another process may have done it while we waited for the lock.
    pending = MIGRATIONS[stored_format(connection) :]
    with connection.schema() as db:
        for step in pending:
            step(db)
        db.execute(f"PRAGMA user_version = {current_format()}")
