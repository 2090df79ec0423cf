import pytest

from opledger import OpledgerWarning, OpVersionDesc, WriteRefused
from tests.ledger.samples import attr, signature, snapshot

pytestmark = pytest.mark.filterwarnings("error::opledger.OpledgerWarning")

D = OpVersionDesc
MODE, ALIGN = attr("mode", "string", "bilinear"), attr("align", "bool", True)
RESIZE = signature("resize", MODE, ALIGN, attr("eps", "float32", 0.5))


@pytest.fixture
def resize(ledger):
    ledger.import_release("local@1.0", snapshot({}, RESIZE))
    return ledger.operator("resize")


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        (D().new_attr("mode", "", "bilinear"), "it already has that attribute"),
        (D().modify_attr("mdoe", "", "nearest"), "no attribute mdoe. Did you mean mode"),
        (D().modify_attr("align", "", "flase"), "align is bool there"),
        (D().modify_attr("eps", "", [0.5]), "eps is float32 there"),
        (D().delete_attr("gone"), "no attribute gone"),
        (D().rename_attr("mdoe", "how"), "Did you mean mode"),
        (D().rename_attr("mode", "align"), "already has an attribute align"),
        (D().new_input("X"), "already has that input"),
        (D().delete_output("Y"), "no output Y"),
        (D().rename_attr("align", "corners").modify_attr("corners", "", 1), "corners is bool"),
    ],
)
def test_a_change_that_does_not_fit_the_signature_is_recorded_with_a_warning(
    ledger, resize, changes, reason
):
    with pytest.warns(OpledgerWarning, match=reason):
        resize.add_checkpoint("", changes)
    assert ledger.version_map() == {"resize": 1}


@pytest.mark.parametrize("read_again", [False, True])
def test_what_was_declared_since_the_signature_counts(ledger, resize, read_again):
    steps = [
        D().new_attr("antialias", "", False).modify_attr("eps", "", 1),
        D().rename_attr("mode", "method").delete_attr("align"),
        D().rename_op("resize", "scale"),
        D().modify_attr("method", "", "nearest").modify_attr("antialias", "", True),
        D().new_attr("align", "", 0).new_attr("mode", "", 0.5).modify_input("X"),
    ]
    with ledger.batch():
        for number, changes in enumerate(steps, 2):
            resize.add_checkpoint("", changes)
            if read_again:
                ledger.release(f"local@{number}")
    assert ledger.changes_since_signature("scale") == [change for step in steps for change in step]


def test_a_new_signature_may_come_before_the_checkpoint_that_declares_it(ledger, resize):
    with ledger.batch():
        resize.add_checkpoint("", D().modify_attr("eps", "", 0.25))
        ledger.record_signature(
            signature("resize", attr("method", "string"), attr("k", "int32", 1))
        )
        resize.add_checkpoint("", D().new_attr("k", "", 1).rename_attr("mode", "method"))
        resize.add_checkpoint("", D().delete_attr("align"))
        with pytest.warns(OpledgerWarning, match="k is int"):
            resize.add_checkpoint("", D().modify_attr("k", "", "one"))


def test_a_refused_checkpoint_is_not_remembered(resize):
    with pytest.raises(WriteRefused):
        resize.add_checkpoint("", D().new_attr("k", "", 1).new_attr("k", "", 1))
    assert resize.add_checkpoint("", D().new_attr("k", "", 1)).name == "resize"


def test_show_includes_what_was_added(cli, ledger, resize):
    add = ("--ledger", "ops.db", "add", "resize", "--note", "")
    assert "Did you mean mode" in cli(*add, "--modify-attr", "mdoe=nearest").stderr
    assert cli(*add, "--new-attr", "antialias=false").stderr == ""
    assert "NewAttr antialias: bool = false" in cli("--ledger", "ops.db", "show", "resize").stdout
    shown = cli("--ledger", "ops.db", "show", "resize", "--format", "json").json
    assert [change["name"] for change in shown["since_signature"]] == ["mdoe", "antialias"]
