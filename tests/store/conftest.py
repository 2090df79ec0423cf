import os
from contextlib import closing
from importlib.util import find_spec

import pytest

from tests.store.servers import Proxy, Server, find_binaries


@pytest.fixture(scope="session")
def server():
    binaries = find_binaries()
    if not (binaries and find_spec("psycopg")):
        missing = "psycopg" if binaries else "PostgreSQL (initdb is not on PATH)"
        required = os.environ.get("OPLEDGER_REQUIRE_SERVICES") == "1"
        (pytest.fail if required else pytest.skip)(f"the PostgreSQL tests need {missing}")
    with Server(binaries) as started:
        yield started


@pytest.fixture
def new_machine(tmp_path, monkeypatch):
    """Call it to go on as a machine that has no copy of any shared ledger."""

    def switch(name):
        monkeypatch.setenv("OPLEDGER_CACHE", str(tmp_path / name))

    switch("first-machine")
    return switch


@pytest.fixture
def database(server, new_machine):
    """The name of an empty database."""
    return server.new_database()


@pytest.fixture
def url(server, database):
    return server.url(database)


@pytest.fixture
def proxy(server):
    with closing(Proxy(server)) as started:
        yield started


@pytest.fixture(params=["sqlite", "postgresql"])
def location(request, tmp_path):
    """Where a ledger can be created, in each store."""
    if request.param == "sqlite":
        return str(tmp_path / "contract.db")
    return request.getfixturevalue("url")
