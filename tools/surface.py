"""Lists every public name, parameter and flag: python -m tools.surface

It only ever adds lines to tests/surface.txt, because what is there is promised for good.
"""

import dataclasses
import inspect
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path

from pydantic import BaseModel

from tools import reference

FILE = Path(__file__).parent.parent / "tests" / "surface.txt"

MODULES = (
    "opledger",
    "opledger.analysis",
    "opledger.audit",
    "opledger.compat.paddle",
    "opledger.frameworks.mindspore",
    "opledger.frameworks.onnx",
    "opledger.frameworks.paddle",
    "opledger.frameworks.sources",
)
RESULTS = (
    "analysis.checking.Inspection",
    "analysis.drawing.Drawing",
    "gate.findings.GateFinding",
    "gate.report.GateReport",
    "analysis.migrating.Migration",
    "domain.compare.Diff",
    "domain.compare.OperatorDiff",
    "domain.compare.SignatureChange",
    "domain.passes.PassStatus",
    "domain.snapshots.Release",
    "frameworks.mindspore.history.Recorded",
    "frameworks.mindspore.history.RevisionMatch",
    "frameworks.mindspore.history.RevisionStep",
    "passes.PassReport",
    "ledger.Imported",
    "ledger.Operator",
    "ledger.RegistryState",
    "ledger.blame.BlameEntry",
    "ledger.search.Match",
    "ledger.timeline.Declared",
    "ledger.timeline.Observed",
    "ledger.timeline.Timeline",
    "store.merkle.TreeHead",
)
"""Classes that public calls return. Their members are promised; their homes are not."""


def _callable(name: str, function) -> Iterator[str]:
    yield f"{name}()"
    parameters = [p for p in inspect.signature(function).parameters.values() if p.name != "self"]
    for position, parameter in enumerate(p for p in parameters if p.name[0] != "_"):
        place = "" if parameter.kind is parameter.KEYWORD_ONLY else f"{position}: "
        yield f"{name}({place}{parameter.name})"
        if parameter.default is not parameter.empty:
            yield f"{name}({place}{parameter.name}) is optional"


def _members(name: str, cls: type) -> Iterator[str]:
    if issubclass(cls, BaseModel):
        yield from (f"{name}.{field}" for field in cls.model_fields)
    elif dataclasses.is_dataclass(cls):
        yield from (f"{name}.{f.name}" for f in dataclasses.fields(cls) if f.name[0] != "_")
    ours = (base for base in cls.__mro__ if base.__module__.startswith("opledger"))
    for member in {m for base in ours for m in (*vars(base), *inspect.get_annotations(base))}:
        if not member.startswith(("_", "model_")):
            found = inspect.getattr_static(cls, member, None)
            if inspect.isfunction(found) or isinstance(found, classmethod):
                yield from _callable(f"{name}.{member}", getattr(cls, member))
            else:
                yield f"{name}.{member}"


def _library() -> Iterator[str]:
    for module in map(import_module, MODULES):
        for attribute in module.__all__:
            name, found = f"{module.__name__}.{attribute}", getattr(module, attribute)
            if inspect.isclass(found):
                yield name
                yield from _members(name, found)
                yield from (
                    f"{name} is a {base.__name__}"
                    for base in found.__mro__[1:]
                    if issubclass(base, Exception)
                )
                if dataclasses.is_dataclass(found):
                    yield from _callable(name, found)
            else:
                yield from _callable(name, found) if callable(found) else [name]
    for path in RESULTS:
        home, _, name = path.rpartition(".")
        yield from _members(name, getattr(import_module(f"opledger.{home}"), name))


def _command_line() -> Iterator[str]:
    for path, command in reference.commands():
        yield f"$ {path}"
        arguments = [p for p in command.params if not reference.is_option(p)]
        yield from (f"$ {path} <argument {position}>" for position in range(len(arguments)))
        for option in filter(reference.is_option, command.params):
            for flag in (*option.opts, *option.secondary_opts):
                yield f"$ {path} {flag}"
                yield from (f"$ {path} {flag} {c}" for c in reference.choices(option))


def current() -> set[str]:
    return {*_library(), *_command_line()}


def promised() -> set[str]:
    return set(FILE.read_text("utf-8").splitlines())


if __name__ == "__main__":
    FILE.write_bytes("".join(f"{line}\n" for line in sorted(promised() | current())).encode())
