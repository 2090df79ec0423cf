"""Commands about whole releases."""

from collections.abc import Sequence
from itertools import groupby
from textwrap import wrap
from typing import Annotated

import typer

from opledger.cli.options import (
    DialectOption,
    ExitCodeOption,
    Format,
    FormatOption,
    LedgerOption,
    complete_ref,
    open_ledger,
)
from opledger.cli.output import count, echo, print_json, print_table, say, styled
from opledger.cli.queries import print_checkpoint, print_coverage_change
from opledger.cli.usage import CommandSet
from opledger.domain.compare import Diff, OperatorDiff

app = CommandSet()


@app.command()
def releases(
    registry: Annotated[
        str | None,
        typer.Option("--registry", metavar="NAME", help="Only this registry's releases."),
    ] = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """List the releases of your ledger and of the catalogue.

    Example: opledger releases --registry paddle
    """
    rows = []
    with open_ledger(ledger) as opened:
        for release in opened.releases(registry):
            state = opened.at(release.ref)
            rows.append(
                {
                    "ref": release.ref,
                    "registry": release.registry,
                    "name": release.name,
                    "evidence": release.evidence,
                    "held_in": "catalogue" if release.in_catalog else "ledger",
                    "seq": release.seq,
                    "operators": len(state.operators()),
                    "checkpoints": sum(state.version_map().values()),
                    "dialects": state.dialects(),
                }
            )
    if format is Format.json:
        print_json(rows)
    elif rows:
        columns = ("ref", "evidence", "held_in", "operators", "checkpoints", "dialects")
        print_table(
            ("release", "evidence", "held in", "operators", "checkpoints", "signatures"),
            ([_cell(row[column]) for column in columns] for row in rows),
        )
    else:
        say(f"{registry} has no release yet")


def _cell(value: object) -> object:
    return ", ".join(value) or "none" if isinstance(value, list) else value


@app.command()
def diff(
    old: Annotated[
        str, typer.Argument(metavar="OLD", help="The earlier ref.", autocompletion=complete_ref)
    ],
    new: Annotated[
        str, typer.Argument(metavar="NEW", help="The later ref.", autocompletion=complete_ref)
    ],
    dialect: DialectOption = None,
    extras: Annotated[
        bool, typer.Option("--extras", help="Include attributes that are only hints to engines.")
    ] = False,
    exit_code: ExitCodeOption = False,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Show what changed between two refs, declared or not.

    Example: opledger diff paddle@2.6.2 paddle@3.3.1
    """
    with open_ledger(ledger) as opened:
        found = opened.diff(old, new, dialect=dialect, extras=extras)
    if format is Format.json:
        print_json({"old": old, "new": new, **found.as_json()})
    else:
        _print_diff(found, old, new)
    listed = (found.operators, found.registered, found.unregistered, found.coverage, found.limits)
    if exit_code and any(listed):
        raise typer.Exit(1)
    if exit_code and found.uncompared_dialects:
        raise typer.Exit(3)


def _print_diff(found: Diff, old: str, new: str) -> None:
    changed = [op for op in found.operators if op.changes or op.history not in ("same", "reworded")]
    for operator in changed:
        _print_operator(operator)
    _print_names("Reworded only", [op.op for op in found.operators if op.history == "reworded"])
    dialects = sorted({name for op in found.operators for name in op.added_to + op.removed_from})
    for name in dialects:
        _print_names(f"Added to {name}", [op.op for op in found.operators if name in op.added_to])
        gone = [op.op for op in found.operators if name in op.removed_from]
        _print_names(f"Removed from {name}", gone)
    _print_names("Newly registered", found.registered)
    _print_names("No longer registered", found.unregistered)
    for op, changes in groupby(found.coverage, lambda change: change.op):
        echo(styled(op, "bold"))
        for change in changes:
            print_coverage_change(change, "  ")
        echo()
    for limit in found.limits:
        echo(f"Newest {limit}")
    undeclared = sum(bool(op.undeclared) for op in changed)
    summary = f"{count(len(changed), 'operator')} changed, {undeclared} undeclared"
    if measured := len({change.op for change in found.coverage}):
        ran = f"{count(measured, 'operator')} ran differently"
        summary = f"{ran}; {summary}" if changed else ran
    echo(f"{old} to {new}: {summary}")
    for name in found.uncompared_dialects:
        echo(f"Not compared: {name} signatures, which only one side has")


def _print_operator(operator: OperatorDiff) -> None:
    versions = f"v{operator.old_version} -> v{operator.new_version}"
    lost = operator.history in ("dropped", "rewritten")
    echo(
        styled(operator.op, "bold"),
        f"  {versions}" if lost or operator.added_checkpoints else "",
        styled(f"  history {operator.history}" if lost else "", "red"),
    )
    for checkpoint in operator.dropped_checkpoints:
        print_checkpoint(checkpoint, indent="  - ")
    for checkpoint in operator.added_checkpoints:
        print_checkpoint(checkpoint, indent="  + ")
    for change in operator.changes:
        label = styled("declared  ", "dim") if change.declared else styled("undeclared", "yellow")
        echo("  ", label, f"  {change.dialect}: {change}")
    echo()


def _print_names(heading: str, names: Sequence[str]) -> None:
    if names:
        echo(styled(f"{heading} ({len(names)}):", "bold"))
        for line in wrap(", ".join(names), 96, break_long_words=False, break_on_hyphens=False):
            echo("  ", line)
        echo()
