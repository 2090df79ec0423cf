"""The same jobs, on a PostgreSQL ledger."""

from pathlib import Path

import pytest

from opledger import Ledger, StorageError, audit
from tests.audit.samples import bodies_of, write
from tests.store.conftest import database, new_machine, server, url  # noqa: F401
from tests.store.servers import PASSWORD


def test_a_url_is_restored_to_sealed_proved_exported_and_backed_up(url, new_machine, cli, lines):  # noqa: F811
    assert cli("restore", write(lines[:3]), "--ledger", url).exit_code == 1
    with pytest.raises(StorageError):
        Ledger.open(url)
    assert audit.restore(write(lines[:4]), url).appended == 4
    assert cli("restore", write(lines[:-1]), "--ledger", url).exit_code == 1
    said = [cli("restore", write(lines), "--ledger", url)]
    assert f"{len(lines) - 4} of them new" in said[0].stdout
    new_machine("second")
    sealed = ["--against", "seal", "--key", "key.pub"]
    for command in (
        ["backup", "copy.db"], ["seal", "--new-key", "key", "-o", "seal"], ["verify", *sealed],
        ["prove", 3, "-o", "proof"], ["export", "-o", "again.jsonl"], ["export", "-o", "a.html"],
    ):  # fmt: skip
        said.append(cli(*command, "--ledger", url))
    said += [cli("verify", file, *sealed) for file in ("copy.db", "proof", "again.jsonl")]
    assert [run.stderr for run in said if run.exit_code] == []
    assert PASSWORD not in repr(said) + Path("a.html").read_text("utf-8")
    assert Path("again.jsonl").read_bytes().splitlines() == lines
    with Ledger.open("copy.db") as copy:
        assert bodies_of(copy) == lines
