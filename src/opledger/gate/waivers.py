"""Findings that a team has accepted, each for a stated reason."""

from datetime import date
from typing import Any

from pydantic import Field, field_validator, model_validator

from opledger.domain.base import Count, Name, Sourced, Text
from opledger.domain.errors import nearest_names
from opledger.domain.values import Value
from opledger.gate.findings import RULES, GateFinding
from opledger.sources.document import DocumentNode, load, with_python_none
from opledger.sources.files import read_file
from opledger.sources.operator_file.reader import plain_default
from opledger.store.files import StrPath

_RULES_WITH_VALUES = ("default-changed", "type-changed", "undeclared-change")
_LIMITS = ("version", "old", "new", "expires")


class Waiver(Sourced):
    """Accepts the findings of one rule for one operator. Each optional field narrows it."""

    rule: Name
    op: Name
    name: Name | None = None
    dialect: Name | None = None
    reason: Text
    version: Count | None = Field(default=None, description="The finding's `version`.")
    old: Value | None = Field(default=None, description="The default, or the type, before.")
    new: Value | None = Field(default=None, description="The default, or the type, after.")
    expires: date | None = Field(default=None, strict=True, description="Its last day, in UTC.")

    @field_validator("rule")
    @classmethod
    def _known(cls, rule: str) -> str:
        if rule not in RULES:
            raise ValueError(f"the gate has no such rule. {nearest_names(rule, RULES)}".strip())
        return rule

    @field_validator("reason")
    @classmethod
    def _stated(cls, reason: str) -> str:
        if not reason.strip():
            raise ValueError("a waiver needs a reason")
        return reason

    @field_validator("old", "new", mode="before")
    @classmethod
    def _typed(cls, value: Any) -> Any:
        return value if isinstance(value, dict | None) else Value.of(value)

    @field_validator("expires", mode="before")
    @classmethod
    def _day(cls, day: Any) -> Any:
        try:
            return day if isinstance(day, date | None) else date.fromisoformat(day)
        except (TypeError, ValueError):
            raise ValueError("must be a date, written as YYYY-MM-DD") from None

    @model_validator(mode="after")
    def _values_apply(self) -> "Waiver":
        if (self.old or self.new) and self.rule not in _RULES_WITH_VALUES:
            raise ValueError(
                f"`old` and `new` are for {', '.join(_RULES_WITH_VALUES)};"
                f" tie a waiver of {self.rule} to a `version`"
            )
        return self

    def __str__(self) -> str:
        return f"{self.rule} {self.op}{f'.{self.name}' if self.name else ''}"


def covers(waiver: Waiver, finding: GateFinding) -> bool:
    """Whether the waiver is about this finding. It may have expired."""
    return (
        (waiver.rule, waiver.op) == (finding.rule, finding.op)
        and waiver.name in (None, finding.name)
        and waiver.dialect in (None, finding.dialect)
        and waiver.version in (None, finding.version)
        and _allows(waiver.old, finding.old)
        and _allows(waiver.new, finding.new)
    )


def _allows(wanted: Value | None, found: Value | None) -> bool:
    return wanted is None or (found is not None and found.matches(wanted))


def has_expired(waiver: Waiver, today: date) -> bool:
    return waiver.expires is not None and waiver.expires < today


def is_unlimited(waiver: Waiver) -> bool:
    return all(getattr(waiver, key) is None for key in _LIMITS)


def read_waivers(path: StrPath) -> list[Waiver]:
    """Read a list of waivers, bare or under `waivers`."""
    document = with_python_none(load(read_file(path)))
    if isinstance(document.value, dict):
        document.only("waivers")
        document = document.get("waivers")
    return [_read_waiver(entry) for entry in document.items()]


def _read_waiver(entry: DocumentNode) -> Waiver:
    entry.only(*(key for key in Waiver.model_fields if key != "provenance"))
    if entry.get("reason").value is None:
        raise entry.error("a waiver needs a reason", "Say why this break is acceptable.")
    fields = dict(entry.fields())
    for key in fields.keys() & _LIMITS:
        node = fields[key]
        if node.value is None and not node.written:
            raise node.error(f"`{key}` is blank", "Fill it in, or leave the key out.")
        if key in ("old", "new"):
            # An empty list equals one of any type, so it needs none written.
            value = plain_default(node, "int64[]" if node.value == [] else None)
            fields[key] = DocumentNode(node.file, node.line, value)
    waiver = DocumentNode(entry.file, entry.line, fields).validate(Waiver)
    return waiver.model_copy(update={"provenance": entry.provenance})
