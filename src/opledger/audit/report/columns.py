"""How one operator changes from each release to the next."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from opledger.domain.changes import Checkpoint
from opledger.domain.compare import SignatureChange, common_length, compare_signatures
from opledger.ledger.journal import Journal
from opledger.ledger.state import Pointers, read_checkpoint, read_signature
from opledger.projections.tables import HISTORY, SIGNATURE


class Column:
    """A release, or what was written since the last one."""

    def __init__(self, label: str, pointers: Pointers) -> None:
        self.label = label
        self.seq = pointers.upto
        self.histories = pointers.all(HISTORY)
        self.signatures = {name: pointers.all(SIGNATURE + name) for name in pointers.dialects}

    def operators(self) -> set[str]:
        return set(self.histories).union(*self.signatures.values())

    def holds(self, op: str) -> bool:
        return op in self.histories or any(op in held for held in self.signatures.values())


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
        if self.removed_from:
            return "removed"
        return "added" if self.column and (self.first or self.is_back) else ""

    @property
    def summary(self) -> str:
        """The names that changed."""
        declared = (change for step in reversed(self.checkpoints) for change in step.changes)
        names = [change.name or "behaviour" for change in declared]
        names += [change.name for _, change in self.changes]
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
        )


def changes_by_column(
    journal: Journal, op: str, columns: Sequence[Column]
) -> Iterator[ColumnChanges]:
    """Yield the columns that change `op`. One that lacks a dialect is skipped for it."""
    tip: int | None = None
    history: list[Checkpoint] = []
    seen: dict[str, tuple[int | None, list[Checkpoint]]] = {}
    is_known = False
    for index, column in enumerate(columns):
        before = history
        if column.histories.get(op) != tip:
            tip = column.histories.get(op)
            chain = journal.index.steps([tip]) if tip else []
            history = [read_checkpoint(journal, link) for link in chain]
        step = ColumnChanges(index, column.seq, len(history))
        if history is not before:
            kept = common_length(before, history)
            step.checkpoints, step.dropped = history[kept:], before[kept:]
        for dialect, held in column.signatures.items():
            (old, then), new = seen.get(dialect, (None, [])), held.get(op)
            seen[dialect] = new, history
            if old and new and old != new:
                pair = read_signature(journal, old), read_signature(journal, new)
                changes = compare_signatures(*pair, history[common_length(then, history) :])
                step.changes += [(new, change) for change in changes if not change.extra]
            elif old and not new:
                step.removed_from.append(dialect)
            elif new and not old:
                step.added_to.append((new, dialect))
        step.is_back = is_known and bool(step.added_to) and not columns[index - 1].holds(op)
        if not is_known and column.holds(op):
            step.first, is_known = step.added_to[0][0] if step.added_to else tip, True
        if step:
            yield step
