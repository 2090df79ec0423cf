import json
from pathlib import Path

import pytest

from opledger import audit
from tests.audit.samples import spell, write


def test_a_proof_of_any_event_checks_without_the_ledger(sample, sealed, lines):
    for seq, body in enumerate(lines, 1):
        proof = json.loads(audit.prove(sample, seq, "event.proof"))
        assert proof["event"].encode() == body
        found = audit.verify("event.proof", against="first.seal", key="audit.key.pub")
        assert (found.proved, found.root) == (1, sample.head().root)


@pytest.mark.parametrize(
    "change",
    [
        lambda proof: {"event": proof["event"].replace("ann", "eve")},
        lambda proof: {"seq": proof["seq"] + 1},
        lambda proof: {"size": 3},
        lambda proof: {"root": "0" * 64},
        lambda proof: {"path": proof["path"][::-1]},
        lambda proof: {"path": []},
        lambda proof: {"approved": True},
    ],
)
def test_an_altered_proof_fails(sample, cli, change):
    proof = cli("prove", 3).json
    result = cli("verify", write([spell({**proof, **change(proof)})]))
    assert result.exit_code == 1 and "line 1" in result.stderr


def test_a_proof_that_shows_one_event_and_proves_another_fails(sample, cli):
    line = cli("prove", 3).stdout.strip().replace('"seq":3,"size"', '"event":"{}","seq":3,"size"')
    assert cli("verify", write([line.encode()])).exit_code != 0


def test_a_forged_logs_proof_is_consistent_but_fails_the_seal(sealed, cli, lines):
    audit.restore(write(line.replace(b"ann", b"eve") for line in lines), "forged.db")
    cli("prove", 3, "--ledger", "forged.db", "-o", "3.proof")
    assert "No seal was given" in cli("verify", "3.proof").stderr
    assert cli("verify", "3.proof", *sealed).exit_code == 1
    assert cli("prove", 3, "--ledger", "forged.db", "--against", "first.seal").exit_code == 1


def test_proofs_can_be_made_for_an_older_seal(sample, sealed, cli, lines):
    sample.register("later")
    cli("prove", 3, "-o", "3.proof")
    result = cli("verify", "3.proof", *sealed)
    assert result.exit_code == 1 and "--against first.seal" in result.stderr
    cli("prove", 3, "-o", "3.proof", "--against", "first.seal")
    assert cli("verify", "3.proof", *sealed).exit_code == 0
    assert cli("prove", len(lines) + 1, "--against", "first.seal").exit_code == 2


@pytest.mark.parametrize("seq", [0, 1000, 2**70])
def test_there_is_no_proof_of_what_is_not_there(sample, cli, seq):
    result = cli("prove", seq)
    assert result.exit_code == 2 and "no event" in result.stderr


def test_a_filtered_export_verifies_only_with_its_proofs(sample, sealed, cli):
    sample.register("pool")
    plain = cli("export", "--op", "pool", "--registry", "acme").stdout.splitlines()
    result = cli("verify", write(line.encode() for line in plain))
    assert result.exit_code == 1 and "--proofs" in result.stderr
    made = cli("export", "--op", "pool", "--proofs", "--against", "first.seal", "-o", "pool.jsonl")
    assert "are left out" in made.stderr
    proofs = Path("pool.jsonl").read_bytes().splitlines()
    assert [json.loads(line)["event"] for line in proofs] == plain
    assert cli("verify", "pool.jsonl", *sealed, "--format", "json").json["proved"] == len(plain)
    assert "not a whole log" in cli("restore", "pool.jsonl", "--ledger", "new.db").stderr
    later = cli("prove", sample.head().size).stdout.strip().encode()
    for extra in (later, proofs[0]):
        assert f"line {len(proofs) + 1}:" in cli("verify", write([*proofs, extra])).stderr
