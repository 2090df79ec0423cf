"""`opledger import source` and `opledger import rules`."""

from enum import Enum
from pathlib import Path
from typing import Annotated

import typer

from opledger.cli.options import LedgerOption, open_ledger
from opledger.cli.output import count, echo, warn
from opledger.cli.usage import CommandSet

app = CommandSet()


class Values(Enum):
    auto = "auto"
    plain = "plain"
    cpp = "cpp"


DefineOption = Annotated[
    list[str] | None,
    typer.Option("--define", "-D", metavar="NAME[=VALUE]", help="Define a C++ macro. Repeatable."),
]
ValuesOption = Annotated[
    Values,
    typer.Option(
        help="Whether defaults in YAML are plain, or C++ as in Paddle."
        " `auto` takes only op_version.yaml for C++."
    ),
]


@app.command("source")
def source(
    path: Annotated[
        Path, typer.Argument(metavar="PATH", help="A file, a folder or a git repository.")
    ],
    release: Annotated[
        str, typer.Option("--as", metavar="REGISTRY@NAME", help="The release to record.")
    ],
    git_ref: Annotated[
        str | None,
        typer.Option(metavar="REVISION", help="Read PATH at this commit, with no checkout."),
    ] = None,
    defines: DefineOption = None,
    values: ValuesOption = Values.auto,
    replace: Annotated[
        bool, typer.Option("--replace", help="Retract a release of that name, and record this one.")
    ] = False,
    ledger: LedgerOption = None,
) -> None:
    """Record a release from C++ registrations, Paddle's YAML or your own operator file.

    Example: opledger import source ops.yaml --as local@1.0
    """
    from opledger.sources.reading import import_source

    with open_ledger(ledger, write=True) as opened:
        imported = import_source(
            opened,
            path,
            release,
            git_ref=git_ref,
            defines=defines or (),
            values=values.value,
            replace=replace,
        )
        for warning in imported.warnings:
            warn(warning)
        state = opened.at(imported.ref)
        held = (
            count(len(state.operators()), "operator"),
            count(sum(state.version_map().values()), "checkpoint"),
            count(sum(len(state.operators(name)) for name in state.dialects()), "signature"),
            f"{len(state.passes()):,} pass{'' if len(state.passes()) == 1 else 'es'}",
        )
    outcome = f"{count(imported.appended, 'event')} appended" if imported.appended else "unchanged"
    echo(f"{imported.ref}: {', '.join(held)}; {outcome}")


@app.command("rules")
def rules(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="An operator file with a `rules:` list.")
    ],
    registry: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Default: the file's `registry:`, else local."),
    ] = None,
    ledger: LedgerOption = None,
) -> None:
    """Add the rules of an operator file, without recording a release.

    Example: opledger import rules our-rules.yaml --registry paddle
    """
    from opledger.sources.reading import import_rules

    with open_ledger(ledger, write=True) as opened:
        added = import_rules(opened, file, registry=registry)
    names = f": {', '.join(rule.name for rule in added)}" if added else ""
    echo(f"{count(len(added), 'rule')} added or replaced{names}")
