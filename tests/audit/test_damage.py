"""A damaged ledger gives the right answer or an error: no wrong answer, and no traceback."""

import random
from pathlib import Path

import pytest

from opledger import audit
from tests.audit.samples import tamper

COMMANDS = (
    "versions",
    "last resize",
    "history resize",
    "show resize",
    "blame resize align",
    "versions --at local@#9",
    "diff acme@1.9 acme@2.0",
    "releases --registry acme",
    "log",
    "log --op resize",
    "export --op resize",
    "export --format html",
    "prove 3",
    "verify",
)
UNCHECKED = ("search align", "export", "add resize --note Next.", "replay", "backup copy.db")
"""These must only give no traceback."""


def flip_bits(sample, cli, rounds, seed=0):
    """Flip one bit of the file in each round. Return in how many a command noticed."""
    audit.backup(sample, "whole.db")
    whole, rng, noticed = Path("whole.db").read_bytes(), random.Random(seed), 0
    pages = [
        [place for place in range(start, start + 4096) if whole[place]]
        for start in range(0, len(whole), 4096)
    ]

    def run_all(content):
        for file in (*Path().glob("flipped.db*"), *Path().glob("copy.db")):
            file.unlink()
        Path("flipped.db").write_bytes(content)
        return [cli(*line.split(), "--ledger", "flipped.db") for line in (*COMMANDS, *UNCHECKED)]

    right = run_all(whole)
    assert [run.stderr for run in right if run.exit_code] == []
    for _ in range(rounds):
        place, bit = rng.choice(rng.choice(pages)), 1 << rng.randrange(8)
        found = run_all(whole[:place] + bytes([whole[place] ^ bit]) + whole[place + 1 :])
        for command, run, expected in zip(COMMANDS, found, right, strict=False):
            if run.exit_code:
                assert "error" in run.stderr, (place, bit, command)
            else:
                assert run.stdout == expected.stdout, (place, bit, command)
        noticed += any(run.exit_code for run in found)
    return noticed


def test_a_flipped_bit_is_never_served(sample, cli):
    assert flip_bits(sample, cli, 6) > 0


@pytest.mark.parametrize(
    "command",
    ["history resize", "blame resize align", "log", "log --actor ann", "export --format csv"],
)
def test_an_altered_event_is_named_and_not_shown(sample, cli, command):
    tamper("opledger.db", "UPDATE events SET body = replace(body, 'ann', 'eve') WHERE seq = 3")
    run = cli(*command.split())
    assert run.exit_code == 2 and "eve," not in run.stdout
    assert "event 3 does not match its Merkle tree" in run.stderr


def test_a_ledger_whose_projections_cannot_be_built_still_verifies_and_exports(sample, cli):
    tamper("opledger.db", "UPDATE events SET body = 'x' WHERE seq = 9; DROP TABLE heads")
    assert "event 9: not JSON" in cli("versions").stderr
    assert "event 9 was altered" in cli("verify").stderr
    assert len(cli("export", "--to-seq", 7).stdout.split("\n")) == 7 + 1
