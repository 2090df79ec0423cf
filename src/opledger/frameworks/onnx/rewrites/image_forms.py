"""Substitutes for runtimes that were made for images: four axes, floats, and no booleans."""

import numpy as np
from onnx import TensorProto

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit

_MOST_ONES = 2**16


def convolution_of_an_image(edit: OnnxEdit) -> None:
    """For a Conv along one axis. The image is one row high."""
    if edit.rank() != 3:
        raise CannotRewrite("it does not run along one axis")
    build, attrs, weights = edit.builder(13), edit.saved_attrs(), edit.weights(1)
    if weights is None:
        raise CannotRewrite("its weights are only known at run time")
    attrs |= {name: [1, *attrs.get(name, [1])] for name in ("dilations", "strides")}
    attrs["kernel_shape"] = [1, weights.shape[2]]
    if edit.attr("auto_pad") == "NOTSET":
        before, after = attrs.get("pads", (0, 0))
        attrs["pads"] = [0, before, 0, after]
    image, bias = build("Unsqueeze", edit.name(), [2]), filter(None, [edit.name(2)])
    build.result("Squeeze", build("Conv", image, weights[:, :, None], *bias, **attrs), [2])


def padding_of_an_image(edit: OnnxEdit) -> None:
    """For a Pad of three axes."""
    if edit.opset < 11 or edit.rank() != 3 or edit.name(3):
        raise CannotRewrite("it does not list the pads of three axes")
    build, pads = edit.builder(max(edit.opset, 13)), np.reshape(edit.integers(1), (2, 3))
    image, value = build("Unsqueeze", edit.name(), [2]), filter(None, [edit.name(2)])
    padded = build("Pad", image, np.insert(pads, 2, 0, 1).ravel(), *value, mode=edit.attr("mode"))
    build.result("Squeeze", padded, [2])


def expansion_by_ones(edit: OnnxEdit) -> None:
    """For an Expand of floats to a constant shape."""
    if edit.element() != TensorProto.FLOAT:
        raise CannotRewrite("it does not expand floats")
    shape = edit.integers(1)
    own = (*[None] * len(shape), *(edit.dims() or ()))[-len(shape) :] if shape else ()
    stretched = [1 if size == ours else size for size, ours in zip(shape, own, strict=True)]
    if np.prod(stretched) > _MOST_ONES:
        raise CannotRewrite("the constant would be large")
    edit.builder(13).result("Mul", edit.name(), np.ones(stretched, np.float32))


def mask_as_bounds(edit: OnnxEdit) -> None:
    """For a Where of a constant mask and a constant. Two bounds hold the masked places to it."""
    mask, first, second = map(edit.weights, range(3))
    filling, data = (second, 1) if second is not None else (first, 2)
    if mask is None or filling is None or filling.dtype != np.float32 or np.isnan(filling).any():
        raise CannotRewrite("its mask and its filling are not constants")
    is_kept, build = mask if data == 1 else ~mask, edit.builder(13)
    low, high = (np.where(is_kept, np.float32(bound), filling) for bound in (-np.inf, np.inf))
    build.result("Max", build("Min", edit.name(data), high), low)
