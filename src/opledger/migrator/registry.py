"""A registry's histories, rules and releases, read into memory from a ledger or a source."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from opledger.analysis.rules import holds_for_any_source
from opledger.domain.changes import Checkpoint, names_by_version
from opledger.domain.errors import NotFound, nearest_names
from opledger.domain.rules import Rule
from opledger.domain.signatures import DEFAULT_DIALECT, Signature
from opledger.domain.snapshots import Snapshot
from opledger.ledger.declarations import changes_since_signature
from opledger.ledger.histories import EMPTY, OperatorState, across
from opledger.ledger.queries import Queries, lineage_of
from opledger.ledger.released import version_ambiguity
from opledger.ledger.state import RegistryState, pointers_of
from opledger.migrator.attributes import OperatorAttributes

UNRELEASED = "(unreleased)"
"""Stands for the name of the state after the last release."""
BEFORE_RELEASES = "(before the first release)"


class Held(NamedTuple):
    """An operator in one state of its registry."""

    name: str
    version: int
    is_continued: bool
    """Whether the newest history begins with this one."""


@dataclass(eq=False)
class OperatorHistory:
    name: str
    checkpoints: Sequence[Checkpoint]
    rules: Sequence[Rule]
    dialect: str
    signatures: Sequence[tuple[int, Signature]]
    """What it was seen to have in that dialect, and at which version."""
    held: Sequence[Held | None]
    """For each of the registry's states. None where the state lacks it."""
    states: Sequence[OperatorState] = ()

    @cached_property
    def names(self) -> list[str]:
        """Its name at each version."""
        return names_by_version(self.name, self.checkpoints)

    @cached_property
    def attributes(self) -> OperatorAttributes:
        return OperatorAttributes(self.checkpoints, self.signatures)

    @cached_property
    def depends_on_release(self) -> bool:
        """Whether a rule goes by release, so that its version alone does not fix its meaning."""
        return any(
            rule.until or (rule.since and (not rule.version or holds_for_any_source(rule)))
            for rule in self.rules
        )

    def ambiguity(self, version: int) -> str | None:
        return version_ambiguity(self.states, version) if self.states else None


@dataclass(eq=False)
class RegistryHistory:
    name: str
    label: str
    """What messages call its newest state: a ref, or a file."""
    operators: Mapping[str, OperatorHistory]
    states: Sequence[str] = (UNRELEASED,)
    """The releases that lead to the newest state, then that state."""
    releases: Sequence[str] = ()
    measured: Sequence[str] = ()
    dropped: Mapping[str, str] = field(default_factory=dict)
    """For each operator that only earlier releases have, the last of them."""
    misplaced_rules: Sequence[str] = ()
    """A warning for each of a file's rules that can never apply."""

    @cached_property
    def by_name(self) -> dict[str, list[OperatorHistory]]:
        """The operators that have or once had each name."""
        found: dict[str, list[OperatorHistory]] = {}
        for op in self.operators.values():
            for name in dict.fromkeys(op.names):
                found.setdefault(name, []).append(op)
        return found

    def find(self, name: str, context: str = "") -> OperatorHistory:
        """The operator that has the name, or else had it. `context` starts the error."""
        if found := self.operators.get(name) or next(iter(self.by_name.get(name, ())), None):
            return found
        hint = "Register every operator that graphs use; one that never changed needs only a name."
        raise NotFound(
            f"{context}no operator {name} in {self.label}",
            f"{nearest_names(name, self.by_name)} {hint}".lstrip(),
        )


def from_snapshot(
    registry: str, label: str, snapshot: Snapshot, rules: Sequence[Rule]
) -> RegistryHistory:
    dialects, operators = list(snapshot.signatures), {}
    for name in sorted(snapshot.operators()):
        checkpoints = snapshot.histories.get(name, ())
        seen = [
            (len(checkpoints), each[name]) for each in snapshot.signatures.values() if name in each
        ]
        held = [Held(name, len(checkpoints), True)]
        operators[name] = _operator(name, checkpoints, rules, seen, dialects, held)
    placed = {
        rule.name
        for op in operators.values()
        for rule in op.rules
        if (rule.version or 0) <= len(op.checkpoints)
    }
    misplaced = [
        f"rule {rule.name} never applies: {label} lacks its operator, or its version"
        for rule in rules
        if rule.name not in placed
    ]
    return RegistryHistory(registry, label, operators, misplaced_rules=misplaced)


def from_ledger(ledger: Queries, state: RegistryState, only: str | None = None) -> RegistryHistory:
    """With `only`, read that one operator."""
    lineage, rules = lineage_of(ledger, state), ledger.rules(state.registry)
    dialects = list(dict.fromkeys(name for each in lineage for name in each.dialects()))
    ruled = {name for rule in rules for _, name in rule.operators()}
    operators = {
        name: _read_operator(across(name, lineage), rules, dialects, name in ruled)
        for name in (state.operators() if only is None else [only])
    }
    states = [
        each.release.name if each.release and not pointers_of(each).has_writes() else UNRELEASED
        for each in lineage
    ]
    history = RegistryHistory(
        state.registry,
        state.ref,
        operators,
        states,
        releases=[release.name for release in ledger.releases(state.registry)],
        measured=[n for n, s in zip(states, lineage, strict=True) if s.facts.get("measured_on")],
    )
    history.dropped = {
        name: each.ref
        for each in (lineage[:-1] if only is None else ())
        for name in each.operators()
        if name not in history.by_name
    }
    return history


def _read_operator(
    states: Sequence[OperatorState], rules: Sequence[Rule], dialects: Sequence[str], is_ruled: bool
) -> OperatorHistory:
    newest = states[-1]
    continued = {EMPTY.key, *(prefix.key for prefix in newest.history.prefixes())}
    held = [
        Held(each.name, each.history.version, each.history.key in continued)
        if each.name in each.state
        else None
        for each in states
    ]
    seen = [
        (_signature_version(each), signature)
        for each in (states if is_ruled or newest.history.version else ())
        if each.history.key in continued and (signature := each.state.signature(each.name))
    ]
    op = _operator(newest.name, newest.history.checkpoints(), rules, seen, dialects, held)
    op.states = states
    return op


def _signature_version(op: OperatorState) -> int:
    """A checkpoint that was added after the signature was recorded is not yet part of it."""
    history = op.history
    later = len(changes_since_signature(op.state, op.name)) if history.version else 0
    while later > 0 and history.before:
        later, history = later - len(history.last.changes), history.before
    return history.version


def _operator(
    name: str,
    checkpoints: Sequence[Checkpoint],
    rules: Iterable[Rule],
    seen: Sequence[tuple[int, Signature]],
    dialects: Sequence[str],
    held: Sequence[Held | None],
) -> OperatorHistory:
    """Checkpoints use the first dialect that has the operator, so the others are left out."""
    names = set(names_by_version(name, checkpoints))
    main = min((signature.dialect for _, signature in seen), key=dialects.index, default=None)
    naming = [
        (dialect, rule)
        for rule in rules
        for dialect, op in rule.operators()
        if op in names and (main in (None, dialect) or dialect not in dialects)
    ]
    return OperatorHistory(
        name,
        checkpoints,
        rules=list({rule.name: rule for _, rule in naming}.values()),
        dialect=main or (naming[0][0] if naming else DEFAULT_DIALECT),
        signatures=[(version, each) for version, each in seen if each.dialect == main],
        held=held,
    )
