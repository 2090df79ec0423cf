"""Runs the sweep on a user's runtime, and records it as a target in their ledger."""

import hashlib
import os
import shlex
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from opledger.domain.errors import InvalidInput, WriteRefused, nearest_names
from opledger.domain.refs import parse_release
from opledger.frameworks.onnx.extra import REGISTRY, require
from opledger.ledger import Imported, Ledger
from opledger.ledger.catalog import cache_folders
from opledger.runtimes.requests import Runner
from opledger.store.files import StrPath
from opledger.sweep.results import Results

if TYPE_CHECKING:
    from opledger.sweep.onnx.snapshot import OnnxReader

_BUILT_IN = ("onnxruntime", "opencv", "openvino")
_FRAMEWORKS = (REGISTRY, "paddle")


def measure(
    ledger: Ledger,
    runtime: str,
    ref: str,
    *,
    python: StrPath | None = None,
    runner: str | Sequence[str] | None = None,
    operators: Sequence[str] = (),
    time_limit: float = 60,
    replace: bool = False,
) -> Imported:
    """Run small ONNX models on a runtime, and record what works as the release `ref`.

    `runtime` is onnxruntime, opencv or openvino, as installed for `python`; with the command of a
    `runner`, it is any name. `operators` limits the sweep, and leaves the others unknown.
    `time_limit` is in seconds, for one model. After an interruption, the same call resumes.
    """
    _check_release(ledger, ref, replace)
    if not 0 < time_limit <= 86_400:
        raise InvalidInput(f"the time limit is {time_limit}, and must be up to 86400 seconds")
    require("Measuring a runtime")
    require("Measuring a runtime", "onnxruntime")
    from opledger.sweep.onnx.limits import require_working
    from opledger.sweep.onnx.sweep import Sweep

    folder = _cache_folder()
    with _reader(runtime, python, runner, time_limit) as reader:
        require_working(reader.runner)
        sweep = Sweep.prepare(folder, operators)
        identity = _identity(
            ref, reader, [str(python)] if runner is None else reader.runner.command
        )
        results = Results(folder / f"unfinished-{identity}.jsonl")
        snapshot = reader.snapshot(sweep, results)
        try:
            require_working(reader.runner)  # or its failures say nothing about the cases
        except InvalidInput:
            results.discard()
            raise
    imported = ledger.import_release(ref, snapshot, replace=replace)
    results.discard()  # the next build may have the same name and version
    return imported


def _check_release(ledger: Ledger, ref: str, replace: bool) -> None:
    """Refuse now what would be refused after minutes of work."""
    registry, _ = parse_release(ref)
    if registry in _FRAMEWORKS:
        raise InvalidInput(
            f"{registry} holds a framework's own history, not a runtime's",
            "Name the runtime, as in --as onnxruntime@1.15.1+custom or --as npu@2.0.",
        )
    with ledger.batch():  # the catalogue, or a read-only ledger, raises
        known = ledger.releases(registry) if registry in ledger.registries() else ()
    if not replace and any(release.ref == ref and not release.in_catalog for release in known):
        raise WriteRefused(
            f"{ref} already exists",
            "Choose another name, or pass --replace to retract it and record this one.",
        )


@contextmanager
def _reader(
    runtime: str, python: StrPath | None, runner: str | Sequence[str] | None, time_limit: float
) -> Iterator["OnnxReader"]:
    from opledger.runtimes.onnx.protocol import engine_runner
    from opledger.sweep.onnx.snapshot import OnnxReader

    if runner is not None:
        if python is not None:
            raise InvalidInput("a runner starts its own interpreter", "Leave out --python.")
        yield OnnxReader(runtime, Runner(_words(runner), time_limit), is_built_in=False)
    elif runtime in _BUILT_IN:
        with engine_runner(runtime, python, time_limit) as ours:
            yield OnnxReader(runtime, ours)
    else:
        hint = f"There are runners for {', '.join(_BUILT_IN)}. For others, give --runner COMMAND."
        raise InvalidInput(f"no runner for {runtime}", nearest_names(runtime, _BUILT_IN) or hint)


def _words(command: str | Sequence[str]) -> list[str]:
    try:
        words = shlex.split(command, posix=os.name != "nt") if isinstance(command, str) else command
    except ValueError as error:
        raise InvalidInput(f"cannot read the runner's command: {error}") from None
    if not words:
        raise InvalidInput("the runner's command is empty")
    return list(map(os.fspath, words))


def _identity(ref: str, reader: "OnnxReader", command: Sequence[str]) -> str:
    """Results are resumed only for the same runtime, time limit and unedited script."""
    parts: list[object] = [ref, reader.name, reader.about.get("version"), reader.runner.time_limit]
    for word in command:
        parts.append(word)
        with suppress(OSError, ValueError):
            parts.append(os.stat(word).st_mtime_ns)
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:16]


def _cache_folder() -> Path:
    folders = [folder / "sweep" for folder in cache_folders()]
    for folder in folders:
        with suppress(OSError):
            folder.mkdir(parents=True, exist_ok=True)
            if os.access(folder, os.W_OK):
                return folder
    return folders[0]
