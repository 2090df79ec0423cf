"""What a framework tells the converter about one operator's way to the target.

A route holds nothing about any one node, so nodes that start alike share it, and its plan.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from opledger.analysis.findings import Finding
from opledger.analysis.target import Target
from opledger.domain.changes import BUGFIX, Checkpoint
from opledger.domain.coverage import NodeSettings
from opledger.domain.rules import Direction

_NEW_MEANING = (BUGFIX, "ModifyInput", "ModifyOutput")


@dataclass(frozen=True)
class Repair:
    """A finding, with the edit that removes it. `apply` may raise CannotRewrite."""

    finding: Finding
    action: str
    apply: Callable[[Any], object]
    optional: bool = False
    """The node means the same without it, so it is no finding unless it fails."""

    @classmethod
    def of(
        cls, finding: Finding, action: str, apply: Callable[[Any], object], lossy: bool = False
    ) -> "Repair":
        """A repair whose finding says that it is fixable."""
        return cls(replace(finding, fix="lossy" if lossy else "lossless"), action, apply)


Mismatch = Finding | Repair


class DeclaredChange(NamedTuple):
    """A change that blocks every node, with `finding`, unless a rule explains that version."""

    version: int
    direction: Direction
    finding: Finding


def declared_changes(
    op: str, checkpoints: Iterable[Checkpoint], direction: Direction
) -> list[DeclaredChange]:
    """For those checkpoints whose effect signatures cannot show."""
    return [
        DeclaredChange(
            step.version,
            direction,
            Finding(
                "unknown",
                "declared-change",
                f"checkpoint {step.version} changes its behaviour, and no rule says how",
                basis="checkpoint",
                why=" ".join(step.note.split()) or None,
                hint=f"See `opledger history {op}`, and add a rule for version {step.version}.",
            ),
        )
        for step in checkpoints
        if any(change.kind in _NEW_MEANING for change in step.changes)
    ]


class Transition:
    """A step between two versions of an operator, or the last step, onto the target."""

    version: int | None = None
    """The newer of the two versions. None for the last step."""
    release: str | None = None
    """The release that brought `version`."""
    direction: Direction = "up"
    kind = "changed-behaviour"
    """The kind of the findings that its rules give."""
    declared: Sequence[DeclaredChange] = ()

    def prepare(self, edit: Any) -> None:
        """Point the node's edit at the two sides of this step."""

    def mismatches(self, edit: Any) -> Iterable[Mismatch]:
        """Where the node does not fit the far side. Each repair is applied as it is yielded."""
        return ()


@dataclass(eq=False)
class Route:
    """The transitions that take one operator from its source to the target."""

    names: Sequence[str]
    """The operator's name, and any other whose rules it shares."""
    dialect: str
    transitions: Sequence[Transition]
    """In order. The last has no version."""
    release: Target
    """The framework's release that the target is, follows, or was compared with."""
    sources: Sequence[Target] = ()
    """The releases that may have saved the node."""
    ran_on: Target | None = None
    """The target whose result is to be kept, if that follows the source rather than being it."""
    goals: Sequence[Target] = ()
    """The releases that the result may be for, where `release` is not the only one."""
    stamp: int | None = None
    """The operator's version according to the model."""
    versions: Mapping[str, int] = field(default_factory=dict)
    """The version that each release brought, if a version alone fixes the operator's meaning."""
    exact_versions: bool = False
    """A rule's `version` places it, even where `versions` knows no release."""
    opset: int | None = None
    """The opset that defines the node once it has arrived, for the target's coverage."""
    compared: bool = False
    """The target was only compared with `release`, and may not share its changes."""
    custom: Finding | None = None
    """Set for an operator that no release has: what to say unless a rule knows it."""
    added: bool = False
    """A rewrite made the node, in the target's terms. A change on the way can only block it."""
    asks_target: bool = True
    """Whether the target's coverage is asked about the node."""

    def covered_as(self, op: str) -> str | None:
        """The name under which the target's coverage has the operator. None if it needs none."""
        return op

    def settings(self, edit: Any) -> NodeSettings:
        """The node, as the target's coverage describes nodes."""
        return NodeSettings({})

    def settings_as_saved(self, edit: Any) -> NodeSettings:
        """As the coverage of `ran_on` names them."""
        return self.settings(edit)

    def work_arounds(self, edit: Any, finding: Finding) -> Iterable[Repair]:
        """Edits to try in turn, for a node that the target may not run. One that raises
        CannotRewrite leaves the node as it was.
        """
        return ()

    def added_nodes(self, edit: Any) -> Iterable[tuple["Route", Any]]:
        """The route and edit of each node that rewrites made, and that is still to be checked."""
        return ()
