"""Moving an operator's attributes between two of its versions, without changing what it does."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from opledger.domain.base import abridged
from opledger.domain.changes import BUGFIX, Change, Checkpoint, names_by_version, without_renames
from opledger.domain.errors import InvalidInput, MigrationRefused
from opledger.domain.rules import Rule, Step
from opledger.domain.signatures import Attribute, Signature
from opledger.domain.values import Value, family, fits
from opledger.ledger.histories import EMPTY, OperatorState
from opledger.ledger.released import version_ambiguity

_OPAQUE = ("unknown", "tensor", "graph", "block")
_PORT_VERBS = ("rename_input", "drop_input", "rename_output", "drop_output")


def migrate_attrs(
    states: Sequence[OperatorState],
    attrs: Mapping[str, Any],
    from_version: int,
    to_version: int,
    rules: Sequence[Rule],
    *,
    is_release_named: bool,
) -> dict[str, Any]:
    """Version numbers refer to the last state's history.

    If the caller named that state as a release, its own version is never an ambiguous goal.
    """
    op, history = states[-1].name, states[-1].history.checkpoints()
    refusal = f"cannot take {op} from version {from_version} to {to_version} and keep its behaviour"
    is_settled = is_release_named and to_version == len(history)
    for version in (from_version,) if is_settled else (from_version, to_version):
        if type(version) is int and (ambiguity := version_ambiguity(states, version)):
            hint = "Pass the release that saved it as `at`, or retract a release that nobody used."
            raise MigrationRefused(refusal, hint, [ambiguity])
    for version in (from_version, to_version):
        if type(version) is not int or not 0 <= version <= len(history):
            raise InvalidInput(
                f"{op} has versions 0 to {len(history)} in {states[-1].state.ref}, not {version!r}"
            )
    if not isinstance(attrs, Mapping):
        raise InvalidInput(f"the attributes must be a mapping by name, not {abridged(attrs)}")
    names = set(names_by_version(op, history))
    covering = [rule for rule in rules if any(name in names for _, name in rule.operators())]
    converter = _AttributeConverter(history, _signatures(states), covering, dict(attrs))
    upward = from_version < to_version
    crossed = history[min(from_version, to_version) : max(from_version, to_version)]
    blockers = [
        f"version {step.version}: {reason}"
        for step in (crossed if upward else reversed(crossed))
        for reason in converter.convert(step, upward)
    ]
    if blockers:
        raise MigrationRefused(refusal, blockers=blockers)
    return converter.attrs


def _signatures(states: Sequence[OperatorState]) -> list[tuple[int, Signature]]:
    """What the operator was seen to have at each version, in the dialect of its checkpoints."""
    shared = {EMPTY.key, *(prefix.key for prefix in states[-1].history.prefixes())}
    seen = [
        (found.history.version, signature)
        for found in states
        if found.history.key in shared and (signature := found.state.signature(found.name))
    ]
    dialects = [dialect for found in states for dialect in found.state.dialects()]
    main = min((signature.dialect for _, signature in seen), key=dialects.index, default=None)
    return [(version, signature) for version, signature in seen if signature.dialect == main]


class _AttributeConverter:
    """Edits `attrs` one checkpoint at a time. A method that returns text has found a blocker."""

    def __init__(
        self,
        history: list[Checkpoint],
        signatures: list[tuple[int, Signature]],
        rules: list[Rule],
        attrs: dict[str, Any],
    ) -> None:
        self._history = history
        self._signatures = signatures
        self._rules = rules
        self.attrs = attrs

    def convert(self, step: Checkpoint, upward: bool) -> Iterator[str]:
        """Apply or undo one checkpoint, and yield each reason why behaviour may change."""
        numbered, given = list(enumerate(step.changes)), set(self.attrs)
        for position, change in numbered if upward else reversed(numbered):
            if change.kind == BUGFIX:
                yield f"its behaviour changed: {change.remark or step.note}"
            elif change.kind in ("ModifyInput", "ModifyOutput"):
                yield f"the meaning of {change.slot} {change.name} changed"
            elif change.kind == "RenameAttr":
                yield f"{change.name} was renamed to {change.to}"
            elif change.slot == "attribute":
                reason = self._signature_mismatch(step, position) or self._edit(
                    step, position, upward
                )
                if reason:
                    yield reason
        for rule in (rule for rule in self._rules if rule.version == step.version):
            edits = rule.steps("up" if upward else "down")
            if rule.effect != "same" or not all(self._is_done(edit, given) for edit in edits):
                yield f"{rule.summary} (rule {rule.name})"

    def _is_done(self, edit: Step, given: set[str]) -> bool:
        """Whether the checkpoint's own edits already did what a rule says must be done."""
        name = str(edit.name)
        if edit.do == "drop_attr":
            return name not in self.attrs
        if edit.do in ("set_attr", "fill_attr") and edit.value and name in self.attrs:
            is_kept = edit.do == "fill_attr" and name in given
            return is_kept or edit.value.matches(self.attrs[name])
        return edit.do in _PORT_VERBS

    def _edit(self, step: Checkpoint, position: int, upward: bool) -> str | None:
        change = step.changes[position]
        name, new = str(change.name), _known(change.default)
        if change.kind == "NewAttr":
            if any(other.kind == "DeleteInput" for other in step.changes):
                return f"{name} was added, and may have taken over the job of a deleted input"
            return self._fill(name, new) if upward else self._drop(name, new)
        defaults = self._earlier_defaults(step, position)
        old = defaults[-1] if defaults else None
        if change.kind == "ModifyAttr":
            return self._keep_default(name, old, new, upward)
        if any(other.kind in ("NewInput", "NewAttr") for other in step.changes):
            return f"{name} was deleted, and what was added with it may have taken over its job"
        if len(set(defaults)) > 1:
            return (
                f"{name} was deleted after its default moved, so which behaviour stayed is unknown"
            )
        if upward:
            return self._drop(name, old)
        if name in self.attrs:
            return f"{name} is set, but version {step.version} does not have it"
        return None if old else f"{name} comes back, and its default is unknown"

    def _fill(self, name: str, neutral: Value | None) -> str | None:
        if neutral is None:
            return f"the new attribute {name} has no known default to keep the old behaviour"
        if name in self.attrs and not neutral.matches(self.attrs[name]):
            return f"{name} is set to {self.attrs[name]!r} before it exists, where it does nothing"
        self.attrs.setdefault(name, neutral.to_python())
        return None

    def _drop(self, name: str, neutral: Value | None) -> str | None:
        if neutral is None:
            return f"{name} must go, and no value of it is known to be neutral"
        if name in self.attrs and not neutral.matches(value := self.attrs.pop(name)):
            return f"{name} is {value!r}, and can only be dropped when it is {neutral}"
        return None

    def _keep_default(
        self, name: str, old: Value | None, new: Value | None, upward: bool
    ) -> str | None:
        if new is None or (old and (old.matches(new) or family(old.type) != family(new.type))):
            return f"{name} was modified in some way other than its default"
        if old and old.type != new.type:
            return f"{name} changed its type from {old.type} to {new.type}"
        if name not in self.attrs:
            pinned = old if upward else new
            if pinned is None:
                return f"{name} is not set, and its old default is unknown"
            self.attrs[name] = pinned.to_python()
        elif old is None and not fits(self.attrs[name], new.type):
            return f"{name} is {self.attrs[name]!r}, and was modified to be {new.type}"
        return None

    def _mentions(self, name: str | None) -> list[tuple[int, int, Change]]:
        return [
            (step.version, position, change)
            for step in self._history
            for position, declared in enumerate(step.changes)
            for change in without_renames([declared])
            if change.slot == "attribute" and change.name == name
        ]

    def _earlier_defaults(self, step: Checkpoint, position: int) -> list[Value | None]:
        """Each default that the attribute has had since it last appeared, oldest first."""
        name = str(step.changes[position].name)
        defaults = [_known(attr.default) for attr in self._before_first_mention(name)[-1:]] or [
            None
        ]
        for version, index, change in self._mentions(name):
            if (version, index) < (step.version, position):
                kept = defaults if change.kind == "ModifyAttr" else []
                defaults = [*kept, _known(change.default)]
        return defaults

    def _before_first_mention(self, name: str) -> list[Attribute]:
        """The attribute, in each signature from before the history first names it."""
        first = self._mentions(name)[0][0]
        found = (signature.attr(name) for version, signature in self._signatures if version < first)
        return [attr for attr in found if attr]

    def _signature_mismatch(self, step: Checkpoint, position: int) -> str | None:
        """How the signatures disagree with this change, or with the attribute's previous one."""
        change = step.changes[position]
        name = str(change.name)
        if reason := self._contradiction(step, position):
            return reason
        if earlier := [
            (v, i) for v, i, _ in self._mentions(name) if (v, i) < (step.version, position)
        ]:
            version, index = earlier[-1]
            return self._contradiction(self._history[version - 1], index)
        if change.kind == "NewAttr":
            return None
        seen, new = self._before_first_mention(name), _known(change.default)
        if len({(attr.type, attr.default) for attr in seen}) > 1:
            return f"{name} had changed without a checkpoint, so what it was before is unknown"
        if seen and new and not _agrees(new, seen[0].type, None):
            return f"{name} changed its type from {seen[0].type} to {new.type}"
        return None

    def _contradiction(self, step: Checkpoint, position: int) -> str | None:
        change = step.changes[position]
        if change.kind == "RenameAttr":
            return None
        later = (v for v, i, _ in self._mentions(change.name) if (v, i) > (step.version, position))
        until = next(later, len(self._history) + 1)
        declared = _known(change.default)
        for version, signature in self._signatures:
            if not step.version <= version < until:
                continue
            attr = signature.attr(str(change.name))
            if (attr is None) != (change.kind == "DeleteAttr"):
                has = "still has it" if attr else "has no such attribute"
                return f"{change} is declared, but the operator's signature {has}"
            if attr and declared and not _agrees(declared, attr.type, _known(attr.default)):
                return f"{change} is declared, but the operator's signature has {attr}"
        return None


def _known(default: Value | None) -> Value | None:
    return None if default and default.type.removesuffix("[]") in _OPAQUE else default


def _agrees(declared: Value, type: str, default: Value | None) -> bool:
    same_family = family(declared.type) == family(type) or type in ("scalar", "dtype", "place")
    return same_family and (default is None or default.matches(declared))
