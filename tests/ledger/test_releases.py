from dataclasses import replace
from datetime import datetime, timezone

import pytest

from opledger import EventFilter, NotFound, OpledgerWarning, OpVersionDesc, WriteRefused
from opledger.ledger import journal_of
from tests.ledger.samples import CEIL, RELEASES, load, snapshot


def names(ledger, registry):
    return [release.name for release in ledger.releases(registry)]


def test_releases_order_by_version_until_a_name_is_not_one(ledger):
    load(ledger, reversed(RELEASES))
    assert names(ledger, "acme") == ["1.9", "1.10", "2.0"]
    assert ledger.at("acme").ref == "acme@2.0"
    ledger.import_release("acme@nightly", snapshot())
    assert names(ledger, "acme") == ["2.0", "1.10", "1.9", "nightly"]


def test_importing_again_appends_nothing_and_what_is_unchanged_is_shared(ledger):
    load(ledger)
    assert ledger.import_release("acme@2.0", RELEASES["acme@2.0"]).appended == 0
    assert ledger.import_release("acme@2.1", RELEASES["acme@2.0"]).appended == 1


def test_other_content_under_a_taken_name_needs_replace(ledger):
    size = load(ledger).head().size
    with pytest.raises(WriteRefused, match="other content"):
        ledger.import_release("acme@2.0", snapshot())
    ledger.import_release("acme@2.0", snapshot(), replace=True)
    assert ledger.version_map("acme@2.0") == {}
    assert ledger.version_map(f"acme@#{size}") == {"pool": 1}


def test_an_imported_contradiction_is_kept_with_a_warning(ledger):
    imported = ledger.import_release("acme@1", snapshot({"pool": [("a", CEIL), ("b", CEIL)]}))
    assert ledger.version_map("acme") == {"pool": 2}
    assert "pool version 2 contradicts" in imported.warnings[0]


def test_an_import_that_hides_unreleased_work_says_where_it_is(ledger):
    load(ledger, ["acme@1.9"]).register("mine", registry="acme").add_checkpoint("x")
    (warning,) = ledger.import_release("acme@2.0", RELEASES["acme@2.0"]).warnings
    assert "mine" in ledger.version_map(warning.split()[-1])


def test_a_users_release_replaces_the_catalogues(ledger, catalog):
    theirs = catalog.at("paddle@2.6.2").snapshot()
    ours = replace(theirs, histories={"relu": theirs.histories["conv2d"]}, signatures={})
    ledger.import_release("paddle@2.6.2", ours)
    assert ledger.version_map("paddle@2.6.2") == {"relu": 1}
    assert names(ledger, "paddle") == names(catalog, "paddle")
    assert ledger.version_map("paddle") == catalog.version_map("paddle")
    ledger.operator("relu", registry="paddle").add_checkpoint("Ours.")
    assert ledger.version_map("paddle") == {"relu": 2}


def test_a_question_looks_in_ones_own_registry_then_in_paddle(ledger):
    ledger.register("conv2d").add_checkpoint("Ours.")
    assert ledger.last_checkpoint("conv2d").note == "Ours."
    with pytest.warns(OpledgerWarning, match="paddle's"):
        assert ledger.last_checkpoint("roi_align").version == 3


def test_a_date_means_as_recorded_by_the_end_of_that_day(ledger):
    for day in (1, 3):
        journal_of(ledger).clock = lambda day=day: datetime(2026, 3, day, 23, tzinfo=timezone.utc)
        ledger.operator("op", create=True).add_checkpoint("")
    days = ("02-28", "03-01", "03-02", "03-03")
    assert [ledger.at(f"local@2026-{day}").version("op") for day in days] == [0, 1, 1, 2]
    assert len(list(ledger.events(EventFilter(since="2026-03-02", types=["CheckpointAdded"])))) == 1


