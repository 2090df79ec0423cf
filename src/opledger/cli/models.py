"""check, inspect, graph and migrate."""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from enum import Enum
from itertools import groupby
from typing import TYPE_CHECKING, Annotated

import typer

import opledger
from opledger.cli.options import Format, FormatOption, LedgerOption, complete_ref, named_ledger
from opledger.cli.output import (
    Style,
    count,
    echo,
    echo_prose,
    print_json,
    print_table,
    progress,
    report,
    say,
    styled,
)
from opledger.cli.streams import make_output_optional
from opledger.cli.usage import CommandSet
from opledger.domain.errors import MigrationRefused

if TYPE_CHECKING:
    from opledger.analysis.findings import DefaultSettings, Finding, Report, Verdict

app = CommandSet()

_STYLES: dict[str, Style] = {
    "ok": "green", "fails": "red", "differs": "red", "unknown": "yellow", "warning": "yellow",
}  # fmt: skip
_INDENT = " " * 8
_MODEL_HELP = "A model file, its folder or a path prefix."


class Notation(str, Enum):
    mermaid = "mermaid"
    dot = "dot"
    json = "json"


ModelArgument = Annotated[str, typer.Argument(metavar="MODEL", help=_MODEL_HELP)]
_TARGET = typer.Option(
    "--target",
    "-t",
    metavar="REF",
    help="Where it should run: paddle@3.0.0, paddle-lite@2.12 or onnx@13.",
    autocompletion=complete_ref,
)
SourceOption = Annotated[
    str | None,
    typer.Option(
        "--from",
        metavar="REF",
        help="The release that saved it, where the file does not say. "
        "With paddle-onednn@X, keep the result of its default settings.",
        autocompletion=complete_ref,
    ),
]


@app.command("check")
def check(
    models: Annotated[list[str], typer.Argument(metavar="MODEL...", help=_MODEL_HELP)],
    target: Annotated[str, _TARGET],
    source: SourceOption = None,
    jobs: Annotated[
        int | None,
        typer.Option("--jobs", "-j", metavar="N", min=1, help="Processes. Default: one a core."),
    ] = None,
    ledger: LedgerOption = None,
    format: FormatOption = Format.text,
) -> None:
    """Tell whether saved models compute the same on a target, without running them.

    A folder stands for every model under it.

    Example: opledger check rec/ --target paddle@3.0.0
    """
    from opledger.analysis.findings import exit_status

    with ExitStack() as stack:
        bars = []

        def advance(done: int, total: int) -> None:
            if total > 1:
                if done == 1:
                    bars.append(stack.enter_context(progress("Checking", total)))
                bars[0](1)

        reports = opledger.check_all(
            models,
            target,
            source=source,
            ledger=named_ledger(ledger),
            jobs=jobs or os.cpu_count() or 1,
            progress=advance,
        )
    for result in reports:
        if result.error:
            report(styled("error:", "red"), result.error)
        elif format is Format.text:
            _print_report(result)
    if format is Format.json:
        print_json([result.as_json() for result in reports])
    elif len(reports) > 1:
        outcomes = ["unreadable" if result.error else result.verdict for result in reports]
        totals = ", ".join(f"{outcomes.count(name)} {name}" for name in dict.fromkeys(outcomes))
        say(f"{count(len(reports), 'model')}: {totals}")
    raise typer.Exit(exit_status(reports))


def _print_report(result: "Report") -> None:
    verdict = styled(result.verdict, _STYLES[result.verdict])
    savers = [*result.saved_by, *(["a newer release"] if result.may_be_newer else [])]
    saved = f", saved by {' or '.join(savers)}" if savers else ""
    where = f" on {result.target} ({result.format}{saved})"
    echo_prose(result.model, ": ", verdict, where, hang=len(_INDENT))
    _print_default_settings(result.default_settings)
    if result.verdict == "ok":
        echo(_INDENT, f"No known difference on {result.engine}.")
    _print_findings(result.findings, result.target)
    if result.command:
        blocking = [finding for finding in result.findings if finding.blocks]
        if result.command.split()[-2] == "--to-format":
            echo("Fixable in another format: ", result.command)
        elif any(finding.is_open_question for finding in blocking):
            echo("Fixable in part: ", result.command)
        elif any(finding.fix == "lossy" for finding in blocking):
            echo("Fixable with some loss: ", result.command)
        else:
            echo("Fixable without loss: ", result.command)


