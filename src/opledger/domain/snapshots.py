"""A whole state of a registry, in memory: what importers produce and comparisons consume."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from opledger.domain.base import Provenance
from opledger.domain.changes import Checkpoint
from opledger.domain.coverage import Coverage
from opledger.domain.passes import PassCapability
from opledger.domain.signatures import Signature

Evidence = Literal["runtime", "source", "declared"]


@dataclass(frozen=True)
class Snapshot:
    """The whole content of one release, as `Ledger.import_release` takes it."""

    histories: Mapping[str, Sequence[Checkpoint]] = field(default_factory=dict)
    """By operator. An empty history is an operator that is registered, at version 0."""
    signatures: Mapping[str, Mapping[str, Signature]] = field(default_factory=dict)
    """By dialect, then operator. Checkpoints use the names of the first dialect."""
    passes: Mapping[str, PassCapability] = field(default_factory=dict)
    evidence: Evidence = "declared"
    facts: Mapping[str, Any] = field(default_factory=dict)
    """Plain JSON about the release as a whole, such as its `TargetProfile`."""
    provenance: Provenance | None = field(default=None, compare=False)
    coverage: Mapping[str, Mapping[str, Coverage]] = field(default_factory=dict)
    """By dialect, then operator: what was run on this release, and how it came out."""

    def version_map(self) -> dict[str, int]:
        """The version of each operator that has a checkpoint."""
        return {op: len(history) for op, history in sorted(self.histories.items()) if history}

    def operators(self) -> set[str]:
        """Every operator with a history, a signature or coverage."""
        return set(self.histories).union(*self.signatures.values(), *self.coverage.values())


@dataclass(frozen=True)
class Release:
    """A named state of a registry. `seq` is its event, in the catalogue or the user's ledger."""

    registry: str
    name: str
    evidence: Evidence
    seq: int = field(compare=False)
    in_catalog: bool = field(compare=False)

    @property
    def ref(self) -> str:
        """As in `paddle@3.0.0`."""
        return f"{self.registry}@{self.name}"


@dataclass(frozen=True)
class Imported:
    """`appended` is 0 when the ledger already held exactly this release."""

    ref: str
    appended: int
    warnings: tuple[str, ...]
