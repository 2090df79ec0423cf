import pytest

from opledger import Ledger, OpVersionDesc, VerificationFailed
from opledger.projections import tables
from tests.ledger.samples import load
from tests.store.test_sqlite import run_sql


@pytest.fixture
def filled(ledger):
    load(ledger).register("op").add_checkpoint("Sharper.", OpVersionDesc().new_input("x"))
    return ledger


def answers(ledger):
    return ledger.head(), ledger.version_map(), ledger.search("sharper"), ledger.releases("acme")


@pytest.mark.parametrize(
    "sql",
    [
        *(f"DROP TABLE {table}" for table in tables.TABLES),
        "DROP TABLE search_words",
        "DROP TABLE tree_head",
        "DELETE FROM heads; UPDATE projection SET version = 0",
    ],
)
@pytest.mark.filterwarnings("ignore:.*lost its Merkle tree")
def test_what_is_missing_or_outdated_is_rebuilt_on_opening(filled, sql):
    before = answers(filled)
    filled.close()
    run_sql("ops.db", sql)
    with Ledger.open("ops.db") as reopened:
        assert answers(reopened) == before
        reopened.verify()


@pytest.mark.parametrize(
    ("sql", "table"),
    [
        ("UPDATE checkpoints SET version = 9", "checkpoints"),
        ("DELETE FROM heads", "heads"),
        ("INSERT INTO retractions VALUES (1, 1)", "retractions"),
        ("INSERT INTO search_words VALUES (0, 'sharper', x'0000')", "search_words"),
    ],
)
def test_check_reports_without_writing_and_replay_mends(filled, sql, table):
    before = answers(filled)
    run_sql("ops.db", sql)
    for _ in range(2):
        with pytest.raises(VerificationFailed, match=f"table {table}"):
            filled.replay(check=True)
    filled.replay()
    filled.replay(check=True)
    assert answers(filled) == before


def test_an_interrupted_replay_leaves_the_old_projections(filled):
    before = answers(filled)

    def interrupt(done):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        filled.replay(progress=interrupt)
    assert answers(filled) == before


def test_replay_does_not_launder_an_edited_event(filled):
    run_sql(
        "ops.db",
        "DROP TRIGGER events_no_update; UPDATE events SET body = replace(body, 'Sharper', 'Dull')",
    )
    filled.replay()
    with pytest.raises(VerificationFailed):
        filled.verify()
