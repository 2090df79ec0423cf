import signal
import subprocess
import sys

import pytest

from opledger import audit
from tests.audit.processes import kill_rounds, needs_fork
from tests.audit.samples import files_here, write
from tests.audit.stress import stress

pytestmark = needs_fork


@pytest.mark.parametrize(("how", "rounds"), [("SIGKILL", 8), ("SIGINT", 4)])
def test_a_signal_loses_no_acknowledged_commit_and_leaves_no_partial_one(how, rounds):
    assert kill_rounds(rounds, getattr(signal, how)) > 0


def test_kills_forks_and_damaged_tables_together_lose_nothing():
    assert stress(12)["commits"] > 0


def test_ctrl_c_during_a_restore_says_so_and_leaves_the_ledger_as_it_was(ledger, lines):
    audit.restore(write(lines[:1]), ledger)
    before = files_here()
    child = subprocess.Popen(
        [sys.executable, "-m", "opledger", "restore", "-", "--ledger", "ops.db"],
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    with child:
        # More blank lines than a pipe holds: the write returns once the events have been read.
        child.stdin.write(b"\n".join(lines) + b"\n" * 300_000)
        child.stdin.flush()
        child.send_signal(signal.SIGINT)
        _, message = child.communicate()
    assert (child.returncode, message) == (
        130,
        b"interrupted; whatever was not committed is left out\n",
    )
    assert ledger.verify().size == 1 and files_here() == before
