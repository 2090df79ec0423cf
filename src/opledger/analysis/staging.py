"""Writes a migrated model's files whole or not at all, and never over its input."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import chain
from pathlib import Path

from opledger.analysis.framework import FileConversion, OutputFiles, Streamed
from opledger.analysis.progress import progress_of
from opledger.domain.errors import InvalidInput, StorageError
from opledger.domain.receipts import FileDigest
from opledger.store.files import sibling, sync_folder

RECEIPT = "opledger-receipt.json"
_CHUNK = 2**20
_LONG_COPY = 2**28


def digest(
    content: bytes | Path | Streamed,
    copy_to: Path | None = None,
    convert: FileConversion | None = None,
) -> str:
    """The SHA-256 of `content`, which is streamed to a new file if one is named."""
    hashed = hashlib.sha256()
    source = _streamed(content, convert)
    label = f"Writing {copy_to.name}" if copy_to else "Hashing"
    with (
        progress_of(label, source.size, is_long=source.size > _LONG_COPY) as advance,
        copy_to.open("xb") if copy_to else open(os.devnull, "wb") as copy,
    ):
        for chunk in source.chunks():
            advance(len(chunk))
            hashed.update(chunk)
            copy.write(chunk)
        if copy_to:
            copy.flush()
            os.fsync(copy.fileno())
    return hashed.hexdigest()


def _streamed(content: bytes | Path | Streamed, convert: FileConversion | None) -> Streamed:
    def chunks(path: Path) -> Iterator[bytes]:
        with path.open("rb") as file:
            yield from convert(file) if convert else iter(partial(file.read, _CHUNK), b"")

    if isinstance(content, Path):
        return Streamed(content.stat().st_size, partial(chunks, content))
    return (
        Streamed(len(content), partial(iter, [content])) if isinstance(content, bytes) else content
    )


class Destination:
    """Where a model's files go. Everything is first written to a hidden folder on the same disk."""

    def __init__(self, output: Path, files: OutputFiles) -> None:
        self.files = files
        self.output = output
        self.folder = output if files.is_folder else output.parent
        self.receipt = RECEIPT if files.is_folder else f"{files.name}.{RECEIPT}"
        # The program goes last: without it, the other files are not a model.
        self._names = [*files.side_files, self.receipt, files.name]

    def _replaced(self) -> list[Path]:
        if self.files.is_folder:
            return [Path(os.path.realpath(self.output))]
        return [Path(os.path.realpath(self.folder), name) for name in self._names]

    def require_free(
        self,
        inputs: Iterable[Path],
        keep: Sequence[Path],
        force: bool,
        is_program: Callable[[Path], bool],
    ) -> None:
        """Refuse an output that overlaps `inputs`, or exists and is unforced or not a model's.

        Nothing in `keep` is ever replaced.
        """
        if len(set(self._names)) < len(self._names):
            raise InvalidInput(f"{self.output} is also the name of one of the model's other files")
        existing = [path for path in self._replaced() if path.exists()]
        for path in inputs:
            inside = path.is_dir() and any(_within(new, path) for new in self._replaced())
            if inside or any(_within(path, old) for old in existing):
                raise InvalidInput(
                    f"{self.output} overlaps the input {path}, which is never touched",
                    "Choose an output somewhere else.",
                )
        for old in existing:
            if not force:
                name = self.output if self.files.is_folder else self.folder / old.name
                raise InvalidInput(f"{name} already exists", "Replace it with --force.")
            kept = (path for path in keep if _within(path, old))
            if other := next(chain(kept, self._not_a_models(old, is_program)), None):
                raise InvalidInput(
                    f"--force would delete more than a model: {other}",
                    "Name an output of the model's own, or delete that yourself.",
                )

    def _not_a_models(self, old: Path, is_program: Callable[[Path], bool]) -> Iterator[Path]:
        """A model's files are a program, those named after it, and those on its receipt."""
        if old.is_dir() != self.files.is_folder:
            yield old
            return
        folder = old if self.files.is_folder else Path(os.path.realpath(self.folder))
        if self.files.is_folder:
            programs = [path for path in old.iterdir() if is_program(path)]
            files: Iterable[Path] = filter(_is_leaf, old.rglob("*"))
        else:
            programs, files = [folder / self.files.name], [old]
        listed = {self.receipt, *_listed(folder / self.receipt)}
        stems = tuple(f"{program.stem}." for program in programs)
        for file in files:
            name = file.relative_to(folder).as_posix()
            named = is_program(file) if file in programs else name.startswith(stems)
            # The files of a model in the same place are there to be replaced one for one.
            renewed = self.files.is_folder and programs and name in self._names
            if (named and file.parent == folder) or renewed or printable(name) in listed:
                continue
            # A run that was killed may have copied a side file, and left no receipt for it.
            if self.files.is_folder or not _same_file_content(
                self.files.side_files.get(name), file
            ):
                yield file

    @contextmanager
    def staged(self) -> Iterator[Path]:
        """An empty folder, which is gone afterwards unless it was published."""
        anchor = self._replaced()[-1]
        while not anchor.parent.exists():
            anchor = anchor.parent
        stage = sibling(anchor)
        try:
            stage.mkdir()
            yield stage
        except OSError as error:
            unread = error.filename and not str(error.filename).startswith(str(stage))
            cause = f"{error.filename}: {error.strerror}" if unread else error.strerror or error
            raise StorageError(f"cannot write {self.output}: {cause}") from None
        finally:
            shutil.rmtree(stage, ignore_errors=True)

    def fill(self, stage: Path) -> list[FileDigest]:
        digests = []
        for name, content in {
            self.files.name: self.files.content,
            **self.files.side_files,
        }.items():
            (stage / name).parent.mkdir(parents=True, exist_ok=True)
            sha256 = digest(content, stage / name, self.files.conversions.get(name))
            digests.append(FileDigest(name=printable(name), sha256=sha256))
        return digests

    @contextmanager
    def published(self, stage: Path, force: bool) -> Iterator[None]:
        """Move the stage into place. If that or the block fails, what was there comes back."""
        from opledger.store.swapping import Move, swap  # ctypes is slow to import

        staged = [stage] if self.files.is_folder else [stage / name for name in self._names]
        moves = list(map(Move, staged, self._replaced()))
        taken = [move for move in moves if os.path.lexists(move.final)]
        if taken and not force:
            raise InvalidInput(f"{taken[0].final} appeared meanwhile", "Replace it with --force.")
        # Weights seldom change, and are safest left where they are.
        changed = [move for move in taken if not _same_file_content(*move)]
        for move in changed:
            _keep_modes(*move)
        for folder, _, _ in os.walk(stage):
            sync_folder(Path(folder))

        def add(move: Move) -> None:
            move.final.parent.mkdir(parents=True, exist_ok=True)
            move.staged.rename(move.final)
            undo.callback(move.final.rename, move.staged)

        *sides, program = moves
        with ExitStack() as undo:
            for move in sides:
                if move not in taken:
                    add(move)
            if changed:
                swap(changed)
                undo.callback(swap, changed)
            if program not in taken:
                add(program)
            for parent in {move.final.parent for move in moves}:
                sync_folder(parent)
            yield
            undo.pop_all()


