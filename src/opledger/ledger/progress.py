"""The hook through which a caller shows the progress of long work."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from contextvars import ContextVar

from opledger.projections.rebuild import Progress

show_progress: ContextVar[Callable[[str, int], AbstractContextManager[Progress]]] = ContextVar(
    "show_progress", default=lambda label, total: nullcontext(lambda done: None)
)
"""It is ambient, since even a query may begin a long download from a shared ledger."""
