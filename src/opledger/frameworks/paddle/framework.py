"""Paddle, as the check and migrate drivers see it."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opledger.analysis.findings import Finding, grouped
from opledger.analysis.framework import Framework, Layout
from opledger.analysis.pipeline import Context, Key
from opledger.analysis.program import Program
from opledger.domain.receipts import Rewrite
from opledger.frameworks.paddle.formats import reader
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.journey import Journey
from opledger.frameworks.paddle.origin import Origin, origin_of, warn_if_contradicted

if TYPE_CHECKING:
    from opledger.frameworks.paddle.migration import Rewriter

_ORIGIN = Key("paddle.origin", Origin)
_REHEARSED = 200
"""On how many nodes of each finding a check tries the rewrite."""


class Paddle(Framework):
    registry = "paddle"
    suffixes = (".pdmodel", ".json")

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
            warn_if_contradicted(_paddle(context.program), context.source)
        return [point.name for point in self._origin(context).candidates]

    def describe(self, context: Context) -> Mapping[str, Any]:
        inputs = _paddle(context.program).inputs()
        return {"inputs": [f"{name}: {dtype}{list(shape or ())}" for name, dtype, shape in inputs]}

    def examine(self, context: Context) -> Iterable[Finding]:
        return self._journey(context).findings()

    def refine(self, context: Context) -> None:
        """A rule's steps may give up on a node, so try them before promising a fix."""
        promised = grouped(found for found in context.findings if found.rule and found.fix)
        if not promised:
            return
        sample = {node for finding in promised for node in finding.nodes[:_REHEARSED]}
        rewriter = self._rewriter(context, allow_lossy=True)
        rewriter.run(only=sample)
        stuck = {node for blocker in rewriter.blockers for node in blocker.nodes}
        context.findings[:] = [
            replace(finding, fix=None) if finding.rule and stuck & {*finding.nodes} else finding
            for finding in context.findings
        ]

    def transform(self, context: Context) -> Program:
        journey = self._journey(context)
        if wrong := journey.wrong_format():
            context.findings.append(wrong)
            return context.program
        found = list(journey.findings())
        if not any(finding.blocks for finding in found):
            return context.program
        # Once the result bears the target's stamp, checking it would no longer show these.
        context.findings += [finding for finding in found if not finding.blocks]
        rewriter = self._rewriter(context, context.allow_lossy)
        rewriter.run()
        context.findings += rewriter.blockers
        if rewriter.blockers:
            return context.program
        context.rewrites += rewriter.rewrites
        if not journey.to_consumer:
            context.rewrites.append(Rewrite(action=rewriter.program.stamp(context.target)))
        # Read back, so that what is checked again is what will be written.
        return type(rewriter.program)(rewriter.program.serialise(), "the migrated program")

    def layout(self, context: Context, output: Path) -> Layout:
        from opledger.frameworks.paddle.files import layout_of

        result = _paddle(context.transformed)
        edited = any(node.edited or node.raw is None for node in result.nodes())
        content = result.serialise() if edited else result.data
        return layout_of(context.paths, result, content, output)

    def _origin(self, context: Context) -> Origin:
        if not context.has(_ORIGIN):
            timeline = context.timelines[self.registry]
            context.set(_ORIGIN, origin_of(_paddle(context.program), timeline, context.source))
        return context.get(_ORIGIN)

    def _journey(self, context: Context) -> Journey:
        return Journey(
            _paddle(context.program), context.graph, self._origin(context), context.target
        )

    def _rewriter(self, context: Context, allow_lossy: bool) -> "Rewriter":
        from opledger.frameworks.paddle.migration import Rewriter

        program, origin = _paddle(context.program), self._origin(context)
        return Rewriter(program, origin, context.target, allow_lossy)


def _paddle(program: Program) -> PaddleProgram:
    assert isinstance(program, PaddleProgram)
    return program
