"""The settings of a node, as the coverage of Paddle's own releases names them.

A release's signatures already judge which attributes exist and what types they have. So these are
fewer than a consumer's: the values of the attributes that it reads, and the kinds of tensor.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from opledger.analysis.node_view import NodeView, as_attr
from opledger.analysis.program import Node, Tensor
from opledger.domain.coverage import NodeSettings, Setting
from opledger.domain.signatures import Port, Signature
from opledger.frameworks.paddle.formats.model import PIR, plain

CONSTANTS = ("full", "full_int_array", "fill_constant", "assign_value")
OPTIONAL = ("result ", "empty input", "empty result", "lowest rank")
"""How the settings begin that mark an unusual node. A run with one also vouches for it without."""
_DETAILS = ("the ", "its ", "output ")
_OF_NEIGHBOURS = ("the origin of ", "the source of ")
_NO_EFFECT = {
    "name", "place", "seed", "fix_seed", "momentum", "moving_rate", "infer_flags", "force_cpu",
    "message", "sub_block", "is_sparse", "sparse", "remote_prefetch", "im2col_step", "use_cudnn",
}  # fmt: skip
_CODES = {"dtype", "in_dtype", "out_dtype", "align_mode", "bit_length", "round_type"}
_FREE_TEXT = {"str_value", "equation", "rtol", "atol"}
_ANY_OPERANDS = {"if", "while", "conditional_block"}
_FAMILIES = {"conv2d": "a convolution", "conv3d": "a convolution", "matmul": "a matrix product"}
_FUSED_ALONG = ("add", "elementwise_add", "batch_norm", "concat", "builtin.combine")
_STEPS_FOLLOWED = 4
_LONGEST_EXACT_LIST = 8


def is_plumbing(op: str) -> bool:
    """Whether the operator only hands tensors on."""
    return op in ("feed", "fetch", "data") or op.startswith(("builtin.", "cf."))


def covered_as(op: str, dialect: str) -> str:
    """PIR's in-place `op_` runs the kernel of `op`, and shares its coverage."""
    return op.removesuffix("_") if dialect == PIR else op


def release_settings(view: NodeView, signature: Signature | None) -> NodeSettings:
    """`signature` is the operator's in the release that is to run the node."""
    node = view.node
    if signature is None or is_plumbing(node.op) or node.op in _ANY_OPERANDS:
        return NodeSettings({})
    required = {**_attributes(node, signature), **_inputs(node, signature)}
    for index, name, tensors in _ports(node, "outputs", signature.outputs):
        if index and any(view.is_used(tensor) for tensor in tensors):
            required[f"result {name}"] = Setting.literal("used")
        if not index and _is_empty(tensors) and node.reads() and "empty input" not in required:
            required["empty result"] = Setting.literal("declared")
    return NodeSettings(required, _Details(view, signature))


def _attributes(node: Node, signature: Signature) -> dict[str, Setting]:
    found = {}
    for declared in signature.attrs:
        name = declared.name
        if declared.extra or name in _NO_EFFECT:
            continue
        attr = node.attrs.get(name) or (as_attr(declared.default) if declared.default else None)
        if attr is not None:
            found[name] = _value(attr.value, name)
    return found


def _inputs(node: Node, signature: Signature) -> dict[str, Setting]:
    found = {}
    for index, name, tensors in _ports(node, "inputs", signature.inputs):
        first = tensors[0]
        dtype = first.dtype
        if dtype is None and index:  # such as the sizes of its result
            dtype = "a list"
        elif dtype is None and node.writes():  # a list of tensors, or a tensor array
            dtype = f"a list of {node.block.tensor(node.writes()[0]).dtype or 'tensors'}"
        elif index and dtype in ("int32", "int64"):  # sizes and indices, which come as either
            found[f"input {name}"] = Setting(dtype, "an integer")
            dtype = None
        if dtype:
            found[f"input {name}"] = Setting.literal(dtype)
        if not index and first.rank == 0:
            found["lowest rank"] = Setting.literal("0")
        if not index and _is_empty(tensors):
            found["empty input"] = Setting.literal("declared")
        elif "float" in (first.dtype or "") and _is_empty(tensors):  # no list of axes
            found[f"empty input {name}"] = Setting.literal("declared")
    return found


def _is_empty(tensors: list[Tensor]) -> bool:
    return any(0 in (tensor.shape or ()) for tensor in tensors)


def _ports(
    node: Node, side: str, declared: tuple[Port, ...]
) -> Iterator[tuple[int, str, list[Tensor]]]:
    """The position, name and tensors of each port that the signature has and the node connects."""
    ports = getattr(node, side)
    for index, port in enumerate(declared):
        if names := ports.get(index if node.dialect == PIR else port.name):
            yield index, port.name, [node.block.tensor(name) for name in names]


