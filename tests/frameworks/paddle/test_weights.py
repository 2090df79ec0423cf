"""Weights that are empty, cut off, missing or another model's."""

import math
import shutil
import struct
from pathlib import Path

import pytest

import opledger
from opledger.domain.errors import MigrationRefused
from opledger.frameworks.paddle import weights
from opledger.frameworks.paddle.formats import reader
from tests.frameworks.paddle.builders import EXAMPLE, SHAPE, desc_message, desc_op, pir, tensor_type

TARGET = "paddle@3.3.1"


def record(shape=SHAPE, dtype=5, item_bytes=4, lod=b""):
    header = bytes([8, dtype, *(byte for size in shape for byte in (16, size))])
    levels = struct.pack("<QQ", 1, len(lod)) + lod if lod else bytes(8)
    data = bytes(item_bytes * math.prod(shape))
    return bytes(4) + levels + struct.pack("<II", 0, len(header)) + header + data


def old_model(files, names=("a", "sub/b")):
    """m/__model__, with two weights."""
    add = desc_op("elementwise_add", {"X": names[0], "Y": names[1]}, {"Out": "y"})
    message = desc_message([add], release=3_003_001)
    for variable in message.blocks[0].variables:
        variable.persistable = variable.name in names
    for name, content in {"__model__": message.SerializeToString(), **files}.items():
        Path("m", name).parent.mkdir(parents=True, exist_ok=True)
        Path("m", name).write_bytes(content)
    return Path("m/__model__")


def found(model):
    findings = opledger.check(model, TARGET).findings
    return [(each.severity, each.message) for each in findings if each.kind == "weights"]


@pytest.fixture
def rec():
    return Path(shutil.copytree(EXAMPLE, "rec"))


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda data: b"", "is empty"),
        (lambda data: data[:-1], "is cut off"),
        (lambda data: data + record(), "bytes more than"),
        (lambda data: bytes(len(data)), "is damaged"),
        (lambda data: b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
    ],
)
def test_damaged_weights_fail_everywhere_and_are_not_migrated(rec, damage, cause):
    file = rec / "inference.pdiparams"
    file.write_bytes(damage(file.read_bytes()))
    ((severity, message),) = found(rec)
    assert severity == "fails" and cause in message and str(file) in message
    inspection = opledger.inspect(rec)
    assert set(inspection.verdicts.values()) == {"fails"}
    assert inspection.details["weights"] == message
    with pytest.raises(MigrationRefused, match=cause) as refused:
        opledger.migrate(rec, "paddle@3.0.0", "out")
    assert refused.value.nearest is None and not Path("out").exists()


def test_a_cut_at_any_byte_is_noticed():
    whole = record((1,), lod=bytes(16)) + record((1,))
    path = old_model({})
    program = reader.read_program(path)
    for length in range(len(whole) + 1):
        Path("m/__params__").write_bytes(whole[:length])
        (finding,) = weights.check_weights(path, program)
        assert finding.severity == ("fails" if length < len(whole) else "unknown")


def test_a_graph_without_weights_is_checked_and_migrated_with_a_note(rec):
    (rec / "inference.pdiparams").unlink()
    report = opledger.check(rec, TARGET)
    assert report.verdict == "ok" and "no weights were found" in report.findings[0].message
    assert report.findings[0] in opledger.migrate(rec, "paddle@3.0.0", "out").warnings


@pytest.mark.parametrize(
    ("files", "severity", "cause"),
    [
        ({"a": record()}, "fails", "is missing: 'sub/b'"),
        ({"a": record(), "sub/b": b""}, "fails", "b is empty"),
        ({"a": record((2,)), "sub/b": record()[:-1]}, "fails", "b is cut off"),
        ({"params": record()}, "fails", "weight 2 of 2"),
        ({"params": record() + record((2,))}, "unknown", "holds float32[2] for 'sub/b'"),
        ({"params": record(dtype=4, item_bytes=2) + record()}, "unknown", "holds float16"),
        ({"params": record(dtype=99)}, "warning", "only as far as 'a'"),
    ],
)
def test_a_program_desc_is_held_to_its_variables(files, severity, cause):
    (finding,) = found(old_model(files))
    assert finding[0] == severity and cause in finding[1]


@pytest.mark.parametrize("names", [("a", "sub/b"), ("params", "weights")])
def test_weights_in_files_of_their_own_pass_and_come_along(names):
    model = old_model({**dict.fromkeys(names, record()), "unrelated": b""}, names)
    assert found(model) == []
    written = opledger.migrate(model, TARGET, "out").receipt.outputs
    assert [file.name for file in written] == ["__model__", *names]


def test_a_parameter_that_is_not_persistable_has_no_record():
    def parameter(name, value, persistable):
        result = {"%": value, "TT": tensor_type()}
        return {"#": "p", "A": [0, 1, 1, name], "O": result, "OA": [persistable, 1, 0]}

    model = pir(parameter("a", 2, 0), parameter("b", 3, 1))
    (model / "inference.pdiparams").write_bytes(record())
    assert found(model) == []


def test_inspect_reads_the_weights_once(rec, monkeypatch):
    calls = []
    monkeypatch.setattr(weights, "check_weights", lambda *model: calls.append(model) or [])
    assert len(opledger.inspect(rec).verdicts) > len(calls) == 1


def test_no_sound_model_of_the_corpus_is_suspected(shared):
    files = (shared / "paddle").rglob("*.pdiparams")
    programs = [file.with_suffix(end) for file in files for end in (".json", ".pdmodel")]
    programs = [path for path in programs if path.exists()]
    assert len(programs) > 300
    assert [p for p in programs if weights.check_weights(p, reader.read_program(p))] == []
