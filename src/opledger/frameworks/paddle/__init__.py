"""PaddlePaddle: its two saved formats, and what its releases do with them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opledger.runtimes.paddle.installation import import_paddle

__all__ = ["import_paddle"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from opledger.runtimes.paddle import installation

    return getattr(installation, name)
