"""Whole processes: opledger's commands against importing Paddle."""

import subprocess
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.measure import Row, Settings, at_least, at_most, expect, run
from tools.envs import python_of

PADDLE = "3.3.1"
TARGET = "paddle@3.0.0"
OLDER_TARGET = "paddle@2.6.2"
RUNS_A_ROUND = 3
VERDICTS = (0, 1, 3)

_ASK_PADDLE = """
from paddle.utils.op_version import OpLastCheckpointChecker
print([update.name() for update in OpLastCheckpointChecker().filter_updates("roi_align")])
"""
_BARE_TYPER = """
import typer
app = typer.Typer()
@app.command()
def last(op: str): print(op)
@app.command()
def other(op: str): print(op)
app()
"""


def measure(settings: Settings) -> Iterator[Row]:
    paddle = python_of(f"paddle-{PADDLE}")
    plain, crowded = _install(settings, "plain"), _install(settings, "crowded", "numpy", "pandas")
    models = [model for model in settings.models if model.exists()]
    convert = [plain, "migrate", "--target", OLDER_TARGET, "--force", "-o"]
    conversions = {
        f"`opledger migrate` of {model.stem}, from PIR to `.pdmodel`": [
            *convert,
            settings.folder / f"converted-{index}",
            model.resolve(),
        ]
        for index, model in enumerate(models)
        if model.suffix == ".json"
    }
    commands = {
        "ask": [paddle, "-c", _ASK_PADDLE],
        "import": [paddle, "-c", "import paddle"],
        "plain": [plain, "last", "roi_align"],
        "bare": [plain.with_name("python"), "-c", _BARE_TYPER, "last", "roi_align"],
        "crowded": [crowded, "last", "roi_align"],
        **{model: [plain, "check", model.resolve(), "--target", TARGET] for model in models},
        **conversions,
    }
    runs = defaultdict(list)
    for _ in range(1 + RUNS_A_ROUND * settings.rounds):
        for name, command in commands.items():
            runs[name].append(run(settings, command, VERDICTS if name in models else (0,)))
    for name in ("ask", "plain", "crowded"):
        expect(
            "aligned" in runs[name][-1].output, True, f"whether `{name}` names the new attribute"
        )
    for model in models:
        expect(TARGET.partition("@")[2] in runs[model][-1].output, True, f"a verdict on {model}")
    for title in conversions:
        expect("convert from PIR" in runs[title][-1].output, True, f"whether {title} converts")
    # The first run compiles bytecode and indexes the catalogue.
    seconds = {name: median(done.seconds for done in all[1:]) for name, all in runs.items()}
    peaks = {name: median(done.peak_megabytes for done in all[1:]) for name, all in runs.items()}

    def milliseconds(seconds: float) -> str:
        return f"{seconds * 1000:,.0f} ms"

    def speed(title: str, ours: object, theirs: str, label: str, target: float) -> Row:
        shown = milliseconds(seconds[ours]), f"{milliseconds(seconds[theirs])} ({label})"
        return at_least(title, *shown, seconds[theirs] / seconds[ours], target)

    for name, where in (("plain", ""), ("crowded", ", beside numpy and pandas")):
        title = f"`opledger last roi_align`{where}"
        yield speed(title, name, "ask", "asking Paddle", 5)
        shown = f"{peaks[name]:.0f} MB", f"{peaks['ask']:.0f} MB (asking Paddle)"
        yield at_most(f"{title}: memory", *shown, peaks[name] / peaks["ask"], 0.33, "memory")
    title, later, first = "`opledger last roi_align`", seconds["plain"], runs["plain"][0].seconds
    bare = f"{milliseconds(seconds['bare'])} (a bare typer command)"
    yield at_most(title, milliseconds(later), bare, later / seconds["bare"], 1.2, "time")
    shown = milliseconds(first), f"{milliseconds(later)} (a later run)"
    allowed = round(2 + 1 / later, 1)
    yield at_most(f"{title}, the first time", *shown, first / later, allowed, "time")
    for model in settings.models:
        title = f"`opledger check` of {model.stem}"
        if model in models:
            yield speed(title, model, "import", "`import paddle`", 2)
        else:
            yield Row(title, "not measured: no such file; see --model", "", "")
    for title in conversions:
        yield speed(title, title, "import", "`import paddle`", 1)


def _install(settings: Settings, name: str, *packages: str) -> Path:
    """Install opledger as a user would: from a wheel, without the development tools."""
    folder, project = settings.folder / name, Path(__file__).parent.parent
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder], check=True)
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--compile-bytecode"]
    fresh = ["--reinstall-package", "opledger", "--python", folder / "bin" / "python"]
    subprocess.run([*install, *fresh, project, *packages], check=True)
    return folder / "bin" / "opledger"
