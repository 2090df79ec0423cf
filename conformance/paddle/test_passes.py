"""The rules of paddle-passes.yaml: models that fail even on the release that saved them."""

import pytest
from ruamel.yaml import YAML

from conformance.paddle import pir_networks
from opledger import MigrationRefused, check, migrate
from opledger.sweep.paddle.cases import PaddleCase
from opledger.sweep.paddle.lab import Engine
from opledger.sweep.paddle.models import Saver
from tools.catalog import build
from tools.catalog.paddle_sweep import open_lab

QUANTISED = "op('fake_quantize_moving_average_abs_max', 'Out OutScale', InScale=w(1), is_test=True"
DROPOUT = "op('dropout', 'Out Mask:uint8', X=r, is_test=True, dropout_prob=0.2"
# By rule: whether the format is PIR, a model that fails, and a like one that works.
CASES = {
    "scale-of-a-shared-product": (
        False, "(lambda r: r * 2 + r)(x @ y)", "(lambda r: P.scale(r, 2.0, 1.0) + r)(x @ y)",
    ),
    "dropout-of-a-shared-product": (
        False,
        f"(lambda r: {DROPOUT}) + r)(x @ y)",
        f"(lambda r: {DROPOUT}, dropout_implementation='upscale_in_train') + r)(x @ y)",
    ),
    "linear-layer-of-weights": (
        False, "m + F.linear(w(4, 6), w(6, 6), w(6))", "m + F.linear(w(4, 6) * 2, w(6, 6), w(6))",
    ),
    "fetch-of-a-weight": (False, "v * 2, w(3)", "v * 2, w(3) * 2"),
    "one-result-fetched-twice": (True, "ev(nn.LSTMCell(6, 3))(m)", "ev(nn.LSTMCell(6, 3))(m)[1]"),
    "quantised-weights": (True, f"m + {QUANTISED}, X=w(4, 6))", f"m + {QUANTISED}, X=m)"),
    "constants-cannot-be-folded": (
        True, "m + ev(nn.BatchNorm1D(6))(w(4, 6))", "m + ev(nn.BatchNorm1D(6))(m)",
    ),
    "branch-on-a-constant": (
        True,
        "S.cond(w(1) > 0, lambda: m * 2, lambda: m)",
        "S.cond(one > 0, lambda: m * 2, lambda: m)",
    ),
    "loop-counter-is-folded": (True, "ev(nn.RNN(nn.GRUCell(7, 3)))(seq)", "ev(nn.GRU(7, 3))(seq)"),
}  # fmt: skip


@pytest.fixture(scope="module")
def lab():
    with open_lab() as opened:
        yield opened


def test_each_rule_has_a_case():
    rules = YAML(typ="safe").load(build.RULES / "paddle-passes.yaml")["rules"]
    assert {rule["name"] for rule in rules} == set(CASES)


@pytest.mark.parametrize("release", ["3.0.0", "3.3.1"])
@pytest.mark.parametrize("rule", CASES)
def test_a_rule_tells_the_model_that_fails_from_a_like_one(rule, release, lab, tmp_path):
    is_pir, *expressions = CASES[rule]
    models = lab.save(Saver(release, is_pir), [PaddleCase.written(each) for each in expressions])
    runs = lab.run_alone(Engine(release), models)
    assert [isinstance(outputs["given"], str) for outputs in runs] == [True, False]
    failing, working = (check(m.write(tmp_path / m.key), f"paddle@{release}") for m in models)
    assert rule in {finding.rule for finding in failing.findings if finding.severity == "fails"}
    assert working.verdict == "ok"


@pytest.mark.parametrize("name", ["quantised_after_training", "quantised_in_training"])
def test_a_quantised_export_runs_once_it_is_converted_as_advised(name, tmp_path):
    (folder,) = [each for each in pir_networks.other_networks("3.3.1") if each.name == name]
    assert check(folder, "paddle@3.3.1").command.endswith("--to-format pdmodel")
    output = migrate(folder, "paddle@3.3.1", tmp_path / "converted", to_format="pdmodel").output
    pir_networks.predict("3.3.1", [output])
    assert not pir_networks.difference(output)


def test_a_dequantisation_that_pir_gets_wrong_converts_only_with_loss(lab, tmp_path):
    arguments = "X=m, Scale=flag * 3, ZeroPoint=w(1), quant_axis=-1, is_test=True"
    case = PaddleCase.written(
        f"op('dequantize_linear', 'Y OutState OutAccum OutScale', {arguments})"
    )
    (model,) = lab.stable(lab.save(Saver("3.3.1", pir=True), [case]))
    folder = model.write(tmp_path / "saved")
    with pytest.raises(MigrationRefused, match="quantises here"):
        migrate(folder, "paddle@2.6.2", tmp_path / "refused")
    done = migrate(folder, "paddle@2.6.2", tmp_path / "lossy", allow_lossy=True)
    assert done.rewrites[0].lossy
    assert lab.run(Engine("2.6.2"), [model.read_migration(done.output)])[0].outcome == "differs"
