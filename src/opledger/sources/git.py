"""Reading a git repository, bare or not. Nothing is checked out, and no hook or filter runs."""

import os
import subprocess
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from opledger.domain.base import MAX_NAME, Provenance
from opledger.domain.errors import InvalidInput, NotFound

# A git hook sets these, and they would override the repository that the path names.
_LOCATION_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_PREFIX")
_BATCH_BYTES = 32 * 2**20


@dataclass(frozen=True)
class Blob:
    id: str
    size: int
    is_link: bool


@dataclass(frozen=True)
class Repository:
    root: Path
    """The top of the work tree, or the repository itself if it is bare."""

    @classmethod
    def around(cls, path: Path) -> "Repository":
        """The repository that holds `path`, which need not exist in the work tree."""
        folder = next(each for each in (path, *path.parents) if each.is_dir())
        here = cls(folder)
        if here._text("rev-parse", "--is-inside-work-tree") == "true":
            return cls(Path(here._text("rev-parse", "--show-toplevel")).resolve())
        return cls(Path(here._text("rev-parse", "--absolute-git-dir")).resolve())

    def commit(self, revision: str) -> str:
        try:
            return self._text("rev-parse", "--verify", "--end-of-options", f"{revision}^{{commit}}")
        except InvalidInput:
            raise NotFound(
                f"{revision} is not a commit of the git repository {self.root}",
                "A shallow clone may lack it: fetch it first.",
            ) from None

    def provenance(self, commit: str) -> Provenance:
        """The commit, with its author's name and date. The address is left out of the log."""
        shown = self._run("rev-list", "-n1", "--encoding=UTF-8", "--format=%aN%n%aI", commit, "--")
        _, author, date = shown.decode(errors="replace").split("\n")[:3]
        return Provenance(commit=commit, author=author[:MAX_NAME] or None, date=date or None)

    def is_unborn(self, revision: str) -> bool:
        """Whether `revision` names the current branch, and that has no commit yet."""
        branch = self._text("symbolic-ref", "--quiet", "HEAD", statuses=(0, 1))
        names = ("HEAD", "@", branch, branch.removeprefix("refs/heads/"))
        return bool(branch) and revision in names and not self._text("for-each-ref", branch)

    def has_commits(self) -> bool:
        return bool(self._text("rev-list", "--max-count=1", "--all"))

    def merge_base(self, one: str, other: str) -> str | None:
        """The commit at which two revisions parted. None if they share none."""
        commits = self.commit(one), self.commit(other)
        return self._text("merge-base", *commits, statuses=(0, 1)) or None

    def blobs(self, commit: str, path: str) -> dict[str, Blob]:
        """The files at or under `path`, by their names from the top of the repository."""
        paths = [path] if path else []
        listing = self._run("--literal-pathspecs", "ls-tree", "-rlz", commit, "--", *paths)
        found = {}
        for entry in listing.split(b"\0")[:-1]:
            details, name = entry.split(b"\t", 1)
            mode, kind, id, size = details.decode().split()
            if kind == "blob":
                # A partial clone has no size for a file that it has not fetched.
                known_size = int(size) if size.isdigit() else 0
                # Decoded like names on disk, so that they equal the user's path and never collide.
                text = name.decode(sys.getfilesystemencoding(), "surrogateescape")
                found[text] = Blob(id, known_size, mode == "120000")
        return found

    def contents(self, blobs: Iterable[Blob]) -> Iterator[bytes]:
        batch: list[Blob] = []
        size = 0
        for blob in blobs:
            batch.append(blob)
            size += blob.size
            if size > _BATCH_BYTES:
                yield from self._read(batch)
                batch, size = [], 0
        yield from self._read(batch)

    def ignored(self, names: Iterable[str]) -> set[str]:
        asked = b"".join(os.fsencode(name) + b"\0" for name in names)
        answer = self._run("check-ignore", "--stdin", "-z", input=asked, statuses=(0, 1))
        return {os.fsdecode(name) for name in answer.split(b"\0")[:-1]}

    def tags_before(self, commit: str, pattern: str) -> list[str]:
        """The tags that `commit` descends from, by version number."""
        order = "--sort=version:refname"
        return self._text("tag", "--list", order, "--merged", commit, "--", pattern).split()

    def _read(self, batch: list[Blob]) -> Iterator[bytes]:
        if not batch:
            return
        output = self._run(
            "cat-file", "--batch", input="".join(f"{b.id}\n" for b in batch).encode()
        )
        position = 0
        for blob in batch:
            start = output.index(b"\n", position) + 1
            size = output[position:start].split()[-1]
            if not size.isdigit():
                raise InvalidInput(f"the git repository {self.root} lacks the object {blob.id}")
            position = start + int(size) + 1
            yield output[start : position - 1]

    def _text(self, *arguments: str, statuses: tuple[int, ...] = (0,)) -> str:
        return os.fsdecode(self._run(*arguments, statuses=statuses)).rstrip("\r\n")

    def _run(self, *arguments: str, input: bytes = b"", statuses: tuple[int, ...] = (0,)) -> bytes:
        environment = {k: v for k, v in os.environ.items() if k not in _LOCATION_VARIABLES}
        command = ["git", "-c", "core.fsmonitor=false", "-C", str(self.root), *arguments]
        try:
            done = subprocess.run(command, input=input, capture_output=True, env=environment)
        except (OSError, ValueError) as error:
            raise InvalidInput(f"cannot run git: {error}") from None
        if done.returncode not in statuses:
            cause = done.stderr.decode(errors="replace").strip().removeprefix("fatal: ")
            raise InvalidInput(f"git cannot read {self.root}: {cause}")
        return done.stdout
