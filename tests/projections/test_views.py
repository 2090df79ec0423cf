"""The SQL views, read through a plain connection, say what the commands say."""

import csv
import io
import json
import random
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing, suppress
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opledger import Ledger, NotFound, OpVersionDesc, Value, WriteRefused, audit
from opledger.domain import codec
from opledger.domain.changes import CHANGE_KINDS
from opledger.domain.refs import version_number, version_sort_key
from opledger.ledger import journal_of
from opledger.ledger.resolver import Resolver
from opledger.projections.views import VIEWS
from opledger.store.format import APPLICATION_ID
from tests.ledger.samples import load, snapshot
from tests.store.conftest import database, new_machine, server, url  # noqa: F401
from tests.store.test_sqlite import run_sql
from tests.test_docs import BLOCK, run_console

pytestmark = pytest.mark.filterwarnings("ignore::opledger.OpledgerWarning")

OPS = ["add", "mul", 'it\'s."odd"', "卷积😀"]
RELEASES = ["1.0", "1.0.0", "1.2", "1.10", "1.10rc1", "1.10.post1", "2.0.dev1", "v3", "nightly"]
DEFAULTS = [1, 0.5, True, "text", [1, 2], 2**63 - 1, float("inf"), Value(type="none")]


def query(path, sql):
    with closing(sqlite3.connect(path)) as db:
        return db.execute(sql).fetchall()


def as_sql(value):
    return json.dumps(value, separators=(",", ":")) if isinstance(value, list | dict) else value


def assert_views_agree(ledger, path):
    events = {event.seq: event for event in ledger.events()}
    registries = {event.registry for event in events.values()} & set(ledger.registries())
    assert sorted(query(path, "SELECT * FROM version_map")) == sorted(
        (registry, *item)
        for registry in registries
        for item in ledger.version_map(registry).items()
    )
    assert sorted(query(path, "SELECT * FROM last_checkpoint")) == sorted(
        (registry, op, last.version, last.note, event.time, event.actor, last.seq)
        for registry in registries
        for op, last in ledger.last_checkpoints(registry).items()
        for event in [events[last.seq]]
    )
    assert sorted(query(path, "SELECT * FROM release_versions")) == sorted(
        (registry, release.name, *item, position)
        for registry in registries
        for position, release in enumerate(ledger.releases(registry), 1)
        for item in ledger.version_map(release.ref).items()
    )
    retracted, changes = ledger.retractions(), []
    for seq, event in events.items():
        if event.type == "CheckpointAdded":
            checkpoint = event
        elif event.type in CHANGE_KINDS:
            default = event.default.as_json() if event.default else {"type": None, "value": None}
            changes.append((
                seq, event.registry, event.op, checkpoint.version, event.type, event.name,
                default["type"], as_sql(default["value"]), event.time, event.actor,
                int(seq in retracted), getattr(event, "to", None), event.remark, checkpoint.seq,
            ))  # fmt: skip
    assert query(path, "SELECT * FROM changes ORDER BY seq") == changes


def random_changes(chance):
    name = f"a{chance.randrange(1000)}"
    return chance.choice([
        OpVersionDesc(),
        OpVersionDesc().new_attr(name, "Why.", chance.choice(DEFAULTS)).new_input(name),
        OpVersionDesc().rename_attr(name, f"{name}_"),
        OpVersionDesc().bugfix_with_behavior_changed("Fixed."),
    ])  # fmt: skip


