import os
import subprocess
import sys

import pytest

from opledger.cli.output import echo, styled


@pytest.fixture
def resize(cli):
    assert cli("init").exit_code == 0
    added = cli("add", "resize", "--note", "Choose.", "--new-attr", "eps:float32=0.5")
    assert added.exit_code == 0


def test_the_catalogue_answers_with_no_set_up(cli, tmp_path):
    assert cli("versions", "--format", "json").json["roi_align"] == 3
    history = cli("history", "roi_align", "--format", "json").json
    assert [step["version"] for step in history] == [1, 2, 3]
    last = cli("last", "conv2d", "--at", "paddle@2.6.2", "--format", "json").json
    assert [(c["kind"], c["name"], c["default"]) for c in last["changes"]] == [
        ("NewAttr", "use_addto", {"type": "bool", "value": False})
    ]
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("command", "shown"),
    [
        ("diff paddle@2.6.2 paddle@3.3.1", "history dropped"),
        ("history pool2d --dialect pir", "attribute strides: int32[] -> int64[]"),
        ("blame pool2d strides --dialect pir", "undeclared"),
        ("show pool2d --at paddle@3.0.0", "dialect pir"),
        ("search aligned", "roi_align"),
        ("releases", "paddle@3.3.1"),
        ("log --op roi_align --type NewAttr", "roi_align.aligned = false"),
    ],
)
def test_each_query_speaks_text_and_json(cli, command, shown):
    assert shown in cli(*command.split()).stdout
    assert cli(*command.split(), "--format", "json").json


def test_add_release_and_ask(cli, resize):
    assert cli("release", "local@1.0").exit_code == 0
    cli("add", "resize", "--note", "More.", "--modify-attr", "eps:float32=1", "--new-input", "Size")
    assert cli("versions", "--format", "json").json == {"resize": 2}
    assert cli("versions", "--at", "local@1.0", "--format", "json").json == {"resize": 1}
    for option, value in (("--kind", "NewInput"), ("--name", "Size")):
        changes = cli("last", "resize", option, value, "--format", "json").json["changes"]
        assert [change["name"] for change in changes] == ["Size"]


def test_last_without_an_operator_lists_them_all(cli, resize):
    cli("add", "crop", "--note", "Take a box.", "--new-input", "Box")
    assert cli("last").stdout.splitlines()[1:] == [
        "crop               1        Take a box.  [NewInput Box]",
        "resize             1        Choose.  [NewAttr eps: float32 = 0.5]",
    ]
    assert cli("last", "--format", "json").json == [
        cli("last", op, "--format", "json").json for op in ("crop", "resize")
    ]


@pytest.mark.parametrize(
    "command", ["last {}", "history {}", "show {}", "blame {} {}", "search {}"]
)
def test_json_names_the_registry_that_answered(cli, resize, command):
    for op, name, registry in (("resize", "eps", "local"), ("roi_align", "aligned", "paddle")):
        result = cli(*command.format(op, name).split(), "--format", "json")
        rows = result.json if isinstance(result.json, list) else [result.json]
        assert {row["registry"] for row in rows} == {registry}
        assert result.stderr.count("warning") <= (registry == "paddle")


def test_the_log_marks_a_retracted_checkpoint_and_its_changes(cli, resize):
    cli("retract", 2, "--reason", "Oops.")
    marked = ["[retracted by 4]" in line for line in cli("log").stdout.splitlines()]
    assert marked == [False, True, True, False]
    events = cli("log", "--format", "json").json
    assert [event.get("retracted_by") for event in events] == [None, 4, 4, None]
    assert cli("log", "-n", 1, "--type", "NewAttr", "--format", "json").json == [events[2]]


def test_a_release_named_below_the_newest_gets_a_warning(cli, resize):
    assert cli("release", "local@2.0").stderr == ""
    assert "sorts before local@2.0" in cli("release", "local@1.1").stderr


