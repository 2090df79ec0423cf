import json
import os
from pathlib import Path

import pytest

from opledger import Ledger, OpledgerWarning, VerificationFailed, audit
from opledger.store import disk_map
from tests.audit.samples import bodies_of, files_here, spell, write

QUERIES = [
    ["log"], ["versions"], ["history", "resize"], ["show", "resize"], ["search", "alignment"],
    ["history", "pool", "--at", "acme"], ["diff", "acme@1.9", "acme@2.0"],
    ["versions", "--at", "local@#9"],
]  # fmt: skip


def test_a_restored_ledger_has_the_same_root_and_answers(sample, cli):
    cli("export", "-o", "log.jsonl")
    result = cli("restore", "log.jsonl", "--ledger", "new.db", "--format", "json")
    assert result.stderr == "" and result.json["root"] == sample.head().root.hex()
    assert [name for name in files_here() if "new" in name] == ["new.db"]
    for query in [*QUERIES, ["verify"]]:
        old, new = (cli(*query, "--format", "json", *at) for at in ([], ["--ledger", "new.db"]))
        assert old == new and old.exit_code == 0, old.stderr
    assert cli("add", "resize", "--note", "More.", "--ledger", "new.db").exit_code == 0


def test_the_catalogue_is_a_valid_export(catalog):
    from opledger.ledger.catalog import EVENTS

    assert audit.verify(EVENTS).root == catalog.head().root


def test_without_a_ledger_it_makes_the_default_one_from_standard_input(cli, lines):
    assert cli("restore", "-", input=b"\n".join(lines)).exit_code == 0
    with Ledger.default() as ledger:
        assert bodies_of(ledger) == lines


def test_a_prefix_is_continued_at_every_commit_and_a_repeat_adds_nothing(ledger, lines):
    held = 0
    for end in sorted({json.loads(line)["commit"] for line in lines}):
        assert audit.restore(write(lines[:end]), ledger).appended == end - held
        held = end
    assert audit.restore("log.jsonl", ledger).appended == 0
    assert bodies_of(ledger) == lines and ledger.verify().size == len(lines)


@pytest.mark.parametrize(
    "save",
    [
        lambda lines: b"\r\n".join(lines) + b"\r\n",
        lambda lines: b"\r".join(lines),
        lambda lines: b"\xef\xbb\xbf" + b"\n".join(lines),
        lambda lines: b"\xef\xbb\xbf\r\n" + b"\r\n \r\n".join(lines) + b"\n\n",
        lambda lines: b"".join(b"\xef\xbb\xbf" + line + b" \t\n" for line in lines),
    ],
)
def test_an_export_as_people_save_it_gives_the_same_root(sample, lines, save):
    Path("saved.jsonl").write_bytes(save(lines))
    assert audit.restore("saved.jsonl", "new.db").root == sample.head().root


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda lines: lines[:4] + lines[5:], "line 5: it holds event 6, where event 5"),
        (lambda lines: lines[1:], "line 1: it holds event 2, where event 1"),
        (lambda lines: [*lines[:4], lines[5], lines[4], *lines[6:]], "line 5: it holds event 6"),
        (lambda lines: lines[:5] + lines[4:], "line 6: it holds event 5"),
        (lambda lines: [b"", b"", *lines[:3]], "line 5: it is cut inside a commit"),
        (lambda lines: [*lines[:4], lines[4][:50]], "line 5: not JSON"),
    ],
)
def test_a_broken_export_is_refused_by_line_and_leaves_nothing(ledger, cli, lines, spoil, message):
    audit.restore(write(lines[:1]), ledger)
    write(spoil(lines))
    before = files_here()
    for command in (
        ["verify"],
        ["restore", "--ledger", "new.db"],
        ["restore", "--ledger", "ops.db"],
    ):
        result = cli(*command, "log.jsonl")
        assert result.exit_code == 1 and f"log.jsonl, {message}" in result.stderr
    assert files_here() == before and ledger.verify().size == 1


