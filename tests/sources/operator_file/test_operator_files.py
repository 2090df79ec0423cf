import json
from pathlib import Path

import jsonschema
import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML

from opledger import Change, Checkpoint, InvalidInput, Value
from opledger.frameworks.sources import read_source
from opledger.sources.operator_file.writer import checkpoints_as_yaml
from tests.conftest import ROOT
from tests.sources.trees import changes, read, registration, write

EXAMPLE = (ROOT / "examples" / "ops.yaml").read_text("utf-8")
AS_JSON = json.dumps(YAML(typ="safe").load(EXAMPLE), indent="\t")


def with_default(written):
    return f"- op: a\n  version:\n  - checkpoint: n\n    action:\n    - {{add_attr: b, {written}}}"


@pytest.mark.parametrize(
    ("written", "type", "value"),
    [
        ("default: 1e-5", "float64", 1e-5),
        ("default: no", "string", "no"),
        ('default: "false"', "string", "false"),
        ("default: false", "bool", False),
        ("default: 1.0", "float64", 1.0),
        ("default: 1", "int64", 1),
        ('default: "1e-5"', "string", "1e-5"),
        ("default: 12:30", "string", "12:30"),
        ("default: 2026-03-01", "string", "2026-03-01"),
        ("default: -.inf", "float64", float("-inf")),
        ("default: Infinity, type: float32", "float32", float("inf")),
        ("default: 'inf'", "string", "inf"),
        ("default: null", "none", None),
        ("default: None", "none", None),
        ("default: None, type: int64", "none", None),
        ("default: 'None'", "string", "None"),
        ("default: none", "string", "none"),
        ("default: True", "bool", True),
        ("default: !!str 1", "string", "1"),
        ("default: [1, 2.5]", "float64[]", [1.0, 2.5]),
        ("default: '1.0f'", "string", "1.0f"),
        ("default: no, type: bool", "bool", False),
        ("default: 1.10, type: string", "string", "1.10"),
        ("default: 1, type: float32", "float32", 1.0),
        ("default: [], type: 'int32[]'", "int32[]", []),
        ("default: {type: int32, value: 7}", "int32", 7),
        ('default: "\\ud83d\\ude00"', "string", "\U0001f600"),
    ],
)
def test_a_value_is_what_its_author_meant(written, type, value):
    history = read("ops.yaml", with_default(written)).snapshot.histories["a"]
    assert history[0].changes[0].default == Value.of(value, type)


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("None\n    type: string", "None could be no value or text"),
        ("{type: string, value: None}", "None could be no value or text"),
        ("[a, None]\n    type: string[]", "None could be no value or text"),
        ("[None, None]", "bad value"),
        ("[1, None]", "ambiguous"),
        ("(1, 2)", "looks like Python"),
        ("()", "looks like Python"),
        ("float('inf')", "looks like Python"),
        ("-math.inf", "looks like Python"),
        ("np.float32(1)", "looks like Python"),
        ("b'x'", "looks like Python"),
    ],
)
def test_python_is_never_taken_for_text(written, message):
    text = f"- op: a\n  signature:\n   attrs:\n   -\n    name: w\n    default: {written}"
    with pytest.raises(InvalidInput, match=f"ops.yaml:6: .*{message}"):
        read_source(write("ops.yaml", text.encode()))


def test_none_is_null_throughout_the_file():
    text = """
        registry: null
        ops:
          - {op: a, signature: {attrs: [{name: w, type: int64, default: null}]}, version: null}
          - {op: b, signature: null}
        rules:
          - {name: r, ops: {default: a}, effect: same, summary: s, since: "2", until: null,
             when: [{attr: w, one_of: [null, 1]}]}
    """
    assert read("ops.yaml", text.replace("null", "None")) == read("ops.yaml", text)


def test_text_is_taken_as_written_where_text_is_wanted():
    text = """
        ops:
          - {op: true, version: [{checkpoint: 1.10, action: [{add_input: 0x1}]}]}
        rules:
          - {name: r, ops: {default: a}, effect: same, summary: s, since: 3.10}
    """
    source = read("ops.yaml", text)
    assert changes(source, "true") == [["NewInput 0x1"]]
    assert source.snapshot.histories["true"][0].note == "1.10"
    assert source.rules[0].since == "3.10"


def test_the_example_holds_histories_signatures_passes_and_rules():
    source = read("ops.yaml", EXAMPLE)
    snapshot = source.snapshot
    assert (snapshot.evidence, snapshot.version_map()) == ("declared", {"resize": 2, "rms_norm": 1})
    assert str(snapshot.signatures["default"]["rms_norm"].attr("epsilon")) == "float32 = 1e-05"
    assert snapshot.passes["fuse_resize_norm"].evaluate(snapshot.version_map()).compatible
    lines = EXAMPLE.splitlines()
    assert (
        "add_input: Size" in lines[snapshot.histories["resize"][1].changes[1].provenance.line - 1]
    )
    assert source.rules[0].name in lines[source.rules[0].provenance.line - 1]


