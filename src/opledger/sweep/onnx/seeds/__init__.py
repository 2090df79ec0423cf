"""The calls from which cases are made. An operator's first seed is its most usual form."""

from collections.abc import Iterator

from opledger.sweep.onnx.calls import Call
from opledger.sweep.onnx.seeds import elementwise, indexing, layers, microsoft, others, quantised
from opledger.sweep.onnx.seeds.backend import from_backend_tests
from opledger.sweep.onnx.seeds.fusions import patterns, splits

__all__ = ["from_backend_tests", "patterns", "splits", "written"]


def written() -> Iterator[Call]:
    for module in (elementwise, indexing, layers, quantised, others, microsoft):
        yield from module.seeds()
