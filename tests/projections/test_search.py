"""The text index lags behind the log, and no answer depends on how far."""

import random
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from opledger import Ledger, OpVersionDesc, StorageError, VerificationFailed, audit
from opledger.ledger import journal_of
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import Resolver
from opledger.projections import search
from opledger.store.sqlite import SqliteStore
from tests.ledger.samples import attr, signature
from tests.store.test_sqlite import run_sql

WORDS = ["align", "aligned", "Corner", "straße", "对齐", "x2"]
QUERIES = ["align", "aligned corner", "STRASSE", "对齐 op", "op1 corner", "orner"]


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr(search, "_BLOCK", 8)
    monkeypatch.setattr(search, "_MAX_BEHIND", 4)


def grow(ledger, steps, seed=0):
    chance = random.Random(seed)
    with ledger.batch():
        for _ in range(steps):
            op, (note, remark, name) = f"op{chance.randrange(3)}", chance.choices(WORDS, k=3)
            changes = OpVersionDesc().bugfix_with_behavior_changed(remark)
            ledger.operator(op, create=True).add_checkpoint(note, changes)
            ledger.record_signature(signature(op, attr(name, "bool")))
    return ledger


def answers(ledger):
    return [ledger.search(query, "local") for query in QUERIES]


def unindexed_answers(ledger):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("opledger.ledger.search.candidates", lambda *args: [])
        return answers(ledger)


def extent(ledger):
    return search.extent(journal_of(ledger).store)


def test_a_search_extends_the_index_and_finds_what_reading_everything_finds(ledger):
    for seed in range(20):
        before = extent(ledger)
        assert extent(grow(ledger, 1 + seed % 6, seed)) == before
        assert answers(ledger) == unindexed_answers(ledger)
        assert ledger.head().size - extent(ledger) <= 4
    assert all(answers(ledger)[:-1])
    ledger.verify()


def test_a_search_inside_a_batch_leaves_nothing_of_it_in_the_index(ledger):
    with pytest.raises(KeyError), ledger.batch():
        assert answers(grow(ledger, 9)) == unindexed_answers(ledger)
        raise KeyError
    assert answers(grow(ledger, 9, seed=1)) == unindexed_answers(ledger)
    ledger.verify()


def test_a_search_does_not_wait_for_a_writer(ledger, monkeypatch):
    monkeypatch.setenv("OPLEDGER_TIMEOUT", "3600")
    expected = unindexed_answers(grow(ledger, 9))
    with Ledger.open("ops.db") as reader:
        with ledger.batch():
            assert answers(reader) == expected
        with closing(sqlite3.connect("ops.db")) as other_program:
            other_program.execute("BEGIN IMMEDIATE")
            assert answers(reader) == expected
        assert extent(reader) == 0
        assert journal_of(reader).store.connection.value("PRAGMA busy_timeout") == 3_600_000


def test_a_read_only_ledger_searches_beyond_its_index(ledger):
    answers(grow(ledger, 5))
    expected = unindexed_answers(grow(ledger, 9, seed=1))
    with Ledger(Resolver(Journal(SqliteStore.open("ops.db", read_only=True)))) as reader:
        assert answers(reader) == expected
        assert 0 < extent(reader) < ledger.head().size


def test_a_search_changes_no_byte_of_a_backup(ledger):
    audit.backup(grow(ledger, 9), "copy.db")
    before = Path("copy.db").read_bytes()
    with Ledger.open("copy.db") as copy:
        assert answers(copy) == answers(ledger)
    assert Path("copy.db").read_bytes() == before


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM search_words WHERE word = 'align'",
        "UPDATE search_words SET offsets = 'odd'",
        "UPDATE projection SET indexed = indexed - 8",
        "UPDATE projection SET indexed = 'x'",
    ],
)
def test_verify_finds_damage_to_the_index_and_replay_mends_it(ledger, sql):
    expected = answers(grow(ledger, 9))
    run_sql("ops.db", sql)
    with pytest.raises(VerificationFailed, match="search_words"):
        ledger.verify()
    ledger.replay()
    assert answers(ledger) == expected


def test_an_altered_event_is_not_indexed(ledger):
    grow(ledger, 9)
    run_sql("ops.db", "DROP TRIGGER events_no_update; UPDATE events SET body = body || ' '")
    with pytest.raises(StorageError, match="event 1 does not match"):
        ledger.search("nowhere")
    assert extent(ledger) == 0
