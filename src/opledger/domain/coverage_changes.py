"""What one release of a runtime runs that another does not."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict, dataclass
from typing import Any, Literal

from opledger.domain.coverage import ABSENT, Coverage, Failure, Trials
from opledger.domain.targets import Reader, TargetProfile

Direction = Literal["gained", "lost"]
_OUTCOMES = {"fails": "fails", "differs": "gives other results", "unknown": "goes wrong at times"}


@dataclass(frozen=True)
class CoverageChange:
    """A difference in what was seen to work, for some versions of one operator."""

    op: str
    dialect: str
    versions: tuple[int, ...]
    """The opsets that define them. Empty for an operator without versions."""
    direction: Direction
    description: str

    def as_json(self) -> dict[str, Any]:
        """The fields, by name."""
        return {**asdict(self), "versions": list(self.versions)}

    def __str__(self) -> str:
        numbers = ", ".join(map(str, self.versions))
        which = f" version{'s' * (len(self.versions) > 1)} {numbers}" if numbers else ""
        return f"{self.dialect}{which}: {self.description}"


def compare_coverage(old: Coverage | None, new: Coverage | None) -> list[CoverageChange]:
    """None is an operator that was not run at all."""
    sides = [each for each in (old, new) if each]
    versions = sorted({n for each in sides for trials in each.trials for n in trials.versions})
    found: dict[tuple[Direction, str], list[int]] = defaultdict(list)
    for version in versions or [0]:
        before, after = ((each and each.of_version(version)) or Trials() for each in (old, new))
        for change in _changes(before, after):
            found[change] += [version] if version else []
    return [
        CoverageChange(sides[0].op, sides[0].dialect, tuple(numbers), *change)
        for change, numbers in found.items()
    ]


def _changes(old: Trials, new: Trials) -> Iterator[tuple[Direction, str]]:
    if old.worked is None or new.worked is None:
        if old.worked is not new.worked:
            yield ("gained", "runs") if old.worked is None else ("lost", "no longer runs")
        return
    told = []
    for name in sorted({*old.worked, *new.worked}.difference(old.ignored, new.ignored)):
        before, after = (each.get(name, (ABSENT,)) for each in (old.worked, new.worked))
        gained, lost = sorted({*after} - {*before}), sorted({*before} - {*after})
        if gained:
            yield "gained", f"works where {name} is {' or '.join(gained)}"
        if lost:
            yield "lost", f"no longer works where {name} is {' or '.join(lost)}"
        told += [{name: value} for value in (*gained, *lost)]
    for failure in _only_in(old, new, told):
        yield "gained", _described(failure, f"no longer {_OUTCOMES[failure.outcome]}")
    for failure in _only_in(new, old, told):
        yield "lost", _described(failure, _OUTCOMES[failure.outcome])


def _only_in(one: Trials, other: Trials, told: list[dict[str, str]]) -> list[Failure]:
    known = [*told, *(failure.settings for failure in other.failed)]
    return [failure for failure in one.failed if failure.settings not in known]


def _described(failure: Failure, outcome: str) -> str:
    where = ", ".join(f"{name} is {value}" for name, value in failure.settings.items())
    return f"{outcome} where {where}" if where else outcome


def compare_limits(old: TargetProfile, new: TargetProfile) -> Iterator[str]:
    """Each newest format version and opset that differs."""
    for framework in sorted(old.reads.keys() & new.reads.keys()):
        before, after = _limits(old.reads[framework]), _limits(new.reads[framework])
        for name in {**before, **after}:
            was, now = before.get(name) or "not set", after.get(name) or "not set"
            if was != now:
                yield f"{framework} {name}: {was} -> {now}"


def _limits(reader: Reader) -> dict[str, int | None]:
    opsets = {f"opset of {domain}": number for domain, number in reader.opsets.items()}
    return {"format version": reader.format_version, **opsets}
