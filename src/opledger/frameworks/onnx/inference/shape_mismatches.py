"""Nodes for which onnx's shape inference gives other sizes than onnxruntime computes."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from opledger.frameworks.onnx.formats.protos import Dims
from opledger.frameworks.onnx.inference.equations import parse_equation


@dataclass(frozen=True)
class Inferred:
    """A node, with the sizes of its inputs and those inferred for its first output."""

    attrs: dict[str, Any]
    constants: Sequence[NDArray[Any] | None]
    shapes: Sequence[Dims]
    after: Dims

    @property
    def before(self) -> Dims:
        return self.shapes[0]

    def numbers(self, port: int) -> list[Any]:
        """What an input always holds, or nothing."""
        value = self.constants[port] if port < len(self.constants) else None
        return [] if value is None else value.ravel().tolist()

    @property
    def pads_itself(self) -> bool:
        return self.attrs.get("auto_pad") in ("SAME_UPPER", "SAME_LOWER")


def _pool(node: Inferred) -> bool:
    """The runtime pads as if the window were not dilated, and skips one that starts in padding."""
    if node.pads_itself and any(step > 1 for step in node.attrs.get("dilations", ())):
        return True
    ones = [1] * len(node.after)
    strides, pads = node.attrs.get("strides", ones), node.attrs.get("pads", [0] * len(ones))
    return bool(node.attrs.get("ceil_mode")) and any(
        size is not None and count is not None and (count - 1) * stride >= size + pad
        for size, count, stride, pad in zip(
            node.before[2:], node.after[2:], strides, pads, strict=False
        )
    )


def _transposed_convolution(node: Inferred) -> bool:
    return node.pads_itself and any(node.attrs.get("output_padding", ()))


def _resize(node: Inferred) -> bool:
    """The runtime multiplies in float and onnx in double: 10 * 0.7 is 7 to one, 6 to the other."""
    scales = node.attrs.get("scales") or node.numbers(min(len(node.constants) - 1, 2))
    axes = node.attrs.get("axes", range(len(node.before)))
    return any(
        node.after[axis]
        not in (None, np.floor(np.float32(node.before[axis] or 0) * np.float32(scale)))
        for axis, scale in zip(axes, scales, strict=False)
    )


def _range(node: Inferred) -> bool:
    """They round the number of steps differently."""
    return any(number % 1 for port in range(3) for number in node.numbers(port))


def _slice(node: Inferred) -> bool:
    """Backwards, the runtime takes the largest integer for the far end, and onnx for the near."""
    return any(
        step < 0 and end in (2**31 - 1, 2**63 - 1)
        for end, step in zip(node.numbers(2), node.numbers(4), strict=False)
    )


def _einsum(node: Inferred) -> bool:
    """onnx takes a label's size from the first input that has it, even a 1 that is broadcast."""
    inputs, output = parse_equation(node.attrs["equation"], list(map(len, node.shapes)))
    inferred = dict(zip(output, node.after, strict=True))
    return any(
        inferred.get(label) == 1 and size != 1
        for labels, dims in zip(inputs, node.shapes, strict=True)
        for label, size in zip(labels, dims, strict=True)
    )


SHAPE_MISMATCHES: dict[str, Callable[[Inferred], bool]] = {
    "AveragePool": _pool, "LpPool": _pool, "MaxPool": _pool,
    "ConvTranspose": _transposed_convolution, "Resize": _resize, "Upsample": _resize,
    "Range": _range, "Slice": _slice, "Einsum": _einsum,
}  # fmt: skip
