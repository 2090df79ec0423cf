"""Commands that ask about operators."""

from collections.abc import Iterator
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

from opledger.cli.options import (
    AtOption,
    DialectOption,
    Format,
    FormatOption,
    LedgerOption,
    OperatorArgument,
    complete_operator,
    open_ledger,
)
from opledger.cli.output import echo, echo_prose, print_json, print_table, say, styled
from opledger.cli.usage import CommandSet
from opledger.domain.changes import Change, Checkpoint, names_by_version
from opledger.domain.signatures import Signature

if TYPE_CHECKING:
    from opledger.domain.coverage_changes import CoverageChange
    from opledger.domain.rules import Rule
    from opledger.ledger import Ledger
    from opledger.ledger.state import RegistryState
    from opledger.ledger.timeline import Timeline

app = CommandSet()


def print_checkpoint(checkpoint: Checkpoint, where: str = "", indent: str = "") -> None:
    version = styled(f"v{checkpoint.version}", "cyan")
    since = styled(f"{where}  " if where else "", "dim")
    echo_prose(indent, version, "  ", since, _one_line(checkpoint.note), hang=len(indent) + 4)
    for change in checkpoint.changes:
        remark = styled(f"  {_one_line(change.remark)}" if change.remark else "", "dim")
        echo_prose(indent, "    ", change, remark, hang=len(indent) + 8)


def _one_line(text: str) -> str:
    """Drop the line breaks and indentation that a note from source code has."""
    return " ".join(text.split())


@app.command()
def versions(
    at: AtOption = None, format: FormatOption = Format.text, ledger: LedgerOption = None
) -> None:
    """List the version of each operator that has a checkpoint.

    Example: opledger versions --at paddle@2.6.2
    """
    with open_ledger(ledger) as opened:
        state = opened.at(at)
        found = state.version_map()
    if format is Format.json:
        print_json(found)
    elif found:
        print_table((f"operator in {state.ref}", "version"), found.items())
    else:
        say(f"no operator has a checkpoint in {state.ref}")


