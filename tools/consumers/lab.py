"""Runs the sweep's models through the installed consumers. Nothing is done twice."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from opledger.frameworks.paddle.formats.reader import read_program
from opledger.frameworks.paddle.formats.schema import SCHEMA
from opledger.sweep.paddle.cache import SweepCache
from opledger.sweep.paddle.cases import Input, PaddleCase, from_plain
from opledger.sweep.paddle.comparing import Outputs
from opledger.sweep.paddle.jobs import Worker
from opledger.sweep.paddle.models import SavedModel, Saver
from tools import envs

CONSUMERS = (
    "paddle-lite@2.10", "paddle-lite@2.12", "paddle-lite@2.13rc0", "paddle-lite@2.14rc0",
    "paddle2onnx@1.1.0", "paddle2onnx@1.3.1", "paddle2onnx@2.0.2rc3", "paddle2onnx@2.1.0",
    "openvino@2023.0.2", "openvino@2024.6.0", "openvino@2026.5.1",
)  # fmt: skip
FEEDS = ("given", "signed", "ties")

_TASK = str(Path(__file__).with_name("convert"))
_JOBS_PER_BATCH = 200
_EXITED = "it crashes with signal 0", "it stops with an error"
# paddle2onnx looks into these before it checks anything, and crashes if they are empty.
_READ_WHILE_PARSING = {"feed", "fetch", "assign_value", "while", "conditional_block"}


def reads_pir(ref: str) -> bool:
    return ref.startswith("paddle2onnx@2")


class ConsumerLab:
    """One consumer, with its results so far."""

    def __init__(self, ref: str, folder: Path) -> None:
        self.ref = ref
        self._cache = SweepCache(folder / "consumers")
        self._worker: Worker | None = None

    def __enter__(self) -> "ConsumerLab":
        return self

    def __exit__(self, *_: object) -> None:
        if self._worker:
            self._worker.close()
        self._cache.close()

    def run(self, models: Sequence[SavedModel]) -> list[Outputs]:
        known = self._cache.section(self.ref)
        missing = list({model.key: model for model in models if model.key not in known}.values())
        for start in range(0, len(missing), _JOBS_PER_BATCH):
            batch, found = missing[start : start + _JOBS_PER_BATCH], {}
            for model, items in zip(batch, self._perform(map(_job, batch)), strict=True):
                feeds = [feed for feed in FEEDS if feed in model.feeds]
                found[model.key] = dict(zip(feeds, items, strict=False))
            self._cache.put(self.ref, found)
        return [self._cache.value(known[model.key]) for model in models]

    def run_folder(self, folder: Path, inputs: Sequence[np.ndarray]) -> list[np.ndarray] | str:
        """The outputs of the model in that folder, or why there are none."""
        (path,) = (each for each in folder.glob("model.*") if each.suffix in (".json", ".pdmodel"))
        names = [tensor.name for tensor in read_program(path).inputs()]
        given = {name: Input(values, False) for name, values in zip(names, inputs, strict=True)}
        files = path.read_bytes(), (folder / "model.pdiparams").read_bytes()
        (outputs,) = self.run([SavedModel(PaddleCase("", given), Saver(""), *files)])
        found = outputs["given"]
        return found if isinstance(found, str) else [from_plain(each) for each in found]

    def operators(self, candidates: Iterable[str]) -> set[str] | None:
        """The ProgramDesc operators that it lists. None if it has no way to tell."""
        if reads_pir(self.ref):
            return None
        known, names = self._cache.section("operators"), sorted(set(candidates))
        key = f"{self.ref} among {names}"
        if key not in known:
            self._cache.put("operators", {key: sorted(self._listed(set(names)))})
        return set(self._cache.value(known[key]))

    def _listed(self, names: set[str]) -> set[str]:
        """Paddle-Lite prints its operators. The others name those of a model that they lack."""
        asked = sorted(names - _READ_WHILE_PARSING)
        if self.ref.startswith("openvino"):
            answers = self._perform(_question([op]) for op in asked)
            lacking = re.compile(r"No creator found for (\w+) node")
            return names - {op for (said,) in answers for op in lacking.findall(said)}
        ((said,),) = self._perform([_question(asked)])
        if self.ref.startswith("paddle-lite"):
            return _on_x86_and_arm(said)
        _, found, rest = said.partition("not supported yet")
        if not found:
            raise RuntimeError(f"{self.ref} did not name what it lacks: {said[-500:]}")
        return names - (set(re.findall(r"\w+", rest)) - _READ_WHILE_PARSING)

    def _perform(self, jobs: Iterable[dict]) -> list[list]:
        if self._worker is None:
            python, tool = envs.python_of(self.ref.replace("@", "-")), self.ref.partition("@")[0]
            self._worker = Worker(python, _TASK, {"OPLEDGER_CONSUMER": tool})
        done = self._worker.perform(list(jobs))
        return [[each.error.replace(*_EXITED)] if each.error else each.items for each in done]


def _on_x86_and_arm(table: str) -> set[str]:
    """Each of Paddle-Lite's places has a column. Its own passes make the names with __."""
    heading, *rows = table[table.rfind("\n", 0, table.index("OP_name")) + 1 :].splitlines()
    columns = {each[0]: slice(*each.span()) for each in re.finditer(r"\w+", heading)}
    return {
        row.split()[0]
        for row in rows
        if re.match(r" *[a-z]", row)
        and all(any("Y" in row[columns[p]] for p in ("kHost", own)) for own in ("kX86", "kARM"))
    }


def _job(model: SavedModel) -> dict:
    program = model.read()
    return {
        "program": model.program,
        "weights": model.weights,
        "suffix": model.suffix,
        "inputs": [tensor.name for tensor in program.inputs()],
        "outputs": list(program.outputs()),
        "feeds": [model.feeds[feed] for feed in FEEDS if feed in model.feeds],
        "for_arm": model.case.is_network or not model.case.expression,
        "seconds": 4 + len(model.program) / 5_000,
    }


def _question(ops: Sequence[str]) -> dict:
    program = SCHEMA.new("Program")
    program.release.number = 2_006_002
    block = program.blocks.add(index=0, parent=-1)
    for op in ops:
        block.ops.add(type=op)
    files = {"program": program.SerializeToString(), "weights": b"", "suffix": ".pdmodel"}
    return {**files, "list": True, "seconds": 10}
