"""opledger.compat.paddle answers as the real Paddle does."""

import json
from pathlib import Path

import pytest

from conformance.runtime import ask
from opledger.compat import paddle as compat
from tools import envs
from tools.results import Table

AGREEMENT = Table(
    name="paddle-8-version-api",
    title="Paddle's version API",
    command="make conformance ONLY=conformance/runtime/test_version_api.py",
    inputs="seen",
    columns=("release", "answers of `filter_updates`, all equal to Paddle's"),
    method="""
    Each release is asked for its version map, every history, and `filter_updates` for each
    operator, kind and key. Kinds, names and defaults must be equal from the catalogue, and notes
    and remarks too after `opledger import paddle`.
    """,
)


@pytest.fixture(scope="module", params=["2.6.2", "3.0.0", "3.3.1"])
def release(request):
    return request.param


@pytest.fixture(scope="module")
def real(release, run_in, tmp_path_factory):
    output = tmp_path_factory.mktemp("real") / "answers.json"
    run_in(f"paddle-{release}", ask.__file__, output)
    return json.loads(output.read_bytes())


def ours(release, ledger):
    compat.use(f"paddle@{release}", ledger=ledger)
    return ask.answers(
        compat.OpLastCheckpointChecker, compat.OpUpdateType, compat.get_op_version_map
    )


def without_text(value):
    if isinstance(value, dict):
        return {k: without_text(v) for k, v in value.items() if k not in ("note", "remark")}
    return [without_text(item) for item in value] if isinstance(value, list) else value


def test_the_catalogue_gives_every_kind_name_and_default(release, real, catalog):
    assert len(real["filtered"]) > 300
    assert without_text(ours(release, catalog)) == without_text(real)
    AGREEMENT.update((release, real["questions"]))


def test_an_import_gives_the_remarks_too_and_a_second_appends_nothing(release, real, cli):
    python = envs.python_of(f"paddle-{release}")
    assert cli("init").exit_code == 0
    assert "events appended" in cli("import", "paddle", "--python", python).stdout
    assert ours(release, Path("opledger.db")) == real
    head = cli("verify", "--format", "json").json
    assert cli("import", "paddle", "--python", python).stdout.endswith("; unchanged\n")
    assert cli("verify", "--format", "json").json == head
