"""Operators that are written anew in older ones give onnxruntime's numbers, in every setting."""

from itertools import product

import pytest

from tests.frameworks.onnx.models import (
    OLD_ENGINE,
    assert_same,
    converted,
    inputs_for,
    model_of,
    np,
    onnx,
    run,
)
from tests.frameworks.onnx.rewrites.rewrite_cases import F4, IMAGE, Y2, Y3, Y4

RANDOM = np.random.default_rng(0)


def operators(model):
    return [node.op_type for node in model.graph.node if node.op_type != "Constant"]


def with_weights(model, **arrays):
    """Those inputs become constants."""
    for value in [value for value in model.graph.input if value.name in arrays]:
        model.graph.input.remove(value)
        model.graph.initializer.append(onnx.numpy_helper.from_array(arrays[value.name], value.name))
    return model


@pytest.mark.parametrize("aligned", [0, 1])
@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
@pytest.mark.parametrize("mode", ["linear", "nearest", "cubic"])
def test_grid_sample(convert, mode, padding, aligned):
    settings = f'mode="{mode}", padding_mode="{padding}", align_corners={aligned}'
    ports = f"({F4} x, float[n,6,7,2] g) => ({Y4} y)"
    model = model_of(ports + f"{{y = GridSample<{settings}>(x, g)}}", 20)
    result, _ = converted(convert, model, 11)
    for free in (2, 5):
        feeds = inputs_for(model, free)
        feeds["g"][0] = np.round(feeds["g"][0] * 8) / 4  # edges, ties, and far outside
        assert_same(model, result, feeds, 2e-5)


def test_grid_sample_does_not_spread_an_infinity_outside_the_image(convert):
    model = model_of(f"({F4} x, float[n,1,1,2] g) => ({Y4} y) {{y = GridSample(x, g)}}", 16)
    feeds = {"x": np.full((1, 4, 2, 2), np.inf, "f4"), "g": np.full((1, 1, 1, 2), 9, "f4")}
    assert not run(converted(convert, model, 9)[0], feeds)[0].any()


@pytest.mark.parametrize(
    ("equation", "shapes"),
    [
        ("btd,dk->btk", ["a,b,4", "4,2"]),
        ("bhid,bhjd->bhij", ["a,2,b,c", "a,2,3,c"]),
        ("...ij,...jk", ["a,1,2,3", "1,b,3,2"]),
        ("abc,dcb->da", ["a,b,c", "2,c,b"]),
        ("i,i", ["a", "a"]),
        ("i,j->ji", ["a", "3"]),
        ("ij,j->i", ["a,b", "1"]),
        ("bij,bij->bij", ["2,3,1", "2,3,a"]),
        ("ij,jk,kl->li", ["a,b", "b,2", "2,3"]),
        ("ab,cd->", ["a,2", "3,b"]),
        ("bii->ib", ["a,3,3"]),
        ("ba", ["a,2"]),
        ("xabk,ykc->ycbax", ["2,a,3,b", "3,b,2"]),
    ],
)
def test_einsum(convert, equation, shapes):
    names = [f"x{index}" for index in range(len(shapes))]
    ports = ", ".join(f"float[{shape}] {name}" for shape, name in zip(shapes, names, strict=True))
    node = f'e = Einsum<equation="{equation}">({", ".join(names)}) s = Shape(e) y = Reshape(e, f)'
    model = model_of(f"({ports}) => (float[?] y) <int64[1] f = {{-1}}> {{{node}}}", 12)
    result, _ = converted(convert, model, 9)
    for free in (1, 5):
        assert_same(model, result, inputs_for(model, free), 1e-5)


def test_einsum_broadcasts_a_summed_size_that_turns_out_to_be_one(convert):
    text = f'(float[2,a,b] x, float[c,d,3] z) => ({Y2} y) {{y = Einsum<equation="ijk,jkl">(x, z)}}'
    model = model_of(text, 12)
    feeds = {"x": RANDOM.random((2, 1, 4), "f4"), "z": RANDOM.random((4, 1, 3), "f4")}
    assert_same(model, converted(convert, model, 11)[0], feeds, 1e-5)


def test_einsum_with_a_weight_is_one_product(convert):
    text = (
        f'(float[a,b,4] x, float[4,2] w) => ({Y3} y) {{y = Einsum<equation="btd,dk->btk">(x, w)}}'
    )
    assert operators(converted(convert, model_of(text, 12), 11)[0]) == ["MatMul"]


@pytest.mark.parametrize(
    ("signal", "onesided", "length", "window"),
    [
        ("a,40,1", 1, 8, "w"),
        ("a,40,1", 0, 7, '""'),
        ("a,40,2", 0, 8, '""'),
        ("1,1300", 1, 1100, "w"),
    ],
)
def test_stft(convert, signal, onesided, length, window):
    ports = f"(float[{signal}] x, float[{length}] w) => ({Y4} y)"
    body = f"<int64 h = {{3}}, int64 n = {{{length}}}>"
    model = model_of(f"{ports} {body} {{y = STFT<onesided={onesided}>(x, h, {window}, n)}}", 17)
    model = with_weights(model, w=np.hanning(length).astype("f4"))
    result, _ = converted(convert, model, 11)
    assert "Mul" not in operators(result)
    assert_same(model, result, inputs_for(model, 2), 2e-5 * length)


