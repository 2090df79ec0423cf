"""A whole program on its way to a consumer, which was compared with one release of Paddle.

A model that means something else on that release is first migrated to it. Rules and work-arounds
then deal with what the consumer lacks or gets wrong.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from opledger.analysis.converter import Converter
from opledger.analysis.findings import Finding, Fix
from opledger.analysis.framework import Conversion, Job
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.target import Target
from opledger.frameworks.paddle.consumers.retyping import EMPTY, NONE, weight_kinds
from opledger.frameworks.paddle.consumers.routes import ConsumerRoutes
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.formats.programdesc import ProgramDesc
from opledger.frameworks.paddle.origin import Origin, origin_of
from opledger.frameworks.paddle.route_conversion import convert_by_routes
from opledger.frameworks.paddle.routes import Loader, PaddleRoutes

_WEIGHTS = {EMPTY: "an empty weight", NONE: "a ProgramDesc that reads no weight"}
_MOST_PASSES = 3
"""A new node's neighbours are known only in the next pass, and may count against it there."""


def convert_for_consumer(
    program: PaddleProgram, graph: OperatorGraph, origin: Origin, converter: Converter, job: Job
) -> Conversion:
    as_it_is = _convert(program, graph, origin, converter, "verdict")
    if job == "verdict" or not _blockers(as_it_is):
        return as_it_is
    migration = _first_success(_attempts(program, origin, converter, as_it_is.findings))
    if job == "migrate":
        return migration
    return Conversion(program, _with_fixes(as_it_is.findings, _blockers(migration)))


def _convert(
    program: PaddleProgram, graph: OperatorGraph, origin: Origin, converter: Converter, job: Job
) -> Conversion:
    loader = Loader.of(converter.target, origin)

    def routes_of(program: PaddleProgram, graph: OperatorGraph) -> ConsumerRoutes:
        return ConsumerRoutes(program, graph, origin, loader, converter)

    conversion = convert_by_routes(routes_of(program, graph), routes_of, converter, job)
    if loader.reader.weight_types:
        for kind in sorted(weight_kinds(program).difference(loader.reader.weight_types)):
            what = _WEIGHTS.get(kind, f"weights of {kind}")
            message = f"{converter.target} does not load {what}"
            conversion.findings.append(Finding("fails", "weight-type", message, basis="release"))
    return conversion


def _blockers(conversion: Conversion) -> list[Finding]:
    return [finding for finding in conversion.findings if finding.blocks]


def _first_success(attempts: Iterator[Conversion]) -> Conversion:
    """Or else the attempt that came nearest."""
    failed = []
    for attempt in attempts:
        if not _blockers(attempt) and not attempt.unknowns:
            return attempt
        failed.append(attempt)
    return min(failed, key=lambda each: (len(_blockers(each)), len(each.unknowns)))


def _attempts(
    program: PaddleProgram, origin: Origin, converter: Converter, findings: Sequence[Finding]
) -> Iterator[Conversion]:
    from opledger.frameworks.paddle.consumers.preparations import preparations

    loader = Loader.of(converter.target, origin)
    start, source = Conversion(program), origin
    is_simple = isinstance(program, ProgramDesc) and all(f.fix for f in findings if f.blocks)
    if loader.reader.compared_with and not is_simple and origin.names != [loader.release.name]:
        older = _to_release(program, origin, loader.release, converter)
        if _blockers(older):
            yield older
        elif older.result is not program:
            start, source = older, origin_of(_result(older), origin.timeline, None)
    for prepared in preparations(_result(start), source, origin, loader):
        onward = _in_passes(_result(prepared), source, converter)
        yield _joined(program, _joined(program, start, prepared), onward)


def _to_release(
    program: PaddleProgram, origin: Origin, release: Target, options: Converter
) -> Conversion:
    """Even a model that needs nothing gets the stamp, since new nodes are in those terms."""
    converter = Converter(
        release, allow_lossy=options.allow_lossy, allow_unknown=options.allow_unknown
    )
    routes_of = partial(PaddleRoutes, origin=origin, loader=Loader.of(release, origin))
    routes = routes_of(program, OperatorGraph.of(program))
    return convert_by_routes(routes, routes_of, converter, "migrate", always=True)


def _result(conversion: Conversion) -> PaddleProgram:
    assert isinstance(conversion.result, PaddleProgram)
    return conversion.result


def _in_passes(program: PaddleProgram, origin: Origin, converter: Converter) -> Conversion:
    done = Conversion(program)
    for _ in range(_MOST_PASSES):
        current = _result(done)
        onward = _convert(current, OperatorGraph.of(current), origin, converter, "migrate")
        done = _joined(program, done, onward)
        if onward.result is current or _blockers(done):
            break
    return done


def _joined(original: PaddleProgram, first: Conversion, second: Conversion) -> Conversion:
    findings = list(dict.fromkeys([*first.findings, *second.findings]))
    unknowns = [*first.unknowns, *second.unknowns]
    if _blockers(second):
        return Conversion(original, findings, unknowns=unknowns)
    return Conversion(second.result, findings, [*first.rewrites, *second.rewrites], unknowns)


def _with_fixes(findings: Sequence[Finding], blockers: Sequence[Finding]) -> list[Finding]:
    """The findings as the migration bore them out. Its nodes are others, so operators must tell."""
    stuck = {blocker.op: blocker for blocker in blockers}
    found = []
    for finding in findings:
        blocker = stuck.get(finding.op)
        fix: Fix | None = blocker.fix if blocker else "lossless"
        if finding.blocks and fix:
            finding = replace(finding, fix=fix, hint=None)
        elif finding.blocks and blocker:
            is_itself = blocker.message == finding.message
            why = blocker.why if is_itself else f"A migration would stop at {blocker}."
            finding = replace(finding, fix=None, why=why or finding.why)
        found.append(finding)
    named = {finding.op for finding in findings if finding.blocks}
    why = "A migration would put this operator into the model."
    return found + [replace(b, nodes=(), why=why) for op, b in stuck.items() if op not in named]
