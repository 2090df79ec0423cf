"""A runtime as a release: what it reads, its own operators, and what was seen to work on it."""

import json
import platform
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from opledger.domain.base import Provenance
from opledger.domain.coverage import Coverage
from opledger.domain.snapshots import Snapshot
from opledger.domain.targets import Reader, TargetProfile
from opledger.frameworks.onnx.extra import REGISTRY
from opledger.frameworks.onnx.inference.contributed import DIALECT
from opledger.runtimes.onnx.contributed import signatures_of
from opledger.runtimes.requests import Runner
from opledger.sweep.onnx import opencv
from opledger.sweep.onnx.limits import limits_of
from opledger.sweep.onnx.summary import coverage_of
from opledger.sweep.onnx.sweep import Sweep
from opledger.sweep.results import Results

_MEASURED_ON = {
    "onnxruntime": "onnxruntime's CPU provider",
    "opencv": "OpenCV's dnn module on the CPU",
    "openvino": "OpenVINO's CPU plugin in float32",
}
_NOT_COVERED = "other devices and options, extreme values, large tensors, unusual fusions"


@dataclass(frozen=True)
class OnnxReader:
    """A program that runs ONNX models."""

    name: str
    runner: Runner
    is_built_in: bool = True
    """Whether the runner is ours, which also tells its engine's version and schemas."""

    @cached_property
    def about(self) -> dict[str, Any]:
        if not self.is_built_in:
            return {}
        ((_, answer),) = self.runner.answers({"about": json.dumps({"id": "about"})})
        return answer if isinstance(answer, dict) else {}

    @cached_property
    def limits(self) -> Reader:
        """Raises InvalidInput if it runs nothing at all."""
        return limits_of(self.runner)

    def snapshot(self, sweep: Sweep, results: Results) -> Snapshot:
        source = " ".join(filter(None, (self.name, self.about.get("version"))))
        engine = self.name if self.is_built_in else None
        label = f"Running {source}"
        if engine == "opencv":
            coverage = self._coverage_of_opencv(sweep, results, label)
        else:
            coverage = coverage_of(sweep.outcomes(self.runner, self.limits, results, label))
        where = _MEASURED_ON[engine] if engine else f"a runner for {self.name}"
        profile = TargetProfile(
            measured_on=f"{where}, on {platform.machine()}",
            not_covered=_NOT_COVERED,
            reads={REGISTRY: self.limits},
        )
        signatures = signatures_of(self.about.get("schemas", ()))
        return Snapshot(
            signatures={DIALECT: signatures} if signatures else {},
            coverage=coverage,
            evidence="runtime",
            facts=profile.as_facts(),
            provenance=Provenance(source=source),
        )

    def _coverage_of_opencv(
        self, sweep: Sweep, results: Results, label: str
    ) -> dict[str, dict[str, Coverage]]:
        arguments = self.runner, self.limits, results, label, opencv.LOWEST_RANK
        plain = sweep.outcomes(*arguments)
        told = sweep.again(opencv.has_three_axes, "told").outcomes(
            *arguments, without_channels=True
        )
        outcomes = [*(each for each in plain if not opencv.has_three_axes(each[0])), *told]
        coverage = coverage_of(opencv.with_shapes_from_patterns(outcomes))
        if opencv.misreads_three_axes(plain, told):
            return {dialect: opencv.doubting_three_axes(ops) for dialect, ops in coverage.items()}
        return coverage
