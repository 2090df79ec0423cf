"""The hook through which a caller shows the progress of a long download."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

from opledger.projections.rebuild import Progress

show_progress: ContextVar[Callable[[str, int], AbstractContextManager[Progress]]] = ContextVar(
    "show_progress", default=lambda label, total: nullcontext(lambda done: None)
)
"""How to show a long download, which any query of a shared ledger may begin."""
