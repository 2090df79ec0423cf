import ast
import shutil
import sys
from pathlib import Path

import pytest

from opledger import InvalidInput, Value
from opledger.frameworks.paddle import import_paddle
from opledger.runtimes.paddle import installation, probe


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """The file that another interpreter imports as paddle."""
    site = tmp_path / "site"
    site.mkdir()
    monkeypatch.setenv("PYTHONPATH", str(site))
    return Path(shutil.copy(Path(__file__).with_name("fake_paddle.py"), site / "paddle.py"))


def test_an_import_records_histories_and_signatures(installed, ledger):
    assert import_paddle(ledger).ref == "paddle@9.1.0"
    state = ledger.at("paddle@9.1.0")
    step = state.last_checkpoint("resize")
    assert step.note == "A step."
    assert [(c.kind, c.name, c.remark, c.default) for c in step.changes] == [
        ("NewAttr", "scale", "Größe", Value.of(0.1, "float32")),
        ("DeleteAttr", "old", "Gone.", None),
        ("BugfixWithBehaviorChanged", None, "Fixed.", None),
    ]
    signature = state.signature("resize", "program")
    assert [(attr.name, attr.extra) for attr in signature.attrs] == [
        ("scale", False),
        ("limit", True),
    ]
    assert [port.optional for port in (*signature.inputs, *signature.outputs)] == [False, True] * 2
    assert "measured_on" not in state.facts


def test_importing_again_appends_nothing_whatever_flags_are_set(installed, cli, monkeypatch):
    cli("init")
    first = cli("import", "paddle", "--python", sys.executable)
    assert first.stdout == "paddle@9.1.0: 1 checkpoint, 1 program operator; 7 events appended\n"
    monkeypatch.setenv("FLAGS_LIMIT", "1")
    assert cli("import", "paddle").stdout.endswith("; unchanged\n")


def test_a_development_build_needs_a_name(installed, ledger, monkeypatch):
    monkeypatch.setenv("FAKE_VERSION", "0.0.0")
    with pytest.raises(InvalidInput, match="development build"):
        import_paddle(ledger)
    assert import_paddle(ledger, ref="paddle@3.4.0.dev1").appended


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("raise ModuleNotFoundError(name='paddle')", "Paddle is not installed for"),
        ("import no_such_module", "it needs the module no_such_module"),
        ("raise ImportError('libgomp.so.1 is missing')", "libgomp.so.1 is missing"),
        ("import os; os._exit(7)", "exit status 7"),
        ("", "another package named paddle"),
    ],
)
def test_a_broken_installation_is_named_and_nothing_is_written(installed, cli, source, cause):
    installed.write_text(source)
    cli("init")
    result = cli("import", "paddle")
    assert (result.exit_code, result.stdout) == (2, "")
    assert cause in result.stderr
    assert cli("verify", "--format", "json").json["size"] == 0


@pytest.mark.parametrize("python", ["no-such-python", "."])
def test_an_interpreter_that_cannot_run_is_named(ledger, python):
    with pytest.raises(InvalidInput, match=f"cannot run {python}"):
        import_paddle(ledger, python)


def test_an_interpreter_that_hangs_is_stopped(installed, ledger, monkeypatch):
    installed.write_text("import time; time.sleep(60)")
    monkeypatch.setattr(installation, "TIME_LIMIT_SECONDS", 0.2)
    with pytest.raises(InvalidInput, match="did not finish"):
        import_paddle(ledger)


def test_the_probe_needs_only_python_3_7_and_its_standard_library():
    tree = ast.parse(Path(probe.__file__).read_text("utf-8"), feature_version=(3, 7))
    modules = {n.module for n in ast.walk(tree) if isinstance(n, ast.ImportFrom)}
    modules |= {a.name for n in ast.walk(tree) if isinstance(n, ast.Import) for a in n.names}
    assert modules <= sys.stdlib_module_names
