"""URLs, passwords, and servers that cannot be reached."""

import socket
import sys
import time
from pathlib import Path

import pytest

from opledger import InvalidInput, Ledger, MissingDependency
from tests.store.servers import HOST, PASSWORD, listen

pytest.importorskip("psycopg")


@pytest.fixture
def closed_port():
    """Ours, so that nothing else can listen on it."""
    with socket.socket() as held:
        held.bind((HOST, 0))
        yield held.getsockname()[1]


def test_a_password_reaches_no_message_event_or_file(url, cli, tmp_path):
    printed = ""
    for command in ("init", "add resize --note One", "log", "versions --at local@#9", "replay"):
        run = cli(*command.split(), "--ledger", url)
        printed += run.stdout + run.stderr
    assert url.replace(f":{PASSWORD}", "") in printed
    assert PASSWORD not in printed
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert files
    for path in files:
        assert PASSWORD not in str(path)
        assert PASSWORD.encode() not in path.read_bytes()


def test_a_password_may_come_from_the_query_or_the_environment(server, database, monkeypatch):
    bare = f"postgresql://owner@{HOST}:{server.port}/{database}"
    with Ledger.open(f"{bare}?password={PASSWORD}", create=True) as ledger:
        assert ledger.name == bare
    monkeypatch.setenv("PGPASSWORD", PASSWORD)
    with Ledger.open(bare.replace("postgresql", "postgres")) as ledger:
        assert ledger.name == bare


def test_a_refused_login_gives_the_servers_reason(server, database, cli):
    run = cli("log", "--ledger", server.url(database, password="hunter2"))
    assert run.exit_code == 2
    assert "password authentication failed" in run.stderr
    assert "hunter2" not in run.stderr
    assert "createdb" in cli("init", server.url("absent")).stderr


@pytest.mark.parametrize(
    "template",
    [
        "postgresql://me:hunter@hunter@{place}/ops",
        "postgresql://me:hunter/hunter@{place}/ops",
        "postgresql://me:hunter%zz@{place}/ops",
        "postgresql://me:hunter%ff@{place}/ops",
        "postgresql://me:hunter\udcff@{place}/ops",
        "postgresql://{host}:hunter/ops",
        "postgresql://{place}?password=hunter@hunter",
        "postgresql://{place}/ops?password=hunter&hunter",
        "postgresql://me:hunter@{place}/ops?colour=blue",
        "postgresql:/me:hunter@{place}/ops",
        "postgresql+psycopg://me:hunter@{place}/ops",
        "'postgresql://me:hunter@{place}/ops'",
        "host={host} password=hunter",
    ],
)
def test_a_malformed_url_is_refused_without_being_quoted(template, closed_port, tmp_path):
    location = template.format(host=HOST, place=f"{HOST}:{closed_port}")
    with pytest.raises(InvalidInput) as caught:
        Ledger.open(location, create=True)
    assert "hunter" not in str(caught.value)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("command", ["verify", "log", "restore", "export -o", "add op --note"])
def test_a_url_given_in_the_wrong_place_is_not_quoted(command, closed_port, cli):
    run = cli(*command.split(), f"postgresql://me:hunter@{HOST}:{closed_port}/ops")
    assert run.exit_code == 2
    assert "goes right after" in run.stderr
    assert "hunter" not in run.stderr


def test_a_url_made_into_a_path_is_not_taken_for_a_file(closed_port):
    with pytest.raises(InvalidInput, match="as a string"):
        Ledger.open(Path(f"postgresql://me:hunter@{HOST}:{closed_port}/ops"), create=True)


def test_a_closed_port_is_a_clear_error(closed_port, cli):
    run = cli("versions", "--ledger", f"postgresql://me:hunter@{HOST}:{closed_port}/ops")
    assert (run.exit_code, run.stdout) == (2, "")
    assert f"cannot connect to postgresql://me@{HOST}:{closed_port}/ops" in run.stderr
    assert "refused" in run.stderr


def test_a_silent_port_is_a_clear_error_within_seconds(cli):
    with listen() as silent:
        started = time.monotonic()
        run = cli("log", "--ledger", f"postgresql://me@{HOST}:{silent.getsockname()[1]}/ops")
    assert time.monotonic() - started < 15
    assert run.exit_code == 2
    assert "timeout" in run.stderr


def test_a_missing_extra_is_named(closed_port, monkeypatch):
    for module in ("ledger.shared", "store.postgres", "store.postgres_connection"):
        monkeypatch.delitem(sys.modules, f"opledger.{module}", raising=False)
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(MissingDependency, match="`postgres` extra"):
        Ledger.open(f"postgresql://me@{HOST}:{closed_port}/ops")
