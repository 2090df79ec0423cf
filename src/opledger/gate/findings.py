"""The gate's rules, and what one finding holds."""

from dataclasses import dataclass, field
from typing import Any, Literal

from opledger.domain.base import Provenance
from opledger.domain.changes import Checkpoint
from opledger.domain.values import Value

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

BREAKS: dict[Direction, str] = {
    "backward": "old models on the new runtime",
    "forward": "new models on the old runtime",
    "both": "old models on the new runtime, and new models on the old",
}


@dataclass(frozen=True)
class GateFinding:
    """One change that trips a rule of the gate."""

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
    """The checkpoints that the operator's history lacks."""
    checkpoint: str | None = None
    """`missing`, as text to paste."""
    against: tuple[str, ...] = ()
    version: int | None = None
    """The last new checkpoint that changes `name`, or else the operator's version in the head."""
    old: Value | None = None
    """The attribute's default in the base. For `type-changed`, the name of its type."""
    new: Value | None = None
    """As `old`, in the head."""
    renamed_to: str | None = None
    """What a removed operator seems to be called now. `missing` is then for that operator."""

    @property
    def severity(self) -> Severity:
        """That of its rule: `error` or `warning`."""
        return RULES[self.rule]

    @property
    def breaks(self) -> str:
        """Its direction in words: which models break on which runtime."""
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
            "version": self.version,
            "old": self.old.as_json() if self.old else None,
            "new": self.new.as_json() if self.new else None,
            "renamed_to": self.renamed_to,
        }
