from pathlib import Path

import pytest

from opledger.frameworks.mindspore import Groups, Layout, Operator, Strategy, load, save
from tests.frameworks.mindspore.support import mlp


@pytest.fixture
def recorded(cli):
    """gpt@1 is dp8.ckpt, and gpt@2 is mp4.json."""
    save(mlp(8, 1), "dp8.ckpt")
    save(mlp(2, 4, shapes=True), "mp4.json")
    cli("init")
    first = cli("strategy", "record", "gpt", "dp8.ckpt", "--note", "Baseline")
    assert (first.stdout, first.stderr) == ("recorded gpt@1: 8-way data parallel\n", "")
    assert cli("strategy", "record", "gpt", "mp4.json", "--format", "json").json["revision"] == 2


def test_recording_again_says_that_nothing_changed(cli, recorded):
    run = cli("strategy", "record", "gpt", "mp4.json")
    assert (run.exit_code, run.stdout) == (0, "unchanged: mp4.json is already gpt@2\n")


def test_export_is_exact_or_says_what_is_lost(cli, recorded):
    assert cli("strategy", "export", "gpt@1", "-o", "a.ckpt").stderr == ""
    assert Path("a.ckpt").read_bytes() == Path("dp8.ckpt").read_bytes()
    assert "tensor_shape is lost" in cli("strategy", "export", "gpt", "-o", "b.ckpt").stderr
    assert load("b.ckpt") == mlp(2, 4)
    run = cli("strategy", "export", "gpt@1", "-o", "c", "--format", "json")
    assert "tensor_shape is missing" in run.stderr
    assert Path("c").read_bytes().startswith(b'{"current_stage"')


def test_log_says_what_each_revision_changed(cli, recorded):
    lines = cli("strategy", "log", "gpt").stdout.splitlines()
    assert lines[1:3] == ["  Baseline", "  8-way data parallel"]
    assert lines[4] == (
        "  8-way data parallel to 2 × 4 model parallel; 6 parameters changed, 2 operators changed"
    )
    first, second = cli("strategy", "log", "--format", "json").json
    assert (first["note"], first["diff"]) == ("Baseline", None)
    assert len(second["diff"]["differences"]) == 8


def test_a_file_is_told_which_revision_it_is(cli, recorded):
    save(mlp(2, 4), "same.ckpt")
    save(mlp(4, 2), "other.ckpt")
    assert cli("strategy", "show", "dp8.ckpt").stdout.startswith("dp8.ckpt is gpt@1\n")
    assert "means the same as, gpt@2" in cli("strategy", "log", "same.ckpt").stdout
    assert "is not a recorded revision" in cli("strategy", "show", "other.ckpt").stdout
    [match] = cli("strategy", "show", "same.ckpt", "--format", "json").json["matches"]
    assert (match["name"], match["revision"], match["exact"]) == ("gpt", 2, False)


def test_show_lists_layouts_operators_and_groups(cli, recorded):
    Path("gpt").mkdir()
    text = cli("strategy", "show", "gpt").stdout
    assert "2 parameters: 2 × 4 model parallel (dimension 1 in 4)\n  layer0.up, layer1.up\n" in text
    assert "2 operators: inputs cut 2 × 1, 1 × 4\n" in text
    assert "and 3 more" in cli("strategy", "show", "gpt@1").stdout
    assert "layer1.up" in cli("strategy", "show", "gpt@1", "--all").stdout
    shown = cli("strategy", "show", "gpt", "--format", "json").json
    assert shown["layouts"]["layer0.up"]["tensor_map"] == [-1, 0]
    save(Groups({"mp": range(4)}), "groups.pb")
    assert "mp: ranks 0-3\nrestore list: absent" in cli("strategy", "show", "groups.pb").stdout


def test_diff_takes_revisions_and_files(cli, recorded):
    run = cli("strategy", "diff", "gpt@1", "mp4.json")
    assert run.exit_code == 0
    assert run.stdout.startswith("8-way data parallel to 2 × 4 model parallel\n")
    assert cli("strategy", "diff", "gpt@1", "gpt@2", "--exit-code").exit_code == 1
    same = cli("strategy", "diff", "gpt@1", "dp8.ckpt", "--exit-code", "--format", "json")
    assert (same.exit_code, same.json["differences"]) == (0, [])


def test_plan_gives_shares_without_shapes_and_needs_no_ledger(cli):
    save(mlp(2, 3), "six.ckpt")
    save(mlp(2, 4), "eight.ckpt")
    assert cli("strategy", "plan", "six.ckpt", "eight.ckpt", "--rank", "1").stdout.startswith(
        "rank 1 needs source ranks 0, 1\n"
        "  layer0.bias, layer1.bias\n"
        "    rank 0 [3/4:] -> [:1/3]\n"
        "    rank 1 [:1/2] -> [1/3:]\n"
    )
    brief = cli("strategy", "plan", "six.ckpt", "eight.ckpt", "--brief")
    assert len(brief.stdout.splitlines()) == 8
    beyond = cli("strategy", "plan", "six.ckpt", "eight.ckpt", "--rank", "0", "--rank", "8")
    assert (beyond.exit_code, beyond.stdout) == (2, "")


