"""Recording releases: naming the working state, and importing a snapshot."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any
from warnings import warn

from opledger.domain.base import Provenance, Sourced
from opledger.domain.changes import Checkpoint, DeclaredNames, names_by_version
from opledger.domain.coverage import Coverage
from opledger.domain.errors import InvalidInput, NotFound, OpledgerWarning, WriteRefused
from opledger.domain.events import (
    CheckpointAdded,
    OperatorRegistered,
    PassDeclared,
    ReleaseRecorded,
    Retracted,
    SignatureRecorded,
)
from opledger.domain.passes import PassCapability
from opledger.domain.signatures import Signature
from opledger.domain.snapshots import Imported, Release, Snapshot
from opledger.ledger.checkpoint_events import stage_checkpoint
from opledger.ledger.coverage import stage_coverage, stage_target
from opledger.ledger.journal import Journal
from opledger.ledger.release_order import order_warning, release_order
from opledger.ledger.released import release_warnings
from opledger.ledger.resolver import Resolver, release_state, releases_in, working_state
from opledger.ledger.state import (
    RegistryState,
    pointers_of,
    read_checkpoint,
    read_operator_name,
    read_pass,
    read_signature,
)
from opledger.projections.tables import HISTORY, PASS, SIGNATURE

_NEARBY = 8


def find_release(journal: Journal, registry: str, name: str) -> Release | None:
    return release_order(journal, registry, journal.size()).by_name.get(name)


def name_state(resolver: Resolver, state: RegistryState, name: str) -> Release:
    """Stage a release that holds the working state, which stays as it is."""
    journal, pointers = resolver.journal, pointers_of(state)
    if existing := find_release(journal, state.registry, name):
        raise WriteRefused(
            f"{existing.ref} already exists",
            f"Choose another name, or take it back with `opledger retract {existing.seq}`.",
        )
    if not (state.release or pointers.has_writes()):
        raise NotFound(
            f"nothing is registered in {state.registry}, so there is nothing to release",
            f"Begin with `opledger add OP --registry {state.registry}`.",
        )
    signatures = {dialect: pointers.all(SIGNATURE + dialect) for dialect in pointers.dialects}
    for op in dict.fromkeys(new for _, _, new in pointers.renames):
        for held in signatures.values():
            if op in held and read_signature(journal, held[op]).op != op:
                renamed = read_signature(journal, held[op], op)
                held[op] = stage_fact(journal, state.registry, renamed, imported=True)
    event = journal.stage(
        ReleaseRecorded,
        registry=state.registry,
        name=name,
        evidence="declared",
        histories=pointers.all(HISTORY),
        signatures=signatures,
        passes=pointers.all(PASS),
        facts=dict(state.facts),
    )
    stage_target(journal, state.registry, name, pointers.coverage)
    release = Release(state.registry, name, event.evidence, event.seq, in_catalog=False)
    newest = releases_in(journal, state.registry, journal.size())[-1]
    warnings = _order_warnings(resolver, release)
    if state.release:
        warnings += release_warnings(
            release_state(journal, state.release), release_state(journal, release)
        )
    if newest != release:
        warnings.append(f"{release.ref} sorts before {newest.ref}, but holds all that it does")
    for message in warnings:
        warn(message, OpledgerWarning, stacklevel=3)
    return release


def import_snapshot(
    resolver: Resolver, registry: str, name: str, snapshot: Snapshot, replace: bool
) -> Imported:
    """Stage whatever the registry's log does not hold yet, then the release that names it all."""
    journal = resolver.journal
    ref, before = f"{registry}@{name}", journal.size()
    snapshot = _normalised(snapshot)
    warnings = _contradictions(snapshot)
    existing = find_release(journal, registry, name)
    if existing and release_state(journal, existing).snapshot() == snapshot:
        return Imported(ref, 0, tuple(warnings))
    if existing and not replace:
        raise WriteRefused(
            f"{ref} already exists, with other content",
            "Choose another name, or pass --replace to retract it and record this one.",
        )
    working = working_state(journal, registry, before)
    had_writes = pointers_of(working).has_writes()
    sharing = _Sharing(working, _nearby_releases(journal, registry, name), snapshot.provenance)
    if existing:
        journal.stage(Retracted, registry=registry, target=existing.seq, reason="Imported again.")
    coverage = stage_coverage(journal, registry, snapshot.coverage, snapshot.provenance)
    event = journal.stage(
        ReleaseRecorded,
        registry=registry,
        provenance=snapshot.provenance,
        name=name,
        evidence=snapshot.evidence,
        histories={op: sharing.history(op, steps) for op, steps in snapshot.histories.items()},
        signatures={
            dialect: {op: sharing.fact(signature) for op, signature in signatures.items()}
            for dialect, signatures in snapshot.signatures.items()
        },
        passes={key: sharing.fact(capability) for key, capability in snapshot.passes.items()},
        facts=snapshot.facts,
    )
    stage_target(journal, registry, name, coverage)
    journal.epoch += 1
    release = Release(registry, name, event.evidence, event.seq, in_catalog=False)
    warnings += _order_warnings(resolver, release)
    if snapshot.evidence != "runtime":  # what an installed framework dropped is not a slip
        warnings += _neighbour_warnings(journal, release, existing)
    if had_writes and releases_in(journal, registry, journal.size())[-1] == release:
        warnings.append(
            f"{ref} is now the newest release, so `{registry}` no longer shows what was added"
            f" outside any release; that stays at {registry}@#{before}"
        )
    return Imported(ref, journal.size() - before, tuple(warnings))


