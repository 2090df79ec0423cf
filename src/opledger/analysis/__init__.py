"""The operator graph, the pass pipeline and findings. Nothing here knows a framework."""

from opledger.analysis.findings import Finding, Report
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.pipeline import Context, Key, Pass
from opledger.analysis.program import Node

__all__ = ["Context", "Finding", "Key", "Node", "OperatorGraph", "Pass", "Report"]
