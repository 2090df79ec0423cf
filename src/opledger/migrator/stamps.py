"""The two ends of a migration, each a stamp or a release, and where an operator stands at one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, NotFound, nearest_names
from opledger.domain.refs import parse_ref
from opledger.migrator.registry import (
    BEFORE_RELEASES,
    UNRELEASED,
    OperatorHistory,
    RegistryHistory,
)


class Position(NamedTuple):
    version: int
    releases: tuple[str, ...] = ()
    """Those that may be meant, oldest first. Empty if none of the operator's rules asks."""


@dataclass
class Endpoint:
    registry: RegistryHistory
    versions: Mapping[OperatorHistory, int]
    """An operator that is not here is at version 0."""
    names: Mapping[str, OperatorHistory] = field(default_factory=dict)
    """The operators by the names that the stamp or release uses."""
    state: int | None = None
    """Which of the registry's states it is. None for a stamp, which may fit several."""
    is_release: bool = False
    is_whole: bool = False
    """Whether it is a saved stamp, and so says that the operators it omits are at version 0."""

    def operator(self, name: str) -> OperatorHistory | None:
        """The operator that had this name here."""
        if name in self.names:
            return self.names[name]
        found = [op for op in self.registry.by_name.get(name, ()) if self.name_of(op) == name]
        # Another operator can take a name only after the first has given it up.
        return min(found, key=lambda op: op.name == name, default=None)

    def version(self, op: OperatorHistory) -> int:
        return self.versions.get(op, 0)

    def name_of(self, op: OperatorHistory) -> str:
        return op.names[min(self.version(op), len(op.checkpoints))]

    def position(self, op: OperatorHistory) -> Position:
        return Position(self.version(op), self._releases(op) if op.depends_on_release else ())

    def blocker(self, op: OperatorHistory) -> str | None:
        """Why no node of this operator can start or end here."""
        if not self.is_release:
            return op.ambiguity(self.version(op))
        assert self.state is not None
        held, registry = op.held[self.state], self.registry
        ref = f"{registry.name}@{registry.states[self.state]}"
        if held is None:
            return f"{ref} has no such operator"
        if not held.is_continued:
            return f"version {held.version} of {op.name} in {ref} is not in {registry.label}"
        return None

    def has_stamp_of(self, other: "Endpoint") -> bool:
        return _stamped(self.versions) == _stamped(other.versions)

    def _releases(self, op: OperatorHistory) -> tuple[str, ...]:
        """Those whose stamp this is; failing that, those on either side of it."""
        states = self.registry.states
        if self.state is not None:
            return (states[self.state],)
        ours = {op: 0, **self.versions}

        def fitting(ops: list[OperatorHistory], fits: Callable[[int, int], bool]) -> list[int]:
            return [
                index
                for index in range(len(states))
                if all(fits(_version_in(each, index), ours.get(each, 0)) for each in ops)
            ]

        named = list(ours)
        every = list(self.registry.operators.values()) if self.is_whole else named
        if same := fitting(every, int.__eq__) or fitting(named, int.__eq__):
            return tuple(states[index] for index in same)
        before, after = fitting(named, int.__le__), fitting(named, int.__ge__)
        first, last = sorted((max(before, default=-1), min(after, default=len(states) - 1)))
        return (BEFORE_RELEASES, *states)[first + 1 : last + 2]


def newest(registry: RegistryHistory) -> Endpoint:
    versions = {op: len(op.checkpoints) for op in registry.operators.values()}
    return Endpoint(registry, versions, registry.operators, len(registry.states) - 1)


def resolve(registry: RegistryHistory, given: object, argument: str) -> Endpoint:
    """`argument` names the parameter, for errors."""
    if isinstance(given, str):
        return _release(registry, given)
    if isinstance(given, Mapping):
        return _stamp(registry, given, argument)
    raise InvalidInput(
        f"`{argument}` must be a stamp or a release, not {abridged(given)}",
        f"Pass what version_map() returned, or a name such as {registry.name}@1.0.",
    )


def _release(registry: RegistryHistory, text: str) -> Endpoint:
    if text == registry.name:
        return newest(registry)
    refs = [f"{registry.name}@{name}" for name in registry.states if name != UNRELEASED]
    if text not in refs:
        hint = "Pass a stamp, or use a ledger in which the release was recorded."
        if refs:
            hint = nearest_names(text, refs) or f"It has: {', '.join(refs)}."
        raise NotFound(f"{registry.label} has no release {abridged(text)}", hint)
    state = registry.states.index(str(parse_ref(text).release))
    held = {op: found for op in registry.operators.values() if (found := op.held[state])}
    versions = {op: found.version for op, found in held.items()}
    return Endpoint(registry, versions, {h.name: op for op, h in held.items()}, state, True)


def _stamp(registry: RegistryHistory, stamp: Mapping[object, object], argument: str) -> Endpoint:
    versions: dict[OperatorHistory, int] = {}
    names: dict[str, OperatorHistory] = {}
    for name, version in stamp.items():
        if not isinstance(name, str) or type(version) is not int or version < 0:
            raise InvalidInput(
                f"`{argument}` has {abridged(name)}: {abridged(version)}",
                "A stamp maps each operator's name to a whole number from 0.",
            )
        if name in registry.dropped:  # It blocks only the nodes that use it.
            continue
        op = names[name] = _stamped_as(registry, stamp, name, version, argument)
        if op in versions:
            raise InvalidInput(f"`{argument}` has {op.name} twice, under an old name and a new one")
        if version > len(op.checkpoints) and not op.ambiguity(version):
            raise InvalidInput(
                f"`{argument}` has {name} at version {version}, but {registry.label} knows only"
                f" versions 0 to {len(op.checkpoints)}",
                "The stamp comes from a newer release. Migrate with that release's operators.",
            )
        versions[op] = version
    return Endpoint(registry, versions, names, is_whole=True)


def _stamped_as(
    registry: RegistryHistory, stamp: Mapping[object, object], name: str, version: int, where: str
) -> OperatorHistory:
    """If two operators had the name at that version, it is the one not yet renamed in the stamp."""
    found = [op for op in registry.by_name.get(name, ()) if op.names[version:][:1] == [name]]
    if len(found) > 1:
        found = [op for op in found if not any(n in stamp for n in op.names[version:] if n != name)]
        found = [op for op in found if op.name != name] or found
        if len(found) != 1:
            raise InvalidInput(
                f"`{where}` has {name} at version {version}, and several operators had that name",
                "Pass the release in place of the stamp.",
            )
    return found[0] if found else registry.find(name, f"`{where}` names {name}, but there is ")


def _version_in(op: OperatorHistory, state: int) -> int:
    held = op.held[state]
    return held.version if held else 0


def _stamped(versions: Mapping[OperatorHistory, int]) -> dict[OperatorHistory, int]:
    return {op: version for op, version in versions.items() if version}
