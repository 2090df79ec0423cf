"""Finds the registrations in a tree's C++ files, and says which conditions they rest on."""

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.sources.collector import Collector
from opledger.sources.files import SourceFile, Tree
from opledger.sources.paddle.macros import Macro
from opledger.sources.paddle.preprocessor import Conditional, Preprocessed
from opledger.sources.paddle.registrations import (
    OP_VERSION,
    PASS_CAPABILITY,
    read_registration,
)
from opledger.sources.paddle.tokens import logical_lines

HEADER_SUFFIXES = (".h", ".hh", ".hpp", ".hxx", ".cuh", ".inl", ".inc", ".ipp", ".tcc", ".def")
CPP_SUFFIXES = (
    *HEADER_SUFFIXES,
    ".cc",
    ".cpp",
    ".cxx",
    ".c++",
    ".cu",
    ".kps",
    ".xpu",
    ".hip",
    ".mm",
)

_MACROS = (OP_VERSION, PASS_CAPABILITY)
_BUILDERS = {"OpVersionDesc": "AddCheckpoint", "OpVersionComparatorCombination": "AddCombination"}


def read_cpp(tree: Tree, names: Sequence[str], defines: Iterable[str], into: Collector) -> None:
    given = {macro.name: macro for macro in map(_parse_define, defines)}
    shared: dict[str, Macro] = {}
    registering = set(_MACROS)
    # A header's macro can register on behalf of other files, so each one found widens the search.
    while True:
        known = set(registering)
        files = list(tree.matching(names, _mentions([*known, *_BUILDERS]), into.notes))
        for header in (file for file in files if _is_header(file)):
            source = Preprocessed(header, given, _MACROS)
            exported = _registering_macros(source.definitions, known) - known
            if exported & source.macros.keys():
                _export_macros(source, exported, shared, given)
                registering |= exported & source.macros.keys()
        if registering == known:
            break
    for file in files:
        source = Preprocessed(file, shared | given, _MACROS)
        _read_file(source, _registering_macros(source.definitions, registering), given, into)


def _parse_define(text: str) -> Macro:
    name, equals, value = text.partition("=")
    if not re.fullmatch(r"[A-Za-z_]\w*(\([\w, .]*\))?", name) or "\n" in value:
        raise InvalidInput(f"-D {abridged(text)} is not a macro", "Write NAME or NAME=VALUE.")
    written = f"{name} {value if equals else 1}".encode(errors="surrogateescape")
    return Macro.parse(next(logical_lines(SourceFile(f"-D {name}", written))))


def _mentions(words: Iterable[str]) -> Callable[[str, bytes], bool]:
    wanted = [word.encode(errors="surrogateescape") for word in words]
    return lambda name, data: any(word in data for word in wanted)


def _is_header(file: SourceFile) -> bool:
    return PurePosixPath(file.name).suffix.lower() in HEADER_SUFFIXES


def _registering_macros(definitions: Sequence[Macro], known: set[str]) -> set[str]:
    """`known`, and every macro that expands to one of them."""
    names = set(known)
    while more := {macro.name for macro in definitions if macro.mentions(names)} - names:
        names |= more
    return names


def _export_macros(
    header: Preprocessed, exported: set[str], shared: dict[str, Macro], given: Mapping[str, Macro]
) -> None:
    """Add a header's registering macros, and the macros that those use, to `shared`."""
    wanted = list(exported & header.macros.keys())
    for name in wanted:
        macro = header.macros[name]
        other = shared.setdefault(name, macro)
        if [token.text for token in other.body] != [token.text for token in macro.body]:
            raise header.file.error(
                macro.body[0].line if macro.body else 1,
                f"{name} registers operators, and another header defines it differently",
            )
        used = {token.text for token in macro.body} & header.macros.keys()
        wanted += used - {*wanted, *given}


def _read_file(
    source: Preprocessed, registering: set[str], given: Mapping[str, Macro], into: Collector
) -> None:
    file, tokens = source.file, source.tokens
    texts = [token.text for token in tokens]
    spans: list[tuple[int, int]] = []
    index = 0
    while index < len(texts):
        text, line = texts[index], tokens[index].line
        if text in _MACROS:
            try:
                end = texts.index(";", index)
            except ValueError:
                raise file.error(line, f"this {text} has no closing semicolon") from None
            spans.append((index, end))
            index = end
        elif text in registering:
            raise file.error(
                line,
                f"{text} registers operators, and cannot be expanded here",
                "Check its arguments, and whether its definition needs a -D NAME.",
            )
        elif text in _BUILDERS.values() and texts[index - 1] in (".", "->"):
            raise file.error(line, f"{text} is called outside {' or '.join(_MACROS)}")
        index += 1
    for conditional in _relevant_conditionals(source, spans, registering):
        if conditional.problem:
            raise conditional.problem
        if assumed := _assumptions(conditional, given):
            into.notes.append(f"{file.name}:{conditional.first_line}: assumed that {assumed}")
    for start, end in spans:
        read_registration(file, tokens[start:end], into)


def _relevant_conditionals(
    source: Preprocessed, spans: Sequence[tuple[int, int]], registering: set[str]
) -> list[Conditional]:
    """The conditionals whose other branches might register something else."""
    lines = [(source.tokens[start].line, source.tokens[end].line) for start, end in spans]
    used = {name for start, end in spans for t in source.tokens[start:end] for name in t.hidden}
    used |= {token.text for start, end in spans for token in source.tokens[start:end]}
    relevant = []
    for group in sorted(source.conditionals, key=lambda group: -group.first_line):
        if (
            group.token_texts & {*registering, *_BUILDERS.values()}
            or group.defines & used
            or any(first <= group.last_line and group.first_line <= last for first, last in lines)
        ):
            relevant.append(group)
            used |= group.tested_macros.keys()
    return relevant[::-1]


def _assumptions(conditional: Conditional, given: Mapping[str, Macro]) -> str:
    assumptions = []
    for name, macro in conditional.tested_macros.items():
        if name in given and macro is given[name]:
            assumptions.append(f"{name} is defined (-D)")
        elif macro is None and not _is_include_guard(name, conditional):
            assumptions.append(f"{name} is not defined")
    return " and ".join(assumptions)


def _is_include_guard(name: str, conditional: Conditional) -> bool:
    return name in conditional.defines and bool(re.search(r"_(H|HH|HPP|INL|INCLUDED)_*$", name))
