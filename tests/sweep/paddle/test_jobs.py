"""The worker, with a task of our own in place of Paddle."""

import sys
from contextlib import closing

import pytest

from opledger import InvalidInput
from opledger.sweep.paddle import jobs

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="the worker forks")

TASK = """
import os, signal
earlier = []

def perform(job):
    yield len(earlier)
    earlier.append(job["do"])
    if job["do"] == "raise":
        raise ValueError("no")
    if job["do"] == "crash" or (job["do"] == "suffer" and "damage" in earlier):
        os.kill(os.getpid(), signal.SIGSEGV)
    while job["do"] == "loop":
        pass
"""


@pytest.fixture
def perform(tmp_path, monkeypatch):
    (tmp_path / "worker.py").write_bytes((jobs._SCRIPTS / "worker.py").read_bytes())
    (tmp_path / "task.py").write_text(TASK, encoding="utf-8")
    monkeypatch.setattr(jobs, "_SCRIPTS", tmp_path)

    def perform(*actions, task="task"):
        listed = [{"do": each, "seconds": 0.3} for each in actions]
        with closing(jobs.Worker(sys.executable, task, {})) as worker:
            worker.perform([{"do": "damage", "seconds": 1}])
            return [(one.items, one.error) for one in worker.perform(listed)]

    return perform


def test_jobs_share_a_process_even_after_an_error(perform):
    assert perform("work", "raise", "work") == [([0], ""), ([1], "ValueError: no"), ([2], "")]


def test_a_crash_or_a_loop_ends_only_its_own_job_and_keeps_what_it_yielded(perform):
    crashed, looped = ([0], "it crashes with signal 11"), ([0], "it does not finish")
    assert perform("crash", "loop", "work") == [crashed, looped, ([0], "")]


def test_a_job_is_not_blamed_for_the_damage_of_another(perform):
    assert perform("damage", "suffer") == [([0], ""), ([0], "")]


def test_a_task_that_cannot_start_is_an_error(perform):
    with pytest.raises(InvalidInput, match="could not run the sweep: FileNotFoundError"):
        perform("work", task="missing")
