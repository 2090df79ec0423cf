import pickle

import pytest

from opledger import NotFound, OpVersionDesc
from opledger.compat import paddle as compat
from opledger.compat.paddle import OpLastCheckpointChecker, OpUpdateType, get_op_version_map


@pytest.fixture(autouse=True)
def _as_just_imported(monkeypatch):
    monkeypatch.setattr(compat, "_chosen", None)
    monkeypatch.setattr(OpLastCheckpointChecker, "_instance", None)


def names(*args, **options):
    return [info.name() for info in OpLastCheckpointChecker().filter_updates(*args, **options)]


def test_it_answers_from_the_catalogue_with_no_set_up():
    assert get_op_version_map()["roi_align"].version_id() == 3
    assert "relu" not in get_op_version_map()
    assert OpLastCheckpointChecker() is OpLastCheckpointChecker()


def test_only_the_last_checkpoint_is_filtered():
    assert names("roi_align") == names("roi_align", OpUpdateType.kNewAttr, "aligned") == ["aligned"]
    assert names("roi_align", key="RoisNum") == names("roi_align", OpUpdateType.kNewInput) == []
    assert names("no_such_operator") == []


def test_a_key_never_matches_a_bug_fix():
    (fix,) = OpLastCheckpointChecker().filter_updates("leaky_relu")
    assert not hasattr(fix, "name")
    assert names("leaky_relu", key=fix.remark()) == []


def test_kinds_are_not_numbers_and_the_later_ones_have_no_name():
    assert int(OpUpdateType.kNewAttr) == 2
    assert names("roi_align", 2) == []
    assert names("flip", OpUpdateType(100)) == ["dims"]
    assert str(OpUpdateType(100)) == "OpUpdateType.???"
    assert pickle.loads(pickle.dumps(OpUpdateType(100))) == OpUpdateType(100)
    assert len(OpUpdateType.__members__) == 6


def test_a_missing_default_is_a_type_error_and_a_float32_is_widened():
    checker = OpLastCheckpointChecker()
    assert names("flip") == ["axis", "dims"]
    for info in checker.filter_updates("flip"):
        with pytest.raises(TypeError):
            info.default_value()
    step = checker.raw_version_map["for_pybind_test__"].checkpoints()[1]
    assert step.version_desc().infos()[1].info().default_value() == 1.2300000190734863


def test_choosing_a_release_reaches_a_checker_that_exists_already():
    checker = OpLastCheckpointChecker()
    assert not checker.filter_updates("mish")
    compat.use("paddle@2.6.2")
    assert checker.filter_updates("mish")
    with pytest.raises(NotFound):
        compat.use("paddle@2.6.9")
    assert checker.filter_updates("mish")


def test_any_registry_of_any_ledger_can_answer(ledger):
    ledger.register("resize").add_checkpoint("Sizes.", OpVersionDesc().new_input("Size", "Wanted."))
    for given in (ledger, "ops.db"):
        compat.use("local", ledger=given)
        assert names("resize", OpUpdateType.kNewInput) == ["Size"]
