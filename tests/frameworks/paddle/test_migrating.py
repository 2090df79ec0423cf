import hashlib
import json
import os
import shutil
from pathlib import Path

import pytest

from opledger import (
    InvalidInput,
    MigrationRefused,
    OpledgerWarning,
    Rule,
    StorageError,
    check,
    migrate,
)
from opledger.analysis import migrating, staging
from opledger.frameworks.paddle.formats.reader import read_program
from tests.frameworks.paddle import builders
from tests.frameworks.paddle.builders import EXAMPLE, desc, desc_op, leaky, pir, pir_op, unary

OLD = "paddle@3.0.0"


def tree(folder):
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in files}


def attrs_of(op, file="out/inference.json"):
    return next(node for node in read_program(Path(file)).nodes() if node.op == op).attrs


@pytest.fixture
def rec():
    return Path(shutil.copytree(EXAMPLE, "rec"))


def test_the_result_is_stamped_and_everything_else_is_copied(rec):
    (rec / "extra").mkdir()
    (rec / "extra" / "notes é.txt").write_bytes(b"\xff")
    before = tree(rec)
    done = migrate(rec, target=OLD, output="deep/out")
    after = tree("deep/out")
    assert tree(rec) == before
    assert {name for name in after if after[name] != before.get(name)} == {
        "inference.json", "opledger-receipt.json",
    }  # fmt: skip
    assert json.loads(after["inference.json"])["base_code"]["version"] == 1
    assert attrs_of("pool2d", "deep/out/inference.json")["strides"] == ("int32[]", (2, 2))
    assert check("deep/out", OLD).verdict == "ok"

    receipt = json.loads(after["opledger-receipt.json"])
    for key, files in (("inputs", before), ("outputs", after)):
        assert {file["name"]: file["sha256"] for file in receipt[key]} == {
            name: hashlib.sha256(files[name]).hexdigest() for name in before
        }
    assert receipt["rewrites"] == [rewrite.model_dump() for rewrite in done.rewrites]
    assert (receipt["ledger"], receipt["verification"]) == (None, None)


def test_a_ledger_of_ones_own_gets_the_receipt_as_an_event(ledger):
    ledger.register("op")
    head = ledger.head()
    done = migrate(EXAMPLE, OLD, "out", ledger=ledger)
    event = list(ledger.events())[-1]
    assert (event.type, event.receipt) == ("MigrationRecorded", done.receipt)
    assert done.receipt.ledger.root == head.root.hex()
    assert done.receipt.catalog.root == ledger.catalog_head().root.hex()
    ledger.verify()


def test_a_model_that_needs_nothing_comes_out_unchanged():
    model = pir(leaky(tag="f32"), version=1)
    assert migrate(model, "paddle@3.3.1", "out").rewrites == ()
    assert tree(model).items() <= tree("out").items()


def test_a_dry_run_writes_nothing(tmp_path, ledger):
    done = migrate(EXAMPLE, OLD, "out", dry_run=True, ledger=ledger)
    assert str(done.rewrites[1]) == "pool2d (3 nodes): retype strides from int64[] to int32[]"
    assert not Path("out").exists() and ledger.head().size == 0


def test_an_existing_output_needs_force(rec):
    Path("out").mkdir()
    Path("out/stale.pdmodel").write_text("old")
    with pytest.raises(InvalidInput, match="already exists"):
        migrate(rec, OLD, "out")
    migrate(rec, OLD, "out", force=True)
    assert "stale.pdmodel" not in tree("out") and sorted(os.listdir()) == ["out", "rec"]


@pytest.mark.parametrize("output", ["rec", "rec/sub", ".", "rec/inference.json", "rec/../rec"])
def test_not_even_force_touches_the_input(rec, output, tmp_path):
    before = tree(tmp_path)
    with pytest.raises(InvalidInput, match="overlaps the input"):
        migrate(rec, OLD, output, force=True)
    assert tree(tmp_path) == before


@pytest.mark.parametrize(
    ("output", "files"),
    [
        ("projects", ["projects/thesis/draft.tex"]),
        ("photos", ["photos/a.jpg", "photos/b.jpg"]),
        ("site", ["site/README.md"]),
        ("old", ["old/inference.pdmodel", "old/train.py"]),
        ("notes.txt", ["notes.txt"]),
        ("package.json", ["package.json"]),
        ("new.json", ["README.md"]),
    ],
)
def test_force_deletes_only_a_model(rec, output, files, tmp_path):
    for file in map(Path, ["rec/README.md", *files]):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f'["{file}"]')
    before = tree(tmp_path)
    with pytest.raises(InvalidInput, match=f"more than a model: .*{Path(files[-1]).suffix}"):
        migrate(rec, OLD, output, force=True)
    assert tree(tmp_path) == before


