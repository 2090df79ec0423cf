"""Check, inspect, draw and migrate a saved model of any framework.

`model` is a program file, its folder or a path prefix. `source` names the release that saved it,
where the file does not. `ledger` is a Ledger or its location, by default `Ledger.default()`.
"""

import math
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from opledger._version import __version__
from opledger.analysis import checking
from opledger.analysis.comparing import Tolerance
from opledger.analysis.drawing import Drawing
from opledger.analysis.findings import Report
from opledger.analysis.framework import Framework
from opledger.analysis.locating import find_model, find_models
from opledger.analysis.pipeline import Context, ModelPaths, Pass, run_passes
from opledger.analysis.target import Target, Timelines
from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput, MissingDependency, OpledgerError
from opledger.frameworks.onnx.extra import require
from opledger.frameworks.onnx.framework import Onnx
from opledger.frameworks.paddle.framework import Paddle
from opledger.ledger import Ledger
from opledger.runtimes.verification import Verification
from opledger.store.files import StrPath

if TYPE_CHECKING:
    from opledger.analysis.migrating import Migration
    from opledger.domain.receipts import Comparison

FRAMEWORKS: tuple[Framework, ...] = (Paddle(), Onnx())

LedgerLike = Ledger | StrPath | None
# Starting a worker costs about as much as checking this much.
_MODELS_A_WORKER = 32
_BYTES_A_WORKER = 4 * 2**20


class _Job(NamedTuple):
    paths: ModelPaths
    label: str


def check(
    model: StrPath,
    target: str,
    *,
    source: str | None = None,
    ledger: LedgerLike = None,
    passes: Sequence[Pass] = (),
) -> Report:
    """Whether one model computes the same on `target`. `passes` run after the built-in checks."""
    with _context(model, target, source, ledger) as context:
        return checking.check_model(context, passes, _label(context.paths, model))


def check_all(
    models: Iterable[StrPath],
    target: str,
    *,
    source: str | None = None,
    ledger: LedgerLike = None,
    jobs: int = 1,
    progress: Callable[[int, int], None] | None = None,
) -> list[Report]:
    """Check each model, and each one under a folder. A bad file gets a report with an `error`.

    With `jobs`, up to that many processes share the work, unless `ledger` is already open.
    `progress` hears how many models are done, and how many there are.
    """
    with _timelines(ledger) as timelines:
        resolved = timelines.resolve(target)
        found: list[_Job | Report] = []
        for model in [models] if isinstance(models, str | os.PathLike) else models:
            try:
                found += [
                    _Job(paths, _label(paths, model)) for paths in find_models(model, FRAMEWORKS)
                ]
            except InvalidInput as error:
                found.append(Report(os.fspath(model), resolved.ref, error=str(error)))
        work = [item for item in found if isinstance(item, _Job)]
        workers = min(jobs, len(work), _worthwhile_workers(work))
        if workers > 1 and not isinstance(ledger, Ledger):
            results = _in_processes(work, target, source, ledger, workers)
        else:
            results = (_check_one(job, timelines, resolved, source) for job in work)
        reports = []
        for item in found:
            reports.append(item if isinstance(item, Report) else next(results))
            if progress:
                progress(len(reports), len(found))
        return reports


def inspect(
    model: StrPath, *, source: str | None = None, ledger: LedgerLike = None
) -> checking.Inspection:
    """The model's format, saving release and operators, and its verdict on every release."""
    with _context(model, None, source, ledger) as context:
        return checking.inspect_model(context)


def graph(
    model: StrPath,
    target: str | None = None,
    *,
    source: str | None = None,
    ledger: LedgerLike = None,
) -> Drawing:
    """The model's operator graph, with the findings for `target` if there is one."""
    with _context(model, target, source, ledger) as context:
        run_passes([checking.READ, checking.CONNECT], context)
        run_passes([checking.CHECK] if target else [], context)
        return Drawing(context.graph, context.findings)


def migrate(
    model: StrPath,
    target: str,
    output: StrPath | None = None,
    *,
    source: str | None = None,
    ledger: LedgerLike = None,
    force: bool = False,
    allow_lossy: bool = False,
    dry_run: bool = False,
    verify: bool = False,
    verify_with: tuple[StrPath, StrPath] | None = None,
    inputs: StrPath | None = None,
    passes: Sequence[Pass] = (),
    allow_unknown: bool = False,
    rtol: float | None = None,
    atol: float | None = None,
    to_format: str | None = None,
) -> "Migration":
    """Write a model that computes the same on `target`, or raise MigrationRefused.

    `verify` runs it before and after in this environment, and `verify_with` in those two
    interpreters, on seeded inputs or those of a .npy or .npz file. If the two runs differ it
    raises VerificationFailed; `rtol` and `atol` say by how much they may. `passes` run on the
    transformed program, before it is rechecked. `allow_unknown` goes on where nobody knows
    whether a node computes the same, and lists those in the result's `unknowns`.
    `to_format="pdmodel"` converts a PIR model even for a target that reads PIR.
    """
    from opledger.analysis.migrating import migrate_model

    if not (dry_run or (output and "\0" not in os.fspath(output))):
        raise InvalidInput("migrate needs an output path", "Give -o PATH, or --dry-run.")
    verification = None
    if verify or verify_with:
        pythons = (os.fspath(verify_with[0]), os.fspath(verify_with[1])) if verify_with else None
        verification = Verification(
            pythons, Path(inputs) if inputs else None, _tolerance(rtol, atol)
        )
    elif inputs or rtol is not None or atol is not None:
        option = "--inputs" if inputs else "--atol" if rtol is None else "--rtol"
        raise InvalidInput(f"{option} is for --verify-with or --verify")
    if inputs and not os.path.isfile(inputs):
        raise InvalidInput(f"{inputs} does not exist")
    with _context(model, target, source, ledger, allow_lossy, allow_unknown) as context:
        context.to_format = _written_format(context, to_format)
        return migrate_model(
            context,
            Path(output) if output else None,
            version=__version__,
            force=force,
            dry_run=dry_run,
            compare=partial(_compare, verification) if verification else None,
            passes=passes,
        )


