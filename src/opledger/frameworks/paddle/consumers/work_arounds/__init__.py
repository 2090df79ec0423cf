"""What to try for a node that a consumer may not run. The first whose nodes all pass is kept.

Each keeps the node's meaning on Paddle itself, for finite numbers and up to rounding.
"""

from opledger.frameworks.paddle.consumers.work_arounds import (  # noqa: F401
    formulas,
    general,
    images,
    movement,
    reductions,
)
from opledger.frameworks.paddle.consumers.work_arounds.building import WORK_AROUNDS
from opledger.frameworks.paddle.rewrites.common import GraphRewrite


def candidates(op: str) -> list[GraphRewrite]:
    """The smallest change comes first."""
    return [general.spelled_out, *WORK_AROUNDS.get(op, ()), general.in_a_wider_type]
