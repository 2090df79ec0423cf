"""The server's guards and roles, and what a client makes of a server that cannot be trusted."""

import re
import shutil
from pathlib import Path

import pytest

from opledger import Ledger, OpledgerWarning, StorageError, VerificationFailed
from opledger.ledger import journal_of
from tests.store.servers import PASSWORD
from tests.store.test_sqlite import run_sql

psycopg = pytest.importorskip("psycopg")

MANUAL = Path(__file__).parents[2] / "docs" / "guide" / "postgresql.md"
UNGUARDED = "SET session_replication_role = replica; "


@pytest.fixture
def ledger(url):
    """With three commits of one event each."""
    with Ledger.open(url, create=True, actor="tester") as opened:
        for name in ("first", "second", "third"):
            opened.register(name)
        yield opened


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE opledger.events SET body = '' WHERE seq = 2",
        "DELETE FROM opledger.events WHERE seq = 3",
        "TRUNCATE opledger.events",
        "INSERT INTO opledger.events VALUES (2, '') ON CONFLICT (seq) DO UPDATE SET body = ''",
        "INSERT INTO opledger.events VALUES (0, '')",
        "INSERT INTO opledger.events VALUES (4, '')",
        "UPDATE opledger.head SET size = 5; INSERT INTO opledger.events VALUES (5, '')",
        "UPDATE opledger.head SET size = 2",
        "UPDATE opledger.head SET root = sha256('')",
        "DELETE FROM opledger.head",
        "TRUNCATE opledger.head",
    ],
)
def test_the_server_refuses_all_but_appending_even_from_the_owner(
    ledger, server, database, statement
):
    before = ledger.head()
    with pytest.raises(psycopg.Error, match="append-only"):
        server.sql(database, statement)
    assert ledger.verify() == before


def test_the_documented_roles_can_do_their_job_and_no_more(ledger, server, database, cli):
    grants = re.search(r"```sql\n(CREATE ROLE.*?)```", MANUAL.read_text("utf-8"), re.DOTALL)[1]
    server.sql(database, grants)
    for user, role in (("viewer", "opledger_reader"), ("runner", "opledger_writer")):
        server.sql(database, f"CREATE USER {user} PASSWORD '{PASSWORD}' IN ROLE {role}")
    with Ledger.open(server.url(database, "runner"), create=True) as writer:
        writer.register("fourth")
    with Ledger.open(server.url(database, "viewer")) as reader:
        assert reader.verify().size == reader.replay() == 4
        with pytest.raises(StorageError, match="permission denied"):
            reader.register("fifth")
        assert reader.head().size == 4
    for statement in (
        "DELETE FROM opledger.events",
        "UPDATE opledger.head SET format = 2",
        "ALTER TABLE opledger.events DISABLE TRIGGER append_only",
        "DROP TABLE opledger.events",
    ):
        with pytest.raises(psycopg.errors.InsufficientPrivilege):
            server.sql(database, statement, "runner")


@pytest.mark.parametrize(
    ("statement", "fault"),
    [
        ("UPDATE opledger.events SET body = body || ' ' WHERE seq = 2", "event 2 was altered"),
        ("DELETE FROM opledger.events WHERE seq = 2", "event 2 is missing"),
        ("DELETE FROM opledger.events WHERE seq = 3", "event 3 is missing"),
        ("INSERT INTO opledger.events VALUES (9, '')", "event 9 was added"),
        ("UPDATE opledger.head SET root = sha256('')", "was rewritten"),
        ("DELETE FROM opledger.head", "head row is missing"),
    ],
)
def test_verify_checks_the_server_and_not_only_the_copy(ledger, server, database, statement, fault):
    server.sql(database, UNGUARDED + statement)
    with pytest.raises(VerificationFailed, match=fault):
        ledger.verify()


def test_a_new_client_notices_an_altered_event(ledger, server, database, url, new_machine):
    server.sql(database, UNGUARDED + "UPDATE opledger.events SET body = body || ' ' WHERE seq = 2")
    new_machine("second-machine")
    with pytest.raises(VerificationFailed, match="do not give the root"):
        Ledger.open(url)


@pytest.mark.parametrize("events", [2, 3, 4])
def test_a_history_put_in_anothers_place_is_noticed_and_the_old_one_kept(
    ledger, server, database, url, new_machine, events
):
    seen = ledger.head()
    server.sql(database, "DROP SCHEMA opledger CASCADE")
    new_machine("second-machine")
    with Ledger.open(url, create=True) as impostor:
        for number in range(events):
            impostor.register(f"other{number}")
    new_machine("first-machine")
    for use in (ledger.version_map, lambda: ledger.register("more"), lambda: Ledger.open(url)):
        with pytest.raises(VerificationFailed, match="was rewritten") as caught:
            use()
    ledger.close()
    copy = Path(re.search(r"as a ledger, in (.*)", caught.value.hint)[1])
    with Ledger.open(copy) as kept:
        assert kept.verify() == seen
    shutil.rmtree(copy.parent)
    with Ledger.open(url) as accepted:
        assert accepted.verify().size == events


