"""What a person in a hurry sees."""

import os
import re
import shlex
import sys
from pathlib import Path

import pytest

from opledger.cli.output import echo, echo_prose, styled
from tools.reference import commands, is_option

REC = Path(__file__).parents[2] / "examples" / "rec"


def test_help_shows_parameters_as_they_are_typed(cli):
    for path, _ in commands():
        shown = cli(*path.split()[1:], "--help").stdout
        assert not re.findall(r"<(?:bool|str|path|list)\S*|\{[A-Za-z]|\[\[", shown), path
    assert "opledger check [OPTIONS] MODEL... " in cli("check", "-h").stdout


def test_every_argument_is_named_in_capitals():
    for path, command in commands():
        assert all(p.metavar.isupper() for p in command.params if not is_option(p)), path


def test_every_example_parses():
    for path, command in commands():
        if not hasattr(command, "list_commands"):
            words = shlex.split(command.help.partition("Example:")[2])
            assert words[: len(path.split())] == path.split()
            command.make_context(path, words[len(path.split()) :])


@pytest.mark.parametrize(
    ("typed", "cause", "command"),
    [
        ("check rec", "--target", "opledger check"),
        ("migrate rec --verify-with one", "2 arguments", "opledger migrate"),
        ("export --format json", "'json' is not one of", "opledger export"),
        ("import ops.yaml", "There are: paddle, onnx, source, rules.", "opledger import"),
        ("strategy record file", "FILE", "opledger strategy record"),
        ("blam", "Did you mean blame", "opledger"),
        ("--nonsense", "--nonsense", "opledger"),
    ],
)
def test_bad_usage_reads_like_any_other_error_and_shows_an_example(cli, typed, cause, command):
    run = cli(*typed.split())
    first, example, more = run.stderr.splitlines()
    assert (run.exit_code, run.stdout) == (2, "")
    assert first.startswith("error: ")
    assert cause in first
    assert example.strip().startswith(f"Example: {command} ")
    assert more.strip() == f"See `{command} --help`."


@pytest.mark.parametrize("command", ["export --to-seq 1", "prove 1"])
def test_the_catalogue_is_not_passed_off_as_the_users_log(cli, command):
    assert "there is no ledger here" in cli(*command.split()).stderr
    cli("init")
    cli("add", "resize", "--note", "First.")
    assert cli(*command.split()).stderr == ""


def test_a_mistyped_operator_is_pointed_out_when_it_is_first_added(cli):
    cli("init")
    assert cli("add", "resize", "--note", "First.").stderr == ""
    assert "Did you mean resize?" in cli("add", "resise", "--note", "Second.").stderr
    assert cli("add", "resize", "--note", "Second.").stderr == ""


def test_a_search_names_the_registry_that_would_match(cli):
    run = cli("search", "allowzero", "--format", "json")
    assert run.json == []
    assert "--at onnx" in run.stderr
    assert cli("search", "zzyzx").stderr == "nothing matches\n"


@pytest.mark.parametrize(
    ("old", "new", "status"), [("onnx@13", "onnx@13", 0), ("onnx@13", "onnx@14", 1)]
)
def test_diff_can_exit_with_its_answer(cli, old, new, status):
    assert cli("diff", old, new).exit_code == 0
    assert cli("diff", old, new, "--exit-code").exit_code == status


def test_diff_cannot_tell_where_only_one_side_has_signatures(cli, tmp_path):
    (tmp_path / "bare.yaml").write_text("ops: [{op: crop, version: []}]")
    (tmp_path / "full.yaml").write_text("ops: [{op: crop, version: [], signature: {inputs: [X]}}]")
    cli("init")
    cli("import", "source", "bare.yaml", "--as", "local@1")
    cli("import", "source", "full.yaml", "--as", "local@2")
    assert cli("diff", "local@1", "local@2", "--exit-code").exit_code == 3


def test_prose_wraps_between_words_on_a_terminal_only(capsys, monkeypatch):
    parts = styled("fails ", "red"), "the quick brown fox jumps over the  lazy dog; `run it so` now"
    monkeypatch.setattr(os, "get_terminal_size", lambda _: os.terminal_size((40, 24)))
    monkeypatch.setattr(sys.stdout, "fileno", lambda: 1)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.delenv("NO_COLOR", raising=False)
    echo_prose(*parts, hang=20)
    assert capsys.readouterr().out == "".join(parts) + "\n"
    monkeypatch.setattr(sys.stdout, "isatty", lambda: True)
    echo_prose(*parts, hang=20)
    echo(parts[1])
    assert re.sub(r"\x1b\[\d+m", "", capsys.readouterr().out).splitlines() == [
        "fails the quick brown fox jumps over the",
        " " * 20 + "lazy dog;",
        " " * 20 + "`run it so` now",
        parts[1],
    ]


@pytest.mark.parametrize(
    ("typed", "hint"),
    [
        ("blame Resize antialias --at onnx@13", "`opledger show Resize --at onnx@13`"),
        ("gate paddle@3.0.0 ops.yml", "Check the spelling."),
        ("strategy export gpt@last-week -o s.ckpt", "`opledger strategy log`"),
        ("verify log.jsonl --against march.seal", "a seal needs its key"),
        ("verify log.jsonl --key audit.key.pub", "a key needs a seal"),
        (f"check {shlex.quote(str(REC))} --target 3.0.0", "as in paddle@3.0.0"),
    ],
)
def test_a_slip_gets_a_hint_that_helps(cli, typed, hint):
    run = cli(*shlex.split(typed))
    assert run.exit_code == 2
    assert hint in run.stderr
