"""The reference corpus and its judge, which runs model folders on a real release."""

import json
import shutil
import subprocess
from pathlib import Path

import pytest

from tools import envs

SHARED = Path(__file__).parents[3] / "shared" / "paddle"

needs_corpus = pytest.mark.skipif(
    not SHARED.exists(), reason="the reference corpus ../shared is not here"
)


def renamed_copies(folders, home):
    """By original, a writable copy whose name gives nothing away."""
    copies = {folder: home / f"m{index}" for index, folder in enumerate(folders)}
    for folder, copy in copies.items():
        copy.mkdir()
        for file in folder.iterdir():
            shutil.copyfile(file, copy / file.name)
    return copies


def judge(release, folders, record=False, onednn=False):
    """By folder, "same" or what went wrong. With `record`, the output becomes the reference."""
    if not folders:
        return {}
    python = envs.python_of(f"paddle-{release}")
    flags = ["--record"] * record + ["--default"] * onednn
    command = [python, SHARED / "run_model.py", *flags, *folders]
    done = subprocess.run(command, env=envs.environment(), capture_output=True, check=True)
    answers = [json.loads(line) for line in done.stdout.splitlines() if line.startswith(b"{")]
    return {
        folder: f"{answer['outcome']} {answer['detail']}".strip()
        for folder, answer in zip(folders, answers, strict=True)
    }
