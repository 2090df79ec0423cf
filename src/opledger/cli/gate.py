"""`opledger gate` and `opledger passes`."""

import sys
from enum import Enum
from itertools import groupby
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from opledger.cli.import_source import DefineOption, Values, ValuesOption
from opledger.cli.options import (
    AtOption,
    Format,
    FormatOption,
    LedgerOption,
    named_ledger,
    open_ledger,
)
from opledger.cli.output import (
    count,
    echo,
    echo_prose,
    print_json,
    print_table,
    printable,
    say,
    styled,
    warn,
)
from opledger.cli.usage import CommandSet

if TYPE_CHECKING:
    from opledger.domain.base import Provenance
    from opledger.gate.findings import GateFinding
    from opledger.gate.report import GateReport
    from opledger.gate.waivers import Waiver

app = CommandSet()

_SIDE = "a ref, a source path, a git revision or REVISION:PATH."
_RANGE = "A range such as main...HEAD means the commit at which the two parted."
_INDENT = " " * 9


class GateFormat(Enum):
    text = "text"
    json = "json"
    github = "github"


@app.command("gate")
def gate(
    base: Annotated[str, typer.Argument(metavar="BASE", help=f"Before: {_SIDE} {_RANGE}")],
    head: Annotated[
        str | None,
        typer.Argument(metavar="[HEAD]", help=f"After: {_SIDE} Default: the end of the range."),
    ] = None,
    path: Annotated[
        Path | None,
        typer.Option(
            "--path",
            metavar="PATH",
            help="What to read in a git revision. Default: where the other side is.",
        ),
    ] = None,
    repo: Annotated[
        Path, typer.Option(metavar="DIR", help="The git repository of the revisions.")
    ] = Path("."),
    transitive: Annotated[
        bool, typer.Option("--transitive", help="Check against every earlier release too.")
    ] = False,
    tags: Annotated[
        str | None,
        typer.Option(metavar="GLOB", help="Which git tags are releases. Default: version numbers."),
    ] = None,
    fail_on: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT",
            help="any (the default), error, backward, forward, stale-waiver, a rule, or never."
            " Separate several with commas.",
        ),
    ] = None,
    waivers: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Accepted findings, each with a reason.")
    ] = None,
    defines: DefineOption = None,
    values: ValuesOption = Values.auto,
    format: Annotated[
        GateFormat, typer.Option(help="Text, JSON, or annotations for GitHub Actions.")
    ] = GateFormat.text,
    ledger: LedgerOption = None,
) -> None:
    """Report the operator changes between two states that would break saved models.

    Example: opledger gate origin/main...HEAD ops.yaml
    """
    from opledger.gate.report import parse_fail_on
    from opledger.gate.run import gate as run_gate

    failing = parse_fail_on(fail_on or ())
    report = run_gate(
        base,
        head,
        ledger=named_ledger(ledger),
        repo=repo,
        path=path,
        transitive=transitive,
        tags=tags,
        waivers=waivers or (),
        defines=defines or (),
        values=values.value,
    )
    for note in report.notes:
        say("note: ", note)
    if format is GateFormat.json:
        print_json(report.as_json())
    elif format is GateFormat.github:
        _print_annotations(report)
    else:
        _print_text(report)
    raise typer.Exit(report.exit_status(failing))


def _subject(finding: "GateFinding") -> str:
    dialect = "" if finding.dialect in (None, "default") else f" ({finding.dialect})"
    return f"{finding.op}{dialect}"


def _consequence(finding: "GateFinding", report: "GateReport") -> str:
    against = f" Against {', '.join(finding.against)}." if len(report.bases) > 1 else ""
    return f"Breaks {finding.breaks}.{against}"


def _at(place: "Provenance | None") -> str:
    return f"{place.file}:{place.line}" if place and place.file and place.line else ""


