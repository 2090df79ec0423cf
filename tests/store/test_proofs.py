import base64
import json
from dataclasses import replace

import pytest

from opledger.store import proofs
from opledger.store.merkle import TreeHead, leaf_hash
from opledger.store.sqlite import SqliteStore
from tests.store.test_sqlite import reference_root

BODIES = [b"event %d" % number for number in range(41)]
HEADS = [TreeHead(size, reference_root(BODIES[:size])) for size in range(len(BODIES) + 1)]


@pytest.fixture(scope="module")
def hashes():
    store = SqliteStore.scratch("test")
    with store.transaction():
        store.append(BODIES)
    yield proofs.stored_hashes(store)
    store.close()


def flipped(digest):
    return bytes([digest[0] ^ 1]) + digest[1:]


def corruptions(proof):
    yield [*proof, bytes(32)]
    for index, digest in enumerate(proof):
        yield [*proof[:index], flipped(digest), *proof[index + 1 :]]
        yield [*proof[:index], *proof[index + 1 :]]


def test_every_leaf_of_every_size_is_proved_and_no_corruption_passes(hashes):
    for head in HEADS:
        for index in range(head.size):
            leaf, proof = leaf_hash(BODIES[index]), proofs.prove_inclusion(index, head.size, hashes)
            assert proofs.check_inclusion(leaf, index, head, proof)
            assert not proofs.check_inclusion(flipped(leaf), index, head, proof)
            assert not proofs.check_inclusion(leaf, index + 1, head, proof)
            assert not any(proofs.check_inclusion(leaf, index, head, p) for p in corruptions(proof))


def test_every_prefix_of_every_size_is_proved_and_no_corruption_passes(hashes):
    for new in HEADS:
        for old in HEADS[1 : new.size + 1]:
            proof = proofs.prove_consistency(old.size, new.size, hashes)
            assert proofs.check_consistency(old, new, proof)
            assert not proofs.check_consistency(replace(old, root=flipped(old.root)), new, proof)
            assert not proofs.check_consistency(old, replace(new, root=flipped(new.root)), proof)
            assert not any(proofs.check_consistency(old, new, p) for p in corruptions(proof))


def judge(kind, case):
    def head(size, root):
        return TreeHead(case[size], base64.b64decode(case[root] or ""))

    proof = [base64.b64decode(digest or "") for digest in case["proof"] or ()]
    if kind == "consistency":
        return proofs.check_consistency(head("size1", "root1"), head("size2", "root2"), proof)
    leaf = base64.b64decode(case["leafHash"] or "")
    return proofs.check_inclusion(leaf, case["leafIdx"], head("treeSize", "root"), proof)


@pytest.mark.parametrize("kind", ["inclusion", "consistency"])
def test_the_public_vectors_are_judged_correctly(shared, kind):
    files = (shared / "audit" / "rfc6962" / kind).rglob("*.json")
    cases = {file: json.loads(file.read_bytes()) for file in files}
    assert len(cases) == 98
    assert [file for file, case in cases.items() if judge(kind, case) == case["wantErr"]] == []
