from opledger import Rule
from opledger.domain import codec
from opledger.ledger.facade import rule_index


def test_it_gives_what_the_full_list_gives(ledger):
    def add(name, op, **fields):
        rule = Rule(name=name, ops={"ai.onnx": op}, effect="differs", summary="Relu", **fields)
        ledger.add_rule(rule, registry="onnx")

    add("Softmax-13", "Relu")  # replaces the catalogue's, under another operator
    add("quoted", 'a"b/c', also={"other": ["Relu", "对齐"]})
    add("gone", "Relu")
    ledger.retract(ledger.head().size, "A mistake.")
    rules, index = ledger.rules("onnx"), rule_index(ledger, "onnx")
    for dialect, op in {key for rule in rules for key in rule.operators()}:
        assert index.rules(op, dialect) == [r for r in rules if (dialect, op) in r.operators()]


def test_only_the_operators_rules_are_decoded(catalog, monkeypatch):
    decoded, decode = [], codec.decode
    monkeypatch.setattr(codec, "decode", lambda body: decoded.append(body) or decode(body))
    found = rule_index(catalog, "onnx").rules("Softmax", "ai.onnx")
    assert len(decoded) == len(found) > 0
