import pytest

from opledger import (
    NotFound,
    OpledgerWarning,
    OpVersionDesc,
    Rule,
    Snapshot,
    check,
    check_all,
    inspect,
    models,
)
from opledger.analysis import Pass
from opledger.analysis.converter import Converter
from opledger.domain.changes import Checkpoint
from opledger.domain.values import Value
from tests.frameworks.paddle.builders import (
    EXAMPLE,
    chain,
    desc,
    desc_message,
    desc_op,
    leaky,
    pir,
    pir_op,
    save,
    unary,
)


def kinds(model, release, **options):
    report = check(model, f"paddle@{release}", **options)
    return [(f.severity, f.kind, f.name) for f in report.findings if f.blocks]


def test_every_finding_is_listed_once_with_its_nodes_and_outputs():
    report = check(EXAMPLE, target="paddle@3.0")
    assert (report.verdict, report.target) == ("fails", "paddle@3.0.0")
    assert [(f.op, f.name, len(f.nodes)) for f in report.findings] == [
        ("leaky_relu", "negative_slope", 3), ("pool2d", "strides", 3), ("pool2d", "paddings", 3),
    ]  # fmt: skip
    strides = report.findings[1]
    assert strides.says == "Type of attribute: strides is not right"
    assert strides.why == "Changed in 3.1.0, without a checkpoint."
    assert (strides.outputs, strides.fix) == (("fetch_name_0",), "lossless")


def test_paddles_own_patches_count_and_only_for_older_files():
    assert kinds(pir(leaky(tag="f32"), version=1), "3.3.1") == []
    mistyped = [("fails", "attribute-type", "negative_slope")]
    assert kinds(pir(leaky(tag="f32"), version=4), "3.3.1") == mistyped
    attrs = {"k": ("i32", 2), "axis": ("i32", 1), "keepdim": ("bool", False)}
    own_patch = pir(pir_op("kthvalue", [1], [2, 3], **attrs), version=3)
    assert kinds(own_patch, "3.3.1") == [] != kinds(own_patch, "3.2.2")
    in_place = pir_op("leaky_relu_", [1], [2], negative_slope=("f32", 0.5))
    assert kinds(pir(in_place, version=1), "3.3.1") == mistyped


def test_attribute_types_tell_patch_releases_apart():
    for tag, release in (("i32", "3.1.0"), ("i64", "3.1.1")):
        attrs = {"k": (tag, 2), "axis": ("i32", 1), "keepdim": ("bool", False)}
        model = pir(pir_op("kthvalue", [1], [2, 3], **attrs), version=2)
        assert check(model, "paddle@3.1.1").saved_by == (release,)


def test_candidates_that_disagree_give_unknown_until_the_source_is_named():
    model = pir(pir_op("hardshrink", [1], [2], threshold=("f32", 0.5)), version=2)
    report = check(model, "paddle@3.3.1")
    assert report.verdict == "unknown" and "--from" in report.findings[0].hint
    assert check(model, "paddle@3.3.1", source="paddle@3.1.1").verdict == "ok"
    assert check(model, "paddle@3.3.1", source="3.1.0").verdict == "differs"
    with pytest.warns(OpledgerWarning, match="looks saved by 3.1.0 or 3.1.1"):
        check(model, "paddle@3.3.1", source="paddle@3.2.0")


@pytest.mark.parametrize(
    ("number", "alpha", "verdict"),
    [
        (1_008_005, 0.1, "ok"), (1_008_005, 2, "differs"),
        (2_004_007, 0.1, "ok"), (2_004_007, 2, "unknown"),
        (2_006_009, 2, "ok"), (9_000_000, 0.1, "unknown"), (0, 0.1, "unknown"),
    ],
)  # fmt: skip
def test_a_source_without_data_is_bracketed(number, alpha, verdict):
    model = desc(unary("leaky_relu", alpha=("float32", alpha)), release=number)
    assert check(model, "paddle@3.0.0").verdict == verdict


@pytest.mark.parametrize(
    ("number", "attrs", "verdict"),
    [
        (2_004_007, {"steep": ("int32", 2)}, "unknown"),
        (2_004_007, {"steep": ("bool", False), "Scale_x": ("float32", 1)}, "ok"),
        (2_006_002, {"steep": ("int32", 2)}, "ok"),
    ],
)
def test_a_strange_attribute_is_in_doubt_only_if_its_source_has_no_signature(
    number, attrs, verdict
):
    assert check(desc(unary("relu", **attrs), release=number), "paddle@3.0.0").verdict == verdict


