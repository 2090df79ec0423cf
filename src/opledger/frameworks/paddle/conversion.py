"""A whole Paddle program, put through the converter."""

from dataclasses import replace
from functools import partial

from opledger.analysis.converter import Converter
from opledger.analysis.findings import Finding, Fix
from opledger.analysis.framework import Conversion, Job
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.target import Target
from opledger.domain.receipts import Rewrite
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM, PaddleProgram
from opledger.frameworks.paddle.formats.pir import Pir
from opledger.frameworks.paddle.formats.programdesc import ProgramDesc
from opledger.frameworks.paddle.origin import FROM_HINT, Origin
from opledger.frameworks.paddle.rewrites.patterns import folds_statistics
from opledger.frameworks.paddle.route_conversion import convert_by_routes
from opledger.frameworks.paddle.routes import Loader, PaddleRoutes


def convert(
    program: PaddleProgram,
    graph: OperatorGraph,
    origin: Origin,
    converter: Converter,
    job: Job,
    to_program_desc: bool = False,
) -> Conversion:
    target = converter.target
    loader = Loader.of(target, origin)
    is_readable = reads_format(loader, program)
    if isinstance(program, Pir) and job != "verdict" and (to_program_desc or not is_readable):
        return _convert_as_program_desc(program, graph, origin, converter, job)
    if not is_readable:
        return Conversion(program, [_wrong_format(program, target)])
    if not loader.is_paddle:
        from opledger.frameworks.paddle.consumers.conversion import convert_for_consumer

        return convert_for_consumer(program, graph, origin, converter, job)
    routes_of = partial(PaddleRoutes, origin=origin, loader=loader)
    return convert_by_routes(routes_of(program, graph), routes_of, converter, job)


def _convert_as_program_desc(
    program: Pir, graph: OperatorGraph, origin: Origin, converter: Converter, job: Job
) -> Conversion:
    """By way of the saving release, since an operator's meaning may change between releases."""
    from opledger.frameworks.paddle.translation.program import to_program_desc

    wrong_format = [_wrong_format(program, converter.target)] if job == "check" else []
    writers = [r for r in origin.described_by if r.own_reader.format_version == program.version]
    if not writers:
        message = f"no release that saves {program.format} is known, so it cannot be converted"
        unknown = Finding("fails", "not-convertible", message, basis="release", hint=FROM_HINT)
        return Conversion(program, [*wrong_format, unknown])
    if origin.ran_on:
        message = f"{origin.ran_on} runs the two formats differently, so the result may change"
        unknown = Finding("unknown", "not-convertible", message, basis="release", hint=FROM_HINT)
        return Conversion(program, [*wrong_format, unknown])
    translated = to_program_desc(program, writers[-1])
    if translated.program is None:
        return Conversion(program, [*wrong_format, *translated.findings])
    saved = translated.program
    saved = _with_unknowns(saved, writers[-1]) if program.has_unknowns else saved
    onward = convert(saved, OperatorGraph.of(saved), origin, converter, job)
    findings = [replace(each, nodes=translated.sources_of(each.nodes)) for each in onward.findings]
    loss = _wrong_dequantisation(program, graph)
    if loss and (job == "check" or not converter.allow_lossy):
        findings.append(loss)
    if job == "check":
        fixes = {found.fix for found in findings if found.blocks}
        fix: Fix | None = None if None in fixes else "lossy" if "lossy" in fixes else "lossless"
        left = [found for found in findings if not (found.blocks and found.fix == "lossless")]
        return Conversion(program, [replace(wrong_format[0], fix=fix), *left])
    if any(found.blocks for found in findings):
        return Conversion(program, findings)
    action = f"convert from {program.format} to the ProgramDesc of {writers[-1]}"
    result = onward.result
    if onward.unknowns and result is saved and len(origin.candidates) > 1:
        result = _with_unknowns(saved, writers[-1])  # its stamp would pass for knowing the source
    rewrites = [Rewrite(action=action, lossy=bool(loss)), *onward.rewrites]
    return Conversion(result, findings, rewrites, onward.unknowns)


def _wrong_dequantisation(program: Pir, graph: OperatorGraph) -> Finding | None:
    """If a weight is dequantised, the Predictor fails, and so has no result to keep."""
    nodes = [node for node in program.nodes() if node.op == "dequantize_linear"]
    if not nodes or any(folds_statistics(graph, node) for node in nodes):
        return None
    message = "in PIR the Predictor quantises here, and the converted model dequantises"
    ids = tuple(node.id for node in nodes)
    return Finding(
        "differs", "changed-behaviour", message, nodes[0].op, basis="rule", fix="lossy", nodes=ids
    )


def _with_unknowns(program: ProgramDesc, release: Target) -> ProgramDesc:
    program.has_unknowns = True
    program.stamp(release)
    return ProgramDesc(program.serialise(), program.what)


def reads_format(loader: Loader, program: PaddleProgram) -> bool:
    release = loader.release
    if not loader.is_paddle:
        return program.dialect in loader.reader.dialects
    if program.dialect != PIR or loader.reader.format_version is not None:
        return True
    is_known_from_source = PROGRAM not in release.dialects
    return is_known_from_source and (release.timeline.compare(release.name, "3.0.0a0") or 0) >= 0


def _wrong_format(program: PaddleProgram, target: Target) -> Finding:
    saved, read = ("PIR", "ProgramDesc") if program.dialect == PIR else ("ProgramDesc", "PIR")
    message = f"this is a {saved} model, and {target} reads only {read}"
    return Finding("fails", "format", message, basis="file")
