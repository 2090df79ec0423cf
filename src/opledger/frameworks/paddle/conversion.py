"""A whole Paddle program, put through the converter."""

from collections.abc import Iterator, Mapping

from opledger.analysis.converter import Assessment, Converter, Outcome, with_true_fixes
from opledger.analysis.findings import Finding
from opledger.analysis.framework import Conversion, Job
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.target import Target
from opledger.domain.receipts import Rewrite
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM, PaddleProgram
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.routes import Loader, PaddleRoutes


def convert(
    program: PaddleProgram, graph: OperatorGraph, origin: Origin, converter: Converter, job: Job
) -> Conversion:
    target = converter.target
    loader = Loader.of(target, origin)
    if not _reads_format(loader, program):
        return Conversion(program, [_wrong_format(target)])
    routes = PaddleRoutes(program, graph, origin, loader)
    # Conditions look at neighbouring nodes, so all are asked before any node is edited.
    assessed = {
        node.id: converter.assess(routes.route(node.op), routes.edit(node))
        for node in program.nodes()
    }
    about_model = list(_about_the_model(program, origin, loader, target))
    findings = [*about_model, *(found for each in assessed.values() for found in each.findings)]
    is_needed = any(found.blocks if job == "migrate" else found.fix for found in findings)
    if job == "verdict" or not is_needed:
        return Conversion(program, findings)

    edited = program.copy()
    outcomes = _edit(
        PaddleRoutes(edited, OperatorGraph.of(edited), origin, loader), converter, assessed
    )
    blockers = [blocker for outcome in outcomes for blocker in outcome.blockers]
    if job == "check":
        return Conversion(program, with_true_fixes(findings, blockers))
    # Once the result bears the target's stamp, checking it would no longer show these.
    warnings = [found for found in findings if not found.blocks]
    unknowns = [unknown for outcome in outcomes for unknown in outcome.unknowns]
    for found in about_model:
        if found.blocks:
            (unknowns if converter.allow_unknown and found.is_open_question else blockers).append(
                found
            )
    rewrites = [rewrite for outcome in outcomes for rewrite in outcome.rewrites]
    if blockers or (unknowns and not rewrites):
        return Conversion(program, [*warnings, *blockers], unknowns=unknowns)
    if loader.is_paddle:
        edited.has_unknowns |= bool(unknowns) or not target.measured_on
        rewrites.append(Rewrite(action=edited.stamp(loader.release)))
    # Read back, so that what is checked again is what will be written.
    result = type(edited)(edited.serialise(), "the migrated program")
    return Conversion(result, warnings, rewrites, unknowns)


def _edit(
    routes: PaddleRoutes, converter: Converter, assessed: Mapping[str, Assessment]
) -> list[Outcome]:
    outcomes = []
    for block in list(routes.program.root.walk()):
        nodes = []
        for node in block.nodes:
            edit, answers = routes.edit(node), assessed[node.id].answers
            outcomes.append(converter.convert(routes.route(node.op), edit, answers))
            nodes += edit.result()
        block.nodes = nodes
    return outcomes


def _reads_format(loader: Loader, program: PaddleProgram) -> bool:
    release = loader.release
    if not loader.is_paddle:
        return program.dialect in loader.reader.dialects
    if program.dialect != PIR or loader.reader.format_version is not None:
        return True
    is_known_from_source = PROGRAM not in release.dialects
    return is_known_from_source and (release.timeline.compare(release.name, "3.0.0a0") or 0) >= 0


def _wrong_format(target: Target) -> Finding:
    return Finding(
        "fails",
        "format",
        f"this is a PIR model, and {target} reads only ProgramDesc",
        basis="file",
        hint="Export it again with FLAGS_enable_pir_api=0, which saves a .pdmodel.",
    )


def _about_the_model(
    program: PaddleProgram, origin: Origin, loader: Loader, target: Target
) -> Iterator[Finding]:
    if loader.is_paddle or loader.reader.compared_with:
        yield from origin.doubts(program)
    if loader.is_paddle and target.measured_on and program.dialect not in loader.release.dialects:
        message = f"the ledger has no {program.dialect} signatures for {loader.release}"
        yield Finding("unknown", "unknown-target", message, basis="release")
    if gap := target.profile.not_covered:
        message = f"the profile of {target} does not cover: {gap}"
        yield Finding("warning", "not-covered", message, basis="release")