def random_write(ledger, chance):
    registry, op = chance.choice(["local", "local", "acme"]), chance.choice(OPS)
    ref = f"{registry}@{chance.choice(RELEASES)}"
    match chance.choice(["add", "add", "add", "rename", "release", "import", "retract", "retract"]):
        case "add":
            operator = ledger.operator(op, registry=registry, create=True)
            operator.add_checkpoint(f"Note {chance.random()}", random_changes(chance))
        case "rename":
            rename = OpVersionDesc().rename_op(op, chance.choice([o for o in OPS if o != op]))
            ledger.operator(op, registry=registry).add_checkpoint("Renamed.", rename)
        case "release":
            ledger.release(ref)
        case "import":  # so few notes that histories share their beginnings, and then branch
            histories = {
                name: [
                    (note, OpVersionDesc().new_input(f"{note}{n}"))
                    for n, note in enumerate(chance.choices("ab", k=chance.randrange(4)))
                ]
                for name in chance.sample(OPS, chance.randrange(4))
            }
            ledger.import_release(ref, snapshot(histories), replace=True)
        case "retract":
            kinds = ("CheckpointAdded", "OperatorRegistered", "ReleaseRecorded")
            recent = [event.seq for event in ledger.events(limit=12) if event.type in kinds]
            ledger.retract(chance.choice(recent or [1]), "Wrong.")


@pytest.mark.parametrize("seed", range(20))
def test_the_views_agree_with_the_ledger_after_any_writes(ledger, seed):
    chance = random.Random(seed)
    for _ in range(15):
        with ledger.batch():
            for _ in range(3):
                with suppress(WriteRefused, NotFound), ledger.batch():
                    random_write(ledger, chance)
        assert_views_agree(ledger, "ops.db")
    ledger.verify()


VERSIONS = st.builds(
    "{}{}{}{}{}{}".format,
    st.sampled_from(["", "", "", "1!"]),
    st.sampled_from(["0", "1", "1.0", "1.0.1", "1.2", "1.10", "1.09", "9" * 30]),
    st.sampled_from(["", "a1", "b0", "rc2", "rc10"]),
    st.sampled_from(["", ".post0", ".post10"]),
    st.sampled_from(["", ".dev0", ".dev2"]),
    st.sampled_from(["", "+2", "+10", "+cu", "+cu.1", "+cu1", "+2.cu", "+2a"]),
)


@given(st.lists(VERSIONS, min_size=20, max_size=40))
def test_sort_keys_order_as_version_numbers_do(names):
    by_key = sorted(names, key=lambda name: version_sort_key(name) + name)
    assert by_key == sorted(names, key=lambda name: (version_number(name), name))


def test_the_views_agree_with_the_commands(cli):
    cli("init")
    cli("add", "resize", "--note", "One.", "--new-attr", "scale:float32=0.1")
    cli("release", "local@1.0")
    cli("add", "resize", "--note", "Two.", "--rename-op", "scale")
    cli("add", "scale", "--note", "Wrong.", "--new-input", "Size")
    ((wrong,),) = query("opledger.db", "SELECT seq FROM last_checkpoint")
    assert cli("retract", wrong, "--reason", "A slip.").exit_code == 0

    def printed(*args):
        return json.loads(cli(*args, "--format", "json").stdout)

    def view(sql):
        return query("opledger.db", sql)

    assert dict(view("SELECT op, version FROM version_map")) == printed("versions") == {"scale": 2}
    released = dict(view("SELECT op, version FROM release_versions WHERE release = '1.0'"))
    assert released == printed("versions", "--at", "local@1.0") == {"resize": 1}
    assert view("SELECT note FROM last_checkpoint") == [(printed("last", "scale")["note"],)]
    exported = csv.DictReader(io.StringIO(cli("export", "--format", "csv").stdout[1:]))  # a BOM
    assert view("SELECT seq, op, version, kind, name, retracted FROM changes") == [
        (
            int(r["seq"]),
            r["op"],
            int(r["version"]),
            r["type"],
            r["name"],
            int(bool(r["retracted_by"])),
        )
        for r in exported
        if r["type"] in CHANGE_KINDS
    ]


def test_the_guides_queries_give_the_rows_shown(cli):
    page = (Path(__file__).parents[2] / "docs/guide/sql.md").read_text("utf-8")
    run_console(BLOCK.search(page)[2], cli)
    queries = re.findall(r"```sql\n(.*?);\n(.*?)```", page, re.DOTALL)
    assert len(queries) == page.count("```sql") > 0
    for sql, shown in queries:
        rows = ["-- " + "|".join(map(str, row)) for row in query("opledger.db", sql)]
        assert rows == shown.splitlines()
    assert f"application_id = {APPLICATION_ID}" in page


