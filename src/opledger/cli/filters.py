"""The options that pick events, for `log` and `export`."""

from typing import Annotated, Any

import typer


def _filter(flag: str, metavar: str, help: str, **settings: Any) -> Any:
    return typer.Option(flag, metavar=metavar, help=help, rich_help_panel="Filters", **settings)


RegistryFilter = Annotated[str | None, _filter("--registry", "NAME", "Only this registry.")]
OpFilter = Annotated[str | None, _filter("--op", "OP", "Only this operator.")]
TypeFilter = Annotated[
    list[str] | None, _filter("--type", "TYPE", "Only this type, such as NewAttr. Repeatable.")
]
ActorFilter = Annotated[str | None, _filter("--actor", "NAME", "Only this actor.")]
SinceFilter = Annotated[str | None, _filter("--since", "TIME", "From this date or time, in UTC.")]
UntilFilter = Annotated[str | None, _filter("--until", "TIME", "Up to this date or time.")]
FirstFilter = Annotated[int, _filter("--from-seq", "SEQ", "From this event.", min=1)]
LastFilter = Annotated[int | None, _filter("--to-seq", "SEQ", "Up to this event.", min=1)]
