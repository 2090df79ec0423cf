"""Which settings of an operator were run on a target, and how each came out.

A setting is anything about a node that a runtime may treat differently, such as `strides` or
`the type of X`. Each framework says which settings a node has.
"""

import json
from collections.abc import Mapping
from types import MappingProxyType
from typing import Literal, NamedTuple

from pydantic import Field

from opledger.domain.base import Model, Name, Seq, Sourced, Text, build
from opledger.domain.signatures import Signature

ABSENT = "absent"
UNDETERMINED = "not known before it runs"
"""The value of a setting that the model leaves open, such as the sign of a computed index."""


class Setting(NamedTuple):
    """A value, and the kind of value that it stands for: 0.2 is "between 0 and 1"."""

    exact: str
    kind: str

    @classmethod
    def literal(cls, text: str) -> "Setting":
        """A value that stands only for itself."""
        return cls(text, text)


Settings = Mapping[str, Setting]
NO_SETTING = Setting.literal(ABSENT)


class NodeSettings(NamedTuple):
    required: Settings
    """Each of these must have been tried."""
    details: Settings = MappingProxyType({})
    """These only serve to tell a node that failed from those that worked."""
    neutral: frozenset[str] = frozenset()
    """Required settings at a value that means nothing. A target that never met one ignores it."""

    def with_details(self) -> Settings:
        return {**self.required, **self.details}


def has_setting(settings: Settings, name: str, value: str) -> bool:
    """Whether `value` is the setting's exact value or its kind."""
    return value in settings.get(name, NO_SETTING)


class Failure(Model):
    """A combination of settings that went wrong, and that no working node had."""

    settings: dict[Name, Text] = Field(default_factory=dict, description="Empty for every node.")
    outcome: Literal["fails", "differs", "unknown"] = Field(
        default="unknown", description="`unknown` if only some nodes like this may go wrong."
    )
    says: Text | None = Field(default=None, description="The error that the target gave.")

    def matches(self, settings: Settings) -> bool:
        return all(has_setting(settings, *pair) for pair in self.settings.items())

    def may_match(self, settings: Settings) -> bool:
        """Whether it matches for some values of the settings that are undetermined."""
        return all(
            has_setting(settings, name, value) or has_setting(settings, name, UNDETERMINED)
            for name, value in self.settings.items()
        )


class Trials(Model):
    """The runs of some versions of one operator."""

    versions: tuple[Seq, ...] = Field(
        default=(), description="The opsets that define these versions. Empty for any version."
    )
    worked: dict[Name, tuple[Text, ...]] | None = Field(
        default=None,
        description="By setting, the values and kinds that gave the right result. "
        "Left out if nothing did.",
    )
    ignored: tuple[Name, ...] = Field(default=(), description="Settings that do not matter.")
    failed: tuple[Failure, ...] = ()

    def untried(self, required: Settings) -> list[str]:
        """The names of the settings whose values, in `required`, were never seen to work."""
        worked = self.worked or {}
        return [
            name
            for name in sorted((required.keys() | worked.keys()).difference(self.ignored))
            if not any(has_setting(required, name, value) for value in worked.get(name, [ABSENT]))
        ]


class Coverage(Sourced):
    """What was seen of one operator, in one dialect, on a target."""

    op: Name
    dialect: Name
    trials: tuple[Trials, ...]

    def of_version(self, version: int | None) -> Trials | None:
        """The trials that hold for this version of the operator, or None if none do."""
        fitting = (each for each in self.trials if not each.versions or version in each.versions)
        return next(fitting, None)


def coverage_in_traits(signature: Signature) -> Coverage | None:
    """The coverage that a format 1 ledger keeps in a signature's traits, if there is any."""
    traits, trials = signature.traits, {}
    if "worked" in traits:
        trials = {
            "worked": json.loads(str(traits["worked"])),
            "ignored": [attr.name for attr in signature.attrs if attr.extra],
            "failed": [{"settings": each} for each in json.loads(str(traits.get("failed", "[]")))],
        }
    elif traits.get("measured") is not False:
        return None
    what = f"the traits of {signature.op}"
    return build(Coverage, what, op=signature.op, dialect=signature.dialect, trials=[trials])
