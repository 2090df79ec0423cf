"""--verify-with, against a stand-in for Paddle. conformance/ runs it on the real releases."""

import math
import os
import sys
from pathlib import Path

import pytest

from opledger import InvalidInput, OpledgerWarning, VerificationFailed, migrate
from opledger.analysis.comparing import Output, Run, Tolerance, compare_runs
from tests.frameworks.paddle.builders import EXAMPLE

STAND_IN = """
import json, os, types
class Config:
    def __init__(self, program, weights):
        self.migrated = json.load(open(program))["base_code"]["version"] == 1
    disable_gpu = disable_glog_info = run = lambda self: None
    get_input_handle = get_output_handle = lambda self, name: self
    get_output_names = lambda self: ["out"]
    def copy_from_cpu(self, x):
        self.x = x
    def copy_to_cpu(self):
        return {result} if self.migrated else {original}
def create_predictor(config):
    return config
"""


def verified(monkeypatch, result, original="self.x", **options):
    Path("site/paddle").mkdir(parents=True)
    Path("site/paddle/__init__.py").write_text("__version__ = '3.0.0'")
    Path("site/paddle/inference.py").write_text(STAND_IN.format(result=result, original=original))
    monkeypatch.setenv("PYTHONPATH", os.path.abspath("site"))
    return migrate(
        EXAMPLE, "paddle@3.0.0", "out", verify_with=(sys.executable, sys.executable), **options
    )


def test_the_largest_difference_goes_into_the_receipt(monkeypatch):
    comparison = verified(monkeypatch, "self.x + 2e-6").receipt.verification
    assert comparison.same and comparison.largest_difference == pytest.approx(2e-6, rel=0.2)


@pytest.mark.parametrize(
    ("result", "cause"),
    [("self.x + 0.5", "largest difference is 0.5"), ("os._exit(139)", "the result failed")],
)
def test_a_difference_or_a_crash_writes_nothing(monkeypatch, result, cause):
    with pytest.raises(VerificationFailed, match=cause):
        verified(monkeypatch, result)
    assert os.listdir() == ["site"]


@pytest.mark.parametrize(
    ("output", "caveat"),
    [
        ("self.x", None),
        ("self.x[:0]", "the outputs were empty"),
        ("self.x * 0 + 1", "the outputs did not depend on the input"),
    ],
)
def test_a_comparison_that_shows_little_says_so(monkeypatch, output, caveat):
    comparison = verified(monkeypatch, output, output).receipt.verification
    assert (comparison.same, comparison.caveat) == (True, caveat)
    assert str(comparison).endswith(f"is 0, but {caveat}" if caveat else "is 0")


@pytest.mark.parametrize("options", [{"atol": 0.02}, {"rtol": 0.02, "atol": 0}])
def test_the_tolerance_is_the_users_to_choose_and_is_recorded(monkeypatch, options):
    result = "self.x * 1.01" if "rtol" in options else "self.x + 0.01"
    comparison = verified(monkeypatch, result, **options).receipt.verification
    assert {name: getattr(comparison, name) for name in options} == options


@pytest.mark.parametrize("value", [-1, math.nan, math.inf])
def test_a_tolerance_that_would_pass_anything_or_nothing_is_refused(value):
    with pytest.raises(InvalidInput, match="finite, and not negative"):
        migrate(EXAMPLE, "paddle@3.0.0", "out", verify_with=("a", "b"), rtol=value)


def test_a_missing_interpreter_is_named():
    with pytest.raises(InvalidInput, match="cannot run nowhere"):
        migrate(EXAMPLE, "paddle@3.0.0", "out", verify_with=("nowhere", "nowhere"))
    assert os.listdir() == []


@pytest.mark.parametrize(
    ("before", "after", "same"),
    [
        ([math.nan, math.inf], [math.nan, math.inf], True),
        ([math.nan], [1.0], False),
        ([math.inf], [1.0], False),
        ([1000.0], [1000.05], True),
        ([10**6], [10**6 + 1], False),
        ([1.0], [1.0, 1.0], False),
    ],
)
def test_what_counts_as_the_same(before, after, same):
    runs = (Run("e", [Output((len(values),), values)]) for values in (before, after))
    assert compare_runs(*runs, "seeded", Tolerance()).same is same


def test_interpreters_in_the_wrong_order_are_pointed_out(monkeypatch):
    def run(python, *_):
        return Run(f"paddle {python}", error="it crashed" if python == "3.0.0" else None)

    monkeypatch.setattr("opledger.runtimes.paddle.running.run", run)
    with pytest.warns(OpledgerWarning, match="Python first"), pytest.raises(VerificationFailed):
        migrate(EXAMPLE, "paddle@3.0.0", "out", verify_with=("3.0.0", "3.3.1"))
