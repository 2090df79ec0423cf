"""One pass of the converter over a program that its target can read."""

from collections.abc import Callable, Iterator

from opledger.analysis.converter import Converter, with_true_fixes
from opledger.analysis.findings import Finding
from opledger.analysis.framework import Conversion, Job
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.target import Target
from opledger.domain.receipts import Rewrite
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.nodes import assess_nodes, blockers_of, convert_nodes, findings_of
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.routes import Loader, PaddleRoutes


def convert_by_routes(
    routes: PaddleRoutes,
    routes_of: Callable[[PaddleProgram, OperatorGraph], PaddleRoutes],
    converter: Converter,
    job: Job,
    always: bool = False,
) -> Conversion:
    """`routes_of` gives the routes of the copy that a migration edits.

    With `always`, a program that needs nothing is edited and stamped too.
    """
    program, origin, loader, target = routes.program, routes.origin, routes.loader, converter.target
    # Conditions look at neighbouring nodes, so all are asked before any node is edited.
    assessed = assess_nodes(routes, converter)
    about_model = list(_about_the_model(program, origin, loader, target))
    findings = [*about_model, *findings_of(program, assessed)]
    is_needed = any(found.blocks if job == "migrate" else found.fix for found in findings)
    if job == "verdict" or not (is_needed or always):
        return Conversion(program, findings)
    if job == "check":
        blockers = blockers_of(routes, converter, assessed)
        return Conversion(program, with_true_fixes(findings, blockers))

    edited = program.copy()
    outcomes = convert_nodes(routes_of(edited, OperatorGraph.of(edited)), converter, assessed)
    blockers = [blocker for outcome in outcomes for blocker in outcome.blockers]
    # Once the result bears the target's stamp, checking it would no longer show these.
    warnings = [found for found in findings if not found.blocks]
    unknowns = [unknown for outcome in outcomes for unknown in outcome.unknowns]
    for found in about_model:
        if converter.allow_unknown and found.is_open_question:
            unknowns.append(found)
        elif found.blocks:
            blockers.append(found)
    rewrites = [rewrite for outcome in outcomes for rewrite in outcome.rewrites]
    if blockers or (unknowns and not rewrites):
        return Conversion(program, [*warnings, *blockers], unknowns=unknowns)
    if loader.is_paddle:
        edited.has_unknowns |= bool(unknowns) or not target.measured_on
        rewrites.append(Rewrite(action=edited.stamp(loader.release)))
    # Read back, so that what is checked again is what will be written.
    data = edited.serialise()
    for block in list(edited.root.walk()):  # cycles would keep these in memory beside the result
        block.nodes, block.tensors = [], {}
    result = type(program)(data, "the migrated program")
    return Conversion(result, warnings, rewrites, unknowns)


def _about_the_model(
    program: PaddleProgram, origin: Origin, loader: Loader, target: Target
) -> Iterator[Finding]:
    if loader.is_paddle or loader.reader.compared_with or origin.ran_on:
        yield from origin.doubts(program)
    if loader.is_paddle and target.measured_on and program.dialect not in loader.release.dialects:
        message = f"the ledger has no {program.dialect} signatures for {loader.release}"
        yield Finding("unknown", "unknown-target", message, basis="release")
    if gap := target.profile.not_covered:
        message = f"the profile of {target} does not cover: {gap}"
        yield Finding("warning", "not-covered", message, basis="release")
