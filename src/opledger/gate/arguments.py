"""What an argument of the gate names: a ref, a source path, a git revision or a range."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from opledger.domain.errors import InvalidInput, NotFound, OpledgerError
from opledger.domain.refs import LOCAL, parse_ref, version_number
from opledger.domain.snapshots import Snapshot
from opledger.sources.files import PathNotInCommit
from opledger.sources.git import Repository
from opledger.sources.reading import Source, Values, read_source
from opledger.store.files import StrPath

if TYPE_CHECKING:
    from opledger.ledger import Ledger


@dataclass(frozen=True)
class Side:
    """One of the states to compare. `unborn` is a git branch before its first commit."""

    kind: Literal["ref", "path", "git", "unborn"]
    text: str
    range: str | None = field(default=None, compare=False)
    """The `A...B` that was written, if `text` is its merge base."""

    def __str__(self) -> str:
        return self.range or self.text


@dataclass(frozen=True)
class SideReader:
    """Reads sides. The ledger is opened only if one of them is a ref."""

    ledger: Callable[[], "Ledger"]
    repo: Path
    path: Path | None
    """What to read in a bare revision; all of `repo` if None."""
    defines: Sequence[str]
    values: Values

    @cached_property
    def _repository(self) -> Repository:
        return Repository.around(self.repo.resolve())

    def identify_both(self, base: StrPath, head: StrPath | None) -> tuple[Side, Side]:
        """Without `head`, `base` must be a range, and its end is the head."""
        old = self._identify(base)
        if head is None:
            if old.range is None:
                raise InvalidInput(
                    f"there is nothing to compare {old} with",
                    "Name HEAD too, or give a range such as main...HEAD.",
                )
            _, end, path = _split_range(old.range)
            head = f"git:{end}{path}"
        new = self._identify(head)
        if new.range:
            raise InvalidInput(f"{new} is a range, and only BASE can be one")
        return old, new

    def _identify(self, text: StrPath) -> Side:
        if not isinstance(text, str):
            return Side("path", os.fspath(text))
        prefix, colon, rest = text.partition(":")
        if colon and prefix in ("ref", "git"):
            return Side("ref", rest) if prefix == "ref" else self._git_side(rest)
        is_path = _exists(text)
        if is_path and text.startswith("."):
            return Side("path", text)
        is_revision = self._is_revision(prefix)
        if is_path and is_revision and not colon:
            raise InvalidInput(
                f"{text} is both a path and a git revision", f"Write ./{text} or git:{text}."
            )
        if is_path:
            return Side("path", text)
        if is_revision or "..." in prefix:
            return self._git_side(text)
        if _is_ref(text) and ("@" in text or text in self.ledger().registries()):
            return Side("ref", text)
        start, dots, _ = prefix.partition("..")
        raise NotFound(
            f"{text} is not a file, a folder, a git revision or a registry",
            f"A range has three dots: {text.replace('..', '...', 1)}."
            if dots and self._is_revision(start)
            else "Check the spelling. A shallow clone may lack the branch: fetch it first.",
        )

    def _git_side(self, text: str) -> Side:
        revision = text.partition(":")[0]
        if "..." not in revision:
            return Side("unborn" if self._repository.is_unborn(revision) else "git", text)
        start, end, path = _split_range(text)
        if not self._repository.has_commits():
            return Side("unborn", text, range=text)
        if merge_base := self._repository.merge_base(start, end):
            return Side("git", merge_base + path, range=text)
        raise NotFound(
            f"{start} and {end} have no commit in common",
            "A shallow clone may lack it: run `git fetch --unshallow`.",
        )

    def _is_revision(self, text: str) -> bool:
        with suppress(OpledgerError):
            return self._repository.is_unborn(text) or bool(self._repository.commit(text))
        return False

    def range_for(self, base: Side, head: Side) -> str | None:
        """The range to give in place of `base`, if that has commits which `head` lacks."""
        if base.kind != "git" or base.range or head.kind not in ("git", "path"):
            return None
        start, colon, path = base.text.partition(":")
        end = head.text.partition(":")[0] if head.kind == "git" else "HEAD"
        with suppress(NotFound):
            if self._repository.merge_base(start, end) not in (
                None,
                self._repository.commit(start),
            ):
                return f"{start}...{end}{colon}{path}"
        return None

    def read(self, side: Side) -> Source:
        if side.kind == "ref":
            state = self.ledger().at(side.text)
            return Source(state.snapshot(), registry=state.registry)
        if side.kind == "path":
            return read_source(side.text, defines=self.defines, values=self.values)
        if side.kind == "unborn":
            return Source(Snapshot(), notes=("the current git branch has no commit yet",))
        # As in git, REVISION:PATH counts from the top of the repository.
        path = self._repository.root if ":" in side.text else self.path or self.repo
        try:
            return read_source(path, git_ref=side.text, defines=self.defines, values=self.values)
        except PathNotInCommit as error:
            return Source(Snapshot(), notes=(error.message,))

    def has_operators_elsewhere(self, side: Side, ops: set[str]) -> bool:
        """Whether a revision has any of `ops` anywhere, as it would if their file was moved."""
        whole = Side("git", side.text.partition(":")[0] + ":")
        try:
            return side.kind == "git" and not ops.isdisjoint(self.read(whole).snapshot.operators())
        except InvalidInput:
            return True

    def earlier(self, base: Side, head: Side, registry: str | None, tags: str | None) -> list[Side]:
        """The other releases that --transitive checks `head` against, the newest first."""
        if base.kind == "unborn":
            return []
        found = (
            self._tags(base, tags) if base.kind == "git" else self._releases(base, head, registry)
        )
        return [side for side in reversed(list(found)) if side not in (base, head)]

    def _tags(self, base: Side, pattern: str | None) -> Iterator[Side]:
        revision, colon, path = base.text.partition(":")
        tags = self._repository.tags_before(self._repository.commit(revision), pattern or "*")
        if pattern is None:
            versions = {tag: version_number(tag) for tag in tags}
            tags = [
                tag for tag, version in versions.items() if version and not version.is_prerelease
            ]
        if not tags:
            raise NotFound(
                f"--transitive found no release tag at or before {base.range or revision}",
                "Fetch the tags, or say how they are named with --tags 'release-*'.",
            )
        return (Side("git", tag + colon + path) for tag in tags)

    def _releases(self, base: Side, head: Side, registry: str | None) -> Iterator[Side]:
        ledger, registry = self.ledger(), registry or LOCAL
        releases = ledger.releases(registry)
        if not releases and base.kind == "path":
            raise NotFound(
                f"--transitive needs earlier releases, and {ledger.name} has none of {registry}",
                "Give a ref or a git revision as BASE, or import the releases first.",
            )
        # Those before the head if it is itself a release, and otherwise those up to the base.
        reached = [ledger.at(side.text).release for side in (base, head) if side.kind == "ref"]
        ends = [releases.index(each) + 1 if each in releases else 0 for each in reached]
        return (Side("ref", release.ref) for release in releases[: max(ends, default=None)])


def _split_range(text: str) -> tuple[str, str, str]:
    """`A...B:PATH` as A, B and `:PATH`. As in git, an end that is left out is HEAD."""
    revisions, colon, path = text.partition(":")
    start, _, end = revisions.partition("...")
    return start or "HEAD", end or "HEAD", colon + path


def _exists(text: str) -> bool:
    try:
        return bool(text) and Path(text).exists()
    except OSError:
        return False


def _is_ref(text: str) -> bool:
    with suppress(InvalidInput):
        return bool(parse_ref(text))
    return False
