"""`opledger measure`."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from opledger.cli.options import LedgerOption, open_ledger
from opledger.cli.output import count, echo, progress, say, warn
from opledger.cli.usage import CommandSet
from opledger.ledger.progress import show_progress

app = CommandSet()
_LINES_A_STAGE = 10


@app.command()
def measure(
    runtime: Annotated[
        str,
        typer.Argument(
            metavar="RUNTIME", help="onnxruntime, opencv or openvino; with --runner, any name."
        ),
    ],
    release: Annotated[
        str, typer.Option("--as", metavar="REGISTRY@NAME", help="The target to record.")
    ],
    python: Annotated[
        str | None,
        typer.Option(metavar="EXE", help="The Python that has the runtime. Default: opledger's."),
    ] = None,
    runner: Annotated[
        str | None, typer.Option(metavar="COMMAND", help="Your own program that runs the models.")
    ] = None,
    operators: Annotated[
        list[str] | None,
        typer.Option("--op", metavar="NAME", help="Run only this operator's cases. Repeatable."),
    ] = None,
    time_limit: Annotated[
        float, typer.Option(metavar="SECONDS", help="After this long, a model counts as hung.")
    ] = 60,
    replace: Annotated[
        bool, typer.Option("--replace", help="Retract a release of that name, and record this one.")
    ] = False,
    ledger: LedgerOption = None,
) -> None:
    """Run small ONNX models on a runtime, and record it as a target for check and migrate.

    It takes minutes. If it is interrupted, the same command resumes.

    Example: opledger measure onnxruntime --as device@1.0 --python venv/bin/python
    """
    from opledger.sweep import measuring

    with open_ledger(ledger, write=True) as opened:
        shown = show_progress.set(progress if sys.stderr.isatty() else _logged_progress)
        try:
            imported = measuring.measure(
                opened, runtime, release, python=python, runner=runner, operators=operators or (),
                time_limit=time_limit, replace=replace,
            )  # fmt: skip
        finally:
            show_progress.reset(shown)
        coverage = opened.at(imported.ref).snapshot().coverage
    for warning in imported.warnings:
        warn(warning)
    tried = [each for dialect in coverage.values() for each in dialect.values()]
    working = sum(any(trials.worked is not None for trials in each.trials) for each in tried)
    outcome = f"{count(imported.appended, 'event')} appended" if imported.appended else "unchanged"
    echo(f"{imported.ref}: {working} of {count(len(tried), 'operator')} ran correctly; {outcome}")


@contextmanager
def _logged_progress(label: str, total: int) -> Iterator[Callable[[int], None]]:
    """A few plain lines, for a log."""
    done = 0

    def advance(more: int) -> None:
        nonlocal done
        before, done = done, done + more
        if done * _LINES_A_STAGE // total > before * _LINES_A_STAGE // total:
            say(f"{label}: {done:,} of {total:,}")

    yield advance
