"""Which operator versions an optimisation pass accepts."""

from typing import Literal

from opledger.domain.base import Count, Model, Name, Sourced


class VersionConstraint(Model):
    op: Name
    relation: Literal["EQ", "NE", "LE", "GE"]
    version: Count


class PassCapability(Sourced):
    name: Name
    combinations: tuple[tuple[VersionConstraint, ...], ...] = ()
