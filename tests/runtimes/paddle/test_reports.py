import pytest

from opledger import InvalidInput, OpledgerWarning, Value
from opledger.runtimes.paddle.kernels import Kernels
from opledger.runtimes.paddle.patches import pir_patches
from opledger.runtimes.paddle.pir import pir_signatures
from opledger.runtimes.paddle.program import binding_value, program_signatures, typed_default
from opledger.runtimes.paddle.snapshot import snapshot_of

TENTH = 0.10000000149011612


@pytest.mark.parametrize(
    ("value", "declared", "type"),
    [
        (1, "int64", "int64"),
        (1, None, "int32"),
        (2**40, "int32", "int64"),
        (TENTH, None, "float32"),
        (TENTH, "float64", "float64"),
        (0.1, "float32", "float64"),
        (float("inf"), "float32", "float32"),
        (True, "string", "bool"),
        (0.0, "int32", "float32"),
        ([0.0], "int32", "float32[]"),
        ([], "int64[]", "int64[]"),
        ([1.5], "scalar[]", "scalar[]"),
    ],
)
def test_a_default_takes_the_declared_type_only_if_it_stays_the_same(value, declared, type):
    assert typed_default(value, declared).type == type
    assert repr(binding_value(typed_default(value, declared))) == repr(value)


@pytest.mark.parametrize("value", [None, {"unreadable": "BlockDesc"}, [{"unreadable": "X"}], []])
def test_a_default_that_cannot_be_read_is_unknown(value):
    assert typed_default(value) == Value(type="unknown")


def cpu(*dtypes):
    return [f"(CPU, Undefined(AnyLayout), {dtype})" for dtype in dtypes]


def fluid(dtype, library="PLAIN"):
    return f"data_type[{dtype}]:data_layout[ANY_LAYOUT]:place[CPUPlace]:library_type[{library}]"


KERNELS = Kernels(
    {
        "fluid": {"matmul": [fluid("double"), fluid("int64_t"), fluid("int8_t", "MKLDNN")]},
        "function": {
            "matmul": cpu("int32", "float32"),
            "fused": ["(ONEDNN, ONEDNN, float32)", "(GPU, Undefined(AnyLayout), float32)"],
            "add_n": cpu("float32"),
            "sum": cpu("bool"),
        },
    }
)


@pytest.mark.parametrize(
    ("op", "kernel", "traits"),
    [
        ("matmul", "deprecated", {"cpu_kernel": True, "cpu_dtypes": "float64,int64"}),
        ("matmul_v2", "matmul", {"cpu_kernel": True, "cpu_dtypes": "float32,int32"}),
        ("sum", "add_n", {"cpu_kernel": True, "cpu_dtypes": "float32"}),
        ("fused", "fused", {"cpu_kernel": False}),
        ("pad2d", "pad2d", {"cpu_kernel": False}),
        ("while", "while", {"cpu_kernel": True}),
        ("sparse_abs", "sparse_abs", {}),
    ],
)
def test_an_operator_gets_its_own_cpu_kernel_and_not_its_namesakes(op, kernel, traits):
    empty = {"inputs": [], "outputs": [], "attrs": [], "tensor_attrs": []}
    proto = {**empty, "defaults": {}, "extras": {}, "kernel": kernel}
    signatures = program_signatures({op: proto, f"{op}_grad": proto}, KERNELS)
    assert {name: signature.traits for name, signature in signatures.items()} == {op: traits}


DECLARATION = """
  static OpInfoTuple GetOpInfo();
  static void Build(pir::Builder &b, pir::OperationArgument &a, pir::Value xs_,
                    const std::vector<int>& steps={1, 1}, const phi::Scalar& by=1, double eps=0.1);
  pir::Value xs() { return operand_source(0); }
  pir::Value by() { return operand_source(1); }
  pir::Value out() { return result(0); }
"""
INFO = {
    "inputs": [["xs", "pir::VectorType<T>", False], ["by", "ScalarAttribute", True]],
    "attrs": [
        ["steps", "pir::ArrayAttribute<pir::Int32Attribute>", ""],
        ["eps", "pir::DoubleAttribute", ""],
    ],
    "outputs": [["out", "T", False]],
    "kernel": "add_n",
    "dtype_from": ["xs"],
}


@pytest.mark.parametrize("infos", [{"pd_op.mix": INFO}, {}], ids=["asked", "from the header"])
def test_pir_attributes_are_required_and_operands_keep_their_order(infos):
    report = {"declarations": {"pd_op.mix": {"text": DECLARATION}}, "infos": infos}
    mix = pir_signatures(report, KERNELS)["mix"]
    assert [(attr.name, attr.type, attr.required) for attr in mix.attrs] == [
        ("steps", "int32[]", True),
        ("eps", "float64", True),
    ]
    assert [port.name for port in (*mix.inputs, *mix.outputs)] == ["xs", "by", "out"]
    asked = {"cpu_kernel": True, "cpu_dtypes": "float32", "dtype_from": "xs"}
    assert mix.traits == (asked if infos else {})


WIDENS = """op_patches:
  - op_name: pd_op.mix
    actions:
      - {action: modify_attr, object: steps, type: pir::ArrayAttribute,
         data: [{type: pir::Int64Attribute}, {type: pir::Int64Attribute}]}
"""
ADDS = """op_patches:
  - {op_name: pd_op.mix, actions: [
      {action: add_attr, object: fast, type: pir::BoolAttribute, data: "false"}]}
"""


def test_patches_are_numbered_from_two_and_an_unreleased_one_is_left_out():
    widens = {"op": "mix", "action": "modify_attr", "name": "steps", "type": "int64[]", "length": 2}
    adds = {"op": "mix", "action": "add_attr", "name": "fast", "type": "bool", "value": False}
    assert pir_patches([WIDENS, ADDS], 3) == {"2": [widens], "3": [adds]}
    assert pir_patches([ADDS, WIDENS], 2) == {"2": [widens]}


def test_patches_that_cannot_be_numbered_are_not_guessed():
    with pytest.warns(OpledgerWarning, match="cannot tell"):
        assert pir_patches([WIDENS], 4) == {}


def test_an_unknown_kind_of_change_is_refused():
    history = [{"note": "", "changes": [{"kind": 105, "remark": ""}]}]
    with pytest.raises(InvalidInput, match="kind 105"):
        snapshot_of({"kernels": {}, "protos": {}, "histories": {"mix": history}})
