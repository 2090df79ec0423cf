"""Whatever a derived table holds, a write or an answer is either right or refused."""

import shutil
import sqlite3
from contextlib import closing, suppress
from datetime import datetime, timezone

import pytest

from opledger import Ledger, OpledgerError, OpledgerWarning, OpVersionDesc, StorageError, audit
from opledger.ledger import journal_of
from opledger.projections import checksums, tables
from opledger.store import tree
from opledger.store.errors import Damaged
from tests.audit.samples import bodies_of, fill, tamper
from tests.ledger.samples import attr, signature
from tests.store.test_sqlite import run_sql

DERIVED = (*tables.TABLES, "projection", *tree.TABLES)

WRITES = (
    lambda ledger: ledger.operator("resize", create=True).add_checkpoint("Next."),
    lambda ledger: ledger.operator("resize").add_checkpoint("", OpVersionDesc().new_input("Size")),
    lambda ledger: ledger.operator("new", create=True).add_checkpoint("Next."),
    lambda ledger: ledger.operator("pool", registry="acme").add_checkpoint("Next."),
    lambda ledger: ledger.register("old"),
    lambda ledger: ledger.register("bare"),
    lambda ledger: ledger.record_signature(signature("resize", attr("align", "bool", True))),
    lambda ledger: ledger.release("local@1.0"),
    lambda ledger: ledger.release("local@2.0"),
    lambda ledger: ledger.release("acme@9"),
    *(lambda ledger, seq=seq: ledger.retract(seq, "Wrong.") for seq in (2, 7, 8, 13)),
)
QUESTIONS = (
    lambda ledger: ledger.last_checkpoint("resize"),
    lambda ledger: ledger.history("new"),
    lambda ledger: ledger.version_map("local"),
    lambda ledger: ledger.version_map("local@#9"),
    lambda ledger: ledger.version_map("local@2026-03-01"),
    lambda ledger: ledger.releases("acme"),
    lambda ledger: ledger.at("local").snapshot(),
    lambda ledger: ledger.at("acme").snapshot(),
    lambda ledger: ledger.rules("acme"),
)


class Undo(Exception):
    pass


def set_day(ledger, day):
    journal_of(ledger).clock = lambda: datetime(2026, 3, day, tzinfo=timezone.utc)


def appended_by(write, ledger):
    size = ledger.head().size
    with suppress(Undo), ledger.batch():
        write(ledger)
        appended = bodies_of(ledger)[size:], ledger.head()
        raise Undo
    return appended


def outcome(action, *arguments):
    try:
        return action(*arguments)
    except Damaged:
        return Damaged
    except OpledgerError as refusal:
        return refusal.message


def outcomes(sql):
    shutil.copy("sound.db", "ops.db")
    run_sql("ops.db", sql)
    with Ledger.open("ops.db", actor="ann") as ledger:
        set_day(ledger, 3)
        return [
            *(outcome(appended_by, write, ledger) for write in WRITES),
            *(outcome(ask, ledger) for ask in QUESTIONS),
        ]


@pytest.fixture
def sound():
    """Makes sound.db, and earlier.db as it was a few commits before."""
    with Ledger.open("built.db", create=True) as ledger:
        set_day(ledger, 1)
        fill(ledger).register("old").add_checkpoint("First.")
        audit.backup(ledger, "earlier.db")
        set_day(ledger, 2)
        ledger.operator("old").add_checkpoint("Renamed.", OpVersionDesc().rename_op("old", "new"))
        ledger.operator("new").add_checkpoint("After.")
        ledger.register("bare")
        audit.backup(ledger, "sound.db")


def as_it_was(table):
    return f"DELETE FROM {table}; INSERT INTO {table} SELECT * FROM earlier.{table};"


def damage_to(table):
    """SQL that loses, alters and adds each row, empties the table, and takes it back in time."""
    yield f"DELETE FROM {table}"
    yield f"ATTACH 'earlier.db' AS earlier; {as_it_was(table)}"
    with closing(sqlite3.connect("sound.db")) as db:
        columns = [name for _, name, *_ in db.execute(f"PRAGMA table_info({table})")]
        rows = db.execute(f"SELECT {', '.join(f'quote({c})' for c in columns)} FROM {table}")
        for number, row in enumerate(rows):
            where = " AND ".join(f"{c} IS {value}" for c, value in zip(columns, row, strict=True))
            column = columns[number % len(columns)]
            other = f"iif(typeof({column}) = 'integer', {column} + 1, 'x')"
            changed = ", ".join(other if name == column else name for name in columns)
            yield f"DELETE FROM {table} WHERE {where}"
            yield f"UPDATE OR IGNORE {table} SET {column} = {other} WHERE {where}"
            yield f"INSERT OR IGNORE INTO {table} SELECT {changed} FROM {table} WHERE {where}"


