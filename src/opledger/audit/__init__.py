"""Exports, seals and proofs that an auditor can check, and restoring and backing up a ledger."""

from opledger.audit.copies import backup
from opledger.audit.exports import export
from opledger.audit.inclusion import prove
from opledger.audit.keys import create_key
from opledger.audit.restoring import Restored, restore
from opledger.audit.seals import seal
from opledger.audit.verifying import Verified, verify

__all__ = [
    "Restored", "Verified", "backup", "create_key", "export", "prove", "restore", "seal", "verify",
]  # fmt: skip
