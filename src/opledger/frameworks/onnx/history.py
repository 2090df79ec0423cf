"""The ledger's view of ONNX: each operator's revisions, and the rules for the steps between."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from opledger.analysis.target import RegistryTimeline, Target
from opledger.domain.errors import NotFound
from opledger.domain.rules import Direction, Rule
from opledger.domain.signatures import Signature
from opledger.domain.targets import Traits
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN


@dataclass(frozen=True)
class Revision:
    """An operator's definition, from one opset of its domain on."""

    since: int
    version: int
    """The number of its checkpoints."""
    signature: Signature
    point: Target
    """The first release to have it."""


@dataclass(frozen=True)
class Opset:
    """What a runtime reads, if `number` is the newest opset of the default domain that it knows."""

    number: int
    ir_version: int
    domains: dict[str, int]

    @classmethod
    def of(cls, point: Target) -> "Opset":
        reader = point.own_reader
        if not (reader.opsets and reader.format_version):
            raise NotFound(f"{point.ref} is not an opset", "Name one by its number: onnx@13.")
        return cls(reader.opsets[DEFAULT_DOMAIN], reader.format_version, reader.opsets)


class History:
    def __init__(self, timeline: RegistryTimeline) -> None:
        self.timeline = timeline
        points = (point for point in timeline.releases() if point.own_reader.opsets)
        self._points = sorted(points, key=lambda point: Opset.of(point).number)
        self.opsets = {opset.number: opset for opset in map(Opset.of, self._points)}
        self.newest = self.opsets[max(self.opsets)]
        self._revisions: dict[tuple[str, str], list[Revision]] = {}

    def revisions(self, dialect: str, op: str) -> list[Revision]:
        """Oldest first. Empty for an operator that no release has."""
        if (dialect, op) not in self._revisions:
            self._revisions[dialect, op] = list(self._newest_first(dialect, op))[::-1]
        return self._revisions[dialect, op]

    def _newest_first(self, dialect: str, op: str) -> Iterator[Revision]:
        """Each signature says when it began, so the releases that share it are not read."""
        versions = [opset.domains.get(dialect, 0) for opset in self.opsets.values()]
        index = len(self._points) - 1
        while index >= 0:
            point = self._points[index]
            if point.state and (signature := point.signature(op, dialect)):
                since = Traits.of(signature).since_opset
                index = min(index, bisect_left(versions, since))
                yield Revision(since, point.state.version(op), signature, self._points[index])
            index -= 1

    def revision(self, dialect: str, op: str, opset: int) -> Revision | None:
        known = (each for each in reversed(self.revisions(dialect, op)) if each.since <= opset)
        return next(known, None)

    def rules_at(self, revision: Revision, direction: Direction) -> list[Rule]:
        """Those for the step that led to `revision`. Before the first, the operator is absent."""
        signature = revision.signature
        return [
            rule
            for rule in self.timeline.rules(signature.op, signature.dialect)
            if rule.direction in ("both", direction)
            and (
                rule.version == revision.version
                if rule.version
                else rule.since == revision.point.name
            )
        ]