class _Details(Mapping[str, Setting]):
    """Shapes, constants and neighbours. They are worked out only if a failure asks for them."""

    def __init__(self, view: NodeView, signature: Signature) -> None:
        self._view, self._signature = view, signature

    def __getitem__(self, name: str) -> Setting:
        if not name.startswith(_DETAILS):
            raise KeyError(name)
        return (self._of_neighbours if name.startswith(_OF_NEIGHBOURS) else self._own)[name]

    def __iter__(self) -> Iterator[str]:
        return iter({**self._own, **self._of_neighbours})

    def __len__(self) -> int:
        return len(self._own) + len(self._of_neighbours)

    @cached_property
    def _of_neighbours(self) -> dict[str, Setting]:
        view, node, found = self._view, self._view.node, {}
        for _, name, (first, *_) in _ports(node, "inputs", self._signature.inputs):
            if node in view.graph and f"the value of {name}" not in self._own:
                producer = view.producer(first)
                varies = producer is not None and _varies(view, producer)
                origin = "the inputs" if varies else "weights"
                found[f"the origin of {name}"] = Setting.literal(origin)
                if producer and varies:
                    found[f"the source of {name}"] = _source(view, producer)
        return found

    @cached_property
    def _own(self) -> dict[str, Setting]:
        view, node, found = self._view, self._view.node, {}
        inputs = list(_ports(node, "inputs", self._signature.inputs))
        for index, name, (first, *_) in inputs:
            constant = view.constant(index if node.dialect == PIR else name)
            if constant is not None:
                found[f"the value of {name}"] = _value(constant, name)
            elif first.shape is not None:
                found[f"the rank of {name}"] = Setting.literal(str(first.rank))
                if -1 in first.shape:
                    found[f"the shape of {name}"] = Setting.literal("dynamic")
        if len(inputs) > 1 and inputs[1][1].lower() == "y":
            found["the broadcasting"] = _broadcasting(inputs[0][2][0].shape, inputs[1][2][0].shape)
        outputs = {name: tensors for _, name, tensors in _ports(node, "outputs", self._outputs)}
        if self._outputs and (result := outputs.get(self._outputs[0].name)):
            found["the type of its result"] = Setting.literal(str(result[0].dtype))
            shape = result[0].shape
            size = "empty" if 0 in (shape or ()) else "0-D" if shape == () else "ordinary"
            found["its result"] = Setting.literal(size)
        for port in self._outputs:
            if port.name not in outputs:
                found[f"output {port.name}"] = Setting.literal("left out")
        return found

    @property
    def _outputs(self) -> tuple[Port, ...]:
        return self._signature.outputs


def _varies(view: NodeView, node: Node, depth: int = _STEPS_FOLLOWED) -> bool:
    """Whether its result may depend on the model's inputs. Otherwise Paddle works it out once."""
    if node.op in ("data", "feed") or not depth:
        return True
    return any(_varies(view, before, depth - 1) for before in view.graph.preceding(node))


def _source(view: NodeView, producer: Node) -> Setting:
    """The operator that made a tensor, or the one that it would be fused with."""
    node = producer
    for _ in range(_STEPS_FOLLOWED):
        family = next((kind for word, kind in _FAMILIES.items() if word in node.op), None)
        if family and "deformable" not in node.op:
            layout = str(plain(node, "data_format"))
            family += " with channels last" * layout.endswith("C")
            return Setting(family if node is producer else f"{family}, then {producer.op}", family)
        before = [each for each in view.graph.preceding(node) if _varies(view, each)]
        if not before or not node.op.startswith(_FUSED_ALONG):
            break
        node = next((each for each in before if any(w in each.op for w in _FAMILIES)), before[0])
    return Setting(producer.op, "another operator")


def _broadcasting(first: tuple[int, ...] | None, second: tuple[int, ...] | None) -> Setting:
    if first is None or second is None or first == second:
        return Setting.literal("none")
    rank = max(len(first), len(second))
    padded = [(1,) * (rank - len(shape)) + shape for shape in (first, second)]
    stretched = {a == 1 for a, b in zip(*padded, strict=True) if a != b and 1 in (a, b)}
    if len(stretched) == 2:
        return Setting.literal("of both inputs")
    grows = True in stretched or (not stretched and len(first) < rank)
    return Setting.literal("of the first input" if grows else "of the second input")


def _value(value: Any, name: str) -> Setting:
    if value is None:
        return Setting.literal("a tensor")
    if isinstance(value, tuple):
        if not value:
            return Setting.literal("[]")
        is_short = len(value) <= _LONGEST_EXACT_LIST
        exact = f"[{', '.join(map(_shown, value))}]" if is_short else "a long list"
        negative = any(isinstance(item, int | float) and item < 0 for item in value)
        return Setting(exact, "a list with negatives" if negative else "a list")
    if name in _FREE_TEXT and isinstance(value, str):
        return Setting(value[:80] or '""', "any text")
    if isinstance(value, bool | str) or name in _CODES:
        return Setting.literal(_shown(value))
    if isinstance(value, complex) or not math.isfinite(value):
        return Setting(_shown(value), "not finite and real")
    return Setting(_shown(value), "positive" if value > 0 else "negative" if value else "0")


def _shown(value: Any) -> str:
    if isinstance(value, float | complex):
        return f"{value + 0:.7g}"
    return str(value).lower() if isinstance(value, bool) else str(value)[:80] or '""'