@app.command()
def history(
    op: OperatorArgument,
    at: AtOption = None,
    dialect: DialectOption = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Show an operator's checkpoints, and what changed without one.

    Example: opledger history roi_align
    """
    with open_ledger(ledger) as opened:
        timeline = opened.timeline(op, at, dialect=dialect)
        rules = opened.rules(timeline.ref) if format is Format.text else []
    if format is Format.json:
        print_json(timeline.as_json())
    else:
        names = set(
            names_by_version(timeline.op, [entry.checkpoint for entry in timeline.checkpoints])
        )
        covering = [rule for rule in rules if any(name in names for _, name in rule.operators())]
        _print_timeline(timeline, covering)


def _print_timeline(timeline: "Timeline", rules: "list[Rule]") -> None:
    echo(
        styled(timeline.op, "bold"), f" is at version {len(timeline.checkpoints)} in {timeline.ref}"
    )
    if timeline.checkpoints:
        echo()
    for entry in timeline.checkpoints:
        print_checkpoint(entry.checkpoint, f"since {entry.since}" if entry.since else "unreleased")
        for rule in rules:
            if rule.version == entry.checkpoint.version and rule.effect != "same":
                label = styled(f"rule {rule.name}", "yellow")
                echo_prose("    ", label, f"  {rule.summary}", hang=8)
    if timeline.dropped:
        echo()
        echo(styled("Dropped or rewritten:", "yellow"))
    for entry in timeline.dropped:
        print_checkpoint(entry.checkpoint, f"from {entry.since}, gone in {entry.dropped_in}", "  ")
    if timeline.undeclared:
        echo()
        echo(styled("Undeclared, seen in the signatures:", "yellow"))
    spans = groupby(timeline.undeclared, lambda seen: (seen.after, seen.since, seen.change.dialect))
    for (after, since, dialect), group in spans:
        echo(f"  {after} to {since} ({dialect})")
        for seen in group:
            echo("    ", seen.change)
    if undeclared := [rule for rule in rules if not rule.version and rule.effect != "same"]:
        echo()
        echo(styled("Rules without a checkpoint:", "yellow"))
    for rule in undeclared:
        echo_prose("  ", styled(rule.name, "yellow"), f"  {rule.summary}", hang=8)
    if timeline.measured:
        echo()
        echo(styled("Measured, by running it:", "yellow"))
    for (after, since), runs in groupby(timeline.measured, lambda run: (run.after, run.since)):
        echo(f"  {after} to {since}")
        for run in runs:
            print_coverage_change(run.change, "    ")


def print_coverage_change(change: "CoverageChange", indent: str) -> None:
    sign = styled("+", "green") if change.direction == "gained" else styled("-", "red")
    echo_prose(indent, sign, f" {change}", hang=len(indent) + 2)


@app.command()
def last(
    op: Annotated[
        str | None,
        typer.Argument(
            metavar="[OP]", help="The operator. Default: all.", autocompletion=complete_operator
        ),
    ] = None,
    at: AtOption = None,
    kind: Annotated[
        str | None,
        typer.Option("--kind", metavar="KIND", help="Only changes of this kind, such as NewAttr."),
    ] = None,
    name: Annotated[
        str | None, typer.Option("--name", metavar="NAME", help="Only changes to this name.")
    ] = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Show the last checkpoint of one operator, or of each.

    Example: opledger last conv2d --at paddle@2.6.2 --kind NewAttr
    """
    with open_ledger(ledger) as opened:
        if op is None:
            state = opened.at(at)
            found = opened.last_checkpoints(at or state.registry, kind=kind, name=name)
            _print_last_checkpoints(state, found, format)
            return
        state, op = _locate(opened, op, at)
        checkpoint = opened.last_checkpoint(op, at or state.registry, kind=kind, name=name)
    if format is Format.json:
        print_json(_last_as_json(state, op, checkpoint or Checkpoint(0, "", ())))
    elif checkpoint:
        echo(styled(op, "bold"), f" in {state.ref}")
        print_checkpoint(checkpoint)
        if (kind or name) and not checkpoint.changes:
            say("none of its changes matches")
    else:
        echo(styled(op, "bold"), f" has no checkpoint in {state.ref}")


def _locate(ledger: "Ledger", op: str, at: str | None) -> tuple["RegistryState", str]:
    state = ledger.at(at, op=op)
    return state, state.current_name(op) or op


def _last_as_json(state: "RegistryState", op: str, checkpoint: Checkpoint) -> dict[str, object]:
    return {"registry": state.registry, "ref": state.ref, "op": op, **checkpoint.as_json()}


def _print_last_checkpoints(
    state: "RegistryState", found: dict[str, Checkpoint], format: Format
) -> None:
    if format is Format.json:
        print_json([_last_as_json(state, op, checkpoint) for op, checkpoint in found.items()])
    elif found:
        rows = ((op, step.version, _summary(step)) for op, step in found.items())
        print_table((f"operator in {state.ref}", "version", "last checkpoint"), rows)
    else:
        say(f"no checkpoint to show in {state.ref}")


def _summary(checkpoint: Checkpoint) -> str:
    changes = "; ".join(map(str, checkpoint.changes))
    return f"{_one_line(checkpoint.note)}  [{changes}]" if changes else _one_line(checkpoint.note)


@app.command()
def show(
    op: OperatorArgument,
    at: AtOption = None,
    dialect: DialectOption = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Show an operator's inputs, outputs and attributes, in each dialect.

    Example: opledger show pool2d --at paddle@3.0.0 --dialect pir
    """
    with open_ledger(ledger) as opened:
        state, op = _locate(opened, op, at)
        at = at or state.registry
        version, declared = state.version(op), opened.declared_changes(op, at)
        signatures = opened.signatures(op, at, dialect=dialect)
        since = opened.changes_since_signature(op, at)
    if format is Format.json:
        print_json(
            {
                "registry": state.registry,
                "op": op,
                "ref": state.ref,
                "version": version,
                "signatures": [signature.model_dump() for signature in signatures],
                "declared": [change.as_json() for change in declared],
                "since_signature": [change.as_json() for change in since],
            }
        )
        return
    echo(styled(op, "bold"), f" is at version {version} in {state.ref}")
    for signature in signatures:
        # A trait that holds a JSON object is too long for a line, and `--format json` has it.
        short = {key: value for key, value in signature.traits.items() if str(value)[:1] != "{"}
        traits = ", ".join(f"{key}: {value}" for key, value in short.items())
        echo()
        echo(styled(f"dialect {signature.dialect}", "cyan"), "  ", styled(traits, "dim"))
        print_table((), _signature_rows(signature), "  ")
    if not signatures:
        echo("No signature is recorded.", " Its checkpoints declare:" if declared else "")
        print_table((), map(_declared_row, declared), "  ")
    elif since:
        echo()
        echo(styled("Declared since that signature was recorded:", "yellow"))
        for change in since:
            echo("  ", change)


def _declared_row(change: Change) -> tuple[object, ...]:
    default = f"{change.default.type} = {change.default}" if change.default else ""
    return change.slot, change.to or change.name, default


def _signature_rows(signature: Signature) -> Iterator[tuple[str, str, str]]:
    for slot, ports in (("input", signature.inputs), ("output", signature.outputs)):
        for port in ports:
            yield slot, port.name, f"{port}: {', '.join(port.types)}" if port.types else str(port)
    for attr in sorted(signature.attrs, key=lambda attr: attr.extra):
        yield "extra" if attr.extra else "attribute", attr.name, str(attr)


@app.command()
def blame(
    op: OperatorArgument,
    name: Annotated[str, typer.Argument(metavar="NAME", help="An attribute, input or output.")],
    at: AtOption = None,
    dialect: DialectOption = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Show when an attribute, input or output appeared or changed, and on what evidence.

    Example: opledger blame roi_align aligned
    """
    with open_ledger(ledger) as opened:
        registry = opened.at(at, op=op).registry
        entries = opened.blame(op, name, at or registry, dialect=dialect)
    if format is Format.json:
        print_json([{"registry": registry, **entry.as_json()} for entry in entries])
        return
    for entry in entries:
        basis = f"{entry.dialect} signature" if entry.dialect else f"checkpoint v{entry.version}"
        undeclared = styled("  undeclared" if entry.declared is False else "", "yellow")
        since = styled(entry.since or "unreleased", "cyan")
        echo_prose(since, f"  {basis}: {entry.what}", undeclared, hang=4)
        if entry.note:
            echo_prose("    ", _one_line(entry.note), hang=4)
        source = f", from {entry.provenance}" if entry.provenance else ""
        stamp = f"event {entry.seq} by {entry.actor}, {entry.time[:10]}{source}"
        echo_prose("    ", styled(stamp, "dim"), hang=4)


@app.command()
def search(
    text: Annotated[list[str], typer.Argument(metavar="TEXT", help="Words that must all occur.")],
    at: AtOption = None,
    dialect: DialectOption = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """Find words in operators' names, notes, remarks and signatures.

    Example: opledger search align_corners
    """
    with open_ledger(ledger) as opened:
        matches = opened.search(" ".join(text), at, dialect=dialect)
        others = [] if matches or at or dialect else opened.registries()
        elsewhere = [name for name in others if opened.search(" ".join(text), name)]
    if elsewhere:
        say("nothing matches here, but it does with --at ", " or --at ".join(elsewhere))
    if format is Format.json:
        print_json([match.as_json() for match in matches])
    elif matches:
        rows = (
            (m.op, f"{m.dialect} signature" if m.dialect else f"v{m.version}", _one_line(m.text))
            for m in matches
        )
        print_table(("operator", "where", "text"), rows)
    elif not elsewhere:
        say("nothing matches")