def test_the_flag_beats_the_variable_which_beats_the_folder(cli, resize, monkeypatch):
    for name in ("env", "flag"):
        cli("init", f"{name}.db")
        cli("--ledger", f"{name}.db", "add", name, "--note", "x")
    monkeypatch.setenv("OPLEDGER_LEDGER", "env.db")
    assert cli("versions", "--format", "json").json == {"env": 1}
    assert cli("versions", "--format", "json", "--ledger", "flag.db").json == {"flag": 1}


@pytest.mark.parametrize(
    ("command", "status", "cause"),
    [
        ("add resize --note x --expect-version 0", 1, "at version 1"),
        ("add other --note x --expect-version 1", 1, "at version 0"),
        ("add resize --note x --new-attr eps=1", 1, "already exists"),
        ("add other --note x --new-attr k:int32=1.5", 2, "not of type int32"),
        ("release local@2026-03-01", 2, "looks like a date"),
        ("history roi_alig", 2, "Did you mean roi_align"),
        ("show pd_op.add", 2, "Did you mean add?"),
        ("blame reshape allowzero --at onnx", 2, "Did you mean Reshape?"),
        ("versions --at paddle@3.0.9", 2, "3.0.0"),
        ("last resize --kind newattr", 2, "Did you mean NewAttr"),
        ("show pool2d --dialect pri", 2, "program, pir"),
        ("versions --ledger typo.db", 2, "does not exist"),
        ("log --since yesterday", 2, "not a date"),
        ("histroy", 2, "Did you mean history"),
    ],
)
def test_mistakes_are_named_and_write_nothing(cli, resize, command, status, cause):
    result = cli(*command.split())
    assert (result.exit_code, result.stdout) == (status, "")
    assert cause in result.stderr
    assert len(cli("log", "--format", "json").json) == 3
    assert not os.path.exists("typo.db")


def test_writing_without_a_ledger_points_to_init(cli):
    result = cli("add", "resize", "--note", "x")
    assert result.exit_code == 2
    assert "opledger init" in result.stderr


def test_users_text_cannot_drive_a_terminal_or_a_ci_runner(cli, resize):
    note = "[red]a[/red] \x1b[2J \u202e\n::error::b ##[error]c"
    cli("add", "resize", "--note", note)
    for command in ("last resize", "history resize", "log", "search red"):
        text = cli(*command.split()).stdout
        assert "[red]a[/red] \\x1b[2J \\u202e" in text
        assert "\n::" not in text
        assert "##[" not in text
    assert cli("last", "resize", "--format", "json").json["note"] == note


@pytest.mark.parametrize(("no_color", "expected"), [("", "\x1b[1mx\x1b[0m\n"), ("1", "x\n")])
def test_no_color_turns_colour_off(capsys, monkeypatch, no_color, expected):
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("NO_COLOR", no_color)
    echo(styled("x", "bold"))
    assert capsys.readouterr().out == expected


def opledger(*args, **variables):
    return subprocess.Popen(
        [sys.executable, "-m", "opledger", *args],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        env={**os.environ, **variables},
    )


def test_a_closed_pipe_is_quiet():
    with opledger("log") as process:
        process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == b""


def test_an_ascii_terminal_gets_escapes_not_a_crash(cli, resize):
    cli("add", "resize", "--note", "对齐")
    out, err = opledger("last", "resize", PYTHONIOENCODING="ascii").communicate()
    assert (b"\\u5bf9\\u9f50" in out, err) == (True, b"")


@pytest.mark.parametrize(
    ("words", "offered"),
    [("opledger history roi_al", b"roi_align"), ("opledger diff paddle@2.6", b"paddle@2.6.2")],
)
def test_the_shell_completes_operators_and_refs(words, offered):
    variables = {"_OPLEDGER_COMPLETE": "complete_bash", "COMP_WORDS": words, "COMP_CWORD": "2"}
    assert offered in opledger(**variables).communicate()[0].split()


def test_history_shows_a_rule_that_no_checkpoint_declares(cli):
    shown = cli("history", "round", "--at", "paddle").stdout.partition("without a checkpoint:")[2]
    assert "round-ties  ties round away from zero" in shown
