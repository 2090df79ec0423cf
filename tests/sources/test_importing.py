import os
import sys
from pathlib import Path

import pytest

from opledger import NotFound
from opledger.frameworks.sources import read_source
from tests.conftest import ROOT
from tests.sources.trees import commit, git, registration, write

EXAMPLE = ROOT / "examples" / "ops.yaml"
RULES = "rules:\n- {name: ours, ops: {program: relu6}, effect: unknown, summary: Not checked.}\n"


@pytest.fixture
def run(cli, ledger):
    return lambda *arguments: cli(*arguments, "--ledger", "ops.db")


def place(source, op="blur"):
    return source.snapshot.histories[op][0].provenance


def test_an_operator_file_becomes_a_release_with_its_rules_once(run, ledger):
    assert run("import", "source", EXAMPLE, "--as", "local@1.0").exit_code == 0
    assert ledger.at("local@1.0").snapshot() == read_source(EXAMPLE).snapshot
    assert [rule.name for rule in ledger.rules("local")] == ["rms_norm-epsilon-under-root"]
    head = ledger.head()
    assert "unchanged" in run("import", "source", EXAMPLE, "--as", "local@1.0").stdout
    assert ledger.verify() == head


def test_a_commit_is_read_without_a_checkout_and_blame_shows_where(run):
    first = commit({"src/blur.cc": "\n" + registration("blur")}, tag="v1")
    Path("src/blur.cc").unlink()
    assert run("import", "source", ".", "--git-ref", "v1", "--as", "local@1").exit_code == 0
    assert f"src/blur.cc:2 at {first[:12]}" in run("blame", "blur", "In").stdout
    assert not Path("src/blur.cc").exists()


@pytest.mark.parametrize("how", [("--git-ref", "HEAD"), ()], ids=["commit", "work tree"])
def test_the_commits_author_and_date_stand_beside_when_it_was_recorded(run, ledger, how):
    commit({"blur.cc": registration("blur")})
    author = "--author=测试 bot <bot@example.com>"
    git("commit", "-q", "--amend", "--no-edit", author, "--date=2020-02-01T23:30:00+08:00")
    assert run("import", "source", "blur.cc", *how, "--as", "local@1").exit_code == 0
    (entry,) = ledger.blame("blur", "In")
    origin = entry.provenance
    assert (origin.author, origin.date) == ("测试 bot", "2020-02-01T23:30:00+08:00")
    assert not entry.time.startswith("2020")
    for command in (["blame", "blur", "In"], ["log"], ["export", "--format", "csv"]):
        shown = " ".join(run(*command).stdout.split())
        assert "(测试 bot, 2020-02-01)" in shown
        assert entry.time[:10] in shown
        assert "example.com" not in shown


def test_a_part_of_a_commit_can_be_read_also_from_a_bare_clone():
    commit({"a/blur.cc": registration("blur"), "b [x]/crop é.cc": registration("crop")})
    git("clone", "-q", "--bare", ".", "bare.git")
    for path, ref in (("a", "main"), ("a/blur.cc", "main"), ("bare.git", "main:a")):
        assert read_source(path, git_ref=ref).snapshot.version_map() == {"blur": 1}
    assert place(read_source("b [x]", git_ref="main"), "crop").file == "b [x]/crop é.cc"
    for ref, message in (("nope", "not a commit"), ("--all", "not a commit"), ("main:c", "exist")):
        with pytest.raises(NotFound, match=message):
            read_source(".", git_ref=ref)


def test_a_work_tree_names_its_commit_only_for_files_that_are_unchanged():
    head = commit({"src/blur.cc": registration("blur"), "src/crop.cc": registration("crop")})
    write("src/crop.cc", "// edited\n" + registration("crop"))
    source = read_source("src")
    assert (place(source).file, place(source).commit) == ("src/blur.cc", head)
    assert (place(source, "crop").line, place(source, "crop").commit) == (3, None)


