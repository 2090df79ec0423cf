"""A whole ONNX model, put through the converter. A target also reads every older opset."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import onnx

from opledger.analysis.findings import Finding, Fix
from opledger.analysis.framework import Conversion, Job
from opledger.analysis.plan import depends_on_release
from opledger.analysis.target import RegistryTimeline, Target
from opledger.domain.errors import InvalidInput
from opledger.frameworks.onnx import validity
from opledger.frameworks.onnx.assembly import assemble
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, opset_name
from opledger.frameworks.onnx.formats.reader import opsets
from opledger.frameworks.onnx.history import History, Opset
from opledger.frameworks.onnx.program import OnnxProgram
from opledger.frameworks.onnx.walk import ModelWalk

_history = lru_cache(maxsize=2)(History)


def history_for(program: OnnxProgram, timeline: RegistryTimeline) -> History:
    """Raises InvalidInput if the model is newer than the ledger or the onnx package."""
    history, model = _history(timeline), program.model
    hint = "Upgrade the onnx package, and run `opledger import onnx`."
    for dialect, version in _declared(program).items():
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
    _require_installed(_declared(program).get(DEFAULT_DOMAIN, 1))
    return history


def own_opset(program: OnnxProgram, history: History) -> Opset:
    """The oldest release that has every opset that the model declares."""
    return next(o for o in history.opsets.values() if not any(_too_new(program, history, o)))


def convert(
    program: OnnxProgram,
    history: History,
    target: Target,
    job: Job,
    allow_lossy: bool = False,
    allow_unknown: bool = False,
) -> Conversion:
    limits = Opset.of(target)
    if job != "migrate":
        findings = list(_findings(program, history, target))
        if job == "check" and not limits.is_runtime:
            findings += _upgrade_warnings(program, history, target)
        return Conversion(program, findings)
    if not limits.is_runtime:
        _require_installed(limits.number)
    walk = ModelWalk(program, history, target, not limits.is_runtime, allow_lossy, allow_unknown)
    result, rewrites = assemble(walk)
    warnings = [finding for finding in walk.findings if not finding.blocks]
    return Conversion(result, [*walk.blockers, *warnings], rewrites, walk.unknowns)


def _findings(program: OnnxProgram, history: History, target: Target) -> Iterator[Finding]:
    limits = Opset.of(target)
    walk, fix = _dry_run(program, history, target)
    for dialect, version in _too_new(program, history, limits):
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
    yield from walk.findings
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
        known = set(_dry_run(program, history, target)[0].findings)
        why = f"The model runs as opset {own}. This matters to a tool that needs {number}."
        for finding in ModelWalk(program, history, target, upgrade=True).findings:
            if finding.blocks and finding not in known:
                yield replace(finding, severity="warning", why=why)


def describe(program: OnnxProgram, history: History) -> dict[str, Any]:
    """`lowest_opset` leaves every node as it is, but for attributes that have their default."""
    model, own = program.model, own_opset(program, history)
    as_it_is = by_migrating = own
    for number in range(own.number - 1, 0, -1):
        walk, fix = _dry_run(program, history, history.release(number))
        if fix != "lossless":
            continue
        by_migrating, untouched = walk.limits, walk.is_cosmetic
        holds_it = validity.ir_needed(model.proto)[0] <= max(by_migrating.ir_version, 4)
        if untouched and as_it_is.number == number + 1 and (holds_it or model.proto.functions):
            as_it_is = by_migrating
    return {
        "opsets": program.opsets,
        "ir_version": model.proto.ir_version,
        "lowest_opset": as_it_is.number,
        "lowest_opset_with_rewrites": by_migrating.number,
        "lowest_ir_version": max(
            validity.ir_needed(model.proto)[0], min(as_it_is.ir_version, model.proto.ir_version)
        ),
        "local_functions": [function.name for function in model.proto.functions],
        "external_data": list(model.weights.files),
    }


def _dry_run(
    program: OnnxProgram, history: History, target: Target
) -> tuple[ModelWalk, Fix | None]:
    """The model with only what the target cannot run converted, and how well that went."""
    limits = Opset.of(target)
    fits = not (limits.is_runtime or any(_too_new(program, history, limits)))
    fits &= program.model.proto.ir_version <= limits.ir_version
    tried: dict[str | None, tuple[ModelWalk, Fix | None]] = program.dry_runs
    if known := tried.get(target.ref) or (tried.get(None) if fits else None):
        return known
    walk = ModelWalk(program, history, target)
    result, _ = assemble(walk)
    fix: Fix | None = "lossy" if walk.blockers else "lossless"
    if any(blocker.fix is None for blocker in walk.blockers) or not result.is_runnable:
        fix = None
    is_general = fits and not any(map(depends_on_release, walk.routes.made.values()))
    tried[None if is_general else target.ref] = walk, fix
    return walk, fix


def _declared(program: OnnxProgram) -> dict[str, int]:
    """The newest opset of each domain, in the model or in any of its functions."""
    declared = dict(program.opsets)
    for function in program.model.proto.functions:
        for dialect, version in opsets(function).items():
            declared[dialect] = max(version, declared.get(dialect, 0))
    return declared


def _too_new(program: OnnxProgram, history: History, target: Opset) -> Iterator[tuple[str, int]]:
    for dialect, version in _declared(program).items():
        if dialect in history.newest.domains and version > target.domains.get(dialect, 0):
            yield dialect, version


def _require_installed(opset: int) -> None:
    if opset > (newest := onnx.defs.onnx_opset_version()):
        raise InvalidInput(
            f"opset {opset} is newer than onnx {onnx.__version__}, which stops at {newest}",
            "Upgrade the onnx package.",
        )
