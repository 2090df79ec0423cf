"""The target `onnx@13` is a runtime whose newest opset is 13. It also reads every older one."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

import onnx

from opledger.analysis.findings import Finding, Fix
from opledger.analysis.target import RegistryTimeline
from opledger.domain.errors import InvalidInput
from opledger.domain.receipts import Rewrite
from opledger.frameworks.onnx import validity
from opledger.frameworks.onnx.assembly import assemble
from opledger.frameworks.onnx.converter import Conversion
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, opset_name
from opledger.frameworks.onnx.formats.reader import opsets
from opledger.frameworks.onnx.history import History, Opset
from opledger.frameworks.onnx.program import OnnxProgram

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
    program: OnnxProgram, history: History, target: Opset, *, allow_lossy: bool = False
) -> tuple[OnnxProgram, list[Rewrite], list[Finding]]:
    """The model as the target has it, each rewrite, and each blocker."""
    _require_installed(target.number)
    conversion = Conversion(program, history, target, allow_lossy=allow_lossy)
    result, rewrites = assemble(conversion)
    return result, rewrites, [finding for finding in conversion.findings if finding.blocks]


def examine(program: OnnxProgram, history: History, target: Opset) -> Iterator[Finding]:
    conversion, works = _lowered(program, history, target)
    fix: Fix | None = "lossless" if works else None
    for dialect, version in _too_new(program, history, target):
        newest = target.domains.get(dialect)
        limit = f"up to {newest}" if newest else "none of that domain"
        message = f"the model declares {opset_name(dialect, version)}, and the target reads {limit}"
        yield Finding("fails", "opset", message, basis="file", fix=fix)
    if (declared := program.model.proto.ir_version) > target.ir_version:
        message = (
            f"the model declares IR version {declared}, "
            f"and a runtime of opset {target.number} may read only up to {target.ir_version}"
        )
        yield Finding("fails", "ir-version", message, basis="file", fix=fix)
    yield from conversion.findings
    yield from _edits_as_findings(conversion)
    if program.has_stale_hints:
        message = "its value_info contradicts shape inference"
        yield Finding("warning", "invalid-model", message, basis="file", why=program.complaint)
    elif program.complaint:
        message = "onnx's checker rejects the model"
        yield Finding("unknown", "invalid-model", message, basis="file", why=program.complaint)


def upgrade_warnings(program: OnnxProgram, history: History, target: Opset) -> Iterator[Finding]:
    """What would go wrong if someone raised the declared opset and changed nothing else."""
    own = program.opsets.get(DEFAULT_DOMAIN, target.number)
    if own < target.number <= onnx.defs.onnx_opset_version():
        conversion = Conversion(program, history, target)
        why = f"The model runs as opset {own}. This matters to a tool that needs {target.number}."
        for finding in (*conversion.findings, *_edits_as_findings(conversion)):
            if finding.blocks and finding.kind not in ("custom-operator", "invalid-node"):
                yield replace(finding, severity="warning", why=why)


def describe(program: OnnxProgram, history: History) -> dict[str, Any]:
    """`lowest_opset` leaves every node as it is, but for attributes that have their default."""
    model, own = program.model, own_opset(program, history)
    as_it_is = by_migrating = own
    for number in range(own.number - 1, 0, -1):
        conversion, works = _lowered(program, history, history.opsets[number])
        if not works:
            continue
        by_migrating = conversion.target
        untouched = all(edit.tidying for *_, edit in conversion.edits)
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


def _lowered(program: OnnxProgram, history: History, target: Opset) -> tuple[Conversion, bool]:
    """The model with only what is too new converted, and whether the result is sound."""
    fits = not any(_too_new(program, history, target))
    key = None if fits and program.model.proto.ir_version <= target.ir_version else target.number
    if key not in program.trials:
        conversion = Conversion(program, history, target, upgrade=False)
        result, _ = assemble(conversion)
        program.trials[key] = conversion, not (conversion.blocked or result.complaint)
    tried: tuple[Conversion, bool] = program.trials[key]
    return tried


def _edits_as_findings(conversion: Conversion) -> Iterator[Finding]:
    for id, op, edit in conversion.edits:
        if not edit.tidying:
            yield Finding(
                edit.severity,
                edit.kind,
                edit.cause,
                op=op,
                basis="rule" if edit.rule else "signature",
                rule=edit.rule.name if edit.rule else None,
                fix="lossless",
                nodes=(id,),
            )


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
