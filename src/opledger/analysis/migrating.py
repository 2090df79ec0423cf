"""The passes of `migrate`, and its output: a model that computes the same, or nothing."""

import os
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from opledger.analysis.advice import condensed
from opledger.analysis.checking import (
    CONNECT,
    FRAMEWORK,
    INHERITED_UNKNOWNS,
    READ,
    WEIGHTS,
    convert,
    format_that_works,
    replace_result,
    retargeted,
    with_default_settings,
)
from opledger.analysis.findings import DefaultSettings, Finding, grouped
from opledger.analysis.framework import OutputFiles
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

_FURTHER_ROUNDS = 2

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
    unknowns: tuple[Finding, ...] = ()
    """What `allow_unknown` let pass. The result is not known to compute the same."""
    default_settings: DefaultSettings | None = None

    def as_json(self) -> dict[str, Any]:
        return {
            "model": self.model,
            "target": self.target,
            "rewrites": [rewrite.model_dump() for rewrite in self.rewrites],
            "warnings": [warning.as_json() for warning in self.warnings],
            "output": self.output and str(self.output),
            "receipt": self.receipt and self.receipt.model_dump(mode="json"),
            "receipt_path": self.receipt_path and str(self.receipt_path),
            "unknowns": [unknown.as_json() for unknown in self.unknowns],
            "default_settings": self.default_settings and self.default_settings.as_json(),
        }


def _convert(context: Context) -> None:
    conversion = convert(context, "migrate")
    context.transformed = conversion.result
    context.findings += conversion.findings
    context.rewrites += conversion.rewrites
    context.unknowns += conversion.unknowns


def _recheck(context: Context) -> None:
    """A node that a rewrite added has new neighbours, so a rule may only now apply to it."""
    if any(finding.blocks for finding in context.findings):
        return
    found = _new_findings(context)
    for _ in range(_FURTHER_ROUNDS):
        blockers = [each for each in found if each.blocks and not _is_accepted(context, each)]
        is_fixable = blockers and all(each.rule and each.fix == "lossless" for each in blockers)
        if not (is_fixable and _repair_again(context)):
            break
        found = _new_findings(context)
    for new in found:
        (context.unknowns if _is_accepted(context, new) else context.findings).append(new)


def _result_of(context: Context) -> Context:
    changed = context.transformed is not context.program
    result = retargeted(context, context.target, context.transformed if changed else None)
    timeline = context.target.timeline
    if context.source and context.source.timeline is timeline and context.target.profile.reads:
        result.source = context.target  # it keeps what the target's own settings make of it
    return result


def _new_findings(context: Context) -> list[Finding]:
    known = {replace(finding, nodes=()) for finding in (*context.findings, *context.unknowns)}
    found = convert(_result_of(context), "verdict").findings
    return [f for f in found if replace(f, nodes=()) not in known and f is not INHERITED_UNKNOWNS]


def _is_accepted(context: Context, finding: Finding) -> bool:
    """A result that its own framework rejects is a fault of the migration."""
    is_fault = finding.kind in ("invalid-model", "unknown-target")
    return context.allow_unknown and finding.is_open_question and not is_fault


