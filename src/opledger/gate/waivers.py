"""Findings that a team has accepted, each for a stated reason."""

from pydantic import field_validator

from opledger.domain.base import Name, Sourced, Text
from opledger.domain.errors import nearest_names
from opledger.gate.findings import RULES, GateFinding


class Waiver(Sourced):
    """Without `name` or `dialect`, it covers the rule's findings for the whole operator."""

    rule: Name
    op: Name
    name: Name | None = None
    dialect: Name | None = None
    reason: Text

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

    def __str__(self) -> str:
        return f"{self.rule} {self.op}{f'.{self.name}' if self.name else ''}"


def covers(waiver: Waiver, finding: GateFinding) -> bool:
    return (
        (waiver.rule, waiver.op) == (finding.rule, finding.op)
        and waiver.name in (None, finding.name)
        and waiver.dialect in (None, finding.dialect)
    )
