"""Runs a saved model on an installed Paddle."""

import json
import tempfile
import warnings
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opledger.analysis.comparing import Output, Run, compare_runs
from opledger.analysis.pipeline import Context
from opledger.analysis.program import Tensor
from opledger.analysis.target import Target
from opledger.domain.errors import InvalidInput, OpledgerWarning
from opledger.domain.receipts import Comparison
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.framework import Paddle
from opledger.frameworks.paddle.weights import combined_file
from opledger.runtimes.launcher import launch
from opledger.runtimes.verification import Verification

TIME_LIMIT_SECONDS = 600
_RUNNER = Path(__file__).with_name("runner.py")


def compare(context: Context, result: Path, request: Verification) -> Comparison:
    """Run the original and the migrated program at `result`, each on its own Paddle."""
    if request.pythons is None:
        raise InvalidInput(
            "a Paddle model is verified on two installations of Paddle",
            "Use --verify-with SOURCE_PYTHON TARGET_PYTHON.",
        )
    assert isinstance(context.program, PaddleProgram)
    inputs = context.program.inputs()
    source, target = context.source, context.target
    original = context.paths.program
    before = run(request.pythons[0], original, inputs, request.inputs, _has_defaults(source))
    after = run(request.pythons[1], result, inputs, request.inputs, _has_defaults(target))
    if after.error is None and after.engine != str(target):
        message = f"the result was run on {after.engine}, not on {target}"
        if before.engine.split()[-1] == target.name:
            message += "\nGive --verify-with the source's Python first, then the target's."
        warnings.warn(message, OpledgerWarning, stacklevel=2)
    return compare_runs(before, after, request.inputs_name, request.tolerance)


def _has_defaults(target: Target | None) -> bool:
    return target is not None and target.timeline.registry == Paddle.default_settings


def run(
    python: str,
    program: Path,
    inputs: Sequence[Tensor],
    given: Path | None,
    with_defaults: bool = False,
) -> Run:
    """Feed the arrays in the file `given`, or else seeded ones shaped like `inputs`.

    oneDNN is off, unless `with_defaults` leaves the Predictor as it comes.
    """
    program, weights = program.absolute(), combined_file(program.absolute())
    # Paddle 1.x can keep each weight in a file of its own, and then wants only the folder.
    model = [program, weights or ""] if weights or program.suffix else [program.parent]
    job = {
        "model": list(map(str, model)),
        "inputs": [(name, dtype or "float32", shape) for name, dtype, shape in inputs],
        "given": given and str(given.absolute()),
        "with_defaults": with_defaults,
    }
    with tempfile.TemporaryDirectory(prefix="opledger-") as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        ended = launch(python, _RUNNER, folder, time_limit=TIME_LIMIT_SECONDS)
        try:
            result: dict[str, Any] = json.loads((folder / "result.json").read_bytes())
        except (OSError, ValueError):
            result = {}
        registry = Paddle.default_settings if with_defaults else Paddle.registry
        engine = f"{registry} {result['version']}" if "version" in result else python
        if "outputs" not in result:
            return Run(engine, error=result.get("error") or ended.failure)
        outputs = [
            Output(tuple(shape), array(code, (folder / str(index)).read_bytes()))
            for index, (shape, code) in enumerate(result["outputs"])
        ]
        return Run(engine, outputs, varies=result.get("varies"))
