"""Importers, file formats and rewrites, one folder a framework, and the calls that span them."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opledger.frameworks.models import check, check_all, graph, inspect, migrate

__all__ = ["check", "check_all", "graph", "inspect", "migrate"]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from opledger.frameworks import models

    return getattr(models, name)
