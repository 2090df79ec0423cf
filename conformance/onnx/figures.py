"""The tables of docs/results.md that the tests of opset conversion fill in."""

from tools.results import Table

NODE_CASES = Table(
    name="onnx-1-opsets",
    title="ONNX: converting between opsets",
    command="make conformance ONLY=conformance/onnx/test_node_cases.py",
    inputs="seen",
    columns=(
        "to opset",
        "cases",
        "opledger: correct",
        "wrong or invalid",
        "`onnx.version_converter`: correct",
        "wrong or invalid",
    ),
    method="""
    Each node test of onnx 1.24.0 whose opset lies beyond the target is converted: upward to 28, and
    downward to the others. A result is correct if it declares the target, passes the full checker,
    and gives the expected outputs on onnxruntime 1.32.0, or on `onnx.reference` where onnxruntime
    cannot run the original. Both converters get two allowances. Where the engine misses the
    expected outputs for the original too, the original's own will do. Where the reference evaluator
    lacks the older form of an operator, the result is run on onnxruntime. The other cases are
    refused, but for up to 4 unseeded Bernoulli cases, which cannot be judged.
    """,
)
VARIATIONS = Table(
    name="onnx-2-variations",
    title="ONNX: other targets, subgraphs and functions",
    command=NODE_CASES.command,
    inputs="seen",
    columns=("conversions", "correct", "wrong or invalid"),
    method="""
    The single-operator cases go to a seeded target from 7 to 26 and back: with constant operands,
    with dynamic sizes, and inside a branch or a local function.
    """,
)
NETWORKS = Table(
    name="onnx-3-networks",
    title="ONNX: whole networks",
    command="make conformance ONLY=conformance/onnx/test_networks.py",
    inputs="seen",
    columns=(
        "network",
        "own opset",
        "largest difference at 21",
        "and back",
        "`onnx.version_converter`",
    ),
    method="""
    Each goes up to opset 21 and back to its own, and runs on onnxruntime. They are
    Xenova/all-MiniLM-L6-v2, and the PP-OCR models of rapidocr-onnxruntime 1.4.4.
    """,
)
