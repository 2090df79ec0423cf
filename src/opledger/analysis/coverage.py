"""Whether a node stays within what was seen to work on its target."""

from collections import ChainMap
from collections.abc import Collection, Iterable

from opledger.analysis.findings import Finding, Severity
from opledger.analysis.program import Node
from opledger.analysis.target import Target
from opledger.domain.coverage import NO_SETTING, Failure, NodeSettings, Settings, Trials

_SETTINGS_SHOWN = 4
_HINT = "Convert it, and compare the results yourself."
_OUTCOMES = {
    "fails": "fails",
    "differs": "gives other results",
    "unknown": "has failed or given other results",
}


def coverage_finding(
    node: Node, settings: NodeSettings, trials: Trials, target: Target, settled: Collection[str]
) -> Finding | None:
    """None if such a node worked. A rule has dealt with the settings named in `settled`."""
    # Not copied, since a framework may work a detail out only when a failure asks for it.
    everything: Settings = ChainMap(settings.required, settings.details)  # type: ignore[arg-type]
    failures = [failure for failure in trials.failed if failure.matches(everything)]
    if certain := [failure for failure in failures if failure.outcome != "unknown"]:
        return _failed(node, certain[0], target)
    if trials.worked is None:
        message = f"{target} lists it, but was never seen to run it correctly"
        return Finding("unknown", "unmeasured-operator", message, node.op, nodes=(node.id,))
    required = settings.required
    excused = {*settled, *settings.neutral.difference(trials.worked)}
    names = (name for name in trials.untried(required) if name not in excused)
    untried = [(name, required.get(name, NO_SETTING).exact) for name in names]
    if untried:
        return _finding(
            node, "unknown", "untried-setting", f"{target} is not known to work", untried
        )
    possible = (each for each in trials.failed if each.may_match(everything))
    if failure := next(iter(failures), None) or next(possible, None):
        return _failed(node, failure.model_copy(update={"outcome": "unknown"}), target)
    return None


def _failed(node: Node, failure: Failure, target: Target) -> Finding:
    message = f"{target} {_OUTCOMES[failure.outcome]}"
    where = failure.settings.items()
    return _finding(node, failure.outcome, "failed-setting", message, where, failure.says)


def _finding(
    node: Node,
    severity: Severity,
    kind: str,
    message: str,
    settings: Iterable[tuple[str, str]],
    says: str | None = None,
) -> Finding:
    where = ", ".join([f"{name} is {value}" for name, value in settings][:_SETTINGS_SHOWN])
    return Finding(
        severity,
        kind,
        f"{message} where {where}" if where else message,
        op=node.op,
        basis="release",
        says=says,
        hint=_HINT if severity == "unknown" else None,
        nodes=(node.id,),
    )
