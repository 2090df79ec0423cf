"""One operator's histories in many states, read so that each checkpoint is read once."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from opledger.domain.changes import Checkpoint, meaning, names_by_version
from opledger.domain.events import CheckpointAdded
from opledger.ledger.journal import Journal
from opledger.ledger.state import RegistryState, pointers_of, read_checkpoint
from opledger.projections.tables import HISTORY


@dataclass(frozen=True, eq=False)
class CheckpointChain:
    """A last checkpoint and the history before it. Histories that begin alike share objects."""

    last: Checkpoint
    before: "CheckpointChain | None" = field(repr=False)
    key: int
    """Equal for two histories of one reader if they differ in wording at most."""

    @property
    def version(self) -> int:
        return self.last.version

    def prefixes(self) -> Iterator["CheckpointChain"]:
        """This history, then each shorter one down to version 1."""
        history = self
        while history.before:
            yield history
            history = history.before

    def checkpoints(self) -> list[Checkpoint]:
        """Oldest first."""
        return [prefix.last for prefix in self.prefixes()][::-1]

    def up_to(self, version: int) -> "CheckpointChain":
        return next((prefix for prefix in self.prefixes() if prefix.version <= version), EMPTY)

    def since(self, other: "CheckpointChain") -> list[Checkpoint]:
        """The checkpoints after those that it shares with `other`, oldest first."""
        added = []
        for prefix in self.prefixes():
            other = other.up_to(prefix.version)
            if other.key == prefix.key:
                break
            added.append(prefix.last)
        return added[::-1]


EMPTY = CheckpointChain(Checkpoint(0, "", ()), None, 0)


class HistoryReader:
    def __init__(self) -> None:
        self._read: dict[tuple[Journal, int], CheckpointChain] = {}
        self._keys: dict[tuple[object, ...], int] = {}

    def of(self, state: RegistryState, op: str) -> CheckpointChain:
        pointers = pointers_of(state)
        return self.ending_in(pointers.journal, pointers.one(HISTORY, op))

    def ending_in(self, journal: Journal, seq: int | None) -> CheckpointChain:
        """`seq` is the last event of a history, or None for an operator that has none."""
        unread = []
        while seq and (journal, seq) not in self._read and (step := journal.index.step(seq)):
            unread.append(step)
            seq = parent_of(journal, seq)
        history = self._read.get((journal, seq or 0), EMPTY)
        for step in reversed(unread):
            last = read_checkpoint(journal, step)
            content = history.key, *map(meaning, last.changes)
            history = CheckpointChain(
                last, history, self._keys.setdefault(content, len(self._keys) + 1)
            )
            self._read[journal, step[0]] = history
        return history


def parent_of(journal: Journal, seq: int) -> int:
    """The event before a checkpoint in its operator's history."""
    parent = journal.event_as(CheckpointAdded, seq).parent
    if parent >= seq:
        raise journal.store.connection.damaged(f"event {seq} continues the later event {parent}")
    return parent


@dataclass(frozen=True)
class OperatorState:
    """An operator in one state, under the name that it has there."""

    state: RegistryState
    name: str
    history: CheckpointChain


def across(op: str, states: Sequence[RegistryState]) -> list[OperatorState]:
    """The operator in each state, through its renames. `op` is its name in the last state."""
    reader = HistoryReader()
    newest = reader.of(states[-1], op)
    names = names_by_version(op, newest.checkpoints())
    distinct = list(dict.fromkeys(reversed(names)))
    version_by_key = {prefix.key: prefix.version for prefix in newest.prefixes()}

    def likeness(found: OperatorState) -> tuple[int, bool]:
        keys = (prefix.key for prefix in found.history.prefixes())
        shared = next((version_by_key[key] for key in keys if key in version_by_key), 0)
        return shared, names[shared] == found.name

    def find(state: RegistryState) -> OperatorState:
        # An import can give a former name to another operator, so a name alone does not decide.
        held = [name for name in distinct if name in state] if len(distinct) > 1 else []
        found = [OperatorState(state, name, reader.of(state, name)) for name in held or [op]]
        return max(found, key=likeness) if len(found) > 1 else found[0]

    return list(map(find, states))
