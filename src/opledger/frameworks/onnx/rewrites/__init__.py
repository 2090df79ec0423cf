"""The graph rewrites and tests that ONNX's rules may name. Each goes by its function's name."""

from collections.abc import Callable, Mapping
from typing import Any

from opledger.frameworks.onnx.edit import GraphRewrite
from opledger.frameworks.onnx.rewrites import (
    arithmetic,
    attention,
    axes,
    einsum,
    general,
    images,
    interpolation,
    layers,
    quantisation,
    regions,
    scatter,
    shapes,
    signals,
)

_MODULES = (
    arithmetic, attention, axes, einsum, general, images, interpolation, layers, quantisation,
    regions, scatter, shapes, signals,
)  # fmt: skip

REWRITES: Mapping[str, GraphRewrite] = {
    rewrite.__name__: rewrite for module in _MODULES for rewrite in module.REWRITES
}
TESTS: Mapping[str, Callable[[Any], bool | None]] = {
    test.__name__: test for test in (*general.TESTS, *images.TESTS, *attention.TESTS, *shapes.TESTS)
}
WORK_AROUNDS: Mapping[str, GraphRewrite] = {
    "Attention": attention.attention_by_its_parts,
    "Celu": arithmetic.celu_by_exp,
    "ConvInteger": quantisation.integers_as_unsigned,
    "DequantizeLinear": quantisation.dequantise_by_scaling,
    "Einsum": einsum.einsum_by_products,
    "GridSample": interpolation.grid_sample_by_gathering,
    "MatMulInteger": quantisation.integers_as_unsigned,
    "MeanVarianceNormalization": layers.mean_variance_by_reductions,
    "QuantizeLinear": quantisation.quantise_by_rounding,
    "Resize": images.resize_without_sizes,
    "RoiAlign": regions.roi_align_by_shifted_boxes,
    "STFT": signals.stft_by_convolution,
    "ScatterElements": scatter.scatter_without_reduction,
    "ScatterND": scatter.scatter_without_reduction,
}
"""For a node that a target cannot run. Each serves every version of its operator, or refuses."""
