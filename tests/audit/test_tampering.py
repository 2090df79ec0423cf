import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from opledger import Ledger
from tests.audit.samples import tamper

EDIT = "UPDATE events SET body = replace(body, 'ann', 'eve') WHERE seq = {}"
SWAP = (
    "UPDATE events SET seq = -seq WHERE seq IN (20, 21);"
    "UPDATE events SET seq = 41 + seq WHERE seq < 0"
)


def test_verify_prints_the_size_and_root(sample, cli):
    result = cli("verify", "--format", "json")
    assert result.json.items() >= sample.head().as_json().items()
    assert (result.exit_code, result.stderr) == (0, "")


@pytest.mark.parametrize(
    ("script", "fault"),
    [
        (EDIT.format(1), "event 1 was altered"),
        (EDIT.format(17), "event 17 was altered"),
        (EDIT.format(35), "event 35 was altered"),
        ("UPDATE events SET body = 'x' WHERE seq IN (9, 30)", "event 9 was altered"),
        ("UPDATE events SET body = x'ff00' WHERE seq = 9", "event 9 was altered"),
        ("DELETE FROM events WHERE seq = 1", "event 1 is missing"),
        ("DELETE FROM events WHERE seq = 18", "event 18 is missing"),
        (SWAP, "event 20 was altered"),
        ("DELETE FROM events WHERE seq > 32", "event 33 is missing"),
        ("DELETE FROM events", "event 1 is missing"),
        ("INSERT INTO events SELECT 0, body FROM events WHERE seq = 1", "event 0 was inserted"),
        ("INSERT INTO events SELECT max(seq) + 1, body FROM events", "behind the ledger's back"),
        ("UPDATE tree_nodes SET hash = zeroblob(32) WHERE level = 5", "stored tree was altered"),
        ("UPDATE tree_head SET frontier = 'x'", "head of its Merkle tree"),
        (
            "ALTER TABLE events RENAME TO old; CREATE TABLE events AS"
            " SELECT seq, iif(seq = 4, NULL, body) AS body FROM old",
            "event 4 was altered",
        ),
        ("UPDATE checkpoints SET version = 7", "table checkpoints"),
        ("UPDATE heads SET target = 1 WHERE target = 2", "table heads"),
        ("UPDATE releases SET name = '9' WHERE name = '2.0'", "table releases"),
        ("UPDATE commits SET time = '2001'", "table commits"),
        ("DELETE FROM retractions", "table retractions"),
        ("DELETE FROM records", "table records"),
        ("INSERT INTO search_words VALUES (0, 'planted', x'0000')", "table search"),
    ],
)
def test_tampering_is_caught_and_named(sample, cli, script, fault):
    tamper("opledger.db", script)
    result = cli("verify")
    assert (result.exit_code, result.stdout) == (1, "")
    assert fault in result.stderr


def test_replay_repairs_projections_and_triggers_but_hides_no_edit(sample, cli):
    tamper("opledger.db", "DELETE FROM heads")
    cli("replay")
    assert (cli("verify").exit_code, cli("verify").stderr) == (0, "")
    tamper("opledger.db", EDIT.format(3))
    cli("replay")
    assert "event 3 was altered" in cli("verify").stderr


def test_missing_triggers_are_reported(sample, cli):
    tamper("opledger.db", "")
    result = cli("verify")
    assert result.exit_code == 0 and "removed the triggers" in result.stderr


def test_an_edit_hidden_by_dropping_the_tree_is_warned_of_and_fails_the_seal(sealed, cli):
    tamper("opledger.db", EDIT.format(3) + "; DROP TABLE tree_head")
    result = cli("verify", *sealed)
    assert result.exit_code == 1 and "had lost its Merkle tree" in result.stderr


def test_a_cut_inside_a_commit_is_caught_whatever_was_rebuilt(sample, cli):
    tamper(
        "opledger.db", "DELETE FROM events WHERE seq > 3; DROP TABLE tree_head; DROP TABLE heads"
    )
    result = cli("verify")
    assert result.exit_code == 1 and "event 4 is missing" in result.stderr


def test_nothing_vouches_for_an_altered_ledger(sample, cli):
    tamper("opledger.db", EDIT.format(3))
    assert "does not match" in cli("export").stderr
    for command in (["prove", 3, "-o"], ["export", "--format", "html", "-o"], ["backup"]):
        assert cli(*command, "out").exit_code != 0
        assert not Path("out").exists()


def test_any_page_of_the_file_can_be_ruined_without_a_traceback_or_a_false_pass(sample, cli):
    head = sample.head()
    with closing(sqlite3.connect("opledger.db")) as db:
        db.execute("VACUUM INTO 'whole.db'")
    whole, caught = Path("whole.db").read_bytes(), 0
    for start in range(0, len(whole), 4096):
        path = Path(f"{start}.db")
        path.write_bytes(whole[:start] + b"\xa5" * 4096 + whole[start + 4096 :])
        if cli("verify", "--ledger", path).exit_code:
            caught += 1
        else:
            with Ledger.open(path) as ledger:
                assert ledger.head() == head and len(list(ledger.events())) == head.size
                ledger.retract(ledger.last_checkpoint("resize").seq, "It can still be written to.")
    assert caught > 10
