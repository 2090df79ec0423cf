"""Imports the history of the installed onnx package."""

from opledger.frameworks.onnx.extra import require
from opledger.ledger import Imported, Ledger


def import_onnx(ledger: Ledger, *, replace: bool = False) -> dict[str, Imported]:
    """Record every opset of the installed onnx package as a release, in one transaction."""
    require("Importing ONNX's history")
    from opledger.runtimes.onnx.opsets import snapshots

    releases = snapshots()
    with ledger.batch():
        return {
            ref: ledger.import_release(ref, snapshot, replace=replace)
            for ref, snapshot in releases.items()
        }
