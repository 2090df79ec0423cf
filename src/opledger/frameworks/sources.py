"""Reading source trees and operator files, the gate, and pass capabilities."""

from opledger.gate.run import gate
from opledger.gate.waivers import Waiver
from opledger.passes import pass_report
from opledger.sources.reading import Source, import_rules, import_source, read_source

__all__ = [
    "Source",
    "Waiver",
    "gate",
    "import_rules",
    "import_source",
    "pass_report",
    "read_source",
]
