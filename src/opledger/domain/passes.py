"""Which operator versions an optimisation pass accepts."""

import operator
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from opledger.domain.base import Count, Model, Name, Sourced, abridged, build
from opledger.domain.errors import InvalidInput

Relation = Literal["EQ", "NE", "LE", "GE"]

CONSTRAINT_PATTERN = r"^([^=!<>]+)(==|!=|<=|>=) *([0-9]{1,18})$"
_SIGNS = {"EQ": "==", "NE": "!=", "LE": "<=", "GE": ">="}
_TESTS = {"EQ": operator.eq, "NE": operator.ne, "LE": operator.le, "GE": operator.ge}


class VersionConstraint(Model):
    op: Name
    relation: Relation
    version: Count

    @classmethod
    def parse(cls, text: str) -> "VersionConstraint":
        match = re.fullmatch(CONSTRAINT_PATTERN, text.strip())
        if match is None:
            raise InvalidInput(
                f"{abridged(text)} is not a version constraint",
                "Write an operator, one of == != <= >=, and a version: conv2d <= 1.",
            )
        relation = next(name for name, sign in _SIGNS.items() if sign == match[2])
        return build(cls, text, op=match[1].strip(), relation=relation, version=int(match[3]))

    def holds(self, versions: Mapping[str, int]) -> bool:
        """Whether the constraint holds. An operator that is not in `versions` is at version 0."""
        return bool(_TESTS[self.relation](versions.get(self.op, 0), self.version))

    def __str__(self) -> str:
        return f"{self.op} {_SIGNS[self.relation]} {self.version}"


class PassCapability(Sourced):
    """The versions that a pass accepts: those that meet every constraint of any one combination.

    With no combination, it accepts all.
    """

    name: Name
    combinations: tuple[tuple[VersionConstraint, ...], ...] = ()

    @classmethod
    def of(cls, name: str, *combinations: Iterable[str] | str) -> "PassCapability":
        """`PassCapability.of("fuse", ["conv2d <= 1", "relu == 0"], ["conv2d >= 3"])`"""
        parsed = [
            [VersionConstraint.parse(text) for text in ([one] if isinstance(one, str) else one)]
            for one in combinations
        ]
        return build(cls, f"pass {abridged(name)}", name=name, combinations=parsed)

    def evaluate(self, versions: Mapping[str, int]) -> "PassStatus":
        """Whether the pass fits these operator versions. An absent operator is at version 0."""
        unmet = tuple(
            tuple(Unmet(each, versions.get(each.op, 0)) for each in one if not each.holds(versions))
            for one in self.combinations
        )
        if unmet and all(unmet):
            return PassStatus(self.name, False, unmet)
        return PassStatus(self.name, True)


@dataclass(frozen=True)
class Unmet:
    constraint: VersionConstraint
    actual: int

    def __str__(self) -> str:
        return f"{self.constraint} (it is at {self.actual})"


@dataclass(frozen=True)
class PassStatus:
    """Whether one pass is compatible with a set of operator versions."""

    name: str
    compatible: bool
    unmet: tuple[tuple[Unmet, ...], ...] = ()
    """For an incompatible pass, what fails in each of its combinations."""

    @property
    def reason(self) -> str:
        """Why it is incompatible. Empty if it is compatible."""
        if self.compatible:
            return ""
        if not self.unmet:
            return "declares no capability"
        return "needs " + ", or else ".join(" and ".join(map(str, one)) for one in self.unmet)

    def as_json(self) -> dict[str, Any]:
        unmet = [
            [{**each.constraint.model_dump(), "actual": each.actual} for each in one]
            for one in self.unmet
        ]
        return {
            "name": self.name,
            "compatible": self.compatible,
            "reason": self.reason,
            "unmet": unmet,
        }


def evaluate_passes(
    passes: Mapping[str, PassCapability], versions: Mapping[str, int], names: Iterable[str] = ()
) -> list[PassStatus]:
    """The named passes, or all. As in Paddle, a pass that was never declared is incompatible."""
    return [
        passes[name].evaluate(versions) if name in passes else PassStatus(name, False)
        for name in list(names) or sorted(passes)
    ]
