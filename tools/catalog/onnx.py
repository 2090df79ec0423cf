"""The ONNX part of the catalogue: every opset of the installed onnx package."""

from collections.abc import Mapping
from dataclasses import replace

from opledger.domain.snapshots import Snapshot
from opledger.runtimes.onnx import opsets

NEWEST_CLASSIFIED = 29
"""Raise it once rules/onnx*.yaml cover every step of a newer opset."""
NEWEST_ON_ONNXRUNTIME = 28


def snapshots(kept: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    releases = opsets.snapshots()
    for opset, (ref, snapshot) in enumerate(releases.items(), start=1):
        if opset <= NEWEST_CLASSIFIED:
            runs = opset <= NEWEST_ON_ONNXRUNTIME
            engine = "onnxruntime's CPU provider" if runs else "onnx's reference evaluator"
            releases[ref] = replace(snapshot, facts={**snapshot.facts, "measured_on": engine})
    return releases
