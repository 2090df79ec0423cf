"""Whether two runs of a model gave the same outputs."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from opledger.domain.receipts import Comparison


class Tolerance(NamedTuple):
    """A number agrees if it is within `absolute` plus `relative` times the original's size."""

    relative: float = 1e-4
    absolute: float = 1e-5


class Output(NamedTuple):
    shape: tuple[int, ...]
    values: Sequence[float] | Sequence[int]


@dataclass(frozen=True)
class Run:
    """`error` is set, and `outputs` empty, if it did not finish."""

    engine: str
    outputs: Sequence[Output] = ()
    error: str | None = None
    varies: bool | None = None
    """Whether other inputs gave other outputs. None if that was not tried."""


def compare_runs(before: Run, after: Run, inputs: str, tolerance: Tolerance) -> Comparison:
    """Integers must be equal, and NaN or infinity must stand in the same places."""
    problem = _mismatch(before, after)
    same, largest = problem is None, 0.0
    for old, new in zip(before.outputs, after.outputs, strict=True) if same else ():
        for wanted, got in zip(old.values, new.values, strict=True):
            if wanted != got and (wanted == wanted or got == got):
                difference = abs(got - wanted)
                if not math.isfinite(difference):
                    problem = "NaN or infinity stands where the other has another value"
                largest = max(largest, difference)
                allowed = tolerance.absolute + tolerance.relative * abs(wanted)
                same = same and isinstance(wanted, float) and difference <= allowed
    return Comparison(
        before=before.engine,
        after=after.engine,
        inputs=inputs,
        same=same and problem is None,
        largest_difference=None if problem else largest,
        problem=problem,
        caveat=None if problem else _caveat(before),
        rtol=tolerance.relative,
        atol=tolerance.absolute,
    )


def _caveat(original: Run) -> str | None:
    empty = [str(index) for index, output in enumerate(original.outputs) if not len(output.values)]
    if len(empty) == len(original.outputs):
        return "the outputs were empty"
    if empty:
        return f"output {' and '.join(empty)} was empty"
    return "the outputs did not depend on the input" if original.varies is False else None


def _mismatch(before: Run, after: Run) -> str | None:
    runs = {"the original": before, "the result": after}
    if failures := [f"{which} failed: {run.error}" for which, run in runs.items() if run.error]:
        return "; ".join(failures)
    if not before.outputs:
        return "the model has no outputs to compare"
    old, new = ([list(output.shape) for output in run.outputs] for run in runs.values())
    return None if old == new else f"the output shapes were {old}, and are now {new}"
