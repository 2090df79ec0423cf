"""Paddle's op_version.yaml and ops.yaml, under the names that op_compat.yaml gives saved models."""

import posixpath
import re
from collections.abc import Sequence

from opledger.domain.errors import InvalidInput
from opledger.domain.values import Value
from opledger.sources.collector import Collector
from opledger.sources.document import DocumentNode, load
from opledger.sources.files import Tree
from opledger.sources.operator_file.reader import read_history, read_name
from opledger.sources.paddle.compat import Compat, base_name, read_compat
from opledger.sources.paddle.expressions import evaluate_text
from opledger.sources.paddle.signatures import read_signature

COMPAT = "op_compat.yaml"
# What the build turns into `.pdmodel` operators. A later file overrides an earlier one.
SIGNATURE_FILES = ("ops.yaml", "fused_ops.yaml", "static_ops.yaml", "legacy/static_ops.yaml")
_EXCLUDED = "legacy/ops_exclude.yaml"
_IF_PLAIN = "Defaults in Paddle's YAML are C++. If this file's are plain, pass --values plain."


def is_versions_file(name: str) -> bool:
    return bool(re.search(r"op_version[^/]*\.(ya?ml|json)$", name, re.IGNORECASE))


def read_folder(
    tree: Tree,
    folder: str,
    versions: Sequence[DocumentNode],
    signatures: Sequence[DocumentNode],
    into: Collector,
) -> None:
    """Read documents that share the op_compat.yaml in `folder`. Call it after reading the C++."""
    compat_name, excluded_name = (posixpath.join(folder, name) for name in (COMPAT, _EXCLUDED))
    compat = Compat()
    if tree.has(compat_name):
        compat = read_compat(load(tree.file(compat_name)))
    else:
        for document in (*versions, *signatures):
            into.notes.append(
                f"{document.file.name} was read as Paddle's, with defaults in C++; "
                f"no {COMPAT} is beside it, so its names are kept as written"
            )
    excluded = set()
    if signatures and tree.has(excluded_name):
        excluded = {base_name(node.text()) for node in load(tree.file(excluded_name)).items()}
    generated = _generated(signatures, excluded)
    for name, entry in generated.items():
        into.add_signature(read_signature(entry, compat.of(name)))
    for document in versions:
        for entry in document.items():
            _read_versions(entry, compat, generated if signatures else None, into)


def _generated(documents: Sequence[DocumentNode], excluded: set[str]) -> dict[str, DocumentNode]:
    entries: dict[str, DocumentNode] = {}
    for document in documents:
        seen: dict[str, int] = {}
        for entry in document.items():
            name = read_name(entry)
            if name in seen:
                raise entry.error(f"operator {name} is already defined on line {seen[name]}")
            seen[name] = entry.line
            keys = entry.fields().keys()
            calls_another = keys & {"invoke", "composite"} and "kernel" not in keys
            is_excluded = base_name(name) in excluded and "static_ops" not in document.file.name
            if not calls_another and not is_excluded:
                entries[base_name(name)] = entry
    return entries


def _read_versions(
    entry: DocumentNode, compat: Compat, generated: dict[str, DocumentNode] | None, into: Collector
) -> None:
    if "signature" in entry.fields():
        raise entry.error("Paddle's op_version.yaml has no signatures", _IF_PLAIN)
    entry.only("op", "version")
    written = read_name(entry)
    op = compat.of(base_name(written)).op
    for step in entry["version"].items():
        for action in step.get("action").items():
            # The generator reads no default for a deletion, and upstream sometimes writes one.
            if "delete_attr" in action.fields():
                action.fields().pop("default", None)
    history = read_history(entry["version"], _cpp_default)
    # The generator looks the entry up by its exact name, and drops it if nothing is found.
    if generated is not None and written not in generated:
        if op in into.histories:
            into.notes.append(
                f"{entry.file.name}:{entry.line}: left out {written}: Paddle's build "
                f"ignores this entry, and {op} is registered elsewhere"
            )
            return
        into.facts.setdefault("not_built", []).append(op)
    into.add_history(op, history, entry.provenance)


def _cpp_default(node: DocumentNode, type: str | None) -> Value:
    if node.written is None:
        raise node.error("expected a C++ expression, such as std::vector<int>{1, 2}", _IF_PLAIN)
    try:
        text = node.written.lower() if isinstance(node.value, bool) else node.written
        return evaluate_text(text, type)
    except InvalidInput as error:
        raise node.error(error.message, _IF_PLAIN) from None