@pytest.mark.parametrize(
    ("ref", "hint"),
    [
        ("acme@1.1", "Did you mean 1.10"),
        ("acne", "Did you mean acme"),
        ("1.9", "Did you mean acme@1.9"),
        ("acme@#999", "ends at event"),
        ("paddle@#1", "holds nothing of paddle"),
    ],
)
def test_an_unknown_ref_says_what_there_is(ledger, ref, hint):
    with pytest.raises(NotFound, match=hint):
        load(ledger).at(ref)


def test_diff_tells_rewording_from_rewriting_from_dropping(ledger):
    load(ledger)
    first = {op.op: op for op in ledger.diff("acme@1.9", "acme@1.10").operators}
    second = {op.op: op for op in ledger.diff("acme@1.10", "acme@2.0").operators}
    assert [first[op].history for op in ("pool", "crop")] == ["extended", "rewritten"]
    assert [second[op].history for op in ("pool", "crop")] == ["reworded", "dropped"]
    assert first["old"].removed_from == ("program",)
    assert [(c.name, c.declared) for c in first["pool"].changes] == [("ceil", True)]
    assert [(c.name, c.declared) for c in second["pool"].changes] == [("strides", False)]


def test_diff_says_what_it_could_not_compare_and_hides_extras(ledger):
    found = load(ledger).diff("acme@1.10", "acme@2.0", extras=True)
    assert found.uncompared_dialects == ("ir",)
    assert "gpu" in [change.name for op in found.operators for change in op.changes]


def test_the_timeline_holds_declared_undeclared_and_dropped(ledger):
    pool, crop = load(ledger).timeline("pool"), ledger.timeline("crop")
    assert [entry.since for entry in pool.checkpoints] == ["acme@1.10"]
    assert [(s.change.name, s.after, s.since) for s in pool.undeclared] == [
        ("strides", "acme@1.10", "acme@2.0")
    ]
    assert [entry.dropped_in for entry in crop.dropped] == ["acme@1.10", "acme@2.0"]
    assert ledger.timeline("pool", "acme@1.10").undeclared == ()


def test_blame_says_what_each_entry_rests_on(ledger):
    entries = load(ledger).blame("pool", "strides")
    assert [(e.since, e.declared) for e in entries] == [("acme@1.9", None), ("acme@2.0", False)]
    entries = ledger.blame("pool", "ceil", dialect="program")
    assert [(e.basis, e.declared) for e in entries] == [("checkpoint", True), ("signature", True)]
    with pytest.raises(NotFound, match="Did you mean strides"):
        ledger.blame("pool", "stride")


def test_search_answers_at_a_ref(ledger):
    load(ledger)
    assert [(m.op, m.version) for m in ledger.search("ROUNDING allow", "acme")] == [("pool", 1)]
    assert ledger.search("rounding", "acme@1.10") == []
    assert [(m.op, m.dialect) for m in ledger.search("strid", "acme")] == [("pool", "program")]


@pytest.mark.parametrize(
    "text", ["对齐", "align_corners", 'a"b', "(x*", "NOT", "école", "100%", "-"]
)
def test_search_takes_any_text_literally(ledger, text):
    note = '角点对齐align_corners a"b (x* NOT École 100% -'
    ledger.register("hit").add_checkpoint("", OpVersionDesc().new_input("x", note))
    ledger.register("miss").add_checkpoint("align the corners, a b x 100")
    assert [match.op for match in ledger.search(text, "local")] == ["hit"]


def test_a_teams_registry_comes_before_an_imported_paddle(ledger):
    ledger.import_release("paddle@9", snapshot({"relu": []}))
    ledger.register("relu", registry="zeta").add_checkpoint("Ours.")
    assert ledger.version_map() == {"relu": 1}
    assert ledger.last_checkpoint("relu").note == "Ours."


def test_a_ref_names_the_rules_of_its_registry(catalog):
    assert catalog.rules("paddle@3.0.0") == catalog.rules("paddle") != []
