import pytest

from opledger.frameworks.sources import gate
from opledger.gate.checks import check_snapshots
from opledger.gate.findings import RULES
from tests.sources.trees import read, registration, write

ATTRS = "{name: sigma, default: 1.0}"
FIRST = "{checkpoint: One., action: [{add_attr: sigma, default: 1.0}]}"


def blur(attrs=ATTRS, inputs="X", outputs="Out", new=None, first=FIRST, limit=9, signed=True):
    steps = [first, new and f"{{checkpoint: Two., action: [{new}]}}"]
    signature = f"{{inputs: [{inputs}], outputs: [{outputs}], attrs: [{attrs}]}}"
    return (
        f"ops:\n- op: blur\n  version: [{', '.join(filter(None, steps))}]\n"
        f"  signature: {signature if signed else ''}\n- op: crop\n"
        f"passes: [{{pass: fuse, combinations: [[blur <= {limit}]]}}]\n"
    )


def findings(before, after, name="ops.yaml"):
    report = check_snapshots({"base": read(name, before).snapshot}, read(name, after).snapshot)
    return [(found.rule, found.name, found.direction) for found in report.findings]


WRAP = f"{ATTRS}, {{name: wrap, default: false}}"
ADD_WRAP = "{add_attr: wrap, default: false}"
MASK = "X, {name: Mask, optional: true}"
WITH_WRAP = blur(WRAP, new=ADD_WRAP)

# For each rule: a head that trips it alone, with what it finds, and a head close to it that passes.
CASES = {
    "undeclared-change": (blur(WRAP), "wrap", "forward", WITH_WRAP),
    "history-rewritten": (
        blur(first=FIRST.replace("add_attr", "modify_attr")), None, "both",
        blur(first=FIRST.replace("One.", "Reworded.")),
    ),
    "history-dropped": (blur(first=None), None, "backward", blur(new="{fix_bug: Edges.}")),
    "operator-removed": (
        blur().replace("- op: crop\n", ""), None, "backward",
        blur().replace("- op: crop\n", "- op: crop\n- op: tile\n"),
    ),
    "attribute-removed": (blur("", new="{delete_attr: sigma}"), "sigma", "backward", WITH_WRAP),
    "input-removed": (
        blur(inputs="", new="{delete_input: X}"), "X", "both",
        blur(inputs="{name: X, optional: true}", new="{modify_input: X}"),
    ),
    "output-removed": (
        blur(outputs="", new="{delete_output: Out}"), "Out", "both",
        blur(outputs="Out, Edges", new="{add_output: Edges}"),
    ),
    "required-input": (
        blur(inputs="X, Mask", new="{add_input: Mask}"), "Mask", "both",
        blur(inputs=MASK, new="{add_input: Mask}"),
    ),
    "attribute-without-default": (
        blur(f"{ATTRS}, {{name: n, type: int32}}", new="{add_attr: n}"), "n", "both",
        blur(f"{ATTRS}, {{name: n, type: int32, optional: true}}", new="{add_attr: n}"),
    ),
    "default-changed": (
        blur("{name: sigma, default: 2.0}", new="{modify_attr: sigma, default: 2.0}"), "sigma",
        "both", blur("{name: sigma, default: 1e0}"),
    ),
    "type-changed": (
        blur("{name: sigma, type: float32, default: 1}", new="{modify_attr: sigma, default: 1}"),
        "sigma", "both", blur("{name: sigma, type: float64, default: 1}"),
    ),
    "checkpoint-unknown-name": (blur(new=ADD_WRAP), "wrap", "backward", WITH_WRAP),
    "checkpoint-contradicts": (
        blur(WRAP, new="{add_attr: wrap, default: true}"), "wrap", "backward",
        blur(f"{ATTRS}, {{name: e, type: float32, default: .1}}", new="{add_attr: e, default: .1}"),
    ),
    "signature-dropped": (blur(signed=False), None, "backward", blur()),
    "pass-disabled": (
        blur(new="{fix_bug: Edges.}", limit=1), "fuse", "backward",
        blur(new="{fix_bug: Edges.}", limit=2),
    ),
}  # fmt: skip


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_trips(rule):
    head, name, direction, _ = CASES[rule]
    assert findings(blur(), head) == [(rule, name, direction)]


