"""The Paddle releases that can be installed, each read from its own wheel."""

from collections.abc import Mapping
from dataclasses import replace

from opledger import Snapshot
from opledger.runtimes.paddle.installation import read_paddle
from tools import envs
from tools.catalog.notes import in_our_words
from tools.catalog.pir_mappings import with_mappings_of

ENGINE = "the CPU Predictor with oneDNN off"


def snapshots(kept: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    releases = {}
    for release in envs.PADDLE_RELEASES:
        _, snapshot = read_paddle(envs.python_of(f"paddle-{release}"))
        facts = {**snapshot.facts, "measured_on": ENGINE}
        ref = f"paddle@{release}"
        passes = kept[ref].passes if ref in kept else {}  # only the sources have them
        releases[ref] = replace(in_our_words(snapshot), facts=facts, passes=passes)
        if ref in kept:
            releases[ref] = with_mappings_of(kept[ref], releases[ref])
            releases[ref] = replace(releases[ref], coverage=kept[ref].coverage)
    return releases
