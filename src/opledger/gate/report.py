"""The gate's result, and the exit status that it gives."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, nearest_names
from opledger.gate.findings import RULES, GateFinding
from opledger.gate.waivers import Waiver

STALE_WAIVER = "stale-waiver"
_FAIL_ON = ("any", "warning", "error", "backward", "forward", "never", STALE_WAIVER, *RULES)


@dataclass(frozen=True)
class GateReport:
    """What the gate found, waived, and could not check."""

    bases: tuple[str, ...]
    head: str
    findings: tuple[GateFinding, ...]
    waived: tuple[tuple[GateFinding, Waiver], ...] = ()
    stale_waivers: tuple[Waiver, ...] = ()
    unchecked: tuple[str, ...] = ()
    """Why the gate cannot tell, if it cannot."""
    notes: tuple[str, ...] = ()
    expired_waivers: tuple[Waiver, ...] = ()
    """Those of `stale_waivers` that are past their last day. The others match no finding."""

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
            "stale_waivers": [
                {**waiver.model_dump(mode="json"), "expired": waiver in self.expired_waivers}
                for waiver in self.stale_waivers
            ],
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
