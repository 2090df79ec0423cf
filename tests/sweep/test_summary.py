from opledger.domain.coverage import NodeSettings, Setting
from opledger.sweep.summary import trials_of


def settings(**values):
    def described(given):
        return {
            name: Setting(str(value), "positive" if type(value) is int else str(value))
            for name, value in given.items()
        }

    return NodeSettings(described(values))


def test_one_value_stands_for_itself_and_two_for_their_kind():
    trials = trials_of([settings(a=1, b=2), settings(a=1, b=3, c=4)])
    assert trials.worked == {"a": ("1",), "b": ("positive",), "c": ("4", "absent")}
