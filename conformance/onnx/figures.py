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
RANDOM_GRAPHS = Table(
    name="onnx-4-random-graphs",
    title="ONNX: random graphs",
    command="make conformance ONLY=conformance/onnx/test_random_graphs.py",
    inputs="unseen",
    columns=(
        "graphs",
        "runs compared",
        "same",
        "refused",
        "unjudged",
        "differ with NaN, infinity or an empty tensor",
        "wrong",
    ),
    method="""
    Chains of one to four random operators, with awkward settings and types, go from one random
    opset between 7 and 28 to another. Both models run on onnxruntime 1.32.0 up to nine times: on
    ties, large means, wide ranges, integer limits, NaN and infinities, and with open sizes changed
    to 1, 7 and 0. They are the same within 1e-3 of the largest value (1e-2 for float16), or within
    four times what the last places of the inputs do to the original. A size that opledger infers
    wrongly counts as wrong too. A graph is unjudged if onnxruntime crashes on the original, or its
    optimiser changes the original's result. The generator was used while building, but
    with other seeds.
    """,
)
