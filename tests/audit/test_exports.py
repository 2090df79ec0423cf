import csv
import io
import json
import os
import re
from pathlib import Path

import jsonschema
import pytest

from opledger import EventFilter, InvalidInput, OpVersionDesc, audit
from tests.audit.samples import files_here
from tests.ledger.samples import attr, signature
from tests.store.test_sqlite import reference_root

FORMULAS = [
    "=1+1", "+1", "-1+1", "@SUM(A1)", "\t=1", "\r=1", " =1", "\n=1", "\uff1d1", 'a",=1', "a;=1",
    'a;"=1', "a\t=1", "a\n=1",
]  # fmt: skip


def table(delimiter=","):
    with open("log.csv", encoding="utf-8-sig", newline="") as file:
        return list(csv.reader(file, delimiter=delimiter))


def test_jsonl_is_the_stored_bytes_and_hashes_to_the_root(sample, cli, lines):
    assert cli("export", "-o", "log.jsonl").stdout == ""
    written = Path("log.jsonl").read_bytes()
    assert written == b"\n".join(lines) + b"\n" == cli("export").stdout.encode()
    assert reference_root(written.splitlines()) == sample.head().root


@pytest.mark.parametrize(
    ("options", "keep"),
    [
        (["--registry", "acme"], lambda e: e["registry"] == "acme"),
        (["--op", "crop"], lambda e: e.get("signature", e).get("op") == "crop"),
        (["--type", "NewAttr", "--type", "Retracted"], lambda e: e["type"] in "NewAttr Retracted"),
        (["--actor", "bob"], lambda e: e["actor"] == "bob"),
        (["--from-seq", 3, "--to-seq", 5], lambda e: 3 <= e["seq"] <= 5),
        (["--since", "{time}"], lambda e: e["actor"] == "bob"),
    ],
)
def test_every_format_obeys_the_filters(sample, cli, options, keep):
    sample.register("late")
    events = [json.loads(line) for line in cli("export").stdout.split("\n")[:-1]]
    options = [str(option).format(**events[-1]) for option in options]
    wanted = [event["seq"] for event in events if keep(event)]
    assert 0 < len(wanted) < len(events)
    for format, pattern in {
        "jsonl": r'^{"seq":(\d+)',
        "cloudevents": r'"data":{"seq":(\d+)',
        "csv": r"^(\d+),",
        "html": r'"event"><td>(\d+)',
    }.items():
        text = cli("export", "--format", format, *options).stdout
        assert sorted(map(int, re.findall(pattern, text, re.MULTILINE))) == wanted


def test_a_filter_that_matches_nothing_says_so(sample, cli):
    result = cli("export", "--until", "2001-01-01")
    assert result.stdout == "" and "no event matches" in result.stderr


def test_csv_keeps_text_and_numbers_that_a_spreadsheet_would_change(sample, cli, lines):
    cli("export", "-o", "log.csv")
    assert Path("log.csv").read_bytes().startswith(b"\xef\xbb\xbfseq,commit,")
    header, *rows = table()
    rows = [dict(zip(header, row, strict=True)) for row in rows]
    assert len(rows) == len(lines)
    assert rows[1]["text"] == "Choose the alignment. 对齐\u2028角点"
    assert "int64: -9223372036854775808" in [row["default"] for row in rows]
    assert "acme@1.10" in [row["name"] for row in rows]


def test_a_csv_change_row_stands_alone(ledger):
    ledger.record_signature(signature("norm", attr("axis", "int32", -1)))
    norm = ledger.register("norm").add_checkpoint("", OpVersionDesc().new_attr("eps", "", 0.5))
    norm.add_checkpoint("", OpVersionDesc().modify_attr("eps", "", 9.0))
    ledger.retract(ledger.last_checkpoint("norm").seq, "Oops.")
    norm.add_checkpoint("", OpVersionDesc().rename_attr("axis", "dim").modify_attr("dim", "", 0))
    norm.add_checkpoint("", OpVersionDesc().modify_attr("eps", "", 0.25).delete_attr("dim"))

    def changes(*types):
        audit.export(ledger, "log.csv", format="csv", only=EventFilter(types=types))
        header, *rows = table()
        columns = ("version", "name", "old_default", "default", "retracted_by")
        return [tuple(row[header.index(column)] for column in columns) for row in rows]

    assert changes("NewAttr", "ModifyAttr", "RenameAttr", "DeleteAttr") == [
        ("1", "eps", "", "float64: 0.5", ""),
        ("2", "eps", "float64: 0.5", "float64: 9.0", "7"),
        ("2", "axis", "int32: -1", "", ""),
        ("2", "dim", "int32: -1", "int64: 0", ""),
        ("3", "eps", "float64: 0.5", "float64: 0.25", ""),
        ("3", "dim", "int64: 0", "", ""),
    ]
    assert changes("DeleteAttr") == [("3", "dim", "int64: 0", "", "")]


