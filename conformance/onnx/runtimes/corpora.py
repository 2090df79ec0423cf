"""Folders that each hold model.onnx and inputs.npz."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from platformdirs import user_cache_path

from tools import envs

CACHE = user_cache_path("opledger-conformance")
SHARED = Path(__file__).parents[4] / "shared" / "onnx"


def shared(kind):
    if not SHARED.exists():
        pytest.skip("the reference corpus ../shared is not here")
    return sorted(path.parent for path in SHARED.glob(f"{kind}/*/model.onnx"))


def exported(group):
    folder = CACHE / f"exported-{group}"
    if not (folder / "done").exists():
        script = Path(__file__).with_name("export.py")
        subprocess.run([envs.python_of("torch"), script, group, folder], check=True)
        (folder / "done").touch()
    return sorted(path.parent for path in folder.glob("*/inputs.npz"))


def _speech():
    from huggingface_hub import hf_hub_download

    wheel = CACHE / "silero-vad-5.1.2"
    if not wheel.exists():
        install = ["uv", "pip", "install", "-q", "--no-deps", "--python", sys.executable]
        target = ["--target", wheel, "silero-vad==5.1.2"]
        subprocess.run([sys.executable, "-m", *install, *target], check=True)
    random = np.random.default_rng(0)
    voice = "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx"
    without_noise = np.array([0, 1, 0], np.float32)
    phonemes = {"input": random.integers(1, 100, (1, 9)), "input_lengths": np.array([9])}
    sound = {"input": random.uniform(-1, 1, (1, 576)).astype(np.float32), "sr": np.array(16000)}
    return {
        "piper": (
            hf_hub_download("rhasspy/piper-voices", voice),
            phonemes | {"scales": without_noise},
        ),
        "silero-vad": (
            wheel / "silero_vad" / "data" / "silero_vad.onnx",
            sound | {"state": np.zeros((2, 1, 128), np.float32)},
        ),
    }


def trained():
    """Public models with their weights."""
    from huggingface_hub import hf_hub_download

    from conformance.onnx.test_networks import NETWORKS

    loaded = {name: load() for name, load in NETWORKS.items()}
    found = {name: (path, feeds[0]) for name, (path, feeds) in loaded.items()} | _speech()
    quantised = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
    found["all-MiniLM-L6-v2-quantised"] = quantised, found["all-MiniLM-L6-v2"][1]
    for name, (path, feeds) in found.items():
        folder = CACHE / "trained" / name
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(path, folder / "model.onnx")
        np.savez(folder / "inputs.npz", **feeds)
    return [CACHE / "trained" / name for name in found]


class Corpus(NamedTuple):
    description: str
    folders: Callable[[], list[Path]]
    inputs: str = "seen"
    """Whether it was `seen` while the cases and the rewrites were written, or `unseen`."""


CORPORA = {
    "networks": Corpus("small networks", partial(shared, "networks")),
    "cases": Corpus("awkward cases", partial(shared, "cases")),
    "trained": Corpus("trained: MiniLM, quantised too, Piper, Silero VAD and PP-OCR", trained),
    "tuning": Corpus("transformers architectures", lambda: exported("tuning")[::3]),
    "tuning-blocks": Corpus("random torch networks", partial(exported, "blocks-1")),
    "held-out": Corpus("transformers architectures", partial(exported, "held-out"), "unseen"),
    "held-out-blocks": Corpus("random torch networks", partial(exported, "blocks-4"), "unseen"),
}