@pytest.mark.parametrize("output", ["out", "new.json"])
def test_force_replaces_whatever_an_earlier_migration_wrote(rec, output):
    (rec / "labels.txt").write_text("old")
    migrate(rec, "paddle@3.1.0", output)
    (rec / "labels.txt").write_text("new")
    done = migrate(rec, OLD, output, force=True)
    assert done.receipt_path.with_name("labels.txt").read_text() == "new"


def test_force_never_replaces_the_ledger(ledger):
    with pytest.raises(InvalidInput, match="more than a model"):
        migrate(EXAMPLE, OLD, ledger.name, force=True, ledger=ledger)


def test_weights_that_were_not_found_are_mentioned():
    message = builders.desc_message([unary("relu", "w")])
    message.blocks[0].variables[0].persistable = True
    Path("__model__").write_bytes(message.SerializeToString())
    with pytest.warns(OpledgerWarning, match="no weights were found"):
        migrate("__model__", OLD, "out")


@pytest.mark.parametrize("output", ["out", "new.json"])
@pytest.mark.parametrize(("module", "step"), [(staging, "digest"), (migrating, "_record")])
def test_a_failure_leaves_what_was_there(rec, module, step, output, monkeypatch, tmp_path):
    migrate(rec, "paddle@3.1.0", output)
    before = tree(tmp_path)

    def fail(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(module, step, fail)
    with pytest.raises(StorageError, match="No space left"):
        migrate(rec, OLD, output, force=True)
    assert tree(tmp_path) == before and not list(tmp_path.glob(".*"))


def test_a_named_file_takes_only_its_own_files(rec):
    migrate(rec / "inference.json", OLD, rec / "old.json")
    assert {name for name in tree(rec) if name.startswith("old")} == {
        "old.json", "old.pdiparams", "old.json.opledger-receipt.json",
    }  # fmt: skip
    migrate(rec / "inference", OLD, "out")
    assert sorted(tree("out")) == ["inference.json", "inference.pdiparams", "opledger-receipt.json"]


def test_a_refusal_lists_every_blocker_and_the_nearest_release(tmp_path):
    attrs = {"k": ("i64", 2**31), "axis": ("i32", 1), "keepdim": ("bool", False)}
    ops = [leaky(0.1, dtype="f64"), pir_op("kthvalue", [2], [3, 4], "f64", **attrs)]
    model = pir(*ops, fetch=(3,), dtype="f64")
    with pytest.raises(MigrationRefused) as refused:
        migrate(model, OLD, "out")
    assert len(refused.value.blockers) == 2 and refused.value.nearest == "paddle@3.3.0"
    with pytest.raises(MigrationRefused, match="cannot hold 2147483648") as refused:
        migrate(model, OLD, "out", allow_lossy=True)
    assert len(refused.value.blockers) == 1 and refused.value.nearest == "paddle@3.1.1"
    assert os.listdir() == ["m"]


@pytest.mark.parametrize(
    ("dtype", "slope", "lossy"),
    [("f32", 0.1, False), ("f64", 0.25, False), ("f64", 0.1, True), ("f32", 1e-60, True)],
)
def test_a_double_narrows_at_the_precision_of_the_operator(dtype, slope, lossy):
    model = pir(leaky(slope, dtype=dtype), dtype=dtype)
    assert check(model, OLD).findings[0].fix == ("lossy" if lossy else "lossless")
    if lossy:
        with pytest.raises(MigrationRefused, match="--allow-lossy"):
            migrate(model, OLD, "out")
    assert migrate(model, OLD, "out", allow_lossy=lossy).rewrites[0].lossy is lossy


def resized(scale, side, tag="f64", version=4):
    attrs = {f"out_{axis}": ("i32", -1) for axis in "dhw"}
    attrs |= {"data_format": ("str", "NCHW"), "interp_method": ("str", "nearest")}
    attrs |= {"align_corners": ("bool", False), "align_mode": ("i32", 0)}
    op = pir_op("nearest_interp", [1, 0, 0, 0], [2], scale=(tag, [scale, scale]), **attrs)
    return pir(op, shape=(1, 1, side, side), version=version)


def test_an_interpolation_keeps_its_output_size():
    with pytest.raises(MigrationRefused, match="a side of 90 becomes 63 instead of 62"):
        migrate(resized(0.7, 90), OLD, "out")
    with pytest.raises(MigrationRefused, match="a side of"):
        migrate(resized(0.7, -1), OLD, "out")
    assert not migrate(resized(0.7, 30), OLD, "out").rewrites[0].lossy
    assert not migrate(resized(2.0, -1), OLD, "dynamic").rewrites[0].lossy


def test_widening_a_scale_can_change_the_output_size_too():
    model = resized(0.699999988079071, 30, "f32", version=1)
    assert check(model, "paddle@3.3.1").verdict == "differs"
    migrate(model, "paddle@3.3.1", "out")
    assert int(30 * attrs_of("nearest_interp")["scale"].value[0]) == 21


def test_attributes_are_dropped_when_neutral_and_filled_in_on_restamping():
    def repeated(version, **more):
        op = pir_op("repeat_interleave", [2], [3], repeats=("i32", 2), axis=("i32", 0), **more)
        rounded = pir_op("round", [1], [2], decimals=("i32", 0))
        return pir(rounded, op, fetch=(3,), version=version)

    migrate(repeated(4, output_size=("i64", -1)), OLD, "down")
    assert "output_size" not in attrs_of("repeat_interleave", "down/inference.json")
    migrate(repeated(1), "paddle@3.3.1", "out")
    assert attrs_of("repeat_interleave")["output_size"] == ("int64", -1)


def test_a_migrated_pir_file_names_its_patch_release():
    migrate(EXAMPLE, "paddle@3.1.0", "out")
    assert check("out", OLD).saved_by == ("3.1.0",)


def literal(dtype, **lists):
    shape = {"shape": ("int32[]", [2]), "dtype": ("int32", dtype)}
    return desc_op("assign_value", {}, {"Out": "y"}, **shape, **lists)


def test_assign_value_is_converted_together_with_its_stamp(catalog):
    model = desc(
        literal(3, values=("scalar[]", [2**40, -1])), release=3_000_000, stamps={"assign_value": 1}
    )
    assert check(model, "paddle@2.6.2").verdict == "fails"
    migrate(model, "paddle@2.6.2", "out")
    result = read_program(Path("out/inference.pdmodel"))
    assert (result.release, result.stamps) == ("2.6.2", catalog.at("paddle@2.6.2").version_map())
    attrs = attrs_of("assign_value", "out/inference.pdmodel")
    assert attrs["int64_values"] == ("int64[]", (2**40, -1)) and "values" not in attrs
    assert check("out", OLD).verdict == "ok"


def test_a_new_stamp_on_the_old_form_fails():
    model = desc(literal(5, fp32_values=("float32[]", [1, 2])), stamps={"assign_value": 1})
    assert check(model, OLD).verdict == "fails"
    migrate(model, OLD, "out")
    assert attrs_of("assign_value", "out/inference.pdmodel")["values"] == ("scalar[]", (1.0, 2.0))


def add_rule(ledger, op, *steps, dialect="program", **fields):
    fields = {"effect": "differs", "summary": "It changed.", "since": "3.0.0", **fields}
    ledger.add_rule(Rule(name=op, ops={dialect: op}, up=steps, **fields), registry="paddle")


def test_a_users_steps_edit_nodes_in_sub_blocks_and_unknown_fields_stay(ledger):
    add_rule(
        ledger, "my_op",
        {"do": "rename_attr", "name": "dims", "to": "axis"},
        {"do": "map_attr", "name": "mode", "values": [["bilinear", "linear"]]},
        {"do": "fill_attr", "name": "axis", "value": 9},
        {"do": "retype_attr", "name": "axis", "to": "int64"},
        {"do": "set_attr", "name": "new", "value": {"type": "float32", "value": 0.5}},
        {"do": "attr_to_input", "name": "k", "to": "K"},
        {"do": "drop_attr", "name": "mode", "when": [{"attr": "axis", "eq": 7}]},
    )  # fmt: skip
    attrs = {"dims": ("int32", 1), "mode": ("string", b"bilinear"), "k": ("int32", 3)}
    inner, unknown = unary("my_op", **attrs), b"\xfa\x07\x04kept"
    for part in (inner, inner.attributes[1], inner.inputs[0]):
        part.MergeFromString(unknown)
    loop = desc_op(
        "conditional_block",
        {"Cond": "x", "Input": ""},
        {"Out": "", "Scope": "s"},
        sub_block=("block", 1),
    )
    message = builders.desc_message([loop], blocks=[[inner]], stamps={"my_op": 2})
    message.MergeFromString(unknown)
    migrate(builders.save(message, "m/model.pdmodel"), OLD, "out", ledger=ledger)

    result = read_program(Path("out/model.pdmodel"))
    constant, edited = result.root.nodes[1].blocks[0].nodes
    assert edited.attrs == {
        "mode": ("string", "linear"),
        "axis": ("int64", 1),
        "new": ("float32", 0.5),
    }
    assert edited.inputs["K"] == constant.writes() and result.constant(constant) == 3
    assert result.data.count(unknown) == 4 and result.stamps["my_op"] == 2
    assert result.persistables() == set()


@pytest.mark.parametrize("direction", ["both", "always"])
def test_a_warning_is_still_given_once_after_restamping(ledger, direction):
    add_rule(ledger, "abs", engine="a GPU", direction=direction)
    add_rule(ledger, "relu", {"do": "attr_to_input", "name": "k", "to": "K"})
    model = desc(unary("relu", result="t", k=("int32", 1)), unary("abs", "t"))
    (warning,) = migrate(model, OLD, "out", ledger=ledger).warnings
    assert (warning.op, len(warning.nodes)) == ("abs", 1)


def test_replacing_a_node_does_not_hide_a_later_rule_without_steps(ledger):
    model = desc(unary("round"))
    assert migrate(model, "paddle@3.3.1", dry_run=True, ledger=ledger).rewrites
    add_rule(ledger, "round", since="3.3.0")
    with pytest.raises(MigrationRefused, match="round: It changed"):
        migrate(model, "paddle@3.3.1", "out", ledger=ledger)


@pytest.mark.parametrize("op", ["round", "elementwise_mul"])
def test_a_rewrite_cannot_use_an_operator_that_another_rule_changes(ledger, op):
    add_rule(ledger, op, {"do": "rewrite", "name": "copy_input"}, since="3.3.0")
    with pytest.raises(MigrationRefused, match=f"{op}: It changed.*A rewrite would put"):
        migrate(desc(unary("round")), "paddle@3.3.1", "out", ledger=ledger)


def test_an_in_place_operator_is_not_renamed_to_one_that_copies(ledger):
    add_rule(ledger, "relu", {"do": "rename_op", "to": "abs"}, dialect="pir", since="3.3.0")
    with pytest.raises(MigrationRefused, match="in place"):
        migrate(pir(pir_op("relu_", [1], [2]), version=1), "paddle@3.3.1", "out", ledger=ledger)


def test_a_node_that_a_rewrite_cannot_read_is_refused():
    with pytest.raises(MigrationRefused, match="do not fit together"):
        migrate(desc(unary("round", decimals=("string", b"two"))), "paddle@3.3.1", "out")


def test_a_rule_can_only_name_a_rewrite_that_opledger_has(ledger):
    add_rule(ledger, "relu", {"do": "rewrite", "name": "os.system"})
    model = desc(unary("relu"))
    assert check(model, OLD, ledger=ledger).findings[0].fix is None
    with pytest.raises(MigrationRefused, match=r"no graph rewrite os\.system"):
        migrate(model, OLD, "out", ledger=ledger)


def test_a_rule_that_breaks_the_node_is_caught(ledger):
    add_rule(ledger, "relu", {"do": "drop_input", "name": "X"})
    with pytest.raises(MigrationRefused, match="needs the input X"):
        migrate(desc(unary("relu")), OLD, "out", ledger=ledger)


def test_unknown_json_keys_and_non_finite_numbers_stay():
    op = {**leaky(), "note": "é"}
    op["A"][0]["AT"] = {"#": "0.a_f64", "VD": "-INF"}
    saved = builders.save({**builders.pir_document([op], [2]), "extra": [1]})
    migrate(saved, "paddle@3.2.2", "out", allow_unknown=True)  # nobody has run such a slope
    result = json.loads(Path("out/inference.json").read_bytes())
    written = result["program"]["regions"][0]["blocks"][0]["ops"][1]
    assert (result["extra"], written["note"]) == ([1], "é")
    assert written["A"][0]["AT"] == {"#": "0.a_f32", "VD": "-INF"}
