"""The shape of an operator file. schemas/operator-file.json is generated from it."""

from typing import Annotated, Any

from pydantic import ConfigDict, Field, StrictBool, model_validator

from opledger.domain.base import Model, Name, RegistryName, Text
from opledger.domain.changes import BUGFIX, RENAMES, ChangeKind
from opledger.domain.passes import CONSTRAINT_PATTERN
from opledger.domain.rules import Rule
from opledger.domain.signatures import DEFAULT_DIALECT, Port
from opledger.domain.values import ValueType

ACTIONS: dict[str, ChangeKind] = {
    "add_attr": "NewAttr", "modify_attr": "ModifyAttr", "delete_attr": "DeleteAttr",
    "add_input": "NewInput", "modify_input": "ModifyInput", "delete_input": "DeleteInput",
    "add_output": "NewOutput", "modify_output": "ModifyOutput", "delete_output": "DeleteOutput",
    "fix_bug": BUGFIX, "rename_attr": "RenameAttr", "rename_op": "RenameOp",
}  # fmt: skip

_DEFAULT = "A plain value, or {type, value}. Leave it out if there is none."
_TYPE = "The type of the default. Without it, numbers are int64 and float64."


class Action(Model):
    """One change. Its one add_, modify_, delete_ or rename_ key holds the name of what changed."""

    model_config = ConfigDict(
        json_schema_extra={
            "oneOf": [
                {"required": [verb, "to"] if kind in RENAMES else [verb]}
                for verb, kind in ACTIONS.items()
            ]
        }
    )

    add_attr: Name | None = None
    modify_attr: Name | None = None
    delete_attr: Name | None = None
    add_input: Name | None = None
    modify_input: Name | None = None
    delete_input: Name | None = None
    add_output: Name | None = None
    modify_output: Name | None = None
    delete_output: Name | None = None
    fix_bug: Text | None = Field(default=None, description="What behaves differently now.")
    rename_attr: Name | None = Field(default=None, description="The attribute's old name.")
    rename_op: Name | None = Field(default=None, description="The operator's old name.")
    to: Name | None = Field(default=None, description="The new name, in a rename.")
    name: Name | None = Field(default=None, description="An older place for the name.")
    comment: Text | None = None
    default: Any = Field(default=None, description=_DEFAULT)
    type: ValueType | None = Field(default=None, description=_TYPE)

    @property
    def verb(self) -> str:
        return next(key for key in ACTIONS if key in self.model_fields_set)

    @model_validator(mode="after")
    def _one_change(self) -> "Action":
        given = self.model_fields_set
        if len(given & ACTIONS.keys()) != 1:
            raise ValueError(f"an action has exactly one of {', '.join(ACTIONS)}")
        if self.verb != "fix_bug" and (getattr(self, self.verb) is None) == (self.name is None):
            raise ValueError(f"{self.verb} needs one name")
        if (self.to is None) == (ACTIONS[self.verb] in RENAMES):
            raise ValueError(
                f"{self.verb} {'takes no' if self.to else 'needs the new name in'} `to`"
            )
        if self.to and self.to == (getattr(self, self.verb) or self.name):
            raise ValueError(f"{self.to} is renamed to itself")
        if given & {"default", "type"} and self.verb not in ("add_attr", "modify_attr"):
            raise ValueError(f"{self.verb} takes no default or type")
        if "type" in given and "default" not in given:
            raise ValueError("`type` needs a `default`; without one, the signature gives the type")
        return self


class CheckpointEntry(Model):
    """One step in the operator's history. Add steps at the end, and never edit an old one."""

    checkpoint: Text = Field(description="A note on what changed, and why.")
    action: tuple[Action, ...]


class AttributeEntry(Model):
    name: Name
    type: ValueType | None = Field(default=None, description=_TYPE)
    default: Any = Field(default=None, description=_DEFAULT)
    optional: StrictBool = Field(default=False, description="May be absent despite no default.")
    extra: StrictBool = Field(default=False, description="A hint to engines, not to the result.")


class SignatureEntry(Model):
    """What the operator has now. A bare name is a required input or output."""

    inputs: tuple[Name | Port, ...] = ()
    outputs: tuple[Name | Port, ...] = ()
    attrs: tuple[AttributeEntry, ...] = ()


class OperatorEntry(Model):
    op: Name
    signature: SignatureEntry | None = None
    version: tuple[CheckpointEntry, ...] | None = Field(default=None, description="Oldest first.")


Constraint = Annotated[str, Field(json_schema_extra={"pattern": CONSTRAINT_PATTERN})]


class PassEntry(Model):
    """An optimisation pass. It runs if all the constraints of any one combination hold."""

    name: Name = Field(alias="pass")
    combinations: tuple[tuple[Constraint, ...], ...] = Field(
        default=(), examples=[[["resize <= 2", "crop == 0"]]]
    )


class OperatorFile(Model):
    """A team's operators: their histories, signatures, passes and rules."""

    schema_: str | None = Field(default=None, alias="$schema")
    registry: RegistryName | None = Field(default=None, description="Where this file belongs.")
    dialect: Name = Field(default=DEFAULT_DIALECT, description="That of the signatures.")
    ops: tuple[OperatorEntry, ...] | None = None
    passes: tuple[PassEntry, ...] | None = None
    rules: tuple[Rule, ...] | None = None


def json_schema() -> dict[str, Any]:
    """For editors. A file is an OperatorFile, or the bare list of its `ops`."""
    whole = OperatorFile.model_json_schema(by_alias=True)
    definitions = whole.pop("$defs")
    del definitions["Rule"]["properties"]["provenance"], definitions["Provenance"]
    # A step's value may be written plainly, which the model of a stored rule does not show.
    definitions["Step"]["properties"]["value"] = {"description": "A plain value, or {type, value}."}
    del definitions["Value"]
    for key in ("after", "since", "until"):
        definitions["Rule"]["properties"][key]["anyOf"].append({"type": "number"})
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "opledger operator file",
        "anyOf": [whole, {"type": "array", "items": {"$ref": "#/$defs/OperatorEntry"}}],
        "$defs": definitions,
    }
