"""What a ledger promises, wherever it is kept."""

import hashlib
import json
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import islice

import pytest

from opledger import (
    EventFilter,
    InvalidInput,
    Ledger,
    OpVersionDesc,
    StorageError,
    Value,
    VersionConflict,
    WriteRefused,
)
from opledger.ledger import journal_of


@pytest.fixture
def ledger(location):
    with Ledger.open(location, create=True, actor="tester") as opened:
        yield opened


@pytest.fixture
def other(ledger, location, new_machine):
    """The same ledger, opened on another machine."""
    new_machine("second-machine")
    with Ledger.open(location, actor="other") as opened:
        yield opened


def stored(ledger):
    journal = journal_of(ledger)
    return [body for _, body in journal.store.read(1, journal.size())]


def rfc6962_root(leaves):
    if len(leaves) == 1:
        return hashlib.sha256(b"\0" + leaves[0]).digest()
    split = 1 << ((len(leaves) - 1).bit_length() - 1)
    halves = rfc6962_root(leaves[:split]) + rfc6962_root(leaves[split:])
    return hashlib.sha256(b"\1" + halves).digest()


def test_only_create_makes_a_ledger_and_it_spares_an_existing_one(location):
    with pytest.raises(StorageError, match="opledger init"):
        Ledger.open(location)
    with Ledger.open(location, create=True) as ledger:
        assert ledger.verify().root == hashlib.sha256().digest()
        ledger.register("resize")
    with Ledger.open(location, create=True) as ledger:
        assert ledger.head().size == 1


def test_racing_creators_end_with_one_ledger(location):
    def create(number):
        with Ledger.open(location, create=True) as ledger:
            ledger.register(f"op{number}")

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(create, range(4)))
    with Ledger.open(location) as ledger:
        assert ledger.verify().size == 4


def test_another_client_reads_the_same_bytes_under_the_same_root(ledger, other):
    note = "'); DROP TABLE events; -- %s \\x00 \0 对齐 😀"
    default = Value.of([float("nan"), -0.0], "float32[]")
    ledger.register("resize").add_checkpoint(note, OpVersionDesc().new_attr("scale", "", default))
    last = other.last_checkpoint("resize")
    assert (last.note, last.changes[0].default) == (note, default)
    assert stored(other) == stored(ledger)
    assert other.verify() == ledger.verify()
    assert other.head().root == rfc6962_root(stored(ledger))


def test_a_commit_larger_than_a_page_arrives_whole(ledger, other):
    with ledger.batch():
        operator = ledger.register("resize")
        for number in range(2100):
            operator.add_checkpoint("x" * 65_000 if number < 70 else "short")
    assert other.version_map() == {"resize": 2100}
    assert other.verify() == ledger.head()


def test_a_batch_is_seen_from_inside_at_once_and_from_outside_only_whole(ledger, other, location):
    ledger.register("resize")
    with Ledger.open(location) as neighbour, ledger.batch():
        ledger.operator("resize").add_checkpoint("One.")
        assert ledger.version_map() == {"resize": 1}
        assert other.version_map() == neighbour.version_map() == {}
        ledger.operator("resize").add_checkpoint("Two.")
    assert other.version_map() == {"resize": 2}
    assert [event.commit for event in other.events()] == [1, 3, 3]


def test_a_failed_batch_leaves_nothing_and_no_gap(ledger, other):
    with pytest.raises(KeyboardInterrupt), ledger.batch():
        ledger.register("lost").add_checkpoint("Never committed.")
        assert ledger.version_map() == {"lost": 1}
        raise KeyboardInterrupt
    other.register("kept")
    ledger.register("lost")
    assert [(event.seq, event.op) for event in other.events()] == [(1, "kept"), (2, "lost")]


def test_a_write_is_checked_against_what_others_wrote(ledger, other):
    ours = ledger.register("resize").add_checkpoint("One.")
    other.operator("resize").add_checkpoint("Two.", OpVersionDesc().new_attr("mode"))
    with pytest.raises(VersionConflict):
        ours.add_checkpoint("Stale.", expect_version=1)
    with pytest.raises(WriteRefused, match="already exists"):
        ours.add_checkpoint("Again.", OpVersionDesc().new_attr("mode"))
    ours.add_checkpoint("Three.", expect_version=2)
    assert [step.note for step in other.history("resize")] == ["One.", "Two.", "Three."]


def test_a_writer_gives_up_on_a_held_lock(ledger, location, monkeypatch):
    monkeypatch.setenv("OPLEDGER_TIMEOUT", "0.05")
    with Ledger.open(location) as other:
        with ledger.batch(), pytest.raises(StorageError, match=r"(?s)locked.*OPLEDGER_TIMEOUT"):
            other.register("resize")
        other.register("resize")
    assert ledger.verify().size == 1


def test_queries_work_while_reading_a_log_that_grows(ledger, location):
    with ledger.batch():
        operator = ledger.register("resize")
        for _ in range(1100):
            operator.add_checkpoint("Early.")
    events = ledger.events()
    next(events)
    with Ledger.open(location) as other:
        other.operator("resize").add_checkpoint("Late.")
    assert ledger.last_checkpoint("resize").version in (1100, 1101)
    assert len(list(events)) == 1100
    assert ledger.last_checkpoint("resize").note == "Late."


