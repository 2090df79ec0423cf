"""Seals: a log's size and root, signed, in the form of c2sp.org/tlog-checkpoint."""

import base64
import os
import re
from dataclasses import dataclass

from opledger.audit.files import File, read_note
from opledger.audit.keys import PublicKey, read_private_key, read_public_key
from opledger.audit.notes import from_base64, parse_note, sign_note
from opledger.audit.outputs import kind_of, require_suffix, writing
from opledger.domain.errors import InvalidInput, OpledgerError, VerificationFailed
from opledger.ledger import Ledger, journal_of
from opledger.projections.rebuild import Progress
from opledger.store.files import StrPath
from opledger.store.merkle import EMPTY_ROOT, HASH_SIZE, TreeHead
from opledger.store.proofs import check_consistency, prove_consistency, stored_hashes

# The origin, the size, the root, and any extension lines.
_TEXT = re.compile(r"[^\n]+\n(0|[1-9][0-9]{0,18})\n([^\n]+)\n(?:[^\n]+\n)*")


@dataclass(frozen=True)
class Seal:
    name: str
    head: TreeHead

    def shortened(self, log: str, size: int) -> VerificationFailed:
        return VerificationFailed(
            f"{log} ends at event {size}, but {self.name} seals {self.head.size} events",
            "It was cut short, or is an older copy.",
        )

    def rewritten(self, log: str) -> VerificationFailed:
        return VerificationFailed(
            f"the first {self.head.size} events of {log} are not those that {self.name} seals",
            "Its history was rewritten, or the seal is another ledger's.",
        )

    def require_prefix_of(self, ledger: Ledger, head: TreeHead) -> None:
        """Raise unless the sealed log is a prefix of the log that has `head`."""
        sealed = self.head
        if head.size < sealed.size:
            raise self.shortened(ledger.name, head.size)
        if sealed.size:
            hashes = stored_hashes(journal_of(ledger).store)
            grew = check_consistency(
                sealed, head, prove_consistency(sealed.size, head.size, hashes)
            )
        else:
            grew = sealed.root == EMPTY_ROOT
        if not grew:
            raise self.rewritten(ledger.name)


def seal(
    ledger: Ledger,
    key: StrPath,
    output: File | None = None,
    *,
    against: StrPath | None = None,
    progress: Progress | None = None,
    force: bool = False,
) -> str:
    """Verify the ledger, then sign its size and root with the private key in the file `key`.

    The ledger must only have grown since the seal `against`, and since any that `output` holds.
    A file that is not a seal is replaced only with `force`, and another key's seal never.
    """
    signer = read_private_key(key)
    earlier = [] if against is None else [read_seal(against, signer.public)]
    if output is not None:
        require_suffix(output, "A seal is plain text: name it .seal or .txt.")
    head = ledger.verify(progress=progress)
    for old in earlier:
        old.require_prefix_of(ledger, head)
    root = base64.b64encode(head.root).decode()
    note = sign_note(f"{signer.name}\n{head.size}\n{root}\n", signer)

    def is_earlier_seal(path: StrPath) -> bool:
        try:
            old = read_seal(path, signer.public)
        except OpledgerError:
            if kind_of(path) == "seal":
                raise InvalidInput(
                    f"will not write over {path}: it is not a seal made with this key"
                ) from None
            return False
        old.require_prefix_of(ledger, head)
        return True

    if output is not None:
        with writing(output, "a seal made with this key", is_earlier_seal, force=force) as stream:
            stream.write(note.encode())
    return note


def read_seal(path: StrPath, signer: PublicKey | None) -> Seal:
    note = parse_note(read_note(path), os.fspath(path))
    if signer:
        note.require_signer(signer)
    match = _TEXT.fullmatch(note.text)
    if not match or len(root := from_base64(match[2])) != HASH_SIZE:
        raise InvalidInput(f"{path} is not a seal: its lines must be an origin, a size and a root")
    return Seal(note.name, TreeHead(int(match[1]), root))


def trusted_seal(against: StrPath | None, key: StrPath | None) -> Seal | None:
    """Read the seal and check its signature. None if neither a seal nor a key is given."""
    if against is None and key is None:
        return None
    if against is None or key is None:
        raise InvalidInput(
            "a seal needs its key" if key is None else "a key needs a seal to check",
            "Give both --against SEAL and --key KEY.",
        )
    return read_seal(against, read_public_key(key))


def head_to_prove(ledger: Ledger, against: StrPath | None) -> TreeHead:
    """The ledger's head as it is now, or as it was sealed. The signature is not checked."""
    journal_of(ledger).require_no_transaction("an export or a proof")
    head = ledger.head()
    if against is None:
        return head
    sealed = read_seal(against, signer=None)
    sealed.require_prefix_of(ledger, head)
    return sealed.head
