"""The graph rewrites and node tests that Paddle's rules name. Each module registers its own."""

from opledger.frameworks.paddle.rewrites import activations, arithmetic, removed, scalars  # noqa: F401
from opledger.frameworks.paddle.rewrites.common import REWRITES, TESTS

__all__ = ["REWRITES", "TESTS"]
