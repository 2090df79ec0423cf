import warnings
from dataclasses import replace

import pytest

from opledger import MigrationRefused, OpledgerWarning, OpVersionDesc
from tests.ledger.samples import signature, snapshot

pytestmark = pytest.mark.filterwarnings("error::opledger.OpledgerWarning")

X, Y = OpVersionDesc().new_attr("x", "", 1), OpVersionDesc().new_attr("y", "", 2)
RENAME = OpVersionDesc().rename_op("a", "b")


def file(*signatures, **histories):
    steps = {op: [("", desc) for desc in history] for op, history in histories.items()}
    return replace(snapshot(steps, *signatures), evidence="source")


def imported(ledger, name, source, **options):
    return " ".join(ledger.import_release(f"local@{name}", source, **options).warnings)


def test_retracting_a_released_checkpoint_warns_and_so_does_reusing_its_number(ledger):
    ledger.register("a").add_checkpoint("", X)
    ledger.release("local@1.0")
    with pytest.warns(OpledgerWarning, match=r"a version 1 was released in local@1\.0.*refused"):
        ledger.retract(2, "Oops.")
    ledger.operator("a").add_checkpoint("", Y)
    with pytest.warns(OpledgerWarning, match=r"local@1\.1 changes the meaning of a version 1"):
        ledger.release("local@1.1")


def test_retracting_a_released_operator_warns(ledger):
    ledger.register("a")
    ledger.release("local@1.0")
    with pytest.warns(OpledgerWarning, match="can no longer be migrated"):
        ledger.retract(1, "Oops.")


def test_retracting_what_no_release_holds_is_silent(ledger):
    op = ledger.register("a").add_checkpoint("", X)
    ledger.release("local@1.0")
    op.add_checkpoint("", Y)
    seq = ledger.last_checkpoint("a").seq
    ledger.import_release("local@0.9", file(a=[X]))
    ledger.retract(seq, "Oops.")
    ledger.release("local@1.1")
    assert ledger.version_map() == {"a": 1}


@pytest.mark.parametrize(
    ("later", "warning"),
    [
        (file(b=[]), "local@2 lacks a, released in local@1"),
        (file(a=[X]), "local@2 lacks a version 2, released in local@1"),
        (file(a=[Y, X]), "local@2 changes the meaning of a version 1, released in local@1"),
        (file(b=[Y, X, RENAME]), "changes the meaning of b version 1"),
    ],
)
@pytest.mark.parametrize("backwards", [False, True])
def test_an_import_that_takes_back_a_release_warns_in_either_order(
    ledger, later, warning, backwards
):
    first, second = sorted({1: file(a=[X, Y]), 2: later}.items(), reverse=backwards)
    assert imported(ledger, *first) == ""
    assert warning in imported(ledger, *second)


def test_extending_rewording_and_renaming_are_silent(ledger):
    reworded = OpVersionDesc().new_attr("x", "Other words.", 1)
    assert imported(ledger, 1, file(signature("c"), a=[X])) == ""
    assert imported(ledger, 2, file(a=[reworded, Y])) == ""
    assert imported(ledger, 3, file(b=[X, Y, RENAME])) == ""


def test_replacing_a_release_with_an_edited_checkpoint_warns(ledger):
    imported(ledger, 1, file(a=[X]))
    assert "released in the earlier local@1" in imported(ledger, 1, file(a=[Y]), replace=True)


def test_many_dropped_operators_make_one_short_warning(ledger):
    imported(ledger, 1, file(**{f"op{n}": [] for n in range(9)}))
    assert "op0, op1, op2, op3, op4 and 4 more" in imported(ledger, 2, file(other=[]))


def test_a_name_that_is_no_version_number_says_how_it_reorders_the_rest(ledger):
    assert imported(ledger, "2.0", file(a=[])) == imported(ledger, "1.0", file(a=[])) == ""
    assert "as recorded, which gives 2.0, 1.0, nightly" in imported(ledger, "nightly", file(a=[]))
    assert imported(ledger, "2.1", file(a=[])) == imported(ledger, "weekly", file(a=[])) == ""
    assert "local@1.1 now counts as newer than local@2.1" in imported(ledger, "1.1", file(a=[]))
    with pytest.warns(OpledgerWarning, match=r"local@1\.2 now counts as newer than local@2\.1"):
        ledger.release("local@1.2")


def test_such_a_name_reorders_the_catalogues_releases_too(ledger):
    (warning,) = ledger.import_release("paddle@nightly", snapshot()).warnings
    assert "the releases of paddle now order as recorded" in warning


def test_a_registry_without_version_numbers_is_silent(ledger):
    assert imported(ledger, "spring", file(a=[])) == imported(ledger, "autumn", file(a=[])) == ""


def test_the_order_forgets_releases_that_are_rolled_back_or_retracted(ledger):
    def names():
        return [release.name for release in ledger.releases("local")]

    ledger.register("a")
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        ledger.release("local@2")
        with pytest.raises(KeyError), ledger.batch():
            ledger.release("local@3")
            assert names() == ["2", "3"]
            raise KeyError
        ledger.release("local@1")
        nightly = ledger.release("local@nightly")
        assert names() == ["2", "1", "nightly"]
        ledger.retract(nightly.seq, "")
    assert names() == ["1", "2"]


@pytest.mark.parametrize(("start", "end"), [(2, 2), (2, 3), (1, 2), (3, 0)])
def test_a_migration_from_or_to_an_ambiguous_version_is_refused(ledger, start, end):
    other, later = OpVersionDesc().new_attr("other"), OpVersionDesc().new_attr("z", "", 3)
    imported(ledger, 1, file(a=[X, other, later]))
    imported(ledger, 2, file(a=[X, Y, later]))
    with pytest.raises(MigrationRefused, match="one thing in local@1 and another in local@2"):
        ledger.migrate_attrs("a", {}, start, end)
    assert ledger.migrate_attrs("a", {}, 0, 1) == {"x": 1}


def test_naming_a_release_or_retracting_one_settles_a_version(ledger):
    imported(ledger, 1, file(a=[X]))
    imported(ledger, 2, file(b=[Y, RENAME]))
    assert ledger.migrate_attrs("a", {"x": 1}, 1, 0, "local@1") == {}
    assert ledger.migrate_attrs("b", {}, 0, 2, "local@2") == {"y": 2}
    with pytest.raises(MigrationRefused, match="version 1 of b means one thing"):
        ledger.migrate_attrs("b", {}, 1, 2, "local@2")
    ledger.retract(ledger.releases("local")[0].seq, "Nobody used it.")
    assert ledger.migrate_attrs("b", {}, 1, 2) == {}


def test_a_version_retracted_after_release_is_refused_until_it_is_declared_again(ledger):
    op = ledger.register("a").add_checkpoint("", X)
    ledger.release("local@1.0")
    with pytest.warns(OpledgerWarning):
        ledger.retract(2, "Oops.")
    with pytest.raises(MigrationRefused, match=r"released in local@1\.0, but local lacks it"):
        ledger.migrate_attrs("a", {"x": 1}, 1, 0)
    op.add_checkpoint("In other words.", X)
    assert ledger.migrate_attrs("a", {"x": 1}, 1, 0) == {}
