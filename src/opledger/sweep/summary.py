"""From the runs of one operator to the coverage that they support."""

from collections.abc import Collection, Sequence
from itertools import combinations

from opledger.domain.coverage import (
    ABSENT,
    Failure,
    NodeSettings,
    Setting,
    Settings,
    Trials,
    has_setting,
)

_LONGEST_COMBINATION = 2


def trials_of(
    worked: Sequence[NodeSettings], failed: Sequence[NodeSettings], hints: Collection[str] = ()
) -> Trials:
    """`hints` are settings that need not have been tried. A failed node's details may excuse it."""
    if not worked:
        return Trials()
    names = sorted({name for node in worked for name in node.required})
    values = {name: _generalised([node.required.get(name) for node in worked]) for name in names}
    ignored = sorted(set(hints) - values.keys())
    doubtful: list[dict[str, str]] = []
    for node in failed:
        is_covered = all(
            any(has_setting(node.required, name, value) for value in values.get(name, [ABSENT]))
            for name in (node.required.keys() | values.keys()).difference(ignored)
        )
        if is_covered:
            good = [each.with_details() if node.details else each.required for each in worked]
            found = _distinguishing(node.with_details(), good)
            doubtful += [each for each in found if each not in doubtful]
    failures = tuple(Failure(settings=each) for each in doubtful)
    return Trials(worked=values, ignored=tuple(ignored), failed=failures)


def _generalised(seen: Sequence[Setting | None]) -> tuple[str, ...]:
    """One value may have worked by being ignored. Two different ones stand for their kinds."""
    present = {setting for setting in seen if setting}
    values = {setting.kind if len(present) > 1 else setting.exact for setting in present}
    return tuple(sorted(values | ({ABSENT} if None in seen else set())))


def _distinguishing(bad: Settings, good: Sequence[Settings]) -> list[dict[str, str]]:
    """All the shortest combinations of a failed node's settings that no working node has.

    If there is none, the outcome depends on sizes or values: then every node like it is doubtful.
    """
    names = sorted({*bad, *(name for settings in good for name in settings)})
    pairs = [(name, bad[name].kind if name in bad else ABSENT) for name in names]
    pairs = [pair for pair in pairs if not all(has_setting(each, *pair) for each in good)]
    for length in range(1, _LONGEST_COMBINATION + 1):
        found = [
            dict(chosen)
            for chosen in combinations(pairs, length)
            if not any(all(has_setting(each, *pair) for pair in chosen) for each in good)
        ]
        if found:
            return found
    return [dict(pairs)]
