"""Scores `migrate`, and two other converters, on the pairs that are broken as they stand.

python -m conformance.onnx.runtimes.repairs CORPUS RUNTIME...
"""

import shutil
import sys
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest import mock

import onnx
from onnxscript import ir, version_converter

import opledger
from conformance.onnx.runtimes.corpora import CORPORA
from conformance.onnx.runtimes.scoring import NEWEST, Sample, problem, runs
from opledger.domain.errors import MigrationRefused


@dataclass
class Trial:
    model: str
    runtime: str
    refusal: str = ""
    problem: str = ""
    """What is wrong with the written model."""

    @property
    def outcome(self):
        return "refused" if self.refusal else "wrong" if self.problem else "repaired"


class Refused(Exception):
    pass


def ours(sample, runtime, output, ledger):
    # The search for the nearest release is most of a refusal's cost, and is not scored.
    with mock.patch("opledger.analysis.migrating._nearest", return_value=None):
        try:
            opledger.migrate(sample.path, runtime.replace("-", "@"), output, ledger=ledger)
        except MigrationRefused as refusal:
            raise Refused("; ".join(refusal.blockers)) from None


def _by_onnx(model, opset):
    return onnx.version_converter.convert_version(model, opset)


def _by_onnxscript(model, opset):
    """Given a proto, it would leave the declared opset as it was."""
    own = ir.from_proto(model)
    version_converter.convert_version(own, opset, fallback=True)
    return ir.to_proto(own)


@cache
def _converted(convert, path, opset):
    """None if it raises, or leaves the opset as it was."""
    model = onnx.load(path)
    try:
        model = convert(model, opset) if _opset(model) > opset else model
    except Exception:
        return None
    return model if _opset(model) <= opset else None


def _opset(model):
    return max(each.version for each in model.opset_import if each.domain in ("", "ai.onnx"))


def _peer(convert):
    def write(sample, runtime, output, ledger):
        """At its best: given the right opset, and with the IR version lowered for it."""
        reader = ledger.at(runtime.replace("-", "@")).facts["reads"]["onnx"]
        opset = 18 if runtime.startswith("onnxruntime-1.15") else reader["opsets"]["ai.onnx"]
        if (found := _converted(convert, sample.path, min(opset, _opset(sample.proto)))) is None:
            raise Refused("it did not convert")
        model = onnx.ModelProto()
        model.CopyFrom(found)
        model.ir_version = min(model.ir_version, reader["format_version"])
        onnx.save(model, output)

    return write


CONVERTERS = {
    "opledger": ours,
    "onnx.version_converter": _peer(_by_onnx),
    "onnxscript": _peer(_by_onnxscript),
}


def trials(folders, runtime, ledger, converter="opledger"):
    samples = [sample for sample in map(Sample, folders) if sample.has_finite_inputs]
    reference = runs(NEWEST, samples)
    samples = [sample for sample in samples if not reference[sample.key].error]
    as_it_is = runs(runtime, samples)

    def judged(sample, run):
        return problem(sample, runtime, run, reference[sample.key].outputs)

    written = []
    with TemporaryDirectory() as root:
        for sample in (each for each in samples if judged(each, as_it_is[each.key])):
            result = Sample(Path(root, sample.folder.name))
            result.folder.mkdir()
            shutil.copyfile(sample.folder / "inputs.npz", result.folder / "inputs.npz")
            try:
                CONVERTERS[converter](sample, runtime, result.path, ledger)
                written.append((sample, result))
            except Refused as refusal:
                yield Trial(sample.folder.name, runtime, refusal=str(refusal))
        got = runs(runtime, [result for _, result in written])
        for sample, result in written:
            yield Trial(sample.folder.name, runtime, problem=judged(sample, got[result.key]))


if __name__ == "__main__":
    with opledger.Ledger.catalog() as catalog:
        for name in sys.argv[2:]:
            for trial in trials(CORPORA[sys.argv[1]].folders(), name, catalog):
                print(name, trial.model, trial.outcome, trial.refusal or trial.problem, flush=True)