def test_a_diverging_or_shorter_export_is_refused_by_line(sample, cli, lines):
    write([b"", *(line.replace(b"A mistake", b"All right") for line in lines)])
    result = cli("restore", "log.jsonl")
    assert result.exit_code == 1
    assert "line 9: the export diverges from opledger.db at event 8" in result.stderr
    result = cli("restore", write(lines[:4]))
    assert result.exit_code == 1 and "line 4: the export ends at event 4" in result.stderr
    assert bodies_of(sample) == lines


def test_a_cut_between_commits_is_refused_only_against_a_seal(sealed, cli, lines):
    result = cli("restore", write(lines[:-2]), "--ledger", "new.db", *sealed)
    assert result.exit_code == 1 and "cut short" in result.stderr
    assert not Path("new.db").exists()
    assert cli("restore", "log.jsonl", "--ledger", "new.db").exit_code == 0
    assert cli("restore", write(lines), "--ledger", "new.db", *sealed).exit_code == 0


# The sample begins: 1 registration; 2 checkpoint with changes 3 and 4; 5 signature; 6 pass;
# 7 release; 8 checkpoint with change 9; 10 retracts 8; 11 signature; 12 retracts 11; 13 checkpoint.
@pytest.mark.parametrize(
    ("seq", "fields", "fault"),
    [
        (1, {"v": 2}, "unknown event type"),
        (5, {"type": "Nonsense"}, "unknown event type"),
        (2, {"extra": 1}, "Extra inputs"),
        (2, {"time": "2026-02-30T00:00:00.000000Z"}, "no day 2026-02-30"),
        (3, {"default": {"type": "int32", "value": 2**31}}, "does not fit"),
        (3, {"default": None}, "default is null"),
        (3, {"provenance": None}, "provenance is null"),
        (3, {"commit": 3}, "ends at event 3, not 4"),
        (5, {"commit": 4}, "before it"),
        (2, {"changes": 3}, "leave its commit"),
        (3, {"op": "other"}, "should be a change to resize"),
        (3, {"registry": "acme"}, "should be a change to resize"),
        (2, {"parent": 2}, "points at event 2"),
        (2, {"version": 2}, "cannot follow version 0"),
        (8, {"parent": 3}, "points at event 3"),
        (8, {"parent": 5}, "points at event 5"),
        (8, {"op": "other", "changes": 0}, "history event of other"),
        (8, {"registry": "acme"}, "of resize in acme"),
        (13, {"parent": 8, "version": 3}, "does not continue the history"),
        (7, {"name": "2026-03-01"}, "looks like a date"),
        (7, {"histories": {"resize": 5}}, "points at event 5"),
        (7, {"histories": {"resize": 8}}, "points at event 8"),
        (7, {"histories": {"other": 2}}, "points at event 2"),
        (7, {"signatures": {"pir": {"resize": 5}}}, "pir signature"),
        (7, {"passes": {"fuse": 1}}, "pass event of fuse"),
        (7, {"registry": "acme"}, "in acme"),
        (10, {"target": 9}, "retracts event 9"),
        (10, {"target": 10}, "retracts event 10"),
        (10, {"registry": "acme"}, "event of acme"),
        (10, {"restores": 1}, "restores event 2"),
        (10, {"target": 2, "restores": 1}, "event 8 is the last word"),
        (12, {"target": 8, "restores": 2}, "can still be retracted"),
        (12, {"restores": 2}, "points at event 2"),
        (-3, {"name": "other"}, "is filed as other"),
        (-4, {"name": "1.9"}, "already recorded"),
        (-1, {"content": 1}, "StrategyContentStored"),
    ],
)
def test_every_event_is_validated(lines, monkeypatch, seq, fields, fault):
    monkeypatch.setattr(disk_map, "_IN_MEMORY", 5)  # so that look-ups reach both places
    seq %= len(lines) + 1
    lines[seq - 1] = spell({**json.loads(lines[seq - 1]), **fields})
    with pytest.raises(VerificationFailed, match=f"line {seq}: .*{fault}"):
        audit.verify(write(lines))


