"""Small saved models, written without Paddle and without opledger's own writers."""

import json
from pathlib import Path

from opledger.frameworks.paddle.formats.schema import SCHEMA

EXAMPLE = Path(__file__).parents[3] / "examples" / "rec"
SHAPE = (1, 3, 30, 30)


def tagged(tag, value):
    if isinstance(value, list):
        return {"#": "0.a_array", "D": [tagged(tag, item) for item in value]}
    if tag in ("intarray", "dtype", "place"):
        return {"#": f"1.a_{tag}", "D": list(value) if isinstance(value, tuple) else value}
    return {"#": f"0.a_{tag}", "D": value}


def tensor_type(dtype="f32", shape=SHAPE):
    return {"#": "0.t_dtensor", "D": [{"#": f"0.t_{dtype}"}, list(shape), "NCHW", [], 0]}


def pir_op(op, inputs, outputs, dtype="f32", shape=SHAPE, blocks=(), args=(), more=None, **attrs):
    """An attribute is (tag, value); `blocks` holds a list of operators for each region."""
    saved = {
        "#": op if "." in op else f"1.{op}",
        "A": [{"AT": tagged(*attr), "N": name} for name, attr in (more or attrs).items()],
        "I": [{"%": value} for value in inputs],
        "O": [{"%": value, "TT": tensor_type(dtype, shape)} for value in outputs],
        "OA": [],
    }
    if blocks:
        arguments = [{"#": value, "TT": tensor_type()} for value in args]
        saved["regions"] = [{"blocks": [{"args": arguments, "ops": ops}]} for ops in blocks]
    return saved


def pir_document(ops, fetch, version=4, dtype="f32", shape=SHAPE):
    """Value 1 is the input x, and the values in `fetch` are the outputs out0, out1..."""
    feed = {"name": ("str", "x"), "shape": ("intarray", tuple(shape))}
    feed |= {"dtype": ("dtype", "float32"), "place": ("place", (0, 0, ""))}
    fetches = [
        pir_op("fetch", [value], [10**7 + col], name=("str", f"out{col}"), col=("i32", col))
        for col, value in enumerate(fetch)
    ]
    ops = [pir_op("data", [], [1], dtype, shape, more=feed), *ops, *fetches]
    block = {"#": "block_0", "args": [], "ops": ops}
    return {
        "base_code": {"magic": "pir", "trainable": True, "version": version},
        "program": {"regions": [{"#": "region_0", "blocks": [block]}]},
    }


def save(content, name="m/inference.json"):
    """Write a document or a message, with a weights file beside it, and return its folder."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    is_json = isinstance(content, dict)
    path.write_bytes(json.dumps(content).encode() if is_json else content.SerializeToString())
    path.with_suffix(".pdiparams").write_bytes(bytes(16) + b"\x04\0\0\0\x08\x05\x10\x01\0\0\x80?")
    return path.parent


def pir(*ops, fetch=(2,), name="m/inference.json", **options):
    return save(pir_document(ops, fetch, **options), name)


def leaky(value=0.1, tag="f64", source=1, result=2, **options):
    return pir_op("leaky_relu", [source], [result], negative_slope=(tag, value), **options)


_FIELDS = {
    "int32": (0, "int32_value"), "float32": (1, "float32_value"), "string": (2, "string_value"),
    "int32[]": (3, "int32_list"), "float32[]": (4, "float32_list"), "bool": (6, "bool_value"),
    "block": (8, "block_value"), "int64": (9, "int64_value"), "int64[]": (11, "int64_list"),
    "float64[]": (12, "float64_list"), "var": (13, "var_value"), "scalar[]": (17, "scalar_list"),
}  # fmt: skip


def desc_op(type, inputs=None, outputs=None, **attrs):
    """Ports map a name to variables, separated by spaces; an attribute is (type, value)."""
    op = SCHEMA.new("Op", type=type)
    for saved, ports in ((op.inputs, inputs), (op.outputs, outputs)):
        for name, variables in (ports or {}).items():
            saved.add(name=name, variables=variables.split())
    for name, (kind, value) in attrs.items():
        code, field = _FIELDS[kind]
        if kind == "scalar[]":
            value = [
                {"kind": 3, "real": v} if isinstance(v, float) else {"kind": 2, "integer": v}
                for v in value
            ]
        op.attributes.add(name=name, type=code, **{field: value})
    return op


def unary(type, source="x", result="y", **attrs):
    return desc_op(type, {"X": source}, {"Out": result}, **attrs)


def desc_message(ops, fetch="y", release=2_006_002, stamps=None, blocks=(), dtype=5):
    """The input is x. Every variable is declared in the outermost block."""
    program = SCHEMA.new("Program")
    feed = unary("feed", "feed", "x", col=("int32", 0))
    fetches = [unary("fetch", name, "fetch", col=("int32", 0)) for name in fetch.split()]
    for index, listed in enumerate([[feed, *ops, *fetches], *blocks]):
        program.blocks.add(index=index, parent=0 if index else -1, ops=listed)
    ports = (p for block in program.blocks for op in block.ops for p in (*op.inputs, *op.outputs))
    for name in sorted({name for port in ports for name in port.variables} - {"feed", "fetch"}):
        dense = {"tensor": {"dtype": dtype, "shape": SHAPE}}
        program.blocks[0].variables.add(name=name, type={"kind": 7, "dense": dense})
    program.release.number = release
    for op, number in (stamps or {}).items():
        program.stamps.items.add(op=op, version={"number": number})
    return program


def desc(*ops, name="m/inference.pdmodel", **options):
    return save(desc_message(ops, **options), name)


def chain(format, length):
    """A model of `length` operators in a row, all of which need attention on Paddle 3.0.0."""
    if format == "pir":
        ops = (leaky(source=index + 1, result=index + 2) for index in range(length))
        return pir_document(ops, [length + 1])
    names = ["x", *(f"v{index}" for index in range(length))]
    ops = [unary("round", names[index], names[index + 1]) for index in range(length)]
    return desc_message(ops, fetch=names[-1], release=3_003_001)
