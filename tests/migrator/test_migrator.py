"""An application's nodes, migrated by checkpoints, rules and functions."""

import copy
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from opledger import (
    InvalidInput,
    MigrationRefused,
    Migrator,
    NotFound,
    OpledgerWarning,
)
from opledger.analysis.converter import Converter
from tests.conftest import ROOT

FILE = """
ops:
  - op: relu
  - op: layer_norm
    version:
      - {checkpoint: Add eps., action: [{add_attr: eps, type: float32, default: 1e-5}]}
      - {checkpoint: Spell it out., action: [{rename_attr: eps, to: epsilon}]}
      - {checkpoint: Say which norm., action: [{rename_op: norm, to: layer_norm}]}
      - {checkpoint: Smaller., action: [{modify_attr: epsilon, type: float32, default: 1e-6}]}
      - {checkpoint: Add axes., action: [{add_attr: axes, default: [-1]}]}
  - op: gelu
    version:
      - {checkpoint: Approximate., action: [{add_attr: approximate, default: false}]}
      - {checkpoint: Name the method., action: [{modify_attr: approximate, default: none}]}
      - {checkpoint: Add fast., action: [{add_attr: fast, default: false}]}
  - op: pool
    version:
      - {checkpoint: Pad., action: [{add_attr: pad, default: 0}, {add_attr: mode, default: mean}]}
      - {checkpoint: Leave out padding., action: [{fix_bug: Padding no longer counts.}]}
      - {checkpoint: Take a mask., action: [{add_input: Mask}]}
"""
OLD = {"norm": 1, "gelu": 1, "pool": 1}


def load(*rules, text=FILE):
    listed = "".join(f"  - {{name: r{n}, summary: Changed., {r}}}\n" for n, r in enumerate(rules))
    Path("ops.yaml").write_text(text + (f"rules:\n{listed}" if rules else ""))
    return Migrator.load("ops.yaml")


def node(op, **attrs):
    return {"op": op, "attrs": attrs}


def blockers(migrator, nodes, saved, to=None):
    with pytest.raises(MigrationRefused) as refusal:
        migrator.migrate(nodes, saved, to)
    return refusal.value.blockers


@pytest.fixture
def migrator():
    return load()


def test_loading_writes_no_file_and_gives_the_stamp(migrator):
    assert migrator.version_map() == {"gelu": 3, "layer_norm": 5, "pool": 3}
    assert [path.name for path in Path().rglob("*") if path.is_file()] == ["ops.yaml"]


@pytest.mark.parametrize(("old", "new"), [({"eps": 0.5}, 0.5), ({}, 1e-5)])
def test_a_node_goes_through_renames_and_defaults_and_back(migrator, old, new):
    (up,) = migrator.migrate([node("norm", **old)], OLD)
    assert up == node("layer_norm", epsilon=new, axes=[-1])
    assert migrator.migrate([up], migrator.version_map(), OLD) == [node("norm", eps=new)]


def test_the_input_is_untouched_and_other_keys_and_values_pass_through(migrator):
    weights, shape = object(), (1, 2)
    given = [{**node("norm", eps=shape, weights=weights), "name": "n"} for _ in range(2)]
    first, second = migrator.migrate(iter(given), OLD)
    assert given[0] == {**node("norm", eps=shape, weights=weights), "name": "n"}
    assert first["name"] == "n"
    assert first["attrs"]["weights"] is weights and first["attrs"]["epsilon"] is shape
    assert first["attrs"]["axes"] is not second["attrs"]["axes"]
    (same,) = migrator.migrate(given[:1], OLD, OLD)
    assert same == given[0] and same["attrs"] is not given[0]["attrs"]


def test_a_refusal_lists_every_node_that_blocks(migrator):
    nodes = [node("pool"), node("relu"), {**node("pool"), "name": "p"}, node("layer_norm")]
    assert blockers(migrator, nodes, OLD) == (
        "node 0 (pool): version 2: its behaviour changed: Padding no longer counts.",
        "node 2 (pool 'p'): version 2: its behaviour changed: Padding no longer counts.",
        "node 3 (layer_norm): it was saved at version 1, where it is norm",
    )


