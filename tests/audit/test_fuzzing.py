"""Whatever is done to a file, its reader gives the right answer or one of our own errors."""

import io
import json
import random
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from opledger import Ledger, OpledgerError, OpVersionDesc, Rule, audit
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import Resolver
from opledger.store.sqlite import SqliteStore
from tests.audit.samples import spell
from tests.ledger.samples import RELEASES, attr, signature

pytestmark = pytest.mark.filterwarnings("ignore::opledger.OpledgerWarning")

SPLICES = [
    b"\n", b"\r", b"\0", b"\xff", b"\xed\xa0\x80", b"\\ud800", b'"', b"+", b" ", b"-", b"NaN",
    b"1e999", b"9" * 5000, b"[" * 5000, b"null", "\N{EM DASH}\u2028".encode(),
]  # fmt: skip
VALUES = [None, True, -1, 0, 1, 2, 5, 8, 2**63, 1.5, "", "acme", "resize", "NewAttr", [], {}, [[]]]


def mutate_bytes(data, rng):
    start = rng.randrange(len(data))
    end = start + rng.choice([0, 1, 1, 8, len(data)])
    insert = rng.choice([b"", rng.randbytes(1), rng.choice(SPLICES), data[start // 2 : start]])
    return data[:start] + insert + data[end:]


def mutate_fields(data, rng):
    lines = data.splitlines()
    index = rng.randrange(len(lines))
    holder = fields = json.loads(lines[index])
    while True:
        key = rng.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
        if not (holder[key] and isinstance(holder[key], dict | list) and rng.random() < 0.8):
            break
        holder = holder[key]
    if rng.random() < 0.2:
        del holder[key]
    else:
        holder[key] = rng.choice(VALUES)
    lines[index] = spell(fields)
    return b"\n".join(lines)


def scratch_ledger():
    return closing(Ledger(Resolver(Journal(SqliteStore.scratch("test")), with_catalog=False)))


@pytest.mark.parametrize("mutate", [mutate_bytes, mutate_fields])
def test_an_export_that_is_accepted_gives_a_ledger_that_answers(lines, mutate, rounds=80):
    rng, accepted = random.Random(1), 0
    for _ in range(rounds):
        data = mutate(b"\n".join(lines), rng)
        try:
            found = audit.verify(io.BytesIO(data))
        except OpledgerError:
            continue
        accepted += 1
        with scratch_ledger() as ledger:
            audit.restore(io.BytesIO(data), ledger)
            assert ledger.verify().root == found.root
            for ref in [*ledger.registries(), *(release.ref for release in ledger.releases())]:
                ledger.at(ref).snapshot()
    assert 0 < accepted < rounds / 3


SPOILED_FILES = [
    ("first.seal", mutate_bytes),
    ("audit.key.pub", mutate_bytes),
    ("some.proofs", mutate_bytes),
    ("some.proofs", mutate_fields),
]


@pytest.mark.parametrize(("file", "mutate"), SPOILED_FILES)
def test_a_spoiled_seal_key_or_proof_never_proves_anything_else(
    sample, sealed, lines, file, mutate, rounds=80
):
    Path("some.proofs").write_text(audit.prove(sample, 2) + audit.prove(sample, 33), "utf-8")
    rng, whole, refused = random.Random(2), Path(file).read_bytes(), 0
    for _ in range(rounds):
        Path(file).write_bytes(mutate(whole, rng))
        try:
            found = audit.verify("some.proofs", against="first.seal", key="audit.key.pub")
        except OpledgerError:
            refused += 1
        else:
            assert (found.size, found.root) == (len(lines), sample.head().root)
            proofs = Path("some.proofs").read_bytes().splitlines()
            assert all(json.loads(p)["event"].encode() in lines for p in proofs if p.strip())
    assert refused > rounds * 0.8


def write_something(ledger, verb, number):
    op, registry = "pool" if number % 2 else "crop", "acme"
    match verb:
        case "add":
            changes = OpVersionDesc().modify_attr("a", "", number)
            ledger.operator(op, registry=registry, create=True).add_checkpoint("Note.", changes)
        case "sign":
            ledger.record_signature(signature(op, attr("a", "int64", number)), registry=registry)
        case "release":
            ledger.release(f"{registry}@{number % 4}")
        case "import":
            content = list(RELEASES.values())[number % 3]
            ledger.import_release(f"{registry}@{number % 4}", content, replace=True)
        case "rule":
            rule = Rule(name=op, ops={"program": op}, effect="same", summary=str(number))
            ledger.add_rule(rule, registry=registry)
        case "retract":
            for seq in range(ledger.head().size - number % 5, 0, -1):
                with suppress(OpledgerError):
                    return ledger.retract(seq, "A mistake.")
    return None


VERBS = st.sampled_from(["add", "sign", "release", "import", "rule", "retract", "retract"])


@settings(max_examples=10)
@given(st.lists(st.tuples(VERBS, st.integers(0, 11)), min_size=8, max_size=30))
def test_whatever_opledger_writes_passes_as_an_export(steps):
    with scratch_ledger() as ledger:
        for step in steps:
            with suppress(OpledgerError):
                write_something(ledger, *step)
        audit.export(ledger, stream := io.BytesIO())
        stream.seek(0)
        assert audit.verify(stream).root == ledger.head().root
