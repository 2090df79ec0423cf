"""Operator history from source trees and operator files, and the gate over it."""

from opledger.analysis.gate import Waiver
from opledger.frameworks.sources.gating import gate
from opledger.frameworks.sources.passes import pass_report
from opledger.frameworks.sources.reading import Source, import_rules, import_source, read_source

__all__ = [
    "Source",
    "Waiver",
    "gate",
    "import_rules",
    "import_source",
    "pass_report",
    "read_source",
]
