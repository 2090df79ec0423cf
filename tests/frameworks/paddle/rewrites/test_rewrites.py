"""The catalogue's Paddle rules and the rewrites that they name, without Paddle.

test_rewritten_results.py compares the numbers on the real releases.
"""

from pathlib import Path

import pytest

from opledger import MigrationRefused, check, migrate
from opledger.frameworks.paddle.formats.reader import read_program
from opledger.frameworks.paddle.rewrites import REWRITES, TESTS
from tests.frameworks.paddle.builders import desc_message, desc_op, pir, pir_op, save, unary

V1, V2, V3 = 1_008_005, 2_006_002, 3_000_000


@pytest.fixture(autouse=True)
def _in_scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def model(*ops, release, shapes=None, **options):
    message = desc_message(ops, release=release, **options)
    for variable in message.blocks[0].variables:
        if variable.name in (shapes or {}):
            variable.type.dense.tensor.shape[:] = shapes[variable.name]
    return save(message, "m/inference.pdmodel")


def rules_hit(folder, target):
    findings = check(folder, f"paddle@{target}").findings
    return {finding.rule for finding in findings if finding.blocks and finding.rule}


def migrated(folder, target):
    migrate(folder, f"paddle@{target}", "out")
    name = "inference.json" if (folder / "inference.json").exists() else "inference.pdmodel"
    program = read_program(Path("out", name))
    return [node for node in program.nodes() if node.op not in ("feed", "fetch", "data")]


def names_tested(conditions):
    for condition in conditions:
        inner = [*condition.any_of, *condition.all_of, *filter(None, [condition.negate])]
        yield from filter(None, [condition.test])
        yield from names_tested(inner)


def test_rules_and_registered_functions_name_each_other(catalog):
    registries = ("paddle", "paddle-onednn", "paddle-lite", "paddle2onnx")
    rules = [rule for registry in registries for rule in catalog.rules(registry)]
    steps = [step for rule in rules for step in (*rule.up, *rule.down)]
    assert {step.name for step in steps if step.do == "rewrite"} == set(REWRITES)
    conditions = [condition for rule in rules for condition in (*rule.when, *rule.unless)]
    assert set(names_tested(conditions)) == set(TESTS)


def test_rules_name_operators_that_some_release_has(catalog):
    states = [catalog.at(f"paddle@{name}") for name in ("1.8.5", "2.6.2", "3.0.0", "3.3.1")]
    named = {key for rule in catalog.rules("paddle") for key in rule.operators()}
    assert [key for key in named if not any(s.signature(key[1], key[0]) for s in states)] == []


@pytest.mark.parametrize(
    ("op", "attr", "harmless", "harmful"),
    [
        ("leaky_relu", "alpha", 1.0, 1.5),
        ("elu", "alpha", 2.0, 0.0),
        ("hard_shrink", "threshold", 0.0, -0.25),
        ("relu6", "threshold", 6.0, 4.0),
        ("hard_swish", "offset", 3.0, 2.0),
        ("swish", "beta", 1.0, 1.7),
        ("mish", "threshold", 20.0, 2.0),
    ],
)
def test_an_activation_is_rewritten_only_for_values_that_matter(op, attr, harmless, harmful):
    assert not rules_hit(model(unary(op, **{attr: ("float32", harmless)}), release=V1), "3.3.1")
    folder = model(unary(op, **{attr: ("float32", harmful)}), release=V1)
    assert len(rules_hit(folder, "3.3.1")) == 1
    nodes = migrated(folder, "3.3.1")
    assert op not in [node.op for node in nodes]
    assert nodes[-1].writes() == ["y"]


def test_a_rewrite_stays_in_its_block_and_adds_no_weights():
    inner = [unary("round")]
    branch = desc_op("conditional_block", {"Cond": "x", "Input": "x"}, {"Out": "y", "Scope": "s"},
                     sub_block=("block", 1))  # fmt: skip
    migrated(model(branch, release=V2, blocks=[inner]), "3.3.1")
    program = read_program(Path("out/inference.pdmodel"))
    assert [node.op for node in program.root.nodes] == ["feed", "conditional_block", "fetch"]
    assert "where" in [node.op for node in program.root.nodes[1].blocks[0].nodes]
    assert not program.persistables()


@pytest.mark.parametrize(("version", "target", "rounds"), [(1, "3.3.1", 1), (4, "3.0.0", 2)])
def test_pir_ties_are_broken_as_the_saving_release_did(version, target, rounds):
    folder = pir(pir_op("round", [1], [2], decimals=("i32", 0)), version=version)
    ops = [node.op for node in migrated(folder, target)]
    assert (ops.count("round"), ops[-1]) == (rounds, "where")


@pytest.mark.parametrize("target", ["2.6.2", "3.3.1"])
def test_paddle_1_rounding_is_refused_if_its_last_elements_round_otherwise(target):
    folder = model(unary("round"), release=V1, shapes={"x": [3, 6], "y": [3, 6]})
    with pytest.raises(MigrationRefused, match="last few elements"):
        migrate(folder, f"paddle@{target}", "out")