@pytest.mark.parametrize(("mode", "ratio"), list(product(["avg", "max"], [0, 1, 2])))
def test_half_pixel_roi_align_with_narrow_and_empty_boxes(convert, mode, ratio):
    settings = f'mode="{mode}", sampling_ratio={ratio}, output_height=2, output_width=3'
    ports = f"({F4} x, float[r,4] b, int64[r] i) => ({Y4} y)"
    model = model_of(ports + f"{{y = RoiAlign<{settings}, spatial_scale=0.5>(x, b, i)}}", 16)
    extents = np.float32(list(product([-1.5, 0, 0.3, 1.9, 2, 6, 13.1], repeat=2)))
    starts = RANDOM.uniform(-2, 9, extents.shape).astype("f4")
    feeds = {**inputs_for(model, 7), "b": np.hstack([starts, starts + extents])}
    feeds["i"] = np.arange(len(starts)) % 7
    result, _ = converted(convert, model, 11)
    assert_same(model, result, feeds, 1e-5)
    assert_same(model, result, {**feeds, "b": feeds["b"][:0], "i": feeds["i"][:0]})


@pytest.mark.parametrize(
    ("mode", "coordinates"),
    list(product(
        ['"linear"', '"cubic"', '"nearest"', '"nearest", nearest_mode="floor"',
         '"nearest", nearest_mode="ceil"', '"nearest", nearest_mode="round_prefer_ceil"'],
        ["half_pixel", "pytorch_half_pixel", "align_corners", "asymmetric"],
    )),
)  # fmt: skip
def test_resize_by_sizes(convert, mode, coordinates):
    node = f'Resize<mode={mode}, coordinate_transformation_mode="{coordinates}">(x, "", "", s)'
    sizes = "c = Shape<end=2>(x) s = Concat<axis=0>(c, t)"
    model = model_of(f"({F4} x, int64[2] t) => ({Y4} y) {{{sizes} y = {node}}}", 15)
    result, _ = converted(convert, model, 9)
    for size in ([12, 1], [3, 14], [6, 6]):
        assert_same(model, result, {**inputs_for(model, 6), "t": np.array(size)}, 1e-5)


@pytest.mark.parametrize(("size", "op"), [(6, "Resize"), (7, "Gather")])
def test_sizes_become_scales_only_if_these_give_the_sizes_back(convert, size, op):
    node = 'Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(x, e, e, s)'
    constants = f"<float[0] e = {{}}, int64[2] s = {{2, {size}}}>"
    model = model_of(f"(float[2,3] x) => ({Y2} y) {constants} {{y = {node}}}", 11)
    result, _ = converted(convert, model, 10)
    assert operators(result) == [op]
    assert_same(model, result, inputs_for(model))


@pytest.mark.parametrize("sizes", ["3,4", "a,b"])
@pytest.mark.parametrize("type", ["float", "int32"])
def test_scatter_adds_every_update_of_a_place_and_keeps_an_infinity_there(convert, sizes, type):
    ports = f"({type}[{sizes}] x, int32[3,5] i, {type}[3,5] u) => ({type}[?,?] y)"
    model = model_of(ports + '{y = ScatterElements<reduction="add", axis=-1>(x, i, u)}', 16)
    result, _ = converted(convert, model, 11)
    assert ("Loop" not in operators(result)) == (sizes == "3,4" and type == "float")
    feeds = {**inputs_for(model), "i": RANDOM.integers(-4, 4, (3, 5), "i4")}
    feeds["u"][0, 0] = np.inf if type == "float" else 2**30
    assert_same(model, result, feeds)


def test_scatter_without_updates_copies_its_input(convert):
    ports = "(float[a] x, int64[b] i, float[b] u) => (float[?] y)"
    model = model_of(ports + '{y = ScatterElements<reduction="add">(x, i, u)}', 16)
    feeds = {"x": np.float32([1, 2]), "i": np.zeros(0, "i8"), "u": np.zeros(0, "f4")}
    assert_same(model, converted(convert, model, 13)[0], feeds)


@pytest.mark.parametrize("axis", [0, -2, 2])
def test_quantisation_by_channel_keeps_its_weights_small(convert, axis):
    ports = f"(int8[2000,2,3] w, float[c] s, int8[c] z) => ({Y3} y)"
    model = model_of(ports + f"{{y = DequantizeLinear<axis={axis}>(w, s, z)}}", 13)
    model = with_weights(model, **inputs_for(model, (2000, 2, 3)[axis]))
    result, _ = converted(convert, model, 9)
    assert_same(model, result, {}, atol=0)
    assert result.ByteSize() < 1.5 * model.ByteSize()


