"""What `migrate` writes for a runtime gives the original's numbers on that runtime."""

from collections import Counter

import pytest

from conformance.onnx.runtimes import repairs, scoring
from conformance.onnx.runtimes.corpora import CORPORA
from tools import results

ONNXRUNTIMES = {
    "seen": scoring.onnxruntimes(2, 6, 12, 15, 18),
    "unseen": scoring.onnxruntimes(5, 9, 13, 19),
}
TABLES = {
    inputs: results.Table(
        name=f"onnx-6-runtimes-migrate-{inputs}",
        title=f"ONNX runtimes: migrate, on {inputs} models",
        command="make conformance ONLY=conformance/onnx/runtimes/test_repairs.py",
        method=f"""
        A pair is broken if the model, as it stands, fails on the runtime or is off by more than
        1e-3 of the largest value (1e-2 for float16) of onnxruntime 1.32's outputs. Each is
        converted, and the result is run on the real runtime and judged in the same way. Inputs that
        hold a NaN are left out. Any other converter is given the runtime's newest usable opset, and
        the IR version is lowered for it.
        The runtimes are {scoring.listed([*runtimes, *scoring.OTHERS])}.
        """,
        columns=(
            "models", "runtimes", "converter", "broken pairs", "repaired", "refused",
            "written, and fails or differs",
        ),
        inputs=inputs,
    )
    for inputs, runtimes in ONNXRUNTIMES.items()
}  # fmt: skip
RUNS = [
    *(("networks", converter) for converter in repairs.CONVERTERS),
    *((name, "opledger") for name in ("cases", "trained", "held-out", "held-out-blocks")),
]


@pytest.mark.parametrize("kind", ["onnxruntime", "OpenCV and OpenVINO"])
@pytest.mark.parametrize(("name", "converter"), RUNS)
def test_no_written_model_fails_or_differs(name, converter, kind, catalog):
    corpus = CORPORA[name]
    folders = corpus.folders()
    runtimes = ONNXRUNTIMES[corpus.inputs] if kind == "onnxruntime" else scoring.OTHERS
    found = [t for each in runtimes for t in repairs.trials(folders, each, catalog, converter)]
    counts = Counter(trial.outcome for trial in found)
    row = f"{len(folders)} {corpus.description}", kind, converter, len(found)
    outcomes = results.share(counts["repaired"], len(found)), counts["refused"], counts["wrong"]
    TABLES[corpus.inputs].update((*row, *outcomes), key=3)
    assert found
    if converter == "opledger":
        print(*(trial for trial in found if trial.refusal), sep="\n")
        assert [trial for trial in found if trial.problem] == []
