"""A million events go out, are verified and come back in under 200 MB."""

import os
import subprocess
import sys

import pytest

from opledger import Ledger, OpVersionDesc
from tests.audit.processes import finish, needs_fork, start

LIMIT_MB = 200
COMMANDS = (
    "export --ledger big.db -o big.jsonl",
    "verify --ledger big.db",
    "verify big.jsonl",
    "restore big.jsonl --ledger restored.db",
)
# A child's peak starts at its parent's size, so a small process must stand in between.
MEASURE = """import resource, subprocess, sys
subprocess.run([sys.executable, "-m", "opledger", *sys.argv[1:]], check=True, stdout=sys.stderr)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"""


def write_a_million_events(send, path):
    changes = [OpVersionDesc().new_attr(f"a{n}", "Why.", n).new_input(f"X{n}") for n in range(3)]
    with Ledger.open(path, create=True) as ledger:
        for commit in range(100):
            with ledger.batch():
                for number in range(1000):
                    operator = ledger.register(f"op_{commit}_{number}")
                    for step in changes:
                        operator.add_checkpoint(f"A step for operator {commit} {number}.", step)


@needs_fork
@pytest.mark.skipif(sys.platform != "linux", reason="reads ru_maxrss as kilobytes")
def test_a_million_events_need_bounded_memory():
    child, pipe = start(write_a_million_events, "big.db")
    child.join()
    finish(child, pipe)
    for command in COMMANDS:
        peak = int(subprocess.check_output([sys.executable, "-c", MEASURE, *command.split()]))
        print(f"opledger {command}: {peak // 1024} MB")
        assert peak < LIMIT_MB * 1024
    with Ledger.open("big.db") as old, Ledger.open("restored.db") as new:
        assert old.head() == new.head() and new.head().size == 1_000_000
    for name in os.listdir():
        os.unlink(name)  # over a gigabyte
