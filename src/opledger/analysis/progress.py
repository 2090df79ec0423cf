"""Progress of the work on a model, shown only where that work is long."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, nullcontext

from opledger.ledger.progress import show_progress


@contextmanager
def progress_of(label: str, total: int, *, is_long: bool) -> Iterator[Callable[[int], object]]:
    """Work within this work shows no progress of its own."""
    if not is_long:
        yield lambda done: None
        return
    with show_progress.get()(label, total) as advance:
        silenced = show_progress.set(lambda label, total: nullcontext(lambda done: None))
        try:
            yield advance
        finally:
            show_progress.reset(silenced)
