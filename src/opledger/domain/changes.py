"""What maintainers declare: checkpoints, and the changes within them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, get_args

from opledger.domain.base import Provenance
from opledger.domain.errors import InvalidInput
from opledger.domain.values import Value

ChangeKind = Literal[
    "NewAttr", "ModifyAttr", "DeleteAttr",
    "NewInput", "ModifyInput", "DeleteInput",
    "NewOutput", "ModifyOutput", "DeleteOutput",
    "BugfixWithBehaviorChanged",
    "RenameAttr", "RenameOp",
]  # fmt: skip
CHANGE_KINDS: tuple[ChangeKind, ...] = get_args(ChangeKind)
BUGFIX: ChangeKind = "BugfixWithBehaviorChanged"
RENAMES: tuple[ChangeKind, ...] = ("RenameAttr", "RenameOp")

Slot = Literal["attribute", "input", "output"]
Action = Literal["added", "modified", "removed"]

_VERBS: dict[str, Action] = {"New": "added", "Modify": "modified", "Delete": "removed"}
_NOUNS: dict[str, Slot] = {"Attr": "attribute", "Input": "input", "Output": "output"}
EFFECTS: dict[str, tuple[Action, Slot]] = {
    verb + noun: (action, slot) for verb, action in _VERBS.items() for noun, slot in _NOUNS.items()
}
"""What each kind of change does, and to what. Bug fixes and renames are not here."""


@dataclass(frozen=True, slots=True)
class Change:
    """One declared change. A bug fix has no name; a ModifyAttr holds the new default.

    A rename has the old name in `name` and the new one in `to`, and changes nothing else.
    """

    kind: ChangeKind
    name: str | None = None
    remark: str = ""
    default: Value | None = None
    provenance: Provenance | None = field(default=None, compare=False, repr=False)
    to: str | None = None

    @property
    def slot(self) -> Slot | None:
        """None for a change to the operator as a whole: a bug fix, or a RenameOp."""
        if self.kind == "RenameAttr":
            return "attribute"
        return EFFECTS[self.kind][1] if self.kind in EFFECTS else None

    def as_json(self) -> dict[str, Any]:
        return {
            "kind": self.kind,
            "name": self.name,
            "default": self.default.as_json() if self.default else None,
            "remark": self.remark,
            **({"to": self.to} if self.to else {}),
        }

    def __str__(self) -> str:
        if self.to:
            return f"{self.kind} {self.name} -> {self.to}"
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
            meaning(ours) == meaning(theirs)
            for ours, theirs in zip(self.changes, other.changes, strict=True)
        )

    def as_json(self) -> dict[str, Any]:
        changes = [change.as_json() for change in self.changes]
        return {"version": self.version, "note": self.note, "changes": changes}


def meaning(change: Change) -> tuple[object, ...]:
    """The change without its wording, for comparing and hashing."""
    return change.kind, change.name, change.default, change.to


def without_renames(changes: Iterable[Change]) -> Iterator[Change]:
    """The changes as Paddle can say them: a RenameAttr is a DeleteAttr and a NewAttr with no
    default, and a RenameOp is left out."""
    for change in changes:
        if change.kind == "RenameAttr":
            yield Change("DeleteAttr", change.name, change.remark, None, change.provenance)
            yield Change("NewAttr", change.to, change.remark, None, change.provenance)
        elif change.kind != "RenameOp":
            yield change


def operator_rename(changes: Iterable[Change]) -> Change | None:
    """The RenameOp among one checkpoint's changes. Raises InvalidInput if there are two."""
    renames = [change for change in changes if change.kind == "RenameOp"]
    if len(renames) > 1:
        raise InvalidInput(
            f"one checkpoint has both {renames[0]} and {renames[1]}",
            "A checkpoint can rename its operator once.",
        )
    return renames[0] if renames else None


