"""Subgraphs, local functions, IR versions, and which declarations are believed."""

import pytest

import opledger
from opledger.domain.errors import InvalidInput
from tests.frameworks.onnx.models import (
    assert_same,
    converted,
    inputs_for,
    model_of,
    np,
    onnx,
    saved,
)
from tests.frameworks.onnx.rewrites.rewrite_cases import F3, SAME3, Y3

LOCAL = ', "local": 1'
FUNCTIONS = """
<domain: "local", opset_import: ["": 18, "local": 1]>
Outer <along> (p, unused) => (q, same) { q = local.Inner<axis: int = @along>(p) same = Identity(p) }
<domain: "local", opset_import: ["": 18]>
Inner <axis: int = 0> (x) => (y) { t = Softmax<axis: int = @axis>(x) y = Mish(t) }
"""


@pytest.mark.parametrize("target", [11, 17, 21])
def test_local_functions_are_converted_for_each_call(convert, target):
    calls = "{t, u = local.Outer<along=1>(x) v, w = local.Outer(t) y = Add(v, u)}"
    model = model_of(SAME3 + calls + FUNCTIONS, 18, ir=9, imports=LOCAL)
    result, actions = converted(convert, model, target)
    assert "inline 2 local functions" in actions
    assert [each.domain for each in result.opset_import] == [""]
    assert_same(model, result, inputs_for(model))


def test_a_function_that_calls_itself_is_bad_input():
    text = '{y = local.F(x)} <domain: "local", opset_import: ["local": 1]>'
    text += "F (x) => (y) {y = local.F(x)}"
    with pytest.raises(InvalidInput, match="call themselves"):
        opledger.inspect(saved(SAME3 + text, 18, imports=LOCAL))


def test_functions_that_double_at_each_level_are_refused_before_they_expand():
    header = '<domain: "local", opset_import: ["": 18, "local": 1]>'
    text = SAME3 + "{y = local.F40(x)}" + header + "F0 (x) => (y) {y = Relu(x)}"
    for level in range(40):
        text += f"{header} F{level + 1} (x) => (y) {{t = local.F{level}(x) y = local.F{level}(t)}}"
    with pytest.raises(InvalidInput, match="more than 2,000,000 nodes"):
        opledger.inspect(saved(text, 18, imports=LOCAL))


@pytest.mark.parametrize("target", [11, 13, 21])
def test_a_branch_in_a_loop_reads_constants_and_values_from_outside(convert, target):
    text = f"""<int64 n = {{3}}, int64[1] axes = {{1}}, bool go = {{1}}> {{
        y = Loop(n, go, x) <body = step (int64 i, bool c, {Y3} v) => (bool d, {Y3} w) {{
            d = Identity(c)
            first = Cast<to=9>(i)
            w = If(first) <
                then_branch = a () => ({Y3} p) {{ m = ReduceMean(v, axes) p = Sub(x, m) }},
                else_branch = b () => ({Y3} p) {{ p = Softmax<axis=1>(v) }}>
        }}>
    }}"""
    model = model_of(SAME3 + text, 18)
    assert_same(model, converted(convert, model, target)[0], inputs_for(model))


def test_a_size_that_grows_in_a_loop_is_not_taken_for_a_constant(convert):
    text = """(float[2] x) => (float[?] y) <int64 n = {3}, bool go = {1}> {
        y = Loop(n, go, x) <body = step (int64 i, bool c, float[2] v) => (bool d, float[?] w) {
            d = Identity(c)
            big, small = Split<num_outputs=2>(v)
            w = Concat<axis=0>(v, big)
        }>
    }"""
    result, _, blockers = convert(model_of(text, 18), 13)
    assert not blockers
    (split,) = (
        node for node in result.graph.node[0].attribute[0].g.node if node.op_type == "Split"
    )
    assert len(split.input) == 2


def test_stale_sizes_in_value_info_are_not_believed(convert):
    model = model_of(SAME3 + "<float[5,5,1] t> {t = Relu(x) y = Softmax<axis=1>(t)}", 13)
    result, actions = converted(convert, model, 12)
    assert "rewrite with softmax_over_one_axis" in actions
    assert "Transpose" in {node.op_type for node in result.graph.node}


STALE = "float[1,5,5] t"
FLATTENS, HALVES = "y = Softmax<axis=1>(t)", "y, z = Split<num_outputs=2>(t)"


