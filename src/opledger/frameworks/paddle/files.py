"""Which files belong to a saved model, and where they go."""

import os
import warnings
from pathlib import Path

from opledger.analysis.framework import Layout
from opledger.analysis.pipeline import ModelPaths
from opledger.analysis.staging import RECEIPT
from opledger.domain.errors import InvalidInput, OpledgerWarning
from opledger.frameworks.paddle.formats.model import PaddleProgram

SUFFIXES = (".pdmodel", ".json")
_OLD_WEIGHTS = ("__params__", "params", "__variables__", "weights")


def weights_file(program: Path) -> Path | None:
    """The one file that holds all the weights, if there is one."""
    names = (f"{program.stem}.pdiparams", *_OLD_WEIGHTS)
    return next((path for name in names if (path := program.with_name(name)).is_file()), None)


def layout_of(paths: ModelPaths, program: PaddleProgram, content: bytes, output: Path) -> Layout:
    """A folder with the same names; or, if `output` has the program's suffix, files beside it."""
    source = paths.program
    sides = _everything_beside(source) if paths.given.is_dir() else _named_like(source, program)
    sides = [path for path in sides if not path.name.endswith(RECEIPT)]
    names = {path.relative_to(source.parent).as_posix(): path for path in sides}
    if output.suffix not in SUFFIXES or output.is_dir():
        return Layout(True, source.name, content, names)
    if source.suffix in SUFFIXES and output.suffix != source.suffix:
        raise InvalidInput(f"{output} should end in {source.suffix}: Paddle goes by the suffix")
    renamed = {
        output.stem + name[len(source.stem) :] if name.startswith(f"{source.stem}.") else name: path
        for name, path in names.items()
    }
    return Layout(False, output.name, content, renamed)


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
    weights, variables = weights_file(path), program.persistables()
    found = [
        other
        for other in sorted(path.parent.iterdir())
        if other != path
        and other.name not in (path.stem + suffix for suffix in SUFFIXES)
        and (
            other.name.startswith(f"{path.stem}.")
            or other == weights
            or (weights is None and other.name in variables)
        )
        and (other.is_file() or other.is_symlink())
    ]
    if not found and variables - {"feed", "fetch"}:
        message = f"no weights were found for {path}; name its folder to copy all that is there"
        warnings.warn(message, OpledgerWarning, stacklevel=2)
    return found
