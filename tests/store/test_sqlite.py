import sqlite3
from contextlib import closing
from hashlib import sha256
from pathlib import Path

import pytest

from opledger import Ledger, OpVersionDesc, StorageError
from opledger.ledger import journal_of
from opledger.store.connection import require_supported_sqlite
from opledger.store.merkle import Frontier, leaf_hash


def reference_root(leaves):
    """RFC 6962, section 2.1, word for word."""
    if len(leaves) < 2:
        return sha256(b"\0" + leaves[0] if leaves else b"").digest()
    split = 1 << (len(leaves) - 1).bit_length() - 1
    return sha256(b"\1" + reference_root(leaves[:split]) + reference_root(leaves[split:])).digest()


def test_the_frontier_gives_the_root_of_every_size():
    leaves, frontier = [], Frontier()
    for size in range(100):
        assert frontier.head().root == reference_root(leaves)
        leaves.append(b"leaf %d" % size)
        frontier.extend([leaf_hash(leaves[-1])])


def test_the_root_covers_the_stored_bytes(ledger):
    for index in range(20):
        ledger.register(f"算子{index}").add_checkpoint("é", OpVersionDesc().new_input("x"))
    with closing(sqlite3.connect("ops.db")) as db:
        bodies = [body.encode() for (body,) in db.execute("SELECT body FROM events ORDER BY seq")]
    assert ledger.head() == ledger.verify()
    assert (ledger.head().size, ledger.head().root) == (60, reference_root(bodies))


def test_commits_are_durable(ledger):
    connection = journal_of(ledger).store.connection
    assert connection.value("PRAGMA journal_mode") == "wal"
    assert connection.value("PRAGMA synchronous") == 2


@pytest.mark.parametrize(
    "sql",
    [
        "UPDATE events SET body = '{}'",
        "UPDATE events SET seq = 7",
        "DELETE FROM events",
        "INSERT OR REPLACE INTO events VALUES (1, '{}')",
        "INSERT INTO events VALUES (1, '{}') ON CONFLICT DO UPDATE SET body = '{}'",
        "INSERT INTO events VALUES (3, '{}')",
        "INSERT INTO events VALUES (0, '{}')",
    ],
)
def test_the_database_itself_guards_the_log(ledger, sql):
    ledger.register("resize")
    with closing(sqlite3.connect("ops.db")) as db:
        with pytest.raises(sqlite3.IntegrityError, match="append-only"):
            db.execute(sql)
        db.commit()
    assert ledger.verify().size == 1


def run_sql(path, script):
    with closing(sqlite3.connect(path)) as db:
        db.executescript(script)


def foreign(path):
    run_sql(path, "CREATE TABLE events (x)")


def newer(path):
    Ledger.open(path, create=True).close()
    run_sql(path, "PRAGMA user_version = 99")


def cut_short(path):
    Ledger.open(path, create=True).close()
    path.write_bytes(path.read_bytes()[:5000])


def without_log(path):
    Ledger.open(path, create=True).close()
    run_sql(path, "DROP TABLE events")


@pytest.mark.parametrize("create", [False, True])
@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: path.write_text("notes " * 100), "not a SQLite database"),
        (lambda path: path.write_text("\n"), "not a SQLite database"),
        (foreign, "another program's"),
        (newer, "format 99, newer"),
        (cut_short, "damaged"),
        (without_log, "damaged"),
    ],
)
def test_a_bad_file_is_named_and_left_alone(make, cause, create):
    path = Path("bad.db")
    make(path)
    before = path.read_bytes()
    with pytest.raises(StorageError, match=cause):
        Ledger.open(path, create=create)
    assert path.read_bytes() == before


def test_opening_never_creates(tmp_path):
    with pytest.raises(StorageError, match="does not exist"):
        Ledger.open("typo.db")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["a b#c%41.db", "账本.db"])
def test_a_path_is_not_read_as_a_uri(name):
    Ledger.open(name, create=True).close()
    assert Path(name).stat().st_size > 0


def test_a_sqlite_that_is_too_old_is_named(monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 31, 1))
    monkeypatch.setattr(sqlite3, "sqlite_version", "3.31.1")
    require_supported_sqlite.cache_clear()
    for opening in (lambda: Ledger.open("new.db", create=True), Ledger.catalog):
        with pytest.raises(StorageError, match=r"needs SQLite 3\.33\.0 or later.*has 3\.31\.1"):
            opening()
    assert not Path("new.db").exists()
