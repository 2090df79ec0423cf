"""Whole networks in PIR, each with inputs and reference outputs, made once and kept.

A folder holds model.json, model.pdiparams, inputs.npz and outputs.npz. One with a single input and
output also has input.npy and output.npy, for the corpus's judges.
"""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np

from conformance.paddle.judge import SHARED
from opledger.frameworks.paddle.formats.reader import read_program
from opledger.frameworks.paddle.weights import loaded_name, write_weights
from tools import envs

HERE = Path(__file__).parent


def _kept(name, make):
    folder = envs.sweep_home() / "pir-networks" / name
    if not (folder / "done").exists():
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        make(folder)
        (folder / "done").touch()
    return sorted(path for path in folder.iterdir() if path.is_dir())


def _run(release, *arguments):
    command = [envs.python_of(f"paddle-{release}"), *arguments]
    done = subprocess.run(command, env=envs.environment(), capture_output=True, encoding="utf-8")
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


def small_networks(release):
    """The 13 of the corpus's make_networks.py. The reference is the eager result."""
    return _kept(f"small-{release}", lambda to: _run(release, SHARED / "make_networks.py", to))


def other_networks(release):
    """Those of other_networks.py. The reference is the eager result."""
    return _kept(f"other-{release}", lambda to: _run(release, HERE / "other_networks.py", to))


def unseen_networks(release):
    """Those of unseen_networks.py. The reference is the eager result."""
    return _kept(f"unseen-{release}", lambda to: _run(release, HERE / "unseen_networks.py", to))


def applied_networks(release):
    """Those of applied_networks.py. The reference is the eager result."""
    return _kept(f"applied-{release}", lambda to: _run(release, HERE / "applied_networks.py", to))


def random_networks(release, seed):
    """Those of random_networks.py. The reference is the eager result."""
    script = HERE / "random_networks.py"
    return _kept(f"random-{release}-{seed}", lambda to: _run(release, script, to, str(seed)))


def public_graphs():
    """The corpus's public graphs, with seeded weights. The reference is the result on 3.0.0."""

    return _kept("public", lambda to: _seed_and_run(sorted(SHARED.glob("public/*.json")), to))


def _seed_and_run(graphs, parent):
    # Hardswish halves a small signal, so some need larger weights for the input to matter.
    for gain in (1, 1.5, 1.65, 1.8, 2):
        predict("3.0.0", [_seeded(graph, parent / graph.stem, gain) for graph in graphs])
        graphs = [graph for graph in graphs if not _keep_reference(parent / graph.stem)]
        if not graphs:
            return
    raise AssertionError(f"these ignore their input: {graphs}")


def _is_detections(output):
    """Rows of a class, a score and a box."""
    return output.ndim == 2 and output.shape[1] == 6


def _keep_reference(folder):
    """Whether the input changed the result by far more than the tolerance."""
    (folder / "predicted.npz").replace(folder / "outputs.npz")
    inputs, outputs, halved = (
        _arrays(folder / f"{n}.npz") for n in ("inputs", "outputs", "halved")
    )
    assert np.isfinite(outputs[0]).all(), folder
    if len(inputs) == len(outputs) == 1:
        np.save(folder / "input.npy", inputs[0])
        np.save(folder / "output.npy", outputs[0])
    first, second = (np.sort(o[:, 1]) if _is_detections(o) else o for o in (halved[0], outputs[0]))
    return np.abs(first - second).max() > 1e-3


def _seeded(graph, folder, gain):
    folder.mkdir(exist_ok=True)
    shutil.copyfile(graph, folder / "model.json")
    program, random = read_program(graph), np.random.RandomState(0)
    weights = [
        program.root.tensor(node.writes()[0])._replace(name=loaded_name(node))
        for node in program.root.nodes
        if node.op == "builtin.parameter"
    ]
    drawn = {weight: _weight(weight, random, gain) for weight in weights}
    with (folder / "model.pdiparams").open("wb") as file:
        write_weights(file, {w: values.astype(w.dtype).tobytes() for w, values in drawn.items()})
    inputs = {}
    for name, _, shape in program.inputs():
        shape = [1, *(96 if size < 0 else size for size in shape[1:])]
        sizes = {"im_shape": np.full(shape, 640), "scale_factor": np.full(shape, 1.25)}
        inputs[name] = sizes.get(name, random.uniform(-1, 1, shape)).astype("float32")
    if program.root.nodes[-2].op == "grid_sample":
        # It resamples its input, and noise would magnify the rounding of each coordinate.
        inputs = {n: np.cumsum(np.cumsum(x, 2), 3) / np.float32(96) for n, x in inputs.items()}
    np.savez(folder / "inputs.npz", **inputs)
    return folder


def _weight(tensor, random, gain):
    """Values that keep the signal alive, and do not amplify rounding."""
    name, dtype, shape = tensor
    normal = random.normal(size=shape)
    if dtype == "bool":
        return normal < 1
    if name.startswith("eager_tmp"):
        return random.uniform(0.5, 1.5, shape)
    if name.startswith("p_re_lu"):
        return np.full(shape, 0.25)
    if len(shape) == 1:
        is_shift = ".b_" in name or name.partition(".")[2].startswith("w_1")
        return normal * (0.5 if gain > 1 and is_shift else 0.1) + (0 if is_shift else 1)
    if len(shape) == 2 and shape[1] > 10_000:
        return normal / np.sqrt(shape[0]) * 4  # or every character's score is below the tolerance
    if len(shape) == 2:
        # Boxes and sampling offsets decide where the next layer looks.
        return (
            normal / np.sqrt(shape[0]) * (0.01 if shape[1] in (4, 192) and shape[0] == 256 else 1)
        )
    return normal / np.sqrt(np.prod(shape[1:])) * gain


def predict(release, folders):
    """Run each folder's model twice, into predicted.npz. Returns, by folder, its output names."""
    lines = _run(release, HERE / "predict_networks.py", *folders).splitlines()
    return dict(zip(folders, [json.loads(line) for line in lines if line[:2] == '["'], strict=True))


def _arrays(path):
    with np.load(path) as saved:
        return list(saved.values())


def difference(folder, of_largest=0.0):
    """How predicted.npz departs from the reference, or "".

    The tolerance is the judge's, or this share of an output's largest value.
    """
    for got, want in zip(
        *(_arrays(folder / f"{n}.npz") for n in ("predicted", "outputs")), strict=True
    ):
        if (got.shape, got.dtype) != (want.shape, want.dtype):
            return f"{got.dtype}{got.shape}, expected {want.dtype}{want.shape}"
        if _is_detections(want):  # two whose scores differ only by rounding may change places
            close = np.isclose(got[:, None], want, rtol=1e-4, atol=1e-5).all(2)
            if close.any(0).all() and close.any(1).all():
                got, want = got[:, 1], want[:, 1]
        atol = max(1e-5, of_largest * np.abs(want).max(initial=0)) if of_largest else 1e-5
        if not np.allclose(got, want, rtol=1e-4, atol=atol):
            return f"differs by up to {np.abs(got - want).max():.2g}"
    return ""
