"""The inputs that a written-out case may name."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def _normal(seed: int, *shape: int) -> Array:
    return (np.random.RandomState(seed).randn(*shape) * 2).astype("float32")


def _edges(dtype: type[np.floating[Any]]) -> Array:
    """Ties, common thresholds and extremes, each with both neighbouring floats and both signs."""
    points = [0, 1e-20, 1e-9, 0.05, 0.125, 0.25, 0.3, 0.5, 0.75, 1, 1.25, 1.5, 2, 2.5, 3, 3.5, 4]
    points += [4.5, 6, 15, 20, 24, 25, 45, 100, 250, 2**22 + 0.5, 2**23 + 1, 2**24, 1e10]
    exact = np.array(points, dtype)
    up, down = (np.nextafter(exact, dtype(limit)) for limit in (np.inf, -np.inf))
    up[0] = down[0] = np.finfo("float32").tiny  # Paddle flushes subnormal numbers to zero
    both = np.concatenate([exact, up, down])
    return np.concatenate([both, -both])


def _integers(seed: int, low: int, high: int, *shape: int) -> Array:
    return np.random.RandomState(seed).randint(low, high, shape).astype("int64")


def _divisors(dtype: str) -> Array:
    return np.resize(np.array([3, -3, 2, -2, 1, -1, 7], dtype), 42).reshape(6, 7)


_square = _normal(9, 4, 4)
_boxes = np.array([[0, 0, 4, 4], [1, 0.5, 5, 3.2], [2.2, 2, 2.6, 5.5], [0, 0, 4, 4.2]], "float32")

# Inputs that further runs replace by other numbers.
DATA: dict[str, Array] = {
    "x": _normal(0, 2, 4, 6, 6),
    "y": _normal(1, 2, 4, 6, 6),
    "xd": _normal(0, 2, 4, 6, 6).astype("float64"),
    "dyn": _normal(0, 2, 4, 7, 9),
    "odd": _normal(2, 1, 4, 7, 5),
    "vol": _normal(3, 1, 2, 5, 5, 5),
    "seq": _normal(4, 2, 4, 7),
    "m": _normal(5, 4, 6),
    "v": _normal(6, 6),
    "ties": np.round(_normal(7, 4, 6) / 2),
    "e": _edges(np.float32),
    "ed": _edges(np.float64),
    "er": np.roll(_edges(np.float32), 31),
    "near": np.roll(_edges(np.float32).reshape(2, 3, -1), 1, 2)[:, ::-1].ravel().copy(),
    "tiny": _edges(np.float32) + np.float32(1e-9),
    "tinyd": _edges(np.float64) + 1e-9,
    "pos": np.abs(_normal(8, 4, 6)) + np.float32(0.1),
    "prob": (_integers(8, 0, 11, 4, 6) / 10).astype("float32"),
    "f": (np.arange(-21, 21) / 2).astype("float32").reshape(6, 7),
    "g": _divisors("float32"),
    "s": np.array(-2.5, "float32"),
    "one": np.array([1.5], "float32"),
    "img": _normal(10, 1, 3, 32, 32),
    "img64": _normal(11, 1, 3, 64, 64),
    "photo": _normal(15, 2, 3, 32, 32),
    "strip": _normal(16, 2, 3, 32, 24),
    "six": _normal(41, 2, 2, 2, 3, 2, 6),
    "steps": _normal(17, 2, 4, 7),
    "wide": _normal(18, 2, 16, 4, 4),
    "rows": _normal(19, 5, 12),
}

# Indices, coordinates and the like, on which a NaN would only make Paddle read stray memory.
FIXED: dict[str, Array] = {
    "i": np.arange(-21, 21, dtype="int32").reshape(6, 7),
    "j": _divisors("int32"),
    "il": np.arange(-21, 21, dtype="int64").reshape(6, 7),
    "jl": _divisors("int64"),
    "big": np.arange(-21, 21, dtype="int64").reshape(6, 7) * (2**55 + 12345) + 1,
    "bigi": np.arange(-21, 21, dtype="int32").reshape(6, 7) * (2**26 + 123) + 1,
    "nat": _integers(1, 0, 4, 6, 7),
    "idx": np.array([3, 0, 1, 1], "int64"),
    "neg": np.array([-1, 0, -3, 2], "int64"),
    "col": np.array([[3], [0], [1], [1]], "int64"),
    "pairs": np.array([[0, 1], [3, 5], [0, 1]], "int64"),
    "along": _integers(2, 0, 4, 4, 6),
    "b": _integers(3, 0, 2, 4, 6).astype(bool),
    "c": _integers(4, 0, 2, 4, 6).astype(bool),
    "sq": _square,
    "spd": _square.dot(_square.T) + np.eye(4, dtype="float32"),
    "empty": np.zeros((0, 6), "float32"),
    "grid": (_integers(5, -12, 13, 2, 5, 5, 2) / 10).astype("float32"),
    "theta": _normal(12, 2, 2, 3),
    "boxes": _boxes,
    "counts": np.array([3, 1], "int32"),
    "size": np.array([9, 11], "int32"),
    "sizes": np.array([[64, 48], [32, 32]], "int32"),
    "scores": np.abs(_normal(13, 1, 3, 4)) / 5,
    "head": _normal(14, 2, 14, 3, 3),
    "ids": _integers(6, 0, 4, 2, 5),
    "words": _integers(7, 0, 4, 5, 1),
    "lengths": np.array([3, 2], "int64"),
    "info": np.array([[32, 32, 1]], "float32"),
    "steps8": _integers(8, -127, 128, 4, 6).astype("int8"),
    "flag": np.array([1.0], "float32"),
}
TENSORS = {**DATA, **FIXED}

# The shapes that a model declares for its inputs of unknown size.
DECLARED = {
    "dyn": (-1, 4, -1, -1),
    "photo": (-1, 3, -1, -1),
    "strip": (-1, 3, 32, -1),
    "steps": (-1, -1, 7),
    "ids": (-1, -1),
}