def test_plan_gives_indices_with_shapes(cli, recorded):
    assert "    rank 5 [24:48] -> [0:24]\n" in cli("strategy", "plan", "gpt@1", "gpt@2").stdout
    planned = cli("strategy", "plan", "gpt@1", "gpt@2", "--format", "json").json
    assert [each["sources"] for each in planned["ranks"]] == [[rank] for rank in range(8)]
    assert planned["ranks"][5]["transfers"][0]["pieces"] == [
        {
            "rank": 5,
            "source": [["1/4", "1/2"]],
            "target": [["0", "1"]],
            "source_indices": [[24, 48]],
            "target_indices": [[0, 24]],
        }
    ]


def test_a_missing_stage_refuses_the_plan(cli, recorded):
    save(Strategy({"w": Layout([2], [0])}, [Operator("m", [], stage=1)]), "late.ckpt")
    run = cli("strategy", "plan", "late.ckpt", "gpt")
    assert (run.exit_code, run.stdout) == (1, "")
    assert "late.ckpt: pipeline stage 0 is missing" in run.stderr


def test_an_argument_that_is_neither_file_nor_name(cli, recorded):
    run = cli("strategy", "show", "dp9.ckpt")
    assert run.exit_code == 2
    assert "no file and no strategy named dp9.ckpt" in run.stderr


def test_names_in_a_file_stay_text(cli, recorded):
    save(Strategy({"\x1b[2Jw{0}": Layout([2], [0])}, [Operator("a\nb", [], 1)]), "odd.ckpt")
    text = cli("strategy", "show", "odd.ckpt").stdout
    assert "  \\x1b[2Jw{0}\n" in text
    assert "  a\\nb\n" in text


def test_strategies_take_part_in_log_replay_verify_export_and_restore(cli, recorded):
    assert "StrategyRecorded  gpt@1: Baseline" in cli("log").stdout
    assert cli("retract", "4", "--reason", "Wrong run").exit_code == 0
    history = cli("strategy", "log", "--format", "json").json
    assert [cli("replay", *flags).exit_code for flags in ((), ("--check",))] == [0, 0]
    head = cli("verify", "--format", "json").json
    assert cli("export", "-o", "events.jsonl").exit_code == 0
    copy = ("--ledger", "copy.db")
    assert cli("restore", "events.jsonl", *copy).exit_code == 0
    restored = cli("verify", "--format", "json", *copy).json
    assert (restored["size"], restored["root"]) == (5, head["root"])
    assert cli("strategy", "log", "--format", "json", *copy).json == history
    cli("strategy", "export", "gpt", "-o", "back.ckpt", *copy)
    assert Path("back.ckpt").read_bytes() == Path("dp8.ckpt").read_bytes()
    assert "recorded gpt@3" in cli("strategy", "record", "gpt", "mp4.json", *copy).stdout


def test_an_export_with_altered_content_is_not_restored(cli, recorded):
    cli("export", "-o", "events.jsonl")
    size = Path("dp8.ckpt").stat().st_size
    events = Path("events.jsonl").read_bytes()
    Path("events.jsonl").write_bytes(events.replace(b'"size":%d' % size, b'"size":9'))
    run = cli("restore", "events.jsonl", "--ledger", "copy.db")
    assert run.exit_code != 0
    assert "not the stated 9 bytes" in run.stderr


@pytest.mark.parametrize(
    ("name", "status", "said"),
    [
        ("dev_product_differs", 2, "l1.w1: the product of dev_matrix [4, 4]"),
        ("dev_zero", 2, "l1.w1: dev_matrix [0, 4] holds 0"),
        ("empty", 2, "the file is empty"),
        ("map_duplicate", 2, "l1.w1: tensor_map uses axis 0 twice"),
        ("map_far_out_of_range", 2, "l1.w1: tensor_map entry 9 is out of range"),
        ("map_minus2", 2, "l1.w1: tensor_map entry -2 is out of range"),
        ("map_out_of_range", 2, "l1.w1: tensor_map entry 2 is out of range"),
        ("opt_size_too_big", 2, "l1.w1: optimizer shard size 8 exceeds"),
        ("opt_step_wrong", 2, "l1.w1: optimizer shard step 3 must be 4"),
        ("truncated_mid_field", 2, "cut off"),
        ("weights_not_strategy", 2, "a weights file"),
        ("hyphen_in_name", 0, "a hyphen in a parameter's name (my-weight)"),
        ("json_named_ckpt", 0, "MindSpore goes by the suffix"),
        ("truncated_at_boundary", 0, "3 parameters vanished (l1.b1, l1.w1, l1.w2)"),
    ],
)
def test_every_fault_in_the_corpus_is_named(cli, shared, name, status, said):
    cli("init")
    cli("strategy", "record", "run", shared / "mindspore/synthetic/dp2mp4.ckpt")
    run = cli("strategy", "record", "run", shared / f"mindspore/broken/{name}.ckpt")
    assert run.exit_code == status
    assert run.stderr.startswith("error:" if status else "warning:")
    assert said in run.stderr
    assert len(cli("log", "--format", "json").json) == (2 if status else 4)


def test_every_file_of_the_corpus_comes_back_byte_for_byte(cli, shared):
    paths = [
        path
        for path in sorted((shared / "mindspore").glob("*/*"))
        if path.parent.name != "broken" and path.suffix in (".ckpt", ".pb", ".json")
    ]
    assert len(paths) >= 32
    cli("init")
    for path in paths:
        assert cli("strategy", "record", path.name, path).exit_code == 0
        assert cli("strategy", "export", path.name, "-o", f"back{path.suffix}").stderr == ""
        assert Path(f"back{path.suffix}").read_bytes() == path.read_bytes()
