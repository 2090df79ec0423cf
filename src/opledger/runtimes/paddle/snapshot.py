"""Turns a probe's report into a snapshot of the release."""

import warnings
from collections.abc import Mapping
from typing import Any

from opledger.domain.base import Provenance
from opledger.domain.changes import BUGFIX, Change, ChangeKind, Checkpoint
from opledger.domain.errors import InvalidInput, OpledgerWarning
from opledger.domain.signatures import Signature
from opledger.domain.snapshots import Snapshot
from opledger.domain.values import UNKNOWN, Value
from opledger.runtimes.paddle import pir, program
from opledger.runtimes.paddle.kernels import Kernels
from opledger.runtimes.paddle.patches import pir_patches

KIND_BY_NUMBER: dict[int, ChangeKind] = {
    1: "ModifyAttr", 2: "NewAttr", 3: "NewInput", 4: "NewOutput", 5: BUGFIX,
    100: "DeleteAttr", 101: "ModifyInput", 102: "ModifyOutput",
    103: "DeleteInput", 104: "DeleteOutput",
}  # fmt: skip
"""The values of Paddle's OpUpdateType."""


def snapshot_of(report: Mapping[str, Any]) -> Snapshot:
    kernels = Kernels(report["kernels"])
    operators = program.program_signatures(report["protos"], kernels)
    signatures = {program.DIALECT: operators}
    facts = {}
    if "pir" in report:
        found = report["pir"]
        facts = {
            "pir_version": found["version"],
            "pir_patches": pir_patches(found["patches"], found["version"]),
        }
        if found["declarations"]:
            signatures[pir.DIALECT] = pir.pir_signatures(found, kernels)
        _warn_of_gaps(found)
    return Snapshot(
        histories={
            op: _history(op, steps, operators.get(op))
            for op, steps in sorted(report["histories"].items())
        },
        signatures=signatures,
        evidence="runtime",
        facts=facts,
        provenance=Provenance(source=f"paddlepaddle {report['version']}", commit=report["commit"]),
    )


def _warn_of_gaps(found: Mapping[str, Any]) -> None:
    if not found["declarations"]:
        gap = "this Paddle has no C++ headers, so its PIR operators are not recorded"
    elif not found.get("infos"):
        gap = (
            "this build of Paddle cannot be asked about its PIR operators, so they are recorded "
            "from its headers, which do not say what is optional or which kernel is used"
        )
    else:
        return
    warnings.warn(gap, OpledgerWarning, stacklevel=2)


def _history(op: str, steps: list[Any], signature: Signature | None) -> tuple[Checkpoint, ...]:
    return tuple(
        Checkpoint(version, step["note"], tuple(_change(op, c, signature) for c in step["changes"]))
        for version, step in enumerate(steps, 1)
    )


def _change(op: str, change: Mapping[str, Any], signature: Signature | None) -> Change:
    kind = KIND_BY_NUMBER.get(change["kind"])
    if kind is None:
        raise InvalidInput(
            f"{op} has a change of kind {change['kind']}, which this opledger does not know",
            "A newer opledger may know it.",
        )
    default = None
    if kind in ("NewAttr", "ModifyAttr"):
        attribute = signature.attr(change["name"]) if signature else None
        default = _default(change, attribute.type if attribute else None)
    return Change(kind, change.get("name"), change["remark"], default)


def _default(change: Mapping[str, Any], declared: str | None) -> Value:
    if "default" not in change:
        return Value.of(None)
    default = program.typed_default(change["default"], declared)
    # An empty list whose attribute is gone has no known item type, but is still empty.
    return Value.of([], "int32[]") if default == UNKNOWN and change["default"] == [] else default
