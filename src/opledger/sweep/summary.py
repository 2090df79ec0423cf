"""From the runs of one operator to the coverage that they support."""

from collections.abc import Sequence

from opledger.domain.coverage import ABSENT, NodeSettings, Setting, Trials


def trials_of(worked: Sequence[NodeSettings]) -> Trials:
    if not worked:
        return Trials()
    names = sorted({name for node in worked for name in node.required})
    values = {name: _generalised([node.required.get(name) for node in worked]) for name in names}
    return Trials(worked=values)


def _generalised(seen: Sequence[Setting | None]) -> tuple[str, ...]:
    """One value may have worked by being ignored. Two different ones stand for their kinds."""
    present = {setting for setting in seen if setting}
    values = {setting.kind if len(present) > 1 else setting.exact for setting in present}
    return tuple(sorted(values | ({ABSENT} if None in seen else set())))
