"""The order of a registry's releases, and warnings for a name that upsets it."""

from bisect import bisect_left, insort
from collections.abc import Sequence
from operator import attrgetter

from opledger.domain.refs import in_release_order, version_number, version_order
from opledger.domain.snapshots import Release
from opledger.ledger.journal import Journal


class ReleaseOrder:
    """One log's releases of one registry. Moving on to a later event reads only what is new."""

    def __init__(self, journal: Journal, registry: str) -> None:
        self._journal = journal
        self._registry = registry
        self._upto = 0
        self.releases: list[Release] = []
        self.is_by_number = True
        self.by_name: dict[str, Release] = {}

    def position(self, name: str) -> int:
        """Where a release of that name is in `releases`, or would go."""
        if self.is_by_number and version_number(name) is not None:
            return bisect_left(self.releases, (version_number(name), name), key=version_order)
        if name in self.by_name:
            return bisect_left(self.releases, self.by_name[name].seq, key=attrgetter("seq"))
        return len(self.releases)

    def move_to(self, upto: int) -> None:
        if upto == self._upto:
            return
        index, in_catalog = self._journal.index, self._journal.is_catalog
        if upto < self._upto or index.retracted_between(self._upto, upto):
            self._upto, self.releases, self.is_by_number, self.by_name = 0, [], True, {}
        rows = index.releases(self._registry, upto, after=self._upto)
        new = [Release(self._registry, name, kind, seq, in_catalog) for seq, name, kind in rows]
        for release in in_release_order(new):
            if self.is_by_number and version_number(release.name) is None:
                self.is_by_number = False
                self.releases.sort(key=attrgetter("seq"))
            key = version_order if self.is_by_number else attrgetter("seq")
            insort(self.releases, release, key=key)
            self.by_name[release.name] = release
        self._upto = upto


def release_order(journal: Journal, registry: str, upto: int) -> ReleaseOrder:
    """The order as of event `upto`. It is shared, and changes with the next call."""
    order: ReleaseOrder = journal.caches.setdefault(
        (ReleaseOrder, registry), ReleaseOrder(journal, registry)
    )
    order.move_to(upto)
    return order


def order_warning(new: Release, releases: Sequence[Release]) -> str | None:
    """How recording `new` put versions out of order, if it did. `releases` holds it, in order."""
    numbered = [release for release in releases if version_number(release.name) is not None]
    if not numbered or len(numbered) == len(releases):
        return None
    if version_number(new.name) is not None:
        highest = max(numbered, key=version_order)
        if highest == new or releases[-1] != new:
            return None
        cause = next(release for release in releases if version_number(release.name) is None)
        return (
            f"{new.ref} now counts as newer than {highest.ref}, and `{new.registry}` means it:"
            f" releases order as recorded, because {cause.name} is not a version number."
            " Retract that release to order them by number"
        )
    if len(numbered) < len(releases) - 1:
        return None
    moved = numbered != in_release_order(numbered)
    order = f", which gives {', '.join(release.name for release in releases)}" if moved else ""
    return (
        f"{new.name} is not a version number, so the releases of {new.registry} now order as"
        f" recorded{order}, and `{new.registry}` means whichever was recorded last."
        " A name such as 2.1.dev0 keeps them in order by number"
    )
