"""The graph rewrites and node tests that Paddle's rules name. Each module registers its own."""

from opledger.frameworks.paddle.rewrites import (  # noqa: F401
    activations,
    arithmetic,
    empties,
    images,
    indices,
    omitted,
    onednn,
    onednn_fusions,
    onednn_kernels,
    onednn_memory,
    patterns,
    quantisation,
    removed,
    scalars,
    slices,
)
from opledger.frameworks.paddle.rewrites.common import REWRITES, TESTS

__all__ = ["REWRITES", "TESTS"]
