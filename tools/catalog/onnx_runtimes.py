"""The programs that run ONNX models, measured by running them.

Each case's outcome is kept beside the environments, so a second run costs only what is new.
"""

import sys
from collections.abc import Mapping
from dataclasses import replace

from opledger import Snapshot
from opledger.frameworks.onnx.extra import REGISTRY
from opledger.runtimes.onnx.protocol import engine_runner
from opledger.sweep.onnx.snapshot import OnnxReader
from opledger.sweep.onnx.sweep import Sweep
from opledger.sweep.results import Results
from tools import envs

RESULTS = envs.home() / "onnx-sweep"


def snapshots(kept: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    sweep = Sweep.prepare(RESULTS)
    measured = {name.replace("-", "@"): snapshot(name, sweep) for name in envs.ONNX_RUNTIMES}
    return {ref: with_other_frameworks(new, kept.get(ref)) for ref, new in measured.items()}


def snapshot(name: str, sweep: Sweep) -> Snapshot:
    print(f"measuring {name}", file=sys.stderr)
    engine = name.partition("-")[0]
    with engine_runner(engine, envs.python_of(name)) as runner:
        return OnnxReader(engine, runner).snapshot(sweep, Results(RESULTS / f"{name}.jsonl"))


def with_other_frameworks(new: Snapshot, old: Snapshot | None) -> Snapshot:
    """Keep what another part measured of the same release, as OpenVINO also reads Paddle."""
    others = {k: v for k, v in (old.facts["reads"] if old else {}).items() if k != REGISTRY}
    if not (old and others):
        return new
    dialects = {dialect for reader in others.values() for dialect in reader.get("dialects", ())}
    return replace(
        new,
        facts={**new.facts, "reads": new.facts["reads"] | others},
        signatures={**new.signatures, **{k: v for k, v in old.signatures.items() if k in dialects}},
        coverage={**new.coverage, **{k: v for k, v in old.coverage.items() if k in dialects}},
    )
