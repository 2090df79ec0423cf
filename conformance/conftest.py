"""Fixtures for comparing with the real frameworks. Their interpreters come from tools.envs."""

import subprocess

import pytest

from tests.conftest import _in_empty_folder, catalog, cli, ledger, shared  # noqa: F401
from tools import envs


@pytest.fixture(scope="session")
def run_in():
    """`run_in("paddle-3.3.1", script, *args)` runs a script there and returns what it printed."""

    def run(name, *args):
        finished = subprocess.run(
            [envs.python_of(name), *map(str, args)],
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            env=envs.environment(),
        )
        assert finished.returncode == 0, finished.stderr[-3000:]
        return finished.stdout

    return run