@pytest.mark.parametrize(
    "saved",
    [
        EXAMPLE.encode("utf-8-sig"),
        EXAMPLE.encode("utf-16"),
        EXAMPLE.replace("\n", "\r\n").encode(),
        f"---\n{EXAMPLE}\n# 缩放\n---\n".encode(),
        AS_JSON.encode(),
    ],
    ids=["bom", "utf-16", "crlf", "markers", "json"],
)
def test_how_a_file_is_saved_does_not_matter_even_in_a_tree(saved):
    write("tree/image.yml", saved)
    write("tree/ci.yml", "rules:\n  - when: {{ not yaml")
    source, clean = read_source("tree"), read("ops.yaml", EXAMPLE)
    assert (source.snapshot, source.rules) == (clean.snapshot, clean.rules)


def test_aliases_and_merge_keys_work():
    text = """
        - &first {op: a, version: [{checkpoint: n, action: [{add_input: X}]}]}
        - {<<: *first, op: b}
    """
    assert read("ops.yaml", text).snapshot.version_map() == {"a": 1, "b": 1}


def test_a_signature_can_go_with_a_history_in_cpp():
    write("tree/blur.cc", registration("blur"))
    write("tree/ops.yaml", "- {op: blur, signature: {inputs: [In]}}")
    snapshot = read_source("tree").snapshot
    assert (snapshot.version_map(), list(snapshot.signatures["default"])) == ({"blur": 1}, ["blur"])


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("- op: a\n  op: b", "2: duplicate key 'op', first on line 1"),
        ('[{"op": "a",\n"op": "b"}]', "2: duplicate key"),
        ("- op: a\n- op: a", "2: .*already registered at ops.yaml:1"),
        ("- op: a\n  versions: []", "2: unknown key 'versions'\nDid you mean version"),
        ("- op: a\n\tversion: []", "2: not valid YAML"),
        ("- op: a\n---\n- op: b", "3: a second YAML document"),
        ("- version: []", "1: `op` is missing"),
        ("- op: a\n  version: 2", "2: expected a list"),
        ("just words", "1: expected a list of operators"),
        ("- op: a\n- op: é".encode("latin-1"), "2: not text"),
        ("- op: !!python/name:os.getcwd a", "1: the YAML tag"),
        ("- op: *nowhere", "1: not valid YAML"),
        ("%YAML 9.9\n---\n- op: a", r"\d: not valid YAML"),
        (BOMB, r"\d+: aliases expand to more than"),
        ("&a [*a]", "1: nested more than"),
        ("[" * 70 + "]" * 70, "1: nested more than"),
        (with_default("default: "), "5: the default is blank"),
        (with_default("default: []"), r"5: the type of \[\] is ambiguous"),
        (with_default("default: [1, a]"), "5: .*ambiguous"),
        (with_default("default: 1.0f"), r"5: .*looks like C\+\+"),
        (with_default("default: NaN"), "5: NaN could be a number or text"),
        (with_default("default: 1e999"), "5: .*not a valid float"),
        (with_default("default: 99999999999999999999"), "5: .*does not fit in int64"),
        (with_default("default: 1.5, type: int32"), "5: .*not of type int32"),
        (with_default("default: 1, type: float"), "5: type 'float'"),
        (with_default("type: int32"), "5: .*`type` needs a `default`"),
        (with_default("delete_attr: c"), "5: an action has exactly one of"),
        ("- op: a\n  signature:\n    attrs:\n    - name: n", "4: attribute n needs a type"),
        ("- op: a\n  signature:\n    inputs: [X, X]", "3: a has X twice"),
        ("passes:\n- pass: p\n  combinations:\n  - [a < 2]", "4: .*not a version constraint"),
        ("rules:\n- name: r\n  ops: {default: a}\n  summary: s\n  effect: bad", "5: effect 'bad'"),
    ],
    ids=lambda value: str(value)[-24:],
)
def test_a_bad_file_is_refused_with_its_line_and_the_cause(text, message):
    with pytest.raises(InvalidInput, match=rf"^ops\.yaml:{message}"):
        read("ops.yaml", text)


def test_a_file_over_the_size_limit_is_refused():
    with pytest.raises(InvalidInput, match="over the limit of 16 MiB"):
        read("ops.yaml", b"#" * (16 * 2**20 + 1))


def test_the_published_schema_takes_good_files_and_refuses_bad_ones():
    schema = json.loads((ROOT / "schemas" / "operator-file.json").read_bytes())
    validator = jsonschema.Draft202012Validator(schema)
    example = json.loads(AS_JSON)
    validator.validate(example)
    validator.validate(example["ops"])
    for path in Path(ROOT, "tools", "catalog", "rules").glob("paddle*.yaml"):
        validator.validate({"rules": YAML(typ="safe").load(path)["rules"][:5]})
    for old, new in (("add_input", "new_input"), ("float32", "float"), ("<=", "<"), ("when", "if")):
        assert not validator.is_valid(json.loads(AS_JSON.replace(old, new))), new


@given(
    st.text(max_size=20).map(str.strip),
    st.text(max_size=20).map(Value.of)
    | st.floats().map(Value.of)
    | st.binary(max_size=4).map(Value.of)
    | st.booleans().map(lambda flag: Value.of(flag, "scalar"))
    | st.lists(st.floats(width=32), max_size=3).map(lambda items: Value.of(items, "float32[]")),
)
def test_a_written_checkpoint_reads_back(note, value):
    step = Checkpoint(1, note, (Change("NewAttr", "no", note, value),))
    lines = checkpoints_as_yaml([step]).split("\n")
    text = "- op: a\n  version:\n" + "".join(f"    {line}\n" for line in lines)
    assert read("ops.yaml", text.encode()).snapshot.histories["a"] == (step,)
