"""Whether time per event and memory hold as the log grows tenfold. Each job is a process."""

import sys
from collections.abc import Iterator
from contextlib import closing
from importlib import import_module
from pathlib import Path
from statistics import median
from time import perf_counter, process_time

from benchmarks import workload
from benchmarks.measure import Row, Settings, at_most, expect, interleave, medians, run
from benchmarks.opledger_store import OpledgerStore
from opledger.audit import export

GROWTH = 10
FLAT = 1.2
MEMORY_MEGABYTES = 200
JOBS = ("append", "replay", "verify", "export")


def measure(settings: Settings) -> Iterator[Row]:
    small, large = settings.events, settings.events * GROWTH
    peaks = {}

    def microseconds(job: str, events: int, number: int = 0) -> float:
        path = settings.folder / f"scale-{events}-{number}.db"
        command = [sys.executable, "-m", __name__, job, path, events, int(settings.cpu_time)]
        finished = run(settings, command)
        peaks[job] = max(peaks.get(job, 0), finished.peak_megabytes)
        return float(finished.output) / events * 1e6

    for job in JOBS:
        # The small log goes before and after the large one, so that drift cancels out.
        before, after = microseconds(job, small), microseconds(job, large)
        before = median([before, *(microseconds(job, small, number) for number in (1, 2))])
        shown = f"{after:.1f} µs an event", f"{before:.1f} µs at {small:,}"
        yield at_most(f"{large:,} events: {job}", *shown, after / before, FLAT, "time")
    yield from _queries(settings, small, large)
    shown = ", ".join(f"{job} {peak:.0f}" for job, peak in peaks.items())
    met = max(peaks.values()) < MEMORY_MEGABYTES
    yield Row(f"{large:,} events: peak MB", shown, "", "", f"< {MEMORY_MEGABYTES}", met)


def _queries(settings: Settings, small: int, large: int) -> Iterator[Row]:
    with (
        closing(OpledgerStore(settings.folder / f"scale-{small}-0.db")) as short,
        closing(OpledgerStore(settings.folder / f"scale-{large}-0.db")) as long,
    ):
        for label, past in (("", None), (" at a past ref", True)):
            jobs = {
                "short": lambda asked, p=past: [short.last(op, p and at) for op, at in asked[0]],
                "long": lambda asked, p=past: [long.last(op, p and at) for op, at in asked[1]],
            }
            asked = zip(workload.query_groups(small), workload.query_groups(large), strict=True)
            seconds = medians(interleave(settings, jobs, asked))
            before, after = (seconds[name] / workload.GROUP * 1e6 for name in jobs)
            title = f"{large:,} events: `last_checkpoint`{label}"
            shown = f"{after:.0f} µs", f"{before:.0f} µs at {small:,}"
            yield at_most(title, *shown, after / before, FLAT, "time")


def _time_job(job: str, path: Path, events: int, cpu_time: bool) -> float:
    """Time one job, without making the workload or start-up, which favours the larger log."""
    import_module("sqlite_utils")  # which opledger loads on use
    clock = process_time if cpu_time else perf_counter

    def timed(action, *arguments) -> float:
        start = clock()
        action(*arguments)
        return clock() - start

    with closing(OpledgerStore(path)) as ours:
        if job == "append":
            seconds = timed(ours.register)
            seconds += sum(timed(ours.append, batch) for batch in workload.batches(events))
        elif job == "export":
            seconds = timed(export, ours.ledger, path.with_suffix(".jsonl"))
            path.with_suffix(".jsonl").unlink()
        else:
            seconds = timed(getattr(ours.ledger, job))
        expect(ours.ledger.head().size, events, "the size of the log")
    return seconds


if __name__ == "__main__":
    print(_time_job(sys.argv[1], Path(sys.argv[2]), int(sys.argv[3]), sys.argv[4] == "1"))