def test_creating_a_ledger_where_one_was_lost_keeps_the_old_copy(ledger, server, database, url):
    seen = ledger.head()
    server.sql(database, "DROP SCHEMA opledger CASCADE")
    with pytest.warns(OpledgerWarning, match="3 events are kept") as caught:
        Ledger.open(url, create=True).close()
    with Ledger.open(url) as new, Ledger.open(str(caught[0].message).split(" kept in ")[1]) as old:
        assert (new.head().size, old.verify()) == (0, seen)


def test_a_damaged_copy_is_named_with_the_way_out(ledger, url):
    copy = journal_of(ledger).store.path
    ledger.close()
    copy.write_bytes(b"not a database" * 100)
    with pytest.raises(StorageError, match=r"(?s)local copy.*Delete the folder"):
        Ledger.open(url)
    shutil.rmtree(copy.parent)
    with Ledger.open(url) as fetched:
        assert fetched.verify().size == 3


def test_a_damaged_table_in_the_copy_sends_nothing_wrong_to_the_server(ledger, url, new_machine):
    copy = journal_of(ledger).store.path
    run_sql(copy, "DELETE FROM heads")
    with pytest.raises(StorageError, match="opledger replay"):
        ledger.release("local@1.0")
    run_sql(copy, "DELETE FROM commits")
    new_machine("second")
    with Ledger.open(url) as other:
        other.register("new")  # catching up with this rebuilds the tables
    assert ledger.at("local").operators() == ["first", "new", "second", "third"]
    assert ledger.verify().size == 4


def test_it_works_with_no_cache_folder(ledger, url, monkeypatch):
    monkeypatch.setattr("opledger.ledger.shared_copy.cache_folders", list)
    with Ledger.open(url) as homeless:
        homeless.register("fourth")
        copy = journal_of(homeless).store.path
    assert ledger.head().size == 4
    assert not copy.parent.exists()


def test_a_commit_stands_if_only_the_copy_fails_to_take_it(ledger, monkeypatch):
    connection = journal_of(ledger).store.connection
    run = connection.rows

    def fail_to_commit(sql, *parameters):
        if sql == "COMMIT":
            raise StorageError("the disk is full", "Nothing was written.")
        return run(sql, *parameters)

    monkeypatch.setattr(connection, "rows", fail_to_commit)
    with pytest.warns(OpledgerWarning, match="^committed, but the disk is full$"):
        ledger.register("fourth")
    assert ledger.verify().size == 4


def test_commits_are_durable_where_the_database_says_otherwise(server, database, url):
    server.sql(database, f"ALTER DATABASE {database} SET synchronous_commit = off")
    with Ledger.open(url, create=True) as ledger, ledger.batch():
        assert journal_of(ledger)._server._ask("SHOW synchronous_commit") == [("on",)]


def test_a_newer_format_is_refused(ledger, server, database, url):
    server.sql(database, "UPDATE opledger.head SET format = 2")
    with pytest.raises(StorageError, match=r"(?s)format 2.*Upgrade"):
        Ledger.open(url)


def test_init_spares_tables_that_are_not_ours(server, database, url):
    server.sql(database, "CREATE SCHEMA opledger; CREATE TABLE opledger.events AS SELECT 7 AS n")
    with pytest.raises(StorageError, match="already exists"):
        Ledger.open(url, create=True)
    assert server.sql(database, "SELECT * FROM opledger.events") == [(7,)]


@pytest.mark.parametrize("command", ["verify", "seal --new-key audit.key -o ops.seal"])
def test_an_altered_server_is_neither_verified_nor_sealed(
    ledger, server, database, url, cli, command
):
    server.sql(database, UNGUARDED + "UPDATE opledger.events SET body = body || ' ' WHERE seq = 2")
    run = cli(*command.split(), "--ledger", url)
    assert run.exit_code == 1
    assert "event 2 was altered" in run.stderr
    assert not Path("ops.seal").exists()


def test_init_works_in_a_schema_that_the_role_owns_but_could_not_create(server, database):
    server.sql(database, f"CREATE USER tenant PASSWORD '{PASSWORD}'")
    with pytest.raises(StorageError, match="permission denied"):
        Ledger.open(server.url(database, "tenant"), create=True)
    server.sql(database, "CREATE SCHEMA opledger AUTHORIZATION tenant")
    with Ledger.open(server.url(database, "tenant"), create=True) as ledger:
        ledger.register("first")
        assert ledger.verify().size == 1
