import json
import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from typer.testing import CliRunner

from opledger import Ledger
from opledger.cli.app import app

ROOT = Path(__file__).parent.parent

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

for _name in ("OPLEDGER_LEDGER", "OPLEDGER_ACTOR", "OPLEDGER_TIMEOUT"):
    os.environ.pop(_name, None)
os.environ["OPLEDGER_CACHE"] = str(ROOT / "build" / "cache")


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    """So that no test finds, or leaves, an ./opledger.db."""
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def ledger(tmp_path):
    """A new ledger at ops.db."""
    with Ledger.open(tmp_path / "ops.db", create=True, actor="tester") as opened:
        yield opened


@pytest.fixture(scope="session")
def catalog():
    with Ledger.catalog() as opened:
        yield opened


@pytest.fixture(scope="session")
def shared():
    """The reference corpus, which is kept beside the checkout."""
    folder = ROOT.parent / "shared"
    if not (folder / "paddle" / "outcomes.tsv").exists():
        pytest.skip("the reference corpus ../shared is not here")
    return folder


@dataclass
class Run:
    exit_code: int
    stdout: str
    stderr: str

    @property
    def json(self):
        return json.loads(self.stdout)


@pytest.fixture
def cli():
    """Runs a command in this process. An exception that would be a traceback fails the test."""

    def run(*args, **options):
        result = CliRunner().invoke(app, list(map(str, args)), catch_exceptions=False, **options)
        return Run(result.exit_code, result.stdout, result.stderr)

    return run