def test_a_stamp_that_no_release_has_is_unknown():
    model = desc(unary("relu"), stamps={"relu": 7, "unused": 9})
    assert kinds(model, "3.0.0") == [("unknown", "declared-change", None)]


def test_a_build_without_a_number_is_placed_by_its_stamps(catalog):
    model = desc(unary("relu"), release=0, stamps=catalog.at("paddle@3.0.0").version_map())
    assert check(model, "paddle@2.6.2").saved_by == ("3.0.0",)


@pytest.mark.parametrize(
    ("op", "target", "expected"),
    [
        (unary("cumprod", dim=("int32", 0)), "1.8.5", ("fails", "missing-operator", None)),
        (
            unary("cast", in_dtype=("int32", 5)),
            "3.0.0",
            ("fails", "missing-attribute", "out_dtype"),
        ),
        (unary("elementwise_add"), "3.0.0", ("fails", "missing-input", "Y")),
        (desc_op("relu", {"X": "x"}), "3.0.0", ("fails", "missing-output", "Out")),
        (unary("softmax", axis=("int64", 1)), "3.0.0", ("fails", "attribute-type", "axis")),
        (unary("my_op"), "3.0.0", ("unknown", "custom-operator", None)),
    ],
)
def test_signature_findings(op, target, expected):
    assert kinds(desc(op, fetch="x", release=3_000_000), target) == [expected]


def test_a_dtype_without_a_kernel_fails():
    assert kinds(pir(leaky(dtype="i16"), dtype="i16"), "3.3.1") == [("fails", "kernel-dtype", None)]


def test_the_condition_of_where_does_not_choose_its_kernel():
    where = desc_op("where", {"Condition": "c", "X": "x", "Y": "x"}, {"Out": "y"})
    message = desc_message([where], release=3_000_000)
    message.blocks[0].variables[0].type.dense.tensor.dtype = 0
    assert kinds(save(message, "m/model.pdmodel"), "2.6.2") == []


def test_a_pir_model_needs_paddle_3():
    assert kinds(EXAMPLE, "2.6.2") == [("fails", "format", None)]
    assert kinds(pir(leaky(), version=9), "3.3.1") == [("unknown", "unknown-source", None)]


def test_a_target_without_data_is_unknown_and_a_mistyped_registry_an_error():
    assert kinds(EXAMPLE, "9.9") == [("unknown", "unknown-target", None)]
    with pytest.raises(NotFound, match="Did you mean paddle"):
        check(EXAMPLE, "padle@3.0.0")


@pytest.fixture
def invent(ledger, catalog):
    """Records a release 4.0.0 that is 3.3.1 as far as `scale` goes, but for the given changes."""
    state = catalog.at("paddle@3.3.1")

    def record(name="4.0.0", measured=True, history=(), kernel=True, drop=(), **defaults):
        signatures = {op: state.signature(op, "program") for op in ("feed", "fetch", "scale")}
        scale = signatures["scale"]
        attrs = [
            attr.model_copy(update={"default": defaults.get(attr.name, attr.default)})
            for attr in scale.attrs
            if attr.name not in drop
        ]
        changes = {"attrs": tuple(attrs), "traits": {"cpu_kernel": kernel}}
        signatures["scale"] = scale.model_copy(update=changes)
        facts = {"measured_on": "a rig"} if measured else {}
        snapshot = Snapshot({"scale": history}, {"program": signatures}, {}, "runtime", facts)
        ledger.import_release(f"paddle@{name}", snapshot)

    return record


def scaled(**attrs):
    return desc(unary("scale", **attrs), release=3_003_001)


def test_an_imported_release_is_unknown_unless_its_signatures_say_fails(invent, ledger):
    invent(measured=False, drop=["bias"])
    assert check(scaled(), "paddle@4.0.0", ledger=ledger).verdict == "unknown"
    assert check(scaled(bias=("float32", 1)), "paddle@4.0.0", ledger=ledger).verdict == "unknown"
    invent("4.0.1", measured=False, kernel=False)
    assert kinds(scaled(), "4.0.1", ledger=ledger)[0] == ("fails", "missing-kernel", None)