@pytest.mark.parametrize(
    ("nodes", "saved", "error", "text"),
    [
        ([], {"gelu": 4}, InvalidInput, "newer release"),
        ([], {"conv2d": 1}, NotFound, "no operator conv2d in ops.yaml"),
        ([node("conv2d")], {}, NotFound, "node 0: no operator conv2d"),
        ([], {"gelu": True}, InvalidInput, "whole number"),
        ([], {"norm": 1, "layer_norm": 3}, InvalidInput, "twice"),
        ([], None, InvalidInput, "a stamp or a release"),
        ([], "local@1.0", NotFound, "ops.yaml has no release"),
        (node("relu"), {}, InvalidInput, "list of mappings"),
        ([node("relu"), {"type": "relu"}], {}, InvalidInput, "node 1 must be"),
        ([{"op": "relu", "attrs": [1]}], {}, InvalidInput, "`attrs` of node 0"),
    ],
)
def test_bad_input_is_named(migrator, nodes, saved, error, text):
    with pytest.raises(error, match=text):
        migrator.migrate(nodes, saved)


PADDED = "ops: {default: pool}, version: 2, effect: differs, when: [{attr: pad, gt: 0}]"
METHODS = """ops: {default: gelu}, version: 2, effect: same,
    up: [{do: map_attr, name: approximate, values: [[true, tanh], [false, none]]}],
    down: [{do: map_attr, name: approximate, values: [[tanh, true], [none, false]]}]"""


def test_a_condition_clears_some_nodes_and_never_one_that_it_cannot_read():
    migrator = load(PADDED)
    nodes = [node("pool", pad=pad) for pad in (0, 1, [0, 0], [0, 1], object(), 0.0)]
    found = blockers(migrator, nodes, OLD)
    assert [text[:6] for text in found] == ["node 1", "node 3", "node 4"]
    assert "do not show whether that applies" in found[2]


@pytest.mark.parametrize("when", ["{input: Mask, present: true}", "{attr: undeclared, eq: 1}"])
@pytest.mark.parametrize("effect", ["same", "differs"])
def test_steps_are_not_skipped_for_a_condition_that_cannot_be_answered(when, effect):
    steps = "up: [{do: set_attr, name: pad, value: 0}]"
    migrator = load(
        f"ops: {{default: pool}}, version: 2, effect: {effect}, when: [{when}], {steps}"
    )
    assert "do not show" in blockers(migrator, [node("pool")], OLD)[0]


def test_numpy_numbers_are_read_and_numpy_types_are_not():
    migrator = load(PADDED)
    nodes = [node("pool", pad=pad) for pad in (np.int64(0), np.array([0, 1]), np.float32)]
    for saved, to in ((OLD, None), (OLD, {})):
        assert [text[:6] for text in blockers(migrator, nodes, saved, to)] == ["node 1", "node 2"]


def test_mapped_values_keep_their_types_and_an_unmapped_one_blocks():
    migrator = load(METHODS)
    up = migrator.migrate([node("gelu", approximate=True), node("gelu")], OLD)
    assert [each["attrs"]["approximate"] for each in up] == ["tanh", "none"]
    down = migrator.migrate(up, migrator.version_map(), OLD)
    assert repr(down) == repr([node("gelu", approximate=True), node("gelu", approximate=False)])
    assert (
        "no rule makes that a bool"
        in blockers(migrator, [node("gelu", approximate="erf")], {"gelu": 3}, OLD)[0]
    )


@pytest.mark.parametrize("name", ["eps", "epsilon"])
def test_a_rule_sees_an_attribute_that_its_checkpoint_renames_both_ways(name):
    migrator = load(
        f"ops: {{default: norm}}, version: 2, effect: differs, when: [{{attr: {name}, gt: 1}}]"
    )
    assert blockers(migrator, [node("norm", eps=2.0)], {"norm": 1}, {"norm": 2})
    assert blockers(migrator, [node("norm", epsilon=2.0)], {"norm": 2}, {"norm": 1})
    assert migrator.migrate([node("norm", eps=0.5)], OLD, {"norm": 2}) == [
        node("norm", epsilon=0.5)
    ]


