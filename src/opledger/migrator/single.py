"""`Ledger.migrate_attrs`: one operator's attributes, between two of its versions."""

from collections.abc import Mapping
from typing import Any
from warnings import warn

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, MigrationRefused, OpledgerWarning
from opledger.domain.rules import Rule
from opledger.ledger.queries import Queries
from opledger.ledger.state import RegistryState
from opledger.migrator.planning import plan_legs
from opledger.migrator.registry import from_ledger
from opledger.migrator.stamps import Endpoint, newest

_PORT_VERBS = ("rename_input", "drop_input", "rename_output", "drop_output")


def migrate_attrs(
    ledger: Queries,
    state: RegistryState,
    name: str,
    attrs: Mapping[str, Any],
    start: int,
    end: int,
    *,
    is_release_named: bool,
) -> dict[str, Any]:
    """If the caller named `state` as a release, its own version is never an ambiguous goal."""
    registry = from_ledger(ledger, state, only=name)
    op = registry.operators[name]
    last = len(op.checkpoints)
    refusal = f"cannot take {name} from version {start} to {end} and keep its behaviour"
    for version in (start,) if is_release_named and end == last else (start, end):
        if type(version) is int and (ambiguity := op.ambiguity(version)):
            hint = "Pass the release that saved it as `at`, or retract a release that nobody used."
            raise MigrationRefused(refusal, hint, [ambiguity])
    for version in (start, end):
        if type(version) is not int or not 0 <= version <= last:
            raise InvalidInput(f"{name} has versions 0 to {last} in {state.ref}, not {version!r}")
    if not isinstance(attrs, Mapping):
        raise InvalidInput(f"the attributes must be a mapping by name, not {abridged(attrs)}")
    if start == end:
        return dict(attrs)
    op.rules = [_without_port_steps(rule) for rule in op.rules]
    saved = Endpoint(registry, {op: start})
    goal = newest(registry) if end == last else Endpoint(registry, {op: end})
    ((segment, _, _),) = plan_legs(registry, op, saved.position(op), goal.position(op), {})
    assert segment is not None
    decision = segment.decide(attrs)
    blockers = list(decision.blockers)
    if decision.replacement:
        blockers.append(f"a rule replaces it by {decision.replacement[0]}, which Migrator can do")
    if blockers:
        raise MigrationRefused(refusal, blockers=blockers)
    for text in decision.warnings:
        warn(f"{name}: {text}", OpledgerWarning, stacklevel=3)
    return decision.apply(attrs)


def _without_port_steps(rule: Rule) -> Rule:
    """Inputs and outputs that come or go are the caller's to see to."""
    if rule.effect != "same":
        return rule
    up, down = ([s for s in steps if s.do not in _PORT_VERBS] for steps in (rule.up, rule.down))
    return rule.model_copy(update={"up": tuple(up), "down": tuple(down)})
