"""Rebuild src/opledger/catalog/events.jsonl.

    python -m tools.catalog [PART...]

The parts are paddle, paddle_source, pir_mappings, paddle_sweep, onnx, onnx_runtimes and consumers.
Those that are not named keep what they have. With none named, all are rebuilt, paddle_source only
if $PADDLE_SRC is set. The rules are always read again, so `rules` rebuilds nothing else.
"""

import os
import sys

from opledger import OpledgerError
from opledger.ledger.catalog import EVENTS
from tools.catalog import onnx_kernels
from tools.catalog.build import PARTS, rebuild


def main(names: list[str]) -> None:
    if not set(names) <= {*PARTS, "rules"}:
        raise SystemExit(__doc__)
    everything = [part for part in PARTS if part != "paddle_source" or os.environ.get("PADDLE_SRC")]
    try:
        events = rebuild(EVENTS, names or everything)
        if "onnx_runtimes" in (names or everything):
            onnx_kernels.write()
    except OpledgerError as error:
        raise SystemExit(f"error: {error}") from None
    print(f"{EVENTS.name}: {events:,} events, {EVENTS.stat().st_size:,} bytes")


main(sys.argv[1:])
