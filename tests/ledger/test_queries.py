from dataclasses import replace
from pathlib import Path

import pytest

from opledger import (
    EventFilter,
    InvalidInput,
    Ledger,
    NotFound,
    OpledgerWarning,
    OpVersionDesc,
    audit,
)
from opledger.domain.compare import compare
from tests.ledger.samples import CEIL, RELEASES, load, snapshot


def test_paddles_operator_is_named_as_such_and_never_migrated_for_ones_own(ledger):
    ledger.register("resize")
    with pytest.warns(OpledgerWarning, match="no operator conv2d in local, so this is paddle's"):
        assert ledger.history("conv2d")
    with pytest.raises(NotFound, match=r"no operator conv2d in local\npaddle@.* has it"):
        ledger.migrate_attrs("conv2d", {}, 0, 1)
    assert ledger.migrate_attrs("roi_align", {}, 0, 3, registry="paddle") == {"aligned": False}


@pytest.mark.filterwarnings("ignore::opledger.OpledgerWarning")
def test_paddle_does_not_answer_for_an_operator_that_was_once_ones_own(ledger):
    ledger.register("roi_align")
    ledger.retract(1, "Oops.")
    ledger.register("relu").add_checkpoint("Ours.", OpVersionDesc().rename_op("relu", "ramp"))
    ledger.import_release("acme@1", snapshot({"conv2d": []}))
    ledger.import_release("acme@2", snapshot())
    assert ledger.last_checkpoint("relu").note == "Ours."
    for op in ("roi_align", "conv2d"):
        with pytest.raises(NotFound, match=f"no operator {op} in local or acme"):
            ledger.history(op)


def test_a_teams_registry_comes_before_any_imported_framework(ledger):
    ledger.import_release("onnx@99", snapshot({"Add": []}))
    ledger.register("Add", registry="zeta")
    assert ledger.at(op="Add").registry == "zeta"


def test_last_checkpoints_lists_each_operator_that_has_one(ledger):
    assert ledger.last_checkpoints() == {}
    load(ledger, ["acme@1.10"]).register("plain", registry="acme")
    notes = {op: last.note for op, last in ledger.last_checkpoints().items()}
    assert notes == {"crop": "Take a box.", "pool": "Add ceil."}
    assert list(ledger.last_checkpoints(kind="NewInput")) == ["crop"]
    assert list(ledger.last_checkpoints(name="ceil")) == ["pool"]


@pytest.mark.parametrize(
    "only",
    [EventFilter(), EventFilter(op="pool"), EventFilter(op="none"), EventFilter(types="NewInput")],
)
@pytest.mark.parametrize("span", [{}, {"first": 4, "last": 15}, {"first": 99}, {"last": 99}])
def test_a_limit_keeps_the_newest_matches(ledger, only, span):
    only = replace(only, **span)
    every = list(load(ledger).events(only))
    for limit in range(len(every) + 3):
        assert list(ledger.events(only, limit=limit)) == every[max(0, len(every) - limit) :]


def test_a_diff_is_that_of_the_whole_states(ledger, catalog):
    load(ledger).register("more", registry="acme").add_checkpoint("", CEIL)
    refs = [*RELEASES, "acme"]
    pairs = [(old, new) for old in refs for new in refs]
    pairs += [("paddle@2.6.2", "paddle@3.0.0"), ("onnx@12", "onnx@13"), ("acme", "onnx@7")]
    for old, new in pairs:
        assert ledger.diff(old, new) == compare(
            ledger.at(old).snapshot(), ledger.at(new).snapshot()
        )


def test_a_memory_ledger_is_private_and_leaves_no_file(tmp_path):
    with Ledger.open(":memory:") as one, Ledger.open(":memory:", create=True) as other:
        one.register("pool").add_checkpoint("", CEIL)
        assert (one.version_map(), other.version_map()) == ({"pool": 1}, {})
        assert one.verify().size == one.replay() == 3
        assert list(tmp_path.iterdir()) == []
        audit.backup(one, "kept.db")
    with Ledger.open("kept.db") as kept:
        assert kept.version_map() == {"pool": 1}


def test_a_memory_ledger_is_refused_where_its_writes_would_be_lost(cli, ledger, monkeypatch):
    ledger.register("pool")
    audit.export(ledger, "log.jsonl")
    for command in ("init", "add x --note y", "restore log.jsonl"):
        result = cli(*command.split(), "--ledger", ":memory:")
        assert (result.exit_code, "would be lost" in result.stderr) == (2, True)
    monkeypatch.setenv("OPLEDGER_LEDGER", ":memory:")
    with pytest.raises(InvalidInput, match="would be lost"):
        Ledger.default()
    assert not Path(":memory:").exists()


def test_a_file_named_memory_can_still_be_opened():
    with Ledger.open("./:memory:", create=True) as file:
        file.register("pool")
    with pytest.warns(OpledgerWarning, match=r"open it as \./:memory:"):
        Ledger.open(":memory:").close()
    with Ledger.open(Path(":memory:")) as file:
        assert file.head().size == 1


def test_last_checkpoint_follows_every_write_between_two_questions():
    with Ledger.open("ops.db", create=True) as reader, Ledger.open("ops.db") as other:
        other.register("pad").add_checkpoint("First.")
        for number, writer in enumerate([other, reader, reader, other]):
            assert reader.last_checkpoint("pad") == reader.last_checkpoint("pad")
            writer.operator("pad").add_checkpoint(f"Note {number}.")
            assert reader.last_checkpoint("pad").note == f"Note {number}."
        with pytest.raises(ZeroDivisionError), reader.batch():
            reader.operator("pad").add_checkpoint("Taken back.")
            assert reader.last_checkpoint("pad").note == "Taken back."
            raise ZeroDivisionError
        assert reader.last_checkpoint("pad").note == "Note 3."
        other.retract(other.last_checkpoint("pad").seq, "A mistake.")
        assert reader.last_checkpoint("pad").note == "Note 2."
