"""What an operator was observed to have, in one dialect."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field, StrictBool, field_validator, model_validator

from opledger.domain.base import Model, Name, Sourced, Text
from opledger.domain.changes import Slot
from opledger.domain.values import Value

DEFAULT_DIALECT = "default"


class Port(Model):
    """An input or an output."""

    name: Name
    optional: StrictBool = False
    variadic: StrictBool = False
    types: tuple[Name, ...] = Field(default=(), description="Allowed types; empty if not known.")

    def __str__(self) -> str:
        words = ["optional" if self.optional else "required"]
        return " ".join([*words, "list"] if self.variadic else words)


class Attribute(Model):
    """One attribute of a signature."""

    name: Name
    type: Name = Field(description="A value type where one fits, else the framework's own name.")
    default: Value | None = None
    optional: StrictBool = Field(default=False, description="May be absent despite no default.")
    extra: StrictBool = Field(default=False, description="A hint to engines, not to the result.")

    @property
    def required(self) -> bool:
        """Whether every node must set it."""
        return self.default is None and not self.optional

    def __str__(self) -> str:
        if self.default is None:
            return f"{self.type}, optional" if self.optional else self.type
        return f"{self.type} = {self.default}"


class Signature(Sourced):
    """The inputs, outputs and attributes that an operator has, in one dialect."""

    op: Name
    dialect: Name = DEFAULT_DIALECT
    inputs: tuple[Port, ...] = ()
    outputs: tuple[Port, ...] = ()
    attrs: tuple[Attribute, ...] = ()
    traits: dict[Name, StrictBool | int | Text] = Field(
        default_factory=dict, description="Facts of the framework, such as cpu_kernel."
    )

    @field_validator("traits")
    @classmethod
    def _sorted(cls, traits: dict[str, Any]) -> dict[str, Any]:
        return dict(sorted(traits.items()))

    @model_validator(mode="after")
    def _distinct_attributes(self) -> "Signature":
        if len({attr.name for attr in self.attrs}) < len(self.attrs):
            raise ValueError(f"{self.op} names an attribute twice")
        return self

    def attr(self, name: str) -> Attribute | None:
        """The attribute of that name, or None."""
        return next((attr for attr in self.attrs if attr.name == name), None)


def signature_items(signature: Signature) -> Iterator[tuple[Slot, Attribute | Port]]:
    yield from (("input", port) for port in signature.inputs)
    yield from (("output", port) for port in signature.outputs)
    yield from (("attribute", attr) for attr in signature.attrs)
