"""Scores the verdicts of `check` against what the real runtimes do with the same models.

    python -m conformance.onnx.runtimes.scoring CORPUS RUNTIME...

A pair of a model and a runtime works if its outputs are within 1e-3 of the largest value (1e-2 for
float16) of those of the newest onnxruntime. Pairs beyond a runtime's IR version or opset are left
out, since any tool gets them right.
"""

import hashlib
import sys
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import onnx

import opledger
from conformance.onnx.runtimes.corpora import CACHE, CORPORA
from opledger.runtimes.onnx.protocol import as_answer, engine_runner, read_answer, request
from opledger.sweep.results import Results
from tools import envs

NEWEST = f"onnxruntime-{envs.ONNXRUNTIME_RELEASES[-1]}"
OTHERS = [name for name in envs.ONNX_RUNTIMES if not name.startswith("onnxruntime")]


def onnxruntimes(*minors):
    by_minor = {int(release.split(".")[1]): release for release in envs.ONNXRUNTIME_RELEASES}
    return [f"onnxruntime-{by_minor[minor]}" for minor in minors]


def listed(runtimes):
    return ", ".join(name.replace("-", " ") for name in runtimes)


@dataclass
class Sample:
    folder: Path

    @property
    def path(self):
        return self.folder / "model.onnx"

    @cached_property
    def proto(self):
        return onnx.load(self.path, load_external_data=False)

    @cached_property
    def feeds(self):
        return dict(np.load(self.folder / "inputs.npz"))

    @cached_property
    def key(self):
        return hashlib.sha256(self.path.read_bytes()).hexdigest()[:16]

    @property
    def has_finite_inputs(self):
        """`ok` says nothing about the others."""
        return all(np.isfinite(array).all() for array in self.feeds.values())

    def request(self):
        names = [value.name for value in self.proto.graph.output]
        return request(self.key, self.path, self.feeds, names)

    def fits(self, reader):
        opset = max(o.version for o in self.proto.opset_import if o.domain in ("", "ai.onnx"))
        is_readable = self.proto.ir_version <= reader["format_version"]
        return is_readable and opset <= reader["opsets"]["ai.onnx"]


@dataclass
class Pair:
    model: str
    runtime: str
    problem: str
    """Empty if it works."""
    report: object


def runs(runtime, samples):
    def run(keys):
        requests = {sample.key: sample.request() for sample in samples if sample.key in keys}
        with engine_runner(runtime.partition("-")[0], envs.python_of(runtime), 300) as runner:
            for key, answer in runner.answers(requests):
                yield key, as_answer(read_answer(answer))

    found = Results(CACHE / "runs" / f"{runtime}.jsonl").complete([s.key for s in samples], run, "")
    return {key: read_answer(answer) for key, answer in found.items()}


def problem(sample, runtime, got, wanted):
    if got.error:
        return got.error[-200:]
    for ours, theirs, output in zip(got.outputs, wanted, sample.proto.graph.output, strict=True):
        if runtime.startswith("opencv") and ours.size == theirs.size:
            ours = ours.reshape(theirs.shape)
        if ours.shape != theirs.shape:
            return f"shape {ours.shape}, not {theirs.shape}"
        share = 1e-2 if output.type.tensor_type.elem_type == onnx.TensorProto.FLOAT16 else 1e-3
        ours, theirs = ours.astype(float), theirs.astype(float)
        scale = np.abs(theirs[np.isfinite(theirs)]).max(initial=1e-3)
        if not np.allclose(ours, theirs, rtol=0, atol=share * scale, equal_nan=True):
            return f"off by {np.abs(ours - theirs).max() / scale:.2g}"
    return ""


def pairs(folders, ledger, runtimes):
    samples = [sample for sample in map(Sample, folders) if sample.has_finite_inputs]
    reference = runs(NEWEST, samples)
    for runtime in runtimes:
        ref = runtime.replace("-", "@")
        reader = ledger.at(ref).facts["reads"]["onnx"]
        fitting = [s for s in samples if s.fits(reader) and not reference[s.key].error]
        got = runs(runtime, fitting)
        reports = opledger.check_all([sample.path for sample in fitting], ref, ledger=ledger)
        for sample, report in zip(fitting, reports, strict=True):
            found = problem(sample, runtime, got[sample.key], reference[sample.key].outputs)
            yield Pair(sample.folder.name, runtime, found, report)


def tally(scored):
    """By kind of runtime, how often each verdict was given to working and to broken pairs."""
    counts = {"onnxruntime": Counter(), "OpenCV and OpenVINO": Counter()}
    for pair in scored:
        kind = "onnxruntime" if pair.runtime.startswith("onnxruntime") else "OpenCV and OpenVINO"
        counts[kind]["broken" if pair.problem else "working", pair.report.verdict] += 1
    return counts


def mistakes(scored):
    for pair in scored:
        if pair.problem and pair.report.verdict == "ok":
            yield f"BROKEN, called ok: {pair.runtime} {pair.model}: {pair.problem}"
        elif not pair.problem and pair.report.verdict != "ok":
            why = "; ".join(f"{f.op}: {f.message}" for f in pair.report.findings if f.blocks)
            yield f"works, called {pair.report.verdict}: {pair.runtime} {pair.model}: {why}"


if __name__ == "__main__":
    with opledger.Ledger.catalog() as catalog:
        scored = list(pairs(CORPORA[sys.argv[1]].folders(), catalog, sys.argv[2:]))
    print(*mistakes(scored), tally(scored), sep="\n")
