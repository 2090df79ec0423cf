"""Where a value comes from, which decides what a runtime's optimiser makes of it."""

from collections.abc import Sequence
from typing import NamedTuple

from onnx import NodeProto

RANDOM_OPERATORS = frozenset({
    "Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform",
    "RandomUniformLike",
})  # fmt: skip
MEASURING_OPERATORS = frozenset({"Shape", "Size"})
_MAY_FIND_NOTHING = frozenset({"Compress", "NonMaxSuppression", "NonZero"})


class ValueOrigin(NamedTuple):
    op: str | None = None
    """The operator that computes it. None for inputs, weights and the outputs of control flow."""
    after: frozenset[str] = frozenset()
    """The operators that compute that operator's inputs."""
    is_static: bool = False
    """Whether it follows from constants and fixed sizes alone."""
    follows_search: bool = False
    """Whether it depends on an operator that may find nothing, so that it may be empty."""


def origin_of(
    node: NodeProto, inputs: Sequence[ValueOrigin], *, sizes_are_fixed: bool
) -> ValueOrigin:
    """The origin of a node's outputs."""
    if node.op_type == "Constant":
        return ValueOrigin(is_static=True)
    is_static = node.op_type not in RANDOM_OPERATORS and all(each.is_static for each in inputs)
    return ValueOrigin(
        node.op_type,
        frozenset(each.op for each in inputs if each.op),
        is_static or (node.op_type in MEASURING_OPERATORS and sizes_are_fixed),
        node.op_type in _MAY_FIND_NOTHING or any(each.follows_search for each in inputs),
    )
