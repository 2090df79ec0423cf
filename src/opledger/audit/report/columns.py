"""How one operator changes from each release to the next."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

from opledger.domain.changes import Checkpoint
from opledger.domain.compare import SignatureChange, compare_signatures
from opledger.domain.coverage_changes import CoverageChange
from opledger.ledger.differences import coverage_changes, runtime_coverage
from opledger.ledger.histories import EMPTY, CheckpointChain, HistoryReader
from opledger.ledger.journal import Journal
from opledger.ledger.state import RegistryState, pointers_of, read_signature
from opledger.projections.tables import HISTORY, SIGNATURE


class Column:
    """A release, or what was written since the last one."""

    def __init__(self, label: str, state: RegistryState, renames: Mapping[str, str]) -> None:
        pointers = pointers_of(state)
        self.label = label
        self.state = state
        self.seq = pointers.upto
        self.histories = pointers.all(HISTORY)
        self.signatures = {name: pointers.all(SIGNATURE + name) for name in pointers.dialects}
        held = set(self.histories).union(
            *self.signatures.values(), *runtime_coverage(state).values()
        )
        self.former_names = {
            new: old for old, new in renames.items() if old in held and new not in held
        }
        """By its newest name, what an operator that was later renamed is called here."""
        self.operators = held.difference(self.former_names.values()).union(self.former_names)
        """Under their newest names."""

    def holds(self, op: str) -> bool:
        return op in self.operators


@dataclass
class ColumnChanges:
    """What changed in one column. `first`, and the int in a pair, are event numbers."""

    column: int
    seq: int
    version: int
    first: int | None = None
    is_back: bool = False
    checkpoints: list[Checkpoint] = field(default_factory=list)
    dropped: list[Checkpoint] = field(default_factory=list)
    changes: list[tuple[int, SignatureChange]] = field(default_factory=list)
    added_to: list[tuple[int, str]] = field(default_factory=list)
    removed_from: list[str] = field(default_factory=list)
    measured: list[CoverageChange] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.first or self.added_to or self.mark)

    @property
    def mark(self) -> str:
        """A key of MARKS, or nothing. The first column adds nothing: it is the starting point."""
        undeclared = any(not change.declared for _, change in self.changes)
        if self.dropped:
            return "dropped"
        if self.checkpoints:
            return "both" if undeclared else "declared"
        if self.changes:
            return "undeclared" if undeclared else "declared"
        if self.measured:
            return "measured"
        if self.removed_from:
            return "removed"
        return "added" if self.column and (self.first or self.is_back) else ""

    @property
    def summary(self) -> str:
        """The names that changed."""
        declared = (change for step in reversed(self.checkpoints) for change in step.changes)
        names = [change.to or change.name or "behaviour" for change in declared]
        names += [change.name for _, change in self.changes]
        names += [change.description for change in self.measured]
        return ", ".join(dict.fromkeys(names)) or (
            "checkpoint dropped" if self.dropped else self.checkpoints[-1].note
        )

    def only(self, shown: Callable[[int], bool]) -> "ColumnChanges":
        """A copy without the changes whose events are filtered out."""
        return replace(
            self,
            is_back=self.is_back and any(shown(seq) for seq, _ in self.added_to),
            first=self.first if self.first and shown(self.first) else None,
            checkpoints=[
                step
                for step in self.checkpoints
                if step.seq and any(map(shown, range(step.seq, step.seq + len(step.changes) + 1)))
            ],
            dropped=self.dropped if self.dropped and shown(self.seq) else [],
            changes=[(seq, change) for seq, change in self.changes if shown(seq)],
            added_to=[(seq, dialect) for seq, dialect in self.added_to if shown(seq)],
            removed_from=self.removed_from if self.removed_from and shown(self.seq) else [],
            measured=self.measured if self.measured and shown(self.seq) else [],
        )


def changes_by_column(
    journal: Journal, op: str, columns: Sequence[Column]
) -> Iterator[ColumnChanges]:
    """The columns in which the operator changed. `op` is its newest name.

    A column without signatures in a dialect says nothing about that dialect.
    """
    reader, history = HistoryReader(), EMPTY
    seen: dict[str, tuple[int | None, CheckpointChain]] = {}
    is_known = was_held = False
    for index, column in enumerate(columns):
        name = column.former_names.get(op, op)
        tip = column.histories.get(name)
        before, history = history, reader.ending_in(journal, tip)
        step = ColumnChanges(index, column.seq, history.version)
        step.checkpoints, step.dropped = history.since(before), before.since(history)
        for dialect, held in column.signatures.items():
            (old, then), new = seen.get(dialect, (None, EMPTY)), held.get(name)
            seen[dialect] = new, history
            if old and new and old != new:
                pair = read_signature(journal, old), read_signature(journal, new)
                changes = compare_signatures(*pair, history.since(then))
                step.changes += [(new, change) for change in changes if not change.extra]
            elif old and not new:
                step.removed_from.append(dialect)
            elif new and not old:
                step.added_to.append((new, dialect))
        if index:
            step.measured = list(coverage_changes(columns[index - 1].state, column.state, name))
        step.is_back = is_known and bool(step.added_to) and not was_held
        was_held = column.holds(op)
        if not is_known and was_held:
            step.first, is_known = step.added_to[0][0] if step.added_to else tip or column.seq, True
        if step:
            yield step
