"""Runs models through the real consumers. Each result is kept, by the content of its model."""

import hashlib
import json
import re
import subprocess
import tempfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from opledger.frameworks.paddle.formats.reader import read_program
from opledger.frameworks.paddle.formats.schema import SCHEMA
from tools import envs
from tools.sweep import lab
from tools.sweep.tensors import TENSORS

WORKER = Path(__file__).with_name("worker.py")
# paddle2onnx looks into these before it checks anything, and crashes if they are empty.
_READ_WHILE_PARSING = {"feed", "fetch", "assign_value", "while"}
CONSUMERS = ("paddle-lite@2.10", "paddle-lite@2.12", "paddle2onnx@1.1.0")


@dataclass(frozen=True, eq=False)
class Trial:
    program: Path
    weights: Path
    inputs: Sequence[np.ndarray]


def trial_of(folder: Path, program: Path | None = None) -> Trial:
    """A model of the sweep with its inputs. `program` stands in for the folder's own."""
    program = program or folder / "model.pdmodel"
    inputs = [TENSORS[tensor.name] for tensor in read_program(program).inputs()]
    return Trial(program, folder / "model.pdiparams", inputs)


def run(consumer: str, trials: Sequence[Trial]) -> list[lab.Run]:
    folder = lab.home() / "runs" / consumer
    folder.mkdir(parents=True, exist_ok=True)
    runs = [lab.Run(folder / _name(trial)) for trial in trials]
    waiting = {one: trial for one, trial in zip(runs, trials, strict=True) if not one.done.exists()}
    with tempfile.TemporaryDirectory() as scratch:
        jobs = [_job(trial, one, Path(scratch)) for one, trial in waiting.items()]
        if jobs:
            Path(scratch, "jobs.json").write_text(json.dumps(jobs), encoding="utf-8")
            _worker(consumer, scratch, "run", "jobs.json").check_returncode()
    return runs


def operators(consumer: str, candidates: Iterable[str]) -> set[str]:
    """Paddle-Lite prints its operators; paddle2onnx names those of a model that it lacks."""
    names = set(candidates)
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch, "model").write_bytes(_program_of(sorted(names - _READ_WHILE_PARSING)))
        finished = _worker(consumer, scratch, "operators", "model")
    said = (finished.stdout + finished.stderr).decode()
    if consumer.startswith("paddle-lite"):
        return set(re.findall(r"^ *(\w+) +Y", said, re.MULTILINE))
    lacking = re.search(r"not supported yet, including (\S+)", said)
    if not lacking:
        raise RuntimeError(f"{consumer} did not name what it lacks: {said[-500:]}")
    return names - set(lacking[1].split(","))


def _program_of(ops: Sequence[str]) -> bytes:
    program = SCHEMA.new("Program")
    block = program.blocks.add(index=0, parent=-1)
    for op in ops:
        block.ops.add(type=op)
    return program.SerializeToString()


def _name(trial: Trial) -> str:
    parts = [WORKER.read_bytes(), trial.program.read_bytes(), trial.weights.read_bytes()]
    parts += [values.tobytes() for values in trial.inputs]
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


def _job(trial: Trial, run: lab.Run, scratch: Path) -> dict:
    inputs = scratch / f"{run.done.name}.npz"
    np.savez(inputs, *trial.inputs)
    return {
        "program": str(trial.program.resolve()),
        "weights": str(trial.weights.resolve()),
        "inputs": str(inputs),
        "outputs": sum(node.op == "fetch" for node in read_program(trial.program).root.nodes),
        "done": str(run.done),
    }


def _worker(consumer: str, folder: str, *args: str) -> subprocess.CompletedProcess:
    command = [envs.python_of(consumer.replace("@", "-")), WORKER, *args]
    return subprocess.run(command, cwd=folder, env=envs.environment(), capture_output=True)
