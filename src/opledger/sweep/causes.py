"""Finds the few combinations of settings that account for the runs of an operator that went wrong.

A cause is a combination that no working run had. Choosing the fewest is set cover, which is done
greedily. Sets of runs are the bits of an integer.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import combinations
from operator import and_, or_
from typing import Literal, NamedTuple

from opledger.domain.coverage import ABSENT, UNDETERMINED, Failure, NodeSettings, Trials

Outcome = Literal["works", "fails", "differs", "unknown"]
Pair = tuple[str, str]
"""A setting's name, and a value or a kind."""
Cause = tuple[Pair, ...]

_LONGEST_SEARCHED = 3
_MOST_ALTERNATIVES = 4


class Observation(NamedTuple):
    settings: NodeSettings
    outcome: Outcome
    says: str | None = None


def summarise(runs: Sequence[Observation]) -> Trials:
    working = [run.settings.required for run in runs if run.outcome == "works"]
    if not working:
        failure = _failure((), runs, is_certain=True)
        return Trials(failed=(failure,) if failure.outcome != "unknown" else ())
    worked = {
        name: tuple(sorted({each[name].kind if name in each else ABSENT for each in working}))
        for name in sorted({name for each in working for name in each})
    }
    return Trials(worked=worked, failed=tuple(sorted(_Runs(runs).failures(), key=_order)))


def vouches_for(trials: Trials, settings: NodeSettings) -> bool:
    """Whether a node with these settings would be called fine."""
    everything = settings.with_details()
    doubted = any(failure.may_match(everything) for failure in trials.failed)
    return trials.worked is not None and not doubted and not trials.untried(settings.required)


def narrowed(run: Observation, within: Mapping[str, str], others: Sequence[Observation]) -> Failure:
    """A doubt about nodes like `run`: `within`, and what tells it from the working `others`."""
    runs = _Runs([run, *others])
    causes = list(runs.shortest_causes(0, among=runs.having(tuple(within.items()))))
    settings = dict(within) | dict(min(causes, key=runs.preference, default=()))
    return Failure(settings=dict(sorted(settings.items())), says=run.says)


class _Runs:
    def __init__(self, runs: Sequence[Observation]) -> None:
        self.runs = runs
        self.required = {name for run in runs for name in run.settings.required}
        everything = [run.settings.with_details() for run in runs]
        names = sorted({name for settings in everything for name in settings})
        self.pairs: list[list[Pair]] = []
        self.holders: dict[Pair, int] = defaultdict(int)
        for index, settings in enumerate(everything):
            # The kind comes first, and the exact value counts only where it tells more.
            values = (
                (name, settings[name][::-1] if name in settings else [ABSENT]) for name in names
            )
            pairs = ((name, value) for name, each in values for value in dict.fromkeys(each))
            self.pairs.append([pair for pair in pairs if pair[1] != UNDETERMINED])
            for pair in self.pairs[-1]:
                self.holders[pair] |= 1 << index
        self.all = (1 << len(runs)) - 1
        self.working = sum(1 << i for i, run in enumerate(runs) if run.outcome == "works")

    def having(self, cause: Cause) -> int:
        return reduce(and_, map(self.holders.__getitem__, cause), self.all)

    def failures(self) -> Iterator[Failure]:
        """A required value that never worked is the cause of last resort.

        It is doubted anyway, so it is listed only if its outcome is certain.
        """
        never: dict[Cause, int] = {
            (pair,): runs
            for pair, runs in self.holders.items()
            if pair[0] in self.required and not runs & self.working
        }
        left = self.all & ~self.working & ~reduce(or_, never.values(), 0)
        covers = {
            cause: self.having(cause)
            for index in _members(left)
            for cause in [*self.shortest_causes(index, self.all)] or [self._grown(index)]
        }
        explained = 0
        for alike in self._cover(left, covers):
            is_certain = len(alike) == 1 and covers[alike[0]].bit_count() > 1
            for cause in alike[:_MOST_ALTERNATIVES]:
                explained |= covers[cause]
                yield self._failure(cause, is_certain)
        for cause, *_ in self._cover(reduce(or_, never.values(), 0) & ~explained, never):
            if (failure := self._failure(cause, is_certain=True)).outcome != "unknown":
                yield failure

    def _cover(self, left: int, covers: Mapping[Cause, int]) -> Iterator[list[Cause]]:
        """Each list accounts for the same runs of `left`, so any of its causes may be the one."""
        while left:
            gain = {
                cause: ((runs & left).bit_count(), not runs & self.working, -len(cause))
                for cause, runs in covers.items()
            }
            most = max(gain.values())
            ranked = sorted((cause for cause in covers if gain[cause] == most), key=self.preference)
            covered, lacking = covers[ranked[0]] & left, self.preference(ranked[0])[0]
            yield [
                cause
                for cause in ranked
                if covers[cause] & left == covered and self.preference(cause)[0] == lacking
            ]
            left &= ~covered

    def _failure(self, cause: Cause, is_certain: bool) -> Failure:
        return _failure(cause, [self.runs[i] for i in _members(self.having(cause))], is_certain)

    def preference(self, cause: Cause) -> tuple[int, int, Cause]:
        """A setting that a node has is a likelier cause than one that it lacks."""
        lacking = sum(value == ABSENT or value == "left out" for _, value in cause)
        return lacking, sum(name not in self.required for name, _ in cause), cause

    def shortest_causes(self, index: int, among: int) -> Iterator[Cause]:
        rivals = self.working & among
        pairs = sorted(self.pairs[index], key=lambda pair: self.preference((pair,))[:2])
        pairs = [pair for pair in pairs if rivals & ~self.holders[pair]]
        if alone := {
            (p[0], self.holders[p]): p for p in pairs[::-1] if not self.holders[p] & rivals
        }:
            yield from ((pair,) for pair in alone.values())
            return
        # Settings that always go together, as an input and its rank do, count as one.
        distinct = {self.holders[pair]: pair for pair in pairs[::-1]}
        masks = sorted((pair, runs & rivals) for runs, pair in distinct.items())
        if not rivals or reduce(and_, (mask for _, mask in masks), rivals):
            return
        for length in range(2, _LONGEST_SEARCHED + 1):
            found = [
                tuple(pair for pair, _ in chosen)
                for chosen in combinations(masks, length)
                if not reduce(and_, (mask for _, mask in chosen))
            ]
            if found:
                yield from found
                return

    def _grown(self, index: int) -> Cause:
        """A long cause. If a working run has the same settings, the values decide: doubt all."""
        if self.having(tuple(self.pairs[index])) & self.working:
            required = self.runs[index].settings.required
            return tuple(sorted((name, setting.kind) for name, setting in required.items()))
        cause: list[Pair] = []
        rivals = self.working
        while rivals:
            pair = min(self.pairs[index], key=lambda p: (self.holders[p] & rivals).bit_count())
            cause.append(pair)
            rivals &= self.holders[pair]
        return tuple(sorted(cause))


def _members(bits: int) -> list[int]:
    return [index for index in range(bits.bit_length()) if bits >> index & 1]


def _failure(cause: Cause, runs: Sequence[Observation], is_certain: bool) -> Failure:
    outcomes = {run.outcome for run in runs}
    outcome = outcomes.pop() if is_certain and len(outcomes) == 1 else "unknown"
    says = next((run.says for run in runs if run.says), None)
    assert outcome != "works"
    return Failure(settings=dict(cause), outcome=outcome, says=says)


def _order(failure: Failure) -> tuple[bool, list[Pair]]:
    return failure.outcome == "unknown", sorted(failure.settings.items())