def test_importing_a_measured_release_again_keeps_it_measured(invent, ledger):
    invent("3.3.1", measured=False)
    report = check(scaled(), "paddle@3.3.1", ledger=ledger)
    assert report.verdict == "ok" and "Predictor" in report.engine


def test_an_ignored_attribute_matters_unless_it_is_at_its_default(invent, ledger):
    invent(drop=["bias"])
    assert kinds(scaled(bias=("float32", 0)), "4.0.0", ledger=ledger) == []
    ignored = [("differs", "ignored-attribute", "bias")]
    assert kinds(scaled(bias=("float32", 2)), "4.0.0", ledger=ledger) == ignored


def test_a_changed_default_matters_where_the_attribute_is_left_out(invent, ledger):
    invent(bias_after_scale=Value.of(False))
    changed = [("differs", "changed-default", "bias_after_scale")]
    assert kinds(scaled(), "4.0.0", ledger=ledger) == changed
    assert kinds(scaled(bias_after_scale=("bool", True)), "4.0.0", ledger=ledger) == []


def test_a_declared_change_is_unknown_until_a_rule_explains_it(invent, ledger, catalog):
    fix = tuple(OpVersionDesc().bugfix_with_behavior_changed("Negative scales."))
    history = catalog.at("paddle@3.3.1").history("scale")
    invent(history=[*history, Checkpoint(len(history) + 1, "Fix negative scales.", fix)])
    assert kinds(scaled(), "4.0.0", ledger=ledger) == [("unknown", "declared-change", None)]
    fields = {"version": len(history) + 1, "when": [{"attr": "scale", "lt": 0}], "summary": "Sign."}
    rule = Rule(name="sign", ops={"program": "scale"}, effect="differs", **fields)
    for beside_the_point in ({"engine": "oneDNN"}, {"direction": "down"}):
        ledger.add_rule(rule.model_copy(update=beside_the_point), registry="paddle")
        assert kinds(scaled(), "4.0.0", ledger=ledger) == [("unknown", "declared-change", None)]
    ledger.add_rule(rule, registry="paddle")
    assert kinds(scaled(), "4.0.0", ledger=ledger) == []
    assert check(scaled(scale=("float32", -1)), "paddle@4.0.0", ledger=ledger).verdict == "differs"


def test_a_rule_speaks_for_a_custom_operator(ledger):
    fields = {"since": "3.0.0", "when": [{"attr": "k", "gt": 1}], "summary": "It changed."}
    rule = Rule(name="mine", ops={"program": "my_op"}, effect="differs", **fields)
    ledger.add_rule(rule, registry="paddle")
    for k, verdict in ((1, "ok"), (2, "differs")):
        model = desc(unary("my_op", k=("int32", k)))
        assert check(model, "paddle@3.0.0", ledger=ledger).verdict == verdict


def test_trouble_on_another_engine_is_a_warning(ledger):
    fields = {"direction": "always", "engine": "oneDNN", "summary": "It throws."}
    rule = Rule(name="e", ops={"program": "relu"}, effect="fails", **fields)
    ledger.add_rule(rule, registry="paddle")
    report = check(desc(unary("relu")), "paddle@3.0.0", ledger=ledger)
    assert (report.verdict, [f.severity for f in report.findings]) == ("ok", ["warning"])


def test_inspect_gives_a_verdict_for_every_release():
    found = inspect(EXAMPLE)
    assert (found.format, found.saved_by) == ("PIR version 4", ("3.3.0", "3.3.1"))
    assert found.operators["pool2d"] == 3
    assert [ref for ref, verdict in found.verdicts.items() if verdict == "ok"] == [
        "paddle@3.3.0", "paddle@3.3.1",
    ]  # fmt: skip


def test_workers_give_the_same_reports_in_the_same_order(monkeypatch):
    for index in range(4):
        pir(leaky(tag="f32" if index % 2 else "f64"), name=f"zoo/{index}/model.json")
    (desc(name="zoo/2b/model.pdmodel") / "model.pdmodel").write_bytes(b"")
    alone = check_all(["zoo", "missing"], "paddle@3.0.0")
    assert [bool(report.error) or report.verdict for report in alone] == [
        "fails", "ok", "fails", True, "ok", True,
    ]  # fmt: skip
    monkeypatch.setattr(models, "_MODELS_A_WORKER", 1)
    assert check_all(["zoo", "missing"], "paddle@3.0.0", jobs=2) == alone


