import pytest

from opledger import InvalidInput, MigrationRefused, OpVersionDesc, Rule, Value
from tests.ledger.samples import attr, signature, snapshot

D = OpVersionDesc


def with_history(ledger, *descs):
    operator = ledger.register("op")
    for desc in descs:
        operator.add_checkpoint("", desc)
    return lambda attrs, start, end: ledger.migrate_attrs("op", attrs, start, end)


@pytest.fixture
def resize(ledger):
    return with_history(
        ledger, D().new_attr("align", "", True), D().modify_attr("align", "", False)
    )


@pytest.mark.parametrize(
    ("attrs", "start", "end", "expected"),
    [
        ({}, 0, 2, {"align": True}),
        ({}, 1, 2, {"align": True}),
        ({"align": False, "size": 3}, 1, 2, {"align": False, "size": 3}),
        ({}, 2, 1, {"align": False}),
        ({"align": True}, 2, 0, {}),
        ({}, 1, 0, {}),
        ({"size": 3}, 2, 2, {"size": 3}),
    ],
)
def test_behaviour_is_kept_in_both_directions(resize, attrs, start, end, expected):
    given = dict(attrs)
    assert resize(given, start, end) == expected
    assert given == attrs


@pytest.mark.parametrize("attrs", [{}, {"align": False}, {"align": 1}])
def test_only_the_neutral_value_is_dropped(resize, attrs):
    with pytest.raises(MigrationRefused, match="only be dropped when it is true"):
        resize(attrs, 2, 0)


def test_a_value_that_was_ignored_does_not_come_alive(resize):
    with pytest.raises(MigrationRefused, match="before it exists"):
        resize({"align": False}, 0, 1)


def test_a_float32_default_is_compared_at_its_precision(ledger):
    migrate = with_history(ledger, D().new_attr("eps", "", Value.of(1e-5, "float32")))
    assert migrate({"eps": 9.999999747378752e-06}, 1, 0) == {}


@pytest.mark.parametrize(
    ("desc", "reason"),
    [
        (D().modify_attr("mode", "", "b"), "old default is unknown"),
        (D().bugfix_with_behavior_changed("Ties round to even."), "Ties round to even"),
        (D().new_attr("axis"), "no known default"),
        (D().new_attr("axis", "", Value(type="unknown")), "no known default"),
        (D().modify_input("X"), "meaning of input X"),
        (D().delete_attr("k").new_input("K"), "taken over"),
        (D().delete_attr("k"), "no value of it is known"),
    ],
)
def test_what_cannot_be_known_is_refused(ledger, desc, reason):
    with pytest.raises(MigrationRefused, match=reason):
        with_history(ledger, desc)({}, 0, 1)


def test_a_deleted_attribute_goes_only_at_its_default(ledger):
    migrate = with_history(ledger, D().new_attr("k", "", 1), D().delete_attr("k"))
    assert migrate({"k": 1}, 1, 2) == migrate({}, 0, 2) == migrate({}, 2, 0) == {}
    with pytest.raises(MigrationRefused, match="k is 2"):
        migrate({"k": 2}, 1, 2)


def test_the_old_default_can_come_from_a_signature(ledger):
    steps = {"op": [("", D().modify_attr("k", "", Value.of(2, "int32")))]}
    ledger.import_release("acme@1", snapshot({}, signature("op", attr("k", "int32", 1))))
    ledger.import_release("acme@2", snapshot(steps, signature("op", attr("k", "int32", 2))))
    assert ledger.migrate_attrs("op", {}, 0, 1) == {"k": 1}


@pytest.mark.parametrize("attrs", [(attr("k", "int32", 3),), (attr("k", "string"),), ()])
def test_a_default_that_contradicts_the_signature_is_refused(ledger, attrs):
    migrate = with_history(ledger, D().new_attr("k", "", 1))
    ledger.record_signature(signature("op", *attrs))
    with pytest.raises(MigrationRefused, match="signature"):
        migrate({}, 0, 1)


def test_an_unknown_version_is_named(resize):
    with pytest.raises(InvalidInput, match="versions 0 to 2"):
        resize({}, 0, 3)


def test_paddles_sound_declarations_migrate(catalog):
    assert catalog.migrate_attrs("roi_align", {}, 0, 3) == {"aligned": False}


def test_a_rules_condition_decides_which_nodes_are_refused(catalog):
    assert catalog.migrate_attrs("leaky_relu", {"alpha": 0.5}, 0, 1) == {"alpha": 0.5}
    with pytest.raises(MigrationRefused, match="alpha above 1"):
        catalog.migrate_attrs("leaky_relu", {"alpha": 2.0}, 0, 1)


@pytest.mark.parametrize("op", ["pixel_shuffle", "trace", "cumprod", "linspace"])
def test_paddles_unsound_declarations_are_refused(catalog, op):
    with pytest.raises(MigrationRefused):
        catalog.migrate_attrs(op, {}, 0, 1)


