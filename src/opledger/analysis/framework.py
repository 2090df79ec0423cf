"""What a framework supplies, so that the drivers can check and migrate its models."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opledger.analysis.findings import Finding
from opledger.analysis.pipeline import Context
from opledger.analysis.program import Program


@dataclass(frozen=True)
class Layout:
    """The files of a migrated model. Names are relative to its folder, with forward slashes."""

    is_folder: bool
    """Whether the output path names that folder, or else the program within it."""
    name: str
    content: bytes | Path
    """The program: new bytes, or a file to copy."""
    side_files: Mapping[str, Path] = field(default_factory=dict)
    """Copied byte for byte."""


class Framework(ABC):
    """`opledger.models` lists one of these for each framework, so each must be cheap to import."""

    registry: str
    suffixes: tuple[str, ...]
    """What turns a path prefix into a program's name."""

    @abstractmethod
    def recognises(self, head: bytes) -> bool:
        """Whether a file that begins with these 4 KiB is one of its programs."""

    def claims(self, path: Path) -> bool:
        """Whether the name promises a program, so that a bad file is reported and not skipped."""
        return path.suffix.lower() in self.suffixes

    @abstractmethod
    def read(self, path: Path) -> Program:
        """Raises InvalidInput, naming the cause."""

    @abstractmethod
    def saved_by(self, context: Context) -> Sequence[str]:
        """The names of the releases that may have saved `context.program`."""

    @abstractmethod
    def examine(self, context: Context) -> Iterable[Finding]:
        """What would go wrong with `context.program` on a target that has data.

        One finding a node will do: the driver groups them and traces them to the outputs. It
        also reports a target that nobody has measured.
        """

    @abstractmethod
    def transform(self, context: Context) -> Program:
        """A new program for the target, or `context.program` itself if it needs nothing.

        Appends each edit to `context.rewrites` and each blocker to `context.findings`, which
        starts empty. The driver examines the result afresh.
        """

    @abstractmethod
    def layout(self, context: Context, output: Path) -> Layout:
        """How `context.transformed` is written to `output`."""

    def check_weights(self, context: Context) -> Sequence[Finding]:
        """What is wrong with the weights of `context.program`, whatever the target."""
        return ()

    def describe(self, context: Context) -> Mapping[str, Any]:
        """Further facts for `inspect`, as plain JSON. The context has no target."""
        return {}

    def refine(self, context: Context) -> None:  # noqa: B027
        """Make `context.findings` more exact, where that costs more than a verdict is worth."""
