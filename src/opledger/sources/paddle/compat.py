"""op_compat.yaml: how the operators of ops.yaml appear in a saved `.pdmodel`."""

import re
from dataclasses import dataclass, field

from opledger.domain.base import MAX_NAME, abridged
from opledger.sources.document import DocumentNode

_NAME = rf"\w{{1,{MAX_NAME}}}"


@dataclass
class SavedForm:
    op: str
    sections: dict[str, dict[str, DocumentNode]] = field(default_factory=dict)
    """Under `inputs`, `outputs`, `attrs`, `scalar` and `int_array`: by the name in ops.yaml."""

    extra_ports: set[str] = field(default_factory=set)

    def entry(self, section: str, name: str) -> DocumentNode | None:
        return self.sections.get(section, {}).get(name)

    def name(self, section: str, name: str) -> str:
        entry = self.entry(section, name)
        return entry.text() if entry else name


class Compat(dict[str, SavedForm]):
    def of(self, name: str) -> SavedForm:
        return self.get(name) or SavedForm(name)


def base_name(name: str) -> str:
    """An in-place operator's name ends in one underscore, which saved models leave out."""
    return name if name.endswith("__") else name.removesuffix("_") or name


def read_compat(document: DocumentNode) -> Compat:
    """Upstream lists some operators twice, and its generator applies both entries."""
    compat = Compat()
    for entry in document.items():
        written = entry["op"].text()
        match = re.fullmatch(rf"({_NAME})\s*(?:\(\s*({_NAME})\s*\))?", written)
        if match is None:
            raise entry.error(f"expected NAME or NAME (SAVED_NAME), and found {abridged(written)}")
        form = compat.setdefault(base_name(match[1]), SavedForm(base_name(match[1])))
        if match[2]:
            form.op = base_name(match[2])
        for section in ("inputs", "outputs", "attrs", "scalar", "int_array"):
            form.sections.setdefault(section, {}).update(entry.get(section).fields())
        extra = entry.get("extra")
        # Upstream has an `extra` that is no mapping, which its generator passes over.
        for section in ("inputs", "outputs") if isinstance(extra.value, dict) else ():
            form.extra_ports.update(port.text() for port in extra.get(section).items())
    return compat