def test_an_operator_that_works_in_place_is_refused():
    folder = pir(pir_op("round_", [1], [2], decimals=("i32", 0)), version=1)
    with pytest.raises(MigrationRefused, match="in place"):
        migrate(folder, "paddle@3.3.1", "out")


@pytest.mark.parametrize(("other", "hit"), [("x", set()), ("t", {"scalar-results"})])
def test_a_lost_dimension_matters_only_if_it_reaches_an_output(other, hit):
    total = unary("reduce_sum", result="t", reduce_all=("bool", True))
    added = desc_op("elementwise_add", {"X": other, "Y": "t"}, {"Out": "y"})
    shapes = {"t": [1], "y": [1]} if other == "t" else {"t": [1]}
    assert rules_hit(model(total, added, release=V1, shapes=shapes), "2.6.2") == hit


def sliced(start, end, step, release, size):
    bounds = {"axes": [0], "starts": [start], "ends": [end], "strides": [step]}
    attrs = {name: ("int32[]", value) for name, value in bounds.items()}
    node = desc_op("strided_slice", {"Input": "x"}, {"Out": "y"}, **attrs)
    return model(node, release=release, shapes={"x": [size], "y": [-1]})


@pytest.mark.parametrize("size", [6, -1])
def test_a_reversal_saved_by_paddle_2_still_reverses(size):
    (node,) = migrated(sliced(2**31 - 1, -1, -1, V2, size), "3.0.0")
    bounds = slice(*(node.attrs[name].value[0] for name in ("starts", "ends", "strides")))
    assert list(range(6))[bounds] == [5, 4, 3, 2, 1, 0]


@pytest.mark.parametrize("bounds", [(1, -1, 2), (-2, 1, -1), (0, 2**31 - 1, 3)])
def test_ordinary_slices_are_left_alone(bounds):
    assert not rules_hit(sliced(*bounds, V2, 6), "3.3.1")


def test_pad2d_hands_its_paddings_to_pad3d_in_the_new_order():
    attrs = {"paddings": ("int32[]", [1, 2, 3, 4]), "mode": ("string", b"edge")}
    nodes = migrated(model(unary("pad2d", **attrs), release=V1), "3.0.0")
    assert [node.op for node in nodes] == ["unsqueeze2", "pad3d", "squeeze2"]
    assert nodes[1].attrs["paddings"].value == (3, 4, 1, 2, 0, 0)
    assert nodes[1].attrs["mode"].value == "replicate"


def test_paddings_known_only_at_run_time_are_refused():
    node = desc_op("pad2d", {"X": "x", "Paddings": "x"}, {"Out": "y"})
    with pytest.raises(MigrationRefused, match="run time"):
        migrate(model(node, release=V1), "paddle@3.0.0", "out")


@pytest.mark.parametrize(("index", "hit"), [(2, set()), (-2, {"negative-indices"})])
def test_a_constant_index_is_judged_by_its_sign(index, hit):
    constant = desc_op("fill_constant", {}, {"Out": "i"}, value=("float32", index),
                       shape=("int64[]", [1]))  # fmt: skip
    gather = desc_op("gather", {"X": "x", "Index": "i"}, {"Out": "y"})
    assert rules_hit(model(constant, gather, release=V3, shapes={"i": [1]}), "2.6.2") == hit


def test_a_change_that_needs_nan_is_a_warning():
    node = desc_op("elementwise_max", {"X": "x", "Y": "x"}, {"Out": "y"})
    report = check(model(node, release=V2), "paddle@3.3.1")
    assert report.verdict == "ok"
    assert [finding.rule for finding in report.findings] == ["extremum-of-nan"]


def test_parameters_that_the_source_ignored_are_not_handed_to_paddle_1():
    folder = model(unary("hard_swish", offset=("float32", 1)), release=V2)
    assert rules_hit(folder, "1.8.5") == {"hard_swish-parameters"}
    assert [node.attrs for node in migrated(folder, "1.8.5")] == [{}]


@pytest.mark.parametrize(("size", "read_as"), [(-1, -1), (6, 0)])
def test_a_zero_that_output_padding_made_of_an_open_size_is_open(size, read_as):
    ports = {"Input": "x", "Filter": "w"}, {"Output": "t"}
    convolution = desc_op("conv2d_transpose", *ports, output_padding=("int32[]", [1, 1]))
    activation = desc_op("tanh", {"X": "t"}, {"Out": "y"})
    shapes = {"x": [1, 4, size, size], "t": [1, 2, 0, 0], "y": [1, 2, 0, 0]}
    folder = model(convolution, activation, release=V2, shapes=shapes)
    program = read_program(folder / "inference.pdmodel")
    assert program.root.tensor("y").shape == (1, 2, read_as, read_as)


@pytest.mark.parametrize(("axes", "hit"), [([0, -1], set()), ([1, -1], {"axis-named-twice"})])
def test_a_reduction_may_not_name_an_axis_twice(axes, hit):
    node = unary("reduce_max", dim=("int32[]", axes))
    assert rules_hit(model(node, release=V2, shapes={"x": [4, 6], "y": [4]}), "3.3.1") == hit
