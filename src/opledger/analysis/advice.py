"""What to tell someone about many findings, and the command that they should run next."""

import os
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from opledger.analysis.findings import Finding

_SHOWN_OF_A_KIND = 4
_OPERATORS_NAMED = 8


def migrate_command(
    model: str,
    target: str,
    findings: Iterable[Finding],
    source: str | None = None,
    allow_unknown: bool = False,
) -> str | None:
    """The command that repairs these findings, or None if one of them has no repair."""
    blocking = [each for each in findings if each.blocks]
    fixes = {each.fix for each in blocking if not (allow_unknown and each.is_open_question)}
    if not fixes or None in fixes:
        return None
    options = ["--allow-lossy"] * ("lossy" in fixes) + ["--allow-unknown"] * allow_unknown
    return command_with(model, target, source, options)


def command_with(model: str, target: str, source: str | None, options: Sequence[str]) -> str:
    path = Path(os.path.abspath(model))
    output = f"{path.stem if path.is_file() else path.name}-{target.partition('@')[2]}"
    output += path.suffix if path.suffix == ".onnx" else "/"
    words = ["opledger", "migrate", model, "--target", target, "-o", output]
    return shlex.join([*words, *(["--from", source] if source else []), *options])


def condensed(findings: Sequence[Finding]) -> list[Finding]:
    """For people: the first few of each severity and kind, and one finding for the rest."""
    kinds: dict[tuple[str, str], list[Finding]] = {}
    for finding in findings:
        kinds.setdefault((finding.severity, finding.kind), []).append(finding)
    shown = []
    for alike in kinds.values():
        if len(alike) <= _SHOWN_OF_A_KIND + 1:
            shown += alike
            continue
        # One for each operator says more than several for the first.
        first_of_op = list({each.op: each for each in reversed(alike)}.values())[::-1]
        first = list(dict.fromkeys([*first_of_op, *alike]))[:_SHOWN_OF_A_KIND]
        shown += [*first, _summary([each for each in alike if each not in first])]
    # A hint that several share is given once, after the last of them.
    last_with = {finding.hint: index for index, finding in enumerate(shown)}
    return [
        each if last_with[each.hint] == index else replace(each, hint=None)
        for index, each in enumerate(shown)
    ]


def _summary(rest: Sequence[Finding]) -> Finding:
    ops = list(dict.fromkeys(each.op for each in rest if each.op))
    named = ", ".join(ops[:_OPERATORS_NAMED])
    named += f" and {len(ops) - _OPERATORS_NAMED} more" if len(ops) > _OPERATORS_NAMED else ""
    message = f"{len(rest)} more of this kind{f', on {named}' if named else ''}"
    return Finding(rest[0].severity, rest[0].kind, message, hint="--format json lists them all.")
