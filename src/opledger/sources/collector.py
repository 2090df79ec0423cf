"""Gathers what the files of one tree declare, and refuses anything declared twice."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from opledger.domain.base import Provenance
from opledger.domain.changes import Checkpoint
from opledger.domain.errors import InvalidInput
from opledger.domain.passes import PassCapability
from opledger.domain.rules import Rule
from opledger.domain.signatures import Signature


@dataclass
class Collector:
    histories: dict[str, tuple[Checkpoint, ...]] = field(default_factory=dict)
    signatures: dict[str, dict[str, Signature]] = field(default_factory=dict)
    passes: dict[str, PassCapability] = field(default_factory=dict)
    rules: dict[str, Rule] = field(default_factory=dict)
    registry: str | None = None
    facts: dict[str, Any] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    """What the reader assumed or left out, for the user to see."""
    _places: dict[str, Provenance | None] = field(default_factory=dict)

    def add_history(self, op: str, history: Sequence[Checkpoint], place: Provenance) -> None:
        self._refuse_duplicate(f"operator {op}", place)
        self.histories[op] = tuple(history)

    def add_operator(self, op: str, place: Provenance) -> None:
        """At version 0, unless its history is registered elsewhere, as in C++."""
        self._refuse_duplicate(f"an entry for {op}", place)
        self.histories.setdefault(op, ())

    def add_signature(self, signature: Signature) -> None:
        self._refuse_duplicate(
            f"the {signature.dialect} signature of {signature.op}", signature.provenance
        )
        self.signatures.setdefault(signature.dialect, {})[signature.op] = signature

    def add_pass(self, capability: PassCapability) -> None:
        self._refuse_duplicate(f"pass {capability.name}", capability.provenance)
        self.passes[capability.name] = capability

    def add_rule(self, rule: Rule) -> None:
        self._refuse_duplicate(f"rule {rule.name}", rule.provenance)
        self.rules[rule.name] = rule

    def _refuse_duplicate(self, what: str, place: Provenance | None) -> None:
        if what in self._places:
            raise InvalidInput(
                f"{_where(place)}: {what} is already registered at {_where(self._places[what])}"
            )
        self._places[what] = place


def _where(place: Provenance | None) -> str:
    return f"{place.file}:{place.line}" if place else "?"