def test_a_closed_ledger_says_so(ledger):
    ledger.close()
    for use in (ledger.head, ledger.replay, lambda: ledger.register("resize")):
        with pytest.raises(StorageError, match="closed"):
            use()


def test_following_yields_old_events_then_new_ones_each_once(ledger, other):
    operator = ledger.register("resize")
    tail = other.events(EventFilter(types=["CheckpointAdded"]), follow=True)
    with ledger.batch():
        for _ in range(450):
            operator.add_checkpoint("Old.")
    assert [event.version for event in islice(tail, 450)] == list(range(1, 451))
    ledger.register("ignored")
    other.operator("resize").add_checkpoint("Written by the follower.")
    assert next(tail).version == 451


def test_following_inside_a_batch_is_refused(ledger):
    with ledger.batch(), pytest.raises(InvalidInput, match="inside a batch"):
        next(ledger.events(follow=True))


def test_log_follow_waits_for_events_and_prints_json_lines(ledger, location, cli):
    ledger.register("a"), ledger.register("b")

    def write_later():
        with Ledger.open(location) as writer:
            writer.register("c"), writer.register("d")

    later = threading.Timer(0.3, write_later)
    later.start()
    run = cli("log", "--follow", "--to-seq", 3, "--format", "json", "--ledger", location)
    later.join()
    assert [json.loads(line)["op"] for line in run.stdout.splitlines()] == ["a", "b", "c"]
    run = cli("log", "-f", "-n", 1, "--to-seq", 4, "--ledger", location)
    assert [line.split()[0] for line in run.stdout.splitlines()] == ["4"]


def test_the_history_commands_run(location, cli, monkeypatch):
    monkeypatch.setenv("OPLEDGER_LEDGER", location)
    for command, expected in [
        ("init", "is ready, with 0 events"),
        ("add resize --note Alignment --new-attr align=true", "version 1"),
        ("release local@1.0", "local@1.0"),
        ("add resize --note Mistake --delete-attr align", "version 2"),
        ("diff local@1.0 local", "align"),
        ("retract 5 --reason Wrong", "retracted"),
        ("versions", "resize"),
        ("last resize", "Alignment"),
        ("history resize --at local@#6", "Mistake"),
        ("show resize", "align"),
        ("blame resize align", "NewAttr"),
        ("search alignment --at local", "resize"),
        ("log", "Retracted"),
        ("replay", "7 events"),
        ("replay --check", "match"),
    ]:
        run = cli(*command.split())
        assert (run.exit_code, run.stderr) == (0, ""), command
        assert expected in run.stdout, command


def test_an_export_restores_with_the_same_root_from_either_store_to_the_other(
    location, cli, new_machine
):
    def run(command, ledger=location):
        done = cli(*command.split(), "--ledger", ledger)
        assert done.exit_code == 0, done.stderr
        return done

    run("init", "start.db")
    run("add resize --note One --new-attr scale:float32=0.1", "start.db")
    run("export -o start.jsonl", "start.db")
    run("seal --new-key audit.key -o start.seal", "start.db")
    run("restore start.jsonl")
    new_machine("second-machine")
    assert run("verify --format json").json == run("verify --format json", "start.db").json

    run("add resize --note Two")
    run("verify --against start.seal --key audit.key.pub")
    run("seal --key audit.key -o later.seal")
    run("prove 2 --against later.seal -o 2.proof")
    run("export -o later.jsonl")
    run("backup backup.db")
    run("restore later.jsonl", "start.db")
    sealed = "verify --against later.seal --key audit.key.pub --format json"
    assert run(sealed).json == run(sealed, "start.db").json == run(sealed, "backup.db").json
    assert run(sealed).json["size"] == 4


def test_a_restore_that_fails_half_way_appends_nothing(ledger, location, cli, tmp_path):
    with Ledger.open("source.db", create=True) as source, source.batch():
        source.register("resize").add_checkpoint("One.")
        source.register("crop")
    assert cli("export", "-o", "whole.jsonl", "--ledger", "source.db").exit_code == 0
    lines = (tmp_path / "whole.jsonl").read_bytes().splitlines(keepends=True)
    (tmp_path / "cut.jsonl").write_bytes(b"".join(lines[:2]))
    assert cli("restore", "cut.jsonl", "--ledger", location).exit_code != 0
    assert ledger.verify().size == 0


def test_the_model_source_and_strategy_commands_run(request, location, cli, monkeypatch, tmp_path):
    shutil.copytree(request.config.rootpath / "examples", tmp_path, dirs_exist_ok=True)
    monkeypatch.setenv("OPLEDGER_LEDGER", location)
    for command, status in [
        ("init", 0),
        ("import source ops.yaml --as local@1.0", 0),
        ("gate local@1.0 ops.yaml", 0),
        ("passes --at local", 0),
        ("releases", 0),
        ("inspect rec", 0),
        ("graph rec", 0),
        ("check rec --target paddle@3.0.0", 1),
        ("migrate rec --target paddle@3.0.0 -o rec-3.0", 0),
        ("strategy record gpt strategies/dp8.ckpt", 0),
        ("strategy export gpt -o again.ckpt", 0),
        ("verify", 0),
    ]:
        run = cli(*command.split())
        assert run.exit_code == status, (command, run.stderr)
    types = {event["type"] for event in cli("log", "--format", "json").json}
    assert types >= {"ReleaseRecorded", "MigrationRecorded", "StrategyRecorded"}
