"""The settings of a Paddle node, as the coverage of a consumer names them.

A consumer has no signatures, so whether an attribute or an output is there at all counts too.
"""

import json
import math
from collections.abc import Container, Iterator, Sequence
from typing import Any

from opledger.analysis.node_view import NodeView, same_value
from opledger.analysis.program import Attr, Tensor
from opledger.domain.coverage import NodeSettings, Setting
from opledger.domain.signatures import Signature
from opledger.frameworks.paddle.consumers.geometry import geometry_of
from opledger.frameworks.paddle.formats.model import PIR, PaddleProgram
from opledger.frameworks.paddle.release_settings import is_plumbing, release_settings
from opledger.frameworks.paddle.rewrites.scalars import reads_as_number

UNUSUAL = ("the shape", "its result", "empty input")
"""How the settings begin that mark an unusual node. A run with one also vouches for it without."""
RANKS = "1 to 4"
SCALAR, SCALAR_OUTPUT = "0-D", "a 0-D output"

_NO_EFFECT = (
    "op_", "with_quant_attr", "struct_name", "use_mkldnn", "use_onednn", "use_cudnn", "use_addto",
    "mkldnn_data_type", "onednn_data_type", "use_quantizer", "workspace_size_MB", "name",
    "exhaustive_search", "place", "stop_gradient", "skip_eager_deletion_vars",
)  # fmt: skip
_ENUMERATIONS = {"dtype", "in_dtype", "out_dtype", "align_mode", "bit_length", "round_type"}
_NUMBERS_AS_TEXT = {"str_value"}
_WINDOWS = {"ksize", "kernel_size", "strides", "paddings", "dilations", "output_padding", "scale"}
_OWN_BLOCKS = {"if", "while", "conditional_block"}
_FIRST_TYPES = {"bool", "int32", "float32", "string"}
_LONGEST_EXACT_LIST = 8


def settings_of(view: NodeView, weights: Container[str]) -> NodeSettings:
    """`view.target` is the release that the consumer was compared with."""
    node = view.node
    if is_plumbing(node.op):  # every model has these, so they explain no failure
        return NodeSettings({})
    known = (release.signature(node.op, node.dialect) for release in (view.target, *view.sources))
    signature = next(filter(None, known), None)
    required = _attributes(view, signature)
    if node.op in _OWN_BLOCKS:
        return NodeSettings(required | _of_blocks(view, weights))
    shaped, details = geometry_of(view)
    required |= {**_inputs(view, signature, weights), **_outputs(view, signature), **shaped}
    details |= release_settings(view, signature).details
    details = {name: setting for name, setting in details.items() if name not in required}
    return NodeSettings(required, details, _neutral(view))


def weights_of(program: PaddleProgram) -> set[str]:
    parameters = (node for node in program.root.nodes if node.op == "builtin.parameter")
    return program.persistables().union(*(node.writes() for node in parameters))


def _attributes(view: NodeView, signature: Signature | None) -> dict[str, Setting]:
    found = {
        name: _attribute(name, attr)
        for name, attr in view.node.attrs.items()
        if not name.startswith(_NO_EFFECT)
    }
    if signature and ((declared := signature.attr("is_test")) is None or declared.extra):
        found.pop("is_test", None)
    return found


def _neutral(view: NodeView) -> frozenset[str]:
    """Those that the view's target no longer reads, and that have the saving release's default."""
    node = view.node
    current = view.target.signature(node.op, node.dialect)
    read = {attr.name for attr in current.attrs if not attr.extra} if current else node.attrs
    saved = (release.signature(node.op, node.dialect) for release in view.sources)
    return frozenset(
        attr.name
        for signature in filter(None, saved)
        for attr in signature.attrs
        if attr.default and attr.name in node.attrs and attr.name not in read
        if same_value(node.attrs[attr.name], attr.default.to_python())
    )


def _ports(
    view: NodeView, side: str, signature: Signature | None
) -> Iterator[tuple[str | int, str, list[Tensor]]]:
    """The key, name and tensors of each connected port. A PIR list stands for its members."""
    node, declared = view.node, getattr(signature, side, ())
    for key, names in getattr(node, side).items():
        tensors = [node.block.tensor(name) for name in names]
        if isinstance(key, int) and side == "inputs" and tensors and tensors[0].dtype is None:
            group = view.producer(tensors[0])
            if group and group.op == "builtin.combine":
                tensors = [node.block.tensor(name) for name in group.reads()]
        if tensors:
            is_named = isinstance(key, int) and key < len(declared)
            yield key, declared[key].name if is_named else str(key), tensors


def _inputs(
    view: NodeView, signature: Signature | None, weights: Container[str]
) -> dict[str, Setting]:
    found = {}
    for key, port, tensors in _ports(view, "inputs", signature):
        origin = "a weight" if all(tensor.name in weights for tensor in tensors) else "computed"
        if view.node.dialect == PIR and key and (constant := view.constant(key)) is not None:
            # What a ProgramDesc has in an attribute.
            origin = "a constant"
            found[f"the value of {port}"] = _attribute(port, Attr("int32", constant))
        found[f"input {port}"] = Setting.literal(origin)
        found[f"the type of {port}"] = _types(tensors)
        found[f"the rank of {port}"] = _rank(tensors)
        sizes = {size for tensor in tensors for size in tensor.shape or ()}
        if -1 in sizes:
            found["the shape"] = Setting.literal("dynamic")
        if 0 in sizes and origin != "a constant":
            found["empty input"] = Setting.literal("declared")
    return found


