"""The Paddle releases whose wheels cannot be installed, read from the tags of $PADDLE_SRC.

They hold histories and passes, and no signatures: the source shows only some of those.
"""

import os
from collections.abc import Mapping
from dataclasses import replace

from opledger import Checkpoint, Provenance, Snapshot
from opledger.frameworks.sources import read_source
from opledger.gate.widths import with_defaults_of
from tools.catalog.notes import in_our_words

RELEASES = ("2.0.0", "2.1.3", "2.2.2", "2.3.2", "2.4.2", "2.5.2")
INSTALLABLE = "2.6.2"
"""Read from its wheel, which does not list the passes."""


def snapshots(kept: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    clone = os.environ.get("PADDLE_SRC")
    if not clone:
        raise SystemExit("Set PADDLE_SRC to a clone of Paddle that has its tags.")
    newer = kept[f"paddle@{INSTALLABLE}"]
    releases = {f"paddle@{INSTALLABLE}": replace(newer, passes=_read(clone, INSTALLABLE).passes)}
    for release in reversed(RELEASES):
        # A default takes the width that it has in the next release, or `diff` would see a rewrite.
        newer = in_our_words(with_defaults_of(newer, _read(clone, release)))
        releases[f"paddle@{release}"] = newer
    return dict(reversed(releases.items()))


def _read(clone: str, release: str) -> Snapshot:
    snapshot = read_source(clone, git_ref=f"v{release}").snapshot
    origin = Provenance(source=f"Paddle's tag v{release}", commit=snapshot.provenance.commit)
    return without_authors(replace(snapshot, signatures={}, provenance=origin))


def without_authors(snapshot: Snapshot) -> Snapshot:
    """Drop the commit's author and date from histories and passes. The catalogue names nobody."""

    def place(fact) -> Provenance | None:
        return fact.provenance and fact.provenance.model_copy(update={"author": None, "date": None})

    def checkpoint(step: Checkpoint) -> Checkpoint:
        changes = tuple(replace(change, provenance=place(change)) for change in step.changes)
        return replace(step, changes=changes, provenance=place(step))

    return replace(
        snapshot,
        histories={op: tuple(map(checkpoint, steps)) for op, steps in snapshot.histories.items()},
        passes={
            name: capability.model_copy(update={"provenance": place(capability)})
            for name, capability in snapshot.passes.items()
        },
    )