def _print_default_settings(worse: "DefaultSettings | None") -> None:
    if worse is None:
        return
    first, *others = worse.findings
    more = f", and {count(len(others), 'more finding')}" if others else ""
    outcome = "nobody knows" if worse.verdict == "unknown" else f"it {worse.verdict}"
    lead = styled(f"With default settings {outcome}", _STYLES[worse.verdict])
    echo_prose(_INDENT, lead, f" ({worse.target}): {first}{more}.", hang=len(_INDENT))
    if worse.command:
        echo(_INDENT, "Repair it for those: ", worse.command)
    else:
        echo(_INDENT, f"Turn oneDNN off with config.disable_mkldnn(), or check for {worse.target}.")


def _print_findings(findings: Sequence["Finding"], target: str) -> None:
    from opledger.analysis.advice import condensed

    for finding in condensed(findings):
        _print_finding(finding, target)


def _print_finding(finding: "Finding", target: str) -> None:
    label = styled(finding.severity.ljust(len(_INDENT)), _STYLES[finding.severity])
    echo_prose(label, finding, hang=len(_INDENT))
    reach = None
    if finding.nodes:
        shown = _some(finding.outputs)
        reach = f"Reaches output{'s' * (len(finding.outputs) > 1)} {shown}." if shown else None
    program = target.partition("@")[0].removesuffix("-onednn").capitalize()
    says = finding.says and f"{program} would say: {finding.says}"
    for line in (says, " ".join(filter(None, (finding.why, reach))), finding.hint):
        if line:
            echo_prose(_INDENT, line, hang=len(_INDENT))


def _some(names: Sequence[str], limit: int = 5) -> str:
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


@app.command("inspect")
def inspect(
    model: ModelArgument,
    source: SourceOption = None,
    ledger: LedgerOption = None,
    format: FormatOption = Format.text,
) -> None:
    """Show a model's format, saving release and operators, and its verdict on every release.

    Example: opledger inspect rec/
    """
    found = opledger.inspect(model, source=source, ledger=named_ledger(ledger))
    if format is Format.json:
        print_json(found.as_json())
        return
    facts = {
        "model": found.model,
        "format": found.format,
        "saved by": " or ".join(f"{found.framework}@{name}" for name in found.saved_by)
        or "unknown",
        **{name.replace("_", " "): value for name, value in found.details.items()},
        "outputs": list(found.outputs),
    }
    rows = [
        (name, ", ".join(map(str, value)) if isinstance(value, list) else value)
        for name, value in facts.items()
    ]
    print_table((), rows)
    echo()
    print_table(("operator", "nodes"), found.operators.items())
    echo()
    verdicts = _in_ranges(found.verdicts) if found.oldest else found.verdicts.items()
    print_table(("target", "verdict"), [(ref, styled(v, _STYLES[v])) for ref, v in verdicts])
    if found.oldest:
        echo()
        oldest = [
            (runtime, each["as_it_is"] or "none", each["after_migrate"] or "none")
            for runtime, each in found.oldest.items()
        ]
        print_table(("oldest release of", "as it is", "after migrate"), oldest)


def _in_ranges(verdicts: Mapping[str, "Verdict"]) -> Iterator[tuple[str, "Verdict"]]:
    """Neighbouring releases with one verdict share a row."""
    for (_, verdict), refs in groupby(verdicts, lambda ref: (ref.partition("@")[0], verdicts[ref])):
        first, *rest = refs
        yield f"{first} to {rest[-1].partition('@')[2]}" if rest else first, verdict


