"""YAML 1.2, or JSON, as nodes that remember their line and how each scalar was written."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from opledger.domain.base import Provenance, abridged, explain
from opledger.domain.errors import InvalidInput, nearest_names
from opledger.sources.files import SourceError, SourceFile

MAX_DEPTH = 64
MAX_ALIASED_NODES = 100_000
MAX_ALIASED_CHARACTERS = 16 * 2**20

_TAG = "tag:yaml.org,2002:"
_TYPED_TAGS = ("null", "bool", "int", "float")
# An attribute is never a date, so 2026-03-01 stays text; so do a lone `=` and `<<`.
_TEXT_TAGS = ("str", "timestamp", "value", "merge")

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True, slots=True)
class DocumentNode:
    file: SourceFile
    line: int
    value: Any
    """A scalar, a list of nodes, or a dict of nodes by key."""
    written: str | None = None
    """A scalar's text, before YAML gave it a type."""
    quoted: bool = False

    @property
    def provenance(self) -> Provenance:
        return self.file.at(self.line)

    def error(self, message: str, hint: str = "") -> InvalidInput:
        return self.file.error(self.line, message, hint)

    @contextmanager
    def locating_errors(self) -> Iterator[None]:
        """Put this node's file and line on an error that lacks them."""
        try:
            yield
        except SourceError:
            raise
        except InvalidInput as error:
            raise self.error(error.message, error.hint) from None

    def text(self) -> str:
        if self.written is None:
            raise self.error("expected text, and found a list or a mapping")
        return self.written

    def items(self) -> list["DocumentNode"]:
        if self.value is not None and not isinstance(self.value, list):
            raise self.error("expected a list")
        return self.value or []

    def fields(self) -> dict[str, "DocumentNode"]:
        if self.value is not None and not isinstance(self.value, dict):
            raise self.error("expected a mapping of keys to values")
        return self.value or {}

    def get(self, key: str) -> "DocumentNode":
        """The value of a key, or an empty node on this line."""
        return self.fields().get(key) or DocumentNode(self.file, self.line, None, "")

    def __getitem__(self, key: str) -> "DocumentNode":
        if key not in self.fields():
            raise self.error(f"`{key}` is missing")
        return self.fields()[key]

    def only(self, *keys: str) -> None:
        for key, node in self.fields().items():
            if key not in keys:
                hint = nearest_names(key, keys) or f"The keys here are {', '.join(keys)}."
                raise node.error(f"unknown key {abridged(key)}", hint)

    def plain(self) -> Any:
        if isinstance(self.value, list):
            return [item.plain() for item in self.value]
        if isinstance(self.value, dict):
            return {key: item.plain() for key, item in self.value.items()}
        return self.value

    def validate(self, model: type[M]) -> M:
        """Where the model wants text, `3.10` and `true` are the text that was written."""
        fields = self.plain()
        while True:
            try:
                with self.locating_errors():
                    return model.model_validate(fields)
            except ValidationError as error:
                problems = error.errors()
                wanting_text = [p["loc"] for p in problems if p["type"] == "string_type"]
                if not sum(self._restore_text(fields, where) for where in wanting_text):
                    deepest = max((self._find(p["loc"]) for p in problems[:3]), key=len)
                    raise self._at(deepest).error(explain(error)) from None

    def _find(self, location: tuple[int | str, ...]) -> list[Any]:
        """The steps of pydantic's location that exist here: it also names members of unions."""
        node, steps = self, []
        for step in location:
            children = dict(enumerate(node.value)) if isinstance(node.value, list) else node.value
            if isinstance(children, dict) and step in children:
                node = children[step]
                steps.append(step)
        return steps

    def _at(self, steps: list[Any]) -> "DocumentNode":
        return self.value[steps[0]]._at(steps[1:]) if steps else self

    def _restore_text(self, fields: Any, location: tuple[int | str, ...]) -> bool:
        steps = self._find(location)
        # A member of a union that is not the right one also asks for text; that is no reason.
        if not steps or len(steps) < len(location) or not self._at(steps).written:
            return False
        for step in steps[:-1]:
            fields = fields[step]
        was_text = isinstance(fields[steps[-1]], str)
        fields[steps[-1]] = self._at(steps).written
        return not was_text


