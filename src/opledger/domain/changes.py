"""What maintainers declare: checkpoints, and the ten kinds of change within them."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from opledger.domain.base import Provenance
from opledger.domain.values import Value

ChangeKind = Literal[
    "NewAttr", "ModifyAttr", "DeleteAttr",
    "NewInput", "ModifyInput", "DeleteInput",
    "NewOutput", "ModifyOutput", "DeleteOutput",
    "BugfixWithBehaviorChanged",
]  # fmt: skip
CHANGE_KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)
BUGFIX: ChangeKind = "BugfixWithBehaviorChanged"

Slot = Literal["attribute", "input", "output"]
Action = Literal["added", "modified", "removed"]

_VERBS: dict[str, Action] = {"New": "added", "Modify": "modified", "Delete": "removed"}
_NOUNS: dict[str, Slot] = {"Attr": "attribute", "Input": "input", "Output": "output"}
EFFECTS: dict[str, tuple[Action, Slot]] = {
    verb + noun: (action, slot) for verb, action in _VERBS.items() for noun, slot in _NOUNS.items()
}
"""What each kind of change but a bug fix does, and to what."""


@dataclass(frozen=True, slots=True)
class Change:
    """One declared change. A bug fix has no name; a ModifyAttr holds the new default."""

    kind: ChangeKind
    name: str | None = None
    remark: str = ""
    default: Value | None = None
    provenance: Provenance | None = field(default=None, compare=False, repr=False)

    @property
    def slot(self) -> Slot | None:
        return None if self.kind == BUGFIX else EFFECTS[self.kind][1]

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "name": self.name,
            "default": self.default.as_json() if self.default else None,
            "remark": self.remark,
        }

    def __str__(self) -> str:
        text = self.kind if self.name is None else f"{self.kind} {self.name}"
        if self.default is None:
            return text
        if self.default.value is None:
            return f"{text} = {self.default}"
        return f"{text}: {self.default.type} = {self.default}"


@dataclass(frozen=True, slots=True)
class Checkpoint:
    """One step in an operator's history. `seq` is its event, once it is in a log."""

    version: int
    note: str
    changes: tuple[Change, ...]
    provenance: Provenance | None = field(default=None, compare=False, repr=False)
    seq: int | None = field(default=None, compare=False, repr=False)

    def same_changes(self, other: "Checkpoint") -> bool:
        """Whether the two differ in wording at most."""
        return len(self.changes) == len(other.changes) and all(
            (ours.kind, ours.name, ours.default) == (theirs.kind, theirs.name, theirs.default)
            for ours, theirs in zip(self.changes, other.changes, strict=True)
        )

    def as_json(self) -> dict[str, Any]:
        changes = [change.as_json() for change in self.changes]
        return {"version": self.version, "note": self.note, "changes": changes}


_NO_DEFAULT: Any = object()


class OpVersionDesc:
    """Collects the changes of one checkpoint. Every method returns the collector, for chaining.

    A default is a plain Python value or a `Value`. Leave it out for an attribute that has none.
    """

    def __init__(self, changes: Iterable[Change] = ()) -> None:
        self._changes = list(changes)

    def __iter__(self) -> Iterator[Change]:
        return iter(self._changes)

    def new_attr(
        self, name: str, remark: str = "", default: object = _NO_DEFAULT
    ) -> "OpVersionDesc":
        return self._add("NewAttr", name, remark, default)

    def modify_attr(
        self, name: str, remark: str = "", default: object = _NO_DEFAULT
    ) -> "OpVersionDesc":
        return self._add("ModifyAttr", name, remark, default)

    def delete_attr(self, name: str, remark: str = "") -> "OpVersionDesc":
        return self._add("DeleteAttr", name, remark)

    def new_input(self, name: str, remark: str = "") -> "OpVersionDesc":
        return self._add("NewInput", name, remark)

    def modify_input(self, name: str, remark: str = "") -> "OpVersionDesc":
        return self._add("ModifyInput", name, remark)

    def delete_input(self, name: str, remark: str = "") -> "OpVersionDesc":
        return self._add("DeleteInput", name, remark)

    def new_output(self, name: str, remark: str = "") -> "OpVersionDesc":
        return self._add("NewOutput", name, remark)

    def modify_output(self, name: str, remark: str = "") -> "OpVersionDesc":
        return self._add("ModifyOutput", name, remark)

    def delete_output(self, name: str, remark: str = "") -> "OpVersionDesc":
        return self._add("DeleteOutput", name, remark)

    def bugfix_with_behavior_changed(self, remark: str) -> "OpVersionDesc":
        return self._add(BUGFIX, None, remark)

    def _add(
        self, kind: ChangeKind, name: str | None, remark: str, default: object = _NO_DEFAULT
    ) -> "OpVersionDesc":
        value = None if default is _NO_DEFAULT else Value.of(default)
        self._changes.append(Change(kind, name, remark, value))
        return self


class DeclaredNames:
    """Which attributes, inputs and outputs a history says exist, and which it deleted.

    A name that the history never mentions may be older than it, so anything may happen to it.
    """

    def __init__(self, history: Iterable[Checkpoint] = ()) -> None:
        self._exists: dict[Slot, dict[str | None, bool]] = {slot: {} for slot in _NOUNS.values()}
        for checkpoint in history:
            self.apply(checkpoint.changes)

    def apply(self, changes: Iterable[Change]) -> list[str]:
        """Take in the changes, and return those that contradict what came before, in words."""
        contradictions = []
        for change in changes:
            if change.kind not in EFFECTS:
                continue
            action, slot = EFFECTS[change.kind]
            exists = self._exists[slot].get(change.name)
            if exists is (action == "added"):
                why = "already exists" if exists else "was deleted earlier"
                contradictions.append(f"{change.kind} {change.name}, but that {slot} {why}")
            self._exists[slot][change.name] = action != "removed"
        return contradictions
