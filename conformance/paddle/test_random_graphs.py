"""Small graphs of usual operators, wired at random: what oneDNN's fusions make of them."""

import os
import random
import re

import numpy as np
import pytest

from conformance.paddle import tally
from opledger.sweep.paddle import selection, survey
from opledger.sweep.paddle.cases import PaddleCase, expand, from_plain
from opledger.sweep.paddle.lab import Engine
from opledger.sweep.paddle.models import Saver
from tools import results
from tools.catalog.paddle_sweep import open_lab

FRESH_SEED = int(os.environ.get("OPLEDGER_SEED", "6"))
"""Once a seed has led to a rule, it is fresh no longer."""
COUNT = 1500
SAVERS = ("2.6.2", "3.0.0-pir")
TABLE = results.Table(
    name="paddle-3-random-graphs",
    title="Paddle: random graphs with default settings",
    command="make conformance ONLY=conformance/paddle/test_random_graphs.py",
    inputs="unseen",
    columns=tally.COLUMNS,
    method=f"""
    {COUNT:,} graphs of three to five steps, such as convolutions, linear layers, activations and
    reshapings, which may share results. Paddle 2.6.2 and 3.0.0 save them. A chain magnifies
    rounding, so a pair is broken only if it fails, or errs by 1e-3 of an output's largest value.
    Every pair that is not `ok` is migrated, and the result is run.
    """,
)
# Each step keeps the shape [2, 4, 6, 6]. A and B stand for earlier results.
UNARY = [
    step
    for line in (
        "F.conv2d(A, {w(4, 4, 1, 1)|w(4, 4, 1, 1), w(4)|w(4, 4, 3, 3), w(4), 1, 1})",
        "{F.conv2d(A, w(4, 1, 3, 3), None, 1, 1, 1, 4)|F.conv2d_transpose(A, w(4, 4, 1, 1))}",
        "ev(nn.{BatchNorm2D(4)|LayerNorm(6)|GroupNorm(2, 4)})(A)",
        "{F.linear(A, w(6, 6), w(6))|A @ w(6, 6)}",
        "F.linear(A.reshape([2, 24, 6]), w(6, 6), w(6)).reshape([2, 4, 6, 6])",
        "F.linear(A.transpose([0, 2, 3, 1]), w(4, 4), w(4)).transpose([0, 3, 1, 2])",
        "F.{relu|relu6|leaky_relu|sigmoid|hardsigmoid|hardswish|gelu|swish|silu|mish|softplus}(A)",
        "{P.tanh(A)|P.abs(A)|P.clip(A, -0.5, 0.7)|P.sin(A)|A.square()|F.prelu(A, w(4))}",
        "{A * 0.5|A * 1.0|2 + A * 3|A + w(6)|A * w(4, 1, 1)|A + w(1, 4, 1, 1)|A * w(1)|w(6) - A}",
        "A{.transpose([0, 1, 3, 2])|.reshape([2, 6, 4, 6]).transpose([0, 2, 1, 3])}",
        "A{.transpose([0, 2, 1, 3])|.flatten(2)}.reshape([2, 4, 6, 6])",
        "A.reshape([2, 4, 36]).transpose([0, 2, 1]).reshape([2, 4, 6, 6])",
        "{A.unsqueeze(1).squeeze(1)|A.cast('float32')|P.assign(A)|P.flip(A, 1)}",
        "F.{softmax(A)|softmax(A, 1)|max_pool2d(A, 3, 1, 1)|avg_pool2d(A, 3, 1, 1)}",
        "F.dropout(A, 0.2, None, False{|, 'downscale_in_infer'})",
        "{P.concat(P.split(A, 2, 1)[::-1], 1)|P.stack(P.unbind(A, 1), 1)}",
        "F.{interpolate(A, None, 2)[:, :, 1:7, :6]|pad(A, [1, 1, 1, 1])[:, :, 2:, :6]}",
    )
    for step in expand(line)
]
BINARY = [
    "A + B", "A * B", "A - B", "A @ B", "P.matmul(A, B, False, True)", "A / (B.abs() + 1)",
    "A * F.sigmoid(B)", "P.maximum(A, B)", "P.where(x > 0, A, B)", "P.add_n([A, B])",
    "A * B.mean([2, 3], True)", "A + B.sum(-1, True)", "P.concat([A, B], 1)[:, 2:6]",
    "P.stack([A, B]).mean(0)",
]  # fmt: skip


def graph(generator):
    """As an expression, in which each step names its result."""
    names, steps = ["x"], []
    for index in range(generator.choice([3, 4, 5])):
        step = generator.choice(BINARY if generator.random() < 0.27 else UNARY)
        operands = [names[-1], generator.choice(names)]
        if step in BINARY:
            generator.shuffle(operands)
        steps.append(with_operands(step, *operands))
        names.append(f"r{index}")
    text = names[-1]
    if generator.random() < 0.25:
        text = f"({text}, {generator.choice(names[1:-1])})"
    for name, step in zip(names[:0:-1], steps[::-1], strict=True):
        text = f"(lambda {name}: {text})({step})"
    return text


def with_operands(step, first, second):
    return re.sub(r"\b[AB]\b", lambda found: first if found[0] == "A" else second, step)


def is_rounding(lab, pair):
    (got,), expected = lab.run_alone(pair.engine, [pair.model]), lab.expected(pair.model)
    finite = [(got.get(feed), expected[feed]) for feed in expected if feed != "non-finite"]
    if not all(isinstance(outputs, tuple) for outputs, _ in finite):
        return False
    arrays = [map(from_plain, both) for each in finite for both in zip(*each, strict=True)]
    return all(
        a.shape == b.shape and np.abs(a - b).max() <= 1e-3 * max(np.abs(b).max(), 0.1)
        for a, b in arrays
    )


@pytest.fixture(scope="module")
def lab():
    with open_lab() as opened:
        yield opened


@pytest.mark.parametrize("release", ["3.0.0", "3.3.1"])
def test_ok_is_true_and_common_and_migrations_are_right(release, lab, catalog):
    texts = (graph(random.Random(f"{FRESH_SEED} {index}")) for index in range(COUNT))
    cases = [PaddleCase.written(text) for text in texts]
    models = [m for name in SAVERS for m in selection.saved(lab, Saver.named(name), cases)]
    engine = Engine(release, onednn=True)
    pairs = survey.measure(lab, engine, lab.stable(models))
    survey.judge(lab, pairs, catalog)
    for pair in survey.with_migrations(pairs):
        if pair.is_broken and is_rounding(lab, pair):
            pair.difference = None
    tally.record_and_assert(TABLE, engine.ref, pairs, FRESH_SEED)
