import pytest

from opledger.analysis.target import RegistryTimeline


@pytest.fixture(scope="session")
def convert(catalog):
    """A model's conversion, without files: the result, the rewrites and the blockers."""
    from pathlib import Path

    from opledger.frameworks.onnx import conversion
    from opledger.frameworks.onnx.formats import reader
    from opledger.frameworks.onnx.program import OnnxProgram

    timeline = RegistryTimeline(catalog, "onnx")

    def run(model, target):
        program = OnnxProgram(reader.parse(model.SerializeToString(), Path("model.onnx")))
        history = conversion.history_for(program, timeline)
        made = conversion.convert(program, history, history.release(target), "migrate")
        result, rewrites = made.result, made.rewrites
        blockers = [finding for finding in made.findings if finding.blocks]
        data = result.model.weights.serialise(result.model.proto, {})
        return type(model).FromString(data), rewrites, blockers

    return run
