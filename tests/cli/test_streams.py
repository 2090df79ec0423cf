"""Standard streams that are closed, full, or a pipe without a reader."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")

REC = Path(__file__).parents[2] / "examples" / "rec"


@pytest.fixture
def shell(ledger, cli):
    """Runs a command line on ops.db, which holds one checkpoint."""
    cli("add", "resize", "--note", "First.", "--ledger", "ops.db")

    def run(line, stdout=subprocess.PIPE, unbuffered=""):
        variables = {**os.environ, "OPLEDGER_LEDGER": "ops.db", "PYTHONUNBUFFERED": unbuffered}
        command = ["sh", "-c", f'exec "$0" -m opledger {line}', sys.executable]
        return subprocess.run(
            command, stdout=stdout, stderr=subprocess.PIPE, text=True, env=variables
        )

    return run


@pytest.fixture
def unread_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    yield writer
    os.close(writer)


@pytest.mark.parametrize(
    "line", ["log >&-", "export >/dev/full", "--help >/dev/full", "--version >&-"]
)
def test_a_result_that_is_lost_is_an_error(shell, line):
    run = shell(line)
    assert run.returncode == 2
    assert run.stderr.startswith("error: cannot write to standard output: ")
    assert run.stderr.count("\n") == 1


@pytest.mark.parametrize("line", ["log", "--help"])
def test_a_pipe_without_a_reader_ends_a_query_quietly(shell, unread_pipe, line):
    run = shell(line, unread_pipe)
    assert (run.returncode, run.stderr) == (141, "")


def test_a_commit_is_not_reported_as_failed(shell, ledger, unread_pipe):
    add = "add resize --note Again."
    for run in (shell(f"{add} >&-"), shell(f"{add} >/dev/full", unbuffered="1")):
        assert run.returncode == 0 and run.stderr.startswith("warning: the command succeeded")
    for run in (shell(add, unread_pipe), shell(f"{add} <&- >&- 2>&-")):
        assert (run.returncode, run.stderr) == (0, "")
    assert ledger.at("local").version("resize") == 5
    assert shell(f"{add} --expect-version 1 >/dev/full 2>/dev/full").returncode == 1


@pytest.mark.parametrize(
    "line", ["init made", "backup made", f"migrate '{REC}' -t paddle@3.0.0 -o made"]
)
def test_a_file_that_was_written_is_not_reported_as_failed(shell, line):
    assert shell(f"{line} >/dev/full").returncode == 0 and os.path.exists("made")


def test_a_message_that_is_lost_changes_nothing(shell, cli):
    assert shell("export -o log.jsonl 2>&-").returncode == 0
    assert cli("verify", "log.jsonl").exit_code == 0
    run = shell("history absent 2>/dev/full")
    assert (run.returncode, run.stdout) == (2, "")


def test_closed_input_is_not_an_empty_export(shell):
    run = shell("verify - <&-")
    assert run.returncode == 2 and run.stderr.startswith("error: cannot read ")
