"""Many requests to one process, which may crash or hang on any of them.

A runner reads one JSON object a line from standard input, and answers each in turn with one line
on standard output: an object with the same `id`. Other lines are ignored, since runtimes print.
"""

import json
import os
import signal
import subprocess
import sys
import tempfile
from collections.abc import Generator, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from itertools import accumulate
from queue import Empty, SimpleQueue
from threading import Thread
from typing import IO, Any

from opledger.domain.errors import InvalidInput
from opledger.runtimes.launcher import ScriptExit

Answer = dict[str, Any]
_STDERR_KEPT = 4096
_OWN_GROUP: dict[str, Any] = (
    {"process_group": 0} if sys.version_info >= (3, 11) else {"start_new_session": True}
)
"""So that its children can be killed. Linux gives a new session a CPU share despite `nice`."""


@dataclass(frozen=True)
class Runner:
    command: Sequence[str]
    time_limit: float = 60
    """Seconds for one request. The first of a process has twice as long."""
    environment: Mapping[str, str] | None = None

    def answers(self, requests: Mapping[str, str]) -> Iterator[tuple[str, Answer | ScriptExit]]:
        """For each line of JSON in `requests`, by its id, the answer or how the runner ended.

        A request is blamed only if it also ends a new process that gets no other, since an earlier
        one may have damaged memory.
        """
        ids, lines = list(requests), [f"{line}\n".encode() for line in requests.values()]
        offsets = [0, *accumulate(map(len, lines))]
        with tempfile.TemporaryFile(buffering=0) as file:
            file.writelines(lines)
            done = 0
            while done < len(ids):
                file.seek(offsets[done])
                with closing(self._serve(file, ids[done:])) as answers:
                    for answer in answers:
                        if isinstance(answer, ScriptExit) and len(ids) > 1:
                            yield from self.answers({ids[done]: requests[ids[done]]})
                        else:
                            yield ids[done], answer
                        done += 1

    def _serve(
        self, stdin: IO[bytes], ids: Sequence[str]
    ) -> Generator[Answer | ScriptExit, None, None]:
        """The answers of one process, in order. The last is its end, if that comes too early."""
        with tempfile.TemporaryFile() as stderr:
            process = self._start(stdin, stderr)
            queue: SimpleQueue[Answer | None] = SimpleQueue()
            Thread(target=_read, args=(process.stdout, ids, queue), daemon=True).start()
            status, finished = None, False
            try:
                for position in range(len(ids)):
                    answer = queue.get(timeout=self.time_limit * (1 if position else 2))
                    if answer is None:
                        status = process.wait(self.time_limit)
                        break
                    yield answer
                else:
                    finished = True
            except (Empty, subprocess.TimeoutExpired):
                pass
            finally:
                _stop(process)
            if not finished:
                stderr.seek(max(0, stderr.seek(0, os.SEEK_END) - _STDERR_KEPT))
                said = stderr.read().decode(errors="replace")
                yield ScriptExit(status, self.time_limit, stderr=said)

    def _start(self, stdin: IO[bytes], stderr: IO[bytes]) -> "subprocess.Popen[bytes]":
        try:
            return subprocess.Popen(
                self.command,
                stdin=stdin,
                stdout=subprocess.PIPE,
                stderr=stderr,
                env=self.environment,
                **_OWN_GROUP,
            )
        except OSError as error:
            raise InvalidInput(f"cannot run {self.command[0]}: {error.strerror or error}") from None


def _read(stdout: IO[bytes], ids: Sequence[str], queue: "SimpleQueue[Answer | None]") -> None:
    awaited = iter(ids)
    id = next(awaited)
    with stdout:
        for line in stdout:
            with suppress(ValueError, RecursionError):
                answer = json.loads(line)
                if isinstance(answer, dict) and answer.get("id") == id:
                    queue.put(answer)
                    id = next(awaited, "")
    queue.put(None)


def _stop(process: "subprocess.Popen[bytes]") -> None:
    """With its children, since a runner may be a shell script around the program that hangs."""
    if hasattr(os, "killpg"):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
    process.kill()
    process.wait()
