"""A whole ONNX model, put through the converter. A target also reads every older opset."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import onnx

from opledger.analysis.findings import Finding, Fix
from opledger.analysis.framework import Conversion, Job
from opledger.analysis.target import RegistryTimeline, Target
from opledger.domain.errors import InvalidInput
from opledger.frameworks.onnx.attempts import Attempt, best_attempt, first_attempt, lossless_attempt
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, opset_name
from opledger.frameworks.onnx.history import History, Opset
from opledger.frameworks.onnx.program import OnnxProgram
from opledger.frameworks.onnx.runtimes import findings_as_it_is, warnings_for_opset
from opledger.frameworks.onnx.walk import ModelWalk

_history = lru_cache(maxsize=2)(History)


def history_for(program: OnnxProgram, timeline: RegistryTimeline) -> History:
    """Raises InvalidInput if the model is newer than the ledger or the onnx package."""
    history, model = _history(timeline), program.model
    hint = "Upgrade the onnx package, and run `opledger import onnx`."
    for dialect, version in program.newest_opsets.items():
        newest = history.newest.domains.get(dialect, version)
        if version > newest:
            raise InvalidInput(
                f"{model.path} declares {opset_name(dialect, version)}, which is newer than any "
                f"that the ledger knows: its newest is {newest}",
                hint,
            )
    if model.proto.ir_version > max(history.newest.ir_version, onnx.IR_VERSION):
        raise InvalidInput(
            f"{model.path} declares IR version {model.proto.ir_version}, which is newer than any "
            f"that the ledger knows: its newest is {history.newest.ir_version}",
            hint,
        )
    _require_installed(program.newest_opsets.get(DEFAULT_DOMAIN, 1))
    return history


def own_opset(program: OnnxProgram, history: History) -> Opset:
    """The oldest release that has every opset that the model declares."""
    return next(o for o in history.opsets.values() if not any(history.too_new(o, program)))


def convert(
    program: OnnxProgram,
    history: History,
    target: Target,
    job: Job,
    allow_lossy: bool = False,
    allow_unknown: bool = False,
    runtime: RegistryTimeline | None = None,
) -> Conversion:
    """For an opset, the releases of `runtime` that would get the result wrong are warnings."""
    limits = Opset.of(target)
    if job != "migrate":
        findings = list(_findings(program, history, target, job))
        if job == "check" and not limits.is_runtime:
            findings += _upgrade_warnings(program, history, target)
            walk = first_attempt(program, history, target).walk
            findings += warnings_for_opset(walk, limits, runtime) if runtime else ()
        return Conversion(program, findings)
    if not limits.is_runtime:
        _require_installed(limits.number)
        walk = ModelWalk(program, history, target, limits.number, allow_lossy, allow_unknown)
        conversion = _migration(Attempt.of(walk))
        conversion.findings += warnings_for_opset(walk, limits, runtime) if runtime else ()
        return conversion
    attempt = best_attempt(program, history, target)
    if attempt.fix != "lossless" and (allow_lossy or allow_unknown):
        opset = attempt.walk.opset
        attempt = Attempt.of(ModelWalk(program, history, target, opset, allow_lossy, allow_unknown))
    return _migration(attempt)


def _migration(attempt: Attempt) -> Conversion:
    attempt, walk = attempt.finished, attempt.walk
    warnings = [finding for finding in walk.findings if not finding.blocks]
    return Conversion(attempt.result, [*walk.blockers, *warnings], attempt.rewrites, walk.unknowns)


def _findings(
    program: OnnxProgram, history: History, target: Target, job: Job
) -> Iterator[Finding]:
    if job == "verdict" and not history.reads(Opset.of(target), program):
        yield from _beyond_limits(program, history, target, None)
        return
    if job == "verdict":
        yield from _as_it_is(program, history, target)
    else:
        first = first_attempt(program, history, target)
        best = best_attempt(program, history, target)
        yield from _beyond_limits(program, history, target, best.fix)
        yield from _with_fix(first, best)
    yield from _complaints(program)


def _as_it_is(program: OnnxProgram, history: History, target: Target) -> list[Finding]:
    """One walk, in the model's own opset, serves most runtimes."""
    if Opset.of(target).is_runtime and target.ref not in program.attempts:
        general = first_attempt(program, history, history.release(history.newest.number))
        if (findings := findings_as_it_is(general.walk, target)) is not None:
            return findings
    return first_attempt(program, history, target).walk.findings


