"""Lost answers, broken connections and killed servers."""

import json
import multiprocessing
import os
import warnings
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import count

import pytest

from opledger import CommitUnknown, Ledger, OpVersionDesc, StorageError
from tests.store.servers import wait_until

pytest.importorskip("psycopg")

WRITERS = 8
KILLS = 3


@pytest.fixture
def ledger(server, database, proxy):
    """Reached through the proxy, with resize at version 0."""
    with Ledger.open(server.url(database, port=proxy.port), create=True) as opened:
        opened.register("resize")
        proxy.commits = 0
        yield opened


def notes(ledger):
    ledger.verify()
    return [step.note for step in ledger.history("resize")]


def test_a_commit_whose_answer_was_lost_is_found_and_not_repeated(ledger, proxy):
    proxy.fault = "answer"
    ledger.operator("resize").add_checkpoint("Once.")
    assert (proxy.fault, proxy.commits) == (None, 1)
    ledger.operator("resize").add_checkpoint("Next.", expect_version=1)
    assert notes(ledger) == ["Once.", "Next."]


def test_a_commit_that_never_arrived_is_reported_and_its_lock_freed(ledger, proxy):
    proxy.fault = "request"
    with pytest.raises(StorageError, match="Nothing was written"):
        ledger.operator("resize").add_checkpoint("Lost.")
    ledger.operator("resize").add_checkpoint("Next.", expect_version=0)
    assert notes(ledger) == ["Next."]


def test_anothers_commit_under_the_same_number_is_not_taken_for_ours(
    ledger, proxy, server, database, url
):
    def overtake():
        server.sql(
            "postgres",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{database}'",
        )
        with Ledger.open(url) as other:
            other.operator("resize").add_checkpoint("Theirs.")

    proxy.fault, proxy.after_fault = "request", overtake
    with pytest.raises(StorageError, match="Nothing was written"):
        ledger.operator("resize").add_checkpoint("Ours.")
    assert notes(ledger) == ["Theirs."]


@pytest.mark.parametrize("fault", ["answer", "request"])
def test_if_the_server_stays_away_the_outcome_is_called_unknown(ledger, proxy, monkeypatch, fault):
    monkeypatch.setenv("OPLEDGER_TIMEOUT", "0.3")
    proxy.fault, proxy.after_fault = fault, lambda: setattr(proxy, "refusing", True)
    with pytest.raises(CommitUnknown, match="cannot tell whether events 2 to 2") as caught:
        ledger.operator("resize").add_checkpoint("Maybe.")
    assert caught.value.exit_status == 3
    proxy.refusing = False
    assert notes(ledger) == (["Maybe."] if fault == "answer" else [])


@contextmanager
def standby_away(server):
    def configure(names):
        server.sql("postgres", f"ALTER SYSTEM SET synchronous_standby_names = '{names}'")
        server.kill()  # a reload would take effect at no known moment
        server.start()

    configure("absent")
    try:
        yield
    finally:
        configure("")


def end_the_wait(server, function):
    waiting = f"SELECT {function}(pid) FROM pg_stat_activity WHERE wait_event = 'SyncRep'"
    wait_until(lambda: server.sql("postgres", waiting))


@pytest.mark.parametrize("ending", ["silence", "pg_cancel_backend", "pg_terminate_backend"])
def test_a_commit_that_no_standby_confirmed_is_called_unknown(ledger, server, monkeypatch, ending):
    with standby_away(server), ThreadPoolExecutor(1) as administrator:
        if ending == "silence":
            monkeypatch.setattr("opledger.store.postgres_connection.SILENCE_SECONDS", 1.5)
        else:
            administrator.submit(end_the_wait, server, ending)
        with pytest.raises(CommitUnknown, match=r"events 2 to 2.*synchronous standby"):
            ledger.operator("resize").add_checkpoint("On the primary alone.")
        assert notes(ledger) == ["On the primary alone."]