def test_what_a_build_generated_is_left_out_and_named():
    commit({".gitignore": "build/", "blur.cc": registration("blur")})
    write("build/generated.cc", registration("blur"))
    assert read_source(".").notes == ("build/generated.cc was not read, because git ignores it",)
    assert place(read_source("build")).file == "generated.cc"


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"a.cc": registration("a"), "b.cc": registration("b", ".Oops()")}, "b.cc:2: "),
        ({"ops.yaml": ""}, "registers nothing: it is empty"),
        ({"ops.yaml": RULES}, "opledger import rules"),
        ({"ops.yaml": "registry: vision\nops: [{op: a}]"}, "is for the registry vision"),
        ({}, "cannot read tree"),
    ],
)
def test_a_failed_import_writes_nothing(run, ledger, files, message):
    for name, text in files.items():
        write(f"tree/{name}", text)
    result = run("import", "source", "tree", "--as", "local@1")
    assert (result.exit_code, ledger.head().size) == (2, 0)
    assert message in result.stderr


def test_other_content_under_the_same_name_needs_replace(run, ledger):
    arguments = "import", "source", "a.cc", "--as", "local@1"
    write("a.cc", f"#ifdef GPU\n{registration('gpu')}#endif\n{registration('cpu')}")
    assert "assumed that GPU is not defined" in run(*arguments).stderr
    assert run(*arguments, "-D", "GPU").exit_code == 1
    assert run(*arguments, "-DGPU", "--replace").exit_code == 0
    assert ledger.version_map("local@1") == {"cpu": 1, "gpu": 1}


def test_rules_alone_can_be_added_to_a_catalogue_registry(run, ledger):
    releases = ledger.releases("paddle")
    write("rules.yaml", f"registry: paddle\n{RULES}")
    result = run("import", "rules", "rules.yaml")
    assert (result.stdout, result.stderr) == ("1 rule added or replaced: ours\n", "")
    assert run("import", "rules", "rules.yaml").stdout.startswith("0 rules")
    assert "ours" in [rule.name for rule in ledger.rules("paddle")]
    assert (ledger.head().size, ledger.releases("paddle")) == (1, releases)


def test_a_rule_about_an_unknown_operator_draws_a_warning(run):
    result = run("import", "rules", write("rules.yaml", RULES))
    assert "relu6, which no release of local has" in result.stderr


def test_the_catalogue_holds_the_releases_between_the_wheels_as_source(catalog):
    read = [release for release in catalog.releases("paddle") if release.evidence == "source"]
    assert [each.name for each in read] == ["2.0.0", "2.1.3", "2.2.2", "2.3.2", "2.4.2", "2.5.2"]
    assert not [release for release in read if catalog.at(release.ref).dialects()]
    assert [catalog.at(f"paddle@{n}").version("roi_align") for n in ("2.0.0", "2.5.2")] == [2, 3]
    statuses = {each.history for each in catalog.diff("paddle@2.5.2", "paddle@2.6.2").operators}
    assert statuses == {"dropped"}


@pytest.mark.parametrize("registry", ["padle", "caf\udce9"])
def test_rules_for_an_unknown_registry_write_nothing(run, ledger, registry):
    result = run("import", "rules", write("rules.yaml", RULES), "--registry", registry)
    assert (result.exit_code, ledger.head().size) == (2, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="other systems refuse such names")
def test_files_named_in_another_encoding_are_all_read_from_git():
    names = {"blur": os.fsdecode(b"\xb0.cc"), "crop": os.fsdecode(b"\xb1.cc")}
    commit({name: registration(op) for op, name in names.items()})
    source = read_source(".", git_ref="HEAD")
    assert source.snapshot.version_map() == {"blur": 1, "crop": 1}
    assert place(source).file == place(read_source(".")).file == "\\xb0.cc"


@pytest.mark.parametrize("order", [("1.0", "2.0"), ("2.0", "1.0")])
def test_the_newest_release_decides_a_rule_in_any_order_of_import(run, ledger, order):
    for name in order:
        text = "ops: [{op: relu6}]\n" + RULES.replace("Not checked.", f"As of {name}.")
        result = run("import", "source", write("ops.yaml", text), "--as", f"local@{name}")
    assert [rule.summary for rule in ledger.rules("local")] == ["As of 2.0."]
    assert ("rule ours is left" in result.stderr) == (order[-1] == "1.0")
