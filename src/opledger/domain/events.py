"""The events that make up a registry's history.

Events point at earlier events by sequence number. An operator's checkpoints form a tree, since
upstream rewrites histories; a release holds one tip of that tree for each operator.
"""

import json
from typing import Any, ClassVar, Literal

from pydantic import Field, StrictBool, field_validator, model_validator

from opledger.domain.base import Count, Name, Seq, Text
from opledger.domain.changes import BUGFIX, ChangeKind
from opledger.domain.coverage import Coverage
from opledger.domain.envelope import Event, Record
from opledger.domain.passes import PassCapability
from opledger.domain.rules import Rule
from opledger.domain.signatures import Signature
from opledger.domain.snapshots import Evidence
from opledger.domain.values import Value


class StateEvent(Event):
    """Changes the working state of its registry, unless it was imported."""

    imported: StrictBool = Field(
        default=False, description="True if only the releases that name this event hold it."
    )


class OperatorRegistered(StateEvent):
    """An operator's history begins, at version 0."""

    type: Literal["OperatorRegistered"]
    op: Name


class CheckpointAdded(StateEvent):
    """One step in an operator's history. Its changes are the events that follow it."""

    type: Literal["CheckpointAdded"]
    op: Name
    version: Seq
    parent: Seq = Field(description="The previous checkpoint, or the registration.")
    changes: Count = Field(description="How many change events follow.")
    note: Text


class ChangeDeclared(Event):
    """One change within the preceding checkpoint."""

    type: ChangeKind
    op: Name
    name: Name | None = None
    default: Value | None = None
    remark: Text = ""

    @model_validator(mode="after")
    def _fits_kind(self) -> "ChangeDeclared":
        if (self.name is None) != (self.type == BUGFIX):
            raise ValueError(f"{self.type} {'takes no' if self.name else 'needs a'} name")
        if self.default is not None and self.type not in ("NewAttr", "ModifyAttr"):
            raise ValueError(f"{self.type} takes no default")
        return self


class RenameDeclared(ChangeDeclared):
    """A change of name alone, within the preceding checkpoint. `name` is the old name."""

    type: Literal["RenameAttr", "RenameOp"]
    to: Name = Field(description="The new name. In a RenameOp, `op` is the new name too.")

    @model_validator(mode="after")
    def _changes_the_name(self) -> "RenameDeclared":
        if self.name == self.to:
            raise ValueError(f"{self.name} is renamed to itself")
        if self.type == "RenameOp" and self.to != self.op:
            raise ValueError(f"a rename to {self.to} is filed under {self.op}")
        return self


class SignatureRecorded(StateEvent):
    """What an operator has, in one dialect."""

    type: Literal["SignatureRecorded"]
    signature: Signature


class PassDeclared(StateEvent):
    """Which operator versions an optimisation pass accepts."""

    type: Literal["PassDeclared"]
    capability: PassCapability


class ReleaseRecorded(Record):
    """A named, complete state of a registry, as pointers to earlier events."""

    type: Literal["ReleaseRecorded"]
    evidence: Evidence
    histories: dict[Name, Seq] = Field(description="Each operator's last event of its history.")
    signatures: dict[Name, dict[Name, Seq]] = Field(description="By dialect, then operator.")
    passes: dict[Name, Seq]
    facts: dict[Name, Any] = Field(description="About the release as a whole.")

    @field_validator("facts")
    @classmethod
    def _plain_json(cls, facts: dict[str, Any]) -> Any:
        try:
            text = json.dumps(facts, allow_nan=False, sort_keys=True, ensure_ascii=False)
        except TypeError as error:
            raise ValueError(str(error)) from None
        return json.loads(text.encode())


class CoverageRecorded(Record):
    """How one operator ran on a target. It counts for the releases that point at it."""

    retractable: ClassVar[bool] = False

    type: Literal["CoverageRecorded"]
    coverage: Coverage


class TargetRecorded(Record):
    """The coverage of the release in the event before this one, as changes to another's."""

    retractable: ClassVar[bool] = False

    type: Literal["TargetRecorded"]
    base: Seq | None = Field(default=None, description="The TargetRecorded that this changes.")
    coverage: dict[Name, dict[Name, Seq | None]] = Field(
        description="By dialect, then operator: a CoverageRecorded, or null to drop the base's."
    )


class RuleAdded(Record):
    """A rule. It replaces any earlier one of its name."""

    type: Literal["RuleAdded"]
    rule: Rule


class Retracted(Event):
    """An earlier event was a mistake. It stays in the log, and stops counting from here on."""

    type: Literal["Retracted"]
    target: Seq
    reason: Text
    op: Name | None = None
    restores: Seq | None = Field(
        default=None, description="The event that takes the target's place in the working state."
    )
