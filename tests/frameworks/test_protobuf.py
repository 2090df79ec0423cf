import pytest

from opledger.domain.errors import InvalidInput
from opledger.frameworks.protobuf import Schema

SHAPES = Schema(
    "shapes",
    "Named shapes.",
    {
        "Shape": {1: "repeated int64 dims"},
        "Tensor": {1: "required string name", 2: "optional Shape shape"},
    },
)


def test_repeated_numbers_are_written_unpacked():
    tensor = SHAPES.new("Tensor", name="w", shape={"dims": [2, 3]})
    assert tensor.SerializeToString() == b"\x0a\x01w\x12\x04\x08\x02\x08\x03"


def test_unknown_fields_survive():
    data = b"\x0a\x01w\x78\x07"
    assert SHAPES.parse("Tensor", data, "w.pb").SerializeToString() == data


@pytest.mark.parametrize(("data", "cause"), [(b"\x0a\x05w", "cut off"), (b"", "lacks name")])
def test_bad_bytes_are_refused_by_name(data, cause):
    with pytest.raises(InvalidInput, match=f"w.pb .*{cause}"):
        SHAPES.parse("Tensor", data, "w.pb")


def test_schemas_of_one_name_do_not_clash():
    other = Schema("shapes", "", {"Shape": {1: "optional string dims"}})
    assert list(SHAPES.new("Shape", dims=[1]).dims) == [1]
    assert other.new("Shape", dims="one").dims == "one"


def test_text_is_a_proto_file():
    assert SHAPES.text().startswith('// Named shapes.\n\nsyntax = "proto2";\n')
    assert "message Shape {\n  repeated int64 dims = 1;\n}\n" in SHAPES.text()
