import json
import os
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from opledger import InvalidInput, check, check_all, inspect
from opledger.frameworks.paddle.formats import reader
from opledger.frameworks.paddle.formats.schema import SCHEMA
from tests.frameworks.paddle import builders
from tests.frameworks.paddle.builders import EXAMPLE, desc, desc_op, leaky, pir, pir_op, unary

TARGET = "paddle@3.0.0"
PIR_BYTES = (EXAMPLE / "inference.json").read_bytes()
DESC_BYTES = builders.desc_message([unary("relu")], stamps={"flip": 1}).SerializeToString()


@pytest.mark.parametrize("name", ["inference.json", "__model__", "renamed.pdmodel", "x.onnx"])
@pytest.mark.parametrize(
    ("content", "format"), [(PIR_BYTES, "PIR"), (DESC_BYTES, "ProgramDesc")], ids=["pir", "desc"]
)
def test_the_content_gives_the_format_whatever_the_name(name, content, format, tmp_path):
    Path(name).write_bytes(content)
    Path("config.json").write_text('{"model": "rec"}')
    assert check(name, TARGET).format.startswith(format)
    assert check(tmp_path, TARGET).format.startswith(format)


def test_a_prefix_names_a_model():
    assert check(EXAMPLE / "inference", TARGET).verdict == "fails"


def test_a_folder_of_two_models_is_ambiguous_unless_all_are_wanted():
    pir(leaky())
    desc(unary("relu"))
    with pytest.raises(InvalidInput, match="holds 2 models"):
        check("m", TARGET)
    assert [report.verdict for report in check_all(["m"], TARGET)] == ["fails", "ok"]


def test_json_reads_the_same_however_it_was_saved():
    document = json.loads(PIR_BYTES)
    text = json.dumps(dict(reversed(document.items())), indent="\t").replace("\n", "\r\n")
    Path("saved").write_bytes(("\r\n" + text + "\r\n").encode("utf-8-sig"))
    Path("saved.pdiparams").write_bytes((EXAMPLE / "inference.pdiparams").read_bytes())
    assert check("saved", TARGET).findings == check(EXAMPLE, TARGET).findings


BAD = {
    "is empty": b"",
    "Git LFS pointer": b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n",
    "holds weights": (EXAMPLE / "inference.pdiparams").read_bytes(),
    "is cut off: ": PIR_BYTES[:5000],
    "is cut off, damaged": DESC_BYTES[:60],
    "neither a Paddle": b"\x89PNG\r\n\x1a\n" + bytes(50),
    "not a PIR program": b'{"model": "rec"}',
    "not valid JSON": PIR_BYTES.replace(b'"ops":', b'"ops"', 1),
    "not valid JSON: (Expecting property|Illegal trailing)": PIR_BYTES.rstrip()[:-1] + b",}",
    "not valid JSON: Expecting value at line 1": b"// exported today\n" + PIR_BYTES,
    "'4' in place of an integer": PIR_BYTES.replace(b'"version":4', b'"version":"4"'),
    "not UTF-8": PIR_BYTES.decode().encode("utf-16"),
    "it lacks 'ops'": PIR_BYTES.replace(b'"ops":', b'"ups":', 1),
    "nothing has produced": PIR_BYTES.replace(b'"I":[{"%":', b'"I":[{"%":999', 1),
    "nests too deeply": b"[" * 200_000,
    "zip archive": b"PK\x03\x04" + bytes(50),
    "pickle": b"\x80\x04\x95" + bytes(50),
}


@pytest.mark.parametrize("cause", BAD)
def test_a_bad_file_gets_its_cause_named(cause):
    Path("inference.pdmodel").write_bytes(BAD[cause])
    with pytest.raises(InvalidInput, match=cause):
        check("inference.pdmodel", TARGET)


def test_a_file_cut_anywhere_in_its_program_is_never_ok(catalog):
    for size in range(DESC_BYTES.rindex(b"\x22\x04\x08") + 1):
        Path("model").write_bytes(DESC_BYTES[:size])
        (report,) = check_all(["model"], TARGET, ledger=catalog)
        assert report.verdict == "unknown"


@given(st.data())
def test_damage_gives_an_answer_or_our_error(catalog, data):
    damaged = bytearray(data.draw(st.sampled_from([PIR_BYTES, DESC_BYTES])))
    for _ in range(3):
        place = data.draw(st.integers(0, len(damaged) - 1))
        damaged[place] = data.draw(st.sampled_from(b'019-"a\x00\x08\xff'))
    Path("model").write_bytes(damaged)
    (report,) = check_all(["model"], TARGET, ledger=catalog)
    assert bool(report.error) != bool(report.format)


def test_blocks_nest_only_so_deep():
    inner = [leaky()]
    for _ in range(65):
        inner = [pir_op("if", [1], [], blocks=[inner])]
    with pytest.raises(InvalidInput, match="more than 64 deep"):
        inspect(pir(*inner, fetch=(1,)))
    owners = [[desc_op("while", sub_block=("block", index))] for index in range(1, 70)]
    with pytest.raises(InvalidInput, match="more than 64 deep"):
        inspect(desc(*owners[0], blocks=owners[1:], name="n/model.pdmodel"))


def test_a_huge_file_is_refused_unread():
    Path("big.json").write_bytes(PIR_BYTES)
    os.truncate("big.json", reader.MAX_PROGRAM_BYTES + 1)
    with pytest.raises(InvalidInput, match="512 MiB"):
        check("big.json", TARGET)


def test_writing_an_unedited_program_gives_its_bytes(shared):
    files = [*shared.glob("paddle/models/*/[cw]*/model.pdmodel"), EXAMPLE / "inference.json"]
    for file in files:
        program = reader.read_program(file)
        for node in program.nodes():
            node.edited = node.op != "builtin.parameter"
        same = json.loads if file.suffix == ".json" else lambda d: SCHEMA.parse("Program", d, "")
        assert same(program.serialise()) == same(file.read_bytes()), file
