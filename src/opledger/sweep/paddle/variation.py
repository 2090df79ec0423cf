"""Makes new cases from a case, by changing its types, its shapes or one of its arguments."""

import ast
import random
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from opledger.sweep.paddle.cases import Input, PaddleCase
from opledger.sweep.paddle.tensors import Array

Variation = Callable[[PaddleCase], PaddleCase]

DTYPES = (
    "float64", "float16", "bfloat16", "int32", "int64", "bool", "uint8", "int8", "complex64",
)  # fmt: skip
_CAST_FROM = {"bfloat16": "float32", "complex64": "float32"}
_LONGEST_INPUT = 4000
_NOT_ARGUMENTS = ("w", "lod")
_IN_PLACE_OF_NONE: dict[str, tuple[Any, ...]] = {
    "axis": (0, -1, [0, -1]),
    "dim": (0, -1),
    "dtype": ("float64", "int32", "int64"),
    "padding_idx": (0,),
    "stride": (1,),
    "min": (0.25,),
    "max": (0.75,),
}
_WORDS: dict[str, dict[str, str] | Sequence[str]] = {
    "data_format": {"NCHW": "NHWC", "NCDHW": "NDHWC", "NCL": "NLC", "NCW": "NWC"},
    "dtype": ("float32", "float64", "float16", "int32", "int64", "bool"),
}


def _with_data(case: PaddleCase, change: Callable[[Input], Input]) -> PaddleCase:
    inputs = {name: change(each) if each.is_data else each for name, each in case.inputs.items()}
    return replace(case, inputs=inputs)


def retyped(dtype: str, case: PaddleCase) -> PaddleCase:
    def change(each: Input) -> Input:
        if dtype in _CAST_FROM:
            sixteenths = np.round(each.values.astype("float64").clip(-15, 15) * 16) / 16
            return each._replace(values=np.asarray(sixteenths, _CAST_FROM[dtype]), cast=dtype)
        values = each.values
        if values.dtype.kind == "f" and np.dtype(dtype).kind != "f":
            values = np.asarray(np.ceil(np.nan_to_num(values).clip(-33, 33) * 3), "int64")
        with np.errstate(all="ignore"):
            return each._replace(values=values.astype(dtype), cast=None)

    return _with_data(case, change)


def reshaped(
    shape_of: Callable[[tuple[int, ...]], tuple[int, ...]], case: PaddleCase
) -> PaddleCase:
    def change(each: Input) -> Input:
        shape = shape_of(each.values.shape)
        if np.prod(shape) > _LONGEST_INPUT:
            return each
        return each._replace(values=_resized(each.values, shape), declared=None)

    return _with_data(case, change)


def _resized(values: Array, shape: tuple[int, ...]) -> Array:
    return np.resize(values, shape or 1).astype(values.dtype).reshape(shape)


def _of_rank(rank: int, shape: tuple[int, ...]) -> tuple[int, ...]:
    return (2, 1, 3, 2, 2, 2, *shape)[-rank:] if rank else ()


def with_open_sizes(leading: int, case: PaddleCase) -> PaddleCase:
    """Leave the size of the `leading` axes open."""

    def change(each: Input) -> Input:
        shape = each.values.shape
        return each._replace(declared=(-1,) * len(shape[:leading]) + shape[leading:])

    return _with_data(case, change)


def with_weights(case: PaddleCase) -> PaddleCase:
    """Store every input but the first."""
    inputs = {
        name: each._replace(stored=index > 0 and each.values.size > 0, declared=None)
        for index, (name, each) in enumerate(case.inputs.items())
    }
    return replace(case, inputs=inputs)


def broadcast(
    position: int, shape_of: Callable[[tuple[int, ...]], Any], case: PaddleCase
) -> PaddleCase:
    """Shrink one of several data tensors."""
    names = [name for name, each in case.inputs.items() if each.is_data]
    if len(names) < 2:
        return case
    each = case.inputs[names[position]]
    shrunk = each._replace(values=_resized(each.values, shape_of(each.values.shape)), declared=None)
    return replace(case, inputs={**case.inputs, names[position]: shrunk})


def with_narrow_indices(case: PaddleCase) -> PaddleCase:
    """Swap int32 and int64 in the inputs that are not data."""
    other = {"int32": "int64", "int64": "int32"}
    inputs = {
        name: each._replace(values=each.values.astype(other[str(each.values.dtype)]))
        for name, each in case.inputs.items()
        if not each.is_data and str(each.values.dtype) in other
    }
    return replace(case, inputs={**case.inputs, **inputs})


