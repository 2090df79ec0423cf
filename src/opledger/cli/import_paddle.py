"""`opledger import paddle`."""

from typing import Annotated

import typer

from opledger.cli.options import LedgerOption, open_ledger
from opledger.cli.output import count, echo, warn
from opledger.cli.usage import CommandSet

app = CommandSet()


@app.command("paddle")
def paddle(
    python: Annotated[
        str | None,
        typer.Option(metavar="EXE", help="The Python that has Paddle. Default: opledger's own."),
    ] = None,
    release: Annotated[
        str | None,
        typer.Option(
            "--as", metavar="REGISTRY@NAME", help="The release to record. Default: paddle@VERSION."
        ),
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Retract a release of that name, and record this one.")
    ] = False,
    ledger: LedgerOption = None,
) -> None:
    """Record an installed Paddle: its checkpoints, signatures, CPU kernels and PIR patches.

    Example: opledger import paddle --python venv/bin/python
    """
    from opledger.runtimes.paddle.installation import import_paddle

    with open_ledger(ledger, write=True) as opened:
        imported = import_paddle(opened, python, ref=release, replace=replace)
        for warning in imported.warnings:
            warn(warning)
        state = opened.at(imported.ref)
        held = [count(sum(state.version_map().values()), "checkpoint")]
        held += [count(len(state.operators(name)), f"{name} operator") for name in state.dialects()]
    outcome = f"{count(imported.appended, 'event')} appended" if imported.appended else "unchanged"
    echo(f"{imported.ref}: {', '.join(held)}; {outcome}")