@pytest.mark.parametrize("delimiter", [",", ";", "\t"])
def test_no_text_becomes_a_formula_whatever_the_list_separator(ledger, delimiter):
    with ledger.batch():
        operator = ledger.register("=op")
        for number, text in enumerate(FORMULAS):
            operator.add_checkpoint(text, OpVersionDesc().new_attr(f"@{number}", text, text))
    audit.export(ledger, "log.csv", format="csv")
    cells = [cell for row in table(delimiter) for cell in row]
    assert len(cells) > len(FORMULAS)
    assert not [cell for cell in cells if cell.lstrip().startswith(tuple("=+-@\uff1d"))]


def test_csv_cells_fit_a_spreadsheet_and_hold_no_controls(ledger):
    ledger.register("op").add_checkpoint("\0\x1b" + "\U0001f600" * 20_000)
    audit.export(ledger, "log.csv", format="csv")
    text = table()[2][10]
    assert text.startswith(r"\x00\x1b") and text.endswith("[cut short]")
    assert len(text.encode("utf-16-le")) // 2 <= 32_767


def test_cloudevents_carry_each_event_unchanged_under_a_unique_id(sample, cli, lines):
    written = cli("export", "--format", "cloudevents").stdout.encode().splitlines()
    assert all(body in line for body, line in zip(lines, written, strict=True))
    events = [json.loads(line) for line in written]
    assert len({event["id"] for event in events}) == len(lines)
    assert len({event["source"] for event in events}) == 1
    assert (events[2]["type"], events[2]["subject"]) == ("opledger.NewAttr", "resize")
    assert all(re.fullmatch("[a-z0-9]{1,20}", name) for event in events for name in event)


def test_cloudevents_are_valid_against_the_public_schema(sample, cli, shared):
    schema = json.loads((shared / "audit" / "cloudevents" / "cloudevents.json").read_bytes())
    validator = jsonschema.Draft7Validator(schema, format_checker=jsonschema.FormatChecker())
    written = cli("export", "--format", "cloudevents").stdout.encode().splitlines()
    assert len(written) == sample.head().size
    for line in written:
        validator.validate(json.loads(line))


@pytest.mark.parametrize(
    "output", ["opledger.db", "opledger.db-wal", "audit.key", ".", "no/folder.jsonl"]
)
def test_an_export_destroys_neither_ledger_nor_key(sealed, cli, output):
    before = files_here()
    assert cli("export", "-o", output).exit_code == 2
    assert files_here() == before and cli("verify", *sealed[:3], "audit.key").exit_code == 0


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_is_written_to_and_not_replaced(sample, cli, lines):
    os.mkfifo("pipe")
    with open(os.open("pipe", os.O_RDONLY | os.O_NONBLOCK), "rb") as pipe:
        assert cli("export", "--to-seq", 1, "-o", "pipe").exit_code == 0
        assert pipe.read() == lines[0] + b"\n"


def test_what_is_not_committed_is_never_exported_proved_or_copied(sample):
    jobs = (
        lambda: audit.export(sample, io.BytesIO()),
        lambda: audit.prove(sample, 1),
        lambda: audit.backup(sample, "copy.db"),
    )
    for job in jobs:
        with pytest.raises(InvalidInput, match="inside a batch"), sample.batch():
            sample.register("staged")
            job()


def test_an_export_is_of_one_moment_though_writers_go_on(sample, lines):
    class Busy(io.BytesIO):
        def writelines(self, pieces):
            for number, piece in enumerate(pieces):
                sample.register(f"op{number}")
                self.write(piece)

    assert audit.export(sample, stream := Busy()) == len(lines)
    assert stream.getvalue().splitlines() == lines


def test_only_jsonl_carries_proofs(sample, cli):
    assert cli("export", "--format", "csv", "--proofs").exit_code == 2


def test_a_url_in_a_files_place_is_refused_without_its_password(sample):
    url = "postgresql://ann:secret@db.invalid/ops"
    for job in (
        audit.verify,
        lambda u: audit.restore(u, "x.db"),
        lambda u: audit.export(sample, u),
    ):
        with pytest.raises(InvalidInput, match="not a URL") as refusal:
            job(url)
        assert "secret" not in str(refusal.value)
