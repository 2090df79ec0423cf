"""The files of a source tree: a folder, one file, or either of them at a git commit."""

import hashlib
import os
import posixpath
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path, PurePosixPath

from opledger.domain.base import Provenance
from opledger.domain.errors import InvalidInput, NotFound, OpledgerError
from opledger.sources.git import Blob, Repository
from opledger.store.files import StrPath

MAX_FILE_BYTES = 16 * 2**20


class SourceError(InvalidInput):
    """An error whose message begins with a file and a line."""


@dataclass(frozen=True)
class SourceFile:
    name: str
    """The path from the top of the git repository, or else from the folder given."""
    data: bytes
    origin: Provenance | None = None
    """The commit that holds exactly these bytes, if one does."""

    def at(self, line: int) -> Provenance:
        return (self.origin or Provenance()).model_copy(update={"file": self.name, "line": line})

    def error(self, line: int, message: str, hint: str = "") -> InvalidInput:
        return SourceError(f"{self.name}:{line}: {message}", hint)


class Tree(ABC):
    """`path` is what was asked for, and `names` the files there, outside hidden folders."""

    path: str
    names: list[str]
    origin: Provenance | None = None
    """The commit that was asked for, if any."""

    @property
    def is_one_file(self) -> bool:
        return self.names == [self.path]

    def within(self, name: str) -> PurePosixPath:
        """A file's name from the path that was asked for."""
        start = posixpath.dirname(self.path) if self.is_one_file else self.path
        return PurePosixPath(name[len(start) :].lstrip("/"))

    @abstractmethod
    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        """Each file's name and bytes."""

    @abstractmethod
    def has(self, name: str) -> bool:
        """Whether the file exists, even outside the path that was asked for."""

    def ignored(self, names: Sequence[str]) -> set[str]:
        """The names that git ignores, such as those of generated files."""
        return set()

    def matching(
        self, names: Sequence[str], is_wanted: Callable[[str, bytes], bool], notes: list[str]
    ) -> Iterator[SourceFile]:
        """The files that `is_wanted` picks. Those that git ignores are skipped, with a note."""
        # Dropping zero bytes lets the search match UTF-16 files too.
        found = {n: data for n, data in self.read(names) if is_wanted(n, data.replace(b"\0", b""))}
        ignored = self.ignored(list(found)) if found else set()
        notes += (f"{name} was not read, because git ignores it" for name in sorted(ignored))
        return (self.file(name, data) for name, data in found.items() if name not in ignored)

    def file(self, name: str, data: bytes | None = None) -> SourceFile:
        if data is None:
            ((_, data),) = self.read([name])
        if len(data) > MAX_FILE_BYTES:
            raise InvalidInput(f"{name} is over the limit of {MAX_FILE_BYTES // 2**20} MiB")
        return SourceFile(as_text(name), data, self._origin_of(name, data))

    def _origin_of(self, name: str, data: bytes) -> Provenance | None:
        return self.origin


def as_text(name: str) -> str:
    """A file's name as an event can hold it, the same in every locale."""
    return os.fsencode(name).decode(errors="backslashreplace")


def open_tree(path: StrPath, git_ref: str | None = None) -> Tree:
    """`git_ref` is a revision, or REVISION:SUBPATH, which also serves in a bare repository."""
    return FolderTree(Path(path)) if git_ref is None else GitTree(Path(path), git_ref)


def read_file(path: StrPath) -> SourceFile:
    tree = FolderTree(Path(path))
    if not tree.is_one_file:
        raise InvalidInput(f"{path} is a folder, and a file is needed")
    return tree.file(tree.path)


class PathNotInCommit(NotFound):
    """The commit exists, and the path does not exist in it."""


