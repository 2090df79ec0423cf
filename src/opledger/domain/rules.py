"""What a change means for a saved model, when it matters, and how to rewrite it."""

from typing import Literal

from pydantic import Field

from opledger.domain.base import Name, Seq, Sourced, Text


class Rule(Sourced):
    name: Name = Field(description="Unique in its registry; a later rule replaces an earlier one.")
    ops: dict[Name, Name] = Field(description="The operator's name in each dialect.")
    effect: Literal["same", "differs", "fails", "unknown"]
    summary: Text
    version: Seq | None = Field(default=None, description="The checkpoint that this explains.")
