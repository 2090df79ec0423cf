"""Write a model that computes the same on the target, or write nothing."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opledger.analysis.checking import CONNECT, FRAMEWORK, READ, WEIGHTS, convert, retargeted
from opledger.analysis.findings import Finding, grouped
from opledger.analysis.locating import is_program
from opledger.analysis.pipeline import Context, Pass, run_passes
from opledger.analysis.staging import Destination, digest, printable
from opledger.analysis.target import Target
from opledger.domain.errors import InvalidInput, MigrationRefused, VerificationFailed
from opledger.domain.receipts import (
    Comparison,
    FileDigest,
    LogHead,
    MigrationRecorded,
    Receipt,
    Rewrite,
)
from opledger.ledger import Ledger, journal_of

Compare = Callable[[Context, Path], Comparison]
"""Runs the original, and the staged program at that path. A runtime supplies it."""


@dataclass(frozen=True)
class Migration:
    """What was done; or on a dry run, which has no receipt, what would be."""

    model: str
    target: str
    rewrites: tuple[Rewrite, ...]
    warnings: tuple[Finding, ...]
    output: Path | None = None
    receipt: Receipt | None = None
    receipt_path: Path | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "target": self.target,
            "rewrites": [rewrite.model_dump() for rewrite in self.rewrites],
            "warnings": [warning.as_json() for warning in self.warnings],
            "output": self.output and str(self.output),
            "receipt": self.receipt and self.receipt.model_dump(mode="json"),
            "receipt_path": self.receipt_path and str(self.receipt_path),
        }


def _convert(context: Context) -> None:
    conversion = convert(context, "migrate")
    context.transformed = conversion.result
    context.findings += conversion.findings
    context.rewrites += conversion.rewrites


def _recheck(context: Context) -> None:
    if not any(finding.blocks for finding in context.findings):
        changed = context.transformed is not context.program
        result = retargeted(context, context.target, context.transformed if changed else None)
        found = convert(result, "verdict").findings
        known = {replace(finding, nodes=()) for finding in context.findings}
        context.findings += [new for new in found if replace(new, nodes=()) not in known]


CONVERT = Pass("convert", _convert, (Context.graph, Context.target), (Context.transformed,))
RECHECK = Pass("recheck", _recheck, needs=(Context.transformed,))


def migrate_model(
    context: Context,
    output: Path | None,
    *,
    version: str,
    force: bool = False,
    dry_run: bool = False,
    compare: Compare | None = None,
    passes: Sequence[Pass] = (),
) -> Migration:
    run_passes([READ, CONNECT, CONVERT, WEIGHTS, *passes, RECHECK], context)
    findings = grouped(context.findings)
    if blockers := [finding for finding in findings if finding.blocks]:
        raise _refusal(context, blockers)
    rewrites = _merged(context.rewrites)
    plan = (str(context.paths.given), context.target.ref, rewrites, tuple(findings))
    if output is None:
        return Migration(*plan)

    framework, ledger = context.get(FRAMEWORK), context.timelines.ledger
    destination = Destination(output, framework.output_files(context, output))
    sides = destination.files.side_files.values()
    inputs = [context.paths.program, *sides, *filter(os.path.exists, [context.paths.given])]
    keep = [Path.cwd(), Path(ledger.name)]
    destination.require_free(inputs, keep, force, lambda path: is_program(path, [framework]))
    if dry_run:
        return Migration(*plan, output)
    with destination.staged() as stage:
        written = destination.fill(stage)
        staged_program = stage / destination.files.name
        comparison = _verify(context, staged_program, compare) if compare else None
        receipt = _receipt(context, version, list(sides), written, rewrites, comparison)
        digest(f"{receipt.model_dump_json(indent=2)}\n".encode(), stage / destination.receipt)
        with destination.published(stage, force):
            _record(ledger, context.target, receipt)
    return Migration(*plan, output, receipt, destination.folder / destination.receipt)


def _merged(rewrites: Iterable[Rewrite]) -> tuple[Rewrite, ...]:
    nodes: Counter[tuple[str | None, str, str | None, bool]] = Counter()
    for rewrite in rewrites:
        nodes[rewrite.op, rewrite.action, rewrite.rule, rewrite.lossy] += rewrite.nodes
    return tuple(
        Rewrite(op=op, action=action, rule=rule, lossy=lossy, nodes=count)
        for (op, action, rule, lossy), count in nodes.items()
    )


def _refusal(context: Context, blockers: Sequence[Finding]) -> MigrationRefused:
    # No other release would mend the weights.
    nearest = None if any(each.kind == "weights" for each in blockers) else _nearest(context)
    hints = [*dict.fromkeys(finding.hint for finding in blockers if finding.hint)]
    if any(finding.fix == "lossy" for finding in blockers):
        hints.append("--allow-lossy accepts a rewrite that may change the result.")
    hints.append(
        f"The nearest release that would work is {nearest}."
        if nearest
        else "No release in the ledger is known to work."
    )
    return MigrationRefused(
        f"{context.paths.given} cannot be migrated to {context.target.ref}; nothing was written",
        "\n".join(hints),
        blockers=[f"{finding}{f' ({finding.why})' if finding.why else ''}" for finding in blockers],
        nearest=nearest,
    )


def _nearest(context: Context) -> str | None:
    """Of the target's registry if possible, else of the model's own framework."""
    target, own = context.target, context.timelines[context.get(FRAMEWORK).registry]
    timeline = target.timeline
    place = sum((timeline.compare(name, target.name) or 0) < 0 for name in timeline.names)
    by_distance = sorted(
        timeline.measured, key=lambda release: abs(timeline.names.index(release.name) - place)
    )
    for candidate in (*by_distance, *([] if own is timeline else reversed(own.measured))):
        if candidate.ref != target.ref:
            trial = retargeted(context, candidate)
            try:
                run_passes([CONVERT, RECHECK], trial)
            except InvalidInput:  # such as an opset that the installed onnx lacks
                continue
            if not any(finding.blocks for finding in trial.findings):
                return candidate.ref
    return None


def _verify(context: Context, result: Path, compare: Compare) -> Comparison:
    comparison = compare(context, result)
    accepted = comparison.problem is None and any(rewrite.lossy for rewrite in context.rewrites)
    if not (comparison.same or accepted):
        raise VerificationFailed(f"the result was not verified; nothing was written\n{comparison}")
    return comparison


def _receipt(
    context: Context,
    version: str,
    side_files: Sequence[Path],
    written: Sequence[FileDigest],
    rewrites: tuple[Rewrite, ...],
    comparison: Comparison | None,
) -> Receipt:
    ledger, program = context.timelines.ledger, context.paths.program
    hashes = [digest(program), *(file.sha256 for file in written[1:])]
    names = [Path(os.path.relpath(path, program.parent)) for path in (program, *side_files)]
    catalog, own = ledger.catalog_head(), None if ledger.is_catalog else ledger.head()
    return Receipt(
        opledger=version,
        saved_by=tuple(context.get(FRAMEWORK).saved_by(context)),
        target=context.target.ref,
        inputs=tuple(
            FileDigest(name=printable(name.as_posix()), sha256=sha256)
            for name, sha256 in zip(names, hashes, strict=True)
        ),
        outputs=tuple(written),
        rewrites=rewrites,
        catalog=LogHead(size=catalog.size, root=catalog.root.hex()),
        ledger=None if own is None else LogHead(size=own.size, root=own.root.hex()),
        verification=comparison,
    )


def _record(ledger: Ledger, target: Target, receipt: Receipt) -> None:
    if not ledger.is_catalog:
        with ledger.batch():
            journal_of(ledger).stage(
                MigrationRecorded,
                registry=target.timeline.registry,
                name=receipt.outputs[0].sha256,
                receipt=receipt,
            )