@app.command("graph")
def graph(
    model: ModelArgument,
    target: Annotated[str | None, _TARGET] = None,
    source: SourceOption = None,
    ledger: LedgerOption = None,
    format: Annotated[
        Notation, typer.Option("--format", help="Mermaid, Graphviz or JSON.")
    ] = Notation.mermaid,
) -> None:
    """Write a model's operator graph, with the findings for a target marked.

    Example: opledger graph rec/ --target paddle@3.0.0 --format dot
    """
    drawing = opledger.graph(model, target, source=source, ledger=named_ledger(ledger))
    if format is Notation.json:
        print_json(drawing.as_json())
        return
    for line in (drawing.dot() if format is Notation.dot else drawing.mermaid()).splitlines():
        echo(line)


@app.command("migrate")
def migrate(
    model: ModelArgument,
    target: Annotated[str, _TARGET],
    output: Annotated[
        str | None, typer.Option("--output", "-o", metavar="PATH", help="Where the result goes.")
    ] = None,
    source: SourceOption = None,
    force: Annotated[bool, typer.Option("--force", help="Replace an existing output.")] = False,
    allow_lossy: Annotated[
        bool, typer.Option("--allow-lossy", help="Accept rewrites that may change the result.")
    ] = False,
    allow_unknown: Annotated[
        bool,
        typer.Option("--allow-unknown", help="Make the known repairs, and list what is not known."),
    ] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only print the plan.")] = False,
    to_format: Annotated[
        str | None,
        typer.Option(
            "--to-format",
            metavar="pdmodel",
            help="Paddle: convert a PIR model even if the target reads PIR.",
        ),
    ] = None,
    verify_with: Annotated[
        tuple[str, str] | None,
        typer.Option(
            "--verify-with",
            metavar="SOURCE_PYTHON TARGET_PYTHON",
            help="Paddle: run the model before and after in these interpreters.",
        ),
    ] = None,
    verify: Annotated[
        bool, typer.Option("--verify", help="ONNX: run it before and after on onnxruntime.")
    ] = False,
    inputs: Annotated[
        str | None,
        typer.Option(
            "--inputs", metavar="FILE", help="Verify on the inputs in this .npy or .npz file."
        ),
    ] = None,
    rtol: Annotated[
        float | None,
        typer.Option(
            "--rtol", metavar="X", help="Verify to this relative tolerance. Default: 1e-4."
        ),
    ] = None,
    atol: Annotated[
        float | None,
        typer.Option(
            "--atol", metavar="X", help="Verify to this absolute tolerance. Default: 1e-5."
        ),
    ] = None,
    ledger: LedgerOption = None,
    format: FormatOption = Format.text,
) -> None:
    """Write a model that computes the same on a target, or refuse and say why.

    Example: opledger migrate rec/ --target paddle@3.0.0 -o rec-3.0/
    """
    if not dry_run:
        make_output_optional()
    try:
        result = opledger.migrate(
            model,
            target,
            output,
            source=source,
            ledger=named_ledger(ledger),
            force=force,
            allow_lossy=allow_lossy,
            dry_run=dry_run,
            verify=verify,
            verify_with=verify_with,
            inputs=inputs,
            allow_unknown=allow_unknown,
            rtol=rtol,
            atol=atol,
            to_format=to_format,
        )
    except MigrationRefused as refusal:
        if format is Format.json:
            print_json({"model": model, "blockers": refusal.blockers, "nearest": refusal.nearest})
        raise
    if format is Format.json:
        print_json(result.as_json())
        return
    for rewrite in result.rewrites:
        echo(rewrite)
    if not result.rewrites:
        echo(f"{model} needs no {'known ' * bool(result.unknowns)}change for {result.target}.")
    _print_findings([*result.unknowns, *result.warnings], result.target)
    if result.unknowns:
        echo("The result is not known to compute the same.")
    _print_default_settings(result.default_settings)
    if result.receipt is None:
        echo("Dry run: nothing was written, and the model was not run.")
        return
    echo(f"Wrote {output} for {result.target}. Receipt: {result.receipt_path}")
    if result.receipt.verification:
        echo(f"Ran {result.receipt.verification}.")
        if result.receipt.verification.caveat:
            echo("That shows little. Give real inputs with --inputs FILE.")
    else:
        option = "--verify" if result.target.startswith("onnx@") else "--verify-with"
        echo(f"The model was not run; {option} compares it before and after.")
