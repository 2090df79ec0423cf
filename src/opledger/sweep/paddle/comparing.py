"""Whether a run gave the results of another."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import numpy as np

from opledger.sweep.paddle.cases import Plain, from_plain
from opledger.sweep.paddle.models import SavedModel
from opledger.sweep.paddle.tensors import Array

Outputs = Mapping[str, tuple[Plain, ...] | str]
"""By set of inputs, the model's outputs or its error."""

RTOL, ATOL = 1e-4, 1e-5
_LAST_PLACE = {"float16": 2.0**-10, "bfloat16": 2.0**-7}


class RunDifference(NamedTuple):
    outcome: Literal["fails", "differs"]
    text: str
    needs: Literal["", "non-finite inputs", "half precision"] = ""
    """If anything, a warning is answer enough."""

    def __str__(self) -> str:
        return f"{self.text} (with {self.needs})" if self.needs else self.text


def difference(model: SavedModel, got: Outputs, expected: Outputs) -> RunDifference | None:
    """The gravest one, over the sets of inputs in `expected`."""
    found = []
    for feed, wanted in expected.items():
        actual = got.get(feed, wanted)  # those after a crash were not run
        if actual == wanted or isinstance(wanted, str):
            continue
        if isinstance(actual, str):
            found.append((feed, RunDifference("fails", actual)))
        elif len(actual) != len(wanted):
            found.append((feed, RunDifference("differs", f"it has {len(actual)} outputs")))
        else:
            each = (_of_arrays(model, *pair) for pair in zip(actual, wanted, strict=True))
            found += [(feed, one) for one in each if one]
    labelled = [
        one._replace(needs="non-finite inputs") if feed == "non-finite" else one
        for feed, one in found
    ]
    return min(labelled, key=lambda one: one.needs, default=None)


def _of_arrays(model: SavedModel, got: Plain, expected: Plain) -> RunDifference | None:
    if got[:2] != expected[:2]:
        shown = [f"{dtype}{list(shape)}" for dtype, shape, _ in (got, expected)]
        return RunDifference("differs", "a result is {}, and was {}".format(*shown))
    if got == expected:
        return None
    actual, wanted = from_plain(got), from_plain(expected)
    wrong = actual != wanted
    is_rounding = False
    if wanted.dtype.kind == "f":
        with np.errstate(invalid="ignore"):  # stray memory can hold a signalling NaN
            actual, wanted = actual.astype("float64"), wanted.astype("float64")
        wrong = ~_close(actual, wanted, RTOL)
        casts = {each.cast for each in model.case.inputs.values()}
        unit = _LAST_PLACE.get("bfloat16" if "bfloat16" in casts else got[0])
        is_rounding = unit is not None and bool(_close(actual, wanted, unit).all())
    if not wrong.any() or (model.original or model).is_random:
        return None
    at = np.flatnonzero(wrong)
    first = f"{actual.flat[at[0]]:.7g} was {wanted.flat[at[0]]:.7g}"
    text = f"a result differs in {len(at)} of {actual.size} places: {first}"
    if wanted.dtype.kind == "f" and np.isnan(wanted[wrong]).all() and not _is_empty(model):
        return RunDifference("differs", text, "non-finite inputs")  # the model made a NaN itself
    return RunDifference("differs", text, "half precision" if is_rounding else "")


def _is_empty(model: SavedModel) -> bool:
    return any(each.values.size == 0 for each in model.case.inputs.values())


def _close(actual: Array, wanted: Array, rtol: float) -> Array:
    """A sum that cancels keeps the rounding error of its terms, so the scale of the rest counts."""
    with np.errstate(all="ignore"):
        error = np.abs(actual - wanted)
        close: Array = (error <= ATOL + rtol * np.abs(wanted)) & np.isfinite(wanted)
        close |= (actual == wanted) | (np.isnan(actual) & np.isnan(wanted))
        if not close.all():
            scale = np.median(np.abs(np.where(np.isfinite(wanted), wanted, 0)))
            close |= error <= rtol / 10 * scale
        return close
