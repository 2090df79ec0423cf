"""One checkpoint as a transition: the edits that its declared changes call for, up or down."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial

from opledger.analysis.findings import Finding
from opledger.analysis.route import DeclaredChange, Mismatch, Repair, Transition
from opledger.domain.base import abridged
from opledger.domain.changes import BUGFIX, Change
from opledger.domain.rules import Condition, Direction, Rule
from opledger.domain.values import Value, family, fits
from opledger.migrator.attributes import Mention, known
from opledger.migrator.edit import AttrsEdit
from opledger.migrator.registry import OperatorHistory

_Check = Callable[[AttrsEdit], Mismatch | None]
_EDITED = Finding("fails", "declared-change", "a checkpoint changed it", basis="checkpoint")


class VersionStep(Transition):
    """From `near` to `far` with no edit of its own: the last step, or one left to a function."""

    def __init__(self, near: int, far: int) -> None:
        self.near, self.far = near, far
        self.version = None if near == far else max(near, far)
        self.direction: Direction = "up" if near <= far else "down"

    def prepare(self, edit: AttrsEdit) -> None:
        edit.near, edit.far, edit.written = self.near, self.far, set()


class CheckpointStep(VersionStep):
    """`rules` are those for this version and direction, which run before its own edits.

    A rule that names an attribute settles what the change to it means. Whatever its steps leave
    must still fit the far side.
    """

    def __init__(self, op: OperatorHistory, near: int, far: int, rules: Sequence[Rule]) -> None:
        super().__init__(near, far)
        self._op, self._is_up = op, near < far
        self._checkpoint = step = op.checkpoints[max(near, far) - 1]
        self._explained = {name for rule in rules for name in _explained_by(rule, op.dialect)}
        self._ruled = {name for rule in rules for name in self._named_by(rule)} | self._explained
        self.unknowns: list[str] = []
        """Why it blocks nodes for want of a rule or a function, whatever values they hold."""
        self.declared = [
            DeclaredChange(step.version, self.direction, _blocker(reason))
            for change in step.changes
            if (reason := self._new_meaning(change))
        ]
        numbered = [each for each in enumerate(step.changes) if each[1].slot == "attribute"]
        self._checks = [
            self._check(*each) for each in (numbered if self._is_up else numbered[::-1])
        ]

    def mismatches(self, edit: AttrsEdit) -> Iterable[Mismatch]:
        return filter(None, (check(edit) for check in self._checks))

    def _named_by(self, rule: Rule) -> Iterator[str]:
        steps, aliases = rule.steps(self.direction), rule.aliases.get(self._op.dialect, {})
        names = [str(name) for step in steps for name in (step.name, step.to) if name]
        if rule.effect != "same":  # It says that other values mean the same.
            names += [each.attr for each in conditions_of(rule) if each.attr]
        return (aliases.get(name, name) for name in names)

    def _new_meaning(self, change: Change) -> str | None:
        if change.kind == BUGFIX:
            return f"its behaviour changed: {change.remark or self._checkpoint.note}"
        if change.kind in ("ModifyInput", "ModifyOutput"):
            return f"the meaning of {change.slot} {change.name} changed"
        return None

    def _check(self, position: int, change: Change) -> _Check:
        name, version = str(change.name), self._checkpoint.version
        if change.to:
            return partial(_rename, *((name, change.to) if self._is_up else (change.to, name)))
        attr = self._op.attributes.changed_by(version, position)
        mention = Mention(version, position, change)
        names = {name, attr.name_at(self.near), attr.name_at(self.far)}
        defaults, new = attr.earlier_defaults(mention), known(change.default)
        if names & self._ruled:
            old, new = (known(attr.default_at(each)) for each in (version - 1, version))
            check = self._check_ruled(change, old, new, bool(names & self._explained))
            return partial(_unless_written, name, check) if self._stays(change) else check
        if reason := attr.signature_mismatch(mention) or self._doubt(change, defaults, new):
            self.unknowns.append(reason)
            return lambda edit: _blocker(reason)
        if change.kind == "ModifyAttr":
            assert new is not None
            if defaults[-1] is None:
                if self._is_up:
                    self.unknowns.append(f"the old default of {name} is unknown")
                return partial(_pin_of_unknown_type, name, None if self._is_up else new, new.type)
            return partial(_pin, name, defaults[-1] if self._is_up else new)
        if change.kind == "NewAttr":
            return partial(_fill if self._is_up else _drop, name, new)
        return partial(_drop, name, defaults[-1]) if self._is_up else partial(_unset, name, version)

    def _stays(self, change: Change) -> bool:
        """Whether the far side has the attribute."""
        return change.kind != ("DeleteAttr" if self._is_up else "NewAttr")

    def _check_ruled(
        self, change: Change, old: Value | None, new: Value | None, is_explained: bool
    ) -> _Check:
        name = str(change.name)
        if not self._stays(change):
            return partial(_drop, name, old if self._is_up else new)
        if change.kind == "DeleteAttr":
            return partial(_unset, name, self._checkpoint.version)
        if change.kind == "NewAttr":
            return partial(_fill, name, new) if new or not is_explained else lambda edit: None
        near, far = (old, new) if self._is_up else (new, old)
        return partial(_carry_over, name, near, far, is_explained)

    def _doubt(self, change: Change, defaults: list[Value | None], new: Value | None) -> str | None:
        """Why the declaration alone does not show how to keep the behaviour."""
        name, old = change.name, defaults[-1]
        kinds = {other.kind for other in self._checkpoint.changes}
        no_neutral = f"{name} must go, and no value of it is known to be neutral"
        if change.kind == "NewAttr":
            if "DeleteInput" in kinds:
                return f"{name} was added, and may have taken over the job of a deleted input"
            if new is None and self._is_up:
                return _no_default(str(name))
            return None if new else no_neutral
        if change.kind == "ModifyAttr":
            if not new or (old and (old.matches(new) or family(old.type) != family(new.type))):
                return f"{name} was modified in some way other than its default"
            if old and old.type != new.type:
                return f"{name} changed its type from {old.type} to {new.type}"
            return None
        if kinds & {"NewInput", "NewAttr"}:
            return f"{name} was deleted, and what was added with it may have taken over its job"
        if len(set(defaults)) > 1:
            return (
                f"{name} was deleted after its default moved, so which behaviour stayed is unknown"
            )
        if old is None:
            return no_neutral if self._is_up else f"{name} comes back, and its default is unknown"
        return None


def conditions_of(rule: Rule) -> Iterator[Condition]:
    """Those that decide whether it applies, and all that are nested in them."""
    waiting = [*rule.when, *rule.unless]
    while waiting:
        yield (condition := waiting.pop())
        waiting += [*condition.any_of, *condition.all_of, *filter(None, [condition.negate])]


def _explained_by(rule: Rule, dialect: str) -> Iterator[str]:
    return (rule.aliases.get(dialect, {}).get(name, name) for name in rule.explains)


def _blocker(reason: str) -> Finding:
    return Finding("unknown", "declared-change", reason, basis="checkpoint")


def _repair(action: str, apply: Callable[[AttrsEdit], object]) -> Repair:
    return Repair(_EDITED, action, apply, optional=True)


def _setting(name: str, value: Value) -> Repair:
    return _repair(f"set {name}", lambda edit: edit.put(name, value.to_python()))


def _no_default(name: str) -> str:
    return f"the new attribute {name} has no known default to keep the old behaviour"


def _unless_written(name: str, check: _Check, edit: AttrsEdit) -> Mismatch | None:
    return None if name in edit.written else check(edit)


def _rename(name: str, to: str, edit: AttrsEdit) -> Mismatch | None:
    if to in edit.node.attrs:
        return _blocker(f"{name} becomes {to}, which is set already")
    if name not in edit.node.attrs:
        return None
    return _repair(f"rename {name} to {to}", lambda edit: edit.move(name, to))


def _fill(name: str, neutral: Value | None, edit: AttrsEdit) -> Mismatch | None:
    if neutral is None:
        return _blocker(_no_default(name))
    if name not in edit.node.attrs:
        return _setting(name, neutral)
    if neutral.matches(value := edit.plain(name)):
        return None
    return _blocker(f"{name} is set to {abridged(value)} before it exists, where it does nothing")


def _drop(name: str, neutral: Value | None, edit: AttrsEdit) -> Mismatch | None:
    if name not in edit.node.attrs:
        return None
    if neutral is None:
        return _blocker(f"{name} must go, and no value of it is known to be neutral")
    if neutral.matches(value := edit.plain(name)):
        return _repair(f"drop {name}", lambda edit: edit.drop_attr(name))
    return _blocker(f"{name} is {abridged(value)}, and can only be dropped when it is {neutral}")


def _unset(name: str, version: int, edit: AttrsEdit) -> Mismatch | None:
    if name in edit.node.attrs:
        return _blocker(f"{name} is set, but version {version} does not have it")
    return None


def _pin(name: str, default: Value | None, edit: AttrsEdit) -> Mismatch | None:
    if name in edit.node.attrs:
        return None
    if default is None:
        return _blocker(f"{name} is not set, and its old default is unknown")
    return _setting(name, default)


def _pin_of_unknown_type(
    name: str, default: Value | None, type: str, edit: AttrsEdit
) -> Mismatch | None:
    if name in edit.node.attrs and not fits(value := edit.plain(name), type):
        return _blocker(f"{name} is {abridged(value)}, and was modified to be {type}")
    return _pin(name, default, edit)


def _carry_over(
    name: str, near: Value | None, far: Value | None, is_explained: bool, edit: AttrsEdit
) -> Mismatch | None:
    """For a modified attribute that a rule names, and whose steps left it alone."""
    is_retyped = far is not None and (near is None or family(near.type) != family(far.type))
    is_set = name in edit.node.attrs
    if not is_set and (near is None or is_retyped) and is_explained:
        return None
    if far and is_retyped and (is_set or near):
        value = edit.plain(name) if is_set else near and near.to_python()
        if not fits(value, far.type):
            return _blocker(f"{name} is {abridged(value)}, and no rule makes that a {far.type}")
    return None if near and near == far else _pin(name, near, edit)
