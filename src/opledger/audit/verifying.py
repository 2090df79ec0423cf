"""Verifying a ledger, an export or a file of proofs."""

import os
from collections import deque
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from typing import Any

from opledger.audit.files import File, is_database, name_of, numbered_lines
from opledger.audit.inclusion import check_proofs, is_proof
from opledger.audit.reader import ExportReader
from opledger.audit.seals import Seal, trusted_seal
from opledger.ledger import Ledger
from opledger.projections.rebuild import Progress
from opledger.store.files import StrPath
from opledger.store.merkle import TreeHead


@dataclass(frozen=True)
class Verified:
    """The log's size and root. Unless `sealed` is set, nothing vouches for them."""

    size: int
    root: bytes
    sealed: int | None = None
    """How many of the first events the seal covers."""
    proved: int | None = None
    """For a file of proofs, how many events it holds."""

    def as_json(self) -> dict[str, Any]:
        head = TreeHead(self.size, self.root).as_json()
        return {**head, "sealed": self.sealed, "proved": self.proved}


def verify(
    source: Ledger | File,
    *,
    against: StrPath | None = None,
    key: StrPath | None = None,
    progress: Progress | None = None,
) -> Verified:
    """Check a ledger, or a file: an export, proofs or a backup. Raises VerificationFailed.

    With a seal and the public key that signed it, the log must also only have grown since.
    """
    seal = trusted_seal(against, key)
    proved = None
    if isinstance(source, Ledger):
        head = _verify_ledger(source, seal, progress)
    elif isinstance(source, str | os.PathLike) and is_database(source):
        with Ledger.open(source) as ledger:
            head = _verify_ledger(ledger, seal, progress)
    else:
        with closing(numbered_lines(source)) as rest:
            first = list(islice(rest, 1))
            if first and is_proof(first[0][1]):
                head, proved = check_proofs(name_of(source), chain(first, rest), seal)
            else:
                export = ExportReader(name_of(source), chain(first, rest), seal, progress)
                deque(export.bodies(), maxlen=0)
                head = export.head()
    return Verified(head.size, head.root, seal.head.size if seal else None, proved)


def _verify_ledger(ledger: Ledger, seal: Seal | None, progress: Progress | None) -> TreeHead:
    head = ledger.verify(progress=progress)
    if seal:
        seal.require_prefix_of(ledger, head)
    return head