def _tolerance(rtol: float | None, atol: float | None) -> Tolerance:
    given = {"relative": rtol, "absolute": atol}
    chosen = {name: value for name, value in given.items() if value is not None}
    if not all(0 <= value < math.inf for value in chosen.values()):
        raise InvalidInput("--rtol and --atol must be finite, and not negative")
    return Tolerance(**chosen)


def _written_format(context: Context, name: str | None) -> str | None:
    framework = context.get(checking.FRAMEWORK)
    if name is not None and name not in framework.formats_written:
        choices = " or ".join(framework.formats_written)
        raise InvalidInput(
            f"{context.paths.given} cannot be converted to the format {abridged(name)}",
            f"Give --to-format {choices}." if choices else "Leave out --to-format.",
        )
    return name


def _compare(request: Verification, context: Context, result: Path) -> "Comparison":
    """Run the model before and after, on the runtime of its framework."""
    if isinstance(context.get(checking.FRAMEWORK), Onnx):
        if request.pythons is None:
            require("Verifying an ONNX model", "onnxruntime")
        from opledger.runtimes.onnx.running import compare
    else:
        from opledger.runtimes.paddle.running import compare
    return compare(context, result, request)


def _open(location: StrPath | None) -> Ledger:
    return Ledger.default() if location is None else Ledger.open(location)


@contextmanager
def _timelines(ledger: LedgerLike) -> Iterator[Timelines]:
    if isinstance(ledger, Ledger):
        yield Timelines(ledger)
    else:
        with _open(ledger) as opened:
            yield Timelines(opened)


@contextmanager
def _context(
    model: StrPath,
    target: str | None,
    source: str | None,
    ledger: LedgerLike,
    allow_lossy: bool = False,
    allow_unknown: bool = False,
) -> Iterator[Context]:
    with _timelines(ledger) as timelines:
        resolved = None if target is None else timelines.resolve(target)
        paths = find_model(model, FRAMEWORKS)
        with checking.open_context(
            paths, FRAMEWORKS, timelines, resolved, source, allow_lossy, allow_unknown
        ) as context:
            yield context


def _label(paths: ModelPaths, given: StrPath) -> str:
    """Spell the model's path as the user did, trailing slash and all."""
    return os.fspath(given) if paths.given == Path(given) else str(paths.given)


def _check_one(job: _Job, timelines: Timelines, target: Target, source: str | None) -> Report:
    try:
        with checking.open_context(job.paths, FRAMEWORKS, timelines, target, source) as context:
            return checking.check_model(context, label=job.label)
    except (InvalidInput, MissingDependency) as error:
        return Report(job.label, target.ref, error=str(error))


def _worthwhile_workers(work: Sequence[_Job]) -> int:
    size = sum(map(os.path.getsize, filter(os.path.isfile, (job.paths.program for job in work))))
    return max(len(work) // _MODELS_A_WORKER, size // _BYTES_A_WORKER)


def _in_processes(
    work: Sequence[_Job], target: str, source: str | None, ledger: StrPath | None, count: int
) -> Iterator[Report]:
    from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
    from multiprocessing import get_context

    # Spawned, since an open SQLite connection must not cross a fork.
    pool = ProcessPoolExecutor(count, mp_context=get_context("spawn"))
    try:
        yield from pool.map(partial(_check_in_worker, target, source, ledger), work)
    except BrokenExecutor:
        hint = "It may have run out of memory; try --jobs 1."
        raise OpledgerError("a process died while checking the models", hint) from None
    finally:
        pool.shutdown(cancel_futures=True)


@cache
def _worker_target(target: str, ledger: str | None) -> tuple[Timelines, Target]:
    timelines = Timelines(_open(ledger))
    return timelines, timelines.resolve(target)


def _check_in_worker(target: str, source: str | None, ledger: StrPath | None, job: _Job) -> Report:
    return _check_one(
        job, *_worker_target(target, None if ledger is None else os.fspath(ledger)), source
    )
