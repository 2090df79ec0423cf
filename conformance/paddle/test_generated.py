"""The generated sweep, on every release from 2.6.2 with oneDNN off and on. See docs/results.md."""

import os

import pytest

from conformance.paddle import figures, tally
from opledger.frameworks.paddle.formats.model import PIR, PROGRAM
from opledger.sweep.paddle import protos, selection, survey
from opledger.sweep.paddle.coverage import coverage_of
from opledger.sweep.paddle.lab import Engine
from opledger.sweep.paddle.models import Saver
from opledger.sweep.paddle.report import describe_unexplained
from tools import envs, results
from tools.catalog.paddle_sweep import open_lab, sweep_of

FRESH_SEED = int(os.environ.get("OPLEDGER_SEED", "8"))
"""The sweep's own are 0 and 1. Once a seed has led to a rule or a case, it is fresh no longer."""
SAVERS = ("2.6.2", "3.0.0-pir", "3.3.1-pir")
TARGETS = ("3.0.0", "3.3.1")
EVERY = 5
"""One base case in so many is varied."""


@pytest.fixture(scope="module")
def sweep(catalog):
    refs = [f"paddle@{release}" for release in envs.PADDLE_RELEASES]
    with open_lab() as lab:
        yield sweep_of(lab, {ref: catalog.at(ref).snapshot() for ref in refs})


@pytest.mark.parametrize(
    ("release", "dialect"), [("2.6.2", PROGRAM), ("3.3.1", PROGRAM), ("3.0.0", PIR), ("3.3.1", PIR)]
)
def test_most_inference_operators_were_seen_to_work(catalog, release, dialect):
    snapshot = catalog.at(f"paddle@{release}").snapshot()
    wanted = protos.inference_operators(snapshot.signatures[dialect])
    worked = {
        op for op, one in snapshot.coverage[dialect].items() if one.trials[0].worked is not None
    }
    share = results.share(len(wanted & worked), len(wanted))
    figures.REACH.update((release, dialect, len(wanted), share), key=2)
    assert len(wanted & worked) >= 0.85 * len(wanted), sorted(wanted - worked)


@pytest.fixture(scope="module")
def fresh_models(sweep):
    savers = map(Saver.named, SAVERS)
    return [m for saver in savers for m in selection.held_out(sweep.lab, saver, FRESH_SEED, EVERY)]


def judged(lab, catalog, engine, models):
    pairs = survey.measure(lab, engine, models)
    survey.judge(lab, pairs, catalog)
    return pairs


@pytest.mark.parametrize("onednn", [False, True], ids=["oneDNN off", "oneDNN on"])
def test_on_a_fresh_seed_ok_is_true_and_common_and_migrations_are_right(
    sweep, catalog, fresh_models, onednn
):
    pairs = []
    for release in TARGETS:
        others = [model for model in fresh_models if onednn or model.saver.release != release]
        pairs += judged(sweep.lab, catalog, Engine(release, onednn), others)
    name = "paddle-onednn" if onednn else "paddle"
    tally.record_and_assert(figures.FRESH, name, pairs, FRESH_SEED)


@pytest.mark.parametrize("onednn", [False, True], ids=["oneDNN off", "oneDNN on"])
def test_on_a_fresh_seed_conversions_for_paddle_2_are_right(sweep, catalog, fresh_models, onednn):
    engine, models = Engine("2.6.2", onednn), [model for model in fresh_models if model.saver.pir]
    pairs = judged(sweep.lab, catalog, engine, models)
    tally.record_and_assert(figures.FRESH, f"PIR on {engine.ref}", pairs, FRESH_SEED)


@pytest.mark.parametrize("onednn", [False, True], ids=["oneDNN off", "oneDNN on"])
@pytest.mark.parametrize("release", envs.PADDLE_RELEASES[1:])
def test_the_catalogue_has_the_sweeps_coverage_and_clears_no_difference(
    sweep, catalog, release, onednn
):
    """Coverage answers for the few differences that no rule explains."""
    engine = Engine(release, onednn)
    pairs = sweep.judged(engine)
    recorded = catalog.at(engine.ref).snapshot().coverage
    assert coverage_of(pairs, sweep.reader) == recorded, "run: make catalog PARTS=paddle_sweep"
    left = survey.unexplained(pairs)
    print(*describe_unexplained(left), sep="\n")
    originals = {pair.model.original or pair.model for pair in left}
    again = [survey.Pair(p.model, engine, p.difference) for p in pairs if p.model in originals]
    survey.judge(sweep.lab, again, catalog)
    assert [str(p) for p in survey.with_migrations(again) if p.is_broken and p.is_ok] == []
