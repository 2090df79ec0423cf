"""Real frameworks, each in a virtual environment of its own.

    python -m tools.envs [NAME...]    build those, or all
    python -m tools.envs --for-tests  build those that `make test` uses

Environments live in $OPLEDGER_ENVS (default ~/.cache/opledger-envs) and are built on first use.
Their Pythons come from pyenv, PATH or, failing those, conda-forge by way of micromamba.
"""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

PADDLE_LISTING = Path(__file__).with_name("paddle_releases.txt")
PADDLE_RELEASES = tuple(PADDLE_LISTING.read_text(encoding="utf-8").split())
ONNXRUNTIME_RELEASES = (
    "1.2.0", "1.3.0", "1.4.0", "1.5.2", "1.6.0", "1.7.0", "1.8.1", "1.9.0", "1.10.0", "1.11.1",
    "1.12.1", "1.13.1", "1.14.1", "1.15.1", "1.16.3", "1.17.3", "1.18.1", "1.19.2", "1.20.1",
    "1.21.1", "1.22.1", "1.23.2", "1.24.4", "1.25.1", "1.26.0", "1.27.0", "1.28.0", "1.29.0",
    "1.30.0", "1.31.1", "1.32.0",
)  # fmt: skip
_STAMP = "recipe.txt"


class MissingPython(Exception):
    """No interpreter of the version is installed, and nothing is there to install one."""


@dataclass(frozen=True)
class Recipe:
    python: str
    packages: tuple[str, ...]


class BareRecipe(Recipe):
    """Installed without dependencies, among which are compilers and OpenVINO's telemetry."""


class PipRecipe(Recipe):
    """Installed by pip, whose configuration may name a build without CUDA."""


def _onnxruntime(release: str) -> Recipe:
    minor = int(release.split(".")[1])
    numpy = "numpy<2" if minor < 19 else "numpy"
    return BareRecipe("3.7" if minor < 15 else "3.11", (f"onnxruntime=={release}", numpy))


def _paddle2onnx(release: str, paddle: str) -> Recipe:
    """These releases import Paddle. Release 2 would download onnx-graphsurgeon on first use."""
    beside = (f"paddlepaddle=={paddle}", "onnxruntime==1.19.2", "numpy<2", "setuptools", "six")
    folding = ("onnx-graphsurgeon==0.5.8",) if release.startswith("2.") else ()
    return Recipe("3.11", (f"paddle2onnx=={release}", *beside, "packaging", *folding))


ONNX_RUNTIMES = {
    **{f"onnxruntime-{release}": _onnxruntime(release) for release in ONNXRUNTIME_RELEASES},
    "opencv-4.7.0": BareRecipe("3.11", ("opencv-python-headless==4.7.0.72", "numpy<2")),
    "opencv-4.10.0": BareRecipe("3.11", ("opencv-python-headless==4.10.0.84", "numpy<2")),
    "opencv-4.14.0": BareRecipe("3.11", ("opencv-python-headless==4.14.0.94", "numpy")),
    "opencv-5.1.0": BareRecipe("3.11", ("opencv-python-headless==5.1.0.95", "numpy")),
    "openvino-2023.0.2": BareRecipe("3.11", ("openvino==2023.0.2", "numpy<2")),
    "openvino-2024.6.0": BareRecipe("3.11", ("openvino==2024.6.0", "numpy<2", "packaging")),
    "openvino-2026.5.1": BareRecipe("3.11", ("openvino==2026.5.1", "numpy", "packaging")),
}

RECIPES = {
    **{
        f"paddle-{release}": Recipe("3.11", (f"paddlepaddle=={release}", "setuptools"))
        for release in PADDLE_RELEASES[2:]
    },
    "paddle-2.6.2": Recipe("3.11", ("paddlepaddle==2.6.2", "setuptools", "numpy<2")),
    "paddle-1.8.5": Recipe("3.7", ("paddlepaddle==1.8.5", "protobuf<3.21")),
    "paddle-lite-2.10": Recipe("3.7", ("paddlelite==2.10", "numpy")),
    "paddle-lite-2.12": Recipe("3.7", ("paddlelite==2.12", "numpy")),
    "paddle2onnx-1.1.0": Recipe(
        "3.11", ("paddle2onnx==1.1.0", "onnxruntime==1.19.2", "numpy<2", "six")
    ),
    "paddle-lite-2.13rc0": Recipe("3.10", ("paddlelite==2.13rc0", "numpy<2")),
    "paddle-lite-2.14rc0": Recipe("3.7", ("paddlelite==2.14rc0", "numpy")),
    "paddle2onnx-1.3.1": _paddle2onnx("1.3.1", "2.6.2"),
    "paddle2onnx-2.0.2rc3": _paddle2onnx("2.0.2rc3", "3.0.0"),
    "paddle2onnx-2.1.0": _paddle2onnx("2.1.0", "3.3.1"),
    "mindspore": Recipe("3.11", ("mindspore==2.10.0",)),
    **ONNX_RUNTIMES,
    "torch": PipRecipe("3.11", ("torch==2.13.0", "transformers==4.49.0", "onnxscript")),
    "tract": BareRecipe("3.11", ("tract==0.23.9", "numpy")),
}