@pytest.mark.parametrize(
    ("source", "text"),
    [
        (11, f"{SAME3} <{STALE}> {{t = Relu(x) {FLATTENS}}}"),
        (18, f"{SAME3} <{STALE}> {{t = Relu(x) {HALVES}}}"),
        (11, f"({F3} x) => ({Y3} y, {STALE}) {{t = Relu(x) {FLATTENS}}}"),
        (11, f"""({F3} x) => ({Y3} w) <int64 n = {{2}}, bool go = {{1}}> {{
            w = Loop(n, go, x) <body = step (int64 i, bool c, {STALE}) => (bool d, {Y3} y) {{
                d = Identity(c) {FLATTENS}
            }}>
        }}"""),
        (11, f"""{SAME3} {{
            m = ReduceMax<keepdims=0>(x)
            c = Equal(m, m)
            t = If(c) <then_branch = a () => (float[1,?,?] p) {{p = Relu(x)}},
                       else_branch = b () => (float[1,?,?] q) {{q = Neg(x)}}>
            {FLATTENS}
        }}"""),
    ],
)  # fmt: skip
def test_added_nodes_do_not_come_to_rely_on_a_stale_batch_size(convert, source, text):
    model = model_of(text, source)
    assert_same(model, converted(convert, model, 13)[0], inputs_for(model))


def test_no_rewrite_measures_what_a_loop_stacks_under_a_doubtful_declaration(convert):
    text = f"""(float[a,b] x) => ({Y3} y) <int64 n = {{2}}, bool go = {{1}}> {{
        t = Loop(n, go) <body = step (int64 i, bool c) => (bool d, float[1,5] row) {{
            d = Identity(c) row = Relu(x)
        }}>
        {FLATTENS}
    }}"""
    (blocker,) = convert(model_of(text, 11), 13)[2]
    assert "disagree on the sizes" in blocker.why
    fixed = model_of(text.replace("[a,b]", "[1,5]"), 11)
    assert_same(fixed, converted(convert, fixed, 13)[0], inputs_for(fixed))


def test_a_reference_to_an_attribute_outside_a_function_is_bad_input():
    with pytest.raises(InvalidInput, match="outside any function"):
        opledger.inspect(saved(SAME3 + "{y = Softmax<axis: int = @axis>(x)}", 13))


def test_declared_sizes_stay_where_no_node_is_added(convert):
    model = model_of(f"{SAME3} <{STALE}> {{t = Relu(x) y = Neg(t)}}", 18)
    assert converted(convert, model, 13)[0].graph == model.graph


def test_a_stale_rank_does_not_put_softmax_on_the_last_axis(convert):
    text = f"({F3} x, int64[n] s) => ({Y3} y) <float[?,?] t>"
    model = model_of(text + "{t = Reshape(x, s) u = Softmax<axis=1>(t) y = Reshape(u, s)}", 13)
    feeds = {**inputs_for(model), "s": np.array([5, 5, 5])}
    assert_same(model, converted(convert, model, 12)[0], feeds)


@pytest.mark.parametrize(
    ("constants", "node"),
    [
        ("float[3] s = {1, 1, 0.7}", 'Resize(x, "", s)'),
        ("", 'MaxPool<kernel_shape=[2], dilations=[2], auto_pad="SAME_UPPER">(x)'),
        ("", "MaxPool<kernel_shape=[1], strides=[2], ceil_mode=1>(x)"),
        ("float[1,1,3] w = {1, 1, 1}",
         'ConvTranspose<strides=[2], auto_pad="SAME_UPPER", output_padding=[1]>(x, w)'),
        ("int64[1] a = {-1}, int64[1] e = {2147483647}", "Slice(x, a, e, a, a)"),
        ("float a = {0.6}, float b = {3.9}, float c = {0.3}", "Range(a, b, c)"),
    ],
)  # fmt: skip
def test_no_rewrite_relies_on_a_size_that_onnx_infers_wrongly(convert, constants, node):
    text = f"(float[1,1,10] x) => ({Y3} y) {constants and f'<{constants}>'}"
    nodes = f"r = {node} u = ReduceMax(x) t = Add(r, u) y, z = Split<axis=2, num_outputs=2>(t)"
    (blocker,) = convert(model_of(f"{text} {{{nodes}}}", 18), 13)[2]
    assert "disagree on the sizes" in blocker.why


