"""What a framework supplies, so that its models can be checked and migrated."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO, Literal

from opledger.analysis.findings import Finding
from opledger.analysis.pipeline import Context
from opledger.analysis.program import Program
from opledger.domain.receipts import Rewrite

Job = Literal["verdict", "check", "migrate"]
"""`migrate` returns the edited model. `check` tries the edits and discards them. `verdict` is a
quicker `check`, which may leave out warnings and promise fixes that it has not tried."""

FileConversion = Callable[[BinaryIO], Iterable[bytes]]
"""Reads a file, and yields the pieces of the one that takes its place."""


@dataclass
class Conversion:
    """A model's nodes, put through the converter."""

    result: Program
    """For `migrate`, the model for the target. The original if it needs nothing or is blocked."""
    findings: list[Finding] = field(default_factory=list)
    """For `migrate`, the blockers and warnings. Otherwise, what is wrong with the original."""
    rewrites: list[Rewrite] = field(default_factory=list)
    unknowns: list[Finding] = field(default_factory=list)
    """What `allow_unknown` let pass."""


@dataclass(frozen=True)
class Streamed:
    """Content that is too large to hold, made piece by piece."""

    size: int
    chunks: Callable[[], Iterator[bytes]]


@dataclass(frozen=True)
class OutputFiles:
    """The files of a migrated model. Names are relative to its folder, with forward slashes."""

    is_folder: bool
    """Whether the output path names that folder, or else the program within it."""
    name: str
    content: bytes | Path | Streamed
    """The program: new bytes, or a file to copy."""
    side_files: Mapping[str, Path] = field(default_factory=dict)
    """Copied byte for byte, except those in `conversions`."""
    conversions: Mapping[str, FileConversion] = field(default_factory=dict)


class Framework(ABC):
    """`opledger.models` lists one of these for each framework, so each must be cheap to import."""

    registry: str
    suffixes: tuple[str, ...]
    """What turns a path prefix into a program's name."""
    default_settings: str | None = None
    """The registry of its releases as they come, if its own are measured with other settings."""
    formats_written: tuple[str, ...] = ()
    """What `Context.to_format` may be."""
    releases_run_models: bool = True
    """Whether its releases are programs. An opset is not, so it is no answer for a runtime."""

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

    def may_be_newer(self, context: Context) -> bool:
        """Whether `saved_by` is a guess that a release newer than the ledger's would also fit."""
        return False

    @abstractmethod
    def convert(self, context: Context, job: Job) -> Conversion:
        """Take `context.program` to a target that has data. The program itself is not edited.

        One finding a node will do: the caller groups them and traces them to the outputs.
        """

    @abstractmethod
    def output_files(self, context: Context, output: Path) -> OutputFiles:
        """How `context.transformed` is written to `output`."""

    def may_migrate(self, context: Context) -> bool:
        """False if a migration is sure to be refused. It is quicker than trying one."""
        return True

    def may_repair_again(self, context: Context) -> bool:
        """Whether the result of a migration may be migrated once more, for the same target."""
        return False

    def other_formats(self, context: Context) -> Sequence[str]:
        """Those of `formats_written` that a migration would not choose by itself."""
        return ()

    def check_weights(self, context: Context) -> Sequence[Finding]:
        """What is wrong with the weights of `context.program`, whatever the target."""
        return ()

    def describe(self, context: Context) -> Mapping[str, Any]:
        """Further facts for `inspect`, as plain JSON. The context has no target."""
        return {}
