"""Writes a small ledger of the present format to tests/formats/, for later releases to open.

    python -m tools.format_fixture

Run it once, when a format is new. It never replaces an existing fixture.
"""

import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import opledger
from opledger import Coverage, Ledger, OpVersionDesc, Snapshot, Value, audit
from opledger.frameworks.mindspore import StrategyHistory
from opledger.frameworks.sources import import_source
from opledger.store.format import current_format

ROOT = Path(__file__).parent.parent
QUESTIONS = (
    "verify",
    "log",
    "versions",
    "versions --at local@#1",
    "versions --at team@1.0",
    "releases --registry team",
    "history every_kind",
    "last every_value",
    "show resize --at team",
    "blame resize align_corners --at team",
    "search 对齐",
    "diff team@1.0 team@1.1",
    "passes --at team",
    "history norm",
    "strategy log",
    "strategy show gpt@1",
)
VALUES = {
    "bool": True, "int32": -1, "int64": -(2**63), "float32": 1e-5, "float64": math.nan,
    "string": "角点对齐\n", "scalar": 1, "bool[]": [], "int32[]": [1], "int64[]": [2**63 - 1],
    "float32[]": [math.inf, -0.0], "float64[]": [0.1], "string[]": ["nan"], "scalar[]": [True, 0.5],
    "dtype": "float16", "place": "cpu", "int_array": [1, -1], "complex": 1j, "bytes": b"\xff",
    "tensor": None, "graph": "body", "block": None, "none": None, "unknown": None,
}  # fmt: skip


def fill(ledger: Ledger) -> None:
    """One event of every type, and one value of every type."""
    every_kind = OpVersionDesc().bugfix_with_behavior_changed("Ties round to even.")
    for verb in ("new", "modify", "delete"):
        for noun in ("attr", "input", "output"):
            getattr(every_kind, f"{verb}_{noun}")(f"{verb}_{noun}", "A remark.")
    every_value = OpVersionDesc()
    for number, (type, value) in enumerate(VALUES.items()):
        every_value.new_attr(f"a{number}", "", Value.of(value, type))
    ledger.register("every_kind").add_checkpoint("All ten kinds.", every_kind)
    ledger.register("every_value").add_checkpoint("对齐", every_value).add_checkpoint("A mistake.")
    ledger.retract(ledger.head().size, "It was a mistake.")
    first = OpVersionDesc().new_attr("eps", "", 0.5)
    renames = OpVersionDesc().rename_attr("eps", "epsilon").rename_op("normalise", "norm")
    ledger.register("normalise").add_checkpoint("Add eps.", first).add_checkpoint(
        "Rename.", renames
    )
    failure = {"settings": {"mode": "cubic"}, "outcome": "fails", "says": "No such mode."}
    for release, modes in (("1.0", ["linear"]), ("1.1", ["linear", "nearest"])):
        trials = {"versions": [1], "worked": {"mode": modes}, "failed": [failure]}
        coverage = Coverage(op="resize", dialect="default", trials=[trials])
        ledger.import_release(
            f"engine@{release}", Snapshot(coverage={"default": {"resize": coverage}})
        )
    import_source(ledger, "examples/ops.yaml", "team@1.0")
    with ledger.batch():
        resize = ledger.operator("resize", registry="team")
        resize.add_checkpoint("Smooth.", OpVersionDesc().new_attr("antialias", "", False))
        ledger.release("team@1.1")
    StrategyHistory(ledger).record("gpt", "examples/strategies/dp8.ckpt", note="The first run.")
    opledger.migrate("examples/rec", "paddle@3.0.0", "migrated", ledger=ledger)


def ask(question: str, ledger: Path) -> object:
    command = ["-m", "opledger", "--ledger", ledger, *question.split(), "--format", "json"]
    return json.loads(subprocess.run([sys.executable, *command], stdout=subprocess.PIPE).stdout)


def main() -> None:
    folder = ROOT / "tests" / "formats" / str(current_format())
    folder.mkdir()
    with tempfile.TemporaryDirectory() as work:
        os.chdir(work)
        shutil.copytree(ROOT / "examples", "examples")
        with Ledger.open("ledger.db", create=True, actor="opledger") as ledger:
            fill(ledger)
            audit.export(ledger, folder / "export.jsonl")
        answers = {question: ask(question, Path("ledger.db")) for question in QUESTIONS}
        (folder / "answers.json").write_bytes(json.dumps(answers, indent=1).encode() + b"\n")
        shutil.copy("ledger.db", folder)


if __name__ == "__main__":
    main()