def test_a_rule_that_renames_takes_the_old_default_along():
    migrator = load(
        "ops: {default: n}, version: 2, effect: same, up: [{do: rename_attr, name: a, to: b}]",
        text="""ops: [{op: n, version: [{checkpoint: A., action: [{add_attr: a, default: 1}]},
            {checkpoint: B., action: [{delete_attr: a}, {add_attr: b, default: 2}]}]}]\n""",
    )
    assert migrator.migrate([node("n", a=5), node("n")], {"n": 1}) == [
        node("n", b=5),
        node("n", b=1),
    ]
    assert [(each.version, each.direction) for each in migrator.missing_migrations()] == [
        (2, "down")
    ]


@pytest.mark.parametrize("effect", ["same", "differs"])
def test_lossy_steps_need_permission(effect):
    steps = "lossy: true, up: [{do: set_attr, name: pad, value: 0}]"
    migrator = load(f"ops: {{default: pool}}, version: 2, effect: {effect}, {steps}")
    assert "may change the result" in blockers(migrator, [node("pool", pad=1)], OLD)[0]
    if effect == "differs":
        with pytest.warns(OpledgerWarning, match="may change the result"):
            migrator.migrate([node("pool", pad=1)], OLD, allow_lossy=True)
    else:
        assert migrator.migrate([node("pool", pad=1)], OLD, allow_lossy=True) == [
            node("pool", pad=0)
        ]


def test_a_rule_replaces_the_operator_only_by_one_whose_version_is_plain():
    rule = "ops: {default: pool}, version: 2, effect: fails, up: [{do: rename_op, to: %s}]"
    assert load(rule % "relu").migrate([node("pool")], OLD) == [node("relu")]
    assert "at which version" in blockers(load(rule % "gelu"), [node("pool")], OLD)[0]


def test_a_rule_that_can_never_apply_is_a_warning():
    with pytest.warns(OpledgerWarning, match="rule r0 never applies"):
        load("ops: {default: poool}, version: 2, effect: differs")


def test_a_connected_input_is_not_taken_to_a_version_without_it(migrator):
    free, masked = ({**node("pool"), "inputs": {"X": "x", "Mask": m}} for m in (None, "m"))
    assert blockers(migrator, [free, masked], {"pool": 3}, {"pool": 2}) == (
        "node 1 (pool): version 3: the input Mask is connected, and goes",
    )


def test_a_function_stands_for_its_checkpoint_and_its_rules():
    migrator = load(METHODS)
    assert migrator.migrate([node("gelu")], OLD) == [node("gelu", approximate="none", fast=False)]

    @migrator.upgrade("gelu", 2)
    def name_the_method(attrs):
        attrs.get("sizes", []).append(2)
        return {**attrs, "approximate": f"was {attrs['approximate']}"}

    given = [node("gelu", approximate=True, sizes=[1]), node("gelu")]
    assert migrator.migrate(given, OLD) == [
        node("gelu", approximate="was True", sizes=[1, 2], fast=False),
        node("gelu", approximate="was False", fast=False),
    ]
    assert given[0] == node("gelu", approximate=True, sizes=[1])


def test_the_nodes_that_a_function_returns_go_on_to_the_goal(migrator):
    @migrator.upgrade("gelu", 2, versions={"norm": 1})
    def split(attrs, node):
        first = {"op": "norm", "attrs": {"eps": 0.5}, "name": "pre", "input": node["input"]}
        return [first, {**node, "attrs": {}, "input": "pre"}]

    assert migrator.migrate([{**node("gelu"), "input": "x"}], OLD) == [
        {**node("layer_norm", epsilon=0.5, axes=[-1]), "name": "pre", "input": "x"},
        {**node("gelu", fast=False), "input": "pre"},
    ]


def test_a_function_that_cannot_see_the_other_keys_does_not_lose_them(migrator):
    migrator.downgrade("pool", 2)(lambda attrs: [node("layer_norm"), node("relu")])
    assert migrator.migrate([{**node("pool"), "device": 1}], {"pool": 2}, OLD) == [
        {**node("norm", eps=1e-6), "device": 1},
        {**node("relu"), "device": 1},
    ]


