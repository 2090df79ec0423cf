"""A case as one release saved it."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.formats.pir import Pir
from opledger.frameworks.paddle.formats.programdesc import ProgramDesc
from opledger.sweep.paddle.cases import Feed, PaddleCase, digest

RANDOM_OPERATORS = frozenset((
    "bernoulli", "binomial", "dirichlet", "empty", "empty_like", "exponential", "exponential_",
    "gaussian", "gaussian_inplace", "gaussian_random", "gumbel_softmax", "multinomial", "poisson",
    "randint", "random", "randperm", "sampling_id", "standard_gamma", "truncated_gaussian_random",
    "uniform", "uniform_inplace", "uniform_random", "uniform_random_batch_size_like",
    "uniform_random_inplace", "weighted_sample_neighbors", "graph_sample_neighbors",
))  # fmt: skip
_RANDOM_IN_TRAINING = ("dropout", "dropout_nd", "rrelu")
_IDLE_PARAMETER = (
    b'{"#":"p","A":[0,1,1,"idle"],"DA":[],"O":{"%":99999,"TT":{"#":"0.t_dtensor",'
    b'"D":[{"#":"0.t_f32"},[1],"NCHW",[],0]}},"OA":[1,0,1],"QA":[]},'
)
_IDLE_WEIGHT = bytes(16) + b"\x04\x00\x00\x00\x08\x05\x10\x01" + bytes(4)
"""One float32 zero, after the versions, the sequence levels and the tensor's description."""


class Saver(NamedTuple):
    """A release of Paddle, and the format in which it saves."""

    release: str
    pir: bool = False

    @classmethod
    def named(cls, name: str) -> "Saver":
        """From a name such as 2.6.2 or 3.3.1-pir."""
        return cls(name.removesuffix("-pir"), name.endswith("-pir"))

    def __str__(self) -> str:
        return f"{self.release}{'-pir' * self.pir}"


@dataclass(frozen=True, eq=False)
class SavedModel:
    case: PaddleCase
    saver: Saver
    program: bytes
    weights: bytes
    unused_results: int = 0
    original: "SavedModel | None" = None
    """The model that this is a migration of."""

    @classmethod
    def of(
        cls, case: PaddleCase, saver: Saver, program: bytes, weights: bytes, unused_results: int
    ) -> "SavedModel":
        """PIR gets an idle weight if it has none, since 3.0.0 loads no such program without."""
        if saver.pir and not weights:
            program = program.replace(b'"ops":[', b'"ops":[' + _IDLE_PARAMETER, 1)
            weights = _IDLE_WEIGHT
        return cls(case, saver, program, weights, unused_results)

    @cached_property
    def key(self) -> str:
        return digest(self.program, self.weights, self.case.key.encode(), str(self.saver).encode())

    @property
    def suffix(self) -> str:
        return ".json" if self.program.startswith(b"{") else ".pdmodel"

    def read(self) -> PaddleProgram:
        return (Pir if self.suffix == ".json" else ProgramDesc)(self.program, str(self))

    @property
    def feeds(self) -> Mapping[str, Feed]:
        return self.case.feeds

    @cached_property
    def is_random(self) -> bool:
        """Then only the shapes and types of its results can be compared."""
        return any(
            node.op in RANDOM_OPERATORS
            or (node.op in _RANDOM_IN_TRAINING and node.attrs.get("is_test") == ("bool", False))
            for node in self.read().nodes()
        )

    def write(self, folder: Path) -> Path:
        """Make `folder` a model folder, and return it."""
        folder.mkdir(parents=True, exist_ok=True)
        (folder / f"model{self.suffix}").write_bytes(self.program)
        if self.weights:
            (folder / "model.pdiparams").write_bytes(self.weights)
        return folder

    def read_migration(self, folder: Path) -> "SavedModel":
        """The result of migrating this model to `folder`."""
        files = {
            path.suffix: path.read_bytes()
            for path in folder.glob("model.*")
            if path.stem == "model"
        }
        program = files.get(".pdmodel") or files[".json"]
        weights = files.get(".pdiparams", b"")
        return replace(self, program=program, weights=weights, original=self.original or self)

    def __str__(self) -> str:
        return f"{self.saver}: {self.case}"
