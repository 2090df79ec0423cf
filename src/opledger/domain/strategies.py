"""The events that keep the history of parallel strategy files."""

from typing import Literal

from opledger.domain.envelope import Record


class StrategyContentStored(Record):
    type: Literal["StrategyContentStored"]


class StrategyRecorded(Record):
    type: Literal["StrategyRecorded"]
