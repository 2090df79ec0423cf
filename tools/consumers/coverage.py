"""From the runs on one consumer to its coverage.

A consumer's faults are many, and each shows in few runs. So unlike Paddle's own, they are never put
down to one exact value, which would clear its neighbours.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Literal, NamedTuple

from opledger.domain.coverage import ABSENT, Coverage, Failure, Setting, Trials
from opledger.frameworks.paddle.consumers.geometry import (
    BROADCASTING,
    MAY_STRETCH,
    SIGNS,
    STRETCHES,
)
from opledger.frameworks.paddle.consumers.settings import SCALAR, SCALAR_OUTPUT, UNUSUAL
from opledger.frameworks.paddle.release_settings import CONSTANTS
from opledger.sweep.paddle.comparing import RunDifference
from opledger.sweep.paddle.coverage import Cause, Condition, Operator
from opledger.sweep.paddle.models import SavedModel
from opledger.sweep.paddle.nodes import SweptNode

_HELPERS = {
    "assign", "cast", "reshape", "reshape2", "shape", "shape64", "slice", "squeeze", "squeeze2",
    "unsqueeze", "unsqueeze2",
}  # fmt: skip
_LONGEST_CAUSE = 3
_CASES_FOR_CERTAINTY = 3
_RIVALS_KEPT = 4
_REQUIRED, _DETAIL, _NEIGHBOUR = 2, 3, 4
"""How contrived a condition is."""


Doubts = Literal["needed", "all", "undisputed"]
"""Which failures to list. A doubt about a setting that never worked is not needed, and one that
could as well be about another operator is disputed."""
Working = Mapping[Operator, "_Working"]


class Observation(NamedTuple):
    model: SavedModel
    """As the consumer got it."""
    nodes: Sequence[SweptNode]
    difference: RunDifference | None


def coverage_of(
    observations: Iterable[Observation], doubts: Doubts = "needed"
) -> dict[str, dict[str, Coverage]]:
    """By dialect and operator."""
    seen = list(observations)
    failed = [each for each in seen if each.difference]
    worked = {node for each in seen if not each.difference for node in each.nodes}
    # A node that goes wrong all by itself only got by on the sizes or values of its other runs.
    for each in [each for each in failed if worked.issuperset(each.nodes)]:
        if len(suspects := _suspects(each.nodes)) == 1:
            worked.discard(suspects[0])
    worked -= _stretching_on_trust(worked)
    working: dict[Operator, _Working] = defaultdict(_Working)
    for node in worked:
        working[node.dialect, node.op].add(node)
    failures: dict[Operator, list[Failure]] = defaultdict(list)
    for cause, failure, is_alone in _failures(working, failed):
        is_implied = failure.outcome == "unknown" and working[cause.operator].never_had(
            cause.conditions
        )
        if {"needed": not is_implied, "all": True, "undisputed": is_alone}[doubts]:
            failures[cause.operator].append(failure)
    found: dict[str, dict[str, Coverage]] = defaultdict(dict)
    for dialect, op in sorted(working):
        wrong = sorted(failures[dialect, op], key=lambda each: list(each.settings.items()))
        trials = Trials(worked=working[dialect, op].values(wrong), failed=tuple(wrong))
        if trials.worked is not None or wrong:
            found[dialect][op] = Coverage(op=op, dialect=dialect, trials=(trials,))
    return dict(found)


def _stretching_on_trust(worked: set[SweptNode]) -> set[SweptNode]:
    """Nodes whose open sizes may come to differ, of operators not seen to stretch each operand."""
    kinds = {node: dict(node.required).get(BROADCASTING) for node in worked}
    seen = {(node[:2], kind.kind) for node, kind in kinds.items() if kind}
    return {
        node
        for node, kind in kinds.items()
        if kind and kind.kind == MAY_STRETCH
        if not all((node[:2], each) in seen for each in STRETCHES)
    }


def _suspects(nodes: Sequence[SweptNode]) -> list[SweptNode]:
    """The operators that only help to spell a case out count if there is no other."""
    real = [node for node in nodes if node.op not in (*CONSTANTS, "scale")]
    return [node for node in real if node.op not in _HELPERS] or real or list(nodes)


def _conditions(node: SweptNode) -> dict[Condition, int]:
    found = {}
    for name, setting in node.details:
        if not name.startswith("the source"):
            found[name, setting.kind] = _DETAIL
        elif setting.exact not in ("feed", "data"):
            found[name, setting.exact] = _NEIGHBOUR
            if setting.kind != "another operator":
                found[name, setting.kind] = _DETAIL
    for name, setting in node.required:
        if name.startswith("the rank"):
            found[name, setting.exact] = _DETAIL
        found[name, setting.kind] = _REQUIRED
    return found


class _Working:
    """The nodes of one operator that worked. Sets of them are the bits of an integer."""

    def __init__(self) -> None:
        self.nodes: list[SweptNode] = []
        self._having: dict[Condition, int] = defaultdict(int)
        self._requiring: dict[str, int] = defaultdict(int)

    def add(self, node: SweptNode) -> None:
        bit = 1 << len(self.nodes)
        self.nodes.append(node)
        for condition in _conditions(node):
            self._having[condition] |= bit
        for name, _ in node.required:
            self._requiring[name] |= bit

    def meeting(self, conditions: Iterable[Condition]) -> int:
        found = (1 << len(self.nodes)) - 1
        for name, value in conditions:
            found &= ~self._requiring[name] if value == ABSENT else self._having[name, value]
        return found

    def conditions_of(self, node: SweptNode) -> dict[Condition, int]:
        """With the required settings that it lacks, but not those that all working nodes share."""
        names = {name for name, _ in node.required}
        lacking = (n for n, some in self._requiring.items() if some and n not in names)
        absent = {(name, ABSENT): _DETAIL for name in lacking if not name.startswith(UNUSUAL)}
        everyone = self.meeting(())
        found = _conditions(node) | absent
        return {each: cost for each, cost in found.items() if self.meeting([each]) != everyone}

    def untried(self, node: SweptNode) -> Iterator[tuple[tuple[Condition, ...], int]]:
        """The required settings that never worked. If none did, that is the cause."""
        if not self.nodes:
            yield (), 0
        for condition, cost in self.conditions_of(node).items():
            if (cost == _REQUIRED or condition[1] == ABSENT) and not self.meeting([condition]):
                yield (condition,), cost

    def never_had(self, conditions: tuple[Condition, ...]) -> bool:
        if len(conditions) != 1 or self.meeting(conditions):
            return not self.nodes
        ((name, value),) = conditions
        return value == ABSENT or (bool(self._requiring[name]) and not value.isdigit())

    def causes(self, node: SweptNode) -> Iterator[tuple[tuple[Condition, ...], int]]:
        """Each least set of its conditions that no working node meets."""
        costs = self.conditions_of(node)
        telling, possible = sorted(costs), {()}
        for length in range(1, _LONGEST_CAUSE + 1):
            for chosen in combinations(telling, length):
                if all(part in possible for part in combinations(chosen, length - 1)):
                    if self.meeting(chosen):
                        possible.add(chosen)
                    else:
                        yield chosen, sum(costs[each] for each in chosen)

    def rarest(self, node: SweptNode) -> tuple[Condition, ...]:
        """The two conditions that the fewest working nodes share with it."""
        costs = self.conditions_of(node)
        pairs = combinations(sorted(costs), min(len(costs), 2))
        return min(pairs, key=lambda two: (self.meeting(two).bit_count(), sum(map(costs.get, two))))

    def values(self, failures: Sequence[Failure]) -> dict[str, tuple[str, ...]] | None:
        if not self.nodes:
            return None
        settings: dict[str, set[Setting]] = defaultdict(set)
        for name, setting in frozenset().union(*(node.required for node in self.nodes)):
            settings[name].add(setting)
        blamed = {n for each in failures for n, v in each.settings.items() if v in tuple("1234")}
        found = {}
        for name, seen in sorted(settings.items()):
            # One value may have worked by being ignored. Two different ones stand for their kinds.
            is_general = len(seen) > 1 and not (name.startswith("the rank") and name in blamed)
            values = {each.kind if is_general else each.exact for each in seen}
            may_lack = (
                name.startswith(UNUSUAL) or "used" in values or self.meeting([(name, ABSENT)])
            )
            values |= {"never negative"} if name == SIGNS else set()
            values |= {SCALAR} if SCALAR_OUTPUT in values else set()
            found[name] = tuple(sorted(values | ({ABSENT} if may_lack else set())))
        return found


def _causes(search: Callable, working: Working, nodes: Iterable[SweptNode]) -> dict[Cause, int]:
    """With how contrived each is."""
    return {
        Cause(node[:2], conditions): cost
        for node in nodes
        for conditions, cost in search(working[node[:2]], node)
    }


def _of_the_suspects(working: Working, nodes: Sequence[SweptNode]) -> dict[Cause, int]:
    """If no setting tells, sizes or values do. Then those like the most unusual are doubted."""
    suspects = _suspects(nodes)
    if found := _causes(_Working.causes, working, suspects):
        return found
    alike = [Cause(node[:2], working[node[:2]].rarest(node)) for node in suspects]
    return {min(alike, key=lambda c: (working[c.operator].meeting(c.conditions).bit_count(), c)): 9}


def _failures(
    working: Working, failed: Sequence[Observation]
) -> Iterator[tuple[Cause, Failure, bool]]:
    """Again and again, the causes that explain most of the remaining failures.

    Each comes with whether it has no rival.
    """
    explained: dict[Cause, set[int]] = defaultdict(set)
    costs: dict[Cause, int] = {}
    for index, (_, nodes, _) in enumerate(failed):
        found = _causes(_Working.untried, working, nodes)
        if not found:
            helpers = set(nodes).difference(_suspects(nodes))
            found = _causes(_Working.causes, working, helpers) | _of_the_suspects(working, nodes)
        for cause, cost in found.items():
            explained[cause].add(index)
            costs[cause] = cost
    while explained:
        best = min(explained, key=lambda cause: (-len(explained[cause]), costs[cause], cause))
        cases = set(explained[best])
        alike = sorted((c for c in explained if explained[c] == cases), key=lambda c: (costs[c], c))
        # Each operator that may be to blame is doubted, however contrived its cause.
        first = list({cause.operator: cause for cause in reversed(alike)}.values())
        rivals = [cause for cause in alike if costs[cause] <= costs[best] + 1][:_RIVALS_KEPT]
        rivals = list(dict.fromkeys([*rivals, *first]))
        differences = [failed[index].difference for index in sorted(cases)]
        outcomes = {each.outcome for each in differences}
        is_alone = len(first) == 1
        is_certain = is_alone and len(cases) >= _CASES_FOR_CERTAINTY and len(outcomes) == 1
        is_certain &= [costs[each] for each in alike].count(costs[best]) == 1
        if is_certain and not working[best.operator].meeting(best.conditions):
            (outcome,) = outcomes
            says = Counter(each.text for each in differences).most_common(1)[0][0]
            fields = {"outcome": outcome, "says": says if outcome == "fails" else None}
            yield best, Failure(settings=dict(best.conditions), **fields), True
            rivals.remove(best)
        yield from ((each, Failure(settings=dict(each.conditions)), is_alone) for each in rivals)
        explained = {cause: left for cause, each in explained.items() if (left := each - cases)}
