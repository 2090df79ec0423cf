"""Seeds for arithmetic, activations, casts and reductions."""

from collections.abc import Iterator
from itertools import product

from onnx import TensorProto

from opledger.sweep.onnx.calls import (
    Call,
    CaseTensor,
    between,
    constant,
    data,
    given,
    integers,
    op,
    weight,
)

_IMAGE = (2, 3, 4, 5)
_RANKS = (_IMAGE, (), (5,), (3, 5), (2, 3, 5), (2, 3, 2, 3, 2))
_ANY_NUMBER = (
    "Abs", "Ceil", "Cos", "Erf", "Exp", "Floor", "Gelu", "HardSigmoid", "HardSwish", "Identity",
    "IsNaN", "LeakyRelu", "Neg", "Relu", "Sigmoid", "Sin", "Softplus", "Tanh",
)  # fmt: skip
_RARER = (
    "Asinh", "Atan", "Celu", "Cosh", "Dropout", "Elu", "IsInf", "Mish", "Round", "Selu", "Shrink",
    "Sign", "Sinh", "Softsign", "Swish", "ThresholdedRelu",
)  # fmt: skip
_DOMAINS = {
    "Acos": (-0.9, 0.9), "Acosh": (1.1, 4), "Asin": (-0.9, 0.9), "Atanh": (-0.9, 0.9),
    "Log": (0.1, 4), "Reciprocal": (0.2, 4), "Sqrt": (0.1, 4), "Tan": (-1, 1),
}  # fmt: skip
_PAIRS = (
    (_IMAGE, _IMAGE), (_IMAGE, (1, 3, 1, 1)), ((2, 3, 5), (5,)), ((2, 3, 5), ()), ((5,), (5,)),
    ((2, 1, 4, 1), (1, 3, 1, 5)), ((), (3, 5)), ((2, 3, 5), (2, 3, 1)), ((3, 5), (3, 5)),
)  # fmt: skip
_MORE_PAIRS = (
    ((2, 3, 1, 1), _IMAGE), (_IMAGE, (2, 1, 4, 5)), ((2, 3, 5), (2, 3, 5)), ((), ()),
    ((2, 3, 2, 3, 2), (3, 1, 2)), ((3, 5), (5,)), ((2, 0, 5), (5,)), ((2, 3, 5), (3, 5)),
    (_IMAGE, (1, 1, 1, 5)), ((2, 3, 5), (1, 1, 5)),
)  # fmt: skip
_WEIGHTS = (
    (_IMAGE, (3, 1, 1)),
    (_IMAGE, ()),
    ((2, 3, 5), (5,)),
    ((2, 3, 5), (1, 3, 5)),
    ((3, 5), (1,)),
)
_REDUCTIONS = ("L1", "L2", "LogSum", "LogSumExp", "Max", "Mean", "Min", "Prod", "Sum", "SumSquare")
_CASTS = ("float32", "float16", "float64", "int64", "int32", "int8", "uint8", "bool")
_CODES = (1, 10, 11, 7, 6, 3, 2, 9)


def seeds() -> Iterator[Call]:
    yield from _unary()
    yield from _binary()
    yield from _casts()
    yield from _reductions()


def _unary() -> Iterator[Call]:
    for names, shapes in ((_ANY_NUMBER, _RANKS), (_RARER, (_IMAGE, (5,), (2, 3, 5)))):
        for name, shape in product(names, shapes):
            yield op(name, between(-4, 4, *shape))
    for (name, bounds), shape in product(_DOMAINS.items(), _RANKS[:5]):
        yield op(name, between(*bounds, *shape))
    yield op("Gelu", between(-4, 4, *_IMAGE), approximate="tanh")
    yield op("Round", given([[-2.5, -1.5, -0.5], [0.5, 1.5, 2.5]]))
    for name in ("Sigmoid", "Softplus", "Tanh", "Mish", "Gelu", "Erf"):
        yield op(name, between(-100, 100, *_IMAGE))
    yield op("Dropout", data(*_IMAGE), ratio=0.2)
    for shape in _RANKS:
        yield op("Not", data(*shape).astype(bool))
        yield op("Clip", data(*shape), min=-0.5, max=1.0)
    yield op("Clip", data(*_IMAGE), min=0.0)
    yield op("Clip", data(*_IMAGE), max=0.5)
    yield op("Neg", given([3, -4]))


