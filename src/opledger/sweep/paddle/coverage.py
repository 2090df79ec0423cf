"""From the pairs of one engine to its coverage: what worked, and what its failures share."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import TYPE_CHECKING, NamedTuple

from opledger.domain.coverage import ABSENT, Coverage, Failure, Trials
from opledger.frameworks.paddle.release_settings import CONSTANTS, OPTIONAL, is_plumbing
from opledger.sweep.paddle.nodes import NodeReader, SweptNode
from opledger.sweep.paddle.survey import Pair, with_migrations

if TYPE_CHECKING:
    from opledger.sweep.paddle.comparing import RunDifference

Operator = tuple[str, str]
"""A dialect and a name."""
Condition = tuple[str, str]
"""A setting, and its value or the kind of its value."""

_LONGEST_CAUSE = 3
_CASES_FOR_CERTAINTY = 3
_RIVALS_KEPT = 2


class Cause(NamedTuple):
    """Settings that no working node of the operator had."""

    operator: Operator
    conditions: tuple[Condition, ...]


def coverage_of(pairs: Iterable[Pair], reader: NodeReader) -> dict[str, dict[str, Coverage]]:
    """By dialect and operator. A difference that a rule or a signature explains is left to them."""
    worked: set[SweptNode] = set()
    failed: list[tuple[Sequence[SweptNode], RunDifference]] = []
    for pair in with_migrations(pairs):
        if not pair.is_broken:
            worked.update(reader.nodes(pair.model, pair.engine.release))
        elif pair.difference and pair.is_ok:
            failed.append((reader.nodes(pair.model, pair.engine.release), pair.difference))
    return summarise(worked, failed)


def summarise(
    worked: Iterable[SweptNode], failed: Sequence[tuple[Sequence[SweptNode], RunDifference]]
) -> dict[str, dict[str, Coverage]]:
    """`failed` has the nodes of each model that went wrong, since any of them may be to blame."""
    by_operator: dict[Operator, list[SweptNode]] = defaultdict(list)
    for node in worked:
        by_operator[node.dialect, node.op].append(node)
    failures: dict[Operator, list[Failure]] = defaultdict(list)
    for operator, failure in _failures(_WorkingNodes(by_operator), failed):
        failures[operator].append(failure)
    found: dict[str, dict[str, Coverage]] = defaultdict(dict)
    for dialect, op in sorted({*by_operator, *failures}):
        if not is_plumbing(op):
            nodes, wrong = by_operator[dialect, op], failures[dialect, op]
            kinds = _kinds(nodes) if nodes else None
            wrong = [each for each in wrong if not _is_untried(each, kinds)]
            wrong.sort(key=lambda failure: list(failure.settings.items()))
            trials = Trials(worked=kinds, failed=tuple(wrong))
            found[dialect][op] = Coverage(op=op, dialect=dialect, trials=(trials,))
    return dict(found)


def _is_untried(failure: Failure, kinds: Mapping[str, Sequence[str]] | None) -> bool:
    """Whether it only raises a doubt about nodes that nothing vouches for anyway."""
    return failure.outcome == "unknown" and (
        kinds is None or any(n.startswith(OPTIONAL) and n not in kinds for n in failure.settings)
    )


def _kinds(nodes: Sequence[SweptNode]) -> dict[str, tuple[str, ...]]:
    kinds: dict[str, set[str]] = defaultdict(set)
    settings = {node.required for node in nodes}
    counts = Counter(name for each in settings for name, _ in each)
    for name, setting in frozenset().union(*settings):
        kinds[name].add(setting.kind)
        if counts[name] < len(settings) or name.startswith(OPTIONAL):
            kinds[name].add(ABSENT)
    return {name: tuple(sorted(kinds[name])) for name in sorted(kinds)}


class _WorkingNodes:
    """For each condition, a bit for each working node of the operator that meets it."""

    def __init__(self, nodes: Mapping[Operator, Sequence[SweptNode]]) -> None:
        self._nodes = nodes
        self._bits: dict[Operator, dict[Condition, int]] = {}
        self._causes: dict[SweptNode, dict[Cause, int]] = {}

    def causes(self, node: SweptNode) -> Mapping[Cause, int]:
        """Each least set of its settings that no working node has, with how contrived it is."""
        if node not in self._causes:
            self._causes[node] = dict(self._search(node))
        return self._causes[node]

    def count(self, cause: Cause) -> int:
        """How many working nodes meet all of its conditions."""
        bits = self._index(cause.operator)
        meeting = (1 << len(self._nodes[cause.operator])) - 1
        for condition in cause.conditions:
            meeting &= bits.get(condition, 0)
        return meeting.bit_count()

    def _search(self, node: SweptNode) -> Iterator[tuple[Cause, int]]:
        operator = node.dialect, node.op
        everyone = (1 << len(self._nodes.get(operator, ()))) - 1
        if not everyone:
            yield Cause(operator, ()), 0
            return
        bits, own = self._index(operator), dict(node.required | node.details)
        costs = {(name, ABSENT): 3 for name, value in bits if value == ABSENT and name not in own}
        for name, setting in own.items():
            costs[name, setting.exact] = 4
            costs[name, setting.kind] = 2 if (name, setting) in node.required else 3
        telling = sorted(each for each in costs if bits.get(each, 0) != everyone)
        possible: dict[tuple[Condition, ...], int] = {(): everyone}
        for length in range(1, _LONGEST_CAUSE + 1):
            for chosen in combinations(telling, length):
                if all(part in possible for part in combinations(chosen, length - 1)):
                    if shared := possible[chosen[:-1]] & bits.get(chosen[-1], 0):
                        possible[chosen] = shared
                    else:
                        yield Cause(operator, chosen), sum(costs[each] for each in chosen)
            telling = [each for each in telling if (each,) in possible]

    def _index(self, operator: Operator) -> dict[Condition, int]:
        if operator not in self._bits:
            bits: dict[Condition, int] = defaultdict(int)
            present: dict[str, int] = defaultdict(int)
            for position, node in enumerate(self._nodes[operator]):
                for name, setting in node.required | node.details:
                    present[name] |= 1 << position
                    for value in setting:
                        bits[name, value] |= 1 << position
            everyone = (1 << len(self._nodes[operator])) - 1
            bits.update({(name, ABSENT): everyone & ~some for name, some in present.items()})
            self._bits[operator] = dict(bits)
        return self._bits[operator]


def _failures(
    working: _WorkingNodes, failed: Sequence[tuple[Sequence[SweptNode], RunDifference]]
) -> Iterator[tuple[Operator, Failure]]:
    """Again and again, the cause that explains most of the remaining failures."""
    explained: dict[Cause, set[int]] = defaultdict(set)
    costs: dict[Cause, int] = {}
    for index, (nodes, _) in enumerate(failed):
        suspects = _suspects(nodes)
        causes = {cause: cost for node in suspects for cause, cost in working.causes(node).items()}
        others = [node for node in nodes if not is_plumbing(node.op)]
        for node in () if causes else others:
            causes |= working.causes(node)
        if others and not causes:  # it depends on sizes or values: doubt the most unusual node
            varying = [node for node in others if node.op not in CONSTANTS] or others
            causes = {min(map(_likeness, varying), key=working.count): 0}
        for cause, cost in causes.items():
            explained[cause].add(index)
            costs[cause] = cost
    while explained:
        best = min(explained, key=lambda cause: (-len(explained[cause]), costs[cause], cause))
        cases = set(explained[best])
        differences = [failed[index][1] for index in sorted(cases)]
        outcome, agreeing = Counter(each.outcome for each in differences).most_common(1)[0]
        if agreeing >= _CASES_FOR_CERTAINTY and costs[best] + (not best.conditions):
            errors = Counter(each.text for each in differences if each.outcome == "fails")
            says = errors.most_common(1)[0][0] if outcome == "fails" else None
            yield best.operator, Failure(settings=dict(best.conditions), outcome=outcome, says=says)
        else:  # so few cases fit other causes just as well
            rivals = [c for c in explained if explained[c] == cases and costs[c] == costs[best]]
            for cause in sorted(rivals)[:_RIVALS_KEPT]:
                yield cause.operator, Failure(settings=dict(cause.conditions))
        explained = {cause: left for cause, each in explained.items() if (left := each - cases)}


def _suspects(nodes: Sequence[SweptNode]) -> list[SweptNode]:
    """Constants, and the `scale` that saving puts before each output, only if there is no other."""
    real = [node for node in nodes if not is_plumbing(node.op)]
    return [node for node in real if node.op not in CONSTANTS and not _is_copy(node)] or real


def _is_copy(node: SweptNode) -> bool:
    exact = {name: setting.exact for name, setting in node.required | node.details}
    factor = exact.get("scale", exact.get("the value of scale"))
    return node.op == "scale" and (factor, exact.get("bias")) == ("1", "0")


def _likeness(node: SweptNode) -> Cause:
    conditions = sorted((name, setting.kind) for name, setting in node.required | node.details)
    return Cause((node.dialect, node.op), tuple(conditions))
