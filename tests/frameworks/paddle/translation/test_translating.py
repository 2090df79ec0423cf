"""What the conversion from PIR writes. conformance/ runs the results on real Paddle."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from opledger import InvalidInput, MigrationRefused, check, migrate
from opledger.analysis.program import Attr, Tensor
from opledger.analysis.target import Timelines
from opledger.frameworks.paddle.formats.pir import Pir
from opledger.frameworks.paddle.formats.pir_builder import PirBuilder
from opledger.frameworks.paddle.formats.reader import read_program
from opledger.frameworks.paddle.translation.mappings import TRAIT
from opledger.frameworks.paddle.translation.program import to_program_desc
from tests.frameworks.paddle.builders import EXAMPLE
from tests.frameworks.paddle.built import BIAS, FLAG, X, built_pir, save_built

CPU, SIZE = Attr("place", (1, 0, "")), Tensor("", "int64", ())


class Model(PirBuilder):
    """As Paddle 3.3 saves it, with the input x."""

    def __init__(self, like=X):
        super().__init__(4)
        self.block_now, self.x = self.root, self.input(like)

    def op(self, op, *operands, like=X, **attrs):
        return self.node(self.block_now, op, operands, [like], attrs)[0]

    def ints(self, *numbers):
        attrs = {"value": Attr("int64[]", numbers), "dtype": Attr("dtype", "int64"), "place": CPU}
        return self.op("full_int_array", like=Tensor("", "int64", (len(numbers),)), **attrs)

    def full(self, number, like=SIZE):
        attrs = {"shape": Attr("int_array", like.shape), "value": Attr("float64", float(number))}
        return self.op("full", like=like, dtype=Attr("dtype", like.dtype), place=CPU, **attrs)

    def stack(self, *items, like):
        return self.op(
            "stack", self.combine(self.block_now, items), like=like, axis=Attr("int32", 0)
        )

    def loop(self, flag, initial, body):
        self.block_now = block = self.block(*[X] * len(initial))
        self.node(block, "cf.yield", [flag, *body(*self.arguments_of(block))], [], {})
        self.block_now = self.root
        return self.node(self.root, "while", [flag, *initial], [X] * len(initial), {}, [block])

    def returning(self, *values):
        for index, value in enumerate(values):
            self.output(f"out{index}", value)
        return self.build()


@pytest.fixture
def translate(catalog):
    release = Timelines(catalog).resolve("paddle@3.3.1")
    return lambda program: to_program_desc(program, release)


def ops(block):
    return [node.op for node in block.nodes if node.op not in ("feed", "fetch")]


def only(program, op):
    (node,) = (node for node in program.nodes() if node.op == op)
    return node


def reasons(translated):
    assert translated.program is None
    return {each.op: each.message.partition(": ")[2] for each in translated.findings}


def test_a_constant_operand_becomes_an_attribute_and_its_producer_goes(translate):
    model = Model()
    program = translate(model.returning(model.op("reshape", model.x, model.ints(-1, 1)))).program
    assert ops(program.root) == ["reshape2"] and program.release == "3.3.1"
    node = only(program, "reshape2")
    assert node.attrs["shape"] == Attr("int32[]", (-1, 1)) and node.outputs["XShape"]


def test_a_stacked_shape_becomes_a_list_of_int32(translate):
    model = Model()
    size = model.input(SIZE._replace(name="n"))
    shape = model.stack(size, model.full(2), like=Tensor("", "int64", (2,)))
    program = translate(model.returning(model.op("reshape", model.x, shape))).program
    node = only(program, "reshape2")
    assert [program.root.tensor(name).dtype for name in node.inputs["ShapeTensor"]] == ["int32"] * 2
    assert node.attrs["shape"].value == (-1, 2) and "stack" not in ops(program.root)


def test_defaults_are_written_out(translate):
    model = Model()
    program = translate(model.returning(model.op("add", model.x, model.x))).program
    assert only(program, "elementwise_add").attrs == {"axis": Attr("int32", -1)}


def test_outputs_keep_their_names_though_they_are_an_input_or_the_same_value(translate):
    model = Model()
    y = model.op("relu", model.x)
    program = translate(model.returning(y, model.x, y)).program
    assert list(program.outputs()) == ["out0", "out1", "out2"] and program.inputs() == [X]
    assert ops(program.root) == ["relu", "assign", "assign"]


def test_a_weight_that_nothing_reads_is_still_declared(translate):
    model = Model()
    model.weight(BIAS)
    assert "bias" in translate(model.returning(model.op("relu", model.x))).program.persistables()


def test_a_branch_lists_the_outer_variables_that_it_uses(translate):
    program = translate(built_pir(4)).program
    yes, no = (node for node in program.root.nodes if node.op == "conditional_block")
    assert (yes.inputs["Input"], no.inputs["Input"]) == (["bias", "x"], ["x"])
    assert only(program, "select_input").inputs["X"] == [*no.outputs["Out"], *yes.outputs["Out"]]


def test_loop_variables_that_swap_do_not_overwrite_each_other(translate):
    model = Model()
    results = model.loop(model.input(FLAG), [model.x, model.x], lambda a, b: [b, a])
    body = only(translate(model.returning(*results)).program, "while").blocks[0]
    held = {"out0": "a", "out1": "b", "flag": True}
    for node in body.nodes:
        held[node.writes()[0]] = held[node.reads()[0]]
    assert (held["out0"], held["out1"]) == ("b", "a")


def test_a_constant_that_a_loop_changes_is_not_folded(translate):
    model, like = Model(), Tensor("", "float32", (1,))
    factor = model.full(2, like)

    def body(y):
        attrs = {"bias": Attr("float32", 0.0), "bias_after_scale": Attr("bool", True)}
        scaled = model.op("scale", y, factor, **attrs)
        model.op("add_", factor, factor, like=like)
        return [scaled]

    results = model.loop(model.input(FLAG), [model.x], body)
    program = translate(model.returning(*results)).program
    (variable,) = only(program, "scale").inputs["ScaleTensor"]
    assert variable in only(program, "while").outputs["Out"]


def test_a_tensor_that_a_loop_may_change_under_another_name_is_refused(translate):
    model = Model()
    start = model.op("relu", model.x)
    (result,) = model.loop(model.input(FLAG), [start], lambda y: [model.op("add_", y, y)])
    found = reasons(translate(model.returning(model.op("subtract", result, start))))
    assert "under another name" in found["subtract"]


def test_everything_that_cannot_be_converted_is_named_at_once(translate):
    model = Model()
    doubles, integers = (
        model.input(Tensor(dtype, dtype, (2, 2))) for dtype in ("float64", "int32")
    )
    plain = dict.fromkeys(("transpose_x", "transpose_y"), Attr("bool", False))
    results = [
        model.op("relu", model.op("my_op", model.x), colour=Attr("string", "red")),
        model.op(
            "leaky_relu",
            doubles,
            negative_slope=Attr("float64", 0.1),
            like=X._replace(dtype="float64"),
        ),
        model.op("matmul", integers, integers, **plain),
        model.op("add_", model.weight(BIAS), model.x),
    ]
    model.op("unread_op", model.x)
    found = reasons(translate(model.returning(*results)))
    assert found.keys() == {"my_op", "relu", "leaky_relu", "matmul", "add_"}
    assert 'never run and compared where colour is "red"' in found["relu"]
    assert "x is int32" in found["matmul"] and "loses digits" in found["leaky_relu"]
    assert "changes a weight" in found["add_"]


def test_a_damaged_program_is_converted_or_refused_without_a_traceback(translate):
    chance, text = random.Random(0), (EXAMPLE / "inference.json").read_text()
    outcomes = set()
    for _ in range(150):
        document = json.loads(text)
        op = chance.choice(document["program"]["regions"][0]["blocks"][0]["ops"][-40:])
        part = op[chance.choice("AIO")] if op["#"] != "p" else []
        if part and chance.random() < 0.5:
            part.pop(chance.randrange(len(part)))
        elif part:
            chance.choice(part).update({"%": chance.randrange(3), "AT": {"#": "0.a_str", "D": "?"}})
        try:
            program = Pir(json.dumps(document).encode(), "damaged")
        except InvalidInput:
            continue
        outcomes.add(translate(program).program is None)
    assert outcomes == {True, False}


def test_check_says_that_it_fails_and_is_fixable_only_where_migrate_succeeds():
    (finding,) = check(EXAMPLE, "paddle@2.6.2").findings
    assert (finding.severity, finding.kind, finding.fix) == ("fails", "format", "lossless")
    model = Model()
    path = save_built(
        model.returning(model.op("digamma", model.op("add", model.x, model.weight(BIAS)))), "m"
    )
    wrong_format, digamma = check(path, "paddle@2.6.2").findings
    assert wrong_format.fix is None and (digamma.op, digamma.outputs) == ("digamma", ("out0",))
    with pytest.raises(MigrationRefused, match="the digamma of 0"):
        migrate(path, "paddle@2.6.2", "out")


def test_the_saving_releases_meaning_is_kept_on_the_target():
    model = Model()
    rounded = model.op(
        "round", model.op("add", model.x, model.weight(BIAS)), decimals=Attr("int32", 0)
    )
    result = migrate(save_built(model.returning(rounded), "m"), "paddle@2.6.2", "out")
    assert result.receipt.rewrites[0].action.startswith("convert from PIR version 4 to")
    assert any(rewrite.op == "round" and rewrite.rule for rewrite in result.rewrites)


def test_other_files_carry_over_and_an_older_pdmodel_does_not():
    shutil.copytree(EXAMPLE, "rec")
    Path("rec/inference.yml").write_text("Global: {}")
    migrate("rec", "paddle@2.6.2", "out")
    for name in ("inference.yml", "inference.pdiparams", "characters.txt"):
        assert Path("out", name).read_bytes() == Path("rec", name).read_bytes()
    Path("rec/inference.pdmodel").write_text("stale")
    migrate("rec/inference.json", "paddle@2.6.2", "new.pdmodel")
    assert read_program(Path("new.pdmodel")).dialect == "program" and Path("new.pdiparams").exists()
    with pytest.raises(InvalidInput, match=r"should end in \.pdmodel"):
        migrate("rec/inference.json", "paddle@2.6.2", "other.json")


def test_importing_a_release_again_keeps_its_mappings(catalog, ledger):
    snapshot = catalog.at("paddle@3.3.1").snapshot()
    bare = {
        op: each.model_copy(update={"traits": {k: v for k, v in each.traits.items() if k != TRAIT}})
        for op, each in snapshot.signatures["pir"].items()
    }
    signatures = {**snapshot.signatures, "pir": bare}
    ledger.import_release("paddle@3.3.1", replace(snapshot, signatures=signatures))
    assert migrate(EXAMPLE, "paddle@2.6.2", dry_run=True, ledger=ledger).rewrites


@pytest.mark.parametrize(("start", "may_be_negative"), [(0, False), (-2, True)])
def test_an_index_made_of_a_range_and_positions_is_not_taken_for_negative(start, may_be_negative):
    model, vector = Model(Tensor("x", "float32", (-1, -1))), Tensor("", "int64", (-1,))
    bounds = model.full(start), model.input(SIZE._replace(name="n")), model.full(1)
    rows = model.op("arange", *bounds, like=vector, dtype=Attr("dtype", "int64"), place=CPU)
    attrs = {"axis": Attr("int32", -1), "largest": Attr("bool", True), "sorted": Attr("bool", True)}
    _, best = model.node(
        model.root, "topk", [model.weight(BIAS), model.full(2)], [BIAS, vector], attrs
    )
    columns = model.op("floor_divide", best, model.full(3), like=vector)
    index = model.stack(rows, columns, like=Tensor("", "int64", (2, 2)))
    path = save_built(model.returning(model.op("gather_nd", model.x, index)), "m")
    rules = {finding.rule for finding in check(path, "paddle@2.6.2").findings}
    assert ("negative-indices" in rules) == may_be_negative


def test_a_conversion_is_advised_where_nothing_else_repairs_the_model(tmp_path, cli):
    model = Model()
    mask = model.op("greater_than", model.x, model.x, like=X._replace(dtype="bool"))
    filled = model.op("masked_fill", model.x, mask, model.full(2, X._replace(shape=(1,))))
    folder = tmp_path / "masked"
    folder.mkdir()
    (folder / "model.json").write_bytes(model.returning(filled).serialise())
    assert check(folder, "paddle@3.1.0").command is None
    assert check(folder, "paddle@3.0.0").command.endswith(" --to-format pdmodel")
    assert "Fixable in another format" in cli("check", folder, "--target", "paddle@3.0.0").stdout
    with pytest.raises(MigrationRefused) as refusal:
        migrate(folder, "paddle@3.0.0", tmp_path / "refused")
    assert "--to-format pdmodel" in refusal.value.hint
    migrate(folder, "paddle@3.0.0", tmp_path / "converted", to_format="pdmodel")
    assert check(tmp_path / "converted", "paddle@3.0.0").verdict == "ok"
