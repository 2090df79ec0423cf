"""What the gate reports, and when that fails a build."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Literal

from opledger.domain.base import Provenance, abridged
from opledger.domain.changes import Checkpoint
from opledger.domain.errors import InvalidInput, nearest_names

if TYPE_CHECKING:
    from opledger.gate.waivers import Waiver

Severity = Literal["error", "warning"]
Direction = Literal["backward", "forward", "both"]

RULES: dict[str, Severity] = {
    "undeclared-change": "error",
    "history-rewritten": "error",
    "history-dropped": "error",
    "operator-removed": "error",
    "attribute-removed": "error",
    "input-removed": "error",
    "output-removed": "error",
    "required-input": "error",
    "attribute-without-default": "error",
    "default-changed": "error",
    "type-changed": "error",
    "checkpoint-unknown-name": "warning",
    "checkpoint-contradicts": "warning",
    "signature-dropped": "warning",
    "pass-disabled": "warning",
}
STALE_WAIVER = "stale-waiver"

BREAKS: dict[Direction, str] = {
    "backward": "old models on the new runtime",
    "forward": "new models on the old runtime",
    "both": "old models on the new runtime, and new models on the old",
}
_FAIL_ON = ("any", "warning", "error", "backward", "forward", "never", STALE_WAIVER, *RULES)


@dataclass(frozen=True)
class GateFinding:
    rule: str
    op: str
    name: str | None
    """The attribute, input, output or pass. None if it is about the whole operator."""
    message: str
    direction: Direction
    dialect: str | None = None
    provenance: Provenance | None = None
    """Where to look in the new state."""
    missing: tuple[Checkpoint, ...] = field(default=(), repr=False)
    """What the operator's history lacks."""
    checkpoint: str | None = None
    """`missing`, as text to paste."""
    against: tuple[str, ...] = ()

    @property
    def severity(self) -> Severity:
        return RULES[self.rule]

    @property
    def breaks(self) -> str:
        return BREAKS[self.direction]

    def as_json(self) -> dict[str, Any]:
        place = self.provenance or Provenance()
        names = ("rule", "op", "name", "message", "severity", "direction", "breaks", "dialect")
        return {
            **{name: getattr(self, name) for name in names},
            "file": place.file,
            "line": place.line,
            "checkpoint": self.checkpoint,
            "against": list(self.against),
        }


@dataclass(frozen=True)
class GateReport:
    bases: tuple[str, ...]
    head: str
    findings: tuple[GateFinding, ...]
    waived: tuple[tuple[GateFinding, "Waiver"], ...] = ()
    stale_waivers: tuple["Waiver", ...] = ()
    unchecked: tuple[str, ...] = ()
    """Why the gate cannot tell, if it cannot."""
    notes: tuple[str, ...] = ()

    def exit_status(self, fail_on: str | Iterable[str] = "any") -> int:
        """1 if anything named by `fail_on` was found, 3 if the gate cannot tell, or else 0."""
        chosen = parse_fail_on(fail_on)
        found = {STALE_WAIVER} if self.stale_waivers else set()
        for finding in self.findings:
            found |= {"any", "warning", finding.severity, finding.rule}
            found |= {"backward", "forward"} if finding.direction == "both" else {finding.direction}
        if found & chosen:
            return 1
        return 3 if self.unchecked and chosen != {"never"} else 0

    def as_json(self) -> dict[str, Any]:
        return {
            "bases": list(self.bases),
            "head": self.head,
            "findings": [finding.as_json() for finding in self.findings],
            "waived": [{**found.as_json(), "reason": by.reason} for found, by in self.waived],
            "stale_waivers": [waiver.model_dump() for waiver in self.stale_waivers],
            "unchecked": list(self.unchecked),
            "notes": list(self.notes),
        }


def parse_fail_on(fail_on: str | Iterable[str]) -> set[str]:
    texts = [fail_on] if isinstance(fail_on, str) else fail_on
    chosen = {word.strip() for text in texts for word in text.split(",")}
    for word in sorted(chosen.difference(_FAIL_ON)):
        hint = nearest_names(word, _FAIL_ON) or f"Choose from {', '.join(_FAIL_ON)}."
        raise InvalidInput(f"cannot fail on {abridged(word)}", hint)
    if "never" in chosen and len(chosen) > 1:
        raise InvalidInput("`never` cannot be combined with anything to fail on")
    return chosen or {"any"}
