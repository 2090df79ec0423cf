"""The examples in the README and docs/ run, in page order, in a copy of examples/'s parent."""

import re
import shlex
import shutil
from collections import Counter
from pathlib import Path

import pytest

from tools import python_reference, reference, results

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|console)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def matches(expected, output):
    """A line of `...` stands for any lines, and `...` within a line for any text."""
    pattern = "".join(
        r"(?:.*\n)*?" if line == "..." else ".*".join(map(re.escape, line.split("..."))) + r"\n"
        for line in expected
    )
    return re.fullmatch(pattern, "".join(f"{line.rstrip()}\n" for line in output.splitlines()))


def run_console(block, cli):
    for session in re.split(r"^\$ ", block, flags=re.MULTILINE)[1:]:
        command, *expected = session.rstrip("\n").split("\n")
        program, *arguments = shlex.split(command, comments=True)
        assert program == "opledger", command
        result = cli(*arguments)
        assert result.exit_code != 2 or "error:" in session, f"{command}\n{result.stderr}"
        outputs = (result.stdout, result.stderr + result.stdout, result.stdout + result.stderr)
        assert any(matches(expected, text) for text in outputs), f"{command}\n{outputs[1]}"


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_examples_run_and_print_what_is_shown(page, cli):
    shutil.copytree(ROOT / "examples", "examples")
    namespace = {}
    for language, block in BLOCK.findall(page.read_text("utf-8")):
        if language == "python":
            exec(compile(block, str(page), "exec"), namespace)
        else:
            run_console(block, cli)


def anchors(page):
    """As GitHub makes them: a repeated heading gets -1, -2 and so on."""
    headings = re.findall(r"^#+ (.*)", page.read_text("utf-8"), re.MULTILINE)
    slugs = Counter(re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings)
    return {f"{slug}-{n}" if n else slug for slug, count in slugs.items() for n in range(count)}


def test_links_lead_somewhere():
    broken = []
    for page in PAGES:
        for path, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]*))?\)", page.read_text("utf-8")):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.name}: {path}#{anchor}")
    assert not broken


def test_the_readme_lists_every_page():
    readme = PAGES[0].read_text("utf-8")
    names = [page.relative_to(ROOT).as_posix() for page in PAGES[1:]]
    assert not [name for name in names if f"({name})" not in readme]


@pytest.mark.parametrize(
    "tool", [reference, python_reference, results], ids=lambda tool: tool.PAGE.name
)
def test_a_generated_page_is_fresh(tool):
    assert tool.PAGE.read_text("utf-8") == tool.generate(), "run `make generated`"


def test_every_command_has_an_example_and_every_parameter_a_meaning():
    for path, command in reference.commands():
        assert "Example: opledger" in command.help, path
        assert not [parameter.name for parameter in command.params if not parameter.help], path


def test_every_public_name_has_a_docstring():
    assert python_reference.undocumented() == []
