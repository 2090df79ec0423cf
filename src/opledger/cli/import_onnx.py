"""`opledger import onnx`."""

from typing import Annotated

import typer

from opledger.cli.options import LedgerOption, open_ledger
from opledger.cli.output import count, echo, warn
from opledger.cli.usage import CommandSet

app = CommandSet()


@app.command("onnx")
def onnx(
    replace: Annotated[
        bool, typer.Option("--replace", help="Record again the opsets that the ledger has.")
    ] = False,
    ledger: LedgerOption = None,
) -> None:
    """Record the installed onnx package: one release for each opset, with every domain.

    Example: opledger import onnx
    """
    from opledger.runtimes.onnx.installation import import_onnx

    with open_ledger(ledger, write=True) as opened:
        releases = import_onnx(opened, replace=replace)
        first, *_, last = releases
        state = opened.at(last)
        operators, steps = len(state.operators()), sum(state.version_map().values())
    for warning in dict.fromkeys(each for done in releases.values() for each in done.warnings):
        warn(warning)
    appended = sum(done.appended for done in releases.values())
    outcome = f"{count(appended, 'event')} appended" if appended else "unchanged"
    echo(f"{first} to {last}: {count(operators, 'operator')}, {count(steps, 'step')}; {outcome}")
