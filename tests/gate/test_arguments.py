"""Git ranges, and repositories that have no commit yet."""

import pytest

from opledger import InvalidInput, NotFound
from opledger.frameworks.sources import gate
from tests.sources.trees import commit, git, operator_file, write

OLD = operator_file()
AHEAD = operator_file("{name: x, default: 1}", "{add_attr: x, default: 1}")
UNDECLARED = operator_file("{name: y, default: 1}")


@pytest.fixture
def behind():
    """On a branch that changed nothing, while main gained a checkpoint and a tag."""
    commit({"api/ops.yaml": OLD}, tag="v1.0")
    git("branch", "mine")
    commit({"api/ops.yaml": AHEAD}, tag="v1.1")
    git("checkout", "-q", "mine")


def found(report):
    return [(finding.rule, finding.name) for finding in report.findings]


@pytest.mark.parametrize(
    "arguments",
    [
        ["main...HEAD"],
        ["main..."],
        ["git:main...mine"],
        ["main...HEAD:api/ops.yaml"],
        ["main...HEAD", "--path", "api"],
        ["main...HEAD", "api/ops.yaml"],
        ["main...HEAD", "api/ops.yaml", "--transitive"],
    ],
    ids=" ".join,
)
def test_a_range_shows_the_changes_of_the_branch_alone(cli, behind, arguments):
    assert cli("gate", *arguments).exit_code == 0
    commit({"api/ops.yaml": UNDECLARED})
    result = cli("gate", *arguments, "--format", "json")
    assert result.exit_code == 1
    assert [(f["rule"], f["name"]) for f in result.json["findings"]] == [("undeclared-change", "y")]
    assert result.json["bases"][0] == arguments[0].removeprefix("git:")


def test_uncommitted_edits_count_only_where_the_file_is_named(behind):
    write("api/ops.yaml", UNDECLARED)
    assert found(gate("main...HEAD")) == []
    assert found(gate("main...HEAD", "api/ops.yaml")) == [("undeclared-change", "y")]


def test_a_branch_that_is_behind_is_told_of_the_range(behind):
    assert "give main...HEAD as BASE" in gate("main", "api/ops.yaml").notes[0]
    commit({"api/ops.yaml": UNDECLARED})
    report = gate("v1.0", "api/ops.yaml")
    assert (len(report.findings), report.notes) == (1, ())


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        (["main"], InvalidInput, "nothing to compare main with"),
        (["main", "main...HEAD"], InvalidInput, "only BASE"),
        (["main..HEAD"], NotFound, r"three dots: main\.\.\.HEAD"),
        (["mian...HEAD"], NotFound, "mian is not a commit"),
    ],
)
def test_a_bad_range_is_refused(behind, arguments, error, message):
    with pytest.raises(error, match=message):
        gate(*arguments)


def test_a_shallow_clone_without_the_merge_base_never_passes(behind, tmp_path):
    commit({"api/ops.yaml": UNDECLARED})
    git("clone", "-q", "--depth=1", "--no-single-branch", tmp_path.as_uri(), "clone")
    with pytest.raises(NotFound, match="no commit in common"):
        gate("origin/main...HEAD", repo="clone")


@pytest.mark.parametrize(
    "base", ["HEAD", "main", "git:HEAD", "HEAD:ops.yaml", "main...HEAD", "origin/main...HEAD"]
)
def test_before_a_first_commit_every_operator_is_new(cli, base):
    git("init", "-q", "-b", "main")
    result = cli("gate", base, write("ops.yaml", AHEAD), "--transitive")
    assert (result.exit_code, "no commit yet" in result.stderr) == (0, True)
    write("ops.yaml", AHEAD.replace("add_attr: x", "add_attr: typo"))
    assert found(gate(base, "ops.yaml")) == [("checkpoint-unknown-name", "typo")]


def test_only_the_current_branch_may_lack_commits(behind):
    git("checkout", "-q", "--orphan", "fresh")
    assert gate("HEAD", "api/ops.yaml").exit_status() == 0
    assert gate("main", "api/ops.yaml").exit_status() == 1
    for base in ("mian", "main...HEAD"):
        with pytest.raises(NotFound):
            gate(base, "api/ops.yaml")
