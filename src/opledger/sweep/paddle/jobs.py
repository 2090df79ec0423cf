"""Has an installed Paddle perform many jobs of one task, each of which may crash or hang."""

import os
import pickle
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from opledger.domain.errors import InvalidInput
from opledger.runtimes.launcher import ScriptExit, script_command
from opledger.store.files import StrPath

_SCRIPTS = Path(__file__).with_name("scripts")
_QUIET = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1", "GLOG_minloglevel": "2"}
# FLAGS_* change what Paddle does, and without cached bytecode its import takes seconds.
_NOT_INHERITED = ("FLAGS_", "PYTHONDONTWRITEBYTECODE")


@dataclass
class JobResult:
    items: list[Any] = field(default_factory=list)
    """What the task yielded before it ended or died."""
    error: str = ""


class Worker:
    """A process that imports Paddle once, and forks for its jobs. So a crash costs only a fork."""

    def __init__(self, python: StrPath, task: str, variables: Mapping[str, str]) -> None:
        self._python = python
        with ExitStack() as stack:
            folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="opledger-"))
            self._folder = Path(folder)
            command = stack.enter_context(script_command(python, _SCRIPTS / "worker.py"))
            inherited = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
            try:
                self._process = subprocess.Popen(
                    [*command, _SCRIPTS / f"{task}.py"],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stack.enter_context((self._folder / "stderr").open("wb")),
                    env={**inherited, **_QUIET, "TMPDIR": folder, **variables},
                    cwd=folder,
                )
            except OSError as error:
                raise InvalidInput(f"cannot run {python}: {error.strerror or error}") from None
            stack.enter_context(self._process)
            stack.callback(self._process.kill)
            self.close = stack.pop_all().close

    def perform(self, jobs: Sequence[Mapping[str, Any]]) -> list[JobResult]:
        """A job has `seconds` of CPU time."""
        (self._folder / "jobs").write_bytes(pickle.dumps(jobs, 4))
        assert self._process.stdin
        assert self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(b"\n")
        if not self._process.stdout.read(1):
            said = (self._folder / "stderr").read_text(encoding="utf-8", errors="replace")
            ended = ScriptExit(self._process.wait(), 0, stderr=said)
            hint = 'It must be able to run "import paddle", on Linux or macOS.'
            raise InvalidInput(f"{self._python} could not run the sweep: {ended.failure}", hint)
        results = [JobResult() for _ in jobs]
        for index, kind, value in _records(self._folder / "log"):
            if kind == "begin":
                results[index] = JobResult()
            elif kind == "item":
                results[index].items.append(value)
            else:
                results[index].error = value
        return results


def _records(log: Path) -> Iterator[tuple[int, str, Any]]:
    size = log.stat().st_size
    with log.open("rb") as file:
        while file.tell() < size:
            yield pickle.load(file)
