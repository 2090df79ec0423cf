"""Checking and migrating are short lists of passes over one context."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Generic, TypeVar, overload

from opledger.analysis.findings import Finding
from opledger.analysis.graph import OperatorGraph
from opledger.analysis.program import Program
from opledger.analysis.target import Target, Timelines
from opledger.domain.errors import InvalidInput, NotFound
from opledger.domain.receipts import Rewrite

T = TypeVar("T")


@dataclass(frozen=True)
class ModelPaths:
    given: Path
    """What the user named: the program, its folder or a prefix."""
    program: Path


@dataclass(frozen=True)
class Key(Generic[T]):
    """Names a value of one type in a context."""

    name: str
    type: type[T]

    @overload
    def __get__(self, context: "Context", owner: object = None) -> T: ...
    @overload
    def __get__(self, context: object, owner: object = None) -> "Key[T]": ...
    def __get__(self, context: object, owner: object = None) -> Any:
        return context.get(self) if isinstance(context, Context) else self

    def __set__(self, context: "Context", value: T) -> None:
        context.set(self, value)


class Context:
    """What passes share. Each value is set once, and closed at the end unless it was released."""

    paths = Key("paths", ModelPaths)
    timelines = Key("timelines", Timelines)
    target = Key("target", Target)
    program: Key[Program] = Key("program", Program)  # type: ignore[type-abstract]
    graph = Key("graph", OperatorGraph)
    transformed: Key[Program] = Key("transformed", Program)  # type: ignore[type-abstract]

    def __init__(
        self,
        *,
        source: Target | None = None,
        allow_lossy: bool = False,
        allow_unknown: bool = False,
    ) -> None:
        self.source = source
        """The saving release, if the user named it."""
        self.allow_lossy = allow_lossy
        self.allow_unknown = allow_unknown
        self.unknowns: list[Finding] = []
        """What a migration could not settle, and went on without."""
        self.to_format: str | None = None
        """The format that the user asked for. None keeps the model's own if it can."""
        self.findings: list[Finding] = []
        self.rewrites: list[Rewrite] = []
        self._values: dict[str, Any] = {}

    def set(self, key: Key[T], value: T) -> None:
        """Store a value. Each key can be set only once."""
        if key.name in self._values:
            raise InvalidInput(f"the context already has `{key.name}`")
        self._values[key.name] = _typed(key, value)

    def get(self, key: Key[T]) -> T:
        """The key's value. Raises NotFound if it is not set."""
        if key.name not in self._values:
            raise NotFound(f"the context has no `{key.name}`")
        return _typed(key, self._values[key.name])

    def has(self, key: Key[Any] | str) -> bool:
        """Whether the key is set."""
        return _name(key) in self._values

    def release(self, key: Key[T]) -> T:
        """Hand the value over to the caller, who then has to close it."""
        value = self.get(key)
        del self._values[key.name]
        return value

    def close(self) -> None:
        """Close each value that has a `close` method, the newest first, even if one raises."""
        owned = {id(value): value for value in self._values.values()}
        self._values.clear()
        with ExitStack() as stack:
            for value in owned.values():
                if callable(getattr(value, "close", None)):
                    stack.callback(value.close)

    def __enter__(self) -> "Context":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()


@dataclass(frozen=True)
class Pass:
    """One step. `needs` and `provides` hold keys, or their names."""

    name: str
    run: Callable[[Context], object]
    needs: Sequence[Key[Any] | str] = ()
    provides: Sequence[Key[Any] | str] = ()


def run_passes(passes: Sequence[Pass], context: Context) -> None:
    """Run them in order, once it is clear that each will find what it needs."""
    promised: set[str] = set()
    missing = []
    for step in passes:
        lacking = [
            _name(key) for key in step.needs if not context.has(key) and _name(key) not in promised
        ]
        missing += [f"pass {step.name} needs `{name}`" for name in lacking]
        promised.update(map(_name, step.provides))
    if missing:
        raise InvalidInput(f"{', '.join(missing)}, which no earlier pass provides")
    for step in passes:
        step.run(context)
        for key in step.provides:
            if not context.has(key):
                raise InvalidInput(f"pass {step.name} did not provide `{_name(key)}`")


def _name(key: Key[Any] | str) -> str:
    return key if isinstance(key, str) else key.name


def _typed(key: Key[T], value: object) -> T:
    if not isinstance(value, key.type):
        raise InvalidInput(f"`{key.name}` takes {key.type.__name__}, not {type(value).__name__}")
    return value
