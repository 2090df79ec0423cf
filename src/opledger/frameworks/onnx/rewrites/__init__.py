"""The graph rewrites and tests that ONNX's rules may name. Each goes by its function's name."""

from collections.abc import Callable, Mapping
from typing import Any

from opledger.frameworks.onnx.edit import GraphRewrite
from opledger.frameworks.onnx.rewrites import arithmetic, axes, general, images, layers, shapes

_MODULES = (arithmetic, axes, general, images, layers, shapes)

REWRITES: Mapping[str, GraphRewrite] = {
    rewrite.__name__: rewrite for module in _MODULES for rewrite in module.REWRITES
}
TESTS: Mapping[str, Callable[[Any], bool | None]] = {
    test.__name__: test for test in (*general.TESTS, *images.TESTS, *layers.TESTS, *shapes.TESTS)
}
