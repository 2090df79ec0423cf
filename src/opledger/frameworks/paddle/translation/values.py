"""What is known of a PIR value while its program is converted."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal

from opledger.analysis.program import Block, Tensor

Kind = Literal["tensor", "weight", "array", "list", "unwritten"]
"""A `list` only groups other values. An `unwritten` value has no variable: it is a parameter
that is not saved with the weights, or a result that the ProgramDesc operator lacks."""


@dataclass(eq=False)
class PirValue:
    """One piece of memory. An in-place operator's result is the same object as its operand."""

    tensor: Tensor
    """The ProgramDesc variable that holds it now."""
    block: Block
    kind: Kind = "tensor"
    constant: tuple[Any, ...] | None = None
    """Its numbers, if they are known."""
    items: list["PirValue"] | None = None
    """The members of a list, or the single numbers that a vector was stacked from."""
    is_size: bool = False
    """It was computed from shapes and constants alone, so int32 can hold it."""
    stacked_into: list["PirValue"] = field(default_factory=list)
    sharers: list["PirValue"] = field(default_factory=list)
    """PIR hands values into and out of blocks without copying them, so these may be its memory."""
    is_stale: bool = False
    """A sharer was overwritten. A ProgramDesc copies, so there it would keep its old numbers."""

    @property
    def members(self) -> list["PirValue"]:
        return self.items or [] if self.kind == "list" else [self]

    def forget(self) -> None:
        """Drop what was known of its numbers, since they change."""
        self.constant, self.items, self.is_size = None, None, False
        for vector in self.stacked_into:
            vector.items = None

    def share_with(self, other: "PirValue") -> None:
        self.sharers.append(other)
        other.sharers.append(self)

    def all_sharers(self) -> Iterator["PirValue"]:
        seen, waiting = {self}, [self]
        while waiting:
            for other in waiting.pop().sharers:
                if other not in seen:
                    seen.add(other)
                    waiting.append(other)
                    yield other