def test_restore_validates_as_verify_does(lines):
    lines[7] = lines[7].replace(b'"parent":2', b'"parent":5')
    with pytest.raises(VerificationFailed, match="line 8: event 8 points at event 5"):
        audit.restore(write(lines), "new.db")
    assert files_here() == ["log.jsonl"]


def test_a_change_needs_a_checkpoint(lines):
    lines[1] = lines[1].replace(b'"changes":2', b'"changes":1')
    with pytest.raises(VerificationFailed, match=r"line 4: .* has no checkpoint"):
        audit.verify(write(lines))


@pytest.mark.parametrize("key", [b'"actor":"ann"', b'"value":true'])
def test_a_repeated_key_is_refused_at_any_depth(lines, key):
    lines[2] = lines[2].replace(key, key + b"," + key)
    with pytest.raises(VerificationFailed, match=r"line 3: the key .* appears twice"):
        audit.verify(write(lines))


def test_reformatted_json_is_kept_as_it_is_with_a_warning(sample, lines):
    lines[2] = json.dumps(json.loads(lines[2])).encode()
    with pytest.warns(OpledgerWarning, match="line 3 is not spelled"):
        assert audit.restore(write(lines), "new.db").root != sample.head().root


@pytest.mark.parametrize("format", ["csv", "cloudevents", "html"])
def test_another_format_is_named_as_unreadable(sample, cli, format):
    cli("export", "--format", format, "-o", "out")
    result = cli("restore", "out", "--ledger", "new.db")
    assert result.exit_code == 2 and "Only a jsonl export" in result.stderr


@pytest.mark.parametrize(
    ("file", "target", "cause"),
    [
        ("missing.jsonl", "new.db", "cannot read missing.jsonl"),
        (".", "new.db", "cannot read ."),
        ("wide.jsonl", "new.db", "line 1 is not UTF-8"),
        ("opledger.db", "new.db", "is a database, not an export"),
        ("log.jsonl", "log.jsonl", "not an opledger ledger"),
        ("log.jsonl", "no/new.db", "folder does not exist"),
        ("log.jsonl", ".", "is a folder"),
        ("log.jsonl", "crashed.db", "left from an earlier ledger"),
    ],
)
def test_a_wrong_file_or_target_is_named(sample, cli, lines, file, target, cause):
    Path("wide.jsonl").write_text(Path(write(lines)).read_text("utf-8"), "utf-16")
    Path("crashed.db-wal").write_bytes(b"its last commits")
    before = files_here()
    result = cli("restore", file, "--ledger", target)
    assert result.exit_code == 2 and cause in result.stderr
    assert files_here() == before


def test_a_backup_holds_what_is_still_in_the_wal_and_no_open_batch(sample, cli):
    sample.register("recent")
    head = sample.head()
    with sample.batch():
        sample.register("unfinished")
        sample.head()
        assert cli("backup", "copy.db", "--format", "json").json == head.as_json()
    assert [name for name in files_here() if "copy" in name] == ["copy.db"]
    with Ledger.open("copy.db") as copy:
        assert copy.verify() == head
        copy.register("unfinished")


@pytest.mark.parametrize("path", ["opledger.db", "opledger.db-journal", "log.jsonl", "."])
def test_a_backup_replaces_nothing(sample, cli, lines, path):
    write(lines)
    assert cli("backup", path).exit_code == 2
    assert audit.verify("log.jsonl").root == sample.verify().root


@pytest.mark.skipif(os.name != "posix", reason="file modes are POSIX's")
def test_a_backup_is_as_private_as_its_ledger(sample):
    os.chmod("opledger.db", 0o600)
    audit.backup(sample, "copy.db")
    assert os.stat("copy.db").st_mode & 0o777 == 0o600
