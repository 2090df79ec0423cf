"""Where a value comes from, which decides what a runtime's optimiser makes of it."""

from collections.abc import Sequence
from typing import NamedTuple

from onnx import NodeProto, TensorProto

RANDOM_OPERATORS = frozenset({
    "Bernoulli", "Multinomial", "RandomNormal", "RandomNormalLike", "RandomUniform",
    "RandomUniformLike",
})  # fmt: skip
MEASURING_OPERATORS = frozenset({"Shape", "Size"})
_MAY_FIND_NOTHING = frozenset({"Compress", "NonMaxSuppression", "NonZero"})
_SELECTING = frozenset({"Cast", "Gather", "Identity", "Reshape", "Slice", "Squeeze", "Unsqueeze"})
_ARITHMETIC = frozenset({"Add", "Concat", "Div", "Mod", "Mul", "Sub"})
_COUNTING = frozenset({"ArgMax", "ArgMin", "NonMaxSuppression", "NonZero", "Shape", "Size"})


class ValueOrigin(NamedTuple):
    op: str | None = None
    """The operator that computes it. None for inputs, weights and the outputs of control flow."""
    after: frozenset[str] = frozenset()
    """The operators that compute that operator's inputs."""
    is_static: bool = False
    """Whether it follows from constants and fixed sizes alone."""
    follows_search: bool = False
    """Whether it depends on an operator that may find nothing, so that it may be empty."""
    is_size: bool = False
    """Whether it holds sizes, or what a few sums and products make of them."""
    is_folded: bool = False
    """Whether any runtime can be expected to treat it as a constant, as it does a fixed shape."""
    is_natural: bool = False
    """Whether it is computed so that it holds no negative integer."""
    mark: str | None = None
    """What optimisers see in its node besides the operator. It is in `after` for two steps."""


CONSTANT = ValueOrigin(is_static=True, is_folded=True)


def keeps_naturals(node: NodeProto, inputs: Sequence[bool]) -> bool:
    """Whether the result holds no negative integer, given which of the inputs hold none."""
    op = node.op_type
    if op in _COUNTING:
        return True
    if op == "Cast" and not any(
        a.name == "to" and a.i == TensorProto.INT64 for a in node.attribute
    ):
        return False
    if op == "Range":
        return len(inputs) == 3 and inputs[0] and inputs[2]
    if op in _SELECTING or op in ("Expand", "Flatten", "Tile", "Transpose"):
        return bool(inputs) and inputs[0]
    return op in _ARITHMETIC and op != "Sub" and all(inputs)


def origin_of(
    node: NodeProto, inputs: Sequence[ValueOrigin], mark: str | None, *, sizes_are_fixed: bool
) -> ValueOrigin:
    """The origin of a node's outputs."""
    if node.op_type == "Constant":
        return CONSTANT
    is_static = node.op_type not in RANDOM_OPERATORS and all(each.is_static for each in inputs)
    return ValueOrigin(
        node.op_type,
        frozenset(
            filter(None, (mark, *(name for each in inputs for name in (each.op, each.mark))))
        ),
        is_static or (node.op_type in MEASURING_OPERATORS and sizes_are_fixed),
        node.op_type in _MAY_FIND_NOTHING or any(each.follows_search for each in inputs),
        node.op_type in MEASURING_OPERATORS or _keeps_sizes(node.op_type, inputs),
        mark=mark,
    )


def _keeps_sizes(op: str, inputs: Sequence[ValueOrigin]) -> bool:
    if op in _SELECTING:
        return bool(inputs) and inputs[0].is_size
    are_known = all(each.is_size or each.is_static for each in inputs)
    return op in _ARITHMETIC and are_known and any(each.is_size for each in inputs)
