import sys
from pathlib import Path

import onnx
import pytest
from onnx import parser

import opledger
from opledger.sweep.results import Results
from tools import envs

ROOT = Path(__file__).parents[3]
RUNNER = """
import json, os, sys
import numpy as np

for line in sys.stdin:
    request = json.loads(line)
    with open("asked", "a") as log:
        print(request["id"], file=log)
    model = open(request["model"], "rb").read()
    (tensor,) = request["inputs"].values()
    if b"Add" in model:  # a case of constants, whose result is read by another operator
        print(json.dumps({"id": request["id"], "error": "no Add"}), flush=True)
        continue
    x = np.array(tensor["values"]).reshape(tensor["shape"])
    opset = model[-1]
    if tensor["dtype"] == "int8":
        os.abort()
    y = np.maximum(x, 0) if b"Relu" in model else np.abs(x) * (FACTOR if x.ndim == 2 else 1)
    answer = {"outputs": [{"shape": y.shape, "values": y.ravel().tolist()}]}
    if opset > 13 and b"ai.onnx" not in model and b"com.m" not in model:
        answer = {"error": "too new"}
    print(json.dumps({"id": request["id"], **answer}), flush=True)
"""


def runner(factor=2):
    """An accelerator up to opset 13, whose Abs is wrong for matrices and crashes on int8."""
    Path("runner.py").write_text(RUNNER.replace("FACTOR", str(factor)))
    return [sys.executable, "runner.py"]


def model(signature, body="y = Abs(x)", opset=13):
    header = f'<ir_version: 7, opset_import: ["" : {opset}]>'
    onnx.save(
        parser.parse_model(f"{header} g ({signature} x) => ({signature} y) {{{body}}}"), "m.onnx"
    )
    return "m.onnx"


@pytest.fixture(autouse=True)
def _own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("opledger.sweep.measuring.cache_folders", lambda: [tmp_path / "cache"])


def test_a_users_runner_becomes_a_target(ledger):
    opledger.measure(ledger, "npu", "npu@1.0", runner=runner(), operators=["Abs"])

    def verdict(*args, **options):
        return opledger.check(model(*args, **options), "npu@1.0", ledger=ledger).verdict

    assert verdict("float[1,3,8,8]") == "ok"
    assert verdict("float[3,8]") == "differs"
    assert verdict("int8[1,3,8,8]") == "fails"
    assert verdict("float[1,3,8,8]", opset=14) == "fails"
    assert verdict("float[1,3,8,8]", "y = Neg(x)") == "unknown"
    assert not list(Path("cache/sweep").glob("unfinished-*"))


def test_an_interrupted_measurement_resumes(ledger, monkeypatch):
    keep, kept = Results._keep, []

    def interrupting(self, key, result):
        if self.path.name.startswith("unfinished"):
            if len(kept) == 20:
                raise KeyboardInterrupt
            kept.append(key)
        keep(self, key, result)

    command = runner()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Results, "_keep", interrupting)
        opledger.measure(ledger, "npu", "npu@1", runner=command, operators=["Abs"])
    assert ledger.head().size == 0
    Path("asked").unlink()
    opledger.measure(ledger, "npu", "npu@1", runner=command, operators=["Abs"])
    assert not set(kept) & set(Path("asked").read_text().split())
    assert opledger.check(model("float[3,8]"), "npu@1", ledger=ledger).verdict == "differs"


def test_history_diff_and_the_report_show_what_a_release_mended(ledger, cli):
    for name, factor in (("npu@1", 2), ("npu@2", 1)):
        opledger.measure(ledger, "npu", name, runner=runner(factor), operators=["Abs"])
    mended = "no longer gives other results where the rank of X is 2"
    assert [c.description for c in ledger.diff("npu@1", "npu@2").coverage] == [mended]
    diff = cli("diff", "npu@1", "npu@2", "--exit-code", "--ledger", "ops.db")
    assert (diff.exit_code, mended in diff.stdout) == (1, True)
    assert mended in cli("history", "Abs", "--at", "npu", "--ledger", "ops.db").stdout
    assert mended in cli("export", "--format", "html", "--ledger", "ops.db").stdout


def test_the_installed_onnxruntime_is_measured_with_progress(ledger, cli):
    done = cli("measure", "onnxruntime", "--as", "mine@1", "--op", "Tile", "--ledger", "ops.db")
    assert done.exit_code == 0, done.stderr
    assert "mine@1: 1 of 1 operator ran correctly" in done.stdout
    assert "Running onnxruntime" in done.stderr
    assert ledger.at("mine@1").signature("BiasGelu", "com.microsoft").traits["output_types"] == "0"


@pytest.mark.skipif(not envs.is_built("tract"), reason="run `make frameworks` to install tract")
def test_the_example_runner_measures_tract(ledger):
    command = [envs.python_of("tract"), ROOT / "examples" / "tract_runner.py"]
    opledger.measure(ledger, "tract", "tract@0.23.9", runner=command, operators=["Abs"])
    assert opledger.check(model("float[1,3,8,8]"), "tract@0.23.9", ledger=ledger).verdict == "ok"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["tensorrt", "--as", "a@1"], "no runner for tensorrt"),
        (["opencv", "--as", "a@1", "--python", "no-such-python"], "cannot run"),
        (["a", "--as", "a@1", "--runner", f"{sys.executable} -c 'exit(\"no card\")'"], "no card"),
        (["a", "--as", "a@1", "--runner", "'open"], "cannot read the runner's command"),
        (["a", "--as", "a@1", "--runner", "x", "--python", "y"], "its own interpreter"),
        (["onnxruntime", "--as", "onnx@13"], "a framework's own history"),
        (["onnxruntime", "--as", "a@1", "--op", "conv"], "no cases for conv"),
        (["onnxruntime", "--as", "a@1", "--time-limit", "0"], "time limit"),
    ],
)
def test_bad_usage_is_explained_and_records_nothing(ledger, cli, arguments, message):
    done = cli("measure", *arguments, "--ledger", "ops.db")
    assert (done.exit_code, ledger.head().size) == (2, 0)
    assert message in done.stderr


def test_a_taken_name_is_refused_before_any_work(ledger):
    ledger.import_release("npu@1", opledger.Snapshot())
    with pytest.raises(opledger.WriteRefused, match="already exists"):
        opledger.measure(ledger, "npu", "npu@1", runner=runner())
    assert not Path("asked").exists()
