"""What -o replaces, and what it leaves alone."""

import os
import shutil
import stat
from pathlib import Path

import pytest

from opledger import EventFilter, InvalidInput, NotFound, audit
from opledger.audit import exports
from opledger.frameworks import mindspore

STRATEGIES = Path(__file__).parents[2] / "examples" / "strategies"
EXPORTS = [f"export --format {name}" for name in ("jsonl", "csv", "cloudevents", "html")]
COMMANDS = [*EXPORTS, "export --proofs", "prove 1", "seal --key audit.key", "strategy export gpt"]


@pytest.fixture
def run(sealed, cli):
    assert cli("strategy", "record", "gpt", STRATEGIES / "dp8.ckpt").exit_code == 0
    return lambda command, *more: cli(*command.split(), "-o", *more)


@pytest.mark.parametrize("command", COMMANDS)
def test_another_file_is_replaced_only_with_force(run, command):
    out = Path("out")
    for content in (b"my notes\n", b'{"seq":1}\n', b"seq,name\n", b"<!doctype html>\n", b"\xff\0"):
        out.write_bytes(content)
        refused = run(command, out)
        assert (refused.exit_code, out.read_bytes()) == (2, content)
        assert "--force" in refused.stderr
    assert run(command, out, "--force").exit_code == run(command, "fresh").exit_code == 0
    assert out.read_bytes() == Path("fresh").read_bytes()


@pytest.mark.skipif(os.name != "posix", reason="needs modes")
@pytest.mark.parametrize("command", COMMANDS)
def test_an_empty_file_or_an_earlier_output_is_replaced_and_keeps_its_mode(run, command):
    out = Path("out")
    out.touch()
    for mode in (0o600, 0o664, 0o444):
        out.chmod(mode)
        before = out.stat().st_ino
        assert run(command, out).exit_code == 0
        assert out.stat().st_ino != before and stat.S_IMODE(out.stat().st_mode) == mode


@pytest.mark.parametrize(
    ("first", "second", "status"),
    [
        ("export --format csv", "export", 0),
        ("export", "export --proofs", 0),
        ("export", "prove 1", 2),
        ("prove 1", "export", 2),
        ("export", "strategy export gpt", 2),
        ("strategy export gpt", "export", 2),
        ("export", "seal --key audit.key", 2),
    ],
)
def test_one_kind_of_output_does_not_replace_another(run, first, second, status):
    assert (run(first, "out").exit_code, run(second, "out").exit_code) == (0, status)


@pytest.mark.parametrize("command", ["export", "prove 1", "strategy export gpt"])
def test_force_spares_ledgers_keys_and_seals(run, sample, command):
    audit.backup(sample, "copy")
    Path("cut").write_bytes(Path("copy").read_bytes()[:5000])
    for name in ("copy", "cut", "audit.key", "audit.key.pub", "first.seal"):
        before = Path(name).read_bytes()
        assert (run(command, name, "--force").exit_code, Path(name).read_bytes()) == (2, before)


def test_force_spares_the_seal_of_another_key(run):
    before = Path("first.seal").read_bytes()
    assert run("seal --new-key other.key", "first.seal", "--force").exit_code == 2
    assert Path("first.seal").read_bytes() == before


def test_a_file_that_appears_during_an_export_is_kept(sample, monkeypatch):
    monkeypatch.setattr(exports, "_PROGRESS_STEP", 1)
    with pytest.raises(InvalidInput, match="--force"):
        audit.export(sample, "out", progress=lambda _: Path("out").write_text("mine"))
    assert Path("out").read_text() == "mine" and not list(Path().glob(".*"))


def test_a_strategy_is_replaced_once_it_is_recorded(run, cli):
    shutil.copy(STRATEGIES / "dp2mp4.json", "s.json")
    assert run("strategy export gpt@1", "s.json").exit_code == 2
    cli("strategy", "record", "other", "s.json")
    assert run("strategy export gpt@1", "s.json").exit_code == 0
    # It now holds a conversion, whose bytes were never recorded.
    assert run("strategy export other", "s.json").exit_code == 0
    assert Path("s.json").read_bytes() == (STRATEGIES / "dp2mp4.json").read_bytes()


def test_the_library_needs_force_too(run, sample):
    strategy, out = mindspore.load(STRATEGIES / "dp8.ckpt"), Path("out")
    for write in (
        lambda **options: audit.export(sample, out, **options),
        lambda **options: audit.prove(sample, 1, out, **options),
        lambda **options: audit.seal(sample, "audit.key", out, **options),
        lambda **options: mindspore.StrategyHistory(sample).export("gpt", out, **options),
        lambda **options: mindspore.save(strategy, out, **options),
    ):
        out.write_bytes(b"weights")
        with pytest.raises(InvalidInput, match="will not write over"):
            write()
        assert out.read_bytes() == b"weights"
        write(force=True)
        assert out.read_bytes() != b"weights"
        write()


@pytest.mark.parametrize("command", ["export", *COMMANDS[-3:]])
@pytest.mark.parametrize("name", ["log.xlsx", "LOG.PDF", "log.jsonl.gz"])
def test_a_suffix_of_another_format_is_refused(run, command, name):
    refused = run(command, name, "--force")
    assert refused.exit_code == 2 and "format" in refused.stderr and not Path(name).exists()


def test_the_suffix_or_the_format_decides_what_is_written(run, sample):
    assert "jsonl, csv, cloudevents, html" in run("export", "log.xlsx").stderr
    assert run("export --format html", "log.xls").exit_code == 0
    for name, start in {"a.htm": b"<!doc", "a.csv": b"\xef\xbb\xbfseq", "a.2026-03": b"{"}.items():
        audit.export(sample, name)
        assert Path(name).read_bytes().startswith(start)


@pytest.mark.parametrize(
    ("option", "typo", "meant"), [("op", "crpo", "crop"), ("registry", "amce", "acme")]
)
def test_a_filter_with_an_unknown_name_is_an_error(sample, cli, option, typo, meant):
    audit.export(sample, "log.jsonl")
    before = Path("log.jsonl").read_bytes()
    for command in (["export", "-o", "log.jsonl"], ["export", "--format", "csv"], ["log"]):
        refused = cli(*command, f"--{option}", typo)
        assert (refused.exit_code, refused.stdout) == (2, "")
        assert f"Did you mean {meant}" in refused.stderr
    with pytest.raises(NotFound):
        audit.export(sample, "log.jsonl", only=EventFilter(**{option: typo}))
    assert Path("log.jsonl").read_bytes() == before
    for command in ("export", "log"):
        assert cli(command, f"--{option}", meant, "--actor", "nobody").exit_code == 0


@pytest.mark.parametrize(
    ("command", "status"),
    [("verify bad.jsonl", 1), ("verify absent", 2), ("restore bad.jsonl --ledger new.db", 1)],
)
def test_a_failure_is_json_too(cli, lines, command, status):
    Path("bad.jsonl").write_bytes(b"\n".join(lines[1:]))
    failed = cli(*command.split(), "--format", "json")
    assert (failed.exit_code, failed.json["ok"]) == (status, False)
    assert command.split()[1] in failed.json["error"] and failed.json["error"] in failed.stderr