def _order_warnings(resolver: Resolver, release: Release) -> list[str]:
    """Releases of the catalogue count too, as they do in a query."""
    registry = release.registry
    *catalog, own = (
        release_order(log, registry, log.size()) for log in resolver.journals(registry)
    )
    if own.is_by_number and not any(order.releases for order in catalog):
        return []
    return list(filter(None, [order_warning(release, resolver.releases(registry))]))


def _neighbour_warnings(journal: Journal, new: Release, replaced: Release | None) -> list[str]:
    """Compare an import with the release that it replaces, and with those on either side."""
    order = release_order(journal, new.registry, journal.size())
    position = order.position(new.name)
    neighbours = order.releases[max(0, position - 1) : position + 2]
    states = [release_state(journal, release) for release in neighbours]
    pairs = list(pairwise(states))
    if replaced:
        earlier = RegistryState(
            f"the earlier {new.ref}", pointers_of(release_state(journal, replaced))
        )
        pairs.append((earlier, release_state(journal, new)))
    return [warning for pair in pairs for warning in release_warnings(*pair)]


def _nearby_releases(journal: Journal, registry: str, name: str) -> list[Release]:
    """The releases that an import looks in for events to share.

    A fixed number, so that an import costs the same however many releases there are. What comes
    back after a longer absence is stored again.
    """
    order = release_order(journal, registry, journal.size())
    position = order.position(name)
    return order.releases[max(0, position - _NEARBY) : position + _NEARBY]


def _normalised(snapshot: Snapshot) -> Snapshot:
    """The snapshot as it would read back from a log."""
    filed: list[tuple[str, Mapping[str, Signature | Coverage]]]
    filed = [*snapshot.signatures.items(), *snapshot.coverage.items()]
    for dialect, by_operator in filed:
        for op, fact in by_operator.items():
            if (fact.dialect, fact.op) != (dialect, op):
                raise InvalidInput(
                    f"the {fact.dialect} {type(fact).__name__.lower()} of {fact.op} is filed under"
                    f" {dialect} and {op}"
                )
    try:
        facts = json.loads(json.dumps(dict(snapshot.facts), allow_nan=False))
    except (TypeError, ValueError) as error:
        raise InvalidInput(f"a release's facts must be plain JSON: {error}") from None
    return replace(
        snapshot,
        histories={
            op: tuple(
                replace(step, version=version, changes=tuple(step.changes))
                for version, step in enumerate(history, 1)
            )
            for op, history in sorted(snapshot.histories.items())
        },
        signatures={d: dict(sorted(held.items())) for d, held in snapshot.signatures.items()},
        passes={capability.name: capability for _, capability in sorted(snapshot.passes.items())},
        facts=facts,
        coverage={d: dict(sorted(held.items())) for d, held in snapshot.coverage.items() if held},
    )


