from opledger.domain.coverage import NodeSettings, Setting
from opledger.sweep.summary import trials_of
from tools.catalog.consumers import sort_nodes


def settings(details=None, **values):
    def described(given):
        return {
            name: Setting(str(value), "positive" if type(value) is int else str(value))
            for name, value in given.items()
        }

    return NodeSettings(described(values), described(details or {}))


def test_one_value_stands_for_itself_and_two_for_their_kind():
    trials = trials_of([settings(a=1, b=2), settings(a=1, b=3, c=4)], [])
    assert trials.worked == {"a": ("1",), "b": ("positive",), "c": ("4", "absent")}


def test_a_failure_is_blamed_on_the_node_that_is_new_and_on_what_sets_it_apart():
    relu, bad = ("relu", settings()), settings(a="x", b="q", c="k")
    good = [relu, ("mix", settings(a="x", b="p", c="k")), ("mix", settings(a="y", b="q", c="k"))]
    worked, failed = sort_nodes([("", good), ("crashed", [relu, ("mix", bad)])])
    assert dict(failed) == {"mix": [bad]}
    (failure,) = trials_of(worked["mix"], failed["mix"]).failed
    assert failure.settings == {"a": "x", "b": "q"}


def test_wrong_numbers_are_not_excused_by_the_shape_of_the_input():
    good, bad = (("round", settings({"axes": axes}, a="x")) for axes in "42")
    worked, failed = sort_nodes([("", [good]), ("output 0 differs in 1", [bad])])
    (failure,) = trials_of(worked["round"], failed["round"]).failed
    assert failure.settings == {}
