"""The event that a migration leaves in a ledger."""

from typing import Literal

from opledger.domain.envelope import Record


class MigrationRecorded(Record):
    type: Literal["MigrationRecorded"]
