"""The passes of `check` and `inspect`, and the set-up that `migrate` shares with them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from opledger.analysis.advice import command_with, migrate_command
from opledger.analysis.findings import (
    DefaultSettings,
    Finding,
    Report,
    Verdict,
    grouped,
    verdict_of,
)
from opledger.analysis.framework import Conversion, Framework, Job
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.locating import framework_of
from opledger.analysis.patches import convert_for_patch
from opledger.analysis.pipeline import Context, Key, ModelPaths, Pass, run_passes
from opledger.analysis.program import Program
from opledger.analysis.progress import progress_of
from opledger.analysis.target import Target, Timelines
from opledger.domain.errors import InvalidInput, nearest_names
from opledger.domain.refs import parse_ref

_MOST_NODES_INSPECTED_QUICKLY = 1000

FRAMEWORK: Key[Framework] = Key("framework", Framework)  # type: ignore[type-abstract]
_RESULT_GRAPH = Key("graph of the result", OperatorGraph)
INHERITED_UNKNOWNS = Finding(
    "unknown",
    "migrated-with-unknowns",
    "it was migrated with --allow-unknown",
    basis="file",
    hint="Its receipt lists what could not be told.",
)


def _read(context: Context) -> None:
    context.program = context.get(FRAMEWORK).read(context.paths.program)


def _connect(context: Context) -> None:
    context.graph = OperatorGraph.of(context.program)


def _check_weights(context: Context) -> None:
    context.findings += context.get(FRAMEWORK).check_weights(context)


def convert(context: Context, job: Job) -> Conversion:
    """The framework's conversion, or the reason why the target rules one out."""
    framework, target = context.get(FRAMEWORK), context.target
    if not _is_target_of(framework, target):
        message = f"this is a {framework.registry} model, which {target} does not read"
        return Conversion(context.program, [Finding("fails", "format", message, basis="file")])
    if target.measured_on:
        conversion = framework.convert(context, job)
    elif stand_ins := target.timeline.stand_ins(target.name):
        conversion = convert_for_patch(
            target,
            stand_ins,
            job,
            lambda other, job: framework.convert(retargeted(context, other), job),
        )
    elif target.state and job == "migrate" and context.allow_unknown:
        conversion = framework.convert(context, job)
        conversion.unknowns.append(_unmeasured(target))
    else:
        found = framework.convert(context, "verdict").findings if target.state else []
        conversion = Conversion(context.program, [_unmeasured(target), *map(_unproven, found)])
    if context.program.has_unknowns:
        accepted = job == "migrate" and context.allow_unknown
        (conversion.unknowns if accepted else conversion.findings).append(INHERITED_UNKNOWNS)
    return conversion


def _check(context: Context) -> None:
    context.findings += convert(context, "check").findings


def _unproven(finding: Finding) -> Finding:
    """On a release that nobody has run, only the file and the signatures can be sure."""
    sure = not finding.blocks or (finding.severity == "fails" and finding.basis != "rule")
    return replace(finding, severity=finding.severity if sure else "unknown", fix=None)


def _trace(context: Context) -> None:
    graph = context.graph
    context.findings[:] = [
        replace(finding, outputs=tuple(graph.outputs_reached(map(graph.node, finding.nodes))))
        if finding.nodes
        else finding
        for finding in grouped(context.findings)
    ]


READ = Pass("read", _read, needs=(Context.paths, FRAMEWORK), provides=(Context.program,))
CONNECT = Pass("connect", _connect, needs=(Context.program,), provides=(Context.graph,))
WEIGHTS = Pass("weights", _check_weights, needs=(Context.program,))
CHECK = Pass("convert", _check, needs=(Context.graph, Context.target))
TRACE = Pass("trace", _trace, needs=(Context.graph,))


def _is_target_of(framework: Framework, target: Target) -> bool:
    """Whether the target is a release of the framework, or of a consumer of its models."""
    if target.reader(framework.registry):
        return True
    # A release that nobody has measured may read what the others do.
    others = () if target.measured_on else target.timeline.releases()
    return any(other.reader(framework.registry) for other in others)


def _unmeasured(target: Target) -> Finding:
    if target.state is not None:
        message = f"nobody has measured how {target} behaves, and signatures do not show that"
        return Finding("unknown", "unmeasured-target", message, basis="release")
    return Finding(
        "unknown",
        "unknown-target",
        f"the ledger has no data on {target}",
        basis="release",
        hint=nearest_names(target.name, target.timeline.names)
        or "`opledger releases` lists what it has.",
    )


