"""A stretch of a route that needs no function. The converter decides once for nodes alike."""

from collections.abc import Hashable, Mapping, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

from opledger.analysis.converter import Converter, Outcome
from opledger.analysis.findings import Finding
from opledger.analysis.plan import Stage
from opledger.analysis.route import Route
from opledger.migrator.edit import GIVEN, AttrsEdit, Question
from opledger.migrator.registry import OperatorHistory

MAX_REMEMBERED = 4096
"""Sets of attribute names for a segment, and decisions for each set."""


class Decision(NamedTuple):
    """What becomes of every node with certain attribute names, whose values are alike."""

    template: dict[str, Any]
    """The new attributes in order, with the values that rules and defaults supplied."""
    moves: Sequence[tuple[str, str]]
    """The new and the old name of each value that the node keeps."""
    containers: Sequence[str]
    """The template's lists and mappings, of which each node gets its own copy."""
    blockers: Sequence[str]
    warnings: Sequence[str]
    replacement: tuple[str, str | None] | None
    """The other operator that a rule turned the node into, and the release in which it did."""

    def apply(self, attrs: Mapping[str, Any]) -> dict[str, Any]:
        new = self.template.copy()
        for name, old in self.moves:
            new[name] = attrs[old]
        for name in self.containers:
            new[name] = deepcopy(new[name])
        return new


class _Memo(NamedTuple):
    """The decisions for one set of attribute names, by all that any of them depended on."""

    examined: Sequence[str]
    questions: Sequence[Question]
    decisions: dict[Hashable, Decision]

    def key(self, attrs: Mapping[str, Any]) -> Hashable | None:
        values = [attrs[name] for name in self.examined]
        for question in self.questions:
            values.append(question.answer(attrs))
        return _key(values)

    def covering(self, edit: AttrsEdit) -> "_Memo":
        """This memo, or an empty one if it is full or its keys lack something the edit used."""
        examined = [name for name in edit.examined if name not in self.examined]
        questions = [each for each in edit.asked if each not in self.questions]
        if examined or questions or len(self.decisions) >= MAX_REMEMBERED:
            return _Memo([*self.examined, *examined], [*self.questions, *questions], {})
        return self


class Segment:
    def __init__(
        self, op: OperatorHistory, converter: Converter, route: Route, stages: Sequence[Stage]
    ) -> None:
        self._op, self._converter, self._route, self._stages = op, converter, route, stages
        self._memos: dict[tuple[str, ...], _Memo] = {}

    def decide(self, attrs: Mapping[str, Any]) -> Decision:
        names = tuple(attrs)
        memo = self._memos.get(names) or _Memo((), (), {})
        if decision := memo.decisions.get(memo.key(attrs)):
            return decision
        edit = AttrsEdit.of(self._op, attrs, self._route.release)
        decision = self._convert(edit)
        memo = memo.covering(edit)
        if (key := memo.key(attrs)) is not None:
            memo.decisions[key] = decision
        if len(self._memos) >= MAX_REMEMBERED:
            self._memos = {}
        self._memos[names] = memo
        return decision

    def _convert(self, edit: AttrsEdit) -> Decision:
        blockers, warnings, replacement = [], [], None
        for stage in self._stages:
            outcome = self._converter.convert_stage(self._route, stage, edit)
            for finding in outcome.findings:
                if finding in outcome.blockers:
                    blockers.append(self._describe(finding, stage, outcome))
                elif finding.fix != "lossless":
                    warnings.append(self._describe(finding, stage, outcome))
            if edit.node.op != self._op.name:
                replacement = edit.node.op, stage.transition.release
            if outcome.failure or replacement:
                break
        attrs = edit.node.attrs.items()
        return Decision(
            template={name: attr.value for name, attr in attrs},
            moves=[(name, attr.value) for name, attr in attrs if attr.type == GIVEN],
            containers=[name for name, attr in attrs if isinstance(attr.value, list | dict)],
            blockers=blockers,
            warnings=warnings,
            replacement=replacement,
        )

    def _describe(self, finding: Finding, stage: Stage, outcome: Outcome) -> str:
        selected = next((each for each in stage.rules if each.rule.name == finding.rule), None)
        if selected is None:
            return f"version {stage.transition.version}: {finding.message}"
        rule = selected.rule
        if rule.engine:
            cause = f", only with {rule.engine}"
        elif selected.doubt:
            cause = "; the versions do not show whether that lies on the way"
        elif outcome.failure and finding is outcome.findings[-1]:
            cause = f"; {outcome.failure.message}"
        elif finding.fix == "lossy" or (rule.lossy and rule.effect == "same"):
            cause = "; its steps may change the result"
        elif finding.severity == "unknown" != rule.effect:
            cause = "; the attributes do not show whether that applies"
        else:
            cause = "; none of its steps fits this node" if selected.steps else ""
        when = f"version {rule.version}: " if rule.version else ""
        when = when or (f"release {selected.boundary}: " if selected.boundary else "")
        return f"{when}{rule.summary} (rule {rule.name}){cause}"


def _key(values: Sequence[Any]) -> Hashable | None:
    """Equal only for the same values of the same types. None if that cannot be told."""
    parts: list[Any] = []
    for value in values:
        kind = type(value)
        if kind in _SIMPLE:
            parts.append((kind, value))
        elif kind is float:
            parts.append(value.hex())  # 0.0 is not -0.0, and NaN is itself
        elif kind in (list, tuple) and all(type(item) in _ITEMS for item in value):
            parts.append((kind, _key(value)))
        else:
            return None
    return tuple(parts)


_SIMPLE = frozenset((bool, int, str, bytes, type(None)))
_ITEMS = _SIMPLE | {float}
