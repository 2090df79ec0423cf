"""Imports the operators of an installed Paddle, by running probe.py in its interpreter."""

from __future__ import annotations

import json
import os
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from opledger.domain.errors import InvalidInput
from opledger.domain.refs import parse_release
from opledger.domain.snapshots import Snapshot
from opledger.runtimes.launcher import ScriptExit, launch
from opledger.runtimes.paddle.snapshot import snapshot_of
from opledger.store.files import StrPath

if TYPE_CHECKING:
    from opledger.ledger import Imported, Ledger

TIME_LIMIT_SECONDS = 600
_NAME_THE_INTERPRETER = "Name the Python of an environment that has Paddle: --python EXE."
_UNVERSIONED = "0.0.0"  # what Paddle's nightly and local builds call themselves


def import_paddle(
    ledger: Ledger, python: StrPath | None = None, *, ref: str | None = None, replace: bool = False
) -> Imported:
    """Record the Paddle that `python` imports, as `paddle@VERSION` unless `ref` names it.

    Importing the same release again appends nothing.
    """
    if ref is not None:
        parse_release(ref)
    version, snapshot = read_paddle(python)
    if ref is None and version == _UNVERSIONED:
        raise InvalidInput(
            f"this Paddle is a development build, whose version is {version}",
            "Give it a name that sorts where it belongs: --as paddle@3.4.0.dev1.",
        )
    return ledger.import_release(ref or f"paddle@{version}", snapshot, replace=replace)


def read_paddle(python: StrPath | None = None) -> tuple[str, Snapshot]:
    """The version and the operators of the Paddle that `python` imports, by default our own."""
    report = run_probe(os.fspath(python or sys.executable))
    return report["version"], snapshot_of(report)


def run_probe(python: str) -> dict[str, Any]:
    # FLAGS_* would change the defaults that Paddle reports.
    environment = {name: value for name, value in os.environ.items() if name[:6] != "FLAGS_"}
    with tempfile.TemporaryDirectory(prefix="opledger-") as folder:
        output = Path(folder, "report.json")
        ended = launch(
            python,
            Path(__file__).with_name("probe.py"),
            output,
            time_limit=TIME_LIMIT_SECONDS,
            environment=environment,
            hint=_NAME_THE_INTERPRETER,
        )
        if ended.status is None or not output.exists():
            raise _failure(python, ended)
        report: dict[str, Any] = json.loads(output.read_bytes())
    if report.get("missing") == "paddle":
        raise InvalidInput(f"Paddle is not installed for {python}", _NAME_THE_INTERPRETER)
    if "missing" in report:
        raise InvalidInput(
            f"the Paddle of {python} cannot be imported: it needs the module {report['missing']}",
            "Install that in the same environment.",
        )
    return report


def _failure(python: str, ended: ScriptExit) -> InvalidInput:
    if ended.status is None:
        return InvalidInput(f"{python} did not finish reading Paddle in {ended.time_limit} seconds")
    cause = ended.last_error or "it wrote no report"
    return InvalidInput(
        f"{python} could not read Paddle (exit status {ended.status}): {cause}",
        'It must be Python 3.7 or later, and able to run "import paddle".',
    )
