"""A case: an expression in Paddle's Python functions, and the tensors that it names."""

import ast
import hashlib
import itertools
import re
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from opledger.sweep.paddle.tensors import DATA, DECLARED, TENSORS, Array

Plain = tuple[str, tuple[int, ...], bytes]
"""An array as its element type, shape and bytes, which every version of NumPy can read."""
Feed = Mapping[str, Plain]

FEEDS = ("given", "signed", "ties", "non-finite")
"""The sets of inputs on which each model is run."""
_LISTINGS = Path(__file__).with_name("listings")


def to_plain(values: Array) -> Plain:
    return str(values.dtype), values.shape, values.tobytes()


def from_plain(plain: Plain) -> Array:
    return np.frombuffer(plain[2], plain[0]).reshape(plain[1])


def digest(*parts: bytes) -> str:
    return hashlib.sha256(b"\0".join(parts)).hexdigest()[:20]


class Input(NamedTuple):
    values: Array
    is_data: bool
    """Any numbers will do. Indices and coordinates must stay as they are."""
    declared: tuple[int, ...] | None = None
    """The shape in the model, if some sizes are left open."""
    stored: bool = False
    """It is a weight, and not fed."""
    cast: str | None = None
    """A type that cannot be fed, to which the model casts it first."""

    def __str__(self) -> str:
        shape = "".join(
            str(list(each)) for each in (self.values.shape, self.declared or ()) if each
        )
        return f"{'stored ' * self.stored}{self.cast or self.values.dtype}{shape or '[]'}"


@dataclass(frozen=True, eq=False)
class PaddleCase:
    expression: str
    inputs: Mapping[str, Input]
    nested: bool = False
    """Evaluate it inside a branch."""
    further: int | None = None
    """Also fetch this one of the results that its operators produce and it leaves unused."""
    weighted: bool = False
    """Add a weight, for readers that insist on a weights file."""
    seed: int = 0
    """Of the inputs other than the given ones."""
    choices: Mapping[str, list[str]] = field(default_factory=dict)
    """By keyword, texts that may be valid for it."""

    @classmethod
    def written(
        cls, expression: str, *, nested: bool = False, weighted: bool = False
    ) -> "PaddleCase":
        """A case over the inputs in tensors.py."""
        nodes = ast.walk(ast.parse(expression, mode="eval"))
        names = [node.id for node in nodes if isinstance(node, ast.Name)] + ["flag"] * nested
        inputs = {
            name: Input(TENSORS[name], name in DATA, DECLARED.get(name))
            for name in names
            if name in TENSORS
        }
        return cls(expression, inputs, nested, weighted=weighted)

    @cached_property
    def key(self) -> str:
        values = (each.values.tobytes() for each in self.inputs.values())
        return digest(f"{self} {self.weighted} {self.seed}".encode(), *values)

    @property
    def is_network(self) -> bool:
        return self.expression.startswith("net(") or "(M." in self.expression

    def job(self) -> dict[str, Any]:
        """For scripts/save.py."""
        inputs = {
            name: {
                "values": to_plain(each.values),
                "declared": list(each.declared or each.values.shape),
                "stored": each.stored,
                "cast": each.cast,
            }
            for name, each in self.inputs.items()
        }
        options = {"nested": self.nested, "further": self.further, "weighted": self.weighted}
        seconds = 60 if self.is_network else 2
        return {"expression": self.expression, "inputs": inputs, **options, "seconds": seconds}

    @cached_property
    def feeds(self) -> Mapping[str, Feed]:
        """Those of FEEDS that differ from the given inputs."""
        fed = {name: each for name, each in self.inputs.items() if not each.stored}
        given = {name: to_plain(each.values) for name, each in fed.items()}
        feeds = {"given": given}
        for kind in FEEDS[1:]:
            feed = dict(given)
            for name, each in fed.items():
                if each.is_data:
                    seed = [self.seed, zlib.crc32(name.encode())]
                    feed[name] = to_plain(_other_values(each, kind, np.random.default_rng(seed)))
            if feed != given:
                feeds[kind] = feed
        return feeds

    def __str__(self) -> str:
        inputs = ", ".join(f"{name} {each}" for name, each in self.inputs.items())
        further = "" if self.further is None else f", with unused result {self.further}"
        return f"{self.expression} of {inputs or 'nothing'}{' in a branch' * self.nested}{further}"


def _other_values(original: Input, kind: str, random: np.random.Generator) -> Array:
    shape, dtype = original.values.shape, original.values.dtype
    is_float = dtype.kind == "f"
    if kind == "non-finite":
        values = original.values.copy()
        if is_float and original.cast != "int16":
            places = random.permutation(values.size)[: max(1, min(12, values.size // 6))]
            values.reshape(-1)[places] = np.resize([np.nan, np.inf, -np.inf], len(places))
        return values
    if not is_float:
        drawn = random.integers(1, 9 if kind == "signed" else 3, shape)
        signs = random.choice([-1, 1], shape)
        return np.asarray(signs > 0 if dtype.kind == "b" else drawn * signs).astype(dtype)
    numbers = random.normal(0, 2, shape) if kind == "signed" else random.integers(-5, 6, shape) / 2
    # Sixteenths survive the cast, whose rounding is a case of its own.
    return np.asarray(np.round(numbers * 16) / 16 if original.cast else numbers, dtype)


def expand(line: str) -> list[str]:
    """Every choice among the {a|b} groups of a line."""
    parts = [part.split("|") for part in re.split(r"[{}]", line)]
    return ["".join(choice) for choice in itertools.product(*parts)]


def expressions(listing: str) -> list[str]:
    """Those of listings/`listing`.txt."""
    lines = (_LISTINGS / f"{listing}.txt").read_text(encoding="utf-8").splitlines()
    kept = [line for line in lines if line and not line.startswith("#")]
    return list(dict.fromkeys(case for line in kept for case in expand(line)))
