"""A ledger of every released format opens whole. The files beside this one never change."""

import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from opledger import Ledger, StorageError, audit
from opledger.domain import codec
from opledger.projections import tables
from opledger.store import format

KEPT = sorted(path.parent for path in Path(__file__).parent.glob("*/ledger.db"))


@pytest.fixture(params=KEPT, ids=lambda folder: f"format {folder.name}")
def kept(request):
    shutil.copy(request.param / "ledger.db", "opledger.db")
    return request.param


def holds(actual, expected):
    """Whether the answer says all that it used to. It may have gained fields."""
    if isinstance(expected, dict):
        return all(key in actual and holds(actual[key], value) for key, value in expected.items())
    if isinstance(expected, list):
        return len(actual) == len(expected) and all(map(holds, actual, expected))
    return repr(actual) == repr(expected)


def changed_answers(cli, kept):
    answers = json.loads((kept / "answers.json").read_bytes())
    return [
        question
        for question, expected in answers.items()
        if not holds(cli(*question.split(), "--format", "json").json, expected)
    ]


def stored(sql="SELECT CAST(body AS BLOB) FROM events ORDER BY seq"):
    with closing(sqlite3.connect("opledger.db")) as db:
        return [value for (value,) in db.execute(sql)]


def exported(kept):
    return (kept / "export.jsonl").read_bytes().splitlines()


def test_the_present_format_is_kept_with_every_type_of_event():
    newest = Path(__file__).parent / str(format.current_format())
    assert {json.loads(line)["type"] for line in exported(newest)} == set(codec.EVENT_MODELS)


def test_it_gives_the_same_answers_and_export_and_takes_new_events(cli, kept):
    assert changed_answers(cli, kept) == []
    cli("export", "-o", "again.jsonl")
    assert Path("again.jsonl").read_bytes() == (kept / "export.jsonl").read_bytes()
    assert cli("add", "every_kind", "--note", "Later.").exit_code == 0
    assert cli("verify").exit_code == 0


def test_its_export_restores_to_the_same_answers(cli, kept):
    Path("opledger.db").unlink()
    assert cli("restore", kept / "export.jsonl").exit_code == 0
    assert changed_answers(cli, kept) == []


def add_column(db):
    db.table("events").add_column("shard", int)


def test_a_migration_runs_once_and_alters_no_event(cli, kept, monkeypatch):
    monkeypatch.setattr(format, "MIGRATIONS", [*format.MIGRATIONS, add_column])
    monkeypatch.setattr(tables, "VERSION", tables.VERSION + 1)
    assert changed_answers(cli, kept) == []
    assert stored("PRAGMA user_version") == [len(format.MIGRATIONS)]
    assert stored("SELECT count(shard) FROM events") == [0]
    assert stored() == exported(kept)
    assert set(stored("SELECT name FROM sqlite_master")) >= set(format.GUARDS)


def test_a_migration_that_fails_leaves_the_old_format(kept, monkeypatch):
    schema, version = stored("SELECT sql FROM sqlite_master"), stored("PRAGMA user_version")
    monkeypatch.setattr(format, "MIGRATIONS", [*format.MIGRATIONS, add_column, add_column])
    with pytest.raises(StorageError, match="duplicate column"):
        Ledger.open("opledger.db")
    assert stored("SELECT sql FROM sqlite_master") == schema
    assert stored("PRAGMA user_version") == version


def test_an_old_event_is_upcast_on_reading_and_never_rewritten(kept, monkeypatch):
    steps = codec.UPCASTERS["CheckpointAdded"]
    upcast = [*steps, lambda fields: {**fields, "note": f"upcast {fields['note']}"}]
    monkeypatch.setitem(codec.UPCASTERS, "CheckpointAdded", upcast)
    monkeypatch.setattr(tables, "VERSION", tables.VERSION + 1)
    with Ledger.open("opledger.db") as ledger:
        ledger.operator("every_kind").add_checkpoint("New.")
        notes = [step.note for step in ledger.history("every_kind")]
        assert notes == ["upcast All ten kinds.", "New."]
        assert "every_kind" in [match.op for match in ledger.search("upcast")]
        audit.export(ledger, "mixed.jsonl")
        head = ledger.verify()
    assert stored()[:-1] == exported(kept)
    assert json.loads(stored()[-1])["v"] == len(upcast) + 1
    assert audit.verify("mixed.jsonl").root == head.root
