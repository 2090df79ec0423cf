"""Paddle's implementation of Framework."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from opledger.analysis.findings import Finding
from opledger.analysis.framework import Conversion, Framework, Job, OutputFiles
from opledger.analysis.pipeline import Context, Key
from opledger.analysis.program import Program
from opledger.frameworks.paddle.formats import reader
from opledger.frameworks.paddle.formats.model import PIR, PaddleProgram
from opledger.frameworks.paddle.origin import Origin, origin_of, warn_if_contradicted

_ORIGIN = Key("paddle.origin", Origin)


class Paddle(Framework):
    registry = "paddle"
    suffixes = (".pdmodel", ".json")
    default_settings = "paddle-onednn"
    formats_written = ("pdmodel",)

    def recognises(self, head: bytes) -> bool:
        return reader.is_program_desc(head) or reader.is_pir(head)

    def claims(self, path: Path) -> bool:
        if path.suffix != ".json":
            return path.suffix == ".pdmodel" or path.name == "__model__"
        if path.with_suffix(".pdmodel").exists():
            return False
        return path.stem in ("inference", "model") or path.with_suffix(".pdiparams").exists()

    def read(self, path: Path) -> Program:
        return reader.read_program(path)

    def check_weights(self, context: Context) -> Sequence[Finding]:
        from opledger.frameworks.paddle.weights import check_weights

        return check_weights(context.paths.program, _paddle(context.program))

    def saved_by(self, context: Context) -> Sequence[str]:
        if context.source:
            named = context.timelines[self.registry].release(context.source.name)
            warn_if_contradicted(_paddle(context.program), named)
        return self._origin(context).names

    def may_be_newer(self, context: Context) -> bool:
        origin = self._origin(context)
        return origin.is_inferred and origin.timeline.names[-1] in origin.names

    def describe(self, context: Context) -> Mapping[str, Any]:
        inputs = _paddle(context.program).inputs()
        return {"inputs": [f"{name}: {dtype}{list(shape or ())}" for name, dtype, shape in inputs]}

    def convert(self, context: Context, job: Job) -> Conversion:
        from opledger.analysis.converter import Converter
        from opledger.frameworks.paddle.conversion import convert

        program, origin = _paddle(context.program), self._origin(context)
        converter = Converter(
            context.target, allow_lossy=context.allow_lossy, allow_unknown=context.allow_unknown
        )
        return convert(
            program, context.graph, origin, converter, job, context.to_format == "pdmodel"
        )

    def may_repair_again(self, context: Context) -> bool:
        from opledger.frameworks.paddle.routes import Loader

        is_paddle = Loader.of(context.target, self._origin(context)).is_paddle
        return is_paddle and not _is_edited(context.transformed)  # by a pass of the user's

    def other_formats(self, context: Context) -> Sequence[str]:
        from opledger.frameworks.paddle.conversion import reads_format
        from opledger.frameworks.paddle.routes import Loader

        program, loader = _paddle(context.program), Loader.of(context.target, self._origin(context))
        stays_pir = program.dialect == PIR and reads_format(loader, program)
        return self.formats_written if stays_pir and loader.is_paddle else ()

    def output_files(self, context: Context, output: Path) -> OutputFiles:
        from opledger.frameworks.paddle.files import files_for

        result = _paddle(context.transformed)
        content = result.serialise() if _is_edited(result) else result.data
        is_converted = result.dialect != _paddle(context.program).dialect
        files = files_for(context.paths, result, content, output, is_converted)
        if result is context.program or not context.target.profile.reads:
            return files
        from opledger.frameworks.paddle.consumers.retyping import weight_conversions

        conversions = weight_conversions(context.paths.program, _paddle(context.program), result)
        named = {n: conversions[p] for n, p in files.side_files.items() if p in conversions}
        return replace(files, conversions=named)

    def _origin(self, context: Context) -> Origin:
        if not context.has(_ORIGIN):
            timeline = context.timelines[self.registry]
            context.set(_ORIGIN, origin_of(_paddle(context.program), timeline, context.source))
        return context.get(_ORIGIN)


def _is_edited(program: Program) -> bool:
    return any(node.edited or node.raw is None for node in program.nodes())


def _paddle(program: Program) -> PaddleProgram:
    assert isinstance(program, PaddleProgram)
    return program
