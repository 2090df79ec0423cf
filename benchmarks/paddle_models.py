"""Whole processes on long Paddle programs, in which every operator needs attention."""

import sys
from collections.abc import Iterator
from statistics import median

from benchmarks.measure import ProcessResult, Row, Settings, at_most, expect, run
from tests.frameworks.paddle.builders import chain, save

TARGET = "paddle@3.0.0"
GROWTH = 10
JOBS = (
    ("migrate", "program", "a `.pdmodel`", 20_000),
    ("check", "program", "a `.pdmodel`", 100_000),
    ("check", "pir", "a PIR model", 100_000),
)


def measure(settings: Settings) -> Iterator[Row]:
    for job, format, kind, nodes in JOBS:
        small, large = (_cost(settings, job, format, size) for size in (nodes // GROWTH, nodes))
        shown = _shown(large), f"{_shown(small)} at {nodes // GROWTH:,}"
        title = f"`{job}` of {kind} of {nodes:,} nodes"
        yield at_most(title, *shown, large.seconds / small.seconds, GROWTH + 1, "time")


def _cost(settings: Settings, job: str, format: str, nodes: int) -> ProcessResult:
    name = "model.json" if format == "pir" else "model.pdmodel"
    model = save(chain(format, nodes), settings.folder / f"{format}-{nodes}" / name)
    command = [sys.executable, "-m", "opledger", job, model, "--target", TARGET]
    command += ["--force", "-o", settings.folder / "migrated"] if job == "migrate" else []
    runs = [run(settings, command, (int(job == "check"),)) for _ in range(settings.rounds)]
    expect(f"({nodes} nodes)" in runs[0].output, True, f"whether `{job}` names every node")
    seconds, peaks, _ = zip(*runs, strict=True)
    return ProcessResult(median(seconds), median(peaks), "")


def _shown(cost: ProcessResult) -> str:
    return f"{cost.seconds:.1f} s, {cost.peak_megabytes:.0f} MB"
