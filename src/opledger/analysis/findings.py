"""What a check found, and the verdict that follows from it."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, replace
from typing import Any, Literal

Verdict = Literal["ok", "differs", "fails", "unknown"]
Severity = Literal["fails", "differs", "unknown", "warning"]
Basis = Literal["file", "release", "signature", "checkpoint", "rule"]
Fix = Literal["lossless", "lossy"]

_WORST_FIRST: tuple[Severity, ...] = ("fails", "differs", "unknown", "warning")


@dataclass(frozen=True)
class Finding:
    """One thing that will or may go wrong, on all the nodes that share it."""

    severity: Severity
    kind: str
    """Such as `missing-operator`, `attribute-type` or `changed-behaviour`."""
    message: str
    op: str | None = None
    name: str | None = None
    """The attribute, input or output concerned."""
    basis: Basis = "signature"
    rule: str | None = None
    says: str | None = None
    """The error that the target would give."""
    why: str | None = None
    hint: str | None = None
    fix: Fix | None = None
    nodes: tuple[str, ...] = ()
    outputs: tuple[str, ...] = ()

    @property
    def blocks(self) -> bool:
        """Whether it counts towards the verdict, as all but warnings do."""
        return self.severity != "warning"

    @property
    def is_open_question(self) -> bool:
        """Whether nobody knows, and no edit settles it. `--allow-unknown` accepts these."""
        return self.severity == "unknown" and self.fix is None

    def as_json(self) -> dict[str, Any]:
        return {**asdict(self), "nodes": list(self.nodes), "outputs": list(self.outputs)}

    def __str__(self) -> str:
        if self.op is None:
            return self.message
        count = f" ({len(self.nodes)} nodes)" if len(self.nodes) > 1 else ""
        return f"{self.op}{count}: {self.message}"


def grouped(findings: Iterable[Finding]) -> list[Finding]:
    """Findings that differ only in their nodes become one. The worst come first."""
    groups: dict[Finding, dict[str, None]] = {}
    for finding in findings:
        key = replace(finding, nodes=(), outputs=())
        groups.setdefault(key, {}).update(dict.fromkeys(finding.nodes))
    merged = (replace(finding, nodes=tuple(nodes)) for finding, nodes in groups.items())
    return sorted(merged, key=lambda finding: _WORST_FIRST.index(finding.severity))


def verdict_of(findings: Iterable[Finding]) -> Verdict:
    found = {finding.severity for finding in findings}
    verdicts: tuple[Verdict, ...] = ("fails", "differs", "unknown")
    return next((verdict for verdict in verdicts if verdict in found), "ok")


@dataclass(frozen=True)
class DefaultSettings:
    """How a model fares with the target's default settings, which is worse than on the target."""

    target: str
    """The target that stands for those settings."""
    engine: str | None
    findings: tuple[Finding, ...]
    """Those that only the default settings give."""
    command: str | None = None
    """The migration that repairs them, if there is one."""

    @property
    def verdict(self) -> Verdict:
        return verdict_of(self.findings)

    def as_json(self) -> dict[str, Any]:
        findings = [finding.as_json() for finding in self.findings]
        return {**vars(self), "verdict": self.verdict, "findings": findings}


@dataclass(frozen=True)
class Report:
    """The answer for one model and one target. `error` is set if the model was unreadable."""

    model: str
    target: str
    findings: tuple[Finding, ...] = ()
    format: str | None = None
    saved_by: tuple[str, ...] = ()
    """The releases that may have saved it."""
    engine: str | None = None
    """What `ok` was measured on."""
    error: str | None = None
    command: str | None = None
    """The migration that repairs what is known to be wrong, if there is one."""
    default_settings: DefaultSettings | None = None
    may_be_newer: bool = False
    """Whether a release newer than any in the ledger could have saved the same file."""

    @property
    def verdict(self) -> Verdict:
        """The worst finding's severity, warnings aside. `unknown` if the model was unreadable."""
        return "unknown" if self.error else verdict_of(self.findings)

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "verdict": self.verdict,
            "findings": [finding.as_json() for finding in self.findings],
            "target": self.target,
            "format": self.format,
            "saved_by": list(self.saved_by),
            "engine": self.engine,
            "error": self.error,
            "command": self.command,
            "default_settings": self.default_settings and self.default_settings.as_json(),
            "may_be_newer": self.may_be_newer,
        }


def exit_status(reports: Iterable[Report]) -> int:
    """2 if a model was unreadable, else 1 for a finding, else 3 for "cannot tell"."""
    statuses = {
        2 if report.error else {"ok": 0, "unknown": 3}.get(report.verdict, 1) for report in reports
    }
    return next((status for status in (2, 1, 3) if status in statuses), 0)
