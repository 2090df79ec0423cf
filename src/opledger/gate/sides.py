"""What an argument of the gate names: a ref, a source path, or a git revision."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from opledger.domain.errors import InvalidInput, NotFound, OpledgerError
from opledger.domain.refs import LOCAL, parse_ref, version_number
from opledger.domain.snapshots import Snapshot
from opledger.sources.files import PathNotInCommit
from opledger.sources.git import Repository
from opledger.sources.reading import Source, Values, read_source

if TYPE_CHECKING:
    from opledger.ledger import Ledger


@dataclass(frozen=True)
class Side:
    kind: Literal["ref", "path", "git"]
    text: str

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Reader:
    """Reads sides. The ledger is opened only if one of them is a ref."""

    ledger: Callable[[], "Ledger"]
    repo: Path
    path: Path | None
    """What to read in a bare revision; all of `repo` if None."""
    defines: Sequence[str]
    values: Values

    def identify(self, text: str) -> Side:
        kind, colon, rest = text.partition(":")
        if colon and kind in ("ref", "git"):
            return Side("ref" if kind == "ref" else "git", rest)
        is_path = _exists(text)
        if is_path and text.startswith("."):
            return Side("path", text)
        is_ref = _is_ref(text)
        is_revision = self._is_revision(kind)
        if is_path and is_revision and not colon:
            raise InvalidInput(
                f"{text} is both a path and a git revision", f"Write ./{text} or git:{text}."
            )
        if is_path or is_revision:
            return Side("path" if is_path else "git", text)
        if is_ref and ("@" in text or text in self.ledger().registries()):
            return Side("ref", text)
        raise NotFound(
            f"{text} is not a file, a folder, a git revision or a registry",
            "Check the spelling. If it is a branch, a shallow clone may lack it: fetch it first.",
        )

    def _is_revision(self, text: str) -> bool:
        with suppress(OpledgerError):
            return bool(Repository.around(self.repo.resolve()).commit(text))
        return False

    def read(self, side: Side) -> Source:
        if side.kind == "ref":
            state = self.ledger().at(side.text)
            return Source(state.snapshot(), registry=state.registry)
        if side.kind == "path":
            return read_source(side.text, defines=self.defines, values=self.values)
        # As in git, REVISION:PATH counts from the top of the repository.
        root = Repository.around(self.repo.resolve()).root
        path = root if ":" in side.text else self.path or self.repo
        try:
            return read_source(path, git_ref=side.text, defines=self.defines, values=self.values)
        except PathNotInCommit as error:
            return Source(Snapshot(), notes=(error.message,))

    def holds_elsewhere(self, side: Side, ops: set[str]) -> bool:
        """Whether a revision has any of `ops` anywhere, as it would if their file was moved."""
        whole = Side("git", side.text.partition(":")[0] + ":")
        try:
            return side.kind == "git" and not ops.isdisjoint(self.read(whole).snapshot.operators())
        except InvalidInput:
            return True

    def earlier(self, base: Side, head: Side, registry: str | None, tags: str | None) -> list[Side]:
        """The releases besides `base` that `head` must also suit, the newest first."""
        found = (
            self._tags(base, tags) if base.kind == "git" else self._releases(base, head, registry)
        )
        return [side for side in reversed(list(found)) if side not in (base, head)]

    def _tags(self, base: Side, pattern: str | None) -> Iterator[Side]:
        repository = Repository.around(self.repo.resolve())
        revision, colon, path = base.text.partition(":")
        tags = repository.tags_before(repository.commit(revision), pattern or "*")
        if pattern is None:
            versions = {tag: version_number(tag) for tag in tags}
            tags = [
                tag for tag, version in versions.items() if version and not version.is_prerelease
            ]
        if not tags:
            raise NotFound(
                f"--transitive found no release tag at or before {revision}",
                "Fetch the tags, or say how they are named with --tags 'release-*'.",
            )
        return (replace(base, text=tag + colon + path) for tag in tags)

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


def _exists(text: str) -> bool:
    try:
        return bool(text) and Path(text).exists()
    except OSError:
        return False


def _is_ref(text: str) -> bool:
    with suppress(InvalidInput):
        return bool(parse_ref(text))
    return False
