import numpy as np
import pytest

from opledger.sweep.paddle.cases import PaddleCase, to_plain
from opledger.sweep.paddle.comparing import difference
from opledger.sweep.paddle.models import SavedModel, Saver
from tests.frameworks.paddle.built import built_pir

MODEL = SavedModel(PaddleCase("x", {}), Saver("3.0.0", True), built_pir().serialise(), b"")


def outputs(*values, dtype="float32", feed="given"):
    return {feed: (to_plain(np.array([1, 2, 3], dtype)), to_plain(np.array(values, dtype)))}


@pytest.mark.parametrize(
    ("got", "expected"),
    [([1.00001], [1]), ([np.nan, np.inf], [np.nan, np.inf]), ([1e3, 1e-3, 1e3], [1e3, 0, 1e3])],
)
def test_rounding_is_no_difference(got, expected):
    assert difference(MODEL, outputs(*got), outputs(*expected)) is None


@pytest.mark.parametrize(
    ("got", "expected"),
    [
        ([1.001], [1]),
        ([np.nan], [0]),
        ([1e38], [np.inf]),
        ([1, 1], [1]),
        ([1e9, 1, 0], [1e9, 0, 0]),
    ],
)
def test_any_result_may_differ(got, expected):
    found = difference(MODEL, outputs(*got), outputs(*expected))
    assert (found.outcome, found.needs) == ("differs", "")


def test_a_nan_that_the_model_made_itself_counts_as_one_in_its_input():
    assert difference(MODEL, outputs(0), outputs(np.nan)).needs == "non-finite inputs"


def test_integers_and_types_must_be_equal():
    assert difference(MODEL, outputs(2**40 + 1, dtype="int64"), outputs(2**40, dtype="int64"))
    assert difference(MODEL, outputs(1, dtype="int64"), outputs(1, dtype="int32"))


def test_the_last_place_of_float16_needs_only_a_warning():
    one, last, further = (outputs(1 + step * 2**-10, dtype="float16") for step in (0, 1, 3))
    assert difference(MODEL, last, one).needs == "half precision"
    assert difference(MODEL, further, one).needs == ""


def test_a_difference_on_finite_inputs_outranks_one_on_nan():
    expected = outputs(1) | outputs(1, feed="non-finite") | outputs(1, feed="ties")
    got = expected | outputs(2, feed="non-finite")
    assert difference(MODEL, got, expected).needs == "non-finite inputs"
    assert difference(MODEL, got | {"ties": "it crashes"}, expected) == ("fails", "it crashes", "")
