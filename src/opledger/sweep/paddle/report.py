"""Lists the differences that no rule explains, so that each can become one."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from packaging.version import Version

from opledger.frameworks.paddle.release_settings import CONSTANTS, is_plumbing
from opledger.sweep.paddle.models import SavedModel
from opledger.sweep.paddle.survey import Pair

_OPERATORS_SHOWN = 5


def describe_unexplained(pairs: Iterable[Pair]) -> Iterator[str]:
    """Two lines for each group of cases with the same operators and the same kind of difference.

    With oneDNN, only what does not also go wrong without it.
    """
    ordered = sorted(pairs, key=lambda pair: pair.engine.onednn)
    plain = {(pair.model.key, pair.engine.release) for pair in ordered if not pair.engine.onednn}
    groups: dict[tuple[bool, str, str], list[Pair]] = defaultdict(list)
    operators: dict[SavedModel, str] = {}
    for pair in ordered:
        model, engine = pair.model, pair.engine
        if not (engine.onednn and (model.key, engine.release) in plain):
            if model not in operators:
                operators[model] = _operators(model)
            groups[engine.onednn, operators[model], _kind(pair)].append(pair)
    for (onednn, ops, kind), group in sorted(groups.items()):
        savers = ", ".join(sorted({str(pair.model.saver) for pair in group}))
        targets = ", ".join(sorted({pair.engine.release for pair in group}, key=Version))
        count = len({pair.model.key for pair in group})
        engine_name = " with oneDNN" if onednn else ""
        yield f"{ops}: {kind} on {targets}{engine_name} ({count} saved by {savers})"
        yield f"    {group[0]}"


def _operators(model: SavedModel) -> str:
    ops = {node.op for node in model.read().nodes() if not is_plumbing(node.op)}
    names = sorted(ops.difference(CONSTANTS, ["scale"]) or ops)
    return " ".join(names[:_OPERATORS_SHOWN]) + " ..." * (len(names) > _OPERATORS_SHOWN)


def _kind(pair: Pair) -> str:
    assert pair.difference
    outcome, _, needs = pair.difference
    is_empty = any(each.values.size == 0 for each in pair.model.case.inputs.values())
    needed = needs or ("an empty tensor" if is_empty else "")
    return f"{'once migrated, ' * bool(pair.model.original)}{outcome}{needed and ' with '}{needed}"
