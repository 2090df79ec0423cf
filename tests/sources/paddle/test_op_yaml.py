import pytest

from opledger import InvalidInput
from opledger.frameworks.sources import read_source
from tests.sources.trees import changes, read, registration, write

VERSIONS = """
    - op : blur
      version :
        - checkpoint : Widen the
            kernel.
          action :
            - add_attr : wrap
              default : "false"
            - add_attr :
              name : taps
              default : std::vector<float>{0.5f}
            - modify_attr : edge
              default : "\\"zero\\""
            - fix_bug : fix_bug
              comment : Corners differ.
"""
COMPAT = """
    - op : blur_ (blur_v2)
      inputs : {x : X}
      attrs : {radius : Radius}
    - op : blur
      outputs : {out : Out}
      scalar :
        gain : {data_type : float, support_tensor : true}
      int_array :
        size : {data_type : int, tensor_name : SizeTensor}
"""
OPS = """
    - op : blur
      args : (Tensor x, Tensor[] masks, int radius, Scalar gain = 1, IntArray size = {1, 2},
        Scalar(int) fill_value = -1, str edge = "a,b", DataType dtype = DataType::FLOAT32)
      output : Tensor, Tensor[](levels){masks.size()}
      optional : masks
      intermediate : levels
      kernel : {func : blur}
    - op : blur_twice
      args : (Tensor x)
      output : Tensor
      invoke : blur(blur(x))
"""


def paddle_tree(versions=VERSIONS):
    for name, text in {"op_version": versions, "op_compat": COMPAT, "ops": OPS}.items():
        write(f"tree/yaml/{name}.yaml", text)
    write("tree/compiler/ops.yaml", OPS)


def test_defaults_are_cpp_and_names_go_through_op_compat():
    paddle_tree()
    for path in ("tree", "tree/yaml/op_version.yaml"):
        source = read_source(path)
        assert changes(source, "blur_v2") == [
            [
                "NewAttr wrap: bool = false",
                "NewAttr taps: float32[] = [0.5]",
                'ModifyAttr edge: string = "zero"',
                "BugfixWithBehaviorChanged",
            ]
        ]
        assert source.snapshot.histories["blur_v2"][0].note == "Widen the kernel."
        assert (source.snapshot.evidence, source.notes) == ("source", ())


def test_a_signature_is_that_of_the_generated_operator():
    paddle_tree()
    signatures = read_source("tree").snapshot.signatures
    assert {dialect: list(ops) for dialect, ops in signatures.items()} == {"yaml": ["blur_v2"]}
    blur = signatures["yaml"]["blur_v2"]
    assert [f"{each.name}: {each}" for each in (*blur.inputs, *blur.outputs, *blur.attrs)] == [
        "X: required",
        "masks: optional list",
        "SizeTensor: optional",
        "FillValueTensor: optional",
        "Out: required",
        "levels: optional list",
        "Radius: int32",
        "gain: float32 = 1.0",
        "size: int32[] = [1, 2]",
        "fill_value: int32 = -1",
        'edge: string = "a,b"',
        "dtype: int32 = 5",
    ]
    assert str(blur.provenance) == "yaml/ops.yaml:1"


def test_without_op_compat_the_reading_is_stated_and_can_be_overridden():
    text = '- {op: a, version: [{checkpoint: n, action: [{add_attr: b, default: "false"}]}]}'
    source = read("op_version.yaml", text)
    assert changes(source, "a") == [["NewAttr b: bool = false"]]
    assert "defaults in C++" in source.notes[0]
    plain = read("op_version.yaml", text, values="plain")
    assert changes(plain, "a") == [['NewAttr b: string = "false"']]
    assert read("other.yaml", text, values="cpp").snapshot == source.snapshot


def test_the_default_of_a_deleted_attribute_is_ignored_as_the_generator_does():
    source = read("op_version.yaml", VERSIONS.replace("add_attr : wrap", "delete_attr : wrap"))
    assert changes(source, "blur")[0][0] == "DeleteAttr wrap"


def test_an_entry_that_the_build_ignores_is_named():
    paddle_tree(VERSIONS.replace("op : blur", "op : sharpen"))
    source = read_source("tree")
    assert source.snapshot.facts == {"not_built": ["sharpen"]}
    assert "sharpen" in source.notes[0]
    write("tree/sharpen.cc", registration("sharpen"))
    source = read_source("tree")
    assert changes(source, "sharpen") == [["NewInput In"]]
    assert "left out sharpen" in source.notes[0]


def test_an_operator_registered_in_both_forms_is_an_error():
    paddle_tree()
    write("tree/blur.cc", registration("blur_v2"))
    with pytest.raises(
        InvalidInput, match=r"op_version\.yaml:1: .*already registered at blur\.cc:1"
    ):
        read_source("tree")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("op_version", VERSIONS.replace('"false"', "maybe"), ":7: .*\n.*--values plain"),
        ("op_version", VERSIONS.replace("add_attr : wrap", "new_attr : wrap"), ":6: unknown key"),
        ("ops", OPS.replace("int radius", "Matrix radius"), ":2: radius has the unknown type"),
        ("ops", OPS.replace("int radius", "radius"), ":2: expected TYPE NAME"),
        ("ops", OPS.replace("= -1", "= kFill"), ":2: cannot tell the value"),
        ("ops", OPS.replace("blur_twice", "blur"), ":8: operator blur is already defined"),
        ("op_compat", COMPAT.replace("(blur_v2)", "(blur_v2"), ":1: expected NAME"),
    ],
    ids=range(7),
)
def test_what_cannot_be_understood_stops_with_file_and_line(name, text, message):
    paddle_tree()
    write(f"tree/yaml/{name}.yaml", text)
    with pytest.raises(InvalidInput, match=rf"^yaml/{name}\.yaml{message}"):
        read_source("tree")


def test_the_real_file_gives_the_names_of_saved_models(shared):
    versions = read_source(shared / "paddle/yaml/v2.6.2").snapshot.version_map()
    assert len(versions) == 47
    assert (versions["lookup_table_v2"], versions["roi_align"], versions["adam"]) == (1, 3, 4)