def _binary() -> Iterator[Call]:
    arithmetic = ("Add", "Sub", "Mul", "Div")
    comparisons = ("Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual")
    for name in (*arithmetic, *comparisons, "Max", "Min", "Sum", "Mean", "Pow", "And", "Or", "Xor"):
        for left, right in _PAIRS + (_MORE_PAIRS if name in arithmetic else ()):
            yield op(name, *_operands(name, left, right))
        for left, right in _WEIGHTS if name in arithmetic else _WEIGHTS[1:3]:
            first, second = _operands(name, left, right)
            yield op(name, first, constant(second))
            first, second = _operands(name, right, left)
            yield op(name, constant(first), second)
        if name not in ("And", "Or", "Xor"):
            yield op(name, given(7), constant(2))
            yield op(name, given([7, -7, 2]), constant([2, 2, 2]))
            yield op(name, integers(1, 5, 2, 1, 3, 1), integers(1, 4, 1, 1, 1, 4))
    for name, shape in product(("Max", "Min"), ((1, 1, 4, 5), (4, 5))):
        yield op(name, data(*_IMAGE), weight(*shape))
    for name, count in product(("Max", "Min", "Sum", "Mean"), (1, 3)):
        yield op(name, *(data(*_IMAGE, salt=index) for index in range(count)))
    for shape, exponent in product((_IMAGE, (2, 3, 5)), (2.0, 3.0, 0.5, -0.5, 1.0, 2)):
        base = data(*shape) if exponent >= 1 else between(0.2, 3, *shape)
        yield op("Pow", base, constant(exponent))
    for name in (*arithmetic, "Pow", "Max", "Min"):
        yield op(name, given(7.0), constant(0.5))
    yield op("Div", constant([1.0]), constant([2.0]))
    yield op("Div", constant([7, 9]), constant([2, 2]))
    yield op("Mod", integers(-9, 9, *_IMAGE), constant(4))
    yield op("Mod", given([7, -7, 2]), given([2, 2, -3]))
    yield op("Mod", data(2, 3, 5), between(0.5, 1, 5), fmod=1)
    yield op("Mod", integers(0, 9, 2, 5), constant([4]))
    for slope in ((3, 1, 1), (1,), (1, 3, 1, 1), (5,), _IMAGE):
        yield op("PRelu", data(*_IMAGE), weight(*slope))
    yield op("PRelu", data(3, 5), weight(5))
    yield op("PRelu", data(2, 3, 3), weight(3))
    yield op("PRelu", data(2, 3, 5), weight(3, 1))
    for left, right in _PAIRS:
        yield op("Where", data(*left, salt=2).astype(bool), data(*left), data(*right, salt=1))
    mask = data(2, 1, 4, 5).astype(bool)
    yield op("Where", mask, constant(0.0), constant(-100.0))
    yield op("Where", mask, constant(-100.0), data(*_IMAGE))
    yield op("Where", constant(mask), data(*_IMAGE), constant(-100.0))
    yield op("Where", given([True, False]), constant([1, 1]), given([-1, 4]))


def _operands(
    name: str, left: tuple[int, ...], right: tuple[int, ...]
) -> tuple[CaseTensor, CaseTensor]:
    first, second = data(*left), data(*right, salt=1)
    if name in ("And", "Or", "Xor"):
        return first.astype(bool), second.astype(bool)
    if name == "Equal":
        return first.astype("int64"), second.astype("int64")
    if name == "Pow":
        return between(0.2, 2, *left), between(0.5, 1.5, *right, salt=1)
    if name == "Div":
        return first, between(0.5, 2, *right, salt=1)
    if name.endswith("OrEqual"):
        return first.holding(first.value.round()), second.holding(second.value.round())
    return first, second