def names_by_version(op: str, history: Sequence[Checkpoint]) -> list[str]:
    """The operator's name at each version, from 0. `op` is its name at the last.

    Raises InvalidInput if the history's renames do not lead to `op`.
    """
    names = [op]
    for version in range(len(history), 0, -1):
        rename = operator_rename(history[version - 1].changes)
        if rename and rename.to != names[-1]:
            raise InvalidInput(
                f"version {version} of {op} has {rename}, but from that version on the operator"
                f" is named {names[-1]}",
                "List a renamed operator once, under its newest name, with its whole history.",
            )
        names.append(str(rename.name) if rename else names[-1])
    return names[::-1]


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
        """Add an attribute. `default` is the value that keeps the old behaviour."""
        return self._add("NewAttr", name, remark, default)

    def modify_attr(
        self, name: str, remark: str = "", default: object = _NO_DEFAULT
    ) -> "OpVersionDesc":
        """Change an attribute. `default` is its new default."""
        return self._add("ModifyAttr", name, remark, default)

    def delete_attr(self, name: str, remark: str = "") -> "OpVersionDesc":
        """Remove an attribute."""
        return self._add("DeleteAttr", name, remark)

    def rename_attr(self, old: str, new: str, remark: str = "") -> "OpVersionDesc":
        """Give an attribute another name. Its type, default and meaning stay."""
        self._changes.append(Change("RenameAttr", old, remark, to=new))
        return self

    def rename_op(self, old: str, new: str, remark: str = "") -> "OpVersionDesc":
        """Give the operator another name. Its history and version numbers carry on."""
        self._changes.append(Change("RenameOp", old, remark, to=new))
        return self

    def new_input(self, name: str, remark: str = "") -> "OpVersionDesc":
        """Add an input."""
        return self._add("NewInput", name, remark)

    def modify_input(self, name: str, remark: str = "") -> "OpVersionDesc":
        """Change what an input means."""
        return self._add("ModifyInput", name, remark)

    def delete_input(self, name: str, remark: str = "") -> "OpVersionDesc":
        """Remove an input."""
        return self._add("DeleteInput", name, remark)

    def new_output(self, name: str, remark: str = "") -> "OpVersionDesc":
        """Add an output."""
        return self._add("NewOutput", name, remark)

    def modify_output(self, name: str, remark: str = "") -> "OpVersionDesc":
        """Change what an output means."""
        return self._add("ModifyOutput", name, remark)

    def delete_output(self, name: str, remark: str = "") -> "OpVersionDesc":
        """Remove an output."""
        return self._add("DeleteOutput", name, remark)

    def bugfix_with_behavior_changed(self, remark: str) -> "OpVersionDesc":
        """Declare that the results change, under the same signature."""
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
        self._renamed: dict[str | None, str | None] = {}
        for checkpoint in history:
            self.apply(checkpoint.changes)

    def apply(self, changes: Iterable[Change]) -> list[str]:
        """Record the changes, and describe each that contradicts an earlier one."""
        contradictions = []
        for change in changes:
            if change.kind in EFFECTS:
                action, slot = EFFECTS[change.kind]
                if why := self._record(action, slot, change.name):
                    contradictions.append(f"{change.kind} {change.name}, but that {slot} {why}")
            elif change.kind == "RenameAttr":
                if why := self._record("removed", "attribute", change.name):
                    contradictions.append(f"{change}, but {change.name} {why}")
                if why := self._record("added", "attribute", change.to):
                    contradictions.append(f"{change}, but {change.to} {why}")
                self._renamed[change.name] = change.to
        return contradictions

    def _record(self, action: Action, slot: Slot, name: str | None) -> str | None:
        """Return why the action is impossible, or None."""
        names = self._exists[slot]
        exists, names[name] = names.get(name), action != "removed"
        new_name = self._renamed.pop(name, None) if self._renamed and slot == "attribute" else None
        if exists is not (action == "added"):
            return None
        if exists:
            return "already exists"
        return f"was renamed to {new_name}" if new_name else "was deleted earlier"