@pytest.mark.parametrize("rule", RULES)
def test_each_rule_lets_a_sound_change_pass(rule):
    assert findings(blur(), CASES[rule][3]) == []


@pytest.mark.parametrize("rule", RULES)
def test_a_state_passes_against_itself_whatever_its_past(rule):
    assert findings(CASES[rule][0], CASES[rule][0]) == []


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (blur(), blur(WRAP, new="{fix_bug: Edges.}"), ["undeclared-change"]),
        (blur(), blur(WRAP, new="{modify_attr: wrap, default: false}"), ["undeclared-change"]),
        (blur(), blur(""), ["undeclared-change", "attribute-removed"]),
        (blur(), blur(new="{delete_attr: sigma}"), ["checkpoint-contradicts"]),
        (blur(), blur(new="{delete_attr: other}"), ["checkpoint-unknown-name"]),
        (blur(), blur(f"{ATTRS}, {{name: fast, default: true, extra: true}}"), []),
        (blur(inputs=MASK), blur(inputs="X, Mask", new="{modify_input: Mask}"), ["required-input"]),
        (
            blur(),
            blur("{name: sigma, type: float64}", new="{modify_attr: sigma}"),
            ["attribute-without-default"],
        ),
        (
            blur(inputs="{name: X, types: [float32, int8]}"),
            blur(inputs="{name: X, types: [float32]}", new="{modify_input: X}"),
            ["type-changed"],
        ),
        (blur(limit=0), blur(new="{fix_bug: Edges.}", limit=0), []),
        (blur(), "- op: crop", ["history-dropped", "operator-removed"]),
    ],
)
def test_a_checkpoint_must_match_the_change(before, after, expected):
    assert [rule for rule, _, _ in findings(before, after)] == expected


@pytest.mark.parametrize(
    ("calls", "expected"),
    [
        ('.NewAttr("n", "", 1)', []),
        ('.NewAttr("n", "", 1).DeleteAttr("n", "")', []),
        ('.DeleteOutput("Out", "")', ["output-removed"]),
        ('.ModifyAttr("n", "", 2)', ["default-changed"]),
    ],
)
def test_without_signatures_new_checkpoints_are_taken_at_their_word(calls, expected):
    after = registration("crop") + registration("blur", calls)
    assert [rule for rule, _, _ in findings(registration("crop"), after, "a.cc")] == expected


def test_a_default_read_from_source_may_differ_in_width_but_not_in_value():
    before, wider, other = (
        registration("a", f'.NewAttr("n", "", {n})') for n in (".1f", ".1", ".2")
    )
    assert findings(before, wider, "a.cc") == []
    assert findings(before, other, "a.cc") == [("history-rewritten", None, "both")]


# Operators of 2.6.2 that gained, lost or retyped something in 3.0.0, and gained no checkpoint.
UNDECLARED = {
    "adam", "adamw", "block_multihead_attention", "c_split", "cudnn_lstm", "dequantize_linear",
    "fused_adam", "fused_rotary_position_embedding", "hash", "memory_efficient_attention",
    "merged_adam", "mp_allreduce_sum", "multi_encoder_xpu", "nanmedian", "p_recv", "p_send_array",
    "partial_recv", "partial_send", "quantize_linear", "rms_norm", "scale", "tdm_sampler",
    "top_p_sampling",
}  # fmt: skip
ONLY_OPTIONALITY = {
    "fc_xpu", "flatten_contiguous_range", "graph_khop_sampler", "graph_sample_neighbors",
    "transfer_layout",
}  # fmt: skip
PARTLY_DECLARED = {"assign_value", "cumprod", "histogram"}


