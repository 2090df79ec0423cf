"""A released import path. The code is in opledger.models."""

from opledger.models import check, check_all, graph, inspect, migrate

__all__ = ["check", "check_all", "graph", "inspect", "migrate"]
