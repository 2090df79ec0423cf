"""Seeds for the operators that move data about, and for those that compute sizes."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from onnx import numpy_helper

from opledger.sweep.onnx.calls import Call, Shape, constant, data, given, integers, op, weight

_IMAGE = (2, 3, 4, 5)
_END = 2**63 - 1
_SIZES = given([2, 3, 4, 5])


def seeds() -> Iterator[Call]:
    yield from _reshapes()
    yield from _slices()
    yield from _gathers()
    yield from _sizes()
    yield from _pads()


def _reshapes() -> Iterator[Call]:
    shape: Shape
    before: Shape
    for before, after in (
        (_IMAGE, [2, 60]), (_IMAGE, [2, 3, -1]), (_IMAGE, [0, -1]), (_IMAGE, [-1]),
        ((2, 3, 8), [2, 3, 2, 4]), ((2, 3, 8), [0, 0, -1, 4]), ((6, 4), [2, 3, 4]),
        (_IMAGE, [2, 3, 2, 2, 5]), (_IMAGE, [2, 3, 2, 2, 1, 5]), ((2, 3, 2, 2, 1, 5), [-1, 4, 5]),
        ((6,), [1, 6, 1, 1]), ((), [1]), ((1,), []), ((2, 3, 8), [-1, 8]), (_IMAGE, [2, 4, 3, 5]),
    ):  # fmt: skip
        yield op("Reshape", data(*before), constant(after, "int64"))
    for after in ([2, 60], [2, 3, -1], [2, 3, 2, 2, 5]):
        yield op("Reshape", data(*_IMAGE), constant(after), allowzero=1)
    yield op("Reshape", data(2, 3, 8), constant([0, -1]), allowzero=0)
    yield op("Reshape", given(3), constant([-1]))
    yield op("Reshape", _SIZES, constant([-1, 2]))
    for shape, axis in ((_IMAGE, 1), (_IMAGE, 2), (_IMAGE, 0), ((2, 3, 5), -1), ((3, 5), 2)):
        yield op("Flatten", data(*shape), axis=axis)
    for perm in (
        [0, 2, 3, 1], [0, 2, 1, 3], [1, 0], [0, 2, 1], [1, 0, 2], [2, 0, 3, 1, 4],
        [0, 1, 3, 2, 4, 5], [2, 0, 1, 3],
    ):  # fmt: skip
        yield op("Transpose", data(*(2, 3, 4, 2, 3, 2)[: len(perm)]), perm=perm)
    yield op("Transpose", integers(0, 9, 2, 2), perm=[1, 0])
    for shape, axes in (
        ((2, 1, 4, 5), [1]), ((2, 3, 1, 1), [2, 3]), ((1, 3, 5), [0]), ((2, 3, 1), [-1]),
        ((1, 2, 3, 4, 5), [0]), ((3, 1), [1]),
    ):  # fmt: skip
        yield op("Squeeze", data(*shape), axes=axes)
    yield op("Squeeze", given([3]), axes=[0])
    yield op("Squeeze", given([3]))
    yield op("Squeeze", data(2, 1, 5))
    for shape, axes in (
        ((2, 3, 5), [1]), ((3, 5), [0]), ((3, 5), [-1]), ((3, 5), [1, 2]), (_IMAGE, [2]),
        ((5,), [0]), ((5,), [1]), ((), [0]), ((3, 5), [3, 0]), ((5,), [0, -1, 1]),
    ):  # fmt: skip
        yield op("Unsqueeze", data(*shape), axes=axes)
    yield op("Unsqueeze", given(3), axes=[0])
    yield op("Unsqueeze", _SIZES, axes=[0])
    for before, after in (
        ((2, 1, 4, 1), list(_IMAGE)), ((1, 1, 5), [3, 1, 1]), ((5,), [2, 3, 5]), ((), [3, 5]),
        ((3, 1), [3, 5]), ((3, 5), [1, 1]), ((2, 2, 1, 3, 2), [2, 2, 3, 3, 2]), ((1,), [4]),
    ):  # fmt: skip
        yield op("Expand", data(*before), constant(after))
    yield op("Expand", _SIZES, constant([2, 4]))
    for shape, repeats in ((_IMAGE, [1, 2, 1, 2]), ((3, 5), [2, 1]), ((1, 1, 5), [2, 3, 1])):
        yield op("Tile", data(*shape), constant(repeats))
    yield op("Tile", _SIZES, constant([2]))
    for mode in ({}, {"mode": "CRD"}, {"mode": "DCR"}):
        yield op("DepthToSpace", data(2, 8, 3, 2), blocksize=2).but(**mode)
    yield op("SpaceToDepth", data(2, 3, 4, 6), blocksize=2)


def _slices() -> Iterator[Call]:
    shape: Shape
    for shape, starts, ends, axes, steps in (
        (_IMAGE, [1], [3], [1], None), (_IMAGE, [0, 1], [_END, _END], [2, 3], [2, 2]),
        ((2, 3, 8), [4], [_END], [-1], [1]), ((2, 3, 8), [-2], [_END], [1], [1]),
        ((2, 3, 8), [0], [-1], [2], None), ((4, 5), [1], [3], [0], [1]),
        ((4, 5), [1, 0], [3, 99], None, None), ((2, 3, 8), [-1], [-_END], [2], [-1]),
        ((2, 3, 2, 3, 2), [1], [2], [0], [1]), ((6,), [1], [4], [0], None),
        (_IMAGE, [1, 0], [4, 2], [3, 1], None), (_IMAGE, [0], [2], [3], [1]),
        (_IMAGE, [0], [_END], [2], [1]), (_IMAGE, [0], [-1], [-2], None),
    ):  # fmt: skip
        optional = {name: value for name, value in (("axes", axes), ("steps", steps)) if value}
        yield op("Slice", data(*shape), starts=starts, ends=ends).but(**optional)
    yield op("Slice", _SIZES, starts=[0], ends=[2], axes=[0])
    yield op("Slice", _SIZES, starts=[-1], ends=[_END])
    yield op("Slice", integers(0, 9, 3, 2), starts=[-1], ends=[-_END], axes=[0], steps=[-1])
    for shape, axis in (
        (_IMAGE, 1),
        (_IMAGE, -1),
        ((2, 3, 5), 1),
        ((2, 3, 5), 2),
        ((3, 5), 0),
        ((5,), 0),
    ):
        for count in (2, 3):
            yield op("Concat", *(data(*shape, salt=index) for index in range(count)), axis=axis)
    yield op("Concat", weight(2, 1, 5), data(2, 3, 5), axis=1)
    yield op("Concat", data(2, 3, 2, 3, 2), data(2, 3, 2, 3, 1), axis=4)
    yield op("Concat", data(2, 3, 0, 5), data(*_IMAGE), axis=-2)
    yield op("Concat", data(*_IMAGE), axis=1)
    yield op("Concat", given([2]), constant([-1]), given([3, 4]), axis=0)
    yield op("Concat", _SIZES, constant([-1]), axis=0)
    yield op("Concat", given([2, 3]), constant([], "int64"), axis=0)
    for shape, axis in (((2, 6, 4, 5), 1), ((2, 3, 6), -1), ((6, 5), 0), ((6, 2, 2, 3, 2), 0)):
        yield op("Split", data(*shape), axis=axis, split=[2, 4], outputs=2)
        yield op("Split", data(*shape), axis=axis, split=[2, 2, 2], outputs=3)
        yield op("Split", data(*shape), axis=axis, outputs=2)
        yield op("Split", data(*shape), axis=axis, num_outputs=2, outputs=2)
    yield op("Split", data(2, 3, 6), axis=2, num_outputs=3, outputs=3)
    yield op("Split", data(2, 3, 6), axis=2, split=[6, 0], outputs=2)
    yield op("Split", data(2, 3, 6), axis=2, split=[6])
    yield op("Split", _SIZES, axis=0, split=[1, 3], outputs=2)
    for shape, upper in product(((4, 5), _IMAGE), (1, 0)):
        yield op("Trilu", data(*shape), constant(1), upper=upper)
        yield op("Trilu", data(*shape), upper=upper)


def _gathers() -> Iterator[Call]:
    shape: Shape
    yield op("Gather", data(*_IMAGE), constant([2, 0]), axis=1)
    for shape, axis in (
        (_IMAGE, 0),
        (_IMAGE, 3),
        ((2, 3, 5), 1),
        ((2, 3, 2, 3, 2), 0),
        ((3, 5), -1),
    ):
        yield op("Gather", data(*shape), constant(1), axis=axis)
    yield op("Gather", data(2, 3, 5), constant(-1), axis=1)
    yield op("Gather", data(3, 5), given([[-1, 0]]), axis=0)
    yield op("Gather", weight(9, 5), integers(0, 9, 2, 3))
    yield op("Gather", weight(9, 5), integers(0, 9, 4), axis=0)
    yield op("Gather", data(9, 5), constant(integers(0, 9, 2, 3)))
    for index in (0, -1, [2], [3, 2]):
        yield op("Gather", _SIZES, constant(index), axis=0)
    for shape, axis, low in (((2, 3, 5), 1, 0), ((3, 5), -1, 0), ((3, 5), 0, -3), (_IMAGE, 2, 0)):
        indices = integers(low, 3, *shape)
        yield op("GatherElements", data(*shape), indices, axis=axis)
    yield op("GatherElements", data(2, 6, 4), integers(0, 6, 2, 3, 4), axis=1)
    yield op("GatherElements", data(3, 6), integers(0, 6, 2, 4), axis=1)
    yield op("GatherElements", constant(integers(0, 9, 1, 8)), integers(0, 8, 1, 5), axis=1)
    for shape, tuples in (((4, 5), (6, 1)), ((4, 5), (2, 1, 1, 3, 2)), ((4, 4, 3), (2, 2))):
        yield op("GatherND", data(*shape), integers(0, 4, *tuples))
    yield op("GatherND", data(4, 5), given([[-1], [0]]), batch_dims=0)
    yield op("GatherND", data(2, 4, 3), integers(0, 4, 2, 3, 1), batch_dims=1)
    distinct, repeated = given([[1, 0, 2], [0, 2, 1]]), given([[1, 0, 2], [1, 0, 1]])
    for name, axis in product(("ScatterElements", "Scatter"), (0, 1, -1)):
        yield op(name, data(2 if axis else 3, 3), distinct, data(2, 3), axis=axis)
    yield op("ScatterElements", data(3, 4), distinct, data(2, 3), axis=1)
    yield op("ScatterND", data(4, 5), given([[2], [0]]), data(2, 5))
    yield op("ScatterND", data(2, 3, 5), constant([[[0, 1], [1, 2]]]), data(1, 2, 5))
    yield op("ScatterND", data(4, 5), given([[-1], [0]]), data(2, 5))
    for reduction in ("add", "mul", "max", "min"):
        yield op("ScatterElements", data(3, 3), repeated, data(2, 3), reduction=reduction)
        yield op("ScatterND", data(4, 5), given([[2], [2]]), data(2, 5), reduction=reduction)
    yield op("ScatterElements", weight(3, 3), repeated, data(2, 3), axis=0, reduction="add")
    for target, where in product((data(4), weight(4)), (given([1, 1]), constant([1, 1]))):
        yield op("ScatterElements", target, where, data(2), reduction="add")
    yield op("ScatterElements", data(4), constant([2, 1]), data(2))
    yield op("GatherElements", data(4), constant([2, 1]))
    for shape in ((3, 5), (5,), (2, 3, 5)):
        yield op("NonZero", integers(0, 2, *shape, dtype="float32"))
    for axis in (-1, 1):
        yield op("OneHot", integers(0, 4, 2, 3), constant(4), constant([0.0, 1.0]), axis=axis)
    yield op("OneHot", integers(0, 4, 5), constant([4]), constant([0, 1]))


def _sizes() -> Iterator[Call]:
    for name, shape in product(("Shape", "Size"), (_IMAGE, (3, 5), (5,), (2, 3, 5))):
        yield op(name, data(*shape))
    for start, end in ((0, 1), (1, 2), (-1, 4), (0, -1), (2, 3)):
        yield op("Shape", data(*_IMAGE), start=start, end=end)
    for start in (0, 2, -2):
        yield op("Shape", data(*_IMAGE), start=start)
    yield op("Shape", data(*_IMAGE), start=0, end=2)
    for dtype in ("float32", "int64", "bool", "int32", "float16", "float64", "uint8", "int8"):
        one = numpy_helper.from_array(np.ones(1, dtype))
        yield op("ConstantOfShape", constant([2, 3, 5]), value=one)
        yield op("ConstantOfShape", given([4]), value=one)
        for shape in ((2, 3, 5), (4,), ()):
            yield op("Constant", value=numpy_helper.from_array(data(*shape).astype(dtype).value))
    yield op("ConstantOfShape", given([2, 3]))
    yield op("ConstantOfShape", constant([0]))
    for dtype in ("float32", "int64", "bool"):
        one = numpy_helper.from_array(np.ones(1, dtype))
        yield op("ConstantOfShape", constant([], "int64"), value=one)
    for name, value in (("int", 3), ("ints", [3, -1]), ("float", 0.5), ("floats", [0.5, 2.0])):
        yield op("Constant", **{f"value_{name}": value})  # type: ignore[arg-type]
    yield op("Range", constant(0), given(5), constant(1))
    yield op("Range", given(9), given(2), constant(-2))
    yield op("Range", constant(0.5), given(3.2), constant(0.5))


def _pads() -> Iterator[Call]:
    for mode in ("constant", "reflect", "edge", "wrap"):
        yield op("Pad", data(*_IMAGE), pads=[0, 0, 1, 2, 0, 0, 2, 1], mode=mode)
        yield op("Pad", data(2, 3, 5), pads=[0, 0, 2, 0, 0, 2], mode=mode)
        yield op("Pad", data(3, 5), pads=[0, 2, 0, 2], mode=mode)
    yield op("Pad", data(*_IMAGE), pads=[0, 0, 1, 1, 0, 0, 1, 1], constant_value=1.5)
    yield op("Pad", data(*_IMAGE), pads=[0, 1, 1, 0, 0, 2, 0, 0], constant_value=0.0)
    yield op("Pad", data(*_IMAGE), pads=[0, 0, -1, 1, 0, 0, 1, -2])
    yield op("Pad", data(2, 3, 2, 3, 2), pads=[0, 0, 1, 1, 1, 0, 0, 1, 1, 1])
    yield op("Pad", data(5), pads=[1, 2])
    yield op("Pad", data(5), pads=[-1, 2], constant_value=1.5)
