"""Whether released version numbers keep their meaning.

A saved model holds only a number for each operator. Once a release has stamped models with a
number, that number must stand for the same checkpoints for good.
"""

from collections.abc import Iterator, Sequence

from opledger.domain.events import CheckpointAdded, OperatorRegistered
from opledger.ledger.histories import HistoryReader, OperatorState, parent_of
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import release_state, releases_in
from opledger.ledger.state import RegistryState, pointers_of
from opledger.projections.tables import HISTORY

_LISTED = 5


def version_ambiguity(states: Sequence[OperatorState], version: int) -> str | None:
    """Why a saved version number cannot be read by the last state's history, or None if it can.

    `states` is the operator `across` a lineage. A retracted release does not count, and neither
    does a change of wording.
    """
    *earlier, newest = states
    op = newest.name
    expected = newest.history.up_to(version)
    checked: set[int] = set()
    for other in reversed(earlier):
        for prefix in other.history.prefixes():
            if prefix.version < version or prefix.key in checked:
                break
            checked.add(prefix.key)
            if prefix.version == version and prefix.key != expected.key:
                there, here = other.state.ref, newest.state.ref
                if expected.version < version:
                    return f"version {version} of {op} was released in {there}, but {here} lacks it"
                return f"version {version} of {op} means one thing in {there} and another in {here}"
    return None


def release_warnings(earlier: RegistryState, later: RegistryState) -> Iterator[str]:
    """What `later` takes back of the release `earlier`. Both are in one log."""
    journal = pointers_of(later).journal
    old, new = pointers_of(earlier).all(HISTORY), pointers_of(later).all(HISTORY)
    reader = HistoryReader()
    dropped: list[str] = []
    shortened: list[str] = []
    rewritten: list[str] = []
    for op in _comparable_operators(earlier, later):
        name = op if op in new else later.current_name(op)
        if name is None:
            dropped.append(op)
        elif op in old and not _continues(journal, new.get(name, 0), old[op]):
            was, now = reader.of(earlier, op), reader.of(later, name)
            if lost := was.since(now):
                first = lost[0].version
                (rewritten if first <= now.version else shortened).append(f"{name} version {first}")
    if dropped:
        yield (
            f"{later.ref} lacks {_listed(dropped)}, released in {earlier.ref}:"
            f" saved models that use {'it' if len(dropped) == 1 else 'them'} cannot be migrated"
        )
    if shortened:
        yield (
            f"{later.ref} lacks {_listed(shortened)}, released in {earlier.ref}:"
            " migrations from or to such a version will be refused, even if its number is reused"
        )
    if rewritten:
        yield (
            f"{later.ref} changes the meaning of {_listed(rewritten)}, released in {earlier.ref}:"
            " a saved model does not say which it means, so migrations from or to such a version"
            " and those after it will be refused. Add a checkpoint instead of editing one"
        )


def retraction_warning(journal: Journal, event: CheckpointAdded | OperatorRegistered) -> str | None:
    """The consequence of retracting an event that a release holds, or None if none holds it."""
    for release in releases_in(journal, event.registry, journal.size()):
        if release.seq < event.seq:
            continue
        tip = pointers_of(release_state(journal, release)).one(HISTORY, event.op)
        if not _continues(journal, tip or 0, event.seq):
            continue
        if isinstance(event, OperatorRegistered):
            return (
                f"{event.op} was released in {release.ref}:"
                " saved models that use it can no longer be migrated"
            )
        return (
            f"{event.op} version {event.version} was released in {release.ref}, and saved models"
            " may carry that number: migrations from or to it will be refused, even if it is"
            " reused. To undo a released change, add a checkpoint that reverses it"
        )
    return None


def _comparable_operators(earlier: RegistryState, later: RegistryState) -> list[str]:
    """A state with no signatures in a dialect says nothing of that dialect's operators."""
    shared = [dialect for dialect in earlier.dialects() if dialect in later.dialects()]
    return sorted(set(pointers_of(earlier).all(HISTORY)).union(*map(earlier.operators, shared)))


def _continues(journal: Journal, tip: int, seq: int) -> bool:
    """Whether the history that ends in event `tip` holds event `seq`."""
    while tip > seq and journal.index.step(tip):
        tip = parent_of(journal, tip)
    return tip == seq


def _listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - _LISTED} more" if len(names) > _LISTED else ""
    return ", ".join(names[:_LISTED]) + more
