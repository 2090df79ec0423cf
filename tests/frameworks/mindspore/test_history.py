import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import datetime, timezone
from functools import partial
from pathlib import Path

import pytest

from opledger import Ledger
from opledger.domain.errors import InvalidInput, NotFound, OpledgerWarning, WriteRefused
from opledger.frameworks.mindspore import Groups, Strategy, StrategyHistory, load, save
from opledger.ledger import journal_of
from tests.frameworks.mindspore.support import mlp


@pytest.fixture
def history(ledger):
    return StrategyHistory(ledger)


def test_a_revision_has_the_files_hash_name_and_note(history, tmp_path):
    save(mlp(2, 4), "run.ckpt")
    revision, appended = history.record("gpt", tmp_path / "run.ckpt", note="First.")
    assert appended
    assert (revision.ref, revision.note, revision.file) == ("gpt@1", "First.", "run.ckpt")
    assert revision.sha256 == hashlib.sha256(Path("run.ckpt").read_bytes()).hexdigest()
    assert history.revisions() == [revision] == [history.revision("gpt")]


def test_recording_the_latest_again_appends_nothing(history, ledger):
    first, _ = history.record("gpt", mlp(2, 4))
    head = ledger.head()
    with pytest.warns(OpledgerWarning, match="the note was not kept"):
        assert history.record("gpt", mlp(2, 4), note="Again.") == (first, False)
    assert ledger.head() == head


def test_each_content_is_stored_once_and_compressed(history, ledger):
    big = Strategy({f"block{at}.weight": mlp(2, 4).layouts["layer0.up"] for at in range(500)})
    for name, strategy in (("a", big), ("a", replace(big, saves=2)), ("a", big), ("b", big)):
        history.record(name, strategy)
    stored = [event for event in ledger.events() if event.type == "StrategyContentStored"]
    assert (len(stored), ledger.head().size) == (2, 6)
    assert len(stored[0].zlib_base64) < stored[0].size / 10
    assert history.load("a@3") == history.load("b") == big


@pytest.mark.parametrize("content", [mlp(2, 4), mlp(2, 4, shapes=True), Groups({"g": [0]}, [0])])
def test_objects_are_recorded_in_a_form_that_holds_all_of_them(history, content):
    history.record("gpt", content)
    assert history.load("gpt") == content


def test_export_gives_back_bytes_that_we_would_encode_otherwise(history):
    save(mlp(2, 4), "run.ckpt")
    odd = b"\x78\x07" + Path("run.ckpt").read_bytes() + b"\x08\x05"
    Path("run.ckpt").write_bytes(odd)
    history.record("gpt", "run.ckpt")
    history.record("gpt", mlp(4, 2))
    history.export("gpt@1", "back.ckpt")
    assert Path("back.ckpt").read_bytes() == odd


def test_export_never_overwrites_the_ledger(history, ledger):
    history.record("gpt", mlp(2, 4))
    for path in ("ops.db", "ops.db-wal"):
        with pytest.raises(InvalidInput, match="ledger"):
            history.export("gpt", path)
    assert ledger.verify().size == 2


def test_numbers_stay_when_revisions_are_retracted(history, ledger):
    revisions = [history.record("gpt", mlp(n, 2)).revision for n in (1, 2, 3)]
    ledger.retract(revisions[0].seq, "Wrong run.")
    ledger.retract(revisions[2].seq, "Wrong run.")
    assert history.revision("gpt").number == 2
    with pytest.raises(NotFound, match="gpt@3 was retracted"):
        history.load("gpt@3")
    ledger.replay()
    assert history.record("gpt", mlp(3, 2)).revision.number == 4
    assert [each.number for each in history.revisions("gpt")] == [2, 4]
    assert history.load("gpt@2") == mlp(2, 2)


def test_content_cannot_be_retracted_from_under_a_revision(history, ledger):
    history.record("gpt", mlp(2, 4))
    with pytest.raises(WriteRefused, match="cannot be retracted"):
        ledger.retract(1, "Too big.")


def test_vanished_parameters_and_stages_are_warned_of(history):
    whole = mlp(2, 2, stages=2)
    history.record("gpt", whole)
    first = {name: layout for name, layout in whole.layouts.items() if name.startswith("0-")}
    with pytest.warns(OpledgerWarning) as caught:
        history.record("gpt", Strategy(first, whole.operators[:1]))
    assert [str(each.message) for each in caught][1:] == [
        "since gpt@1: 3 parameters vanished (layer1.bias, layer1.down, layer1.up)",
        "since gpt@1: pipeline stage 1 is missing",
    ]


def test_a_file_is_identified_by_its_bytes_or_its_meaning(history):
    history.record("gpt", mlp(2, 4))
    history.record("gpt", mlp(4, 2))
    history.record("groups", Groups({"g": [0]}))
    history.record("copy", replace(mlp(2, 4), saves=7))
    save(mlp(2, 4), "found.ckpt")
    matches = history.identify(load("found.ckpt"))
    assert [(each.revision.ref, each.exact) for each in matches] == [
        ("gpt@1", True),
        ("copy@1", False),
    ]
    assert history.identify(mlp(8, 1)) == []


@pytest.mark.parametrize("name", ["", "a@1", " a", "a\nb", "\udcff", "a" * 300])
def test_a_bad_name_records_nothing(history, ledger, name):
    with pytest.raises(InvalidInput, match="name"):
        history.record(name, mlp(2, 4))
    assert ledger.head().size == 0


@pytest.mark.parametrize(
    ("ref", "error", "cause"),
    [
        ("gtp", NotFound, "Did you mean gpt"),
        ("gpt@2", NotFound, "gpt@2 does not exist"),
        ("gpt@0", NotFound, "gpt@0 does not exist"),
        ("gpt@last", InvalidInput, "not a revision"),
    ],
)
def test_an_unknown_ref_is_explained(history, ref, error, cause):
    history.record("gpt", mlp(2, 4))
    with pytest.raises(error, match=cause):
        history.load(ref)


def test_revisions_in_one_batch_count_on(history, ledger):
    with ledger.batch():
        numbers = [history.record("gpt", mlp(n, 2)).revision.number for n in (1, 2, 2, 1)]
    assert (numbers, ledger.verify().size) == ([1, 2, 2, 3], 5)


def test_concurrent_writers_never_share_a_number(history, tmp_path):
    def record(data):
        with Ledger.open(tmp_path / "ops.db") as own:
            return StrategyHistory(own).record("gpt", mlp(data, 2)).revision.number

    with ThreadPoolExecutor(4) as pool:
        assert sorted(pool.map(record, range(1, 9))) == list(range(1, 9))


def test_a_date_names_the_latest_revision_by_then(history, ledger):
    for day, ways in ((1, 8), (3, 4), (3, 2), (5, 1)):
        journal_of(ledger).clock = partial(datetime, 2026, 3, day, 12, tzinfo=timezone.utc)
        history.record("gpt", mlp(8 // ways, ways))
    points = ("2026-03-02", "2026-03-03", "2026-03-03T11:00Z", "2027-01-01")
    assert [history.revision(f"gpt@{point}").number for point in points] == [1, 3, 1, 4]
    with pytest.raises(NotFound, match="first is from 2026-03-01"):
        history.load("gpt@2026-02-28")
    with pytest.raises(InvalidInput, match="not a date"):
        history.load("gpt@2026-13-01")
