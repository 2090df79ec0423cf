"""Decides what each file of a tree is, and reads them all into one snapshot."""

import posixpath
import re
import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, Literal

from opledger.domain.base import Provenance, abridged
from opledger.domain.errors import InvalidInput, OpledgerWarning
from opledger.domain.refs import LOCAL, parse_release
from opledger.domain.rules import Rule
from opledger.domain.snapshots import Snapshot
from opledger.sources.collector import Collector
from opledger.sources.document import DocumentNode, load
from opledger.sources.files import SourceFile, Tree, as_text, open_tree
from opledger.sources.operator_file.reader import read_operator_file
from opledger.sources.paddle import op_yaml
from opledger.sources.paddle.cpp import CPP_SUFFIXES, read_cpp
from opledger.store.files import StrPath

if TYPE_CHECKING:
    from opledger.ledger import Imported, Ledger

Values = Literal["auto", "plain", "cpp"]

_TEST_FILE = re.compile(
    r"(^|/)(tests?|testing|unittests?|testdata)/|(^|/)test_[^/]*$|_(tests?|tester|unittest)\.[^/]*$"
)
_YAML_SUFFIXES = (".yaml", ".yml")
_NAMED_AS_OURS = re.compile(r"(^|[/.])ops\.(ya?ml|json)$", re.IGNORECASE)
_KEY = rb"(?:^|[{,-]|\xef\xbb\xbf)[ \t]*[\"']?(?:%s)[\"']?[ \t]*:"
_OUR_KEYS = (
    (b"op", b"checkpoint|signature"), (b"ops", b"op"),
    (b"passes", b"pass"), (b"rules", b"effect", b"ops"),
)  # fmt: skip


@dataclass(frozen=True)
class Source:
    """What was read from a source tree or an operator file."""

    snapshot: Snapshot
    rules: tuple[Rule, ...] = ()
    registry: str | None = None
    """The one that its operator files name, if they do."""
    notes: tuple[str, ...] = ()
    """What was assumed or left out."""

    @property
    def is_empty(self) -> bool:
        """Whether it has no operator and no pass."""
        return not (self.snapshot.operators() or self.snapshot.passes)


def read_source(
    path: StrPath,
    *,
    git_ref: str | None = None,
    defines: Iterable[str] = (),
    values: Values = "auto",
) -> Source:
    """Read a file or a tree. `defines` are as for a compiler's -D: `NAME` or `NAME=VALUE`.

    `values` says whether defaults in YAML are C++, as Paddle's are, or plain.
    """
    if values not in ("auto", "plain", "cpp"):
        raise InvalidInput(f"values are auto, plain or cpp, and not {abridged(values)}")
    tree, into = open_tree(path, git_ref), Collector()
    cpp = [name for name in tree.names if name.lower().endswith(CPP_SUFFIXES)]
    if tree.is_one_file and cpp and _is_test(tree, tree.path):
        into.notes.append(f"{tree.path} is named like a test, and tests register nothing")
    defined = [defines] if isinstance(defines, str) else defines
    read_cpp(tree, [name for name in cpp if not _is_test(tree, name)], defined, into)
    from_cpp = bool(into.histories or into.passes)
    from_paddle = _read_yaml(tree, set(cpp), values, into)
    if not_built := sorted(into.facts.get("not_built", ())):
        into.facts["not_built"] = not_built
        into.notes.append(
            f"Paddle's build ignores the op_version.yaml entries of {', '.join(not_built)}, since"
            " it generates no operator under the name written; they are recorded as declared"
        )
    name = as_text(Path(path).resolve().name)
    snapshot = Snapshot(
        histories=into.histories,
        signatures=into.signatures,
        passes=into.passes,
        evidence="source" if from_cpp or from_paddle else "declared",
        facts=into.facts,
        provenance=(tree.origin or Provenance()).model_copy(
            update={"source": as_text(tree.path) if git_ref and tree.path else name}
        ),
    )
    notes = tuple(dict.fromkeys(into.notes))
    return Source(snapshot, tuple(into.rules.values()), into.registry, notes)


def _is_test(tree: Tree, name: str) -> bool:
    return bool(_TEST_FILE.search(tree.within(name).as_posix().lower()))


def _read_yaml(tree: Tree, cpp: set[str], values: Values, into: Collector) -> bool:
    """Whether any of it was Paddle's."""
    names = [n for n in tree.names if n not in cpp and (tree.is_one_file or not _is_test(tree, n))]
    compat = [name for name in names if posixpath.basename(name) == op_yaml.COMPAT]
    if tree.is_one_file and compat:
        raise InvalidInput(f"{tree.path} only maps names", "Name its folder, or op_version.yaml.")
    generated = {
        posixpath.join(folder, file): folder
        for folder in map(posixpath.dirname, compat)
        for file in op_yaml.SIGNATURE_FILES
    }
    versions: dict[str, list[DocumentNode]] = {}
    signatures: dict[str, list[DocumentNode]] = {}
    for name, folder in generated.items():
        if tree.has(name):
            signatures.setdefault(folder, []).append(load(tree.file(name)))
    for file in _candidates(tree, [name for name in names if name not in generated], into):
        folder = posixpath.dirname(file.name)
        # Beside the operators of saved models, Paddle lists those of its compilers in this form.
        if compat and _has_keys(file.data, (b"op", b"args")):
            continue
        document = load(file)
        is_paddle = op_yaml.is_versions_file(file.name) and _has_entry_with(document, "version")
        if _has_entry_with(document, "args"):
            signatures.setdefault(folder, []).append(document)
        elif values == "cpp" or (values == "auto" and is_paddle):
            versions.setdefault(folder, []).append(document)
        else:
            read_operator_file(document, into)
    for folder in sorted({*versions, *signatures}):
        op_yaml.read_folder(
            tree, folder, versions.get(folder, []), signatures.get(folder, []), into
        )
    return bool(versions or signatures)