def _outputs(view: NodeView, signature: Signature | None) -> dict[str, Setting]:
    declared = [port.name for port in signature.outputs] if signature else []
    connected = {port: tensors for _, port, tensors in _ports(view, "outputs", signature)}
    found = {}
    for index, port in enumerate(declared):
        if port not in connected:
            found[f"output {port}"] = Setting.literal("left out")
        elif index and any(map(view.is_used, connected[port])):
            found[f"output {port}"] = Setting.literal("used")
    result = next(iter(connected.get(declared[0], ())), None) if declared else None
    if result and result.shape == ():
        readers = view.consumers(result)
        is_number = readers and all(reads_as_number(reader, result) for reader in readers)
        # A consumer may give it the shape [1], which shows only in an output.
        kind = SCALAR_OUTPUT if any(reader.op == "fetch" for reader in readers) else SCALAR
        found["its result"] = Setting.literal("a 0-D size" if is_number else kind)
    return found


def _of_blocks(view: NodeView, weights: Container[str]) -> dict[str, Setting]:
    """A branch or a loop has any number of operands, so only what is unusual among them counts."""
    node = view.node
    tensors = [node.block.tensor(name) for name in (*node.reads(), *node.writes())]
    found = {}
    if any(tensor.shape == () for tensor in tensors):
        found["its result or an operand"] = Setting.literal("0-D")
    if any(-1 in (tensor.shape or ()) for tensor in tensors):
        found["the shape"] = Setting.literal("dynamic")
    if node.block.parent or any(inner.blocks for block in node.blocks for inner in block.nodes):
        found["the shape of its blocks"] = Setting.literal("nested")
    sources = (view.producer(node.block.tensor(name)) for name in node.reads())
    if any(source and source.op in (*_OWN_BLOCKS, "select_input") for source in sources):
        found["the shape of the flow"] = Setting.literal("one branch or loop after another")
    own = {name for name in node.reads() if name in weights}
    others = (each for each in node.block.nodes if each.blocks and each is not node)
    if own and any(own.intersection(each.reads()) for each in others):
        found["the shape of its weights"] = Setting.literal("shared with another branch or loop")
    return found


def _types(tensors: Sequence[Tensor]) -> Setting:
    return Setting.literal(" and ".join(sorted({str(tensor.dtype) for tensor in tensors})))


def _rank(tensors: Sequence[Tensor]) -> Setting:
    ranks = sorted({"unknown" if each.rank is None else str(each.rank) for each in tensors})
    kinds = sorted({RANKS if rank in ("1", "2", "3", "4") else rank for rank in ranks})
    return Setting(" and ".join(ranks), " and ".join(kinds))


def _attribute(name: str, attr: Attr) -> Setting:
    value = attr.value
    if value is None or attr.type == "block":
        return Setting.literal(f"a {attr.type}")
    # Consumers read by type, and know only those of their day.
    prefix = "" if attr.type.removesuffix("[]") in _FIRST_TYPES else f"{attr.type} "
    exact = prefix + _shown(value)
    if isinstance(value, tuple) and value:
        kind = prefix + _list_kind(name, value)
        is_exact = len(value) <= _LONGEST_EXACT_LIST and not kind.endswith(("zeros", "ones"))
        return Setting(exact if is_exact else kind, kind)
    if name in _NUMBERS_AS_TEXT and value:
        is_finite = not any(word in str(value).lower() for word in ("inf", "nan"))
        return Setting(exact, "any text" if is_finite else "not finite")
    if type(value) in (int, float) and value and name not in _ENUMERATIONS:
        return Setting(exact, prefix + _number_kind(value))
    return Setting.literal(exact)


def _number_kind(number: float) -> str:
    if not math.isfinite(number):
        return "not finite"
    if number < 0:
        return "negative"
    if isinstance(number, int):
        return "positive"
    return "1" if number == 1 else "above 1" if number > 1 else "between 0 and 1"


def _list_kind(name: str, items: tuple[Any, ...]) -> str:
    length = f" of {len(items)}" if name == "paddings" else ""
    if any(isinstance(item, int | float) and item < 0 for item in items):
        return f"a list{length} with negative items"
    if name not in _WINDOWS:
        return f"a list{length} without negative items"
    if set(items) in ({0}, {1}) and (name != "paddings" or not items[0]):
        return f"a list{length} of {'ones' if items[0] else 'zeros'}"
    return f"a list{length} of {'equal' if len(set(items)) == 1 else 'unequal'} items"


def _shown(value: Any) -> str:
    if isinstance(value, tuple):
        return f"[{', '.join(map(_shown, value[: _LONGEST_EXACT_LIST + 1]))}]"
    if isinstance(value, float | complex):
        return f"{value:.7g}"
    return json.dumps(value[:80] if isinstance(value, str) else value, ensure_ascii=False)
