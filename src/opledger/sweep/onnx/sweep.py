"""Measures one runtime: its limits, then every case within them."""

import hashlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from opledger.domain.targets import Reader
from opledger.runtimes.requests import Runner
from opledger.sweep.causes import Outcome
from opledger.sweep.onnx.building import Case
from opledger.sweep.onnx.cases import all_cases
from opledger.sweep.onnx.expected import Expected, expected_results
from opledger.sweep.onnx.running import deviation, run_cases, tolerance
from opledger.sweep.results import Results

CaseOutcome = tuple[Case, Outcome, str | None]
"""A case, how it came out, and the runtime's error."""

_LONGEST_ERROR = 600


@dataclass(frozen=True)
class Sweep:
    """The cases and their right results, which serve any number of runtimes."""

    cases: Mapping[str, Case]
    expected: Mapping[str, Expected]
    """Both are by a digest of the case and its result."""

    @classmethod
    def prepare(cls, folder: Path, operators: Sequence[str] = ()) -> "Sweep":
        """The right results are kept in `folder`."""
        return cls.of(all_cases(operators), folder)

    @classmethod
    def of(cls, cases: Sequence[Case], folder: Path) -> "Sweep":
        by_digest = {case.digest: case for case in cases}
        found = expected_results(by_digest, folder)
        keys = {digest: _key(digest, expected) for digest, expected in found.items()}
        return cls({keys[d]: by_digest[d] for d in found}, {keys[d]: found[d] for d in found})

    def again(self, is_wanted: Callable[[Case], bool], mark: str) -> "Sweep":
        """Some of the cases, under keys of their own, to be run in another way."""
        keys = {f"{key} {mark}": key for key, case in self.cases.items() if is_wanted(case)}
        cases = {new: self.cases[old] for new, old in keys.items()}
        return Sweep(cases, {new: self.expected[old] for new, old in keys.items()})

    def outcomes(
        self,
        runner: Runner,
        limits: Reader,
        results: Results,
        label: str,
        lowest_rank: int = 0,
        **options: bool,
    ) -> list[CaseOutcome]:
        """Of each case that is within the limits. `options` go to the runner."""

        def run(keys: list[str]) -> Iterator[tuple[str, Any]]:
            for key, got in run_cases(runner, {key: self.cases[key] for key in keys}, **options):
                if got.error:
                    yield key, got.error[-_LONGEST_ERROR:]
                else:
                    wanted = self.expected[key].outputs
                    yield key, deviation(self.cases[key], got.outputs, wanted, lowest_rank)

        keys = [key for key, case in self.cases.items() if _fits(case, limits)]
        found = results.complete(keys, run, label)
        return [(self.cases[key], *self._outcome(key, result)) for key, result in found.items()]

    def _outcome(self, key: str, result: str | float) -> tuple[Outcome, str | None]:
        if isinstance(result, str):
            return "fails", result
        agrees, witnesses = result <= tolerance(self.cases[key]), self.expected[key].witnesses
        if agrees and witnesses:
            return "works", None
        return "differs" if witnesses else "unknown", None


def _key(digest: str, expected: Expected) -> str:
    """Of the result's first digits only, so that the last place may vary by machine."""
    sums = [
        f"{array.shape}{abs(array).sum():.3g}" if array.dtype.kind in "iuf" else str(array.tolist())
        for array in expected.outputs
    ]
    return hashlib.sha256(" ".join([digest, *sums]).encode()).hexdigest()[:16]


def _fits(case: Case, limits: Reader) -> bool:
    within = all(opset <= limits.opsets.get(dialect, 0) for dialect, opset in case.opsets.items())
    return within and case.ir_version <= (limits.format_version or 0)
