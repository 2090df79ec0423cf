"""Proofs that single events are in a log: one line of JSON each, which quotes its event."""

import json
from collections.abc import Iterable, Iterator
from typing import Literal

from pydantic import Field, StrictStr, ValidationError

from opledger.audit.files import File
from opledger.audit.outputs import kind_of, require_suffix, writing
from opledger.audit.seals import Seal, head_to_prove
from opledger.domain.base import Model, Seq, Sha256, explain
from opledger.domain.codec import parse_object
from opledger.domain.errors import InvalidInput, NotFound, VerificationFailed
from opledger.ledger import Ledger, journal_of
from opledger.ledger.structure import parse_event
from opledger.store.files import StrPath
from opledger.store.merkle import TreeHead, leaf_hash
from opledger.store.proofs import check_inclusion, prove_inclusion, stored_hashes
from opledger.store.sqlite import SqliteStore


class Proof(Model):
    proof: Literal["rfc6962"]
    seq: Seq
    size: Seq
    root: Sha256
    path: tuple[Sha256, ...] = Field(max_length=63)
    event: StrictStr


def prove(
    ledger: Ledger,
    seq: int,
    output: File | None = None,
    *,
    against: StrPath | None = None,
    force: bool = False,
) -> str:
    """Prove that event `seq` is under the present root, or under that of the seal `against`.

    A file that is not an earlier proof is replaced only with `force`.
    """
    head = head_to_prove(ledger, against)
    if not 1 <= seq <= head.size:
        log = ledger.name if against is None else f"what {against} seals"
        raise NotFound(f"no event {seq} in {log}, which ends at event {head.size}")
    store = journal_of(ledger).store
    (line,) = proof_lines(store, head, [(seq, store.bodies(seq, seq)[0])])
    if output is not None:
        # JSON is also YAML.
        require_suffix(output, "A proof is JSON: name it .proof or .json.", (".yaml", ".yml"))
        with writing(output, "an earlier proof", _holds_proofs, force=force) as stream:
            stream.write(line)
    return line.decode()


def _holds_proofs(path: StrPath) -> bool:
    return kind_of(path) == "proof"


def proof_lines(
    store: SqliteStore, head: TreeHead, rows: Iterable[tuple[int, bytes]]
) -> Iterator[bytes]:
    hashes = stored_hashes(store)
    for seq, body in rows:
        path = prove_inclusion(seq - 1, head.size, hashes)
        if not check_inclusion(leaf_hash(body), seq - 1, head, path):
            raise store.connection.damaged(f"its Merkle tree does not lead to event {seq}")
        fields = {
            "proof": "rfc6962",
            "seq": seq,
            **head.as_json(),
            "path": [digest.hex() for digest in path],
            "event": body.decode(errors="replace"),
        }
        yield json.dumps(fields, separators=(",", ":")).encode() + b"\n"


def is_proof(line: bytes) -> bool:
    try:
        return "proof" in parse_object(line)
    except InvalidInput:
        return False


def check_proofs(
    name: str, lines: Iterable[tuple[int, bytes]], seal: Seal | None
) -> tuple[TreeHead, int]:
    """Check that all proofs lead to one head. Return it, and the number of events proved."""
    head, last, count = None, 0, 0
    for number, line in lines:
        try:
            seq, reached = _check(line)
            if reached != (head or reached):
                raise InvalidInput("its size and root are not those of the lines before it")
            if seq <= last:
                raise InvalidInput(f"event {seq} cannot come after event {last}")
        except InvalidInput as error:
            raise VerificationFailed(f"{name}, line {number}: {error.message}") from None
        head, last, count = reached, seq, count + 1
    assert head, "the caller has seen a line"
    if seal and seal.head.size != head.size:
        raise VerificationFailed(
            f"{name} is proved in a log of {head.size} events, and {seal.name} seals"
            f" {seal.head.size}, so one says nothing of the other",
            f"Ask for proofs that were made with --against {seal.name}.",
        )
    if seal and seal.head != head:
        raise seal.rewritten(f"the log behind {name}")
    return head, count


def _check(line: bytes) -> tuple[int, TreeHead]:
    try:
        proof = Proof.model_validate(parse_object(line))
        body = proof.event.encode()
    except ValidationError as error:
        raise InvalidInput(f"not a proof: {explain(error)}") from None
    except UnicodeEncodeError:
        raise InvalidInput("not a proof: its event is not text") from None
    head = TreeHead(proof.size, bytes.fromhex(proof.root))
    path = [bytes.fromhex(digest) for digest in proof.path]
    if not check_inclusion(leaf_hash(body), proof.seq - 1, head, path):
        raise InvalidInput(f"event {proof.seq} or its proof was altered: it misses the root")
    event, _ = parse_event(body)
    if event.seq != proof.seq:
        raise InvalidInput(f"event {event.seq} stands in the place of event {proof.seq}")
    return proof.seq, head