def _print_text(report: "GateReport") -> None:
    for op, group in groupby(report.findings, key=lambda finding: finding.op):
        findings = list(group)
        for finding in findings:
            label = styled(
                finding.severity.ljust(9), "red" if finding.severity == "error" else "yellow"
            )
            rule = styled(f"[{finding.rule}]", "dim")
            echo_prose(label, f"{_subject(finding)}: {finding.message} ", rule, hang=len(_INDENT))
            consequence = f"{_consequence(finding, report)} {_at(finding.provenance)}"
            echo_prose(_INDENT, consequence, hang=len(_INDENT))
        offers = ((f.renamed_to or op, f.checkpoint) for f in findings if f.checkpoint)
        for owner, text in dict.fromkeys(offers):
            echo(_INDENT, f"Add to the end of the history of {owner}:")
            for line in text.split("\n"):
                echo(_INDENT, "    ", line)
        echo()
    for finding, waiver in report.waived:
        echo(
            styled("waived   ", "dim"), _subject(finding), f": {finding.message} ({waiver.reason})"
        )
    for waiver in report.stale_waivers:
        warn(f"stale waiver, which {_why_stale(waiver, report)}: {waiver} {_at(waiver.provenance)}")
    for cause in report.unchecked:
        echo(styled("unknown  ", "yellow"), cause)
    echo(_summary(report))


def _why_stale(waiver: "Waiver", report: "GateReport") -> str:
    is_expired = waiver in report.expired_waivers
    return f"expired after {waiver.expires}" if is_expired else "matches no finding"


def _summary(report: "GateReport") -> str:
    found = count(len(report.findings), "finding")
    if report.findings:
        found += f" in {count(len({finding.op for finding in report.findings}), 'operator')}"
    elif report.unchecked:
        found = "cannot tell"
    waived = f", {len(report.waived)} waived" if report.waived else ""
    return f"{', '.join(report.bases)} -> {report.head}: {found}{waived}"


def _print_annotations(report: "GateReport") -> None:
    for finding in report.findings:
        lines = [f"{_subject(finding)}: {finding.message}", _consequence(finding, report)]
        if finding.checkpoint:
            heading = f"Add to the end of the history of {finding.renamed_to or finding.op}:"
            lines += [heading, *finding.checkpoint.split("\n")]
        _annotate(finding.severity, finding.rule, lines, finding.provenance)
    for waiver in report.stale_waivers:
        lines = [f"{waiver} {_why_stale(waiver, report)}"]
        _annotate("warning", "stale-waiver", lines, waiver.provenance)
    for cause in report.unchecked:
        _annotate("warning", "cannot tell", [cause], None)
    say(_summary(report))


def _annotate(level: str, title: str, lines: list[str], place: "Provenance | None") -> None:
    """A workflow command. Escaping keeps users' text from ending it, or starting another."""

    def escaped(text: object, special: str = "") -> str:
        table = {ord(character): f"%{ord(character):02X}" for character in "%" + special}
        return printable(str(text)).translate(table)

    where = {"file": place.file, "line": place.line} if place and _at(place) else {}
    properties = ",".join(f"{k}={escaped(v, ':,')}" for k, v in {**where, "title": title}.items())
    sys.stdout.write(f"::{level} {properties}::{'%0A'.join(map(escaped, lines))}\n")


@app.command("passes")
def passes(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[PASS]...", help="Only these. Exits 1 if one is incompatible."),
    ] = None,
    at: AtOption = None,
    model: Annotated[
        Path | None,
        typer.Option(
            "--model", metavar="MODEL", help="Use this model's version stamps, not the registry's."
        ),
    ] = None,
    format: FormatOption = Format.text,
    ledger: LedgerOption = None,
) -> None:
    """List which optimisation passes are compatible with the operator versions, and why not.

    Example: opledger passes --at paddle@2.6.2
    """
    from opledger.passes import pass_report

    with open_ledger(ledger) as opened:
        report = pass_report(opened, at, model=model, names=names or ())
    for note in report.notes:
        say("note: ", note)
    compatible = sum(status.compatible for status in report.passes)
    if format is Format.json:
        print_json([status.as_json() for status in report.passes])
    else:
        yes, no = styled("compatible", "green"), styled("incompatible", "red")
        ordered = sorted(report.passes, key=lambda status: not status.compatible)
        print_table([], ([yes if s.compatible else no, s.name, s.reason] for s in ordered))
        subject = f"the stamps of {model}" if model else "its operator versions"
        echo(f"{report.ref}: {compatible} of {len(ordered)} compatible with {subject}")
    raise typer.Exit(1 if names and compatible < len(report.passes) else 0)
