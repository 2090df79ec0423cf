import io

import pytest

from opledger import InvalidInput, MigrationRefused, NotFound, check, migrate
from opledger.analysis import Context, Finding, Key, Pass
from opledger.analysis.pipeline import run_passes
from tests.frameworks.paddle.builders import EXAMPLE

LOG, SPARE = Key("log", io.StringIO), Key("spare", io.StringIO)


def test_a_value_is_set_once_and_keeps_its_type():
    context = Context()
    assert not context.has(LOG)
    with pytest.raises(NotFound, match="`log`"):
        context.get(LOG)
    with pytest.raises(InvalidInput, match="takes StringIO, not int"):
        context.set(LOG, 1)
    context.set(LOG, io.StringIO("a"))
    with pytest.raises(InvalidInput, match="already has"):
        context.set(LOG, io.StringIO())
    with pytest.raises(InvalidInput, match="takes int"):
        context.get(Key("log", int))
    assert context.get(LOG).getvalue() == "a"


def test_the_context_closes_what_it_still_owns_even_after_an_error():
    owned, released = io.StringIO(), io.StringIO()
    with pytest.raises(ZeroDivisionError), Context() as context:
        context.set(LOG, owned)
        context.set(SPARE, released)
        assert context.release(SPARE) is released and not context.has(SPARE)
        raise ZeroDivisionError
    assert (owned.closed, released.closed) == (True, False)


def test_a_missing_field_is_named_before_any_pass_runs():
    ran = []
    passes = [Pass("first", ran.append), Pass("second", ran.append, needs=[Context.transformed])]
    with pytest.raises(InvalidInput, match="pass second needs `transformed`"):
        run_passes(passes, Context())
    assert ran == []


def test_a_pass_must_provide_what_it_declared():
    with pytest.raises(InvalidInput, match="pass idle did not provide `log`"):
        run_passes([Pass("idle", id, provides=[LOG])], Context())


def forbid_softmax(context):
    nodes = tuple(node.id for node in context.graph if node.op == "softmax")
    context.findings.append(Finding("fails", "policy", "not here", op="softmax", nodes=nodes))


def test_a_users_pass_adds_findings_and_blocks_a_migration():
    policy = [Pass("policy", forbid_softmax, needs=["graph"])]
    report = check(EXAMPLE, "paddle@3.3.1", passes=policy)
    assert (report.verdict, report.findings[0].outputs) == ("fails", ("fetch_name_0",))
    with pytest.raises(MigrationRefused, match="softmax: not here"):
        migrate(EXAMPLE, "paddle@3.0.0", "out", passes=policy)


def test_what_a_pass_does_to_the_result_is_checked_again(tmp_path):
    def spoil(context):
        node = next(node for node in context.transformed.nodes() if node.op == "pool2d")
        del node.attrs["strides"]

    with pytest.raises(MigrationRefused, match="needs the attribute strides"):
        migrate(EXAMPLE, "paddle@3.0.0", "out", passes=[Pass("spoil", spoil)])
    assert list(tmp_path.iterdir()) == []
