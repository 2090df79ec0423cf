"""Writes docs/reference/python.md from the public names: python -m tools.python_reference

It reads declarations from their source, so the page is the same on every version of Python.
"""

import ast
import inspect
import textwrap
from collections.abc import Iterator
from functools import cache
from importlib import import_module
from itertools import pairwise
from pathlib import Path

from tools.surface import MODULES, RESULTS

PAGE = Path(__file__).parent.parent / "docs" / "reference" / "python.md"

_INTRODUCTION = """<!-- Written by `make generated`. -->

# Python

Every name here keeps working in later releases. `as_json()`, where a class has it, gives the
object as plain lists and dicts, in the shape that `--format json` prints."""
_RESULTS = """## Results

Calls return these. Their members are promised, but not the modules that they live in."""
_EXPLAINED_ONCE = "as_json"

Definition = ast.FunctionDef | ast.ClassDef


def undocumented() -> list[str]:
    """The public classes, functions, methods and properties that have no docstring."""
    missing = []
    for _, objects in _sections():
        for name, found in objects.items():
            methods = _methods(found) if inspect.isclass(found) else {}
            definitions = {name: _definition(found)} | {f"{name}.{m}": methods[m] for m in methods}
            missing += [each for each, node in definitions.items() if not ast.get_docstring(node)]
    return [name for name in missing if not name.endswith(f".{_EXPLAINED_ONCE}")]


def generate() -> str:
    parts = [_INTRODUCTION]
    for heading, objects in _sections():
        parts.append(heading)
        for name, found in objects.items():
            parts += [f"### {name}", *_entry(found)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _sections() -> Iterator[tuple[str, dict[str, object]]]:
    for module in map(import_module, MODULES):
        summary = inspect.cleandoc(module.__doc__).partition("\n\n")[0]
        objects = {name: getattr(module, name) for name in module.__all__}
        yield f"## {module.__name__}\n\n{summary}", objects
    homes = sorted(path.rpartition(".")[::-2] for path in RESULTS)
    yield _RESULTS, {name: getattr(import_module(f"opledger.{home}"), name) for name, home in homes}


def _entry(found) -> Iterator[str]:
    node = _definition(found)
    if isinstance(node, ast.FunctionDef):
        yield f"`{_signature(node)}`"
    yield ast.get_docstring(node) or ""
    if not inspect.isclass(found):
        return
    if issubclass(found, Exception):
        yield f"Derives from {' and '.join(f'`{base.__name__}`' for base in found.__bases__)}."
    inits = [each for each in node.body if getattr(each, "name", None) == "__init__"]
    members = [(_signature(each), ast.get_docstring(each)) for each in inits]
    members += _fields(found).values()
    members += [(_signature(each), ast.get_docstring(each)) for each in _methods(found).values()]
    yield "\n".join(
        f"- `{declaration}` {' '.join((text or '').split())}".rstrip()
        for declaration, text in members
    )


@cache
def _definition(found) -> Definition:
    return ast.parse(textwrap.dedent(inspect.getsource(found))).body[0]


def _bodies(cls: type) -> list[list[ast.stmt]]:
    """Of the class and those of its bases that are ours, bases first."""
    ours = (base for base in reversed(cls.__mro__) if base.__module__.startswith("opledger"))
    return [_definition(base).body for base in ours]


def _is_public(name: str) -> bool:
    return not name.startswith(("_", "model_"))


def _methods(cls: type) -> dict[str, ast.FunctionDef]:
    return {
        node.name: node
        for body in _bodies(cls)
        for node in body
        if isinstance(node, ast.FunctionDef) and _is_public(node.name)
    }


def _fields(cls: type) -> dict[str, tuple[str, str | None]]:
    """By name: the declaration, and the text of its docstring or its pydantic description."""
    fields = {}
    for body in _bodies(cls):
        for node, following in pairwise([*body, None]):
            text = following.value.value if isinstance(following, ast.Expr) else None
            if isinstance(node, ast.Assign) and _is_public(name := ast.unparse(node.targets[0])):
                fields[name] = ast.unparse(node), text
            if not isinstance(node, ast.AnnAssign) or not _is_public(name := node.target.id):
                continue
            default = node.value
            if isinstance(default, ast.Call):
                options = {keyword.arg: keyword.value for keyword in default.keywords}
                text = text or ast.literal_eval(options.get("description", "None"))
                default = options.get("default")
            declaration = f"{name}: {_annotation(node.annotation)}"
            fields[name] = declaration + (f" = {ast.unparse(default)}" if default else ""), text
    return fields


def _annotation(node: ast.expr) -> str:
    return str(node.value) if isinstance(node, ast.Constant) else ast.unparse(node)


def _signature(node: ast.FunctionDef) -> str:
    decorators = [ast.unparse(each) for each in node.decorator_list]
    result = _annotation(node.returns)
    if any(each.endswith("property") for each in decorators):
        return f"{node.name}: {result}"
    parameters = ast.unparse(node.args)
    first, _, rest = parameters.partition(", ")
    kind = "classmethod " if "classmethod" in decorators else ""
    return f"{kind}{node.name}({rest if first in ('self', 'cls') else parameters}) -> {result}"


if __name__ == "__main__":
    PAGE.write_bytes(generate().encode())
