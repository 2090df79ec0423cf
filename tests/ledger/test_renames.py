import json
from pathlib import Path

import jsonschema
import pytest

from opledger import (
    Change,
    Checkpoint,
    InvalidInput,
    Ledger,
    MigrationRefused,
    OpVersionDesc,
    Snapshot,
    VerificationFailed,
    WriteRefused,
    audit,
)
from opledger.compat import paddle
from tests.conftest import ROOT
from tests.ledger.samples import attr, signature

EPS = OpVersionDesc().new_attr("eps", "", 0.5)
TO_EPSILON = OpVersionDesc().rename_attr("eps", "epsilon", "Spelled out.")
TO_LAYER_NORM = OpVersionDesc().rename_op("norm", "layer_norm")

FILE = """
- op: layer_norm
  version:
  - {checkpoint: Add eps., action: [{add_attr: eps, default: 0.5}]}
  - {checkpoint: Spell it out., action: [{rename_attr: eps, to: epsilon, comment: Spelled out.}]}
  - {checkpoint: Say which norm., action: [{rename_op: norm, to: layer_norm}]}
"""


@pytest.fixture
def renamed(ledger):
    norm = ledger.register("norm").add_checkpoint("Add eps.", EPS)
    ledger.record_signature(signature("norm", attr("eps", "float64", 0.5)))
    ledger.release("local@1.0")
    norm.add_checkpoint("Spell it out.", TO_EPSILON)
    norm.add_checkpoint("Say which norm.", TO_LAYER_NORM)
    return ledger


def assert_restores(ledger):
    ledger.verify()
    audit.export(ledger, "log.jsonl")
    audit.restore("log.jsonl", "copy.db")
    with Ledger.open("copy.db") as copy:
        assert copy.at("local").snapshot() == ledger.at("local").snapshot()


def test_a_renamed_operator_keeps_its_history_and_signature(renamed):
    renamed.operator("layer_norm").add_checkpoint("Later.")
    renamed.release("local@2.0")
    for ref, version in (("local@#9", 3), ("local@2.0", 4)):
        state = renamed.at(ref)
        assert state.version_map() == {"layer_norm": version}
        assert state.operators() == ["layer_norm"]
        assert state.signature("layer_norm") == signature("layer_norm", attr("eps", "float64", 0.5))
        assert state.current_name("norm") == state.current_name("layer_norm") == "layer_norm"
        assert state.current_name("other") is None
        assert [state.name_at("layer_norm", v) for v in (0, 2, 3)] == ["norm", "norm", "layer_norm"]
    assert renamed.version_map("local@1.0") == {"norm": 1}
    assert renamed.at("local@1.0").current_name("layer_norm") is None
    assert_restores(renamed)


def test_renames_chain_within_one_batch_and_can_go_back(ledger):
    with ledger.batch():
        op = ledger.register("a")
        ledger.record_signature(signature("a"))
        for old, new in ("ab", "bc", "ca", "ad"):
            assert op.add_checkpoint("", OpVersionDesc().rename_op(old, new)).name == new
    state = ledger.at("local")
    assert (state.version_map(), state.operators()) == ({"d": 4}, ["d"])
    assert {state.current_name(name) for name in "abcd"} == {"d"}
    assert_restores(ledger)


def test_retracting_a_rename_brings_the_old_name_back(renamed):
    renamed.record_signature(signature("layer_norm"))
    renamed.retract(renamed.head().size, "Too soon.")
    assert renamed.at("local").signature("layer_norm").attr("eps")
    renamed.retract(renamed.last_checkpoint("layer_norm").seq, "Too soon.")
    state = renamed.at("local")
    assert (state.version_map(), state.operators()) == ({"norm": 2}, ["norm"])
    assert state.current_name("layer_norm") is None
    renamed.operator("norm").add_checkpoint("Later.")
    renamed.register("layer_norm")
    assert_restores(renamed)


def test_a_released_rename_cannot_be_retracted(renamed):
    renamed.release("local@2.0")
    with pytest.raises(WriteRefused, match=r"local@2\.0 holds it"):
        renamed.retract(renamed.last_checkpoint("layer_norm").seq, "Oops.")


