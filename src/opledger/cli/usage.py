"""How every command shows its help, and its errors of usage."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, TypeVar

import typer
from typer.core import TyperCommand, TyperGroup

from opledger.cli.output import report, styled
from opledger.domain.errors import InvalidInput

F = TypeVar("F", bound=Callable[..., Any])


@contextmanager
def _usage_errors(ctx: Any) -> Iterator[None]:
    """Report a usage error like any other error, with the command's example."""
    try:
        yield
    except typer.TyperException as error:
        example = " ".join((ctx.command.help or "").partition("Example:")[2].split())
        message = error.format_message().replace("Value error, ", "")
        hint = f"Example: {example}\nSee `{ctx.command_path} --help`."
        report(styled("error:", "red"), f"{message}\n{hint}")
        raise typer.Exit(InvalidInput.exit_status) from None


def _is_argument(parameter: Any) -> bool:
    return not parameter.opts[0].startswith("-")


class Command(TyperCommand):
    """Shows parameters as they are typed, where typer would show their Python types."""

    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        with _usage_errors(ctx):
            return super().parse_args(ctx, args)

    def collect_usage_pieces(self, ctx: Any) -> list[str]:
        return ["[OPTIONS]", *(str(p.metavar) for p in self.params if _is_argument(p))]

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class Group(TyperGroup):
    def parse_args(self, ctx: Any, args: list[str]) -> Any:
        if not args and not ctx.resilient_parsing:
            typer.echo(ctx.get_help())
            raise typer.Exit(InvalidInput.exit_status)
        with _usage_errors(ctx):
            self.check_args(ctx, args)
            return super().parse_args(ctx, args)

    def check_args(self, ctx: Any, args: list[str]) -> None:
        """Override this to refuse arguments before an error message can quote them."""

    def invoke(self, ctx: Any) -> Any:
        with _usage_errors(ctx):
            return super().invoke(ctx)

    def format_help(self, ctx: Any, formatter: Any) -> None:
        _hide_types(self.get_params(ctx))
        super().format_help(ctx, formatter)


class CommandSet(typer.Typer):
    """The commands of one module, with our help and usage errors."""

    def __init__(self, **settings: Any) -> None:
        super().__init__(rich_markup_mode="markdown", **settings)

    def command(self, name: str | None = None, **settings: Any) -> Callable[[F], F]:
        return super().command(name, cls=Command, **settings)

    def build(self, name: str) -> Any:
        """The command of that name, without the cost of building the others. Else the group."""
        for each in self.registered_commands:
            if each.callback and name == (each.name or each.callback.__name__):
                alone = CommandSet()
                alone.registered_commands.append(each)
                return typer.main.get_group(alone).commands[name]
        return typer.main.get_group(self)


def _hide_types(parameters: list[Any]) -> None:
    """Leave <str> and <bool> out of the help. typer has no setting for this."""
    for parameter in parameters:
        if _is_argument(parameter) or parameter.is_flag:
            parameter.display_type_rich = lambda ctx: None