@pytest.fixture
def worked_around(convert, monkeypatch):
    """The model in its own opset, for a target that has no kernel for the operator as it is."""
    from opledger.analysis.converter import Converter
    from opledger.analysis.findings import Finding

    def ask_target(self, route, view, settled):
        made_by = {rewrite.__name__ for _, rewrite in view.sink.work_arounds} - {"spelled_out"}
        return [] if made_by else [Finding("fails", "missing-kernel", "it has no kernel")]

    monkeypatch.setattr(Converter, "_ask_target", ask_target)

    def rewritten(model):
        result, _ = converted(convert, model, model.opset_import[0].version)
        assert model.graph.node[0] not in result.graph.node
        return result

    return rewritten


@pytest.mark.skipif(OLD_ENGINE, reason="this onnxruntime cannot run the original")
@pytest.mark.parametrize("zero_points", ["", ", p", ", p, q"])
def test_conv_integer_gets_unsigned_weights(worked_around, zero_points):
    ports = "(uint8[n,40,h,w] x, uint8 p, int8[3,40,3,3] k, int8 q) => (int32[?,?,?,?] y)"
    model = model_of(ports + f"{{y = ConvInteger<pads=[1,1,1,1]>(x, k{zero_points})}}", 13)
    model = with_weights(model, k=RANDOM.integers(-128, 128, (3, 40, 3, 3), "i1"))
    result = worked_around(model)
    assert not any(each.data_type == onnx.TensorProto.INT8 for each in result.graph.initializer)
    assert_same(model, result, inputs_for(model), atol=0)


@pytest.mark.parametrize(
    ("opset", "text"),
    [
        *((opset, f"({F4} x, float[n,3,w,2] g) => ({Y4} y) {{y = GridSample(x, g)}}")
          for opset in (16, 20, 22)),
        *((opset, f"(int8[a,2] x, float s, int8 z) => ({Y2} y) {{y = DequantizeLinear(x, s, z)}}")
          for opset in (10, 13, 19, 23)),
        (11, f"(int32[a,2] x, float[1] s) => ({Y2} y) {{y = DequantizeLinear(x, s)}}"),
        (11, "(float[a] x, float s) => (uint8[?] y) {y = QuantizeLinear(x, s)}"),
        (10, "(int8[a,3] x, int8[3,b] w) => (int32[?,?] y) {y = MatMulInteger(x, w)}"),
        (19, '(float[2,3] x) => (float[?,?] y) <int64[1] s = {6}> '
             '{y = Resize<axes=[1], mode="linear">(x, "", "", s)}'),
        (19, IMAGE + '<float[4] s = {1, 1, 0.6, 2.5}> {y = Resize<mode="linear">(x, "", s)}'),
        (18, f"(float[4,2] x, float[3,2] u) => ({Y2} y) <int64[3,1] i = {{1, -1, 1}}>"
             '{y = ScatterND<reduction="add">(x, i, u)}'),
    ],
)  # fmt: skip
def test_a_work_around_serves_every_version_of_its_operator(worked_around, opset, text):
    model = model_of(text, opset)
    assert_same(model, worked_around(model), inputs_for(model), 1e-5)


@pytest.mark.parametrize(
    ("items", "most"), [("n, c", 0), ("c, n", 1), ("m, n, d", 4)], ids=["in place", "moved", "two"]
)
def test_a_dynamic_reshape_costs_few_nodes(convert, items, most):
    sizes = "n = Shape<end=1>(x) m = Shape(v)"
    constants = "<int64[2] c = {2, 4}, int64[1] d = {4}>"
    body = f"{{{sizes} s = Concat<axis=0>({items}) y = Reshape<allowzero=1>(x, s)}}"
    model = model_of(f"(float[a,8] x, float[b] v) => ({Y3} y) {constants} {body}", 15)
    result, _ = converted(convert, model, 9)
    assert len(operators(result)) <= len(operators(model)) + 1 + most
    for rows in (0, 3):
        assert_same(model, result, {"x": RANDOM.random((rows, 8), "f4"), "v": np.ones(2, "f4")})


def test_added_nodes_have_names_folded_constants_and_explicit_attributes(convert):
    text = f"({F4} x, float[w] s) => ({Y4} y) {{t = LayerNormalization(x, s) y = Gelu(t)}}"
    result, _ = converted(convert, model_of(text, 20), 16)
    nodes = result.graph.node
    assert len({node.name for node in nodes} - {""}) == len(nodes)
    constants = {node.output[0] for node in nodes if node.op_type == "Constant"}
    assert not [node for node in nodes if node.input and constants.issuperset(node.input)]
    for mean in (node for node in nodes if node.op_type == "ReduceMean"):
        given = {each.name: onnx.helper.get_attribute_value(each) for each in mean.attribute}
        assert given == {"axes": [3], "keepdims": 1}