# The fewest on which every rule's steps can be run.
FOR_TESTS = (
    "paddle-1.8.5", "paddle-2.6.2", "paddle-3.0.0", "paddle-3.3.1",
    "paddle-lite-2.10", "paddle2onnx-1.1.0", "tract",
)  # fmt: skip


def environment() -> dict[str, str]:
    """Variables for running a framework: without cached bytecode each import takes seconds."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def home() -> Path:
    return Path(os.environ.get("OPLEDGER_ENVS", Path.home() / ".cache" / "opledger-envs"))


def sweep_home() -> Path:
    """Where the sweeps keep their models and runs."""
    return Path(os.environ.get("OPLEDGER_SWEEP", Path.home() / ".cache" / "opledger-sweep"))


def is_built(name: str) -> bool:
    """Whether the named environment is there, made from today's recipe."""
    stamp = home() / name / _STAMP
    return stamp.exists() and stamp.read_text() == repr(RECIPES[name])


def python_of(name: str) -> Path:
    """The interpreter of the named environment, built first if it is missing or outdated."""
    recipe = RECIPES[name]
    home().mkdir(parents=True, exist_ok=True)
    folder = home() / name
    with FileLock(home() / f"{name}.lock"):
        if not is_built(name):
            _build(folder, recipe)
            (folder / _STAMP).write_text(repr(recipe))
    return folder / "bin" / "python"


def _build(folder: Path, recipe: Recipe) -> None:
    print(f"installing {' '.join(recipe.packages)}", file=sys.stderr)
    python = folder / "bin" / "python"
    create = [base_python(recipe.python), "-m", "venv", "--clear", folder]
    if isinstance(recipe, BareRecipe):
        packages = folder / "lib" / f"python{recipe.python}" / "site-packages"
        uv = [sys.executable, "-m", "uv", "pip", "install", "-q", "--no-deps", "--no-build"]
        uv += ["--python", sys.executable, "--python-version", recipe.python]
        steps = [[*create, "--without-pip"], [*uv, "--target", packages, *recipe.packages]]
    elif isinstance(recipe, PipRecipe):
        steps = [create, [python, "-m", "pip", "install", "-q", "--no-compile", *recipe.packages]]
    elif recipe.python == "3.7":  # too old for uv
        steps = [
            create,
            [python, "-m", "pip", "install", "-q", "pip==24.0"],  # the last for Python 3.7
            [python, "-m", "pip", "install", "-q", "--prefer-binary", *recipe.packages],
        ]
    else:
        uv = [sys.executable, "-m", "uv", "pip", "install", "-q", "--python", python]
        steps = [[*create, "--without-pip"], [*uv, *recipe.packages]]
    for step in steps:
        subprocess.run(step, check=True, env=environment())


def base_python(version: str) -> Path:
    pyenv = Path(os.environ.get("PYENV_ROOT", Path.home() / ".pyenv"))
    found = sorted(pyenv.glob(f"versions/{version}.*/bin/python"))
    if found:
        return found[-1]
    if on_path := shutil.which(f"python{version}"):
        return Path(on_path)
    if micromamba := shutil.which("micromamba"):
        return _conda_python(micromamba, version)
    raise MissingPython(
        f"Python {version} is needed: put python{version} or micromamba on PATH, or use pyenv."
    )


def _conda_python(micromamba: str, version: str) -> Path:
    folder = home() / f"python-{version}"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(f"{folder}.lock"):
        if not (folder / _STAMP).exists():
            print(f"installing Python {version}", file=sys.stderr)
            shutil.rmtree(folder, ignore_errors=True)  # what an interrupted run left
            create = [micromamba, "create", "-qy", "--override-channels", "-c", "conda-forge"]
            subprocess.run([*create, "-p", str(folder), f"python={version}"], check=True)
            (folder / _STAMP).touch()
    return folder / "bin" / "python"


if __name__ == "__main__":
    try:
        for wanted in FOR_TESTS if sys.argv[1:] == ["--for-tests"] else sys.argv[1:] or RECIPES:
            print(python_of(wanted))
    except MissingPython as error:
        sys.exit(str(error))
