"""ONNX's implementation of Framework. The onnx package is imported only once a model is read."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opledger.analysis.findings import Finding
from opledger.analysis.framework import Conversion, Framework, Job, OutputFiles
from opledger.analysis.pipeline import Context
from opledger.analysis.program import Program
from opledger.domain.errors import InvalidInput
from opledger.frameworks.onnx.extra import REFERENCE_RUNTIME, REGISTRY, require

if TYPE_CHECKING:
    from opledger.frameworks.onnx.history import History
    from opledger.frameworks.onnx.program import OnnxProgram

_START = re.compile(rb"\x08[\x01-\x3f][\x12\x1a\x22\x28\x32\x3a]", re.DOTALL)
"""A ModelProto's first field, a small IR version, and the tag of a field that may follow it."""


class Onnx(Framework):
    registry = REGISTRY
    suffixes = (".onnx",)
    releases_run_models = False

    def recognises(self, head: bytes) -> bool:
        return bool(_START.match(head))

    def read(self, path: Path) -> Program:
        require("Reading an ONNX model")
        from opledger.frameworks.onnx import program
        from opledger.frameworks.onnx.formats import reader

        return program.OnnxProgram(reader.read(path))

    def check_weights(self, context: Context) -> Sequence[Finding]:
        return _onnx(context.program).model.weights.findings()

    def saved_by(self, context: Context) -> Sequence[str]:
        from opledger.frameworks.onnx import conversion

        return [str(conversion.own_opset(*_subject(context)).number)]

    def convert(self, context: Context, job: Job) -> Conversion:
        from opledger.frameworks.onnx import conversion

        allowed = context.allow_lossy, context.allow_unknown
        runtime = context.timelines[REFERENCE_RUNTIME]
        return conversion.convert(*_subject(context), context.target, job, *allowed, runtime)

    def may_migrate(self, context: Context) -> bool:
        from opledger.frameworks.onnx import attempts

        if context.allow_lossy or context.target.timeline.registry == REGISTRY:
            return True
        is_read = context.target.reader(REGISTRY) is not None
        return is_read and bool(attempts.lossless_attempt(*_subject(context), context.target))

    def describe(self, context: Context) -> Mapping[str, Any]:
        from opledger.frameworks.onnx import conversion

        return conversion.describe(*_subject(context))

    def output_files(self, context: Context, output: Path) -> OutputFiles:
        model = _onnx(context.transformed).model
        if not output.name or output.is_dir():
            raise InvalidInput(f"{output} is a folder", "Name the file to write: -o NAME.onnx.")
        files = model.weights.files
        # Beside the input, or beside another model, the old names would be taken.
        names = {location: location for location in files}
        if any((output.parent / location).exists() for location in files):
            numbers = [f".{index}" for index in range(len(files))] if len(files) > 1 else [""]
            names = {
                location: f"{output.name}{number}.data"
                for location, number in zip(files, numbers, strict=True)
            }
        sides = {Path(names[location]).as_posix(): path for location, path in files.items()}
        if context.transformed is context.program and list(names.values()) == list(files):
            return OutputFiles(False, output.name, model.path, sides)
        return OutputFiles(False, output.name, model.weights.serialise(model.proto, names), sides)


def _onnx(program: Program) -> "OnnxProgram":
    from opledger.frameworks.onnx.program import OnnxProgram

    assert isinstance(program, OnnxProgram)
    return program


def _subject(context: Context) -> "tuple[OnnxProgram, History]":
    from opledger.frameworks.onnx import conversion

    program = _onnx(context.program)
    return program, conversion.history_for(program, context.timelines[REGISTRY])
