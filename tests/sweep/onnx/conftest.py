import pytest

from opledger.sweep.onnx import seeds


@pytest.fixture(autouse=True)
def _without_backend_tests(monkeypatch):
    """onnx takes seconds to build them."""
    monkeypatch.setattr(seeds, "from_backend_tests", tuple)