def test_a_server_that_falls_silent_is_given_up_on(ledger, proxy, monkeypatch):
    with monkeypatch.context() as patched:
        patched.setattr("opledger.store.postgres_connection.SILENCE_SECONDS", 0.3)
        proxy.frozen = True
        with pytest.raises(StorageError, match="did not answer"):
            ledger.version_map()
    proxy.frozen = False
    assert notes(ledger) == []


def test_a_batch_cut_short_by_a_restart_writes_nothing_and_an_idle_client_carries_on(server, url):
    with Ledger.open(url, create=True) as ledger, Ledger.open(url) as idle:
        operator = ledger.register("resize")
        with pytest.raises(StorageError, match="Nothing was written"), ledger.batch():
            operator.add_checkpoint("Lost.")
            server.kill()
            server.start()
        idle.operator("resize").add_checkpoint("Kept.")
        operator.add_checkpoint("Kept too.", expect_version=1)
        assert notes(ledger) == ["Kept.", "Kept too."]


def write_until(stop, url, number, folder):
    """Records each note that was acknowledged, and each that was reported as not written."""
    os.environ["OPLEDGER_CACHE"] = str(folder / f"machine{number // 2}")
    with Ledger.open(url) as ledger, open(folder / f"writer{number}", "w", buffering=1) as record:
        for attempt in count():
            note = f"{number}-{attempt}"
            try:
                ledger.operator("resize").add_checkpoint(note, OpVersionDesc().new_attr(note))
                outcome = "acknowledged"
            except StorageError as error:
                outcome = "unknown" if isinstance(error, CommitUnknown) else "refused"
            print(outcome, note, file=record)
            if stop.wait(0.1 if outcome == "refused" else 0):
                return


def tail(url, folder):
    os.environ["OPLEDGER_CACHE"] = str(folder / "tailing-machine")
    warnings.simplefilter("ignore")
    with Ledger.open(url) as ledger, open(folder / "tail", "w", buffering=1) as record:
        for event in ledger.events(follow=True):
            print(json.dumps(event.model_dump()), file=record)
            if event.op == "end":
                return


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
def test_eight_writers_and_a_tail_lose_nothing_when_the_server_is_killed(server, url, tmp_path):
    def outcomes(wanted, writer="*"):
        lines = "".join(path.read_text() for path in tmp_path.glob(f"writer{writer}")).splitlines()
        return [line.split()[1] for line in lines if line.startswith(wanted)]

    def let_each_write():
        before = {number: len(outcomes("acknowledged", number)) for number in range(WRITERS)}
        wait_until(lambda: all(len(outcomes("acknowledged", n)) > before[n] + 2 for n in before))

    with Ledger.open(url, create=True) as ledger:
        ledger.register("resize")
    context = multiprocessing.get_context("fork")
    stop = context.Event()
    jobs = [(write_until, (stop, url, number, tmp_path)) for number in range(WRITERS)]
    processes = [context.Process(target=job, args=args) for job, args in jobs]
    processes.append(context.Process(target=tail, args=(url, tmp_path)))
    try:
        for process in processes:
            process.start()
        wait_until((tmp_path / "tail").exists)
        for _ in range(KILLS):
            let_each_write()
            server.kill()
            server.start()
        let_each_write()
        stop.set()
        for process in processes[:WRITERS]:
            process.join(60)
        with Ledger.open(url) as ledger:
            ledger.register("end")
            written, events = notes(ledger), [event.model_dump() for event in ledger.events()]
        processes[-1].join(60)
        assert [process.exitcode for process in processes] == [0] * len(processes)
    finally:
        for process in processes:
            process.kill()
    assert outcomes("refused"), "the kills should have been felt"
    assert not outcomes("unknown")
    assert sorted(written) == sorted(outcomes("acknowledged"))
    assert [event["seq"] for event in events] == list(range(1, 2 * len(written) + 3))
    assert list(map(json.loads, (tmp_path / "tail").read_text().splitlines())) == events
