"""ONNX's node tests, converted by opledger and by onnx.version_converter."""

import pytest

from conformance.onnx import figures, scoring, variations
from tools.results import share

LEAST_SHARE = {17: 0.62, 13: 0.50, 11: 0.45}


@pytest.fixture
def ours(catalog, tmp_path):
    return scoring.Opledger(catalog, tmp_path)


def faults(results):
    return {name: why for name, (outcome, why) in results if outcome in ("wrong", "invalid")}


def correct(results):
    return sum(outcome == "correct" for outcome, _ in results)


@pytest.mark.parametrize("target", [scoring.UPWARD, *LEAST_SHARE])
def test_we_convert_more_than_the_peer_and_nothing_wrongly(ours, target):
    results, peers = scoring.score(ours, target), scoring.score(scoring.peer, target)
    print(f"\n{scoring.summary('opledger', target, results)}")
    print(scoring.summary("onnx.version_converter", target, peers))
    row = [target, len(results)]
    for scored in (results, peers):
        row += [share(correct(scored.values()), len(scored)), len(faults(scored.items()))]
    figures.NODE_CASES.update(row)
    assert not faults(results.items())
    assert correct(results.values()) >= correct(peers.values())
    assert correct(results.values()) >= LEAST_SHARE.get(target, 0) * len(results)


def test_other_targets_dynamic_sizes_subgraphs_and_functions(ours):
    results = list(variations.trips(ours))
    right = correct(result for _, result in results)
    figures.VARIATIONS.write([(len(results), right, len(faults(results)))])
    assert not faults(results)
    assert right > len(results) / 2
