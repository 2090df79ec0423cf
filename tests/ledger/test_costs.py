"""Costs are counted in rows fetched from SQLite, which a busy machine does not change."""

import io

import pytest

from opledger import EventFilter, Ledger, OpVersionDesc, audit
from opledger.ledger import journal_of
from tests.ledger.samples import CEIL, CEIL_ATTR, attr, signature, snapshot


def rows_fetched(ledger, job):
    fetched = 0

    def count(cursor, row):
        nonlocal fetched
        fetched += 1
        return row

    raw = journal_of(ledger).store.connection.raw
    raw.row_factory = count
    try:
        job()
    finally:
        raw.row_factory = None
    assert fetched
    return fetched


def release_each_checkpoint(ledger, count):
    op = ledger.register("x")
    for n in range(count):
        op.add_checkpoint("", OpVersionDesc().modify_attr("a", "", n))
        ledger.record_signature(signature("x", attr("a", "int64", n)))
        ledger.release(f"local@1.{n}")


def import_each_signature(ledger, count):
    for n in range(count):
        ledger.import_release(f"local@1.{n}", snapshot({}, signature("x", attr("a", "int64", n))))


def growth(cost):
    """How much more four times the job costs."""
    costs = []
    for count in (25, 100):
        with Ledger.open(f"{count}.db", create=True) as ledger:
            # A WAL checkpoint changes the file, so checked tables are checked again. Only the
            # longer job would meet one.
            journal_of(ledger).store.connection.rows("PRAGMA wal_autocheckpoint = 0")
            costs.append(cost(ledger, count))
    return costs[1] / costs[0]


@pytest.mark.parametrize("record", [release_each_checkpoint, import_each_signature])
def test_recording_releases_is_linear(record):
    assert growth(lambda ledger, count: rows_fetched(ledger, lambda: record(ledger, count))) < 5


@pytest.mark.parametrize(
    "ask",
    [
        lambda ledger: ledger.timeline("x"),
        lambda ledger: ledger.blame("x", "a"),
        lambda ledger: ledger.migrate_attrs("x", {}, 1, 2),
        lambda ledger: audit.export(ledger, io.BytesIO(), format="html"),
    ],
    ids=["history", "blame", "migrate_attrs", "html"],
)
def test_questions_about_an_operator_are_linear_in_releases(ask):
    def cost(ledger, count):
        release_each_checkpoint(ledger, count)
        return rows_fetched(ledger, lambda: ask(ledger))

    assert growth(cost) < 5


def test_a_csv_export_is_linear_in_checkpoints():
    def cost(ledger, count):
        release_each_checkpoint(ledger, count)
        return rows_fetched(ledger, lambda: audit.export(ledger, io.BytesIO(), format="csv"))

    assert growth(cost) < 5


@pytest.mark.parametrize("only", [EventFilter(), EventFilter(types="ModifyAttr")])
def test_the_newest_event_costs_the_same_in_a_longer_log(only):
    def cost(ledger, count):
        release_each_checkpoint(ledger, count)
        return rows_fetched(ledger, lambda: list(ledger.events(only, limit=1)))

    assert growth(cost) < 1.5


def test_a_diff_reads_only_the_operators_that_changed():
    def cost(ledger, count):
        histories = {f"op{n}": [("", CEIL)] for n in range(count)}
        same = [signature(op) for op in histories]
        ledger.import_release("local@1", snapshot(histories, *same, signature("x")))
        ledger.import_release("local@2", snapshot(histories, *same, signature("x", CEIL_ATTR)))
        return rows_fetched(ledger, lambda: ledger.diff("local@1", "local@2"))

    assert growth(cost) < 1.5
