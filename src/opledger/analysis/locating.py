"""From what the user names to program files, and from a file's content to its framework."""

import os
from collections.abc import Sequence
from pathlib import Path

from opledger.analysis.framework import Framework
from opledger.analysis.pipeline import ModelPaths
from opledger.domain.errors import InvalidInput
from opledger.store.files import StrPath

HEAD_BYTES = 4096
_FOREIGN = {
    b"version https://git-lfs": "a Git LFS pointer, not the model: run `git lfs pull`",
    b"PK\x03\x04": "a zip archive, not a model: unpack it first",
    b"\x1f\x8b": "a gzip archive, not a model: unpack it first",
    b"\x80\x02": "a Python pickle, such as training weights, not a saved program",
    b"\x80\x03": "a Python pickle, such as training weights, not a saved program",
    b"\x80\x04": "a Python pickle, such as training weights, not a saved program",
    b"\x80\x05": "a Python pickle, such as training weights, not a saved program",
    b"<!doctype html": "a web page, not the model: download the raw file",
    b"<!DOCTYPE html": "a web page, not the model: download the raw file",
}


def find_models(given: StrPath, frameworks: Sequence[Framework]) -> list[ModelPaths]:
    """The program that a file or prefix names, or every program under a folder."""
    if not os.fspath(given) or "\0" in os.fspath(given):
        raise InvalidInput("a model's path cannot be empty, or hold a NUL character")
    path = Path(given)
    if os.path.isfile(path):
        return [ModelPaths(path, path)]
    found = _in_folder(path, frameworks) if os.path.isdir(path) else []
    if not found:
        named = (Path(f"{path}{end}") for framework in frameworks for end in framework.suffixes)
        found = [ModelPaths(path, program) for program in named if os.path.isfile(program)]
    if found:
        return found
    if os.path.isdir(path):
        raise InvalidInput(f"{path} holds no saved model")
    raise InvalidInput(f"{path} {'is not a file' if os.path.exists(path) else 'does not exist'}")


def find_model(given: StrPath, frameworks: Sequence[Framework]) -> ModelPaths:
    found = find_models(given, frameworks)
    found = [paths for paths in found if paths.program.parent == Path(given)] or found
    if len(found) > 1:
        names = ", ".join(str(paths.program) for paths in found[:3])
        more = ", ..." if len(found) > 3 else ""
        raise InvalidInput(f"{given} holds {len(found)} models: {names}{more}", "Name one of them.")
    return found[0]


def _in_folder(top: Path, frameworks: Sequence[Framework]) -> list[ModelPaths]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"cannot read {error.filename}: {error.strerror}")

    found = []
    for folder, subfolders, names in os.walk(top, onerror=refuse):
        subfolders[:] = sorted(name for name in subfolders if not name.startswith("."))
        files = (Path(folder, name) for name in sorted(names) if not name.startswith("."))
        programs = [file for file in files if is_program(file, frameworks)]
        found += [
            ModelPaths(Path(folder) if len(programs) == 1 else file, file) for file in programs
        ]
    return found


def is_program(path: Path, frameworks: Sequence[Framework]) -> bool:
    if any(framework.claims(path) for framework in frameworks):
        return True
    try:
        head = _head(path)
    except InvalidInput:
        return False
    return any(framework.recognises(head) for framework in frameworks)


def framework_of(path: Path, frameworks: Sequence[Framework], registry: str | None) -> Framework:
    """By content. Failing that by name or by the target, so that its reader names the cause."""
    head = _head(path)
    if not head.strip():
        raise InvalidInput(f"{path} is empty")
    for magic, what in _FOREIGN.items():
        if head.removeprefix(b"\xef\xbb\xbf").startswith(magic):
            raise InvalidInput(f"{path} is {what}")
    if head[257:262] == b"ustar":
        raise InvalidInput(f"{path} is a tar archive, not a model: unpack it first")
    ranked = sorted(
        frameworks,
        key=lambda framework: (
            not framework.recognises(head),
            not framework.claims(path),
            framework.registry != registry,
        ),
    )
    return ranked[0]


def _head(path: Path) -> bytes:
    if not os.path.isfile(path):  # opening a pipe would wait for ever
        raise InvalidInput(f"{path} is a broken link, or not a file")
    try:
        with path.open("rb") as file:
            return file.read(HEAD_BYTES)
    except OSError as error:
        raise InvalidInput(f"cannot read {path}: {error.strerror}") from None