def test_a_rule_covers_the_in_place_form_of_its_operator():
    report = check(pir(pir_op("digamma_", [1], [2])), "paddle@3.0.0")
    assert [finding.rule for finding in report.findings] == ["digamma-of-zero"]


def test_a_checkpoint_of_ones_own_reaches_a_pir_model(ledger):
    ledger.import_release("paddle@3.3.1", ledger.at("paddle@3.3.1").snapshot(), replace=True)
    fix = OpVersionDesc().bugfix_with_behavior_changed("Ours differs.")
    ledger.operator("relu", registry="paddle", create=True).add_checkpoint("Fix.", fix)
    model = pir(pir_op("relu", [1], [2]))
    for dialect, verdict in (("program", "unknown"), ("pir", "differs")):
        fields = {"effect": "differs", "summary": "Ours differs.", "version": 1}
        ledger.add_rule(Rule(name="ours", ops={dialect: "relu"}, **fields), registry="paddle")
        assert check(model, "paddle", source="3.3.1", ledger=ledger).verdict == verdict


def test_a_pir_attribute_that_no_release_has_puts_the_source_in_doubt():
    model = pir(pir_op("relu", [1], [2], cap=("f32", 6.0), struct_name=("str", "/ReLU/")))
    assert kinds(model, "3.0.0") == [("unknown", "ignored-attribute", "cap")]
    assert kinds(model, "3.0.0", source="3.3.1") == []


def test_an_attribute_that_only_the_target_reads_is_in_doubt():
    for threshold, found in ((6, []), (4, [("unknown", "woken-attribute", "threshold")])):
        assert kinds(desc(unary("relu6", threshold=("float32", threshold))), "1.8.5") == found


def test_paddle_3_reads_values_though_a_consumers_list_stands_beside_it():
    lists = {"values": ("scalar[]", [0.1]), "fp32_values": ("float32[]", [0.1])}
    op = desc_op(
        "assign_value", {}, {"Out": "y"}, dtype=("int32", 5), shape=("int32[]", [1]), **lists
    )
    model = desc(op, release=3_000_000, stamps={"assign_value": 1})
    assert kinds(model, "3.3.1") == kinds(model, "2.6.2") == []


def test_a_node_that_a_test_cannot_read_is_unknown():
    model = desc(unary("squeeze2", axes=("int32", 1)))
    assert ("unknown", "changed-behaviour", None) in kinds(model, "1.8.5")


@pytest.mark.parametrize(("scale", "verdict"), [(2.0, "ok"), (0.7, "differs"), (None, "unknown")])
def test_a_scale_that_is_a_tensor_can_change_the_output_size(scale, verdict):
    attrs = {"shape": ("intarray", (2,)), "value": ("f64", scale), "dtype": ("dtype", "float32")}
    constant = pir_op("full", [], [2], shape=(2,), more={**attrs, "place": ("place", (0, 0, ""))})
    factor = pir_op("abs", [1], [2], shape=(2,)) if scale is None else constant
    resize = pir_op(
        "nearest_interp", [1, 0, 0, 2], [3], data_format=("str", "NCHW"), scale=("f64", []),
        interp_method=("str", "nearest"), align_corners=("bool", False), align_mode=("i32", 0),
        **dict.fromkeys(("out_d", "out_h", "out_w"), ("i32", -1)),
    )  # fmt: skip
    assert check(pir(factor, resize, fetch=[3]), "paddle@3.0.0").verdict == verdict


def test_a_check_tries_one_of_the_nodes_that_are_alike_and_leaves_the_model_as_it_was(monkeypatch):
    tried, convert, seen = [], Converter.convert, []

    def counting(self, route, edit, *args, **options):
        tried.extend([] if route.added else [edit.node.id])
        return convert(self, route, edit, *args, **options)

    def look(context):
        seen.append((context.program.serialise(), [node.op for node in context.program.nodes()]))

    monkeypatch.setattr(Converter, "convert", counting)
    model = save(chain("program", 50), "m/inference.pdmodel")
    report = check(model, "paddle@3.0.0", passes=[Pass("look", look)])
    assert [(len(f.nodes), f.fix) for f in report.findings if f.blocks] == [(50, "lossless")]
    assert len(set(tried)) == 2  # the last, whose result is fetched, and one for the others
    assert seen == [
        ((model / "inference.pdmodel").read_bytes(), ["feed", *["round"] * 50, "fetch"])
    ]