def _with_fix(first: Attempt, best: Attempt) -> Iterator[Finding]:
    """The first attempt shows what is wrong with the model, and the best what can be repaired."""
    for finding in first.walk.findings:
        if finding.blocks and best is not first and not finding.fix:
            why = f"It can be written for opset {best.walk.opset} instead."
            yield replace(finding, fix=best.fix, why=why, hint=None)
        elif finding.fix and not (best.fix or first.walk.is_stuck):
            cause = next(iter(first.late_blockers), "onnx's checker")
            why = f"A migration would stop at {cause}."
            yield replace(finding, fix=None, why=why)
        else:
            yield finding


def _beyond_limits(
    program: OnnxProgram, history: History, target: Target, fix: Fix | None
) -> Iterator[Finding]:
    limits = Opset.of(target)
    for dialect, version in history.too_new(limits, program):
        newest = limits.domains.get(dialect)
        limit = f"up to {newest}" if newest else "none of that domain"
        message = f"the model declares {opset_name(dialect, version)}, and the target reads {limit}"
        yield Finding("fails", "opset", message, basis="file", fix=fix)
    if (declared := program.model.proto.ir_version) > limits.ir_version:
        reads = (
            f"{target} reads"
            if limits.is_runtime
            else f"a runtime of opset {limits.number} may read"
        )
        message = (
            f"the model declares IR version {declared}, and {reads} only up to {limits.ir_version}"
        )
        yield Finding("fails", "ir-version", message, basis="file", fix=fix)


def _complaints(program: OnnxProgram) -> Iterator[Finding]:
    if program.has_stale_hints:
        message = "its value_info contradicts shape inference"
        yield Finding("warning", "invalid-model", message, basis="file", why=program.complaint)
    elif program.complaint and program.is_runnable:
        message = "onnx's checker rejects the model, for a reason that onnxruntime overlooks"
        yield Finding("warning", "invalid-model", message, basis="file", why=program.complaint)
    elif program.complaint:
        message = "onnx's checker rejects the model"
        yield Finding("unknown", "invalid-model", message, basis="file", why=program.complaint)


def _upgrade_warnings(program: OnnxProgram, history: History, target: Target) -> Iterator[Finding]:
    """What would go wrong if someone raised the declared opset and changed nothing else."""
    number = Opset.of(target).number
    own = program.opsets.get(DEFAULT_DOMAIN, number)
    if own < number <= onnx.defs.onnx_opset_version():
        known = set(first_attempt(program, history, target).walk.findings)
        why = f"The model runs as opset {own}. This matters to a tool that needs {number}."
        for finding in ModelWalk(program, history, target, number).findings:
            if finding.blocks and finding not in known:
                yield replace(finding, severity="warning", why=why)


def describe(program: OnnxProgram, history: History) -> dict[str, Any]:
    """`lowest_opset` leaves every node as it is, but for attributes that have their default."""
    model, own = program.model, own_opset(program, history)
    as_it_is = own
    for number in range(own.number - 1, 0, -1):
        attempt = lossless_attempt(program, history, history.release(number))
        limits = history.opsets.get(number, own)
        holds_it = program.ir_needed[0] <= max(limits.ir_version, 4)
        if not (attempt and attempt.walk.is_cosmetic and (holds_it or model.proto.functions)):
            break
        as_it_is = limits
    lower = (n for n in history.opsets if n < as_it_is.number)
    reached = (n for n in lower if lossless_attempt(program, history, history.release(n)))
    return {
        "opsets": program.opsets,
        "ir_version": model.proto.ir_version,
        "lowest_opset": as_it_is.number,
        "lowest_opset_with_rewrites": next(reached, as_it_is.number),
        "lowest_ir_version": max(
            program.ir_needed[0], min(as_it_is.ir_version, model.proto.ir_version)
        ),
        "local_functions": [function.name for function in model.proto.functions],
        "external_data": list(model.weights.files),
    }


def _require_installed(opset: int) -> None:
    if opset > (newest := onnx.defs.onnx_opset_version()):
        raise InvalidInput(
            f"opset {opset} is newer than onnx {onnx.__version__}, which stops at {newest}",
            "Upgrade the onnx package.",
        )
