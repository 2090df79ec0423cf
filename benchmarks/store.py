"""Appending, replaying, querying and hashing, side by side in one process."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory

from benchmarks import workload
from benchmarks.measure import Row, Settings, at_least, at_most, expect, interleave, medians
from benchmarks.opledger_store import OpledgerStore
from benchmarks.peers import EventsourcingStore, PreloadedEventsourcingStore, SqliteBaseline

COMMITS = 500
READS = {
    "the first `search`, which builds the index": OpledgerStore.search,
    "a later `search`": OpledgerStore.search,
    "SQL: all of `last_checkpoint`": lambda store: store.select("last_checkpoint"),
    "SQL: one operator's `changes`": lambda store: store.select(
        f"changes WHERE op = '{workload.OPERATORS[0]}'"
    ),
}


def measure(settings: Settings) -> Iterator[Row]:
    samples = defaultdict(list)
    for _ in range(settings.rounds):
        with TemporaryDirectory(dir=settings.folder) as folder:
            for part, figures in _round(settings, Path(folder)):
                for name, figure in figures.items():
                    samples[part, name].append(figure)
    found = medians(samples)

    def versus(part: str, show, peer: str = "peer") -> tuple[str, str]:
        has_floor = peer == "peer" and (part, "raw") in found
        floor = f" (sqlite3: {show(found[part, 'raw'])})" if has_floor else ""
        return show(found[part, "ours"]), show(found[part, peer]) + floor

    def speed(part: str, ours: str = "ours", peer: str = "peer") -> float:
        return found[part, peer] / found[part, ours]

    def rate(seconds: float) -> str:
        return f"{round(settings.events / seconds, -2):,.0f} events/s"

    def micro(seconds: float) -> str:
        return f"{seconds * 1e6:,.0f} µs"

    for peer, how in (("peer", ""), ("held", ", the peer's aggregates held")):
        shown = versus("append", rate, peer)
        yield at_least(f"batch append{how}", *shown, speed("append", peer=peer), 2.5)
        for part, size in (("one", "1 event"), ("five", "5 events")):
            title, shown = f"one durable commit of {size}{how}", versus(part, micro, peer)
            yield at_most(title, *shown, 1 / speed(part, peer=peer), 1.2, "time")
    yield at_least("`replay`, tables written", *versus("replay", rate), speed("replay"), 5)
    peer = rate(found["replay", "peer"]) + " (its replay)"
    hashing = rate(found["replay", "hash"])
    yield at_least("hashing the log to its root", hashing, peer, speed("replay", "hash"), 5)
    yield at_least("`last_checkpoint`", *versus("last", micro), speed("last"), 5)
    past, peer = micro(found["last", "past"]), micro(found["last", "peer"])
    yield at_least("`last_checkpoint` at a past ref", past, peer, speed("last", "past"), 3)
    sizes = versus("bytes", lambda size: f"{size / settings.events:.0f}")
    yield at_most("bytes on disk per event", *sizes, 1 / speed("bytes"), 1.5, "space")
    for name in READS:
        yield Row(name, f"{found['read', name] * 1e3:,.0f} ms", "", "")


def _round(settings: Settings, folder: Path) -> Iterator[tuple[str, dict[str, float]]]:
    with (
        closing(OpledgerStore(folder / "ours.db")) as ours,
        closing(EventsourcingStore(folder / "peer.db")) as peer,
        closing(PreloadedEventsourcingStore(folder / "held.db")) as held,
        closing(SqliteBaseline(folder / "raw.db")) as raw,
    ):
        everyone = {"ours": ours, "peer": peer, "held": held, "raw": raw}

        def each(method: str, inputs) -> dict[str, list[float]]:
            jobs = {name: getattr(store, method) for name, store in everyone.items()}
            return interleave(settings, jobs, inputs)

        registering = {name: lambda _, s=store: s.register() for name, store in everyone.items()}
        first = interleave(settings, registering, [None])
        rest = each("append", workload.batches(settings.events))
        yield "append", {name: sum(first[name] + rest[name]) for name in everyone}
        yield "bytes", {name: _durable_size(store) for name, store in everyone.items()}

        used = (settings.events - len(workload.OPERATORS)) // workload.STEP_EVENTS
        steps = list(islice(workload.steps(), used, used + COMMITS))
        for part, commits in (("five", steps), ("one", [s._replace(changes=[]) for s in steps])):
            # The mean, since some commits pay for the rest: WAL checkpoints.
            yield part, {name: mean(times) for name, times in each("commit", commits).items()}

        size = settings.events + COMMITS * (workload.STEP_EVENTS + 1)
        readers = {
            "ours": ours.replay,
            "hash": ours.hash_log,
            "peer": peer.replay,
            "raw": raw.replay,
        }
        checked = {name: partial(_read_all, job) for name, job in readers.items()}
        seconds = medians(interleave(settings, checked, [size]))
        yield "replay", {name: total * settings.events / size for name, total in seconds.items()}

        peer.take_snapshots()
        for op in workload.OPERATORS:
            expect(ours.last(op), peer.last(op), f"the last note of {op}")
        queries = {
            "ours": lambda asked: [ours.last(op) for op, _ in asked],
            "past": lambda asked: [ours.last(op, ref) for op, ref in asked],
            "peer": lambda asked: [peer.last(op) for op, _ in asked],
        }
        seconds = interleave(settings, queries, workload.query_groups(settings.events))
        yield "last", {name: median(values) / workload.GROUP for name, values in seconds.items()}

        yield "read", medians(interleave(settings, READS, [ours]))


def _read_all(job, events: int) -> None:
    expect(job(), events, "the number of events read")


def _durable_size(store: OpledgerStore | EventsourcingStore | SqliteBaseline) -> int:
    """The file's size once its WAL is folded in. Also checks that all are equally durable."""
    for pragma, wanted in (("journal_mode", "wal"), ("synchronous", 2)):
        expect(store.connection.execute(f"PRAGMA {pragma}").fetchone()[0], wanted, pragma)
    store.connection.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()
    return store.path.stat().st_size
