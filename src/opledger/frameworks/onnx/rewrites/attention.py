"""Rewrites for Attention, whose kernel in onnxruntime is not quite its definition.

The kernel serves opsets 23 and 24. It takes the lowest float in a mask for minus infinity, lets a
single query with a past see every key, and does not broadcast a mask along the queries.
"""

import numpy as np
from onnx import TensorProto

from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.rewrites.general import inline

_QUERIES, _KEYS, _MASK, _PAST = 0, 1, 3, 4


def attention_mask_in_full(edit: OnnxEdit) -> None:
    """Broadcast the mask along the keys, where the newer operator would pad it."""
    if edit.name(_MASK):
        edit.set_input(_MASK, edit.builder(13)("Expand", edit.name(_MASK), _key_count(edit)))


def attention_by_its_parts(edit: OnnxEdit) -> None:
    if edit.opset < 25:
        attention_as_its_kernel(edit)
    inline(edit)


def attention_as_its_kernel(edit: OnnxEdit) -> None:
    """Put what the kernel does into the mask, so that the definition computes the same."""
    if not edit.had_kernel:
        return
    build, mask = edit.builder(13), edit.name(_MASK)
    if _has_float_mask(edit):
        lowest = edit.typed_like(np.finfo(edit.typed_like(0, _MASK).dtype).min, _MASK)
        hidden = edit.typed_like(-np.inf, _MASK)
        mask = build("Where", build("Equal", mask, lowest), hidden, mask)
    if _may_be_one_query_among_keys(edit):
        queries, keys = build.size(edit.name(_QUERIES), -2), _key_count(edit)
        is_single = build.cast(build("Equal", queries, [1]), TensorProto.INT64)
        reach = build("Add", build.size(edit.name(_PAST), -2), build("Mul", is_single, keys))
        last = build("Unsqueeze", build("Add", build.range(queries), reach), [1])
        visible = build("Not", build("Greater", build.range(keys), last))
        if _has_float_mask(edit):
            mask = build("Where", visible, mask, edit.typed_like(-np.inf, _MASK))
        else:
            mask = build("And", visible, mask) if mask else visible
        edit.set_attr("is_causal", 0)
    edit.set_input(_MASK, mask)


def _key_count(edit: OnnxEdit) -> str:
    build = edit.builder(13)
    keys = build.size(edit.name(_KEYS), -2)
    return build("Add", keys, build.size(edit.name(_PAST), -2)) if edit.name(_PAST) else keys


def _length(edit: OnnxEdit, port: int) -> int | str | None:
    sizes = edit.sink.scope.sizes(edit.name(port))
    return sizes[-2] if sizes and len(sizes) > 1 else None


def _has_float_mask(edit: OnnxEdit) -> bool:
    type = edit.sink.scope.type(edit.name(_MASK))
    is_boolean = type is not None and type.tensor_type.elem_type == TensorProto.BOOL
    return bool(edit.name(_MASK)) and not is_boolean


def _may_be_one_query_among_keys(edit: OnnxEdit) -> bool:
    if not (edit.attr("is_causal") and edit.name(_PAST)):
        return False
    queries, keys = _length(edit, _QUERIES), _length(edit, _KEYS)
    are_many = isinstance(queries, int) and queries > 1
    return not (are_many or keys == 1 or (keys is not None and keys == queries))


def kernel_may_differ(edit: OnnxEdit) -> bool:
    return _has_float_mask(edit) or _may_be_one_query_among_keys(edit)


def mask_covers_every_query(edit: OnnxEdit) -> bool:
    covered = _length(edit, _MASK)
    return not edit.name(_MASK) or (covered is not None and covered == _length(edit, _QUERIES))


def mask_covers_every_key(edit: OnnxEdit) -> bool | None:
    if not edit.name(_MASK):
        return True
    covered = (edit.dims(_MASK) or (None,))[-1]
    lengths = [_length(edit, port) for port in (_KEYS, _PAST) if edit.name(port)]
    keys = [length for length in lengths if isinstance(length, int)]
    return None if covered is None or keys != lengths else covered == sum(keys)


REWRITES = (attention_mask_in_full, attention_by_its_parts, attention_as_its_kernel)
TESTS = (kernel_may_differ, mask_covers_every_query, mask_covers_every_key)
