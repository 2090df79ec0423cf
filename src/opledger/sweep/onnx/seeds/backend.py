"""Seeds from the installed onnx package's own tests, which reach the rarer operators."""

import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, defs, helper, numpy_helper

from opledger.frameworks.onnx.formats.protos import subgraphs
from opledger.frameworks.onnx.settings.operands import definition_of
from opledger.frameworks.onnx.settings.operators import BROADCASTING
from opledger.sweep.onnx.calls import Argument, Call, CaseTensor

_LARGEST = 4096
_ONCE_ATTRIBUTES = {
    "axes", "axis", "constant_value", "ends", "max", "min", "pads", "ratio", "scales", "sizes",
    "split", "starts",
}  # fmt: skip
_USUALLY_COMPUTED = {
    "K", "V", "attn_mask", "batch_indices", "grid", "key", "labels", "mask", "offset", "past_key",
    "past_value", "position_ids", "rois", "scores", "target", "updates", "value",
}  # fmt: skip
_SKIPPED = {
    "Dropout",
    "ImageDecoder",
    "StringNormalizer",
    "OptionalHasElement",
    "OptionalGetElement",
}
"""Their tests are random, need a library or a locale, or take an input that cannot be passed."""


def from_backend_tests() -> Iterator[Call]:
    from onnx.backend.test.loader import load_model_tests

    state = np.random.get_state()
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        tests = load_model_tests(kind="node")
    np.random.set_state(state)  # the tests seed it
    for test in tests:
        if test.model and test.data_sets and (call := as_call(test.model, test.data_sets[0][0])):
            yield call


def as_call(model: ModelProto, inputs: Any) -> Call | None:
    node, *others = model.graph.node
    values = [numpy_helper.to_array(v) if isinstance(v, TensorProto) else v for v in inputs]
    if others or any(subgraphs(node)) or not all(map(_is_usable, values)):
        return None
    if node.op_type in _SKIPPED or "training" in node.domain or "" in node.output:
        return None
    opset = next(each.version for each in model.opset_import if each.domain == node.domain)
    definition = definition_of(defs.get_schema(node.op_type, opset, node.domain))
    by_name = dict(zip((value.name for value in model.graph.input), values, strict=False))
    named = {attribute.name: helper.get_attribute_value(attribute) for attribute in node.attribute}
    positional: list[Argument] = []
    for position, name in enumerate(node.input):
        formal = definition.input(position)
        is_data = (
            formal.is_variadic or node.op_type in BROADCASTING or formal.name in _USUALLY_COMPUTED
        )
        is_constant = bool(position) and (not is_data or node.op_type == "TopK")
        tensor = CaseTensor(np.asarray(by_name[name]), is_constant) if name else None
        if tensor and formal.name in _ONCE_ATTRIBUTES and position:
            named[formal.name], tensor = tensor, None
        positional.append(tensor)
    while positional and positional[-1] is None:
        positional.pop()
    return Call(node.op_type, tuple(positional), named, len(node.output), node.domain)


def _is_usable(value: Any) -> bool:
    if not isinstance(value, np.ndarray | np.generic) or value.size > _LARGEST:
        return False
    if value.dtype.kind in "OU":
        return value.dtype.kind == "O"
    return value.dtype.kind != "c" and bool(np.isfinite(value.astype(np.float64)).all())
