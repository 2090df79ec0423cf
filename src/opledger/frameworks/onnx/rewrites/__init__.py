"""The graph rewrites and tests that ONNX's rules may name. Each goes by its function's name."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from opledger.frameworks.onnx.edit import GraphRewrite
from opledger.frameworks.onnx.rewrites import (
    arithmetic,
    attention,
    axes,
    einsum,
    fusions,
    gates,
    general,
    image_forms,
    images,
    interpolation,
    layers,
    pooling,
    quantisation,
    regions,
    scatter,
    shapes,
    signals,
    substitutes,
)

_MODULES = (
    arithmetic, attention, axes, einsum, fusions, gates, general, images, interpolation, layers,
    quantisation, regions, scatter, shapes, signals,
)  # fmt: skip

REWRITES: Mapping[str, GraphRewrite] = {
    rewrite.__name__: rewrite for module in _MODULES for rewrite in module.REWRITES
}
TESTS: Mapping[str, Callable[[Any], bool | None]] = {
    test.__name__: test
    for module in (general, images, attention, shapes, fusions, gates)
    for test in module.TESTS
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
SUBSTITUTES: Mapping[str, Sequence[GraphRewrite]] = {
    **dict.fromkeys(("AveragePool", "MaxPool"), (pooling.pool_with_explicit_padding,)),
    **dict.fromkeys(
        ("Flatten", "Reshape", "Squeeze", "Unsqueeze"), (substitutes.reshape_to_a_constant,)
    ),
    **dict.fromkeys(("Max", "Min"), (arithmetic.extreme_by_comparison,)),
    **dict.fromkeys(("Gather", "GatherElements"), (axes.count_indices_from_front,)),
    "Add": (substitutes.with_equal_ranks, substitutes.with_inputs_swapped),
    "Cast": (substitutes.truth_by_comparison,),
    "CastLike": (general.cast_like_as_cast,),
    "Clip": (substitutes.clip_as_extremes,),
    "Conv": (image_forms.convolution_of_an_image,),
    "Div": (substitutes.quotient_as_reciprocal, substitutes.with_equal_ranks),
    "Erf": (substitutes.erf_of_the_negative,),
    "Expand": (image_forms.expansion_by_ones,),
    "Gemm": (arithmetic.gemm_by_product,),
    "GroupNormalization": (layers.group_norm_by_reductions,),
    "InstanceNormalization": (layers.instance_norm_by_reductions,),
    "IsNaN": (substitutes.nan_by_comparison,),
    "LayerNormalization": (layers.layer_norm_by_reductions,),
    "MatMulInteger": (substitutes.product_of_int32,),
    "Mul": (
        substitutes.half_as_quotient,
        substitutes.with_equal_ranks,
        substitutes.with_inputs_swapped,
    ),
    "Pad": (image_forms.padding_of_an_image,),
    "ReduceL2": (substitutes.norm_by_sum,),
    "ReduceMean": (substitutes.mean_by_pooling,),
    "Shape": (substitutes.shape_in_full,),
    "Softplus": (substitutes.softplus_without_overflow,),
    "Sub": (substitutes.with_equal_ranks,),
    "Tanh": (substitutes.tanh_of_the_negative,),
    "Trilu": (shapes.triangle_by_mask,),
    "Where": (image_forms.mask_as_bounds,),
}
"""As WORK_AROUNDS, but only for a runtime that was named: an opset is no reason for these."""