class GitTree(Tree):
    def __init__(self, path: Path, git_ref: str) -> None:
        revision, _, subpath = git_ref.partition(":")
        path = path.resolve()
        self._repository = Repository.around(path)
        self._commit = self._repository.commit(revision)
        self.origin = self._repository.provenance(self._commit)
        start = _relative(path, self._repository.root)
        self.path = _normal(posixpath.join(start, subpath))
        self._blobs = self._repository.blobs(self._commit, self.path)
        if not self._blobs:
            raise PathNotInCommit(f"{self.path or 'the tree'} does not exist at {revision}")
        if self.path in self._blobs and self._blobs[self.path].is_link:
            raise InvalidInput(f"{self.path} is a symbolic link at {revision}", "Name its target.")
        self.names = sorted(name for name, blob in self._blobs.items() if not blob.is_link)
        self.names = [name for name in self.names if not _is_hidden(self.within(name))]

    def has(self, name: str) -> bool:
        if name not in self._blobs and self.is_one_file:
            self._blobs |= self._repository.blobs(self._commit, name)
        return name in self._blobs

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        contents = self._repository.contents(self._blobs[name] for name in names)
        return zip(names, contents, strict=True)


class FolderTree(Tree):
    def __init__(self, path: Path) -> None:
        try:
            path.stat()
        except (OSError, ValueError) as error:
            raise NotFound(f"cannot read {path}: {_cause(error)}") from None
        is_folder = path.is_dir()
        path = path.resolve() if is_folder else path.parent.resolve() / path.name
        self._repository = _repository_tracking(path)
        outside_git = path if is_folder else path.parent
        self._root = self._repository.root if self._repository else outside_git
        self.path = _relative(path, self._root)
        found = _walk(path) if is_folder else [path]
        self.names = sorted(_relative(each, self._root) for each in found)

    def has(self, name: str) -> bool:
        return (self._root / name).is_file()

    def read(self, names: Sequence[str]) -> Iterator[tuple[str, bytes]]:
        for name in names:
            try:
                with open(self._root / name, "rb") as file:
                    # A device may never end; a large file must be searched to its end.
                    data = file.read(MAX_FILE_BYTES + 1 if self.is_one_file else -1)
            except OSError as error:
                raise InvalidInput(f"cannot read {name}: {_cause(error)}") from None
            yield name, data

    def ignored(self, names: Sequence[str]) -> set[str]:
        if self._repository is None or self.is_one_file:
            return set()
        # Git refuses to answer for a file of a submodule, which its own repository governs.
        ours = [name for name in names if not self._in_submodule(name)]
        return self._repository.ignored(ours)

    def _in_submodule(self, name: str) -> bool:
        return any((self._root / each / ".git").exists() for each in Path(name).parents[:-1])

    @cached_property
    def _head(self) -> tuple[Provenance | None, dict[str, Blob]]:
        if self._repository:
            with suppress(NotFound):  # a repository without a commit yet
                commit = self._repository.commit("HEAD")
                return self._repository.provenance(commit), self._repository.blobs(
                    commit, self.path
                )
        return None, {}

    def _origin_of(self, name: str, data: bytes) -> Provenance | None:
        """HEAD, or None if the file was edited since, because its lines may have moved."""
        origin, blobs = self._head
        if name not in blobs:
            return None
        id = blobs[name].id
        for content in (data, data.replace(b"\r\n", b"\n")):
            blob = b"blob %d\0%s" % (len(content), content)
            algorithm = "sha1" if len(id) == 40 else "sha256"
            if hashlib.new(algorithm, blob, usedforsecurity=False).hexdigest() == id:
                return origin
        return None


def _repository_tracking(path: Path) -> Repository | None:
    if not any((folder / ".git").exists() for folder in (path, *path.parents)):
        return None
    try:
        repository = Repository.around(path)
        name = _relative(path, repository.root)
        return None if name and repository.ignored([name]) else repository
    except (OpledgerError, ValueError):  # a folder can be read without git
        return None


def _walk(top: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InvalidInput(f"cannot read {error.filename}: {_cause(error)}")

    for folder, folders, files in os.walk(top, onerror=refuse):
        folders[:] = [name for name in folders if not name.startswith(".")]
        for path in (Path(folder, name) for name in files if not name.startswith("._")):
            # A link to a file of this tree would register everything in it twice.
            if path.is_file() and not (path.is_symlink() and top in path.resolve().parents):
                yield path


def _is_hidden(name: PurePosixPath) -> bool:
    return any(part.startswith(".") for part in name.parts[:-1]) or name.name.startswith("._")


def _relative(path: Path, root: Path) -> str:
    return _normal(path.relative_to(root).as_posix())


def _normal(name: str) -> str:
    name = posixpath.normpath(name)
    return "" if name == "." else name


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)