def _contradictions(snapshot: Snapshot) -> list[str]:
    found = []
    for op, history in snapshot.histories.items():
        names = DeclaredNames()
        for step in history:
            found += [
                f"{op} version {step.version} contradicts its history, and is recorded as it"
                f" stands: {contradiction}"
                for contradiction in names.apply(step.changes)
            ]
    return found


class _Sharing:
    """Finds the event that already says a thing, or stages one.

    What was read from another file is not shared, so that `blame` names a file that holds it.
    """

    def __init__(
        self, working: RegistryState, releases: Sequence[Release], origin: Provenance | None
    ) -> None:
        self._journal = journal = pointers_of(working).journal
        self._registry = working.registry
        self._origin = origin
        self._known: dict[tuple[Any, ...], int] = {}
        held = [pointers_of(release_state(journal, release)) for release in releases]
        held.append(pointers_of(working))

        def seqs(kind: str) -> list[int]:
            return sorted({seq for pointers in held for seq in pointers.all(kind).values()})

        self._learn_histories(seqs(HISTORY))
        for dialect in {dialect for pointers in held for dialect in pointers.dialects}:
            for seq in seqs(SIGNATURE + dialect):
                self._known.setdefault(_fact_key(read_signature(journal, seq)), seq)
        for seq in seqs(PASS):
            self._known.setdefault(_fact_key(read_pass(journal, seq)), seq)

    def _learn_histories(self, tips: list[int]) -> None:
        journal = self._journal
        steps = journal.index.steps(tips)
        for seq in sorted(set(tips) - {step[0] for step in steps}):
            self._known.setdefault((journal.event_as(OperatorRegistered, seq).op,), seq)
        for step in steps:
            event = journal.event_as(CheckpointAdded, step[0])
            if event.version == 1:
                self._known.setdefault((read_operator_name(journal, event.parent),), event.parent)
            key = _checkpoint_key(event.parent, read_checkpoint(journal, step))
            self._known.setdefault(key, event.seq)

    def history(self, op: str, history: Sequence[Checkpoint]) -> int:
        journal, registry = self._journal, self._registry
        first, *names = names_by_version(op, history)
        tip = self._known.get((first,))
        if tip is None:
            origin = (history[0].provenance if history else None) or self._origin
            tip = journal.stage(
                OperatorRegistered, registry=registry, provenance=origin, imported=True, op=first
            ).seq
        for name, step in zip(names, history, strict=True):
            origin = step.provenance or self._origin
            key = _checkpoint_key(tip, replace(step, provenance=origin))
            tip = self._known.get(key) or stage_checkpoint(
                journal, registry, name, tip, step.version, step.note, step.changes, origin, True
            )
        return tip

    def fact(self, fact: Signature | PassCapability) -> int:
        fact = fact.model_copy(update={"provenance": fact.provenance or self._origin})
        return self._known.get(_fact_key(fact)) or stage_fact(
            self._journal, self._registry, fact, imported=True
        )


def stage_fact(
    journal: Journal, registry: str, fact: Signature | PassCapability, *, imported: bool = False
) -> int:
    common = {"registry": registry, "provenance": fact.provenance, "imported": imported}
    if isinstance(fact, Signature):
        return journal.stage(SignatureRecorded, signature=fact, **common).seq
    return journal.stage(PassDeclared, capability=fact, **common).seq


def _fact_key(fact: Sourced) -> tuple[Any, ...]:
    return type(fact), fact.model_dump_json(), fact.provenance and fact.provenance.file


def _checkpoint_key(parent: int, step: Checkpoint) -> tuple[Any, ...]:
    return parent, step.note, step.changes, step.provenance and step.provenance.file
