import re

import pytest

from opledger import Change, Checkpoint, EventFilter, Signature, Snapshot, Value
from opledger.frameworks.sources import read_source
from opledger.ledger.catalog import EVENTS
from tests.sources.trees import commit
from tools.catalog import build, onnx, paddle
from tools.catalog.notes import in_our_words
from tools.catalog.paddle_source import without_authors


def test_its_rules_are_those_of_the_rule_files(catalog):
    held = {(name, rule) for name in catalog.registries() for rule in catalog.rules(name)}
    assert held == set(build.read_rules()), "run: python -m tools.catalog rules"


@pytest.mark.parametrize(
    ("releases", "counts"),
    [
        ("1.8.5", (0, 0, 0)),
        ("2.6.2", (68, 88, 148)),
        ("3.0.0", (78, 96, 151)),
        ("3.1.0 3.1.1 3.2.0 3.2.1 3.2.2 3.3.0 3.3.1", (76, 94, 147)),
    ],
)
def test_it_has_every_operator_checkpoint_and_change(catalog, releases, counts):
    for release in releases.split():
        state = catalog.at(f"paddle@{release}")
        steps = [step for op in state.version_map() for step in state.history(op)]
        changes = sum(len(step.changes) for step in steps)
        assert (len(state.version_map()), len(steps), changes) == counts


def test_every_paddle_note_is_generated(catalog):
    for release in catalog.releases("paddle"):
        state = catalog.at(release.ref)
        held = Snapshot({op: tuple(state.history(op)) for op in state.version_map()})
        assert held == in_our_words(held)


def test_it_holds_no_path_or_address_of_the_machine_that_built_it():
    assert not re.search(
        rb'"/(root|home|tmp|work|Users)/|site-packages|0x[0-9a-f]{8}', EVENTS.read_bytes()
    )


def test_a_note_states_the_changes_in_order():
    changes = (
        Change("NewAttr", "axis", "theirs", Value.of([0])),
        Change("NewAttr", "mode", "theirs", Value.of(None)),
        Change("ModifyAttr", "eps", "theirs", Value.of(0.5)),
        Change("DeleteInput", "Lod", "theirs"),
    )
    (step,) = in_our_words(Snapshot({"op": [Checkpoint(1, "theirs", changes)]})).histories["op"]
    assert step.note == (
        "Adds the attributes axis (default [0]) and mode; "
        "changes the attribute eps (new default 0.5); removes the input Lod."
    )
    assert not any(change.remark for change in step.changes)


def test_a_new_bug_fix_must_be_described():
    fixed = Snapshot({"op": [Checkpoint(1, "theirs", (Change("BugfixWithBehaviorChanged"),))]})
    with pytest.raises(SystemExit, match="describe it"):
        in_our_words(fixed)


class TestRebuilding:
    @pytest.fixture(autouse=True)
    def _small_parts(self, tmp_path, monkeypatch):
        self.path, self.rules = tmp_path / "events.jsonl", tmp_path / "rules.yaml"
        self.rules.write_text(
            "{registry: paddle, rules: [{name: r, ops: {default: a}, effect: same, summary: s}]}"
        )
        monkeypatch.setattr(build, "RULES", tmp_path)
        monkeypatch.setattr(build, "_LOCK", tmp_path / "lock")
        self.offered = {paddle: ["paddle@1.0", "paddle@2.0"], onnx: ["onnx@1"]}
        snapshot = Snapshot(signatures={"default": {"a": Signature(op="a")}}, evidence="runtime")
        for part in self.offered:
            monkeypatch.setattr(
                part, "snapshots", lambda _, p=part: dict.fromkeys(self.offered[p], snapshot)
            )
        build.rebuild(self.path, ["paddle", "onnx"])
        self.first = self.path.read_bytes()

    @pytest.mark.parametrize("parts", [["rules"], ["paddle"], ["onnx"], ["onnx", "paddle"]])
    def test_the_same_facts_give_the_same_bytes(self, parts):
        build.rebuild(self.path, parts)
        assert self.path.read_bytes() == self.first

    def test_only_the_named_part_changes(self):
        self.offered.update({paddle: ["paddle@2.0"], onnx: ["onnx@7"]})
        build.rebuild(self.path, ["paddle"])
        names = re.findall(r'"name":"([^"]+)","evidence"', self.path.read_text("utf-8"))
        assert names == ["2.0", "1"]

    def test_a_bad_rule_leaves_the_catalogue_as_it_was(self):
        self.rules.write_text("{registry: paddle, rules: [{name: r}]}")
        with pytest.raises(Exception, match=r"rules\.yaml: rule r"):
            build.rebuild(self.path, ["paddle"])
        assert self.path.read_bytes() == self.first


def test_a_release_read_from_git_names_nobody(ledger):
    step = "{checkpoint: One., action: [{add_input: X}]}"
    head = commit({"ops.yaml": f"ops: [{{op: a, version: [{step}]}}]\npasses: [{{pass: fuse}}]"})
    ledger.import_release("local@1", without_authors(read_source("ops.yaml").snapshot))
    places = [event.provenance for event in ledger.events() if event.provenance.file]
    assert [(place.commit, place.author, place.date) for place in places] == [
        (head, None, None)
    ] * 4


def test_every_runtime_and_converter_has_its_coverage(catalog):
    """Without any, a target that lists an operator would pass it unseen."""
    last = {event.seq for event in catalog.events(EventFilter(types="TargetRecorded"))}
    others = [name for name in catalog.registries() if name not in ("paddle", "onnx")]
    releases = [release for name in others for release in catalog.releases(name)]
    assert len(releases) >= 3
    assert [release.ref for release in releases if release.seq + 1 not in last] == []
