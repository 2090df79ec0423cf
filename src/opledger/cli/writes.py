"""Commands that write a team's own history."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated, Any

import typer

from opledger.cli.options import LedgerOption, OperatorArgument, named_ledger, open_ledger
from opledger.cli.output import count, echo, say
from opledger.cli.streams import make_output_optional
from opledger.cli.usage import CommandSet
from opledger.domain.changes import BUGFIX, Change, ChangeKind
from opledger.domain.errors import InvalidInput, OpledgerError, nearest_names
from opledger.domain.literals import parse_attribute
from opledger.domain.refs import LOCAL
from opledger.ledger import Ledger
from opledger.ledger.facade import version_written
from opledger.ledger.location import DEFAULT_PATH, configured_location, require_lasting

app = CommandSet()

Many = list[str] | None


def _change(metavar: str, help: str) -> Any:
    return typer.Option(metavar=metavar, help=help, rich_help_panel="Changes (each repeatable)")


@app.command()
def init(
    path: Annotated[
        str | None, typer.Argument(metavar="[PATH|URL]", help="The same as --ledger.")
    ] = None,
    ledger: LedgerOption = None,
) -> None:
    """Create a ledger, by default ./opledger.db. An existing one is left as it is.

    Example: opledger init
    """
    make_output_optional()
    named = [location for location in (path, named_ledger(ledger)) if location is not None]
    if len(set(named)) > 1:
        raise InvalidInput("the ledger is named twice", "Give a path or --ledger, not both.")
    location = named[0] if named else configured_location() or DEFAULT_PATH
    with Ledger.open(require_lasting(location), create=True) as opened:
        echo(f"{opened.name} is ready, with {count(opened.head().size, 'event')}")


@app.command()
def add(
    op: OperatorArgument,
    note: Annotated[str, typer.Option(metavar="TEXT", help="What changed, and why.")],
    new_attr: Annotated[
        Many, _change("NAME[:TYPE]=VALUE", "A new attribute; its default keeps the old behaviour.")
    ] = None,
    modify_attr: Annotated[
        Many, _change("NAME[:TYPE]=VALUE", "An attribute's new default.")
    ] = None,
    delete_attr: Annotated[Many, _change("NAME", "An attribute that is gone.")] = None,
    rename_attr: Annotated[Many, _change("OLD=NEW", "An attribute's new name.")] = None,
    new_input: Annotated[Many, _change("NAME", "A new input.")] = None,
    modify_input: Annotated[Many, _change("NAME", "An input whose meaning changed.")] = None,
    delete_input: Annotated[Many, _change("NAME", "An input that is gone.")] = None,
    new_output: Annotated[Many, _change("NAME", "A new output.")] = None,
    modify_output: Annotated[Many, _change("NAME", "An output whose meaning changed.")] = None,
    delete_output: Annotated[Many, _change("NAME", "An output that is gone.")] = None,
    bugfix: Annotated[Many, _change("TEXT", "A fix that changes results.")] = None,
    rename_op: Annotated[
        str | None, typer.Option(metavar="NEW", help="The operator's new name.")
    ] = None,
    expect_version: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, help="Refuse unless the operator is now at version N."),
    ] = None,
    registry: Annotated[str, typer.Option(metavar="NAME", help="The registry.")] = LOCAL,
    ledger: LedgerOption = None,
) -> None:
    """Add a checkpoint to an operator, registering the operator if it is new.

    Bare numbers are int64 and float64; name another type as in `eps:float32=1e-5`.

    Example: opledger add resize --note "Choose the alignment." --new-attr align_corners=true
    """
    # Deletions and renames come first, so that one checkpoint can reuse a name.
    changes = [
        *([] if rename_op is None else [Change("RenameOp", op, to=rename_op)]),
        *_named("DeleteAttr", delete_attr),
        *map(_renamed_attr, rename_attr or ()),
        *_with_default("NewAttr", new_attr),
        *_with_default("ModifyAttr", modify_attr),
        *_named("DeleteInput", delete_input),
        *_named("NewInput", new_input),
        *_named("ModifyInput", modify_input),
        *_named("DeleteOutput", delete_output),
        *_named("NewOutput", new_output),
        *_named("ModifyOutput", modify_output),
        *(Change(BUGFIX, remark=remark) for remark in bugfix or ()),
    ]
    with open_ledger(ledger, write=True) as opened:
        with opened.batch():
            operator = opened.operator(op, registry=registry, create=rename_op is None)
            op = operator.add_checkpoint(note, changes, expect_version=expect_version).name
        version, others = version_written(operator), []
        if version == 1 and rename_op is None:
            with suppress(OpledgerError):  # it is committed, and must not be reported as failed
                others = [name for name in opened.at(registry).operators() if name != op]
    if hint := nearest_names(op, others):
        say(f"note: {op} had no history before this. {hint}")
    echo(f"{op} is now at version {version} in {registry}")


def _named(kind: ChangeKind, names: Many) -> Iterator[Change]:
    return (Change(kind, name) for name in names or ())


def _renamed_attr(text: str) -> Change:
    old, _, new = (part.strip() for part in text.partition("="))
    if not (old and new):
        raise InvalidInput(f"--rename-attr {text} needs two names", "Write OLD=NEW: eps=epsilon.")
    return Change("RenameAttr", old, to=new)


def _with_default(kind: ChangeKind, texts: Many) -> Iterator[Change]:
    for name, default in map(parse_attribute, texts or ()):
        yield Change(kind, name, default=default)


@app.command()
def release(
    ref: Annotated[str, typer.Argument(metavar="REGISTRY@NAME", help="The new release.")],
    ledger: LedgerOption = None,
) -> None:
    """Give a registry's present state a name.

    Example: opledger release local@1.0
    """
    with open_ledger(ledger, write=True) as opened:
        recorded = opened.release(ref)
        operators = len(opened.at(recorded.ref).operators())
    echo(f"released {recorded.ref}, with {count(operators, 'operator')}")


@app.command()
def retract(
    seq: Annotated[int, typer.Argument(metavar="SEQ", help="The event's number in `log`.")],
    reason: Annotated[str, typer.Option(metavar="TEXT", help="What was wrong with it.")],
    ledger: LedgerOption = None,
) -> None:
    """Take back a checkpoint, release, rule or the like. It stays in the log.

    Example: opledger retract 12 --reason "Wrong operator."
    """
    with open_ledger(ledger, write=True) as opened:
        opened.retract(seq, reason)
    echo(f"event {seq} is retracted")
