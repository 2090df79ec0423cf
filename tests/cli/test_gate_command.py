from pathlib import Path
from textwrap import indent

import pytest

from opledger.frameworks.sources import import_source
from tests.sources.trees import commit, git, operator_file, registration, write

SIGMA = "{name: sigma, default: 1.0}"
OLD, NEW = operator_file(SIGMA), operator_file(f"{SIGMA}, {{name: wrap, default: false}}")
WAIVER = "- {rule: undeclared-change, op: blur, name: wrap, reason: Never released.}\n"


@pytest.fixture
def gate(cli):
    write("old.yaml", OLD)
    write("new.yaml", NEW)
    return lambda *options: cli("gate", "old.yaml", "new.yaml", *options)


def rules(result):
    return [finding["rule"] for finding in result.json["findings"]]


def test_two_files_need_no_ledger_and_no_catalogue(gate, monkeypatch):
    monkeypatch.delattr("opledger.ledger.Ledger.default")
    result = gate("--format", "json")
    (finding,) = result.json["findings"]
    assert result.exit_code == 1
    assert (finding["op"], finding["name"], finding["file"], finding["line"]) == (
        ("blur", "wrap", "new.yaml", 2)
    )
    assert "Breaks new models on the old runtime." in gate().stdout


PADDLE_OPS = "- op : blur\n  args : (Tensor x{})\n  output : Tensor\n"
PADDLE_ARGS = ', float e = 1e-5f, int[] n = {1, 2}, str s = "a\\"b", bool wrap = false'


@pytest.mark.parametrize(
    ("before", "after", "name", "pasted"),
    [
        (
            {"ops.yaml": OLD},
            {"ops.yaml": operator_file(f"{SIGMA}, {{name: no, type: float32, default: 1e-5}}")},
            "ops.yaml",
            lambda text, new: text.replace(" []\n", "\n") + indent(new, "    "),
        ),
        (
            {"op_compat.yaml": "", "op_version.yaml": "", "ops.yaml": PADDLE_OPS.format("")},
            {"ops.yaml": PADDLE_OPS.format(PADDLE_ARGS)},
            "op_version.yaml",
            lambda text, new: "- op : blur\n  version :\n" + indent(new, "    "),
        ),
        (
            {"a.cc": registration("blur"), "ops.yaml": "- {op: blur, signature: {}}"},
            {"ops.yaml": f"- {{op: blur, signature: {{outputs: [Out], attrs: [{SIGMA}]}}}}"},
            "a.cc",
            lambda text, new: text.replace(";", f"\n{new};"),
        ),
    ],
    ids=["own file", "Paddle's YAML", "C++"],
)
def test_the_offered_checkpoint_satisfies_the_gate(cli, before, after, name, pasted):
    for folder, files in (("old", before), ("new", before | after)):
        for file, text in files.items():
            write(f"{folder}/{file}", text)
    offered = cli("gate", "old", "new", "--format", "json").json["findings"][0]["checkpoint"]
    write(f"new/{name}", pasted(Path("new", name).read_text("utf-8"), offered))
    result = cli("gate", "old", "new")
    assert result.exit_code == 0, result.stdout + result.stderr


@pytest.mark.parametrize(
    ("fail_on", "status"),
    [
        ("any", 1), ("error", 1), ("forward", 1), ("backward", 0), ("never", 0),
        ("type-changed", 0), ("type-changed,undeclared-change", 1), ("eror", 2), ("never,any", 2),
    ],
)  # fmt: skip
def test_fail_on_chooses_the_exit_status(gate, fail_on, status):
    assert gate("--fail-on", fail_on).exit_code == status


def test_a_warning_fails_unless_only_errors_should(gate):
    write("new.yaml", operator_file(SIGMA, "{add_input: Ghost}"))
    assert (gate().exit_code, gate("--fail-on", "error").exit_code) == (1, 0)


def test_a_waiver_covers_its_finding_and_a_stale_one_is_reported(gate):
    write("waivers.yaml", WAIVER + WAIVER.replace("wrap", "gone"))
    result = gate("--waivers", "waivers.yaml", "--format", "json")
    assert (result.exit_code, result.json["findings"]) == (0, [])
    assert result.json["waived"][0]["reason"] == "Never released."
    assert [waiver["name"] for waiver in result.json["stale_waivers"]] == ["gone"]
    assert "undeclared-change blur.gone waivers.yaml:2" in gate("--waivers", "waivers.yaml").stderr
    assert gate("--waivers", "waivers.yaml", "--fail-on", "any,stale-waiver").exit_code == 1


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (WAIVER.replace(", reason: Never released.", ""), "needs a reason"),
        (WAIVER.replace("Never released.", "' '"), "needs a reason"),
        (WAIVER.replace("undeclared-", "undeclard-"), "Did you mean undeclared-change"),
        (WAIVER.replace("name:", "nmae:"), "unknown key"),
    ],
)
def test_a_bad_waiver_is_refused(gate, text, message):
    result = gate("--waivers", write("waivers.yaml", text))
    assert result.exit_code == 2
    assert "waivers.yaml:1: " in result.stderr
    assert message in result.stderr