def test_an_old_default_that_its_signature_contradicts_is_never_pinned(ledger):
    migrate = with_history(ledger, D().new_attr("k", "", 1))
    ledger.record_signature(signature("op", attr("k", "int64", 5)))
    ledger.release("local@1")
    ledger.operator("op").add_checkpoint("", D().modify_attr("k", "", 2))
    ledger.record_signature(signature("op", attr("k", "int64", 2)))
    with pytest.raises(MigrationRefused, match="signature has int64 = 5"):
        migrate({}, 1, 2)


@pytest.mark.parametrize(
    ("earlier", "attrs", "reason"),
    [
        ([attr("k", "int64", 0), attr("k", "int64", 1)], {}, "changed without a checkpoint"),
        ([attr("k", "float64")], {"k": 3}, "type from float64 to int64"),
        ([], {"k": "nearest"}, "modified to be int64"),
    ],
)
def test_a_modified_attribute_must_have_been_one_thing_of_that_type(ledger, earlier, attrs, reason):
    for number, seen in enumerate(earlier):
        ledger.import_release(f"acme@{number}", snapshot({}, signature("op", seen)))
    ledger.import_release("acme@9", snapshot({"op": [("", D().modify_attr("k", "", 2))]}))
    with pytest.raises(MigrationRefused, match=reason):
        ledger.migrate_attrs("op", attrs, 0, 1)


@pytest.mark.parametrize(("attrs", "start", "end"), [({}, 0, 1), ({"k": 1}, 1, 0)])
def test_an_attribute_that_replaces_an_input_is_refused(ledger, attrs, start, end):
    migrate = with_history(ledger, D().delete_input("K").new_attr("k", "", 1))
    with pytest.raises(MigrationRefused, match="job of a deleted input"):
        migrate(attrs, start, end)


@pytest.mark.parametrize(
    ("step", "expected"),
    [
        ({"do": "fill_attr", "name": "k", "value": 1}, {"mode": "linear", "k": 1}),
        ({"do": "rename_input", "name": "X", "to": "Y"}, {"mode": "linear", "k": 1}),
        ({"do": "fill_attr", "name": "k", "value": 7}, {"mode": "linear", "k": 7}),
        ({"do": "drop_attr", "name": "mode"}, {"k": 1}),
        ({"do": "map_attr", "name": "mode", "values": [["linear", "bi"]]}, {"mode": "bi", "k": 1}),
        ({"do": "attr_to_input", "name": "mode", "to": "Mode"}, None),
        ({"do": "rename_op", "to": "other"}, None),
    ],
)
def test_a_rules_steps_are_carried_out_or_refused(ledger, step, expected):
    migrate = with_history(ledger, D().new_attr("k", "", 1))
    ledger.add_rule(
        Rule(name="r", ops={"default": "op"}, effect="same", summary="Edit.", version=1, up=[step])
    )
    assert migrate({"mode": "linear", "k": 1}, 1, 0) == {"mode": "linear"}
    if expected:
        assert migrate({"mode": "linear"}, 0, 1) == expected
    else:
        with pytest.raises(MigrationRefused, match="rule"):
            migrate({"mode": "linear"}, 0, 1)


def test_a_since_rule_lies_between_the_releases_that_have_the_versions(ledger):
    migrate = with_history(ledger, D().new_attr("theta", "", 1.0))
    ledger.release("local@1.0")
    ledger.operator("op").add_checkpoint("", D().new_attr("x", "", False))
    ledger.release("local@2.0")
    ledger.add_rule(
        Rule(name="r", ops={"default": "op"}, effect="differs", summary="a logarithm", since="2.0")
    )
    for start, end in ((1, 2), (2, 1)):
        with pytest.raises(MigrationRefused, match=r"release 2\.0: a logarithm"):
            migrate({"theta": 500.0}, start, end)
    assert migrate({}, 0, 1) == {"theta": 1.0}


def test_a_signature_does_not_contradict_what_was_declared_after_it(ledger):
    migrate = with_history(ledger)
    ledger.record_signature(signature("op", attr("k", "int64", 1)))
    ledger.operator("op").add_checkpoint("", D().modify_attr("k", "", 2).new_attr("m", "", 3))
    assert migrate({}, 0, 1) == {"k": 1, "m": 3}


@pytest.mark.parametrize("type", ["scalar", "scalar[]"])
def test_a_narrow_scalar_goes_up_and_comes_back(ledger, type):
    item = Value.of(0.1, "float32")
    default = Value.of([item] if type == "scalar[]" else item, type)
    migrate = with_history(ledger, D().new_attr("k", "", default))
    assert migrate(migrate({}, 0, 1), 1, 0) == {}
    with pytest.raises(MigrationRefused):
        migrate({"k": [0.2] if type == "scalar[]" else 0.2}, 1, 0)