def test_paddle_3_0_against_2_6(catalog):
    report = gate("paddle@2.6.2", "paddle@3.0.0", ledger=catalog)

    def ops(rule):
        return {finding.op for finding in report.findings if finding.rule == rule}

    assert len(UNDECLARED) == 23
    assert ops("undeclared-change") == UNDECLARED | ONLY_OPTIONALITY | PARTLY_DECLARED
    assert ops("history-rewritten") == {"collect_fpn_proposals", "generate_proposals"}
    assert len(ops("history-dropped")) == 6
    assert len(ops("history-dropped") - ops("operator-removed")) == 5
    found = {(finding.rule, finding.op, finding.name) for finding in report.findings}
    assert ("checkpoint-unknown-name", "cumprod", "exlucsive") in found
    assert ("checkpoint-contradicts", "round", "decimals") in found


@pytest.mark.parametrize("ref", ["paddle@2.3.2", "paddle@2.6.2", "paddle@3.3.1", "onnx"])
def test_a_release_passes_against_itself(catalog, ref):
    report = gate(ref, ref, ledger=catalog)
    assert (report.findings, report.exit_status()) == ((), 0)


def steps(*actions):
    return ", ".join(f"{{checkpoint: Step., action: [{action}]}}" for action in actions)


@pytest.mark.parametrize("signed", [True, False])
@pytest.mark.parametrize(("final", "expected"), [("true", ["default-changed"]), ("false", [])])
def test_a_default_that_moves_after_it_was_added_breaks_older_models(signed, final, expected):
    history = f"{FIRST}, {steps(ADD_WRAP, f'{{modify_attr: wrap, default: {final}}}')}"
    head = blur(WRAP.replace("false", final), first=history, signed=signed)
    assert [rule for rule, _, _ in findings(blur(signed=signed), head)] == expected


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        ("{add_attr: sigma, default: 2.0}", "default-changed"),
        ("{delete_attr: sigma}, {add_attr: sigma}", "attribute-without-default"),
    ],
)
def test_adding_an_attribute_again_hides_no_break(actions, expected):
    found = findings(blur(signed=False), blur(new=actions, signed=False))
    assert found == [(expected, "sigma", "both")]


EXTRA = "{name: sigma, default: 1.0, extra: true}"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (blur(), blur(EXTRA), []),
        (blur(EXTRA), blur(EXTRA.replace("1.0", "2.0")), []),
        (blur(), blur(EXTRA.replace("1.0", "2.0")), ["undeclared-change", "default-changed"]),
        (
            blur(EXTRA),
            blur("{name: sigma, type: float64}"),
            ["undeclared-change", "attribute-without-default"],
        ),
        (blur(inputs="{name: X, types: [a, b]}"), blur(inputs="{name: X, types: [b, a]}"), []),
        (blur(), blur(WRAP, new="{add_attr: wrap, default: null}"), ["checkpoint-contradicts"]),
    ],
)
def test_only_what_cannot_matter_is_passed_over(before, after, expected):
    assert [rule for rule, _, _ in findings(before, after)] == expected


def gate_trees(before, after):
    for folder, files in (("old", before), ("new", after)):
        for name, text in files.items():
            write(f"{folder}/{name}", text)
    report = gate("./old", "./new")
    return report.exit_status(), [(found.rule, found.op) for found in report.findings]


CPU = {"a.ops.yaml": "{dialect: cpu, ops: [{op: pad, signature: {inputs: [X]}}]}"}
CPP = {"tile.cc": registration("tile")}


def test_every_file_of_a_team_is_held_to_its_checkpoints_whatever_its_dialect():
    before, after = ({**CPU, "b.ops.yaml": f"dialect: gpu\n{blur(a)}"} for a in (ATTRS, WRAP))
    assert gate_trees(before, after) == (1, [("undeclared-change", "blur")])


def test_an_operator_removed_from_a_file_beside_cpp_is_found():
    before, after = ({**CPP, "ops.yaml": ops} for ops in ("[{op: a}, {op: b}]", "[{op: a}]"))
    assert gate_trees(before, after) == (1, [("operator-removed", "b")])


def test_a_dialect_that_vanishes_beside_cpp_does_not_pass():
    gpu = {"b.ops.yaml": "{dialect: gpu, ops: [{op: blur, signature: {inputs: [X]}}]}"}
    assert gate_trees({**CPP, **CPU, **gpu}, {**CPP, **CPU}) == (3, [])