def test_no_event_that_the_views_read_needs_upcasting():
    read = ("CheckpointAdded", "ReleaseRecorded", *CHANGE_KINDS)
    assert [type for type in read if codec.UPCASTERS[type]] == []


def test_a_format_1_ledger_gains_them_and_loses_its_virtual_table():
    shutil.copy(Path(__file__).parents[1] / "formats/1/ledger.db", "old.db")
    run_sql("old.db", "DROP TABLE search_data")
    with Ledger.open("old.db") as ledger:  # it has something of Paddle's, as the catalogue does
        assert_views_agree(Ledger(Resolver(journal_of(ledger), with_catalog=False)), "old.db")
    left = "SELECT name FROM sqlite_master WHERE name LIKE 'search%'"
    assert query("old.db", left) == [("search_words",)]


def test_a_backup_of_the_catalogue_has_them():
    with Ledger.catalog() as catalog:
        audit.backup(catalog, "catalog.db")
        assert_views_agree(catalog, "catalog.db")


def test_a_backup_of_a_postgresql_ledger_has_them(url):  # noqa: F811
    with Ledger.open(url, create=True) as ledger:
        load(ledger).register("op").add_checkpoint("One.", OpVersionDesc().new_input("X"))
        audit.backup(ledger, "copy.db")
        assert_views_agree(ledger, "copy.db")


@pytest.mark.parametrize("instead", ["", "CREATE VIEW version_map AS SELECT 1"])
def test_a_lost_or_altered_view_is_put_back_on_opening(ledger, instead):
    load(ledger).close()
    run_sql("ops.db", f"DROP VIEW version_map; {instead}")
    with Ledger.open("ops.db") as reopened:
        assert_views_agree(reopened, "ops.db")


def test_a_table_of_the_owners_keeps_its_name(ledger):
    load(ledger).close()
    run_sql("ops.db", "DROP VIEW changes; CREATE TABLE Changes AS SELECT 'mine'")
    with Ledger.open("ops.db") as reopened:
        reopened.replay()
    assert query("ops.db", "SELECT * FROM changes") == [("mine",)]


def run_tool(*args):
    done = subprocess.run([sys.executable, "-m", *args], capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    return done.stdout


@pytest.fixture
def searched(ledger):
    """A ledger with rows in its text index."""
    with load(ledger).batch():
        for number in range(100):
            ledger.register(f"op{number}").add_checkpoint(
                "It's new.", OpVersionDesc().new_input("X")
            )
    assert ledger.search("new") and query("ops.db", "SELECT * FROM search_words")
    return ledger


def test_sqlite_utils_counts_it_and_its_dump_loads(searched):
    counts = json.loads(run_tool("sqlite_utils", "tables", "ops.db", "--counts"))
    assert {"table": "events", "count": searched.head().size} in counts
    views = json.loads(run_tool("sqlite_utils", "views", "ops.db", "--counts"))
    assert {view["view"] for view in views if view["count"]} == set(VIEWS)
    run_sql("loaded.db", run_tool("sqlite_utils", "dump", "ops.db"))
    assert_views_agree(searched, "loaded.db")
    for pragma in ("application_id", "user_version"):  # no dump holds these
        run_sql("loaded.db", f"PRAGMA {pragma} = {query('ops.db', f'PRAGMA {pragma}')[0][0]}")
    with Ledger.open("loaded.db") as loaded:
        assert loaded.verify() == searched.head()


BROWSE = """
import asyncio, sys
from datasette.app import Datasette

async def browse(client):
    for path in sys.argv[1:]:
        print((await client.get(path)).status_code, path)

asyncio.run(browse(Datasette(["ops.db"]).client))
"""


def test_datasette_shows_every_table_and_view(searched):
    names = query("ops.db", "SELECT name FROM sqlite_master WHERE type IN ('table', 'view')")
    paths = ["/", "/ops", "/ops/changes.json?op=op7", *(f"/ops/{name}" for (name,) in names)]
    Path("browse.py").write_text(BROWSE)
    assert run_tool("browse", *paths).splitlines() == [f"200 {path}" for path in paths]
