"""The ledger's view of ONNX: each operator's definitions, and the rules for the steps between."""

from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass

from opledger.analysis.target import RegistryTimeline, Target
from opledger.domain.errors import NotFound
from opledger.domain.rules import Rule
from opledger.domain.signatures import Signature
from opledger.domain.targets import Traits
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, REGISTRY
from opledger.frameworks.onnx.program import OnnxProgram


@dataclass(frozen=True)
class OperatorVersion:
    """An operator's definition, from one opset of its domain on."""

    since: int
    version: int
    """The number of its checkpoints."""
    signature: Signature
    release: Target
    """The first release to have it."""


@dataclass(frozen=True)
class Opset:
    """The newest opsets and IR version that a target reads. `number` is the default domain's."""

    number: int
    ir_version: int
    domains: dict[str, int]
    is_runtime: bool = False
    """A runtime takes any older opset as it is. A migration to an opset goes exactly there."""

    @classmethod
    def of(cls, target: Target) -> "Opset":
        reader = target.reader(REGISTRY)
        if not (reader and DEFAULT_DOMAIN in reader.opsets and reader.format_version):
            raise NotFound(f"{target.ref} is not an opset", "Name one by its number: onnx@13.")
        is_runtime = target.timeline.registry != REGISTRY
        return cls(reader.opsets[DEFAULT_DOMAIN], reader.format_version, reader.opsets, is_runtime)


class History:
    """ONNX's opsets, and each operator's versions, as the ledger has them."""

    def __init__(self, timeline: RegistryTimeline) -> None:
        self.timeline = timeline
        releases = (release for release in timeline.releases() if release.own_reader.opsets)
        self._releases = sorted(releases, key=lambda release: Opset.of(release).number)
        self.opsets = {opset.number: opset for opset in map(Opset.of, self._releases)}
        self.newest = self.opsets[max(self.opsets)]
        self._definitions: dict[tuple[str, str], list[OperatorVersion]] = {}

    def definitions(self, dialect: str, op: str) -> list[OperatorVersion]:
        """Oldest first. Empty for an operator that no release has."""
        if (dialect, op) not in self._definitions:
            self._definitions[dialect, op] = list(self._newest_first(dialect, op))[::-1]
        return self._definitions[dialect, op]

    def _newest_first(self, dialect: str, op: str) -> Iterator[OperatorVersion]:
        """Each signature says when it began, so the releases that share it are not read."""
        versions = [opset.domains.get(dialect, 0) for opset in self.opsets.values()]
        index = len(self._releases) - 1
        while index >= 0:
            release = self._releases[index]
            if release.state and (signature := release.signature(op, dialect)):
                since = Traits.of(signature).since_opset
                index = min(index, bisect_left(versions, since))
                yield OperatorVersion(
                    since, release.state.version(op), signature, self._releases[index]
                )
            index -= 1

    def definition(self, dialect: str, op: str, opset: int) -> OperatorVersion | None:
        known = (each for each in reversed(self.definitions(dialect, op)) if each.since <= opset)
        return next(known, None)

    def release(self, opset: int) -> Target:
        """The one for an opset of the default domain, or else the nearest."""
        index = bisect_left(list(self.opsets), opset)
        return self._releases[min(index, len(self._releases) - 1)]

    def too_new(self, limits: Opset, program: OnnxProgram) -> Iterator[tuple[str, int]]:
        """The model's opsets that lie beyond the limits."""
        for dialect, version in program.newest_opsets.items():
            is_limited = dialect in self.newest.domains or dialect in limits.domains
            if is_limited and version > limits.domains.get(dialect, 0):
                yield dialect, version

    def reads(self, limits: Opset, program: OnnxProgram) -> bool:
        is_readable = program.model.proto.ir_version <= limits.ir_version
        return is_readable and not any(self.too_new(limits, program))

    def inlining_rule(self, dialect: str, op: str) -> Rule | None:
        """The rule that replaces the operator by its definition, for opsets before its first."""
        first = [each.release.name for each in self.definitions(dialect, op)[:1]]
        rules = (rule for rule in self.timeline.rules(op, dialect) if rule.since in first)
        return next((rule for rule in rules if [s.name for s in rule.down] == ["inline"]), None)