@pytest.mark.parametrize("table", DERIVED)
def test_no_state_of_a_table_gives_a_wrong_append_or_answer(sound, table, monkeypatch):
    monkeypatch.setattr(checksums, "_ROWS_PER_CHECK", 0.01)  # as in a long log: group by group
    right, noticed = outcomes(""), 0
    assert Damaged not in right
    for sql in damage_to(table):
        found = outcomes(sql)
        noticed += Damaged in found
        for got, expected in zip(found, right, strict=True):
            assert got in (expected, Damaged), sql
    assert noticed or table == "projection"  # which brings about a rebuild


def test_projections_that_all_went_back_in_time_answer_nothing(sound):
    sql = f"ATTACH 'earlier.db' AS earlier; {''.join(map(as_it_was, tables.TABLES))}"
    assert set(outcomes(sql)) == {Damaged}


def test_a_table_whose_columns_changed_is_rebuilt_on_opening(sound):
    sql = "ALTER TABLE commits RENAME TO x; CREATE TABLE commits AS SELECT NULL last, time FROM x"
    assert outcomes(sql) == outcomes("")


def test_an_open_ledger_notices_damage_and_writes_again_after_a_replay(ledger):
    ledger.register("op").add_checkpoint("One.").add_checkpoint("Two.")
    assert ledger.last_checkpoint("op").note == "Two."
    run_sql("ops.db", "DELETE FROM heads WHERE seq = 3")
    with pytest.raises(StorageError, match=r"(?s)table heads.*opledger replay"):
        ledger.last_checkpoint("op")
    with suppress(Damaged):
        ledger.register("other")  # a later commit must not hide the damage
    with pytest.raises(StorageError, match="table heads"):
        ledger.operator("op").add_checkpoint("Forked.")
    ledger.replay()
    ledger.operator("op").add_checkpoint("Three.")
    assert [step.note for step in ledger.history("op")] == ["One.", "Two.", "Three."]
    ledger.verify()


@pytest.mark.parametrize(
    "sql", ["DELETE FROM checkpoints WHERE seq = 2", "UPDATE checkpoints SET parent = 'x'"]
)
def test_damage_in_the_middle_of_a_query_is_noticed(ledger, sql):
    ledger.register("op").add_checkpoint("One.").add_checkpoint("Two.")
    state = ledger.at("local")
    assert len(state.history("op")) == 2
    run_sql("ops.db", sql)
    with pytest.raises(StorageError, match="table checkpoints"):
        state.history("op")


@pytest.mark.parametrize("name", ["retractions", "sqlite_autoindex_retractions_1", "checkpoints"])
def test_a_page_that_only_some_look_ups_read_is_checked_too(name):
    """A table that differs from its index, and an inner page that misleads a search."""
    with Ledger.open("built.db", create=True) as ledger, ledger.batch():
        for number in range(600):
            ledger.register(f"op{number}").add_checkpoint("First.")
        ledger.retract(2, "Wrong.")
    with closing(sqlite3.connect("built.db")) as db:
        db.execute("VACUUM INTO 'ops.db'")
    with closing(sqlite3.connect("ops.db")) as db:
        (page,) = db.execute("SELECT rootpage FROM sqlite_master WHERE name = ?", [name]).fetchone()
    with open("ops.db", "r+b") as file:
        file.seek(page * 4096 - 1)  # the end of the first cell: a row's number
        file.write(b"\x04" if name != "checkpoints" else b"\0")
    with Ledger.open("ops.db") as ledger, pytest.raises(Damaged):
        journal_of(ledger).index.retractions(1201)
        ledger.version_map()


def test_projections_built_from_an_altered_event_answer_nothing(ledger):
    ledger.register("op").add_checkpoint("One.").add_checkpoint("Two.")
    move = """UPDATE events SET body = replace(body, ':"{}"', ':"{}"') WHERE seq = 3"""
    tamper("ops.db", move.format("op", "oq"))
    with pytest.warns(OpledgerWarning, match="event 3"):
        ledger.replay()
    with pytest.raises(StorageError, match="event 3"):
        ledger.last_checkpoint("op")
    tamper("ops.db", move.format("oq", "op"))
    with pytest.raises(OpledgerError, match="opledger replay"):
        ledger.verify()
    ledger.replay()
    assert ledger.last_checkpoint("op").note == "Two."


def test_a_first_write_checks_no_more_rows_in_a_longer_log(monkeypatch):
    counts = []
    for size in (320, 3200):
        with Ledger.open(f"{size}.db", create=True) as ledger, ledger.batch():
            for number in range(size):
                ledger.register(f"op{number}").add_checkpoint("A note.")
        with Ledger.open(f"{size}.db") as ledger, monkeypatch.context() as patched:
            seen, crc = [], checksums.crc32
            patched.setattr(checksums, "crc32", lambda row, s=seen, c=crc: s.append(row) or c(row))
            ledger.operator("op7").add_checkpoint("Next.")
            ledger.register("new")
            ledger.last_checkpoint("op100")
            counts.append(len(seen))
    assert 0 < counts[0] == counts[1] < 100
