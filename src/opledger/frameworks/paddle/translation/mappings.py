"""How each PIR operator is written in a ProgramDesc, and for which settings that was compared.

`make catalog` reads the names from each release's own translator, runs models both ways on that
release, and stores the outcome in a trait of the operator's PIR signature.
"""

import json
from collections.abc import Callable
from functools import cache

from pydantic import Field

from opledger.analysis.target import Target
from opledger.domain.base import Model, Name, Text, build
from opledger.domain.coverage import ABSENT, NO_SETTING, Settings, has_setting
from opledger.domain.errors import InvalidInput
from opledger.frameworks.paddle.formats.model import PIR
from opledger.ledger import Ledger

TRAIT = "program_mapping"


class OperatorMapping(Model):
    op: Name | None = Field(default=None, description="None if code writes other operators.")
    names: dict[Name, Name] = Field(
        default_factory=dict, description="The ports and attributes that have another name there."
    )
    tensors: dict[Name, tuple[Name, ...]] = Field(
        default_factory=dict,
        description="For an operand that is an attribute there, the inputs that take it instead "
        "when it is computed.",
    )
    agreed: dict[Name, tuple[Text, ...]] = Field(
        default_factory=dict, description="By setting, the values that gave the same results."
    )

    def untried(self, settings: Settings) -> list[tuple[str, str]]:
        """The settings, each with its value, that no compared node had."""
        return [
            (name, settings.get(name, NO_SETTING).exact)
            for name in sorted(settings.keys() | self.agreed.keys())
            if not any(has_setting(settings, name, v) for v in self.agreed.get(name, [ABSENT]))
        ]

    def as_trait(self) -> str:
        return self.model_dump_json(exclude_defaults=True)


Mappings = Callable[[str], OperatorMapping | None]
"""From a PIR operator to its mapping, or to None if it has none that was run and compared."""


def mappings_of(release: Target) -> Mappings:
    @cache
    def look_up(op: str) -> OperatorMapping | None:
        signature = release.signature(op, PIR)
        if signature and TRAIT not in signature.traits and _replaces_catalog(release):
            with Ledger.catalog() as catalog:
                measured = catalog.at(release.ref).signature(op, PIR)
            # Importing a release again does not undo what the catalogue measured.
            if measured and (measured.inputs, measured.attrs) == (
                signature.inputs,
                signature.attrs,
            ):
                signature = measured
        if signature is None or TRAIT not in signature.traits:
            return None
        what = f"the {TRAIT} of {op} in {release.ref}"
        try:
            return build(OperatorMapping, what, **json.loads(str(signature.traits[TRAIT])))
        except (ValueError, TypeError):
            raise InvalidInput(f"{what} is not a JSON object") from None

    return look_up


def _replaces_catalog(release: Target) -> bool:
    recorded = release.state.release if release.state else None
    if recorded is None or recorded.in_catalog:
        return False
    with Ledger.catalog() as catalog:
        return recorded in catalog.releases()
