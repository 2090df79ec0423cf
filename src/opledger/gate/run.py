"""The gate's entry point: reads both sides, makes them comparable, and checks them."""

import os
from collections.abc import Iterable, Sequence
from contextlib import ExitStack
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING

from opledger.domain.changes import Checkpoint
from opledger.domain.errors import InvalidInput
from opledger.domain.snapshots import Snapshot
from opledger.gate.arguments import SideReader
from opledger.gate.checks import check_snapshots
from opledger.gate.report import GateReport
from opledger.gate.waivers import Waiver, read_waivers
from opledger.sources.operator_file.writer import checkpoints_as_yaml
from opledger.sources.paddle.cpp import CPP_SUFFIXES
from opledger.sources.paddle.signatures import DIALECT
from opledger.sources.paddle.writer import checkpoints_as_cpp, checkpoints_as_paddle_yaml
from opledger.sources.reading import Values
from opledger.store.files import StrPath

if TYPE_CHECKING:
    from opledger.ledger import Ledger

_PROGRAM = "program"


def gate(
    base: StrPath,
    head: StrPath | None = None,
    *,
    ledger: "Ledger | StrPath | None" = None,
    repo: StrPath = ".",
    path: StrPath | None = None,
    transitive: bool = False,
    tags: str | None = None,
    waivers: StrPath | Sequence[Waiver] = (),
    defines: Iterable[str] = (),
    values: Values = "auto",
) -> GateReport:
    """Check the changes from `base` to `head`: each a ref, a source path or a git revision.

    `base` may be a range such as `main...HEAD`, which means the commit at which the two parted.
    `head` then defaults to the range's end.

    A revision is looked up in `repo`, and read at `path`, or else where the other side is.
    Refs are looked up in `ledger`, or else in the default ledger or the catalogue.
    """
    accepted = read_waivers(waivers) if isinstance(waivers, str | os.PathLike) else waivers
    with ExitStack() as stack:
        reader = SideReader(
            cache(partial(_open_ledger, ledger, stack)),
            Path(repo),
            None if path is None else Path(repo, path),
            [defines] if isinstance(defines, str) else list(defines),
            values,
        )
        old, new = reader.identify_both(base, head)
        if path is None and os.fspath(repo) == ".":
            paths = (Path(side.text) for side in (old, new) if side.kind == "path")
            reader = replace(reader, path=next(paths, None))
        sources = {side: reader.read(side) for side in dict.fromkeys((old, new))}
        if sources[old].is_empty and sources[new].is_empty:
            causes = dict.fromkeys(note for source in sources.values() for note in source.notes)
            raise InvalidInput(f"neither {old} nor {new} registers anything", "\n".join(causes))
        registry = sources[old].registry or sources[new].registry
        earlier = reader.earlier(old, new, registry, tags) if transitive else []
        sources |= {side: reader.read(side) for side in earlier}
    snapshot = sources[new].snapshot
    bases = {
        str(side): _in_dialect_of_head(sources[side].snapshot, snapshot) for side in (old, *earlier)
    }
    if snapshot.evidence == "runtime" or sources[old].snapshot.evidence == "runtime":
        snapshot, bases = (
            _without_unbuilt(snapshot),
            {name: _without_unbuilt(bases[name]) for name in bases},
        )
    report = check_snapshots(
        bases,
        snapshot,
        head_label=str(new),
        waivers=accepted,
        write=partial(_checkpoint_text, snapshot),
    )
    notes = [note for side in (old, new) for note in sources[side].notes]
    notes += [f"{side} registers nothing" for side in (old, new) if sources[side].is_empty]
    if report.findings and (instead := reader.range_for(old, new)):
        notes.append(
            f"{old} has commits that this branch lacks, and their changes look undone here;"
            f" give {instead} as BASE to leave them out"
        )
    moved = [
        f"{side} has none of these operators at that path, but may have them at another:"
        " name it as REVISION:PATH"
        for side in (old, *earlier)
        if sources[side].is_empty and reader.has_operators_elsewhere(side, snapshot.operators())
    ]
    return replace(
        report,
        unchecked=(*report.unchecked, *moved),
        notes=tuple(dict.fromkeys([*notes, *report.notes])),
    )


def _open_ledger(ledger: "Ledger | StrPath | None", stack: ExitStack) -> "Ledger":
    from opledger.ledger import Ledger

    if isinstance(ledger, Ledger):
        return ledger
    return stack.enter_context(Ledger.default() if ledger is None else Ledger.open(ledger))


def _without_unbuilt(snapshot: Snapshot) -> Snapshot:
    """Drop the histories that Paddle's generator ignores, since no runtime can have them."""
    dropped = snapshot.facts.get("not_built", ())
    histories = {op: steps for op, steps in snapshot.histories.items() if op not in dropped}
    return replace(snapshot, histories=histories)


def _in_dialect_of_head(base: Snapshot, head: Snapshot) -> Snapshot:
    """Paddle's YAML describes some of a runtime's `.pdmodel` operators: compare just those."""
    for base_dialect, head_dialect in ((_PROGRAM, DIALECT), (DIALECT, _PROGRAM)):
        if (
            base_dialect in base.signatures
            and head_dialect in head.signatures
            and base_dialect not in head.signatures
        ):
            shared = {
                op: signature.model_copy(update={"dialect": head_dialect})
                for op, signature in base.signatures[base_dialect].items()
                if op in head.signatures[head_dialect] or head_dialect == _PROGRAM
            }
            return replace(base, signatures={head_dialect: shared})
    return base


def _checkpoint_text(head: Snapshot, op: str, steps: Sequence[Checkpoint]) -> str:
    """Write the steps as the operator's history is written: our YAML, Paddle's YAML or C++."""
    if head.evidence == "declared":
        return checkpoints_as_yaml(steps)
    places = [step.provenance for step in head.histories.get(op, ())]
    files = [place.file.lower() for place in places if place and place.file]
    if files[0].endswith(CPP_SUFFIXES) if files else op not in head.signatures.get(DIALECT, ()):
        return checkpoints_as_cpp(steps)
    return checkpoints_as_paddle_yaml(steps)