def _has_entry_with(document: DocumentNode, key: str) -> bool:
    entries = document.value if isinstance(document.value, list) else []
    return any(isinstance(entry.value, dict) and key in entry.value for entry in entries)


def _candidates(tree: Tree, names: Sequence[str], into: Collector) -> Iterable[SourceFile]:
    """In a tree, a file is known by its name or else by its keys, before it is parsed."""
    if tree.is_one_file:
        return [tree.file(name) for name in names]
    named = {n for n in names if _NAMED_AS_OURS.search(n) or op_yaml.is_versions_file(n)}
    yaml = [n for n in names if n in named or PurePosixPath(n).suffix.lower() in _YAML_SUFFIXES]

    def is_wanted(name: str, data: bytes) -> bool:
        return name in named or any(_has_keys(data, keys) for keys in _OUR_KEYS)

    return tree.matching(yaml, is_wanted, into.notes)


def _has_keys(data: bytes, keys: Sequence[bytes]) -> bool:
    return all(re.search(_KEY % key, data, re.MULTILINE) for key in keys)


def import_source(
    ledger: "Ledger",
    path: StrPath,
    ref: str,
    *,
    git_ref: str | None = None,
    defines: Iterable[str] = (),
    values: Values = "auto",
    replace: bool = False,
) -> "Imported":
    """Record a source as the release `ref`, with its rules. On any error nothing is written."""
    registry, _ = parse_release(ref)
    source = read_source(path, git_ref=git_ref, defines=defines, values=values)
    if source.is_empty:
        hint = "It has rules only: use `opledger import rules`." if source.rules else ""
        cause = "; ".join(source.notes) or "it is empty, or holds no registration or operator file"
        raise InvalidInput(f"{path} registers nothing: {cause}", hint)
    _require_registry(source, registry, path)
    return _record(ledger, source, ref, replace)


def _record(ledger: "Ledger", source: Source, ref: str, replacing: bool) -> "Imported":
    with ledger.batch():
        before = ledger.head().size
        imported = ledger.import_release(ref, source.snapshot, replace=replacing)
        kept = _add_rules(ledger, source.rules, ref) if source.rules else []
        appended = ledger.head().size - before if source.rules else imported.appended
    return replace(imported, appended=appended, warnings=(*source.notes, *imported.warnings, *kept))


def _add_rules(ledger: "Ledger", rules: Sequence[Rule], ref: str) -> list[str]:
    """Rules hold for the whole registry, so an older release must not undo a newer one's."""
    registry, _ = parse_release(ref)
    newest = [release for release in ledger.releases(registry) if not release.in_catalog][-1]
    held = {} if newest.ref == ref else {rule.name: rule for rule in ledger.rules(registry)}
    for rule in rules:
        if rule.name not in held:
            ledger.add_rule(rule, registry=registry)
    return [
        f"rule {rule.name} is left as the ledger has it, since {newest.ref} is newer;"
        " `opledger import rules` replaces it"
        for rule in rules
        if held.get(rule.name, rule) != rule
    ]


def import_rules(ledger: "Ledger", path: StrPath, *, registry: str | None = None) -> list[Rule]:
    """Add an operator file's rules, and nothing else of it. Returns those that were new.

    The registry is `registry`, else the file's own, else `local`.
    """
    source = read_source(path, values="plain")
    if not source.rules:
        raise InvalidInput(f"{path} has no rules", "List them under a top-level `rules:` key.")
    registry = registry or source.registry or LOCAL
    _require_registry(source, registry, path)
    with ledger.batch():
        known = set(ledger.rules(registry))
        for rule in source.rules:
            ledger.add_rule(rule, registry=registry)
        _warn_of_unknown_operators(ledger, registry, source)  # raises for an unknown registry
    return [rule for rule in source.rules if rule not in known]


def _warn_of_unknown_operators(ledger: "Ledger", registry: str, source: Source) -> None:
    """A mistyped name would make a rule that never applies."""
    refs = [registry, *(release.ref for release in reversed(ledger.releases(registry)))]
    for rule in source.rules:
        for op in sorted({op for _, op in rule.operators()} - source.snapshot.operators()):
            if not any(op in ledger.at(ref) for ref in refs):
                message = f"rule {rule.name} is about {op}, which no release of {registry} has"
                warnings.warn(message, OpledgerWarning, stacklevel=3)


def _require_registry(source: Source, registry: str, path: StrPath) -> None:
    if source.registry not in (None, registry):
        raise InvalidInput(
            f"{path} says that it is for the registry {source.registry}, and not {registry}",
            "Name that registry, or change the file's `registry:` key.",
        )
