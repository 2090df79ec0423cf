"""Children that work, acknowledge and get killed. They are forked, so they start at once."""

import gc
import io
import itertools
import multiprocessing
import os
import random
import shutil
import signal
import time
import traceback
from pathlib import Path

import pytest
from pydantic_core import PydanticSerializationError

from opledger import EventFilter, Ledger, OpVersionDesc, audit
from opledger.store.merkle import Frontier, TreeHead, leaf_hash
from tests.audit.samples import bodies_of
from tests.ledger.samples import attr, signature, snapshot

needs_fork = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork and POSIX signals")

OPERATORS = 40


def start(work, *arguments):
    """Returns the child, and the pipe that gets whatever it passes to its first argument."""
    context = multiprocessing.get_context("fork")
    ours, theirs = context.Pipe(duplex=False)

    def run():
        try:
            work(theirs.send, *arguments)
        except BaseException:
            theirs.send(AssertionError(traceback.format_exc()))

    child = context.Process(target=run, daemon=True)
    child.start()
    theirs.close()
    return child, ours


def finish(child, pipe):
    """Everything that the child sent, until it ended. Its failure is raised here."""
    sent = []
    with pipe:
        try:
            while pipe.poll(120):
                sent.append(pipe.recv())
            child.kill()
            raise AssertionError("the child hangs")
        except EOFError:
            child.join()
    for item in sent:
        if isinstance(item, AssertionError):
            raise item
    return sent


def append_commit(ledger, op):
    """Four events."""
    with ledger.batch():
        changes = OpVersionDesc().new_attr("a", "", 1).new_input("X")
        ledger.register(op).add_checkpoint("A note. " * 50, changes)


def release_of(number):
    ops = [f"op{index}" for index in range(OPERATORS)]
    return snapshot(
        {op: [("A note.", OpVersionDesc().new_attr("a", "", number))] for op in ops},
        *(signature(op, attr("a", "int64", number)) for op in ops),
    )


def append(acknowledge, path):
    with Ledger.open(path, create=True) as ledger:
        while True:
            append_commit(ledger, f"op{ledger.head().size}")
            acknowledge((path, ledger.head()))


def import_releases(acknowledge, path):
    with Ledger.open(path, create=True) as ledger:
        while True:
            number = ledger.head().size
            ledger.import_release(f"acme@{number}", release_of(number))
            acknowledge((path, ledger.head()))


def replay(acknowledge, path):
    shutil.copy("whole.db", "replayed.tmp")
    if not os.path.exists(path):
        os.rename("replayed.tmp", path)
    with Ledger.open(path) as ledger:
        while True:
            ledger.replay()
            acknowledge((path, ledger.head()))


def restore(acknowledge, path):
    """Creates a ledger from the start of an export, then continues it."""
    for number in itertools.count():
        target = f"{path}.{os.getpid()}.{number}.db"
        for export in ("start.jsonl", "whole.jsonl"):
            done = audit.restore(export, target)
            acknowledge((target, TreeHead(done.size, done.root)))


JOBS = (append, import_releases, replay, restore)


def until_interrupted(acknowledge, job, path):
    # Python drops an exception that is raised inside the garbage collector. Hypothesis leaves a
    # callback there, which would receive every Ctrl-C that arrives during a collection.
    gc.callbacks.clear()
    gc.freeze()  # nor may the finalisers of the test runner's garbage run here
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises((KeyboardInterrupt, PydanticSerializationError)) as stopped:
        acknowledge(None)
        job(acknowledge, path)
    assert "KeyboardInterrupt" in repr(stopped.value)  # pydantic wraps one that hits a serialiser


def kill_rounds(rounds, how, seed=0):
    """Stops each job in turn at a random moment. Returns how many commits were acknowledged."""
    with Ledger.open("whole.db", create=True) as ledger:
        for number, export in enumerate(("start.jsonl", "whole.jsonl")):
            ledger.import_release(f"acme@{number}", release_of(number))
            audit.export(ledger, export)
    restorable = {audit.verify(export).size for export in ("start.jsonl", "whole.jsonl")}
    rng, total = random.Random(seed), 0
    for round in range(rounds):
        job = JOBS[round % len(JOBS)]
        # A ledger lives through five kills, so that recovery is interrupted too.
        path = f"{job.__name__}-{round // (5 * len(JOBS))}.db"
        child, pipe = start(until_interrupted, job, path)
        pipe.recv()
        if rng.random() < 0.75:  # else it dies while it opens or creates the ledger
            assert pipe.poll(120)
        time.sleep(rng.uniform(0, 0.12))
        os.kill(child.pid, how)
        acknowledged = finish(child, pipe)
        assert child.exitcode == (0 if how == signal.SIGINT else -how)
        total += len(acknowledged)
        touched = Path().glob(f"{path}.{child.pid}.*.db" if job is restore else path)
        for file in {*map(str, touched), *(file for file, _ in acknowledged)}:
            heads = [head for where, head in acknowledged if where == file]
            size = check_survivor(file, heads, create=job in (append, import_releases))
            assert job not in (replay, restore) or size in restorable
            assert job is not append or size % 4 == 0
    return total


def check_survivor(path, acknowledged, create):
    with Ledger.open(path, create=create) as ledger:
        head = ledger.verify()
        audit.export(ledger, stream := io.BytesIO())
        if head.size:
            assert (
                audit.verify(io.BytesIO(stream.getvalue())).root == head.root
            )  # commits are whole
        leaves = [leaf_hash(body) for body in bodies_of(ledger)]
        for release in ledger.events(EventFilter(registry="acme", types=["ReleaseRecorded"])):
            assert len(release.histories) == OPERATORS
    tree = Frontier()
    for earlier in acknowledged:
        tree.extend(leaves[tree.size : earlier.size])
        assert tree.head() == earlier
    return head.size