def load(file: SourceFile) -> DocumentNode:
    """The file's one document. That of an empty file has the value None."""
    from ruamel.yaml import YAML
    from ruamel.yaml.error import MarkedYAMLError, YAMLError
    from ruamel.yaml.reader import ReaderError

    yaml = YAML(typ="safe", pure=True)
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            documents = [
                _Converter(file, yaml.constructor).convert(root, 0)
                for root in yaml.compose_all(file.data)
            ]
    except ReaderError as error:
        line = file.data.count(b"\n", 0, error.position) + 1
        raise file.error(line, f"not text: {error.reason}", "Save it as UTF-8.") from None
    except MarkedYAMLError as error:
        mark = error.problem_mark or error.context_mark
        cause = ", ".join(part for part in (error.context, error.problem) if part)
        raise file.error(mark.line + 1 if mark else 1, f"not valid YAML: {cause}") from None
    except (YAMLError, AssertionError, ValueError, OverflowError) as error:
        raise file.error(yaml.reader.line + 1, f"not valid YAML: {error}") from None
    except RecursionError:
        raise file.error(yaml.reader.line + 1, _TOO_DEEP) from None
    documents = [document for document in documents if document.value is not None]
    if len(documents) > 1:
        raise documents[1].error("a second YAML document begins here", "Keep one in each file.")
    return documents[0] if documents else DocumentNode(file, 1, None, "")


def with_python_none(node: DocumentNode) -> DocumentNode:
    """Copy the document, with each unquoted `None` read as null. YAML reads it as text."""
    if isinstance(node.value, list):
        return replace(node, value=[with_python_none(item) for item in node.value])
    if isinstance(node.value, dict):
        return replace(node, value={k: with_python_none(v) for k, v in node.value.items()})
    return replace(node, value=None) if node.written == "None" and not node.quoted else node


_TOO_DEEP = f"nested more than {MAX_DEPTH} levels deep, or an alias contains itself"


class _Converter:
    def __init__(self, file: SourceFile, constructor: Any) -> None:
        self._file = file
        self._constructor = constructor
        self._seen: set[int] = set()
        self._aliased_nodes = self._aliased_characters = 0

    def convert(self, raw: Any, depth: int, line: int | None = None) -> DocumentNode:
        line = line or raw.start_mark.line + 1
        if depth > MAX_DEPTH:
            raise self._file.error(line, _TOO_DEEP)
        self._count(raw, line)
        tag = str(raw.tag).removeprefix(_TAG)
        if (raw.id, tag) == ("sequence", "seq"):
            return DocumentNode(
                self._file, line, [self.convert(item, depth + 1) for item in raw.value]
            )
        if (raw.id, tag) == ("mapping", "map"):
            return DocumentNode(self._file, line, self._mapping(raw, depth + 1))
        if raw.id != "scalar" or tag not in _TEXT_TAGS + _TYPED_TAGS:
            raise self._file.error(line, f"the YAML tag {abridged(tag)} is not supported")
        try:
            return self._scalar(raw, tag, line)
        except (ValueError, KeyError, IndexError):
            raise self._file.error(line, f"{abridged(raw.value)} is not a valid {tag}") from None

    def _count(self, raw: Any, line: int) -> None:
        if id(raw) in self._seen:
            self._aliased_nodes += 1
            self._aliased_characters += len(raw.value)
            if (
                self._aliased_nodes > MAX_ALIASED_NODES
                or self._aliased_characters > MAX_ALIASED_CHARACTERS
            ):
                raise self._file.error(
                    line, f"aliases expand to more than {MAX_ALIASED_NODES} values or 16 MiB"
                )
        self._seen.add(id(raw))

    def _scalar(self, raw: Any, tag: str, line: int) -> DocumentNode:
        # JSON writes a character beyond U+FFFF as two escapes, which the parser leaves apart.
        text = raw.value.encode("utf-16", "surrogatepass").decode("utf-16")
        value = text if tag in _TEXT_TAGS else self._constructor.construct_object(raw)
        if isinstance(value, float) and math.isinf(value) and "inf" not in text.lower():
            raise ValueError
        return DocumentNode(self._file, line, value, text, quoted=bool(raw.style))

    def _mapping(self, raw: Any, depth: int) -> dict[str, DocumentNode]:
        own: dict[str, DocumentNode] = {}
        merged: dict[str, DocumentNode] = {}
        for raw_key, raw_value in raw.value:
            key = self.convert(raw_key, depth)
            value = self.convert(raw_value, depth, key.line)
            if raw_key.tag == _TAG + "merge":
                for other in value.value if isinstance(value.value, list) else [value]:
                    merged = other.fields() | merged
            elif key.text() in own:
                first = own[key.text()].line
                raise key.error(f"duplicate key {abridged(key.text())}, first on line {first}")
            else:
                own[key.text()] = value
        return merged | own
