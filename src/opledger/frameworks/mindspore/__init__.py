"""MindSpore's parallel strategy files: load, save, compare, plan a reshard, keep a history.

None of it needs MindSpore.
"""

from opledger.frameworks.mindspore.comparison import Difference, StrategyDiff, diff
from opledger.frameworks.mindspore.descriptions import describe
from opledger.frameworks.mindspore.files import load, save
from opledger.frameworks.mindspore.history import Revision, StrategyHistory
from opledger.frameworks.mindspore.layout import Layout
from opledger.frameworks.mindspore.model import Groups, Operator, Strategy
from opledger.frameworks.mindspore.planning import Piece, Plan, PlanRefused, Transfer, plan

__all__ = [
    "Difference",
    "Groups",
    "Layout",
    "Operator",
    "Piece",
    "Plan",
    "PlanRefused",
    "Revision",
    "Strategy",
    "StrategyDiff",
    "StrategyHistory",
    "Transfer",
    "describe",
    "diff",
    "load",
    "plan",
    "save",
]
