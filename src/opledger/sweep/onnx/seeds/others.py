"""Seeds for control flow, sequences, random numbers and classical machine learning."""

from collections.abc import Iterator
from itertools import product
from typing import Any

from onnx import GraphProto, parser

from opledger.sweep.onnx.calls import Call, between, constant, data, given, integers, op


def seeds() -> Iterator[Call]:
    yield from _control_flow()
    yield from _sequences()
    for shape in ((2, 3, 5), (3, 5)):
        yield op("RandomNormalLike", data(*shape))
        yield op("RandomUniformLike", data(*shape))
    yield op("RandomNormalLike", data(2, 3), dtype=1)
    yield op("RandomUniformLike", data(2, 3), dtype=1)
    yield op("RandomNormal", shape=[2, 3])
    yield op("RandomUniform", shape=[2, 3])
    yield op("Multinomial", between(0, 1, 2, 3))
    yield from _classical()


def _control_flow() -> Iterator[Call]:
    """The bodies read the model's inputs by the names that they are built with."""
    branches: dict[str, Any] = {
        f"{side}_branch": parser.parse_graph(
            f"{side} () => (float[2] {side}_y) {{"
            f"{side}_k = Constant<value = float[2] {{1, 2}}>()\n"
            f"{side}_f = Cast<to = 1>(x0)\n {side}_y = {name}({side}_k, {side}_f) }}"
        )
        for side, name in (("then", "Add"), ("else", "Sub"))
    }
    for truth in (True, False, [True]):
        yield op("If", given(truth), **branches)
    for count in (2, 3):
        several = {
            name: GraphProto.FromString(graph.SerializeToString())
            for name, graph in branches.items()
        }
        for graph, index in product(several.values(), range(1, count)):
            graph.node.add(
                op_type="Neg", input=[graph.output[-1].name], output=[f"{graph.name}{index}"]
            )
            graph.output.add(name=f"{graph.name}{index}", type=graph.output[0].type)
        yield op("If", given(True), outputs=count, **several)
    body = parser.parse_graph(
        "body (int64 i, bool go, float[2,3] s) => (bool on, float[2,3] t, float[2,3] each) {"
        "on = Identity(go)\n t = Add(s, s)\n each = Neg(s) }"
    )
    for turns, condition in (
        (given(3), constant(True)),
        (constant(3), constant(True)),
        (given(3), None),
    ):
        yield op("Loop", turns, condition, data(2, 3), body=body, outputs=2)
    body = parser.parse_graph(
        "body (float[3] s, float[3] row) => (float[3] t, float[3] each) {"
        "t = Add(s, row)\n each = Neg(t) }"
    )
    yield op("Scan", data(3), data(4, 3), body=body, num_scan_inputs=1, outputs=2)


def _sequences() -> Iterator[Call]:
    for dtype in ("float32", "int64"):
        items = [integers(-9, 9, 2, 3, dtype=dtype, salt=index) for index in range(3)]
        sequence = op("SequenceConstruct", *items[:2])
        yield sequence
        yield op("SequenceConstruct", *items)
        yield op("SequenceLength", sequence)
        yield op("SequenceAt", sequence, constant(1))
        yield op("SequenceAt", sequence, given(-2))
        yield op("SequenceErase", sequence)
        yield op("SequenceInsert", sequence, items[2])
        yield op("SequenceInsert", sequence, items[2], constant(0))
        for axis, stack in ((0, 0), (1, 1), (-1, 0)):
            yield op("ConcatFromSequence", sequence, axis=axis, new_axis=stack)
        yield op("SplitToSequence", items[0], constant(1), axis=-1)
        yield op("OptionalHasElement", op("Optional", items[0]))
        yield op("OptionalGetElement", op("Optional", items[0]))
        yield op("Optional", items[0])


def _classical() -> Iterator[Call]:
    x, three = data(4, 3), [0.5, -1.0, 2.0]
    yield op("ai.onnx.ml.Scaler", x, offset=three, scale=three)
    yield op("ai.onnx.ml.Imputer", x, imputed_value_floats=three, replaced_value_float=0.5)
    for norm in ("L1", "L2", "MAX"):
        yield op("ai.onnx.ml.Normalizer", between(0.1, 1, 4, 3), norm=norm)
    yield op("ai.onnx.ml.LinearRegressor", x, coefficients=three, intercepts=[0.5])
    yield op("ai.onnx.ml.OneHotEncoder", integers(0, 3, 4, 1), cats_int64s=[0, 1, 2])
    yield op("ai.onnx.ml.ZipMap", x, classlabels_int64s=[0, 1, 2])
    yield op("ai.onnx.ml.ArrayFeatureExtractor", x, constant([2, 0]))
    tree: dict[str, Any] = {
        "nodes_treeids": [0, 0, 0], "nodes_nodeids": [0, 1, 2], "nodes_featureids": [1, 0, 0],
        "nodes_modes": ["BRANCH_LEQ", "LEAF", "LEAF"], "nodes_values": [0.1, 0.0, 0.0],
        "nodes_truenodeids": [1, 0, 0], "nodes_falsenodeids": [2, 0, 0],
        "nodes_hitrates": [1.0] * 3, "nodes_missing_value_tracks_true": [0] * 3,
    }  # fmt: skip
    leaves = {"treeids": [0, 0], "nodeids": [1, 2], "ids": [0, 0], "weights": [0.25, 0.75]}
    regressor = op("ai.onnx.ml.TreeEnsembleRegressor", x, n_targets=1, **tree)
    regressor = regressor.but(**{f"target_{name}": value for name, value in leaves.items()})
    yield regressor
    yield regressor.but(base_values=[0.5])
    classes = {f"class_{name}": value for name, value in (leaves | {"ids": [0, 2]}).items()}
    for transform in ("NONE", "SOFTMAX", "LOGISTIC"):
        labelled: dict[str, Any] = {"post_transform": transform, "outputs": 2}
        yield op(
            "ai.onnx.ml.TreeEnsembleClassifier", x, classlabels_int64s=[0, 1, 2], **tree, **labelled
        ).but(**classes)
        linear = op("ai.onnx.ml.LinearClassifier", x, classlabels_ints=[0, 1, 2], **labelled)
        yield linear.but(coefficients=data(9).value.tolist(), intercepts=three, multi_class=1)
