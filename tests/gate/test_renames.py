"""A declared rename passes and hides nothing. An undeclared one is offered."""

from textwrap import indent

import pytest

from opledger.frameworks.sources import gate, import_source
from tests.sources.trees import operator_file, write

EPS, EPSILON = "{name: eps, default: 0.5}", "{name: epsilon, default: 0.5}"
RENAME = "{rename_attr: eps, to: epsilon}"
RENAME_OP = "{rename_op: blur, to: smooth}"


def run(old, new):
    return gate(write("old.yaml", old), write("new.yaml", new))


def found(old, new):
    return {(finding.rule, finding.name) for finding in run(old, new).findings}


@pytest.mark.parametrize(
    ("before", "after", "actions", "expected"),
    [
        (EPS, EPSILON, RENAME, set()),
        ("{name: eps, type: int32}", "{name: epsilon, type: int32}", RENAME, set()),
        (EPS, EPSILON, "{rename_attr: eps, to: e}, {rename_attr: e, to: epsilon}", set()),
        ("", EPSILON, f"{{add_attr: eps, default: 0.5}}, {RENAME}", set()),
        (EPS, f"{EPS}, {EPSILON}", f"{RENAME}, {{add_attr: eps, default: 0.5}}", set()),
        (
            EPS, EPSILON.replace("0.5", "0.1"), RENAME,
            {("default-changed", "epsilon"), ("undeclared-change", "epsilon")},
        ),
        (
            EPS, EPSILON.replace("0.5", "0.1"), f"{{modify_attr: eps, default: 0.1}}, {RENAME}",
            {("default-changed", "epsilon")},
        ),
        (
            EPS, EPSILON, f"{{modify_attr: eps, default: 0.1}}, {RENAME}",
            {("checkpoint-contradicts", "epsilon")},
        ),
        (EPS, "", f"{RENAME}, {{delete_attr: epsilon}}", {("attribute-removed", "epsilon")}),
        (
            EPS, EPS, RENAME,
            {("checkpoint-contradicts", "eps"), ("checkpoint-unknown-name", "epsilon")},
        ),
        ("", EPSILON, RENAME, {("checkpoint-unknown-name", "eps")}),
        (f"{EPS}, {EPSILON}", EPSILON, RENAME, {("attribute-removed", "eps")}),
    ],
    ids=[
        "plain", "required", "twice", "new attribute", "old name reused", "default moves unsaid",
        "default moves", "default did not move", "then deleted", "not made", "of nothing",
        "over another",
    ],
)  # fmt: skip
def test_a_declared_attribute_rename(before, after, actions, expected):
    assert found(operator_file(before), operator_file(after, actions)) == expected


def test_without_signatures_a_default_is_followed_through_a_rename():
    first = "{checkpoint: One., action: [{add_attr: eps, default: 0.5}]}"
    old = f"- {{op: blur, version: [{first}]}}"
    new = f"- {{op: blur, version: [{first}, {{checkpoint: Two., action: [{RENAME}, %s]}}]}}"
    assert found(old, new % "{modify_attr: epsilon, default: 0.5}") == set()
    (finding,) = run(old, new % "{modify_attr: epsilon, default: 0.1}").findings
    assert (finding.rule, finding.old.value, finding.new.value) == ("default-changed", 0.5, 0.1)


def test_a_declared_operator_rename_passes_and_hides_no_other_change(ledger):
    old, new = operator_file(EPS), operator_file(EPS, RENAME_OP, "smooth")
    assert found(old, new) == found(new, new) == set()
    import_source(ledger, write("ops.yaml", old), "local@1")
    assert gate("local@1", "new.yaml", ledger=ledger).findings == ()
    assert found(old, operator_file(EPSILON, f"{RENAME_OP}, {RENAME}", "smooth")) == set()
    assert found(old, operator_file("", RENAME_OP, "smooth")) == {
        ("attribute-removed", "eps"),
        ("undeclared-change", "eps"),
    }
    assert found(old, old + new) == {("checkpoint-contradicts", None)}


def test_a_pass_that_still_names_the_old_operator_is_switched_off():
    step = "{checkpoint: One., action: [{fix_bug: Edges.}]}"
    passes = "passes: [{pass: fuse, combinations: [[blur >= 1]]}]"
    old = f"ops: [{{op: blur, version: [{step}]}}]\n{passes}"
    new = f"ops: [{{op: smooth, version: [{step}, {{checkpoint: Two., action: [{RENAME_OP}]}}]}}]"
    assert found(old, f"{new}\n{passes}") == {("pass-disabled", "fuse")}
    assert found(old, f"{new}\n{passes.replace('blur', 'smooth')}") == set()


@pytest.mark.parametrize(
    ("old", "new", "offered"),
    [
        (operator_file(EPS), operator_file(EPSILON), "rename_attr: eps\n      to: epsilon"),
        (
            operator_file(f"{EPS}, {{name: momentum, default: 0.5}}"),
            operator_file(f"{{name: moment, default: 0.5}}, {EPSILON}"),
            "rename_attr: momentum\n      to: moment",
        ),
        (operator_file(EPS), operator_file(EPS, op="smooth"), "rename_op: blur\n      to: smooth"),
        (
            operator_file(EPS, "{add_attr: eps, default: 0.5}"),
            operator_file(EPS, op="smooth"),
            "rename_op: blur\n      to: smooth",
        ),
    ],
    ids=["attribute", "two attributes", "operator", "operator whose history was left behind"],
)
def test_the_offered_rename_satisfies_the_gate(old, new, offered):
    report = run(old, new)
    (text,) = {finding.checkpoint for finding in report.findings} - {None}
    assert (report.exit_status(), offered in text) == (1, True)
    assert found(old, new.replace(" []\n", "\n") + indent(text, "    ")) == set()


def test_the_command_says_whose_history_takes_the_rename(cli):
    step = "version: [{checkpoint: One., action: [{fix_bug: Edges.}]}]"
    run(f"- {{op: blur, {step}}}", f"- {{op: smooth, {step}}}")
    assert "Add to the end of the history of smooth:" in cli("gate", "old.yaml", "new.yaml").stdout


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (operator_file(EPS), operator_file(EPSILON.replace("0.5", "0.1"))),
        (operator_file(EPS), operator_file("{name: a, default: 0.5}, {name: b, default: 0.5}")),
        (operator_file(EPS), operator_file(EPSILON, op="smooth")),
        ("- op: blur", "- op: smooth"),
    ],
    ids=["another default", "two candidates", "another signature", "nothing to go by"],
)
def test_no_rename_is_offered_without_one_twin(old, new):
    findings = run(old, new).findings
    assert findings
    assert not [f for f in findings if "rename" in f"{f.message} {f.checkpoint}"]
