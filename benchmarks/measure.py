"""Timing calls and whole processes, and the rows of the results table."""

import json
import subprocess
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from time import perf_counter, process_time
from typing import Any, NamedTuple

from tools.envs import environment

# A child's peak memory starts at its parent's, so the parent is this small process and not ours.
_LAUNCHER = """
import json, os, subprocess, sys, time
start = time.perf_counter()
child = subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE)
output = child.stdout.read().decode()
_, status, usage = os.wait4(child.pid, 0)
wall = time.perf_counter() - start
peak = usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024)
cpu = usage.ru_utime + usage.ru_stime
print(json.dumps([os.waitstatus_to_exitcode(status), wall, cpu, peak, output]))
"""


@dataclass(frozen=True)
class Settings:
    folder: Path
    events: int
    rounds: int
    cpu_time: bool
    models: Sequence[Path]

    def clock(self) -> float:
        return process_time() if self.cpu_time else perf_counter()


class Row(NamedTuple):
    measure: str
    ours: str
    compared: str
    ratio: str
    target: str = ""
    met: bool | None = None


def at_least(measure: str, ours: str, compared: str, ratio: float, target: float) -> Row:
    return Row(measure, ours, compared, f"{ratio:.2f}× as fast", f"≥ {target:g}×", ratio >= target)


def at_most(measure: str, ours: str, compared: str, ratio: float, target: float, of: str) -> Row:
    return Row(measure, ours, compared, f"{ratio:.2f}× the {of}", f"≤ {target:g}×", ratio <= target)


def interleave(
    settings: Settings, jobs: Mapping[str, Callable[[Any], object]], inputs: Iterable[Any]
) -> dict[str, list[float]]:
    """Give each input to every job in turn, so that a slow moment slows them all."""
    order = list(jobs)
    seconds: dict[str, list[float]] = {name: [] for name in order}
    for item in inputs:
        for name in order:
            start = settings.clock()
            jobs[name](item)
            seconds[name].append(settings.clock() - start)
        order.append(order.pop(0))
    return seconds


def medians(samples: Mapping[str, Sequence[float]]) -> dict[str, float]:
    return {name: median(values) for name, values in samples.items()}


class ProcessResult(NamedTuple):
    seconds: float
    peak_megabytes: float
    output: str


def run(
    settings: Settings, command: Sequence[object], allowed: Sequence[int] = (0,)
) -> ProcessResult:
    """Run and time a process, with a cache of its own and no ledger of the user's."""
    variables = {name: value for name, value in environment().items() if "OPLEDGER" not in name}
    variables["OPLEDGER_CACHE"] = str(settings.folder / "cache")
    variables["PYTHONPATH"] = str(Path(__file__).parent.parent)
    launched = subprocess.run(
        [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)],
        cwd=settings.folder,
        env=variables,
        capture_output=True,
        text=True,
    )
    status, wall, cpu, peak, output = json.loads(launched.stdout or "[null, 0, 0, 0, null]")
    if status not in allowed:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{launched.stderr}")
    return ProcessResult(cpu if settings.cpu_time else wall, peak / 1e6, output)


def expect(found: object, wanted: object, what: str) -> None:
    """Stop the run if a result is wrong."""
    if found != wanted:
        raise SystemExit(f"{what}: expected {wanted!r}, found {found!r}")
