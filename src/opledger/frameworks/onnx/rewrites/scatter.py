"""ScatterElements and ScatterND with a reduction, where updates may share a place."""

import math

import numpy as np
from onnx import TensorProto, helper, parser

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import Builder, OnnxEdit
from opledger.frameworks.onnx.functions import expand

MAX_COMPARISONS = 2**24
"""Up to this many, every update is compared with every place. Beyond, a Loop saves memory."""

_COMBINE = {"add": "Add", "mul": "Mul", "max": "Max", "min": "Min"}
# Each round applies one of the pending updates to every place that has any. The last in the list
# wins its place, so a reversed list is applied in the operator's own order.
_IN_ROUNDS = """
<domain: "opledger", opset_import: ["": 11]>
rounds (data, places, updates, blank) => (result) {{
  zero = Constant<value = int64 {{0}}>()
  one = Constant<value = int64 {{1}}>()
  limit = Size(places)
  any = Greater(limit, zero)
  result, no_places, no_updates = Loop(limit, any, data, places, updates) <body = round (
    int64 count, bool goes_on, {type}[?] before, int64[?] pending, {type}[?] values
  ) => (bool more, {type}[?] after, int64[?] later, {type}[?] later_values) {{
    size = Size(pending)
    order = Range(zero, size, one)
    owners = ScatterElements(blank, pending, order)
    owner = Gather(owners, pending)
    wins = Equal(owner, order)
    won = Compress<axis = 0>(pending, wins)
    old = Gather(before, won)
    new = Compress<axis = 0>(values, wins)
    combined = {combine}(old, new)
    after = ScatterElements(before, won, combined)
    waits = Not(wins)
    later = Compress<axis = 0>(pending, waits)
    later_values = Compress<axis = 0>(values, waits)
    left = Size(later)
    more = Greater(left, zero)
  }}>
}}"""


def scatter_without_reduction(edit: OnnxEdit) -> None:
    reduction = edit.attr("reduction", "none")
    if reduction not in _COMBINE:
        raise CannotRewrite(f"its reduction is {reduction}")
    build, data = edit.builder(13), edit.name()
    is_sum = reduction == "add" and edit.element() in (TensorProto.FLOAT, TensorProto.DOUBLE)
    by_element = edit.node.op == "ScatterElements"
    axis = edit.attr("axis", 0)
    if is_sum and by_element and _is_small(build, data, edit.name(2), axis):
        build.finish(_sum_by_comparing(build, data, edit.name(1), edit.name(2), axis))
        return
    flat, updates = (build("Reshape", edit.name(port), [-1]) for port in (0, 2))
    numbers, shape = build.range(build.size(flat, 0)), build("Shape", data)
    numbered = build.reshape(numbers, shape)
    if by_element:
        places = build("GatherElements", numbered, edit.name(1), axis=axis)
    else:
        places = build("GatherND", numbered, build.cast(edit.name(1), TensorProto.INT64))
    places = build("Reshape", places, [-1])
    if is_sum and _is_small(build, flat, updates, 0):
        result = _sum_by_comparing(build, flat, places, updates, 0)
    else:
        result = _in_rounds(build, _COMBINE[reduction], flat, places, updates, numbers)
    build.finish(build.reshape(result, shape))


def _is_small(build: Builder, data: str, updates: str, axis: int) -> bool:
    """Whether the sizes are fixed and small, and differ only along the axis."""
    ours, theirs = (list(build.edit.sink.scope.dims(name) or [None]) for name in (data, updates))
    if not (all(ours) and all(theirs)):
        return False
    count = theirs.pop(axis) or 0
    comparisons = count * math.prod(filter(None, ours))
    del ours[axis]
    return ours == theirs and comparisons <= MAX_COMPARISONS


def _sum_by_comparing(build: Builder, data: str, indices: str, updates: str, axis: int) -> str:
    dims = build.edit.sink.scope.dims(data) or ()
    axis, size = axis % len(dims), dims[axis] or 0
    places = np.arange(size, dtype=np.int32).reshape(-1, *[1] * (len(dims) - axis))
    wanted = build("Unsqueeze", build.cast(indices, TensorProto.INT32), [axis])
    hits = build("Or", build("Equal", wanted, places), build("Equal", wanted, places - size))
    # A product with the hits would spread an infinity to every place.
    spread = build("Where", hits, build("Unsqueeze", updates, [axis]), build.edit.typed_like(0))
    return build("Add", data, build("ReduceSum", spread, [axis + 1], keepdims=0))


def _in_rounds(build: Builder, op: str, data: str, places: str, updates: str, blank: str) -> str:
    sink = build.edit.sink
    type = TensorProto.DataType.Name(build.edit.element()).lower()
    function = parser.parse_function(_IN_ROUNDS.format(type=type, combine=op))
    backwards = (build("Slice", each, [-1], [-(2**62)], [0], [-1]) for each in (places, updates))
    call = helper.make_node("rounds", [data, *backwards, blank], [sink.fresh("Loop")])
    for node in expand(function, call, sink.fresh):
        # Max and Min take integers from opset 12, and nothing else here has changed by then.
        sink.add(node, 12)
    return call.output[0]


REWRITES = (scatter_without_reduction,)
