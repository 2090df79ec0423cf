"""Runs model folders on a real consumer, and says how each departs from its reference."""

import json
import subprocess

import numpy as np

from conformance.paddle.judge import SHARED
from tools import envs
from tools.consumers.lab import ConsumerLab

TOLERANCE = 1e-3
"""Of the largest value, as in the corpus's judge."""


def by_the_corpus_judge(consumer, folders):
    """By folder, "" or what went wrong. It uses each tool's own command, on one input."""
    if not folders:
        return {}
    python = envs.python_of(consumer.replace("@", "-"))
    command = [python, SHARED / "run_consumer.py", consumer.partition("@")[0], *folders]
    # paddle2onnx 2 has its optimiser install what is missing.
    variables = {**envs.environment(), "PIP_NO_INDEX": "1", "POLYGRAPHY_INSTALL_CMD": "false"}
    done = subprocess.run(command, env=variables, capture_output=True, check=True)
    answers = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
    return {
        folder: f"{answer['outcome']} {answer['detail']}".removeprefix("same").strip()
        for folder, answer in zip(folders, answers, strict=True)
    }


def by_every_output(consumer, folders):
    """As `by_the_corpus_judge`, for any number of inputs and outputs. Runs are kept."""
    found = {}
    with ConsumerLab(consumer, envs.sweep_home()) as tool:
        for folder in folders:
            got, wanted = (
                tool.run_folder(folder, _arrays(folder, "input")),
                _arrays(folder, "output"),
            )
            problems = [got] if isinstance(got, str) else map(_difference, got, wanted)
            found[folder] = next(filter(None, problems), "")
    return found


def _arrays(folder, name):
    if not (folder / f"{name}s.npz").exists():
        return [np.load(folder / f"{name}.npy")]
    with np.load(folder / f"{name}s.npz") as saved:
        return list(saved.values())


def _difference(got, want):
    if got.shape != want.shape:
        return f"shape {got.shape}, expected {want.shape}"
    got, want = got.astype("float64"), want.astype("float64")
    if want.ndim == 2 and want.shape[1] == 6:  # detections whose scores are equal but for rounding
        margin = TOLERANCE * np.abs(want).max(0).clip(1e-3)
        close = (np.abs(got[:, None] - want) <= margin).all(2)
        if close.any(0).all() and close.any(1).all():
            got, want = got[:, 1], want[:, 1]
    scale = np.abs(want[np.isfinite(want)]).max(initial=1e-3)
    if np.allclose(got, want, rtol=0, atol=TOLERANCE * scale, equal_nan=True):
        return ""
    return f"differs by up to {np.abs(got - want).max() / scale:.3g} of the largest value"
