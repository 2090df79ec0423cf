"""Records measured figures, and writes docs/results.md from them: python -m tools.results

A conformance test or a benchmark declares a `Table` and writes its rows. They are kept in
docs/figures/NAME.json, which is committed, so building the page measures nothing.
"""

import json
import os
import platform
import re
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Literal

DOCS = Path(__file__).parent.parent / "docs"
PAGE = DOCS / "results.md"
FOLDER = DOCS / "figures"

_INPUTS = {
    "seen": "**Seen:** these inputs were used while the rules and the code were written.",
    "unseen": "**Unseen:** these inputs were not used while the rules or the code were written.",
    "mixed": "**Partly seen:** some inputs were used while the rules and the code were written.",
}
_INTRODUCTION = """<!-- Written by `make generated`, from docs/figures/. -->

# Results

Each table was measured by the command under it. A figure on *seen* inputs shows that the known
cases are handled. Only one on *unseen* inputs estimates how a new model will fare."""


@dataclass(frozen=True, kw_only=True)
class Table:
    """One section of the page. Sections are sorted by `name`, so start it with the subject."""

    name: str
    title: str
    command: str
    method: str
    """Markdown: what was run, against what, and what counts as right."""
    columns: Sequence[str]
    inputs: Literal["seen", "unseen", "mixed", "timing"]
    """Whether the inputs were seen while building. A "timing" names the machine instead."""

    def write(self, rows: Iterable[Sequence[object]], note: str = "") -> None:
        """Replace every row. `note` is a sentence about this run, such as the versions used."""
        cells = [_cells(row) for row in rows]
        for row in cells:
            if len(row) != len(self.columns):
                raise ValueError(f"{self.name} has {len(self.columns)} columns, but got {row}")
        origin = f"Measured on {machine()}." if self.inputs == "timing" else _INPUTS[self.inputs]
        data = asdict(self) | {
            "method": re.sub(r"(?m)^ +", "", self.method.strip()),
            "rows": cells,
            "note": f"{origin} {note}".strip(),
        }
        text = json.dumps(data, indent=1, ensure_ascii=False)
        (FOLDER / f"{self.name}.json").write_bytes(f"{text}\n".encode())

    def update(self, row: Sequence[object], key: int = 1, note: str = "") -> None:
        """Replace the row whose first `key` cells are the same, or add it: for one test of many."""
        path = FOLDER / f"{self.name}.json"
        kept = json.loads(path.read_bytes())["rows"] if path.exists() else []
        rows = [old for old in kept if len(old) == len(row)] + [_cells(row)]
        self.write({tuple(cells[:key]): cells for cells in rows}.values(), note)


def machine() -> str:
    processor = platform.processor() or platform.machine()
    if (cpuinfo := Path("/proc/cpuinfo")).exists():
        processor = [*re.findall(r"model name\s*: (.*)", cpuinfo.read_text()), processor][0]
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 2**30
    return (
        f"{os.cpu_count()} cores of {processor}, {memory:.0f} GiB, {platform.system()},"
        f" Python {platform.python_version()}"
    )


def share(part: int, whole: int) -> str:
    return f"{part:,} ({part / whole:.1%})"


def _cells(row: Sequence[object]) -> list[str]:
    return [f"{cell:,}" if type(cell) is int else str(cell) for cell in row]


def _section(data: dict) -> str:
    rows = [data["columns"], ["---"] * len(data["columns"]), *data["rows"]]
    table = "\n".join(f"| {' | '.join(c.replace('|', '&#124;') for c in row)} |" for row in rows)
    command = f"```sh\n{data['command']}\n```"
    return "\n\n".join((f"## {data['title']}", table, data["note"], data["method"], command))


def generate() -> str:
    sections = (_section(json.loads(path.read_bytes())) for path in sorted(FOLDER.glob("*.json")))
    return "\n\n".join((_INTRODUCTION, *sections)) + "\n"


if __name__ == "__main__":
    PAGE.write_bytes(generate().encode())
