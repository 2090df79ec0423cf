"""The profiles of the tools that read Paddle's models, measured by running them."""

import sys
from collections.abc import Mapping
from dataclasses import replace

from opledger import Provenance, Signature, Snapshot
from opledger.domain.targets import TargetProfile
from opledger.frameworks.paddle.formats.model import PROGRAM
from tools.consumers.lab import CONSUMERS
from tools.consumers.sweep import Measurement, open_sweep, reader_of

_UNTRIED = "NaN and infinity, the order of equal values, large tensors, unusual fusions"
_PROFILES = {
    "paddle-lite": TargetProfile(
        measured_on="paddle_lite_opt, with the result run on x86",
        not_covered=f"results on ARM or an accelerator, {_UNTRIED}",
    ),
    "paddle2onnx": TargetProfile(
        measured_on="paddle2onnx's default options, with the result run on onnxruntime's CPU",
        not_covered=f"other opsets and runtimes, {_UNTRIED}",
    ),
}


def snapshots(kept: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    found = {}
    with open_sweep(kept) as sweep:
        for ref in CONSUMERS:
            print(f"measuring {ref}", file=sys.stderr)
            found[ref] = snapshot(ref, sweep.measure(ref), kept)
    return found


def snapshot(ref: str, measured: Measurement, kept: Mapping[str, Snapshot]) -> Snapshot:
    """OpenVINO keeps what was measured of it with ONNX models."""
    tool = ref.partition("@")[0]
    if tool in _PROFILES:
        source = Provenance(source=ref.replace("@", " "))
        base = Snapshot(evidence="runtime", facts=_PROFILES[tool].as_facts(), provenance=source)
    else:
        base = kept[ref]
    reader = reader_of(ref, measured.weight_types)
    profile = TargetProfile.from_facts(base.facts, ref)
    profile = profile.model_copy(update={"reads": {**profile.reads, "paddle": reader}})
    listed = {op: Signature(op=op, dialect=PROGRAM) for op in sorted(measured.listed or ())}
    return replace(
        base,
        facts={**base.facts, **profile.as_facts()},
        signatures={**base.signatures, **({PROGRAM: listed} if listed else {})},
        coverage={**base.coverage, **measured.coverage},
    )
