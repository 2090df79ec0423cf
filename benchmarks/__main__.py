"""Time opledger against its peers, and print the results as a Markdown table."""

import argparse
import sqlite3
from importlib import import_module, metadata
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.figures import TABLES
from benchmarks.measure import Row, Settings
from benchmarks.startup import PADDLE
from tools.results import machine

PARTS = ("store", "startup", "paddle_models", "onnx_models", "scale", "migrator")
ROOT = Path(__file__).resolve().parent.parent
GRAPHS = ("PP-OCRv5_mobile_det.json", "korean_PP-OCRv5_mobile_rec.json")
_HEADER = "| measure | opledger | compared with | ratio | target | met |\n" + "| --- " * 6 + "|"


def main() -> None:
    options = _options()
    options.folder.mkdir(parents=True, exist_ok=True)
    corpus = [ROOT.parent / "shared" / "paddle" / "public" / name for name in GRAPHS]
    lines = []

    def show(text: str) -> None:
        lines.append(text)
        print(text, flush=True)

    show(f"{machine()}.\n{_conditions(options)}\n\n{_HEADER}")
    for part in options.parts or PARTS:
        with TemporaryDirectory(prefix="benchmark-", dir=options.folder.resolve()) as folder:
            settings = Settings(
                Path(folder), options.events, options.rounds, options.cpu, options.model or corpus
            )
            rows = []
            for row in import_module(f"benchmarks.{part}").measure(settings):
                show(_line(row))
                rows.append((row.measure, row.ours, row.compared, row.ratio))
        if options.record:
            TABLES[part].write(rows, _conditions(options))
    if options.output:
        options.output.write_text("\n".join(lines) + "\n", encoding="utf-8")


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("parts", nargs="*", metavar="PART", help=f"{', '.join(PARTS)} (default: all)")
    add("--events", type=int, default=100_000, help="the log's size; `scale` adds ten times that")
    add("--rounds", type=int, default=3, help="each figure is the median of this many")
    add("--cpu", action="store_true", help="CPU time, for a busy machine; leaves out disk waits")
    add("--model", type=Path, action="append", help="a saved model to check; repeatable")
    add("--folder", type=Path, default=ROOT / "build", help="on the disk to be measured")
    add("--record", action="store_true", help="keep the figures for docs/results.md")
    add("-o", "--output", type=Path, help="also write the table to this file")
    options = parser.parse_args()
    if unknown := set(options.parts) - set(PARTS):
        parser.error(f"no part named {unknown.pop()}; there are {', '.join(PARTS)}")
    if options.events < 6000 or options.events % 1000 or options.rounds < 1:
        parser.error("--events takes a multiple of 1000 from 6000 up, and --rounds at least 1")
    return options


def _conditions(options: argparse.Namespace) -> str:
    return (
        f"SQLite {sqlite3.sqlite_version},"
        f" eventsourcing {metadata.version('eventsourcing')}, Paddle {PADDLE}.\n"
        f"{'CPU' if options.cpu else 'Wall-clock'} time, {options.events:,} events,"
        f" median of {options.rounds}."
    )


def _line(row: Row) -> str:
    met = {None: "", True: "yes", False: "**no**"}[row.met]
    return f"| {' | '.join((*row[:-1], met))} |"


if __name__ == "__main__":
    main()
