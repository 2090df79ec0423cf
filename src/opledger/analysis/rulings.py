"""Findings that rest on rules, and on checkpoints that no rule explains."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass

from opledger.analysis.findings import Finding, Fix, Severity
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.target import Crossing, Target
from opledger.domain.changes import BUGFIX, Checkpoint
from opledger.domain.rules import Direction, Rule, Step

_NEW_MEANING = (BUGFIX, "ModifyInput", "ModifyOutput")


@dataclass(frozen=True)
class Ruling:
    """A rule that stands between a model and its target, for some of the possible sources."""

    rule: Rule
    direction: Direction
    doubt: str | None = None
    """Why it may not stand between them after all."""
    source_in_doubt: bool = False

    @property
    def steps(self) -> tuple[Step, ...]:
        return self.rule.steps(self.direction)


def rulings_for(
    op: str, dialect: str, sources: Sequence[Target], target: Target, stamp: int | None = None
) -> list[Ruling]:
    """The operator's rules, given every release that may have saved the model."""
    crossed: dict[str, list[tuple[Target | None, Crossing]]] = {}
    candidates: Sequence[Target | None] = sources or [None]
    for source in candidates:
        for crossing in target.timeline.crossings(op, dialect, source, target, stamp):
            crossed.setdefault(crossing.rule.name, []).append((source, crossing))
    rulings = []
    for cases in crossed.values():
        first, doubt = cases[0][1], None
        if len(cases) < len(candidates):
            those = " or ".join(source.name for source, _ in cases if source)
            doubt = f"That matters only if {those} saved the model, and the file does not say."
        elif not all(crossing.certain for _, crossing in cases):
            unmeasured = [point.name for point in (*sources, target) if not point.measured_on]
            doubt = f"Nobody has measured which way {' or '.join(unmeasured) or 'it'} behaves."
        rulings.append(Ruling(first.rule, first.direction, doubt, len(cases) < len(candidates)))
    return rulings


def finding_for(view: NodeView, ruling: Ruling, applies: Answer) -> Finding | None:
    """What the rule means for this node; `applies` is `view.meets(ruling.rule)`."""
    rule = ruling.rule
    if applies is False or rule.effect == "same":
        return None
    severity: Severity = rule.effect
    why, hint = _when(rule), None
    fix: Fix | None = None
    if rule.engine:
        severity, why = "warning", f"Only with {rule.engine}. {ruling.doubt or ''}"
    elif ruling.doubt or applies is None:
        severity = "unknown"
        why = f"{why} {ruling.doubt or 'The file does not say whether these nodes are affected.'}"
        if ruling.source_in_doubt:
            hint = f"Name the saving release with --from {view.target.timeline.registry}@RELEASE."
    elif ruling.steps:
        fix = "lossy" if rule.lossy else "lossless"
    return Finding(
        severity,
        "changed-behaviour",
        rule.summary,
        op=view.node.op,
        basis="rule",
        rule=rule.name,
        says=rule.says,
        why=why.strip() or None,
        hint=hint,
        fix=fix,
        nodes=(view.node.id,),
    )


def _when(rule: Rule) -> str:
    if not rule.since:
        if rule.until:
            return f"Until {rule.until}."
        return f"Declared in checkpoint {rule.version}." if rule.version else ""
    when = f"between {rule.after} and {rule.since}" if rule.after else f"in {rule.since}"
    back = f", and back in {rule.until}" if rule.until else ""
    declared = f"with checkpoint {rule.version}" if rule.version else "without a checkpoint"
    return f"Changed {when}{back}, {declared}."


def unexplained(op: str, steps: Iterable[Checkpoint], rules: Iterable[Rule]) -> Iterator[Finding]:
    """Declared changes of behaviour among `steps` for which there is no rule."""
    explained = {rule.version for rule in rules if not rule.engine}
    for step in steps:
        if step.version not in explained and any(c.kind in _NEW_MEANING for c in step.changes):
            yield Finding(
                "unknown",
                "declared-change",
                f"checkpoint {step.version} changes its behaviour, and no rule says how",
                op=op,
                basis="checkpoint",
                why=" ".join(step.note.split()) or None,
                hint=f"See `opledger history {op}`, and add a rule for version {step.version}.",
            )