def test_a_function_may_refuse_and_may_not_replace_without_end(migrator):
    @migrator.upgrade("pool", 2)
    def refuse(attrs):
        raise MigrationRefused("padding counted")

    migrator.upgrade("gelu", 2, versions={"norm": 1})(lambda attrs: [node("norm")] * 2)
    migrator.upgrade("norm", 2, versions={"gelu": 1})(lambda attrs: [node("gelu")] * 2)
    assert blockers(migrator, [node("pool"), node("gelu")], OLD) == (
        "node 0 (pool): version 2: padding counted",
        "node 1 (gelu): it becomes norm: rules and functions replace it without end",
    )


def test_mistakes_in_functions_are_named(migrator):
    with pytest.raises(InvalidInput, match="no checkpoint 0"):
        migrator.downgrade("gelu", 0)
    with pytest.raises(NotFound, match="Did you mean gelu"):
        migrator.upgrade("gelou", 1)
    with pytest.raises(InvalidInput, match=r"parameters \(attrs, whole\)"):
        migrator.upgrade("gelu", 2)(lambda attrs, whole: attrs)
    migrator.upgrade("gelu", 2)(lambda attrs: None)
    with pytest.raises(InvalidInput, match="registered already"):
        migrator.upgrade("gelu", 2)(dict)
    with pytest.raises(InvalidInput, match="from version 1 to 2 returned None"):
        migrator.migrate([node("gelu")], OLD)


def test_checkpoints_without_a_way_are_listed(migrator):
    def listed(migrator, direction=None):
        return [(m.op, m.version, m.direction) for m in migrator.missing_migrations(direction)]

    assert listed(migrator, "up") == [("gelu", 2, "up"), ("pool", 2, "up")]
    ruled = load(METHODS, PADDED)
    ruled.upgrade("pool", 2)(dict)
    assert listed(ruled) == [("pool", 2, "down")]
    assert str(ruled.missing_migrations()[0]) == (
        "pool version 2 has no way down: rule r1 has no `down` steps"
    )


def test_the_converter_decides_once_for_nodes_that_are_alike(monkeypatch):
    migrator, calls, convert = load(PADDED), [], Converter.convert_stage
    monkeypatch.setattr(Converter, "convert_stage", lambda *a: calls.append(1) or convert(*a))
    nodes = [n for i in range(500) for n in (node("norm", eps=i / 7), node("pool", pad=-i, size=i))]
    assert migrator.migrate(nodes, OLD)[-2]["attrs"]["epsilon"] == 499 / 7
    assert len(calls) == 4 + 2


def test_a_node_fares_the_same_whichever_nodes_came_before():
    values = [0, 1, False, True, 0.0, -0.0, float("nan"), "none", "mean", [0], (0,), [], None, {}]
    names = {"gelu": ["approximate", "fast"], "pool": ["pad", "mode"]}
    pick = random.Random(0)
    shared = load(METHODS, PADDED)
    fresh = copy.copy(shared)

    def outcome(migrator, *arguments):
        try:
            return repr(migrator.migrate(*arguments))
        except MigrationRefused as refusal:
            return refusal.blockers

    for _ in range(600):
        op = pick.choice(list(names))
        attrs = {name: pick.choice(values) for name in names[op] if pick.random() < 0.7}
        arguments = [node(op, **attrs)], {op: pick.choice([0, 1, 3])}, {op: pick.choice([0, 3])}
        fresh._plans = {}
        assert outcome(shared, *arguments) == outcome(fresh, *arguments)


def test_threads_share_a_migrator(migrator):
    with ThreadPoolExecutor(4) as pool:
        done = list(pool.map(lambda n: migrator.migrate([node("norm", eps=n)], OLD), range(50)))
    assert [nodes[0]["attrs"]["epsilon"] for nodes in done] == list(range(50))


def test_the_example_runs():
    example = ROOT / "examples" / "saved_graph" / "evolve.py"
    run = subprocess.run([sys.executable, example], capture_output=True, text=True)
    assert (run.returncode, run.stderr) == (0, "")
    assert run.stdout.count("computes the same") == 2
