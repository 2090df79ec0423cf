"""`check`, `migrate` and `inspect` of ONNX models, against opening them in onnxruntime."""

import shutil
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median

from huggingface_hub import hf_hub_download

from benchmarks.measure import ProcessResult, Row, Settings, at_most, expect, run
from benchmarks.onnx_networks import NODES_A_LAYER, save_encoder
from benchmarks.startup import _install

TARGETS = ("onnx@12", "onnxruntime@1.6")
LIMITS = {"check": 1.5, "migrate": 2.5, "inspect": 5}
_YARDSTICK = """
import sys, onnx, onnxruntime
onnxruntime.InferenceSession(sys.argv[1], providers=["CPUExecutionProvider"])
"""


def measure(settings: Settings) -> Iterator[Row]:
    settings, folder = replace(settings, cpu_time=True), settings.folder
    opledger = _install(settings, "onnx", "onnx", "onnxruntime")
    layers = 2000 // NODES_A_LAYER
    deep = save_encoder(folder / "deep.onnx", layers, 32)
    wide = save_encoder(folder / "wide.onnx", 4, 1024)
    mini = shutil.copyfile(
        hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "mini.onnx"
    )
    run(settings, [opledger, "inspect", deep])  # the first run indexes the catalogue
    for title, model in (("2,000 nodes", deep), ("200 MB", wide), ("MiniLM", mini)):
        commands = _commands(opledger, model)
        yardstick = [opledger.with_name("python"), "-c", _YARDSTICK, model]
        done = _in_turns(settings, {"yardstick": yardstick, **commands})
        theirs = done["yardstick"].seconds
        for name, (_, command, *_) in commands.items():
            shown = f"{done[name].seconds:.2f} s", f"{theirs:.2f} s (the yardstick)"
            ratio = done[name].seconds / theirs
            yield at_most(f"{title}: {name}", *shown, ratio, LIMITS[str(command)], "CPU time")
        if model is not deep:
            peak = max(each.peak_megabytes for name, each in done.items() if "migrate" in name)
            size = model.stat().st_size / 1e6
            shown = f"{peak:.0f} MB", f"{size:.0f} MB (the file)"
            yield at_most(f"{title}: memory of `migrate`", *shown, peak / size, 1.5, "memory")
    yield from _scaling(settings, opledger, layers)
    huge = save_encoder(folder / "huge.onnx", 15, 2048, external=True)
    done = run(settings, _commands(opledger, huge)[f"`migrate` for {TARGETS[0]}"])
    shown = f"{done.peak_megabytes:.0f} MB", "400 MB (the limit)"
    title = "3 GB of external weights: memory of `migrate`"
    yield at_most(title, *shown, done.peak_megabytes / 400, 1, "memory")


def _commands(opledger: Path, model: Path) -> dict[str, list[object]]:
    output = ["--force", "-o", model.with_stem(f"{model.stem}-new")]
    commands: dict[str, list[object]] = {
        f"`{command}` for {target}": [opledger, command, model, "--target", target, *options]
        for command, options in (("check", []), ("migrate", output))
        for target in TARGETS
    }
    return commands | {"`inspect`": [opledger, "inspect", model]}


def _scaling(settings: Settings, opledger: Path, layers: int) -> Iterator[Row]:
    """Start-up would hide the growth, so the cost of one layer is taken off both."""
    name = f"`migrate` for {TARGETS[1]}"
    models = {
        n: save_encoder(settings.folder / f"{n}.onnx", n, 32) for n in (1, 5 * layers, 50 * layers)
    }
    done = _in_turns(settings, {str(n): _commands(opledger, m)[name] for n, m in models.items()})
    least, small, large = (each.seconds for each in done.values())
    shown = f"{large - least:.2f} s", f"{small - least:.2f} s (10,000 nodes)"
    ratio = (large - least) / (small - least)
    yield at_most(f"100,000 nodes: {name}, without start-up", *shown, ratio, 11, "CPU time")


def _in_turns(
    settings: Settings, commands: Mapping[str, Sequence[object]]
) -> dict[str, ProcessResult]:
    runs = defaultdict(list)
    for _ in range(settings.rounds):
        for name, command in commands.items():
            runs[name].append(run(settings, command, (0, 1) if "check" in command else (0,)))
            expect(bool(runs[name][-1].output), name != "yardstick", f"whether {name} answers")
    return {
        name: ProcessResult(
            median(each.seconds for each in all), max(each.peak_megabytes for each in all), ""
        )
        for name, all in runs.items()
    }