@pytest.mark.parametrize(
    ("op", "changes", "cause"),
    [
        ("norm", (), "norm was renamed to layer_norm"),
        ("other", OpVersionDesc().rename_op("other", "norm"), "norm was renamed to layer_norm"),
        ("other", OpVersionDesc().rename_op("other", "layer_norm"), "already has"),
        ("other", OpVersionDesc().rename_op("layer_norm", "x"), "cannot rename layer_norm"),
        ("other", OpVersionDesc().rename_op("other", "other"), "renamed to itself"),
        ("other", OpVersionDesc().rename_op("other", "x").rename_op("x", "y"), "once"),
        ("layer_norm", OpVersionDesc().modify_attr("eps", "", 1.0), "was renamed to epsilon"),
        ("layer_norm", OpVersionDesc().rename_attr("x", "epsilon"), "epsilon already exists"),
        ("layer_norm", [Change("RenameAttr", "epsilon")], "to: Field required"),
        ("layer_norm", [Change("NewAttr", "x", to="y")], "not permitted"),
    ],
)
def test_a_rename_that_makes_no_sense_is_refused(renamed, op, changes, cause):
    head = renamed.head()
    with pytest.raises((WriteRefused, InvalidInput), match=cause), renamed.batch():
        renamed.operator(op, create=True).add_checkpoint("", changes)
    assert renamed.head() == head


def test_flags_and_an_operator_file_declare_the_same_history(cli, renamed):
    cli("init")
    cli("add", "norm", "--note", "Add eps.", "--new-attr", "eps=0.5")
    cli("add", "norm", "--note", "Spell it out.", "--rename-attr", "eps=epsilon")
    added = cli("add", "norm", "--note", "Say which norm.", "--rename-op", "layer_norm")
    assert added.stdout == "layer_norm is now at version 3 in local\n"
    assert cli("add", "layer_norm", "--note", "", "--rename-attr", "eps").exit_code == 2
    assert cli("add", "typo", "--note", "", "--rename-op", "x").exit_code == 2
    Path("ops.yaml").write_text(FILE)
    assert cli("import", "source", "ops.yaml", "--as", "file@1").exit_code == 0
    with Ledger.open("opledger.db") as ledger:
        assert ledger.history("layer_norm", "file") == renamed.history("layer_norm")
        assert all(
            map(
                Checkpoint.same_changes, ledger.history("layer_norm"), renamed.history("layer_norm")
            )
        )
        assert ledger.at("file").current_name("norm") == "layer_norm"
        assert_restores(ledger)
    for event in map(json.loads, Path("log.jsonl").read_text().splitlines()):
        schema = ROOT / "schemas" / "events" / f"{event['type']}.v1.json"
        jsonschema.validate(event, json.loads(schema.read_text()))


def test_an_import_shares_the_history_from_before_a_rename(renamed):
    history = renamed.history("layer_norm")
    imported = renamed.import_release("local@0.9", Snapshot({"layer_norm": history}))
    assert imported.appended == 1
    with pytest.raises(InvalidInput, match="from that version on the operator is named norm"):
        renamed.import_release("local@0.8", Snapshot({"norm": history}))


@pytest.mark.parametrize(
    ("old", "new"), [(b'"name":"norm"', b'"name":"other"'), (b'"RenameOp"', b'"RenameAttr"')]
)
def test_a_history_that_changes_its_name_without_saying_so_is_not_restored(renamed, old, new):
    audit.export(renamed, "log.jsonl")
    Path("log.jsonl").write_bytes(Path("log.jsonl").read_bytes().replace(old, new))
    with pytest.raises(VerificationFailed, match=r"does not continue|not an earlier history event"):
        audit.restore("log.jsonl", "copy.db")