def open_context(
    paths: ModelPaths,
    frameworks: Sequence[Framework],
    timelines: Timelines,
    target: Target | None,
    source: str | None,
    allow_lossy: bool = False,
    allow_unknown: bool = False,
) -> Context:
    registry = target.timeline.registry if target else None
    framework = framework_of(paths.program, frameworks, registry)
    named = _named_source(framework, timelines, source)
    context = Context(source=named, allow_lossy=allow_lossy, allow_unknown=allow_unknown)
    context.paths, context.timelines = paths, timelines
    context.set(FRAMEWORK, framework)
    if target:
        context.target = target
    return context


def _named_source(framework: Framework, timelines: Timelines, ref: str | None) -> Target | None:
    if ref is None:
        return None
    parsed = parse_ref(
        ref if "@" in ref or ref == framework.registry else f"{framework.registry}@{ref}"
    )
    is_known = parsed.registry in (framework.registry, framework.default_settings)
    if not is_known or parsed.release is None:
        raise InvalidInput(
            f"{ref} cannot have saved a {framework.registry} model",
            f"Name a release: --from {framework.registry}@RELEASE.",
        )
    return timelines[parsed.registry].resolve(str(parsed))


def retargeted(context: Context, target: Target, program: Program | None = None) -> Context:
    """Copy the context for another target. If `program` is given, use it and ignore `--from`.

    The copy borrows its values, and must not be closed.
    """
    fresh = Context(source=None if program else context.source, allow_lossy=context.allow_lossy)
    fresh.allow_unknown = context.allow_unknown
    fresh.paths, fresh.timelines, fresh.target = context.paths, context.timelines, target
    fresh.to_format = context.to_format
    fresh.set(FRAMEWORK, context.get(FRAMEWORK))
    fresh.program = program or context.program
    fresh.graph = _graph_of(context, program) if program else context.graph
    return fresh


def _graph_of(context: Context, program: Program) -> OperatorGraph:
    """The result's is made once, since it may be checked against several targets."""
    if not context.has(Context.transformed) or program is not context.transformed:
        return OperatorGraph.of(program)
    if not context.has(_RESULT_GRAPH):
        context.set(_RESULT_GRAPH, OperatorGraph.of(program))
    return context.get(_RESULT_GRAPH)


def replace_result(context: Context, program: Program) -> None:
    context.release(Context.transformed)
    if context.has(_RESULT_GRAPH):
        context.release(_RESULT_GRAPH)
    context.transformed = program


def with_default_settings(
    context: Context, known: Sequence[Finding], model: str, program: Program | None = None
) -> DefaultSettings | None:
    """How the model, or `program`, fares with the target's default settings, if that is worse."""
    framework, target = context.get(FRAMEWORK), context.target
    if not framework.default_settings or target.timeline.registry != framework.registry:
        return None
    if framework.default_settings not in context.timelines.registries:
        return None
    timeline = context.timelines[framework.default_settings]
    if target.name not in timeline.names and not timeline.stand_ins(target.name):
        return None
    trial = retargeted(context, timeline.release(target.name), program)
    causes = {(each.op, each.kind, each.rule, each.name) for each in known if each.blocks}

    def further(findings: Iterable[Finding]) -> list[Finding]:
        blocking = (each for each in findings if each.blocks)
        return [
            each for each in blocking if (each.op, each.kind, each.rule, each.name) not in causes
        ]

    if not further(convert(trial, "verdict").findings):
        return None
    findings = convert(trial, "check").findings
    command = migrate_command(model, trial.target.ref, findings, _source_ref(context))
    command = command or (None if program else _converting_command(trial, model))
    engine = trial.target.measured_on
    return DefaultSettings(trial.target.ref, engine, tuple(grouped(further(findings))), command)


def _source_ref(context: Context) -> str | None:
    return context.source.ref if context.source else None


def _command(context: Context, model: str) -> str | None:
    """A migration that leaves something unknown is tried before it is offered."""
    arguments = model, context.target.ref, context.findings, _source_ref(context)
    if command := migrate_command(*arguments):
        return command
    if command := migrate_command(*arguments, allow_unknown=True):
        trial = retargeted(context, context.target)
        trial.allow_lossy = trial.allow_unknown = True
        if not any(finding.blocks for finding in convert(trial, "migrate").findings):
            return command
    is_blocked = any(finding.blocks for finding in context.findings)
    is_damaged = any(finding.blocks and finding.kind == "weights" for finding in context.findings)
    return _converting_command(context, model) if is_blocked and not is_damaged else None


