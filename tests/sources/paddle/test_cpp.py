import sys

import pytest

from opledger import InvalidInput, MissingDependency
from opledger.frameworks.sources import read_source
from opledger.sources.paddle import syntax
from tests.sources.paddle.samples import MACROS
from tests.sources.trees import changes, read, registration, write

BLUR = """\
// Blurs an image: 模糊.
REGISTER_OP_VERSION(blur)
    .AddCheckpoint(R"DOC(Two
lines; and "quotes")DOC",
        ::paddle::framework::compatible::OpVersionDesc()
            .NewAttr("sigma", "How " "wide.", 0.5f)  // .NewAttr("no", "", 1)
            .DeleteInput("Mask", "Unused."))
    .AddCheckpoint("Fix edges.", compatible::OpVersionDesc{}
        .BugfixWithBehaviorChanged("Edges mirror."));
"""
BRANCHES = """\
REGISTER_OP_VERSION(blur)
#ifdef WITH_NPU
    .AddCheckpoint("a", OpVersionDesc().NewOutput("Scratch", ""));
#else
    .AddCheckpoint("b", OpVersionDesc().NewInput("Mask", ""));
#endif
#ifdef UNRELATED
int x;
#endif
"""


def test_a_chain_gives_checkpoints_with_their_lines():
    source = read("blur.cc", BLUR)
    first, second = source.snapshot.histories["blur"]
    assert changes(source, "blur") == [
        ["NewAttr sigma: float32 = 0.5", "DeleteInput Mask"],
        ["BugfixWithBehaviorChanged"],
    ]
    assert (first.note, first.changes[0].remark) == ('Two\nlines; and "quotes"', "How wide.")
    assert [fact.provenance.line for fact in (first, *first.changes, second)] == [3, 6, 7, 8]
    assert (source.snapshot.evidence, first.provenance.file) == ("source", "blur.cc")


@pytest.mark.parametrize(
    "saved",
    [
        BLUR.encode("utf-8-sig"),
        BLUR.replace("\n", "\r\n").encode(),
        BLUR.replace("\n", "\r").encode(),
        BLUR.encode("gbk"),
        BLUR.rstrip().encode(),
    ],
    ids=["bom", "crlf", "cr", "gbk comment", "no final newline"],
)
def test_how_a_file_is_saved_does_not_matter(saved):
    history = read("blur.cc", saved).snapshot.histories["blur"]
    assert history == read("blur.cc", BLUR).snapshot.histories["blur"]
    assert history[1].provenance.line == 8


def test_utf16_in_a_tree_is_refused_and_not_passed_over():
    write("tree/blur.cc", BLUR.encode("utf-16"))
    with pytest.raises(InvalidInput, match=r"blur\.cc:1: .*UTF-16"):
        read_source("tree")


def test_comments_strings_dead_branches_and_tests_register_nothing():
    one_line = registration("ghost").replace("\n", "")
    write(
        "tree/real.cc",
        f'// {one_line}\n// \\\n{one_line}\n/* {one_line} */\nauto a = R"x({one_line})x";\n'
        "char q = '\"'; auto b = \"REGISTER_OP_VERSION(ghost);\"; int n = 1'000;\n"
        f"#if 0\ndon't\n{one_line}\n#endif\n#define UNUSED {one_line}\n{registration('real')}",
    )
    for name in ("a_test.cc", "test_a.cc", "a_tester.cc", "test/a.cc", ".cache/a.cc"):
        write(f"tree/{name}", registration("ghost"))
    write("tree/latest.cc", registration("latest"))
    assert read_source("tree").snapshot.version_map() == {"latest": 1, "real": 1}


@pytest.mark.parametrize(("defines", "width"), [((), 8), (["WIDE"], 32), (["WIDE=2"], 64)])
def test_macros_register_as_a_compiler_would_have_it(defines, width):
    source = read("many.cc", MACROS, defines=defines)
    assert changes(source, "tile") == [[f"NewAttr pad: int32[] = [1, {width}]"]]
    assert changes(source, "late") == [["NewAttr pad: int32[] = [1, 0]"]]
    assert set(source.snapshot.histories) == {"crop", "crop_grad", "tile", "tile_grad", "late"}
    assert source.snapshot.histories["tile"][0].provenance.line == 18
    assert "WIDE is" in source.notes[0]


def test_a_macro_of_a_header_registers_for_other_files():
    inner = registration("op", '.NewAttr("n", "", LIMIT)').replace("\n", " ")
    write(
        "tree/a.h",
        f"#ifndef A_H_\n#define A_H_\n#define LIMIT 3\n#define INNER(op) {inner}\n#endif",
    )
    write("tree/b.h", "#define OUTER(op) INNER(op)")
    write("tree/c.cc", '#include "b.h"\nOUTER(blur)')
    source = read_source("tree")
    assert (changes(source, "blur"), source.notes) == ([["NewAttr n: int32 = 3"]], ())