def test_migrate_attrs_does_not_take_a_rename_for_another_change(renamed):
    assert renamed.migrate_attrs("layer_norm", {}, 0, 1) == {"eps": 0.5}
    assert renamed.migrate_attrs("layer_norm", {"epsilon": 1.0}, 2, 3) == {"epsilon": 1.0}
    assert renamed.migrate_attrs("layer_norm", {"eps": 1.0}, 1, 2) == {"epsilon": 1.0}
    with pytest.raises(MigrationRefused, match="eps becomes epsilon, which is set already"):
        renamed.migrate_attrs("layer_norm", {"eps": 1.0, "epsilon": 2.0}, 1, 2)


def test_paddles_checker_sees_a_rename_as_a_deletion_and_an_addition(renamed, monkeypatch):
    monkeypatch.setattr(paddle, "_chosen", None)
    monkeypatch.setattr(paddle.OpLastCheckpointChecker, "_instance", None)
    paddle.use("local", ledger=renamed)
    steps = paddle.get_op_version_map()["layer_norm"].checkpoints()
    updates = [[(int(u.type()), u.info().name()) for u in s.version_desc().infos()] for s in steps]
    assert updates == [[(2, "eps")], [(100, "eps"), (2, "epsilon")], []]


@pytest.mark.parametrize("op", ["norm", "layer_norm"])
def test_history_follows_an_operator_under_either_name(renamed, cli, op):
    renamed.record_signature(signature("layer_norm", attr("epsilon", "float32", 0.5)))
    renamed.release("local@2.0")
    timeline = renamed.timeline(op)
    assert (timeline.op, timeline.dropped, timeline.undeclared) == ("layer_norm", (), ())
    assert [entry.since for entry in timeline.checkpoints] == ["local@1.0", *["local@2.0"] * 2]
    assert [seen.change.name for seen in timeline.observed] == ["eps", "epsilon"]
    for command in ("history", "last", "show"):
        assert cli(command, op, "--ledger", "ops.db").stdout.startswith("layer_norm ")


def test_a_former_name_that_an_import_reuses_is_another_operator(renamed):
    history = renamed.history("layer_norm")
    other = Checkpoint(1, "", tuple(OpVersionDesc().new_input("Other")))
    for name in ("2.0", "3.0"):
        renamed.import_release(f"local@{name}", Snapshot({"layer_norm": history, "norm": [other]}))
    timeline = renamed.timeline("layer_norm")
    assert [entry.since for entry in timeline.checkpoints] == ["local@1.0", *["local@2.0"] * 2]
    assert timeline.dropped == ()


def test_blame_follows_an_attribute_but_not_one_that_took_its_old_name(renamed):
    op = renamed.operator("layer_norm")
    op.add_checkpoint("", OpVersionDesc().modify_attr("epsilon", "", 0.25))

    def blamed(name):
        return [entry.what for entry in renamed.blame("layer_norm", name)]

    expected = [
        "NewAttr eps: float64 = 0.5",
        "attribute eps is in the first known signature (float64 = 0.5)",
        "RenameAttr eps -> epsilon",
        "ModifyAttr epsilon: float64 = 0.25",
    ]
    assert blamed("eps") == blamed("epsilon") == expected
    op.add_checkpoint("", OpVersionDesc().new_attr("eps", "", True))
    assert blamed("epsilon") == expected
    assert blamed("eps") == [*expected, "NewAttr eps: bool = true"]


def test_declared_changes_use_todays_names(renamed):
    assert [str(change) for change in renamed.declared_changes("norm")] == [
        "NewAttr epsilon: float64 = 0.5"
    ]


def test_diff_compares_a_renamed_operator_with_its_former_self(renamed):
    found = renamed.diff("local@1.0", "local")
    (op,) = found.operators
    assert (op.op, op.history, op.old_version, op.new_version) == ("layer_norm", "extended", 1, 3)
    assert op.added_to == op.removed_from == found.registered == found.unregistered == ()


def test_the_report_has_one_row_for_a_renamed_operator(renamed):
    audit.export(renamed, "log.html", format="html")
    page = Path("log.html").read_text("utf-8")
    assert page.count('<details class="op">') == 1 and 'class="tag dropped"' not in page
