"""The comparison is fair only if every contender stores the same history."""

from contextlib import closing

import pytest

from benchmarks import workload
from benchmarks.measure import at_least, at_most
from benchmarks.opledger_store import OpledgerStore
from benchmarks.peers import EventsourcingStore, PreloadedEventsourcingStore, SqliteBaseline


@pytest.mark.parametrize(
    "contender", [OpledgerStore, EventsourcingStore, PreloadedEventsourcingStore, SqliteBaseline]
)
def test_each_contender_stores_every_event_durably(contender, tmp_path):
    (batch,) = workload.batches(2000)
    with closing(contender(tmp_path / "contender.db")) as store:
        store.register()
        store.append(batch)
        assert store.replay() == 2000
        assert store.connection.execute("PRAGMA journal_mode").fetchone()[0] == "wal"
        assert store.connection.execute("PRAGMA synchronous").fetchone()[0] == 2
        if contender is not SqliteBaseline:
            assert store.last(batch[7].op) == batch[7].note


def test_a_shortfall_is_reported_as_one():
    assert [at_least("", "", "", ratio, 2.5).met for ratio in (2.49, 2.5)] == [False, True]
    assert [at_most("", "", "", ratio, 1.2, "time").met for ratio in (1.2, 1.21)] == [True, False]