TYPES: Sequence[Variation] = [*(partial(retyped, dtype) for dtype in DTYPES), with_narrow_indices]
EMPTIES: Sequence[Variation] = [
    partial(reshaped, lambda shape: (0, *shape[1:])),
    partial(reshaped, lambda shape: (*shape[:-1], 0)),
]
SHAPES: Sequence[Variation] = [
    *(partial(reshaped, partial(_of_rank, rank)) for rank in (0, 1, 4, 5)),
    partial(reshaped, lambda shape: (*shape[:-1], 37 * shape[-1]) if shape else (37,)),
    partial(with_open_sizes, 9),
    with_weights,
    partial(broadcast, 0, lambda shape: shape[-1:]),
    partial(broadcast, 1, lambda shape: (*shape[:-1], 1)),
    partial(broadcast, 1, lambda shape: ()),
]
_RARER_SHAPES: Sequence[Variation] = [
    *(partial(reshaped, partial(_of_rank, rank)) for rank in (2, 3, 6)),
    partial(reshaped, lambda shape: (1, *shape[1:])),
    partial(reshaped, lambda shape: (3, *shape[1:])),
    partial(with_open_sizes, 1),
]


def of_arguments(case: PaddleCase) -> list[Variation]:
    """For each constant argument in the expression, some other values."""
    tree = ast.parse(case.expression, mode="eval")
    return [
        partial(_with_argument, index, other)
        for index, (keyword, _, _, value) in enumerate(_arguments(tree))
        for other in _others(value, keyword, case.choices.get(keyword, ()))
        if repr(other) != repr(value)
    ]


def _arguments(tree: ast.AST) -> Iterator[tuple[str, Any, int | str, Any]]:
    """The keyword or "", where the argument is held, and its value."""
    for call in ast.walk(tree):
        if not isinstance(call, ast.Call) or getattr(call.func, "id", "") in _NOT_ARGUMENTS:
            continue
        positional = [] if getattr(call.func, "id", "") == "op" else list(enumerate(call.args))
        places: list[tuple[str, Any, Any, ast.expr]] = [("", call.args, *p) for p in positional]
        places += [(each.arg or "", vars(each), "value", each.value) for each in call.keywords]
        for keyword, holder, key, node in places:
            try:
                value = ast.literal_eval(node)
            except ValueError:
                continue
            yield keyword, holder, key, value


def _with_argument(index: int, value: Any, case: PaddleCase) -> PaddleCase:
    tree = ast.parse(case.expression, mode="eval")
    for position, (_, holder, key, _) in enumerate(list(_arguments(tree))):
        if position == index:
            holder[key] = ast.parse(repr(value), mode="eval").body
    return replace(case, expression=ast.unparse(tree))


def _others(value: Any, keyword: str, choices: Sequence[str]) -> Sequence[Any]:
    if isinstance(value, bool):
        return [not value]
    if isinstance(value, int):
        return list(dict.fromkeys([0, -1, 1, value + 1]))
    if isinstance(value, float):
        return [0.0, -abs(value) or -0.5, value * 0.3 or 0.3, value * 2.5 + 1]
    if isinstance(value, list | tuple) and value and all(type(item) is int for item in value):
        return [type(value)([*value[:-1], last]) for last in (-1, value[-1] + 1)]
    if value is None:
        return _IN_PLACE_OF_NONE.get(keyword, ())
    if isinstance(value, str):
        known = _WORDS.get(keyword, choices[:6])
        return [known.get(value, value)] if isinstance(known, dict) else known
    return ()


def at_random(case: PaddleCase, seed: int) -> PaddleCase:
    """With up to four changes, and with other numbers in its further sets of inputs."""
    generator = random.Random(f"{seed} {case.key}")
    arguments, varied = of_arguments(case), replace(case, seed=seed)
    shapes = [*SHAPES, *_RARER_SHAPES]
    # Most models hold floats and plain integers, so the rare types get fewer turns.
    types: list[Variation] = [
        *TYPES,
        *(partial(retyped, dtype) for dtype in ("float64", "int32", "int64")),
    ]
    for options, chance in ((arguments, 0.7), (arguments, 0.3), (shapes, 0.6), (types, 0.25)):
        if options and generator.random() < chance:
            varied = generator.choice(options)(varied)
    return varied
