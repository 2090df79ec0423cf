"""Judges the step from one state of a registry to another. It needs snapshots, and no ledger."""

from opledger.analysis.gate.findings import RULES, GateFinding, GateReport
from opledger.analysis.gate.judge import judge
from opledger.analysis.gate.waivers import Waiver

__all__ = ["RULES", "GateFinding", "GateReport", "Waiver", "judge"]