def _repair_again(context: Context) -> bool:
    if not context.get(FRAMEWORK).may_repair_again(context):
        return False
    again = convert(_result_of(context), "migrate")
    if any(finding.blocks for finding in again.findings):
        return False
    replace_result(context, again.result)
    context.rewrites += [rewrite for rewrite in again.rewrites if rewrite.op]
    return True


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
    model, unknowns = str(context.paths.given), tuple(grouped(context.unknowns))
    plan = Migration(
        model, context.target.ref, rewrites, tuple(findings), output, unknowns=unknowns
    )
    result = None if context.transformed is context.program else context.transformed
    known = [*unknowns, INHERITED_UNKNOWNS]
    plan = replace(plan, default_settings=with_default_settings(context, known, model, result))
    if output is None:
        return plan

    framework, ledger = context.get(FRAMEWORK), context.timelines.ledger
    destination = Destination(output, framework.output_files(context, output))
    sides = destination.files.side_files.values()
    inputs = [context.paths.program, *sides, *filter(os.path.exists, [context.paths.given])]
    keep = [Path.cwd(), Path(ledger.name)]
    destination.require_free(inputs, keep, force, lambda path: is_program(path, [framework]))
    if dry_run:
        return plan
    with destination.staged() as stage:
        written = destination.fill(stage)
        staged_program = stage / destination.files.name
        comparison = _verify(context, staged_program, compare) if compare else None
        receipt = _receipt(context, version, destination.files, written, rewrites, comparison)
        digest(f"{receipt.model_dump_json(indent=2)}\n".encode(), stage / destination.receipt)
        with destination.published(stage, force):
            _record(ledger, context.target, receipt)
    return replace(plan, receipt=receipt, receipt_path=destination.folder / destination.receipt)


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
    is_damaged = any(each.kind == "weights" for each in blockers)
    nearest = None if is_damaged else _nearest(context)
    hints = [*dict.fromkeys(finding.hint for finding in condensed(blockers) if finding.hint)]
    if any(finding.fix == "lossy" for finding in blockers):
        hints.append("--allow-lossy accepts a rewrite that may change the result.")
    if not context.allow_unknown and _only_unknowns_block(context, blockers):
        hints.append("--allow-unknown makes the repairs that are known, and lists what is not.")
    if name := None if is_damaged else format_that_works(context):
        hints.append(f"--to-format {name} converts it, and would work.")
    hints.append(
        f"The nearest release that would work is {nearest}."
        if nearest
        else "No release in the ledger is known to work."
        if context.get(FRAMEWORK).releases_run_models or not context.target.profile.reads
        else f"No release of {context.target.timeline.registry} is known to work."
    )
    refusal = MigrationRefused(
        f"{context.paths.given} cannot be migrated to {context.target.ref}; nothing was written",
        "\n".join(hints),
        blockers=map(_with_reason, blockers),
        nearest=nearest,
    )
    refusal._shown = tuple(map(_with_reason, condensed(blockers)))
    return refusal


def _with_reason(finding: Finding) -> str:
    return f"{finding} ({finding.why})" if finding.why else str(finding)


def _only_unknowns_block(context: Context, blockers: Sequence[Finding]) -> bool:
    if not all(each.is_open_question or each.fix == "lossy" for each in blockers):
        return False
    trial = retargeted(context, context.target)
    trial.allow_lossy = trial.allow_unknown = True
    return any(each.is_open_question for each in blockers) and _succeeds(trial)


def _succeeds(trial: Context) -> bool:
    try:
        run_passes([CONVERT, RECHECK], trial)
    except InvalidInput:  # such as an opset that the installed onnx lacks
        return False
    return not any(finding.blocks for finding in trial.findings)


def _nearest(context: Context) -> str | None:
    """Of the target's own registry, unless only the model's framework has one that works."""
    target, framework = context.target, context.get(FRAMEWORK)
    timeline, own = target.timeline, context.timelines[framework.registry]
    place = sum((timeline.compare(name, target.name) or 0) < 0 for name in timeline.names)
    by_distance = sorted(
        timeline.measured, key=lambda release: abs(timeline.names.index(release.name) - place)
    )
    is_stand_in = own is not timeline and framework.releases_run_models
    for candidate in (*by_distance, *(reversed(own.measured) if is_stand_in else [])):
        trial = retargeted(context, candidate)
        trial.allow_unknown = False
        if candidate.ref != target.ref and framework.may_migrate(trial) and _succeeds(trial):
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
    files: OutputFiles,
    written: Sequence[FileDigest],
    rewrites: tuple[Rewrite, ...],
    comparison: Comparison | None,
) -> Receipt:
    ledger, program = context.timelines.ledger, context.paths.program
    side_files, hashes = list(files.side_files.values()), [digest(program)]
    for (name, path), file in zip(files.side_files.items(), written[1:], strict=True):
        hashes.append(digest(path) if name in files.conversions else file.sha256)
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
        unknowns=tuple(map(_with_reason, grouped(context.unknowns))),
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
