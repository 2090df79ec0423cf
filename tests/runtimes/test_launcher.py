import os
import sys
from pathlib import Path

import pytest

from opledger import InvalidInput
from opledger.runtimes.launcher import launch


def launched(source, python=sys.executable, time_limit=60, **options):
    Path("script.py").write_text(source)
    return launch(python, Path("script.py"), "argument", time_limit=time_limit, **options)


def test_neither_a_neighbour_nor_the_working_folder_shadows_a_module():
    Path("json.py").write_text("raise SystemExit('shadowed')")
    ended = launched("import json, sys; print(json.dumps(sys.argv[1:]))")
    assert (ended.status, ended.stdout) == (0, '["argument"]\n')


@pytest.mark.parametrize(
    ("source", "failure"),
    [
        ("raise ValueError('no kernel')", "ValueError: no kernel"),
        ("import os; os._exit(7)", "it ended with status 7 and no result"),
        ("import os; os.write(2, b'bad \\xff'); os._exit(1)", "bad \ufffd"),
        pytest.param(
            "import os; os.write(2, b'a log line'); os.kill(os.getpid(), 9)",
            "it crashed with signal 9",
            marks=pytest.mark.skipif(os.name != "posix", reason="needs signals"),
        ),
    ],
)
def test_a_failure_is_a_result_that_names_its_cause(source, failure):
    assert launched(source).failure == failure


def test_a_script_that_hangs_is_stopped():
    ended = launched("import time; time.sleep(60)", time_limit=0.2)
    assert (ended.status, ended.failure) == (None, "it took more than 0.2 seconds")


def test_a_relative_interpreter_counts_from_our_folder_and_not_the_scripts(tmp_path):
    (elsewhere := tmp_path / "one" / "two").mkdir(parents=True)
    ended = launched(
        "import os; print(os.getcwd())", os.path.relpath(sys.executable), cwd=elsewhere
    )
    assert elsewhere.samefile(ended.stdout.strip())


def test_an_interpreter_that_cannot_start_is_an_error_with_the_callers_hint():
    with pytest.raises(InvalidInput, match="cannot run nowhere") as caught:
        launched("", "nowhere", hint="Name another.")
    assert caught.value.hint == "Name another."