def _same_file_content(new: Path | None, old: Path) -> bool:
    if new is None or old.is_symlink() or not old.is_file():
        return False
    return new.stat().st_size == old.stat().st_size and digest(new) == digest(old)


def _keep_modes(new: Path, old: Path) -> None:
    """Give `new`, and all that it holds, the permissions of what has that name under `old`."""
    for path in (*new.rglob("*"), new):
        with suppress(OSError):
            # The stage must stay writable until it has been moved, or removed.
            owner = stat.S_IRWXU if path.is_dir() else 0
            path.chmod(old.joinpath(path.relative_to(new)).stat().st_mode & 0o777 | owner)


def _is_leaf(path: Path) -> bool:
    return path.is_symlink() or not path.is_dir() or not any(path.iterdir())


def _listed(receipt: Path) -> set[str]:
    """The files that an earlier migration wrote."""
    try:
        written = json.loads(receipt.read_bytes())["outputs"] if receipt.is_file() else []
        return {file["name"] for file in written}
    except (OSError, ValueError, TypeError, KeyError, RecursionError):
        return set()


def printable(name: str) -> str:
    """A file name that JSON can hold, even if it was not valid UTF-8."""
    return name.encode(errors="backslashreplace").decode()


def _within(path: Path, other: Path) -> bool:
    """By identity rather than by name, which links and case-blind disks would fool."""
    places = {Path(os.path.realpath(path)), Path(os.path.realpath(path.parent), path.name)}
    above = (folder for place in places for folder in (place, *place.parents))
    return any(folder.exists() and folder.samefile(other) for folder in above)