def test_a_value_that_only_a_branch_in_a_function_reads_is_kept(convert):
    text = f"""{{y = local.F(x)}} <domain: "local", opset_import: ["": 13]> F (x) => (y) {{
        d, mask = Dropout(x)
        c = Constant<value=bool {{1}}>()
        y = If(c) <then_branch = a () => ({Y3} p) {{p = Cast<to=1>(mask)}},
                   else_branch = b () => ({Y3} q) {{q = Identity(d)}}>
    }}"""
    model = model_of(SAME3 + text, 13, ir=8, imports=LOCAL)
    assert_same(model, converted(convert, model, 11)[0], inputs_for(model))


def test_an_input_with_a_default_does_not_become_a_weight(convert):
    text = "(float[2] x, float[2] w = {1, 2}) => (float[2] y) {y = Mul(x, w)}"
    (blocker,) = convert(model_of(text, 9), 8)[2]
    assert blocker.message == "the model uses a default for its input w, which IR version 3 lacks"


def test_only_the_ir_version_changes_when_nothing_else_is_too_new(convert):
    model = model_of(SAME3 + "{y = Relu(x)}", 13, ir=13)
    result, actions = converted(convert, model, 13)
    assert actions == ["declare IR version 7, not 13"]
    model.ir_version = 7
    assert result == model


def test_a_type_that_only_passes_through_still_holds_the_ir_version(convert):
    model = model_of(f"({F3} x, float8e5m2[2] z) => ({Y3} y) {{y = Relu(x)}}", 19)
    (blocker,) = convert(model, 18)[2]
    assert blocker.message == "the model uses the type float8e5m2, which IR version 8 lacks"


def test_weights_are_inputs_only_in_ir_version_3(convert):
    model = model_of("(float[2] x) => (float[2] y) <float[2] w = {1, 2}> {y = Mul(x, w)}", 9)
    old, _ = converted(convert, model, 8)
    assert (old.ir_version, [value.name for value in old.graph.input]) == (3, ["x", "w"])
    assert converted(convert, old, 9)[0].graph == model.graph


def test_metadata_unknown_fields_and_large_constants_are_kept(convert):
    model = model_of(SAME3 + "{c = Constant<value=float {1}>() y = ReduceMax<axes=[1]>(x)}", 13)
    weights = onnx.numpy_helper.from_array(np.arange(5000, dtype=np.float32), "weights")
    model.graph.node[0].attribute[0].t.CopyFrom(weights)
    model.graph.node[1].doc_string = model.doc_string = "kept"
    unknown = b"\xf8\x7f\x2a"
    model.graph.node[1].MergeFromString(unknown)
    result, _ = converted(convert, model, 18)
    assert result.graph.node[0].attribute[0].t == weights
    assert result.doc_string == result.graph.node[-1].doc_string == "kept"
    assert result.graph.node[-1].SerializeToString().endswith(unknown)


def test_a_constant_that_became_an_attribute_is_removed(convert):
    model = model_of(SAME3 + "<int64[1] a = {1}> {y = ReduceMax(x, a)}", 18)
    result, _ = converted(convert, model, 17)
    assert (len(result.graph.node), len(result.graph.initializer)) == (1, 0)


def test_another_domain_is_lowered_with_the_default_one(convert):
    text = "(int64[a] x) => (float[?] y)"
    text += "{y = ai.onnx.ml.LabelEncoder<%s, values_floats=[1.0, 2.0]>(x)}"
    model = model_of(text % "keys_int64s=[1, 2]", 20, imports=', "ai.onnx.ml": 4')
    assert converted(convert, model, 13)[0].opset_import[1].version == 2
    assert convert(model_of(text % "keys_int64s=[1, 1]", 20, imports=', "ai.onnx.ml": 4'), 13)[2]


def test_a_scan_declares_the_ranks_that_an_older_opset_cannot_infer(convert):
    text = """(float[b] start, float[a,b] x) => (float[?] y) {
        y = Scan(start, x) <num_scan_inputs = 1,
                body = step (float[] s, float[] row) => (float[] t) {
            u = Add(s, row)
            shape = Shape(u)
            t = Reshape(u, shape)
        }>
    }"""
    model = model_of(text, 21)
    assert_same(model, converted(convert, model, 11)[0], inputs_for(model))
