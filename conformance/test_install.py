"""The main job, from each way of installing, in a clean environment outside the checkout.

Everything is built from the last commit, so that a file which git lacks is noticed.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tools import envs

ROOT = Path(__file__).parent.parent
UV = (sys.executable, "-m", "uv")
EXTRAS = "[cpp,onnx,postgres]"


def run(*command, **options):
    finished = subprocess.run(
        list(map(str, command)), capture_output=True, text=True, errors="replace", **options
    )
    assert finished.returncode == 0, (finished.stdout + finished.stderr)[-6000:]
    return finished.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """With no ../shared beside it."""
    folder = tmp_path_factory.mktemp("install") / "clone"
    run("git", "clone", "--quiet", ROOT, folder)
    run(*UV, "build", "--quiet", "--out-dir", folder.parent / "dist", folder)
    return folder


def install(folder, python, *arguments):
    run(envs.base_python(python), "-m", "venv", "--without-pip", folder)
    run(*UV, "pip", "install", "--quiet", "--python", folder / "bin" / "python", *arguments)
    return folder / "bin"


def requirement(clone, kind):
    if kind == "git":
        return f"git+{clone.as_uri()}"
    return next((clone.parent / "dist").glob("*.whl" if kind == "wheel" else "*.tar.gz"))


@pytest.fixture
def read_only_home():
    """A prefix that runs a command with a home folder that not even root can write to."""
    with tempfile.TemporaryDirectory() as home:
        if os.geteuid():
            os.chmod(home, 0o555)
            yield ["env", f"HOME={home}"]
        else:
            script = 'mount -t tmpfs -o ro none "$HOME" && exec "$@"'
            yield ["env", f"HOME={home}", "unshare", "--mount", "sh", "-c", script, "sh"]


@pytest.mark.parametrize(
    ("kind", "python"), [("wheel", "3.10"), ("sdist", "3.13"), ("git", "3.11")]
)
def test_the_main_job_runs_with_a_read_only_home_and_an_ascii_locale(
    clone, tmp_path, read_only_home, kind, python
):
    programs = install(tmp_path / "env", python, requirement(clone, kind))
    shutil.copytree(clone / "examples", "examples")
    env = {
        "PATH": f"{programs}{os.pathsep}{os.defpath}",
        "TMPDIR": str(tmp_path),
        "LC_ALL": "C",
        "PYTHONUTF8": "0",
        "PYTHONCOERCECLOCALE": "0",
    }

    def opledger(*arguments):
        return run(*read_only_home, "opledger", *arguments, env=env)

    assert "ok on paddle@3.0.0" in run(*read_only_home, "sh", "examples/demo.sh", env=env)
    assert len(list(tmp_path.glob("opledger-*/catalog-*.db"))) == 1
    assert json.loads(opledger("history", "Softmax", "--at", "onnx", "--format", "json"))
    assert "strategy" in opledger("--help")
    assert "<html" in opledger("export", "--format", "html", "--op", "roi_align")
    assert "parallel" in opledger("strategy", "show", "examples/strategies/dp8.ckpt")
    opledger("gate", "examples/ops.yaml", "examples/ops.yaml")


@pytest.mark.parametrize(("python", "resolution"), [("3.10", "lowest-direct"), ("3.13", "highest")])
def test_the_tests_pass_at_both_ends_of_the_declared_versions(clone, tmp_path, python, resolution):
    arguments = ("--resolution", resolution, "--editable", f"{clone}{EXTRAS}")
    programs = install(tmp_path / "env", python, *arguments)
    # The tools come second, so that only the product's dependencies are at their lowest.
    tools = (
        "pytest",
        "pytest-xdist",
        "hypothesis",
        "jsonschema",
        "numpy",
        "filelock",
        "eventsourcing",
        "datasette",
    )
    run(*UV, "pip", "install", "--quiet", "--python", programs / "python", *tools)
    print(run(programs / "pytest", "-q", "-n", "auto", cwd=clone, timeout=1200).splitlines()[-1])


def test_make_demo_and_make_test_pass_in_a_fresh_clone(clone):
    assert "ok on paddle@3.0.0" in run("make", "demo", cwd=clone)
    print(run("make", "test", cwd=clone).splitlines()[-1])
