"""The facade over the log: commands in, events out, queries over projections."""

from opledger.domain.snapshots import Imported
from opledger.ledger.facade import Ledger, Operator, journal_of
from opledger.ledger.state import RegistryState

__all__ = ["Imported", "Ledger", "Operator", "RegistryState", "journal_of"]
