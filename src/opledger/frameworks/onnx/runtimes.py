"""What the measured runtimes make of nodes that were walked once, for an opset."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache

from opledger.analysis.coverage import coverage_finding
from opledger.analysis.findings import Finding
from opledger.analysis.rules import SelectedRule, select_rules
from opledger.analysis.target import RegistryTimeline, Target
from opledger.frameworks.onnx.extra import REGISTRY
from opledger.frameworks.onnx.history import Opset
from opledger.frameworks.onnx.walk import ModelWalk


def findings_as_it_is(walk: ModelWalk, runtime: Target) -> list[Finding] | None:
    """One for each kind of node. None if only a walk for that runtime can tell."""
    if walk.rewrites or any(finding.blocks for finding in walk.findings):
        return None
    if _meets_a_rule(walk, runtime):
        return None
    findings = []
    for route, edit, settings in walk.distinct_nodes:
        op, dialect = edit.node.op, route.dialect
        trials = runtime.trials(op, dialect, route.opset)
        if trials is None or route.start is None or dialect in runtime.dialects:
            return None
        if finding := coverage_finding(edit.node, settings, trials, runtime, ()):
            findings.append(finding)
    return findings


def _meets_a_rule(walk: ModelWalk, runtime: Target) -> bool:
    @cache
    def rules(op: str, dialect: str) -> list[SelectedRule]:
        return select_rules(runtime.timeline.rules(op, dialect), op, (), runtime)

    return any(
        edit.meets(selected.rule) is not False
        for route, edit, _ in walk.kept
        for selected in rules(edit.node.op, route.dialect)
    )


def warnings_for_opset(
    walk: ModelWalk, opset: Opset, timeline: RegistryTimeline
) -> Iterator[Finding]:
    """Nodes that a release made for this opset gets wrong, or cannot run in any form."""
    warned: set[int] = set()
    for runtime in _made_for(opset.number, timeline):
        hint = f"For that runtime, use --target {runtime.ref}."
        for index, (route, edit, ids) in enumerate(walk.kept):
            trials = runtime.trials(edit.node.op, route.dialect, route.opset)
            if trials is None or route.start is None or index in warned:
                continue
            wrong = [f for f in trials.failed if f.outcome == "differs" or not f.settings]
            settings = route.settings(edit) if wrong else None
            if settings and any(each.matches(settings.with_details()) for each in wrong):
                only_wrong = trials.model_copy(update={"failed": tuple(wrong)})
                found = coverage_finding(edit.node, settings, only_wrong, runtime, ())
                if found and found.severity != "unknown":
                    warned.add(index)
                    yield replace(found, severity="warning", hint=hint, nodes=tuple(ids))


def _made_for(opset: int, timeline: RegistryTimeline) -> Sequence[Target]:
    """The oldest release that reads the opset, and those after it that read no newer one."""

    def newest(name: str) -> int:
        release = timeline.release(name)
        return Opset.of(release).number if release.reader(REGISTRY) else 0

    found: list[Target] = []
    for name in timeline.names[bisect_left(timeline.names, opset, key=newest) :]:
        if newest(name) < opset or (found and newest(name) > newest(found[0].name)):
            break
        found.append(timeline.release(name))
    return found
