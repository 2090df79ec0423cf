import shlex
import shutil
from pathlib import Path

import pytest

from tests.frameworks.paddle.builders import EXAMPLE, desc, unary


@pytest.fixture(autouse=True)
def _models(_in_empty_folder):
    shutil.copytree(EXAMPLE, "my rec")
    desc(unary("relu"), name="fine/model.pdmodel")
    desc(unary("my_op\x1b[2J"), name="custom/model.pdmodel")
    Path("empty.pdmodel").touch()


@pytest.mark.parametrize(
    ("models", "status", "verdicts"),
    [
        (["fine/"], 0, ["ok"]),
        (["custom", "fine"], 3, ["unknown", "ok"]),
        (["custom", "my rec"], 1, ["unknown", "fails"]),
        (["empty.pdmodel", "my rec"], 2, ["unknown", "fails"]),
    ],
)
def test_check_answers_in_argument_order(cli, models, status, verdicts):
    result = cli("check", *models, "--target", "paddle@3.0.0", "--format", "json")
    assert result.exit_code == status
    assert [(row["model"], row["verdict"]) for row in result.json] == list(
        zip(models, verdicts, strict=True)
    )
    assert ("empty.pdmodel is empty" in result.stderr) == (status == 2)


def test_ok_names_the_engine_and_a_models_text_stays_text(cli):
    result = cli("check", "fine", "custom", "--target", "paddle@3.0.0")
    assert "No known difference on the CPU Predictor with oneDNN off." in result.stdout
    assert "\x1b" not in result.stdout and "2 models: 1 ok, 1 unknown" in result.stderr


def test_the_command_that_check_suggests_works(cli):
    advice = cli("check", "my rec", "--target", "paddle@3.0.0").stdout.splitlines()[-1]
    result = cli(*shlex.split(advice.removeprefix("Fixable without loss: opledger")))
    assert result.exit_code == 0 and "The model was not run" in result.stdout
    assert cli("check", "my rec-3.0.0", "--target", "paddle@3.0.0").exit_code == 0


def test_a_refusal_exits_1(cli):
    desc(unary("digamma"), name="new/model.pdmodel", release=3_003_001)
    result = cli("migrate", "new", "--target", "paddle@2.6.2", "-o", "out", "--format", "json")
    assert (result.exit_code, result.json["nearest"]) == (1, "paddle@3.1.0")
    assert "the digamma of 0" in result.stderr and not Path("out").exists()


def test_to_format_converts_for_a_target_that_reads_both(cli):
    words = ("migrate", "my rec", "--target", "paddle@3.3.1", "-o", "out", "--to-format")
    assert cli(*words, "onnx").exit_code == 2 and not Path("out").exists()
    assert "convert from PIR version 4" in cli(*words, "pdmodel").stdout
    assert Path("out/inference.pdmodel").exists() and not Path("out/inference.json").exists()


def test_only_a_dry_run_needs_no_output(cli):
    assert cli("migrate", "my rec", "--target", "paddle@3.0.0").exit_code == 2
    result = cli("migrate", "my rec", "--target", "paddle@3.0.0", "--dry-run")
    assert result.exit_code == 0 and "retype strides" in result.stdout


def test_inspect_and_graph(cli):
    assert "paddle@3.3.0 or paddle@3.3.1" in cli("inspect", "my rec").stdout
    assert cli("inspect", "fine", "--format", "json").json["verdicts"]["paddle@3.0.0"] == "ok"
    assert cli("graph", "my rec", "--target", "paddle@3.0.0").stdout.count(":::fails") == 6
    assert cli("graph", "fine", "--format", "dot").stdout.startswith("digraph")
    nodes = cli("graph", "fine", "--format", "json").json["nodes"]
    assert [(node["op"], node["pending"]) for node in nodes] == [
        ("feed", ["0.1"]), ("relu", ["0.2"]), ("fetch", []),
    ]  # fmt: skip
