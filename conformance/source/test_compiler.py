"""Our preprocessor and constant evaluator, against a real C++ compiler."""

import shutil
import subprocess

import pytest

from opledger.sources.files import SourceFile
from opledger.sources.paddle.expressions import evaluate_text
from opledger.sources.paddle.preprocessor import Preprocessed
from opledger.sources.paddle.writer import expression
from tests.sources.paddle.samples import EXPRESSIONS, MACROS

COMPILER = shutil.which("c++")

pytestmark = pytest.mark.skipif(not COMPILER, reason="needs a C++ compiler")

AWKWARD = r"""
#define SELF(x) x SELF(x)
#define PING PONG ping
#define PONG PING pong
#define QUOTE(...) #__VA_ARGS__
#define SHOW(x) QUOTE(x)
#define GLUE(a, b, c) a ## b ## c
#define LOG(format, ...) log(format, ##__VA_ARGS__)
#define NOTHING
#define LATER SELF
#define NONE() none
SELF(1) PING QUOTE( a  +  "b\n", 'c' ) SHOW(PING) GLUE(x, , z) GLUE(, , ) GLUE(1, 2, 3)
LOG("a") LOG("a", (1, 2), 3) LATER(2) SELF NONE() NONE SELF(NOTHING)
#if !defined(MISSING) && (MISSING + 2) * 3 == 6 || 1 / 0
taken
#elif 1 / 0
#else
#endif
"""


def tokens(text):
    return [token.text for token in Preprocessed(SourceFile("a.cc", text), {}, ()).tokens]


@pytest.mark.parametrize("text", [MACROS, "#define WIDE 2\n" + MACROS, AWKWARD], ids=range(3))
def test_macros_expand_to_the_same_tokens(text):
    command = [COMPILER, "-E", "-P", "-x", "c++", "-"]
    theirs = subprocess.run(command, input=text.encode(), capture_output=True, check=True).stdout
    assert tokens(text.encode()) == tokens(theirs)


def test_expressions_have_the_same_types_and_values(tmp_path):
    checks = "\n".join(
        f'  if (!same({text}, {expression(evaluate_text(text))})) std::printf("{index} ");'
        for index, (text, _, _) in enumerate(EXPRESSIONS)
    )
    headers = ("cmath", "cstdint", "cstdio", "limits", "string", "vector")
    (tmp_path / "check.cc").write_text(
        "".join(f"#include <{header}>\n" for header in headers)
        + "template <class A, class B> bool same(const A&, const B&) { return false; }\n"
        + "template <class A> bool same(const A& a, const A& b) { return a == b; }\n"
        + "template <size_t N> bool same(const char (&a)[N], const std::string& b)"
        + " { return a == b; }\n"
        + f"int main() {{\n{checks}\n}}\n",
        encoding="utf-8",
    )
    subprocess.run([COMPILER, "-std=c++17", "check.cc", "-o", "check"], cwd=tmp_path, check=True)
    wrong = subprocess.run([tmp_path / "check"], capture_output=True, check=True).stdout.split()
    assert [EXPRESSIONS[int(index)][0] for index in wrong] == []
