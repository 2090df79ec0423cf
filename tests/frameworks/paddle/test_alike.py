"""Sharing work between alike nodes changes no finding and no byte of a result."""

import random
from pathlib import Path
from unittest import mock

import pytest

import opledger
from opledger.analysis.converter import Converter
from opledger.frameworks.paddle import alike
from opledger.ledger.progress import show_progress
from tests.frameworks.paddle.builders import chain, desc_message, desc_op, save, unary


def random_model(seed):
    """Repeated motifs, whose verdicts depend on their neighbours and on what is fetched."""
    chance, ops, names = random.Random(seed), [], ["x"]

    def fresh():
        names.append(f"v{len(names)}")
        return names[-1]

    for _ in range(25):
        x, y = chance.choice(names[-3:]), chance.choice(names[-2:])
        match chance.choice(["round", "hard_shrink", "equal", "scalar", "scalar"]):
            case "equal":
                value = ("float32", chance.choice([0.0, -0.0, 1.0]))
                sized = {"shape": ("int64[]", [1]), "dtype": ("int32", 5), "value": value}
                ops.append(desc_op("fill_constant", {}, {"Out": (one := fresh())}, **sized))
                other = chance.choice([one, one, x, y])
                ops.append(desc_op("equal", {"X": x, "Y": other}, {"Out": fresh()}))
            case "scalar":
                ops.append(unary(chance.choice(["relu", "sign"]), x, fresh()))
            case op:
                ops.append(unary(op, x, fresh()))
    message = desc_message(ops, fetch=" ".join(chance.sample(names[1:], 3)))
    for variable in message.blocks[0].variables:
        variable.type.dense.tensor.shape[:] = chance.choice([[1], [1], [1], [2, -1]])
    return save(message, f"{seed}/inference.pdmodel")


def outcome(model, target):
    report = opledger.check(model, target).as_json()
    try:
        done = opledger.migrate(model, target, "out", force=True, allow_unknown=True)
    except opledger.MigrationRefused as refusal:
        return report, refusal.blockers
    return report, done.rewrites, done.unknowns, Path("out/inference.pdmodel").read_bytes()


@pytest.mark.parametrize("seed", range(6))
def test_the_answers_are_those_of_converting_each_node(seed, monkeypatch):
    model = random_model(seed)
    shared = outcome(model, "paddle@3.3.1")
    monkeypatch.setattr(alike, "_MOST_WAYS", 0)
    assert outcome(model, "paddle@3.3.1") == shared
    assert len(shared) == 4, "it should migrate, or the rewrites are not compared"


@pytest.mark.parametrize(("format", "suffix"), [("pir", "json"), ("program", "pdmodel")])
def test_a_longer_chain_takes_no_more_decisions(format, suffix, monkeypatch):
    calls = []
    for name in ("assess", "convert"):
        real = getattr(Converter, name)
        counted = lambda *given, real=real, **named: calls.append(1) or real(*given, **named)  # noqa: E731
        monkeypatch.setattr(Converter, name, counted)

    def decisions(length):
        calls.clear()
        model = save(chain(format, length), f"{length}/inference.{suffix}")
        assert opledger.migrate(model, "paddle@3.0.0", f"out{length}").rewrites[0].nodes == length
        return len(calls)

    assert decisions(60) == decisions(20)


def test_a_long_migration_shows_progress(catalog, monkeypatch):
    monkeypatch.setattr("opledger.frameworks.paddle.nodes._MOST_NODES_DONE_QUICKLY", 100)
    shown = mock.MagicMock()
    shown.return_value.__enter__.return_value = advance = mock.Mock()
    token = show_progress.set(shown)
    try:
        opledger.migrate(save(chain("program", 2)), "paddle@3.0.0", "short", ledger=catalog)
        assert not shown.called
        opledger.migrate(save(chain("program", 101)), "paddle@3.0.0", "long", ledger=catalog)
    finally:
        show_progress.reset(token)
    bars = [call.args for call in shown.call_args_list]
    assert bars[:2] == [("Trying paddle 3.0.0", 103), ("Rewriting for paddle 3.0.0", 103)]
    assert advance.call_count == sum(total for _, total in bars)
