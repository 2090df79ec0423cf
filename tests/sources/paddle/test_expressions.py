import pytest
from hypothesis import given
from hypothesis import strategies as st

from opledger import InvalidInput, Value
from opledger.sources.paddle.expressions import evaluate_text
from opledger.sources.paddle.writer import expression
from tests.sources.paddle.samples import EXPRESSIONS

PADDLE_ONLY = [
    ("paddle::none", "none", None),
    ("boost::none", "none", None),
    ("std::vector<paddle::experimental::Scalar>()", "scalar[]", []),
    ("phi::Scalar(1.5f)", "scalar", Value.of(1.5, "float32")),
]


@pytest.mark.parametrize(("text", "type", "value"), EXPRESSIONS + PADDLE_ONLY)
def test_an_expression_has_its_cpp_value_and_type(text, type, value):
    assert evaluate_text(text) == Value.of(value, type)
    assert evaluate_text(expression(Value.of(value, type))) == Value.of(value, type)


@pytest.mark.parametrize(
    "text",
    [
        "kLimit", "Limit()", "1u", "1.0L", "1e999", "1e39f", "09", "1 / 0", "1.5 % 2", "1 << 99",
        "1 << -1", "2147483647 + 1", '"a" + 1', 'L"wide"', '"\\xff"', '"\\ud800"', "'c'", "{1}",
        "none", "std::vector<int>{\"a\"}", "std::vector<int>(1 << 30)", 'std::string("ab", 1)',
        "std::vector<std::vector<int>>{}", "static_cast<int>(NAN)", "1; int y = 2", "1, y = 2", "",
        "(1, 2)", "(" * 40 + "1" + ")" * 40, "9" * 5000, 'true ? "a" : 1',
    ],
    ids=lambda text: text[:30],
)  # fmt: skip
def test_what_is_not_a_known_constant_is_refused(text):
    with pytest.raises(InvalidInput):
        evaluate_text(text)


@given(
    st.text().map(Value.of)
    | st.floats().map(Value.of)
    | st.lists(st.floats(width=32)).map(lambda items: Value.of(items, "float32[]"))
    | st.integers(-(2**63), 2**63 - 1).map(Value.of)
    | st.integers(-(2**31), 2**31 - 1).map(lambda number: Value.of(number, "int32"))
)
def test_a_written_value_reads_back(value):
    assert evaluate_text(expression(value)) == value
