"""ONNX's history in the catalogue, which needs no onnx package, and its classification."""

import subprocess
import sys

import pytest

from opledger.analysis.target import RegistryTimeline
from opledger.frameworks.onnx.history import History


def test_history_shows_opset_numbers(cli):
    notes = [
        step["note"] for step in cli("history", "Softmax", "--at", "onnx", "--format", "json").json
    ]
    assert notes == [
        "Opset 11 (was 1): is redefined with the same signature.",
        "Opset 13 (was 11): allows more types; changes attribute axis.",
    ]


def test_history_says_what_a_step_means(cli):
    shown = cli("history", "Pad", "--at", "onnx").stdout
    assert "rule Pad-19  before opset 19, there is no mode wrap" in shown


def test_diff_shows_an_attribute_that_became_an_input(catalog):
    (squeeze,) = (op for op in catalog.diff("onnx@11", "onnx@13").operators if op.op == "Squeeze")
    moves = {(change.slot, change.action) for change in squeeze.changes if change.name == "axes"}
    assert moves == {("attribute", "removed"), ("input", "added")}
    assert not squeeze.undeclared


def test_other_domains_come_with_the_opsets_that_shipped_with_them(catalog):
    assert catalog.at("onnx@13").dialects()[0] == "ai.onnx"
    since = [
        catalog.at(f"onnx@{n}").signature("LabelEncoder").traits["since_opset"]
        for n in (10, 11, 20)
    ]
    assert since == [1, 2, 4]


def test_every_step_is_classified_in_both_directions(catalog):
    classified = {
        (op, rule.version, direction)
        for rule in catalog.rules("onnx")
        for op in rule.ops.values()
        for direction in ("up", "down")
        if rule.direction in ("both", direction)
    }
    steps = [
        (op, n + 1) for op, last in catalog.at("onnx").version_map().items() for n in range(last)
    ]
    assert len(steps) >= 440
    assert [
        (*step, way) for step in steps for way in ("up", "down") if (*step, way) not in classified
    ] == []


def test_a_rule_is_named_for_the_opset_of_its_step(catalog):
    history = History(RegistryTimeline(catalog, "onnx"))
    for rule in catalog.rules("onnx"):
        if rule.effect != "same":
            ((dialect, op),) = rule.ops.items()
            revision = history.definitions(dialect, op)[rule.version or 0]
            assert rule.name.split("-")[:2] == [op, str(revision.since)]
            assert rule.since == revision.release.name


def test_the_catalogue_is_what_the_installed_package_gives(catalog):
    onnx = pytest.importorskip("onnx")
    if not onnx.__version__.startswith("1.24."):
        pytest.skip("the catalogue was built from onnx 1.24")
    from opledger.runtimes.onnx.opsets import snapshots

    imported = snapshots()
    for ref in ("onnx@1", "onnx@13", "onnx@29"):
        kept = catalog.at(ref).snapshot()
        assert imported[ref].signatures == kept.signatures
        assert {op: tuple(steps) for op, steps in imported[ref].histories.items()} == {
            op: tuple(steps) for op, steps in kept.histories.items()
        }


WITHOUT_THE_EXTRA = """
import sys
sys.modules["onnx"] = sys.modules["onnxruntime"] = None
from typer.testing import CliRunner
from opledger.cli.app import app
for command in sys.argv[1:]:
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    print(result.exit_code, "`onnx` extra" in result.output)
"""


def test_without_the_extra_queries_work_and_the_rest_says_how_to_install_it(tmp_path):
    (tmp_path / "model.bin").write_bytes(b"\x08\x07\x12\x04test")
    commands = ["history Softmax --at onnx", "blame Softmax axis --at onnx", "init"]
    commands += ["import onnx", "inspect model.bin", "graph model.bin"]
    commands += ["check model.bin --target onnx@13", "migrate model.bin --target onnx@13 -o a.onnx"]
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_THE_EXTRA, *commands], capture_output=True, encoding="utf-8"
    )
    assert done.stdout.splitlines() == ["0 False"] * 3 + ["2 True"] * 5, done.stderr
