"""An append-only history of ML operators, which checks and migrates saved models."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from opledger._version import __version__ as __version__

if TYPE_CHECKING:
    from opledger.domain.base import Provenance
    from opledger.domain.changes import Change, Checkpoint, OpVersionDesc
    from opledger.domain.coverage import Coverage
    from opledger.domain.errors import (
        CommitUnknown,
        InvalidInput,
        MigrationRefused,
        MissingDependency,
        NotFound,
        OpledgerError,
        OpledgerWarning,
        StorageError,
        VerificationFailed,
        VersionConflict,
        WriteRefused,
    )
    from opledger.domain.passes import PassCapability
    from opledger.domain.rules import Rule
    from opledger.domain.signatures import Attribute, Port, Signature
    from opledger.domain.snapshots import Snapshot
    from opledger.domain.values import Value
    from opledger.ledger import Ledger
    from opledger.ledger.events import EventFilter
    from opledger.migrator import Migrator, MissingMigration
    from opledger.models import check, check_all, graph, inspect, migrate
    from opledger.sweep.measuring import measure

__all__ = [
    "Attribute", "Change", "Checkpoint", "CommitUnknown", "Coverage", "EventFilter", "InvalidInput",
    "Ledger", "MigrationRefused", "Migrator", "MissingDependency", "MissingMigration", "NotFound",
    "OpVersionDesc", "OpledgerError", "OpledgerWarning", "PassCapability", "Port", "Provenance",
    "Rule", "Signature", "Snapshot", "StorageError", "Value", "VerificationFailed",
    "VersionConflict", "WriteRefused",
    "check", "check_all", "graph", "inspect", "measure", "migrate",
]  # fmt: skip

# Searched in order on a name's first use, so that importing opledger costs nothing.
_HOMES = (
    "domain.errors", "domain.base", "domain.changes", "domain.signatures", "domain.snapshots",
    "domain.rules", "ledger", "ledger.events", "migrator", "models", "sweep.measuring",
)  # fmt: skip


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        for home in _HOMES if name in __all__ else ():
            if found := getattr(import_module(f"opledger.{home}"), name, None):
                globals()[name] = found
                return found
        raise AttributeError(f"module 'opledger' has no attribute {name!r}")
