"""What an operator's checkpoints and signatures say of each attribute, through its renames."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from opledger.domain.changes import Change, Checkpoint
from opledger.domain.signatures import Attribute, Signature
from opledger.domain.values import UNKNOWN, Value, family

_OPAQUE = ("unknown", "tensor", "graph", "block")


class Mention(NamedTuple):
    """A NewAttr, ModifyAttr or DeleteAttr, and where it stands in the history."""

    version: int
    position: int
    change: Change


@dataclass(eq=False)
class AttributeHistory:
    """One attribute. `signatures` are its operator's, each with the version that it was seen at."""

    first_name: str
    signatures: Sequence[tuple[int, Signature]]
    mentions: list[Mention] = field(default_factory=list)
    renames: list[tuple[int, str]] = field(default_factory=list)
    replaced_in: float = math.inf
    """The version from which another attribute has its name."""

    def name_at(self, version: int) -> str:
        return next((to for at, to in reversed(self.renames) if at <= version), self.first_name)

    def default_at(self, version: int) -> Value | None:
        """None if it has no default there, or does not exist. UNKNOWN if nothing says."""
        if past := [each.change for each in self.mentions if each.version <= version]:
            if past[-1].default is None and past[-1].kind != "ModifyAttr":
                return None
            is_contradicted = self._contradiction(len(past) - 1)
            return UNKNOWN if is_contradicted else known(past[-1].default) or UNKNOWN
        if self.mentions and self.mentions[0].change.kind == "NewAttr":
            return None
        seen = {attr.default for attr in self._before_first_mention()}
        if len(seen) != 1:
            return None if self.signatures and not (seen or self.mentions) else UNKNOWN
        default = seen.pop()
        return default and (known(default) or UNKNOWN)

    def earlier_defaults(self, mention: Mention) -> list[Value | None]:
        """Each default that it has had since it last appeared, oldest first. None is unknown."""
        defaults = [known(attr.default) for attr in self._before_first_mention()[-1:]] or [None]
        for _, _, change in self.mentions[: self.mentions.index(mention)]:
            kept = defaults if change.kind == "ModifyAttr" else []
            defaults = [*kept, known(change.default)]
        return defaults

    def signature_mismatch(self, mention: Mention) -> str | None:
        """How the signatures disagree with this change, or with the attribute's previous one."""
        index, change = self.mentions.index(mention), mention.change
        if reason := self._contradiction(index):
            return reason
        if index:
            return self._contradiction(index - 1)
        if change.kind == "NewAttr":
            return None
        name, seen, new = change.name, self._before_first_mention(), known(change.default)
        if len({(attr.type, attr.default) for attr in seen}) > 1:
            return f"{name} had changed without a checkpoint, so what it was before is unknown"
        if seen and new and not _agrees(new, seen[0].type, None):
            return f"{name} changed its type from {seen[0].type} to {new.type}"
        return None

    def _before_first_mention(self) -> list[Attribute]:
        first = self.mentions[0].version if self.mentions else math.inf
        found = (each.attr(self.name_at(at)) for at, each in self.signatures if at < first)
        return [attr for attr in found if attr]

    def _contradiction(self, index: int) -> str | None:
        version, _, change = self.mentions[index]
        later = self.mentions[index + 1 :]
        until = later[0].version if later else self.replaced_in
        declared = known(change.default)
        for at, signature in self.signatures:
            if not version <= at < until:
                continue
            attr = signature.attr(self.name_at(at))
            if (attr is None) != (change.kind == "DeleteAttr"):
                has = "still has it" if attr else "has no such attribute"
                return f"{change} is declared, but the operator's signature {has}"
            if attr and declared and not _agrees(declared, attr.type, known(attr.default)):
                return f"{change} is declared, but the operator's signature has {attr}"
        return None


class OperatorAttributes:
    def __init__(
        self, checkpoints: Sequence[Checkpoint], signatures: Sequence[tuple[int, Signature]]
    ) -> None:
        self._signatures = signatures
        self._changed_by: dict[tuple[int, int], AttributeHistory] = {}
        self._defaults: dict[tuple[str, int], Value | None] = {}
        by_name: dict[str, AttributeHistory] = {}
        for step in checkpoints:
            for position, change in enumerate(step.changes):
                if change.slot != "attribute":
                    continue
                name = str(change.name)
                attr = by_name.pop(name, None) or AttributeHistory(name, signatures)
                if change.to is None:
                    attr.mentions.append(Mention(step.version, position, change))
                else:
                    attr.renames.append((step.version, change.to))
                    if change.to in by_name:
                        by_name[change.to].replaced_in = step.version
                by_name[change.to or name] = self._changed_by[step.version, position] = attr

    def changed_by(self, version: int, position: int) -> AttributeHistory:
        return self._changed_by[version, position]

    def default(self, name: str, version: int) -> Value | None:
        """As `AttributeHistory.default_at`, for whichever attribute has the name there."""
        if (name, version) not in self._defaults:
            named = [
                attr
                for attr in dict.fromkeys(self._changed_by.values())
                if attr.name_at(version) == name and version < attr.replaced_in
            ] or [AttributeHistory(name, self._signatures)]
            found = (attr.default_at(version) for attr in named)
            self._defaults[name, version] = next(filter(None, found), None)
        return self._defaults[name, version]


def known(default: Value | None) -> Value | None:
    """The default, unless it only stands for one."""
    return None if default and default.type.removesuffix("[]") in _OPAQUE else default


def _agrees(declared: Value, type: str, default: Value | None) -> bool:
    same_family = family(declared.type) == family(type) or type in ("scalar", "dtype", "place")
    return same_family and (default is None or default.matches(declared))
