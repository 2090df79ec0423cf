"""A date's answer never changes once the date has passed, and agrees with the log."""

import io
import json

import pytest

from opledger import EventFilter, Ledger, OpledgerWarning, audit
from tests.audit.samples import bodies_of, spell
from tests.projections.test_checksums import set_day

pytestmark = pytest.mark.filterwarnings("ignore:.*clock is behind")

DAYS = (1, 10, 20, 5, 15, 25)


def write_days(ledger):
    for day in DAYS:
        set_day(ledger, day)
        ledger.operator("op", create=True).add_checkpoint(str(day))
    return ledger


def days_by(ledger, date):
    return [int(step.note) for step in ledger.history("op", f"local@{date}")]


def logged(ledger, **when):
    events = ledger.events(EventFilter(types=["CheckpointAdded"], **when))
    return [int(event.note) for event in events]


def test_a_commit_is_never_dated_before_the_one_that_it_follows(ledger):
    days = [int(event.time[8:10]) for event in write_days(ledger).events()]
    assert days == [1, 1, 10, 20, 20, 20, 25]


def test_that_holds_for_another_writer_with_a_slow_clock(ledger):
    set_day(ledger, 20)
    ledger.register("first")
    with Ledger.open("ops.db") as other:
        set_day(other, 5)
        with pytest.warns(OpledgerWarning, match="clock is behind.*dated 2026-03-20"):
            other.register("second")
    assert {event.time[:10] for event in ledger.events()} == {"2026-03-20"}


def test_a_batch_that_runs_past_midnight_belongs_to_the_day_of_its_commit(ledger):
    set_day(ledger, 1)
    operator = ledger.register("op")
    with ledger.batch():
        operator.add_checkpoint("2")
        assert ledger.version_map() == {"op": 1}
        set_day(ledger, 2)
    assert (days_by(ledger, "2026-03-01"), days_by(ledger, "2026-03-02")) == ([], [2])


@pytest.mark.parametrize("stored_times", ["rising", "as the clock gave them"])
def test_refs_and_the_log_agree_on_every_date(ledger, stored_times):
    write_days(ledger)
    if stored_times != "rising":  # as the first release wrote them
        events = [json.loads(body) for body in bodies_of(ledger)]
        for event in events[1:]:
            event["time"] = f"2026-03-{int(event['note']):02}T00:00:00.000000Z"
        audit.restore(io.BytesIO(b"\n".join(map(spell, events))), "old.db")
    with Ledger.open("ops.db" if stored_times == "rising" else "old.db") as opened:
        for day in range(1, 28):
            count = 1 + (day >= 10) + 3 * (day >= 20) + (day >= 25)
            date, following = f"2026-03-{day:02}", f"2026-03-{day + 1:02}"
            assert days_by(opened, date) == logged(opened, until=date) == list(DAYS[:count])
            assert logged(opened, since=following) == list(DAYS[count:])
        opened.verify()
