"""Running a model in another interpreter, which may crash or hang."""

import json
import subprocess
import tempfile
from array import array
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from opledger.analysis.comparing import Output, Run
from opledger.analysis.program import Tensor
from opledger.domain.errors import InvalidInput
from opledger.frameworks.paddle.files import weights_file

TIME_LIMIT = 600
"""Seconds, for each of the two runs."""


def run_model(python: str, program: Path, inputs: Sequence[Tensor], given: Path | None) -> Run:
    program, weights = program.absolute(), weights_file(program.absolute())
    # Paddle 1.x can keep each weight in a file of its own, and then wants only the folder.
    model = [program, weights or ""] if weights or program.suffix else [program.parent]
    job = {
        "model": list(map(str, model)),
        "inputs": [(name, dtype or "float32", shape) for name, dtype, shape in inputs],
        "given": given and str(given.absolute()),
    }
    with tempfile.TemporaryDirectory(prefix="opledger-") as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        ending = _execute(python, folder)
        try:
            result: dict[str, Any] = json.loads((folder / "result.json").read_bytes())
        except (OSError, ValueError):
            result = {}
        engine = f"paddle {result['version']}" if "version" in result else python
        if "outputs" not in result:
            return Run(engine, error=result.get("error") or ending)
        outputs = [
            Output(tuple(shape), array(code, (folder / str(index)).read_bytes()))
            for index, (shape, code) in enumerate(result["outputs"])
        ]
        return Run(engine, outputs)


def _execute(python: str, folder: Path) -> str:
    """Run the job, and say how the process ended."""
    command = [python, str(Path(__file__).with_name("runner.py")), str(folder)]
    quiet = subprocess.DEVNULL
    try:
        process = subprocess.run(
            command, stdin=quiet, stdout=quiet, stderr=quiet, timeout=TIME_LIMIT
        )
    except subprocess.TimeoutExpired:
        return f"it took more than {TIME_LIMIT} seconds"
    except OSError as error:
        raise InvalidInput(f"cannot run {python}: {error.strerror}") from None
    if process.returncode < 0:
        return f"it crashed with signal {-process.returncode}"
    return f"it ended with status {process.returncode} and no result"
