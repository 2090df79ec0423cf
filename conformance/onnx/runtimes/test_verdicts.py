"""`check` never calls a model ok on a runtime that fails on it."""

import pytest

from conformance.onnx.runtimes import scoring
from conformance.onnx.runtimes.corpora import CORPORA
from tools import results

RUNTIMES = {
    "seen": [*scoring.onnxruntimes(2, 6, 12, 15, 18, 23), *scoring.OTHERS],
    "unseen": [*scoring.onnxruntimes(4, 8, 11, 14, 17, 20, 27), *scoring.OTHERS],
}
TABLES = {
    inputs: results.Table(
        name=f"onnx-5-runtimes-check-{inputs}",
        title=f"ONNX runtimes: check, on {inputs} models",
        command="make conformance ONLY=conformance/onnx/runtimes/test_verdicts.py",
        method=f"""
        Each model is run as it stands, and `check` is asked about the same pair. A pair works if
        its outputs are within 1e-3 of the largest value (1e-2 for float16) of onnxruntime 1.32's.
        Pairs beyond a runtime's IR version or opset are left out, since any tool gets them right.
        So are inputs that hold a NaN. A working pair that is neither `ok` nor called broken is
        `unknown`. The runtimes are {scoring.listed(runtimes)}.
        """,
        columns=(
            "models", "runtimes", "broken pairs", "called ok", "working pairs", "called ok",
            "called broken",
        ),
        inputs=inputs,
    )
    for inputs, runtimes in RUNTIMES.items()
}  # fmt: skip


@pytest.mark.parametrize("name", CORPORA)
def test_no_broken_pair_is_called_ok(name, catalog):
    corpus = CORPORA[name]
    folders = corpus.folders()
    scored = list(scoring.pairs(folders, catalog, RUNTIMES[corpus.inputs]))
    for kind, counts in scoring.tally(scored).items():
        broken, working = (
            sum(n for (s, _), n in counts.items() if s == state) for state in ("broken", "working")
        )
        condemned = counts["working", "fails"] + counts["working", "differs"]
        fine = results.share(counts["working", "ok"], working)
        row = f"{len(folders)} {corpus.description}", kind, broken, counts["broken", "ok"]
        TABLES[corpus.inputs].update((*row, working, fine, condemned), key=2)
    print(*scoring.mistakes(scored), sep="\n")
    assert scored
    assert [(p.runtime, p.model) for p in scored if p.problem and p.report.verdict == "ok"] == []
