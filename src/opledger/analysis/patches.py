"""Answers for a patch release that nobody measured, from the measured ones of its minor version."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from opledger.analysis.findings import Finding, verdict_of
from opledger.analysis.framework import Conversion, Job
from opledger.analysis.target import Target


def convert_for_patch(
    target: Target,
    stand_ins: Sequence[Target],
    job: Job,
    convert: Callable[[Target, Job], Conversion],
) -> Conversion:
    """`stand_ins` has the nearest first. A migration is made for it, and rechecked on them all."""
    nearest, *others = stand_ins
    conversion = convert(nearest, job)
    names = " and ".join(sorted(each.name for each in stand_ins))
    message = f"nobody has measured {target}, so the answer is that of {names}"
    found = [Finding("warning", "unmeasured-patch", message, basis="release")]
    if job != "migrate":
        answers = {each: convert(each, "verdict").findings for each in others}
        answers[nearest] = conversion.findings
        if len({verdict_of(findings) for findings in answers.values()}) > 1:
            conversion.findings = [
                _in_doubt(finding, release)
                for release, findings in answers.items()
                for finding in findings
                if finding.blocks or release is nearest
            ]
    # Its own history may still show what the others cannot.
    own = convert(target, "verdict").findings if target.state else []
    found += [_in_doubt(each, target) for each in own if each.blocks and each.basis == "checkpoint"]
    return replace(conversion, findings=[*conversion.findings, *found])


def _in_doubt(finding: Finding, release: Target) -> Finding:
    if not finding.blocks or finding.severity == "unknown":
        return finding
    why = f"That holds on {release}, but not on every patch of its minor version."
    return replace(finding, severity="unknown", why=why, fix=None)