def _casts() -> Iterator[Call]:
    for source, target in product(_CASTS, _CODES):
        numbers = between(0.1 if target == TensorProto.UINT8 else -9, 9, 2, 3, 5)
        yield op("Cast", numbers if source == "float32" else _cast(numbers, source), to=target)
    for shape, target in product(_RANKS[:4], (TensorProto.FLOAT, TensorProto.INT64)):
        yield op("Cast", integers(-9, 9, *shape), to=target)
    for target in (TensorProto.INT16, TensorProto.UINT16, TensorProto.UINT32, TensorProto.UINT64):
        yield op("Cast", integers(0, 9, 2, 3), to=target)
    for source, like in product(("float32", "int64"), ("float32", "float16", "int64")):
        yield op("CastLike", _cast(data(2, 3), source), data(4).astype(like))
    yield op("CastLike", constant(2.0), data(2, 3))


def _cast(tensor: CaseTensor, dtype: str) -> CaseTensor:
    return tensor if dtype == "float32" else tensor.astype(dtype)


def _reductions() -> Iterator[Call]:
    for name in _REDUCTIONS:
        is_usual = name in ("Max", "Mean", "Sum", "L2")
        forms = [(_IMAGE, [1]), (_IMAGE, [2, 3]), ((2, 3, 5), [-1]), ((3, 5), [0])]
        if is_usual:
            forms += [(_IMAGE, [-1, -2]), ((2, 3, 5), [1]), ((5,), [0]), ((2, 3, 2, 3, 2), [-1])]
        for (shape, axes), keep in product(forms, (1, 0)):
            values = between(0.5, 1.5, *shape) if name in ("LogSum", "Prod") else data(*shape)
            yield op(f"Reduce{name}", values, axes=axes, keepdims=keep)
        values = between(0.5, 1.5, 2, 3, 5)
        yield op(f"Reduce{name}", values, axes=[2])
        yield op(f"Reduce{name}", values, keepdims=0)
        yield op(f"Reduce{name}", values)
        yield op(f"Reduce{name}", values, axes=[-1], keepdims=1, noop_with_empty_axes=0)
        yield op(f"Reduce{name}", given([2, 3, 4]), keepdims=0)
    for name, keep in product(("ArgMax", "ArgMin"), (0, 1)):
        for shape, axis in ((_IMAGE, 1), ((2, 3, 5), -1), ((3, 5), 1), ((5,), 0)):
            yield op(name, data(*shape), axis=axis, keepdims=keep)
        yield op(name, given([[1.0, 2, 2, 1], [3, 3, 0, 0]]), axis=1, select_last_index=keep)
    for name in ("Softmax", "LogSoftmax", "Hardmax"):
        for shape, axis in (((3, 5), 1), (_IMAGE, -1), (_IMAGE, 1), (_IMAGE, 3), ((2, 3, 5), -1)):
            yield op(name, data(*shape), axis=axis)
        for shape, axis in (((2, 3, 5), 1), ((2, 3, 5), 2), (_IMAGE, 2), ((5,), 0), ((3, 5), -1)):
            yield op(name, data(*shape), axis=axis)
        yield op(name, data(2, 3, 5))
    for shape, axis in (((3, 5), 1), ((2, 3, 5), -1), ((5,), 0), (_IMAGE, 2)):
        yield op("CumSum", data(*shape), constant(axis))
        yield op("TopK", data(*shape), K=[2], axis=axis, outputs=2)
    yield op("CumSum", integers(0, 2, 2, 5), constant(1, "int32"))
    yield op("TopK", data(2, 40), K=[9], axis=-1, largest=1, sorted=1, outputs=2)