def _converting_command(context: Context, model: str) -> str | None:
    name = format_that_works(context)
    options = ["--to-format", name or ""]
    return name and command_with(model, context.target.ref, _source_ref(context), options)


def format_that_works(context: Context) -> str | None:
    """Another format, in which the model can be migrated without loss."""
    for name in () if context.to_format else context.get(FRAMEWORK).other_formats(context):
        trial = retargeted(context, context.target)
        trial.to_format, trial.allow_lossy, trial.allow_unknown = name, False, False
        if not any(finding.blocks for finding in convert(trial, "migrate").findings):
            return name
    return None


def check_model(context: Context, passes: Sequence[Pass] = (), label: str | None = None) -> Report:
    """`label` is the model's path as the user spelled it."""
    run_passes([READ, CONNECT, CHECK, WEIGHTS, *passes, TRACE], context)
    framework, model = context.get(FRAMEWORK), label or str(context.paths.given)
    stand_ins = context.target.timeline.stand_ins(context.target.name)
    return Report(
        model=model,
        target=context.target.ref,
        findings=tuple(context.findings),
        format=context.program.format,
        saved_by=tuple(framework.saved_by(context)),
        engine=next(iter(stand_ins), context.target).measured_on,
        command=_command(context, model),
        default_settings=with_default_settings(context, context.findings, model),
        may_be_newer=framework.may_be_newer(context),
    )


@dataclass(frozen=True)
class Inspection:
    """What a model is, and its verdict on every release that could be a target for it."""

    model: str
    framework: str
    format: str
    saved_by: tuple[str, ...]
    operators: Mapping[str, int]
    """How many nodes use each."""
    outputs: tuple[str, ...]
    details: Mapping[str, Any]
    verdicts: Mapping[str, Verdict]
    oldest: Mapping[str, Mapping[str, str | None]] = field(default_factory=dict)
    """For an ONNX model, by runtime: the oldest release that runs it `as_it_is`, and the oldest
    `after_migrate`. None if no release does."""

    def as_json(self) -> dict[str, Any]:
        return {**vars(self), "saved_by": list(self.saved_by), "outputs": list(self.outputs)}


def inspect_model(context: Context) -> Inspection:
    run_passes([READ, CONNECT, WEIGHTS], context)
    framework, timelines = context.get(FRAMEWORK), context.timelines
    registries = dict.fromkeys([framework.registry, *timelines.registries])
    verdicts = {}
    releases = (release for registry in registries for release in timelines[registry].releases())
    targets = [target for target in releases if _is_target_of(framework, target)]
    is_long = len(context.graph) > _MOST_NODES_INSPECTED_QUICKLY
    with progress_of("Trying each release", len(targets) + 2, is_long=is_long) as advance:
        for target in targets:
            trial = convert(retargeted(context, target), "verdict")
            verdicts[target.ref] = verdict_of([*context.findings, *trial.findings])
            advance(1)
        details = dict(framework.describe(context))
        advance(1)
        oldest = {} if framework.releases_run_models else _oldest_runtimes(context, verdicts)
    if context.findings:
        details["weights"] = context.findings[0].message
    return Inspection(
        model=str(context.paths.given),
        framework=framework.registry,
        format=context.program.format,
        saved_by=tuple(framework.saved_by(context)),
        operators=dict(sorted(Counter(node.op for node in context.graph).items())),
        outputs=tuple(context.program.outputs()),
        details=details,
        verdicts=verdicts,
        oldest=oldest,
    )


def _oldest_runtimes(
    context: Context, verdicts: Mapping[str, Verdict]
) -> dict[str, dict[str, str | None]]:
    framework, oldest = context.get(FRAMEWORK), {}
    is_sound = not context.program.has_unknowns and verdict_of(context.findings) == "ok"
    for registry in context.timelines.registries:
        releases = [each for each in context.timelines[registry].measured if each.ref in verdicts]
        if releases and registry != framework.registry:
            fine = [each.name for each in releases if verdicts[each.ref] == "ok"]
            reached = (
                each.name
                for each in releases
                if each.name in fine
                or (is_sound and framework.may_migrate(retargeted(context, each)))
            )
            oldest[registry] = {
                "as_it_is": next(iter(fine), None),
                "after_migrate": next(reached, None),
            }
    return oldest
