"""A transformer encoder of any depth and width, in the nodes that torch exports for opset 20."""

from pathlib import Path

import numpy as np
import onnx
from onnx import numpy_helper, parser

_HEADS = 4
_LAYER = """
    shape@ = Shape(x@)
    zero@ = Constant<value = int64 {0}>()
    one@ = Constant<value = int64 {1}>()
    batch@ = Gather<axis = 0>(shape@, zero@)
    length@ = Gather<axis = 0>(shape@, one@)
    front@ = Constant<value = int64[1] {0}>()
    rows@ = Unsqueeze(batch@, front@)
    columns@ = Unsqueeze(length@, front@)
    by_head@ = Concat<axis = 0>(rows@, columns@, heads)
    whole@ = Concat<axis = 0>(rows@, columns@, width)
    n@ = LayerNormalization<axis = -1, epsilon = 1e-5>(x@, gain@, shift@)
    q0@ = MatMul(n@, wq@)
    q1@ = Add(bq@, q0@)
    q2@ = Reshape<allowzero = 0>(q1@, by_head@)
    q@ = Transpose<perm = [0, 2, 1, 3]>(q2@)
    k0@ = MatMul(n@, wk@)
    k1@ = Add(bk@, k0@)
    k2@ = Reshape<allowzero = 0>(k1@, by_head@)
    k@ = Transpose<perm = [0, 2, 3, 1]>(k2@)
    v0@ = MatMul(n@, wv@)
    v1@ = Add(bv@, v0@)
    v2@ = Reshape<allowzero = 0>(v1@, by_head@)
    v@ = Transpose<perm = [0, 2, 1, 3]>(v2@)
    scores@ = MatMul(q@, k@)
    scale@ = Constant<value = float {0.25}>()
    scaled@ = Mul(scores@, scale@)
    shares@ = Softmax<axis = -1>(scaled@)
    mixed@ = MatMul(shares@, v@)
    back@ = Transpose<perm = [0, 2, 1, 3]>(mixed@)
    joined@ = Reshape<allowzero = 0>(back@, whole@)
    o0@ = MatMul(joined@, wo@)
    o@ = Add(bo@, o0@)
    r@ = Add(x@, o@)
    m@ = LayerNormalization<axis = -1, epsilon = 1e-5>(r@, gain2@, shift2@)
    u0@ = MatMul(m@, wu@)
    u@ = Add(bu@, u0@)
    g@ = Gelu<approximate = "none">(u@)
    d0@ = MatMul(g@, wd@)
    d@ = Add(bd@, d0@)
    NEXT = Add(r@, d@)
"""
NODES_A_LAYER = len(_LAYER.strip().splitlines())


def save_encoder(path: Path, layers: int, width: int, *, external: bool = False) -> Path:
    """A layer has 12 * width ** 2 weights. External ones are written a tensor at a time."""
    body = "".join(
        _LAYER.replace("NEXT", f"x_{n + 1}").replace("@", f"_{n}") for n in range(layers)
    )
    model = parser.parse_model(f"""
        <ir_version: 9, opset_import: ["": 20]>
        encoder (float[b, n, {width}] x_0) => (float[b, n, {width}] x_{layers})
        <int64[2] heads = {{{_HEADS}, {width // _HEADS}}}, int64[1] width = {{{width}}}>
        {{{body}}}""")
    for node in model.graph.node:
        node.name = f"/{node.op_type}/{node.output[0]}"
    shapes = {
        **dict.fromkeys(("wq", "wk", "wv", "wo"), (width, width)),
        **dict.fromkeys(("bq", "bk", "bv", "bo", "bd"), (width,)),
        **dict.fromkeys(("gain", "shift", "gain2", "shift2"), (width,)),
        "wu": (width, 4 * width), "bu": (4 * width,), "wd": (4 * width, width),
    }  # fmt: skip
    random = np.random.default_rng(0)
    for layer in range(layers):
        for name, shape in shapes.items():
            values = (random.random(shape, np.float32) - 0.5) / np.float32(width**0.5)
            tensor = numpy_helper.from_array(values, f"{name}_{layer}")
            if external and len(shape) > 1:
                _move_out(tensor, path.with_suffix(".data"))
            model.graph.initializer.append(tensor)
    onnx.save(model, path)
    return path


def _move_out(tensor: onnx.TensorProto, path: Path) -> None:
    with path.open("ab") as file:
        extent = file.tell(), file.write(tensor.raw_data)
    onnx.external_data_helper.set_external_data(tensor, path.name, *extent)
    tensor.ClearField("raw_data")
