"""A request to run a model before and after its migration."""

from dataclasses import dataclass, field
from pathlib import Path

from opledger.analysis.comparing import Tolerance


@dataclass(frozen=True)
class Verification:
    pythons: tuple[str, str] | None = None
    """The interpreters for the original and the result. None means this interpreter."""
    inputs: Path | None = None
    """A .npy or .npz file. None means seeded random inputs."""
    tolerance: Tolerance = field(default_factory=Tolerance)

    @property
    def inputs_name(self) -> str:
        """What the receipt calls the inputs."""
        return self.inputs.name if self.inputs else "seeded"
