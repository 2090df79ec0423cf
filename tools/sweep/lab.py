"""Cases, their exports and their runs, each made once and kept in $OPLEDGER_SWEEP."""

import hashlib
import itertools
import json
import os
import re
import subprocess
import tempfile
from collections import defaultdict
from dataclasses import dataclass
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from tools import envs

HERE = Path(__file__).parent
RELEASES = envs.PADDLE_RELEASES


def _digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


@cache
def _recipe_digest(release: str) -> str:
    """Of all that decides what a release makes of a case, so that nothing stale is reused."""
    scripts = ((HERE / name).read_bytes() for name in ("worker.py", "tensors.py"))
    return _digest(repr(envs.RECIPES[f"paddle-{release}"]).encode(), *scripts)[:8]


def expand(line: str) -> list[str]:
    """Every choice among the {a|b} groups of a line."""
    parts = [part.split("|") for part in re.split(r"[{}]", line)]
    return ["".join(choice) for choice in itertools.product(*parts)]


def expressions(listing: str) -> list[str]:
    lines = (HERE / "cases" / f"{listing}.txt").read_text(encoding="utf-8").splitlines()
    kept = [line for line in lines if line and not line.startswith("#")]
    return list(dict.fromkeys(case for line in kept for case in expand(line)))


@dataclass(frozen=True)
class Case:
    """An expression, saved by `source` (such as 2.6.2 or 3.3.1-pir), perhaps inside a branch."""

    source: str
    expression: str
    nested: bool = False

    @property
    def release(self) -> str:
        return self.source.removesuffix("-pir")

    @cached_property
    def folder(self) -> Path:
        name = _digest(self.expression.encode(), bytes([self.nested]))
        return envs.sweep_home() / "models" / f"{self.source}-{_recipe_digest(self.release)}" / name

    @property
    def export_problem(self) -> str:
        return self.folder.with_suffix(".done").read_text(encoding="utf-8")

    def __str__(self) -> str:
        return f"{self.source}: {self.expression}{' in a branch' if self.nested else ''}"


@dataclass(frozen=True)
class Run:
    done: Path

    @property
    def problem(self) -> str:
        return self.done.read_text(encoding="utf-8")

    def outputs(self, inputs: str) -> list[np.ndarray] | None:
        """The results for the "finite" or the "non-finite" inputs; None if there were none."""
        path = self.done.with_suffix(f".{inputs}.npz")
        if not path.exists():
            return None
        with np.load(path) as saved:
            return list(saved.values())


def difference(got: Run, want: Run, inputs: str) -> str:
    """Why `got` is not `want`, or "" if it is. Integers must be equal, and floats close."""
    actual, expected = got.outputs(inputs), want.outputs(inputs)
    if expected is None:
        return ""
    if actual is None:
        return got.problem or "it gave no output"
    if len(actual) != len(expected):
        return f"{len(actual)} outputs, expected {len(expected)}"
    for index, (a, b) in enumerate(zip(actual, expected, strict=True)):
        if (a.shape, a.dtype) != (b.shape, b.dtype):
            return f"output {index} is {a.dtype}{list(a.shape)}, expected {b.dtype}{list(b.shape)}"
        with np.errstate(all="ignore"):
            exact = a.dtype.kind in "iub"
            close = a == b if exact else np.isclose(a, b, rtol=1e-4, atol=1e-5, equal_nan=True)
        if not close.all():
            at = np.flatnonzero(~close)
            first = f"{a.flat[at[0]]:.7g}, expected {b.flat[at[0]]:.7g}"
            return f"output {index} differs in {len(at)} of {a.size}: [{at[0]}] is {first}"
    return ""


def save(cases: list[Case]) -> None:
    """Have each case's release write it to its folder, or say why not in `export_problem`."""
    jobs = defaultdict(list)
    for case in cases:
        job = {"expression": case.expression, "nested": case.nested, "folder": str(case.folder)}
        done = str(case.folder.with_suffix(".done"))
        jobs[case.source].append({**job, "done": done, "seconds": 60})
    for source, listed in jobs.items():
        flags = {"FLAGS_enable_pir_api": str(int(source.endswith("-pir")))}
        _work(source.removesuffix("-pir"), listed, flags)


def export(cases: list[Case]) -> list[Case]:
    """The cases that their release can both save and run."""
    save(cases)
    saved = [case for case in cases if not case.export_problem]
    runs = run([(case.folder, case.release) for case in saved])
    return [case for case in saved if runs[case.folder, case.release].outputs("finite")]


def run(pairs: list[tuple[Path, str]], onednn: bool = False) -> dict[tuple[Path, str], Run]:
    """Run each model folder on a release. Equal files share one run."""
    inputs = (HERE / "tensors.py").read_bytes() + b"oneDNN" * onednn
    names = {
        folder: _digest(inputs, *(file.read_bytes() for file in _model_files(folder)))
        for folder in {folder for folder, _ in pairs}
    }
    runs = {
        (folder, release): Run(
            envs.sweep_home() / "runs" / f"{release}-{_recipe_digest(release)}" / names[folder]
        )
        for folder, release in pairs
    }
    jobs = defaultdict(dict)
    for (folder, release), one in runs.items():
        seconds = 2 + sum(file.stat().st_size for file in _model_files(folder)) / 20_000
        job = {"folder": str(folder), "done": str(one.done), "seconds": seconds}
        jobs[release][one] = {**job, "onednn": onednn}
    for release, listed in jobs.items():
        _work(release, list(listed.values()), {})
    return runs


def _model_files(folder: Path) -> list[Path]:
    files = [folder / f"model.{suffix}" for suffix in ("json", "pdmodel", "pdiparams")]
    return [file for file in files if file.exists()]


def _work(release: str, jobs: list[dict], flags: dict[str, str]) -> None:
    jobs = [job for job in jobs if not os.path.exists(job["done"])]
    if not jobs:
        return
    Path(jobs[0]["done"]).parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        listing, log = Path(scratch, "jobs.json"), Path(scratch, "log")
        listing.write_text(json.dumps(jobs), encoding="utf-8")
        command = [envs.python_of(f"paddle-{release}"), HERE / "worker.py", listing]
        with log.open("wb") as sink:
            variables = {**envs.environment(), **flags}
            status = subprocess.call(command, env=variables, cwd=scratch, stdout=sink, stderr=sink)
        if status:
            raise RuntimeError(f"Paddle {release} stopped: {log.read_bytes()[-2000:]!r}")
