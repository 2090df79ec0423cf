"""Which files belong to a saved model, and where they go."""

import os
import warnings
from pathlib import Path

from opledger.analysis.framework import OutputFiles
from opledger.analysis.pipeline import ModelPaths
from opledger.analysis.staging import RECEIPT
from opledger.domain.errors import InvalidInput, OpledgerWarning
from opledger.frameworks.paddle.formats.model import PaddleProgram
from opledger.frameworks.paddle.weights import weights_files

SUFFIXES = (".pdmodel", ".json")


def files_for(
    paths: ModelPaths, program: PaddleProgram, content: bytes, output: Path, is_converted: bool
) -> OutputFiles:
    """A folder with the same names; or, if `output` has the program's suffix, files beside it.

    A program that `is_converted` from PIR ends in .pdmodel, and replaces any that was there.
    """
    source = paths.program
    own = source.with_suffix(".pdmodel") if is_converted else source
    sides = _everything_beside(source) if paths.given.is_dir() else _named_like(source, program)
    sides = [path for path in sides if path != own and not path.name.endswith(RECEIPT)]
    names = {path.relative_to(source.parent).as_posix(): path for path in sides}
    if output.suffix not in SUFFIXES or output.is_dir():
        return OutputFiles(True, own.name, content, names)
    if own.suffix in SUFFIXES and output.suffix != own.suffix:
        raise InvalidInput(f"{output} should end in {own.suffix}: Paddle goes by the suffix")
    renamed = {
        output.stem + name[len(source.stem) :] if name.startswith(f"{source.stem}.") else name: path
        for name, path in names.items()
    }
    return OutputFiles(False, output.name, content, renamed)


def _everything_beside(program: Path) -> list[Path]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"cannot read {error.filename}: {error.strerror}")

    found = []
    for folder, subfolders, names in os.walk(program.parent, onerror=refuse):
        subfolders[:] = sorted(name for name in subfolders if name != ".git")
        links = [name for name in subfolders if os.path.islink(Path(folder, name))]
        found += [Path(folder, name) for name in (*sorted(names), *links)]
    if odd := next((path for path in found if not path.is_file()), None):
        raise InvalidInput(
            f"{odd} cannot be copied: it is a broken link, a link to a folder or a special file",
            f"Name {program} itself, to take only the files of that name.",
        )
    return [path for path in found if path != program]


def _named_like(path: Path, program: PaddleProgram) -> list[Path]:
    """Files that share the program's name, and those that hold its weights under other names."""
    programs = [path.name, *(path.stem + suffix for suffix in SUFFIXES)]
    found = {
        other
        for other in path.parent.iterdir()
        if other.name.startswith(f"{path.stem}.")
        and other.name not in programs
        and (other.is_file() or other.is_symlink())
    }
    found.update(weights_files(path, program))
    if not found and program.persistables() - {"feed", "fetch"}:
        message = f"no weights were found for {path}; name its folder to copy all that is there"
        warnings.warn(message, OpledgerWarning, stacklevel=2)
    return sorted(found)