def test_an_annotation_is_one_line_whatever_users_wrote(cli):
    write("old.yaml", OLD)
    write("a,b.yaml", operator_file(f'{SIGMA}, {{name: "5%0A", default: "\\n::stop-commands::x"}}'))
    (line,) = cli("gate", "old.yaml", "a,b.yaml", "--format", "github").stdout.splitlines()
    assert line.startswith("::error file=a%2Cb.yaml,line=2,title=undeclared-change::blur: ")
    assert "attribute 5%250A added" in line


@pytest.mark.parametrize(
    "arguments",
    [
        ["v1", "main"],
        ["HEAD~1", "HEAD", "--path", "api/ops.yaml"],
        ["v1:api/ops.yaml", "git:main:api"],
        ["v1", "api/ops.yaml"],
        ["v1", "."],
    ],
    ids=" ".join,
)
def test_git_revisions_are_read_without_a_checkout(cli, arguments):
    commit({"api/ops.yaml": OLD}, tag="v1")
    commit({"api/ops.yaml": NEW})
    result = cli("gate", *arguments, "--format", "json")
    assert rules(result) == ["undeclared-change"]
    assert result.json["findings"][0]["file"] == "api/ops.yaml"


def test_it_works_with_the_variables_that_a_git_hook_sets(cli, monkeypatch):
    commit({"api/ops.yaml": OLD})
    write("api/ops.yaml", NEW)
    monkeypatch.setenv("GIT_DIR", ".git")
    assert rules(cli("gate", "HEAD", "api/ops.yaml", "--format", "json")) == ["undeclared-change"]


def test_a_new_file_passes_and_a_moved_one_cannot_be_judged(cli):
    commit({"README": ""}, tag="empty")
    commit({"ops.yaml": OLD})
    assert cli("gate", "empty", "ops.yaml").exit_code == 0
    git("mv", "ops.yaml", "moved.yaml")
    assert cli("gate", "HEAD", "moved.yaml").exit_code == 3
    assert cli("gate", "HEAD:ops.yaml", "moved.yaml").exit_code == 0


def test_a_side_that_names_nothing_or_two_things_is_an_error(cli):
    commit({"main/ops.yaml": OLD})
    for arguments, message in (
        (["main", "HEAD"], "both a path and a git revision"),
        (["origin/main", "HEAD"], "not a file, a folder, a git revision or a registry"),
        (["HEAD", "HEAD", "--path", "typo.yaml"], "neither HEAD nor HEAD registers anything"),
        (["HEAD", "HEAD", "--transitive"], "no release tag"),
    ):
        result = cli("gate", *arguments)
        assert (result.exit_code, message in result.stderr) == (2, True), result.stderr


def test_transitive_checks_every_earlier_tag(cli):
    commit({"ops.yaml": OLD}, tag="v1.0")
    commit({"ops.yaml": operator_file("{name: other, default: 1}")}, tag="v2.0rc1")
    commit({"ops.yaml": NEW}, tag="v2.0")
    assert cli("gate", "HEAD", "ops.yaml").exit_code == 0
    result = cli("gate", "HEAD", "ops.yaml", "--transitive", "--format", "json")
    assert result.json["bases"] == ["HEAD", "v2.0", "v1.0"]
    assert [finding["against"] for finding in result.json["findings"]] == [["v1.0"]]


def test_transitive_checks_every_earlier_release_of_a_ledger(cli, ledger):
    for name, text in (("1", OLD), ("2", NEW), ("3", NEW), ("4", OLD)):
        import_source(ledger, write("ops.yaml", text), f"local@{name}")
    arguments = "gate", "local@2", "local@3", "--ledger", "ops.db", "--format", "json"
    assert rules(cli(*arguments)) == []
    result = cli(*arguments, "--transitive")
    assert (result.json["bases"], rules(result)) == (["local@2", "local@1"], ["undeclared-change"])


def test_signatures_that_cannot_be_compared_are_never_a_pass(cli):
    write("old/ops.yaml", "- {op: blur, signature: {inputs: [In]}}")
    for folder in ("old", "new"):
        write(f"{folder}/a.cc", registration("blur"))
    result = cli("gate", "old", "new")
    assert (result.exit_code, "cannot tell" in result.stdout) == (3, True)


def test_a_runtime_is_compared_with_the_operators_that_a_tree_generates(cli):
    write("tree/op_compat.yaml", "- {op: relu, inputs: {x: X}, outputs: {out: Out}}")
    write(
        "tree/op_version.yaml",
        "- {op: gone, version: [{checkpoint: n, action: [{delete_input: X}]}]}",
    )
    write("tree/ops.yaml", "- {op: relu, args: '(Tensor x, float leak = 0)', output: Tensor}")
    findings = cli("gate", "paddle@2.6.2", "tree", "--format", "json").json["findings"]
    assert [(f["rule"], f["name"]) for f in findings if f["rule"] != "history-dropped"] == [
        ("undeclared-change", "leak")
    ]
