import numpy as np
import pytest

from opledger.sweep.paddle import variation
from opledger.sweep.paddle.cases import FEEDS, PaddleCase, expand, expressions, from_plain
from opledger.sweep.paddle.selection import LISTINGS


def varied_expressions(case):
    return {vary(case).expression for vary in variation.of_arguments(case)}


def test_a_line_stands_for_every_choice():
    assert expand("P.{sum|max}(m{|, 1})") == ["P.sum(m)", "P.sum(m, 1)", "P.max(m)", "P.max(m, 1)"]


@pytest.mark.parametrize("listing", [*LISTINGS, "fluid"])
def test_every_written_case_is_an_expression_over_known_inputs(listing):
    cases = [PaddleCase.written(text) for text in expressions(listing)]
    assert len(cases) > 20
    assert [case.expression for case in cases if not case.inputs] == []


def test_each_argument_is_varied_by_itself():
    case = PaddleCase.written("P.topk(m, 2, largest=True, axis=None)")
    assert varied_expressions(case) >= {
        "P.topk(m, 0, largest=True, axis=None)",
        "P.topk(m, 2, largest=False, axis=None)",
        "P.topk(m, 2, largest=True, axis=-1)",
    }
    assert case.expression not in varied_expressions(case)


def test_a_text_takes_the_words_that_its_documentation_quotes():
    case = PaddleCase("F.pad(x, mode='constant')", {}, choices={"mode": ["constant", "reflect"]})
    assert varied_expressions(case) == {"F.pad(x, mode='reflect')"}


def test_the_shape_of_a_weight_and_the_name_of_an_operator_stay():
    assert varied_expressions(PaddleCase.written("op('mul', 'Out', X=m, Y=w(6, 3))")) == set()


def test_indices_keep_their_type_shape_and_values():
    case = PaddleCase.written("P.gather(m, idx)")
    for vary in (*variation.EMPTIES, lambda case: variation.retyped("float16", case)):
        assert vary(case).inputs["idx"] is case.inputs["idx"]
        assert vary(case).key != case.key
    assert len({feed["idx"] for feed in case.feeds.values()}) == 1
    assert len({feed["m"] for feed in case.feeds.values()}) == len(FEEDS)


def test_only_the_last_set_of_inputs_is_not_finite():
    feeds = PaddleCase.written("F.relu(x)").feeds
    finite = [bool(np.isfinite(from_plain(feeds[name]["x"])).all()) for name in FEEDS]
    assert finite == [True, True, True, False]


def test_a_seed_fixes_the_random_variation():
    case = PaddleCase.written("P.sum(x, 1, keepdim=True)")
    first, again = ([variation.at_random(case, seed) for seed in range(20)] for _ in range(2))
    assert [each.key for each in first] == [each.key for each in again]
    assert len({str(each) for each in first}) > 10
