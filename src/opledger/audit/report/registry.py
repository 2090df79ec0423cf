"""What the page shows of one registry: a row for each operator, a column for each release."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

from opledger.audit.report.columns import Column, ColumnChanges, changes_by_column
from opledger.domain.codec import read_fields
from opledger.domain.events import RuleAdded
from opledger.domain.refs import LOCAL
from opledger.domain.rules import Rule
from opledger.ledger.events import EventFilter, accepts, needs_fields
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import FALLBACK_REGISTRY, release_state, releases_in, working_state
from opledger.ledger.state import operator_renames, pointers_of

MARKS = {
    "declared": "declared",
    "undeclared": "undeclared",
    "both": "partly declared",
    "dropped": "checkpoint dropped",
    "measured": "ran differently",
    "added": "added",
    "removed": "removed",
}
_CHANGES = ("declared", "undeclared", "both", "dropped", "measured")


@dataclass(frozen=True)
class Row:
    op: str
    cells: list[str]
    """The CSS classes of each column's cell."""
    steps: list[ColumnChanges]
    rules: list[Rule]
    version: int
    summaries: dict[int, str]
    """By column, what changed there. A rule that names no column is at -1."""

    @property
    def summary(self) -> str:
        newest_first = sorted(self.summaries, reverse=True)
        return "; ".join(self.summaries[column] for column in newest_first)[:200]


@dataclass(frozen=True)
class Overview:
    changed: list[str]
    """Changed operators, by the number of releases that changed them, then by recency."""
    unchanged: list[str]
    """Operators that were at most added or removed."""
    totals: list[Counter[str]]
    """For each column, how many operators have each mark."""
    undeclared: int

    @property
    def max_changes(self) -> int:
        return max([1, *(sum(column[mark] for mark in _CHANGES) for column in self.totals)])


class Registry:
    """Rows are built when asked for, and not kept, so a large registry needs little memory."""

    def __init__(self, journal: Journal, name: str, upto: int, only: EventFilter) -> None:
        self.name = name
        self._journal = journal
        self._only = only
        self._shown = _event_test(journal, replace(only, registry=None, op=None))
        working = working_state(journal, name, upto)
        renames = operator_renames(working)
        self.columns = [
            Column(release.name, release_state(journal, release), renames)
            for release in releases_in(journal, name, upto)
        ]
        if pointers_of(working).has_writes():
            self.columns.append(Column("not released", working, renames))
        self._rules: dict[str, list[Rule]] = defaultdict(list)
        found = journal.index.records(RuleAdded.__name__, name, None, upto)
        latest = {event.name: event for event in (journal.event_as(RuleAdded, s) for s in found)}
        for event in latest.values():
            if self._shown is None or self._shown(event.seq):
                for op in {op for _, op in event.rule.operators()}:
                    self._rules[renames.get(op, op)].append(event.rule)

    @property
    def lacks_signatures(self) -> bool:
        """Whether only some of its releases have signatures."""
        return len({bool(column.signatures) for column in self.columns}) > 1

    @cached_property
    def overview(self) -> Overview:
        known = set(self._rules).union(*(column.operators for column in self.columns))
        totals: list[Counter[str]] = [Counter() for _ in self.columns]
        ranks, unchanged, undeclared = {}, [], 0
        for op in sorted(known & {self._only.op} if self._only.op else known):
            row = self.row(op)
            if row.summaries:
                ranks[op] = -len(row.summaries), -max(row.summaries)
            elif row.steps or row.rules:
                unchanged.append(op)
            undeclared += any(step.mark in ("undeclared", "both") for step in row.steps)
            for step in row.steps:
                totals[step.column][step.mark] += 1
        return Overview(sorted(ranks, key=ranks.__getitem__), unchanged, totals, undeclared)

    def row(self, op: str) -> Row:
        steps = list(changes_by_column(self._journal, op, self.columns))
        version = steps[-1].version if steps else 0
        if self._shown:
            steps = [kept for step in steps if (kept := step.only(self._shown))]
        rules = self._rules.get(op, [])
        cells, had_signature = [], False
        for column in self.columns:
            if column.signatures:
                name = column.former_names.get(op, op)
                had_signature = any(name in held for held in column.signatures.values())
            # Where nobody read signatures, an operator may have changed, or gone.
            is_unseen = had_signature and not column.signatures
            cells.append("unseen" if is_unseen else "held" if column.holds(op) else "")
        for step in steps:
            cells[step.column] = step.mark or cells[step.column]
        summaries = {step.column: step.summary for step in steps if step.mark in _CHANGES}
        labels = [column.label for column in self.columns]
        for rule in (rule for rule in rules if rule.effect != "same"):
            named = [n for n, label in enumerate(labels) if label in (rule.since, rule.until)]
            summaries[named[0] if named else -1] = rule.summary
            for index in named:
                cells[index] = f"{cells[index].partition(' ')[0]} rule"
        return Row(op, cells, steps, rules, version, summaries)


def registries(journal: Journal, upto: int, only: EventFilter) -> list[Registry]:
    """The registries with something to show, the user's own first."""
    names = [name for name in journal.index.registries() if only.registry in (None, name)]
    names.sort(key=lambda name: (name != LOCAL, name != FALLBACK_REGISTRY, name))
    found: Iterator[Registry] = (Registry(journal, name, upto, only) for name in names)
    return [one for one in found if one.overview.changed or one.overview.unchanged]


def _event_test(journal: Journal, only: EventFilter) -> Callable[[int], bool] | None:
    """A test of whether an event passes the filter, or None if all do."""
    if not needs_fields(only) and only.first <= 1 and only.last is None:
        return None

    def passes(seq: int) -> bool:
        in_range = only.first <= seq and (only.last is None or seq <= only.last)
        return in_range and accepts(only, read_fields(journal.store.bodies(seq, seq)[0]))

    return passes
