import pytest

from opledger import InvalidInput, Rule

BASE = {"name": "r", "ops": {"program": "flip"}, "effect": "fails", "summary": "It moved."}


def test_a_rule_comes_back_from_the_log_as_it_went_in(ledger):
    when = [{"any_of": [{"attr": "a", "eq": False}, {"input": 0, "of": "rank", "gt": 0}]}]
    up = [{"do": "set_attr", "name": "a", "value": 1.0}, {"do": "drop_input", "name": 0}]
    ledger.add_rule(Rule(**BASE, since=13, when=when, up=up))
    (stored,) = ledger.rules("local")
    assert stored.since == "13"
    assert stored.when[0].any_of[0].eq is False
    assert (stored.up[0].value.type, stored.up[1].name) == ("float64", 0)


def nested(depth):
    return {"negate": nested(depth - 1)} if depth else {"attr": "a", "present": True}


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"ops": {}}, "at least one dialect"),
        ({"after": "1"}, "needs `since`"),
        ({"since": 3.1}, "valid string"),
        ({"when": [{"attr": "a"}]}, "take present or"),
        ({"when": [{"attr": "a", "input": "X", "eq": 1}]}, "exactly one of"),
        ({"when": [{"attr": "a", "of": "rank", "eq": 1}]}, "has no rank"),
        ({"when": [{"attr": "a", "gt": "1"}]}, "take a number"),
        ({"when": [{"attr": "a", "eq": float("nan")}]}, "plain JSON"),
        ({"when": [nested(16)]}, "at most 16 deep"),
        ({"up": [{"do": "rename_attr", "name": "a"}]}, "rename_attr needs `to`"),
        ({"up": [{"do": "exec", "name": "a"}]}, "Input should be"),
    ],
)
def test_a_malformed_rule_names_its_fault(fields, cause):
    with pytest.raises(InvalidInput, match=cause):
        Rule(**{**BASE, **fields})
