"""The operator graph, the pass pipeline and findings. Nothing here knows a framework."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opledger.analysis.findings import Finding, Report
    from opledger.analysis.graph import OperatorGraph
    from opledger.analysis.pipeline import Context, Key, Pass
    from opledger.analysis.program import Node

__all__ = ["Context", "Finding", "Key", "Node", "OperatorGraph", "Pass", "Report"]

_HOMES = {
    "Context": "pipeline", "Key": "pipeline", "Pass": "pipeline", "Node": "program",
    "Finding": "findings", "Report": "findings", "OperatorGraph": "graph",
}  # fmt: skip


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
