"""The coverage of paddle@X and paddle-onednn@X, from the generated sweep."""

from collections.abc import Mapping
from pathlib import Path

from opledger import Snapshot
from opledger.sweep.paddle.lab import Lab
from opledger.sweep.paddle.report import describe_unexplained
from opledger.sweep.paddle.sweep import PaddleSweep
from tools import envs
from tools.catalog.build import read_rules


def open_lab(folder: Path | None = None) -> Lab:
    """On the releases of tools.envs. Results are kept in $OPLEDGER_SWEEP."""
    folder = folder or envs.sweep_home()
    return Lab(lambda release: envs.python_of(f"paddle-{release}"), folder)


def sweep_of(lab: Lab, kept: Mapping[str, Snapshot]) -> PaddleSweep:
    releases = {name: kept[f"paddle@{name}"] for name in envs.PADDLE_RELEASES}
    return PaddleSweep(lab, releases, read_rules())


def snapshots(kept: Mapping[str, Snapshot]) -> dict[str, Snapshot]:
    unexplained = []
    with open_lab() as lab:
        found = sweep_of(lab, kept).snapshots(unexplained.append)
    print(f"{len(unexplained):,} differences that no rule explains:")
    print(*describe_unexplained(unexplained), sep="\n")
    return found
