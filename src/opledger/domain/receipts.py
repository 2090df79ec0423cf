"""What a migration did: written beside its output, and an event in a ledger of the user's own."""

from typing import Literal

from pydantic import Field, StrictBool

from opledger.domain.base import Count, Model, Name, Sha256, Text
from opledger.domain.envelope import Record


class FileDigest(Model):
    name: Text = Field(description="Relative to the model's folder, with forward slashes.")
    sha256: Sha256


class Rewrite(Model):
    """One kind of edit, on all the nodes that got it. Without `op` it concerns the whole model."""

    op: Text | None = None
    action: Text
    rule: Name | None = Field(default=None, description="None if derived from signatures.")
    nodes: Count = 1
    lossy: StrictBool = False

    def __str__(self) -> str:
        count = f" ({self.nodes} nodes)" if self.nodes > 1 else ""
        subject = f"{self.op}{count}: " if self.op else ""
        return f"{subject}{self.action}{' (lossy)' if self.lossy else ''}"


class LogHead(Model):
    size: Count
    root: Sha256


class Comparison(Model):
    """The outcome of running the model before and after."""

    before: Text = Field(description="What ran the original.")
    after: Text = Field(description="What ran the result.")
    inputs: Text = Field(description="`seeded`, or the name of the file that held them.")
    same: StrictBool = Field(description="Equal shapes, and values within the tolerance.")
    largest_difference: float | None = Field(
        default=None, allow_inf_nan=False, description="None if there is no finite one."
    )
    problem: Text | None = Field(default=None, description="A crash, or unequal shapes.")
    caveat: Text | None = Field(default=None, description="Why equal outputs show little.")
    first_difference: Text | None = Field(default=None, description="The node, if one was found.")
    rtol: float = Field(default=1e-4, ge=0, allow_inf_nan=False, description="Relative tolerance.")
    atol: float = Field(default=1e-5, ge=0, allow_inf_nan=False, description="Absolute tolerance.")

    def __str__(self) -> str:
        outcome = self.problem or f"the largest difference is {self.largest_difference or 0:.3g}"
        outcome += f", but {self.caveat}" if self.caveat else ""
        outcome += f"; first at {self.first_difference}" if self.first_difference else ""
        return f"{self.before} against {self.after} on {self.inputs} inputs: {outcome}"


class Receipt(Model):
    opledger: Name = Field(description="The version that migrated the model.")
    saved_by: tuple[Text, ...] = Field(description="The releases that may have saved the input.")
    target: Text
    inputs: tuple[FileDigest, ...] = Field(description="The program comes first.")
    outputs: tuple[FileDigest, ...] = Field(description="The program comes first.")
    rewrites: tuple[Rewrite, ...]
    catalog: LogHead
    ledger: LogHead | None = Field(default=None, description="The user's, before this event.")
    verification: Comparison | None = Field(default=None, description="None if it was not run.")
    unknowns: tuple[Text, ...] = Field(default=(), description="What --allow-unknown let pass.")


class MigrationRecorded(Record):
    """A model was migrated. Its name is the SHA-256 of the program that came out."""

    type: Literal["MigrationRecorded"]
    receipt: Receipt