def test_the_branch_that_was_assumed_is_named():
    plain, npu = read("a.cc", BRANCHES), read("a.cc", BRANCHES, defines=["WITH_NPU"])
    assert changes(plain, "blur") == [["NewInput Mask"]]
    assert changes(npu, "blur") == [["NewOutput Scratch"]]
    assert plain.notes == ("a.cc:2: assumed that WITH_NPU is not defined",)
    assert npu.notes == ("a.cc:2: assumed that WITH_NPU is defined (-D)",)


def test_a_registration_that_a_branch_leaves_out_is_mentioned():
    source = read("a.cc", f"#if GPU\n#if NEW\n{registration('blur')}#endif\n#endif")
    assert source.is_empty
    assert source.notes == ("a.cc:1: assumed that GPU is not defined",)


def test_a_condition_must_be_understood_only_if_a_registration_depends_on_it():
    assert read("a.cc", f"#if AT_LEAST(8)\nint x;\n#endif\n{registration('blur')}").notes == ()
    guarded = f"#if AT_LEAST(8)\n{registration('blur')}#endif"
    with pytest.raises(InvalidInput, match=r"a\.cc:1: cannot evaluate.*AT_LEAST"):
        read("a.cc", guarded)
    assert not read("a.cc", guarded, defines=["AT_LEAST(n)=(9 >= n)"]).is_empty


def test_pass_capabilities_are_read():
    text = """
        REGISTER_PASS_CAPABILITY(always);
        REGISTER_PASS_CAPABILITY(
            fuse)
            .AddCombination(ns::OpVersionComparatorCombination().LE("a", 1).EQ("b", 0))
            .AddCombination(OpVersionComparatorCombination().GE("a", 3).NE("b", 2));
    """
    passes = read("fuse.cc", text).snapshot.passes
    assert passes["always"].combinations == ()
    assert [[str(each) for each in one] for one in passes["fuse"].combinations] == [
        ["a <= 1", "b == 0"],
        ["a >= 3", "b != 2"],
    ]


BOMB = "#define A0 x x\n" + "".join(f"#define A{n + 1} A{n} A{n}\n" for n in range(40)) + "A40\n"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (registration("a", '\n.NewAttr("n", "", kSize)'), ":3: .*cannot tell the value of 'kSize'"),
        (registration("a", '\n\n.NewAtr("n", "", 1)'), ":4: .*unknown method.*\nDid you mean"),
        (registration("a", '.NewAttr("n", 1)'), ":2: .*NewAttr takes"),
        (registration("a", '.NewInput("", "")'), ":2: .*bad name"),
        (registration("a", '.NewInput(1, "")'), ":2: .*string is needed"),
        (registration("a", '.NewInput("n" "", ""'), r":\d: .*not valid C\+\+"),
        (registration("a", '.NewInput("é", "")').encode("latin-1"), ":2: .*not UTF-8"),
        (registration("a").replace(";", ""), ":1: .*no closing semicolon"),
        (registration("a").replace(";", "") + registration("b"), r":\d: .*not valid C\+\+"),
        (registration("a") * 2, ":3: operator a is already registered at a.cc:1"),
        (registration('"a"'), ":1: .*one bare name"),
        ('REGISTER_OP_VERSION(a).AddCheckpoint("n", Describe());', ":1: .*expected a chain"),
        ('auto& v = Find("a");\nv.AddCheckpoint("n", OpVersionDesc());', ":2: .*called outside"),
        ("#define R(op) REGISTER_OP_VERSION(op);\nFOR_EACH(R)", ":2: R registers operators"),
        ("#define R(op) REGISTER_OP_VERSION(op);\nR(a, b)", ":2: R registers operators"),
        (f"int x;\n/* never closed\n{registration('a')}", ":2: .*never closed"),
        (f"#ifdef X\n{registration('a')}", ":1: .*no #endif"),
        (f"{registration('a')}#endif", ":3: .*no #if"),
        (registration("a") + BOMB, ":44: macros expand to more than"),
        (f"#define I(x) x\n{'I(' * 99}1{')' * 99}{registration('a')}", ":2: macros nest"),
    ],
    ids=lambda value: str(value)[-24:],
)  # fmt: skip
def test_what_cannot_be_understood_stops_with_file_and_line(text, message, monkeypatch):
    monkeypatch.setattr("opledger.sources.paddle.macros.MAX_EXPANDED_TOKENS", 20_000)
    with pytest.raises(InvalidInput, match=rf"^a\.cc{message}"):
        read("a.cc", text)


def test_without_the_extra_the_error_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "tree_sitter_cpp", None)
    syntax._parser.cache_clear()
    with pytest.raises(MissingDependency, match=r"\[cpp\]"):
        read("a.cc", registration("a"))
    assert not read("ops.yaml", "- op: a").is_empty
