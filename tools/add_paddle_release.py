"""Take a new Paddle release into the catalogue: python -m tools.add_paddle_release VERSION

Installs it, reads its signatures, runs the sweep on it with oneDNN off and on, and lists each
difference that no rule explains yet. Until one does, such nodes are not called ok.
"""

import re
import subprocess
import sys

from packaging.version import Version

from tools import envs


def main(arguments: list[str]) -> int:
    if len(arguments) != 1 or not re.fullmatch(r"[3-9]\.\d+\.\d+", arguments[0]):
        raise SystemExit(__doc__)
    listing, before = envs.PADDLE_LISTING, envs.PADDLE_LISTING.read_bytes()
    releases = sorted({*envs.PADDLE_RELEASES, *arguments}, key=Version)
    listing.write_bytes("".join(f"{release}\n" for release in releases).encode())
    status = 1
    try:
        status = subprocess.call(
            [sys.executable, "-m", "tools.catalog", "paddle", "pir_mappings", "paddle_sweep"]
        )
    finally:
        if status:
            listing.write_bytes(before)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
