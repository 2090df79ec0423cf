"""Performs jobs that may crash or hang: python worker.py TASK.py

TASK.py defines the generator `perform(job)`. For each byte on standard input, the worker performs
those in the file `jobs`, writes what they yield to the file `log`, and answers with a byte.
Jobs share a forked child, which is replaced when it dies, and after a job marked `taints`.
"""

from __future__ import annotations

import gc
import mmap
import os
import pickle
import resource
import runpy
import signal
import sys
import warnings
from typing import Any

JOBS_PER_CHILD = 200
SECONDS_TO_WARM_UP = 2
MEMORY_LIMIT_BYTES = 4 * 2**30
_FATAL = (signal.SIGSEGV, signal.SIGABRT, signal.SIGFPE, signal.SIGILL, signal.SIGBUS)


def record(log: int, index: int, kind: str, value: Any = None) -> None:
    os.write(log, pickle.dumps((index, kind, value), 4))


def perform_all(perform: Any, jobs: Any, indices: range, log: int, current: Any) -> None:
    # Paddle's own handlers print a stack, which takes longer than most jobs.
    for number in _FATAL:
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_LIMIT_BYTES, MEMORY_LIMIT_BYTES))
    quiet = os.open(os.devnull, os.O_WRONLY)
    os.dup2(quiet, 1)
    os.dup2(quiet, 2)
    for index in indices:
        current[0] = index
        # CPU time does not depend on the machine's load. The clock only catches a deadlock.
        # A child's first job also pays for paging Paddle in, and only it can be blamed.
        seconds = jobs[index]["seconds"] + SECONDS_TO_WARM_UP * (index == indices.start)
        signal.setitimer(signal.ITIMER_PROF, seconds)
        signal.alarm(int(seconds * 60))
        record(log, index, "begin")
        try:
            for item in perform(jobs[index]):
                record(log, index, "item", item)
        except Exception as error:
            record(log, index, "error", f"{type(error).__name__}: {error}"[-600:])
    current[0] = indices.stop


def work(perform: Any, jobs: Any, log: int) -> None:
    current = memoryview(mmap.mmap(-1, 8)).cast("q")
    start = 0
    while start < len(jobs):
        stop = min(start + JOBS_PER_CHILD, len(jobs))
        stop = next((n + 1 for n in range(start, stop) if jobs[n].get("taints")), stop)
        current[0] = start
        child = os.fork()
        if not child:
            try:
                perform_all(perform, jobs, range(start, stop), log, current)
            finally:
                os._exit(0)
        status = os.waitpid(child, 0)[1]
        # A job is blamed only if it died first in its child, not of another job's damage.
        if current[0] == start:
            timed_out = status & 127 in (signal.SIGPROF, signal.SIGALRM)
            cause = "it does not finish" if timed_out else f"it crashes with signal {status & 127}"
            record(log, start, "error", cause)
        start = max(current[0], start + 1)


def main(task: str) -> None:
    answers = os.dup(1)
    os.dup2(2, 1)  # what Paddle prints is no answer
    warnings.simplefilter("ignore")
    perform = runpy.run_path(task)["perform"]
    gc.freeze()  # or each child's first collection copies every page of the modules
    while os.read(0, 1):
        with open("jobs", "rb") as file, open("log", "wb") as log:
            work(perform, pickle.load(file), log.fileno())
        os.write(answers, b"\n")


if __name__ == "__main__":
    main(sys.argv[1])
