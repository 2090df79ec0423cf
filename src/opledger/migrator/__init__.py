"""The library for an application's own saved graphs."""

from opledger.migrator.facade import Migrator
from opledger.migrator.missing import MissingMigration

__all__ = ["Migrator", "MissingMigration"]
