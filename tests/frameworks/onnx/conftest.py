import pytest

from opledger.analysis.target import RegistryTimeline


@pytest.fixture(scope="session")
def convert(catalog):
    """A model's conversion, without files: the result, the rewrites and the blockers."""
    from pathlib import Path

    from opledger.frameworks.onnx import verdicts
    from opledger.frameworks.onnx.formats import reader
    from opledger.frameworks.onnx.program import OnnxProgram

    timeline = RegistryTimeline(catalog, "onnx")

    def run(model, target):
        program = OnnxProgram(reader.parse(model.SerializeToString(), Path("model.onnx")))
        history = verdicts.history_for(program, timeline)
        result, rewrites, blockers = verdicts.convert(program, history, history.opsets[target])
        data = result.model.weights.serialise(result.model.proto, {})
        return type(model).FromString(data), rewrites, blockers

    return run
