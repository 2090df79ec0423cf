"""Runs every rule over each base, then applies the waivers."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace

from opledger.domain.base import Provenance
from opledger.domain.changes import Checkpoint
from opledger.domain.compare import OperatorDiff, SignatureChange, compare
from opledger.domain.signatures import Attribute
from opledger.domain.snapshots import Snapshot
from opledger.gate.findings import RULES, GateFinding
from opledger.gate.history_rules import (
    checkpoint_findings,
    history_findings,
    pass_findings,
)
from opledger.gate.report import GateReport
from opledger.gate.signature_rules import (
    declared_findings,
    drifted_defaults,
    signature_findings,
)
from opledger.gate.waivers import Waiver, covers
from opledger.gate.widths import with_defaults_of

WriteCheckpoints = Callable[[str, Sequence[Checkpoint]], str]
"""From an operator and the checkpoints that it lacks, to text in the form of its source."""


def check_snapshots(
    bases: Mapping[str, Snapshot],
    head: Snapshot,
    *,
    head_label: str = "head",
    waivers: Sequence[Waiver] = (),
    write: WriteCheckpoints | None = None,
) -> GateReport:
    """`bases` go by label, the nearest first. What several of them show is reported once."""
    found: dict[tuple[object, ...], GateFinding] = {}
    unchecked, notes = [], []
    for index, (label, base) in enumerate(bases.items()):
        same_name: dict[tuple[object, ...], int] = {}
        for finding in findings_between(base, head):
            # An input and an attribute may share a name, and both be reported.
            subject = finding.op, finding.name, finding.rule, finding.dialect
            same_name[subject] = same_name.get(subject, 0) + 1
            key = *subject, same_name[subject]
            first = found.get(key, finding)
            if key not in found and write and finding.missing and index == 0:
                first = replace(first, checkpoint=write(finding.op, finding.missing))
            found[key] = replace(first, against=(*first.against, label))
        ours, theirs = list(base.signatures), list(head.signatures)
        if ours and not set(ours) & set(theirs) and not _both_declared(base, head):
            unchecked.append(f"{head_label} has no signatures to compare with those of {label}")
        elif (
            _both_written(base, head)
            and not _both_declared(base, head)
            and (lost := [name for name in ours if name not in theirs])
        ):
            unchecked.append(f"{head_label} lacks the {', '.join(lost)} signatures of {label}")
        elif theirs and not ours:
            notes.append(f"{label} has no signatures, so undeclared changes cannot be seen")
        elif only_one := sorted(set(ours) ^ set(theirs)):
            notes.append(
                f"not compared with {label}: dialect {', '.join(only_one)}, on one side only"
            )
    order = list(RULES)
    findings = sorted(found.values(), key=lambda f: (f.op, order.index(f.rule), f.name or ""))
    waived = [(f, next((w for w in waivers if covers(w, f)), None)) for f in findings]
    return GateReport(
        bases=tuple(bases),
        head=head_label,
        findings=tuple(finding for finding, waiver in waived if waiver is None),
        waived=tuple((finding, waiver) for finding, waiver in waived if waiver),
        stale_waivers=tuple(w for w in waivers if not any(covers(w, f) for f in findings)),
        unchecked=tuple(unchecked),
        notes=tuple(notes),
    )


def _both_declared(base: Snapshot, head: Snapshot) -> bool:
    return base.evidence == head.evidence == "declared"


def _both_written(base: Snapshot, head: Snapshot) -> bool:
    """Whether people wrote both, in any mix of operator files and C++."""
    return "runtime" not in (base.evidence, head.evidence)


def findings_between(base: Snapshot, head: Snapshot) -> Iterator[GateFinding]:
    if "source" in (base.evidence, head.evidence):
        base = with_defaults_of(head, base)
    declared = _both_declared(base, head)
    if declared:  # deleting the last signature must not hide the whole dialect
        dialects = {**head.signatures, **base.signatures}
        head = replace(head, signatures={name: head.signatures.get(name, {}) for name in dialects})
    written = _both_written(base, head)
    for whole in compare(base, head, extras=written).operators:
        diff = replace(whole, changes=tuple(filter(_can_matter, whole.changes)))
        place = _place(diff.op, head)
        for finding in _operator_findings(diff, base, head):
            yield replace(finding, provenance=finding.provenance or place)
    # A team's file lists every operator, whereas C++ shows only those that have a history.
    for op in base.operators() - head.operators() if written else ():
        is_signed = any(op in signatures for signatures in base.signatures.values())
        if not is_signed and (declared or not base.histories[op]):
            yield _removed(op, None)
    yield from pass_findings(base, head)


def _can_matter(change: SignatureChange) -> bool:
    """Marking an attribute extra, or unmarking it, must not hide what else happened to it."""
    before, after = change.before, change.after
    if (
        isinstance(before, Attribute)
        and isinstance(after, Attribute)
        and before.extra != after.extra
    ):
        return str(before) != str(after)
    return not change.extra


def _checkpoint_dialect(op: str, base: Snapshot, head: Snapshot) -> str | None:
    """The first. A team's files may each have their own, so there the first with the operator."""
    holders = (name for name, signatures in head.signatures.items() if op in signatures)
    first = next(iter(head.signatures), None)
    return next(holders, first) if _both_written(base, head) else first


def _operator_findings(diff: OperatorDiff, base: Snapshot, head: Snapshot) -> Iterator[GateFinding]:
    op, dialect = diff.op, _checkpoint_dialect(diff.op, base, head)
    before = base.signatures.get(dialect or "", {}).get(op)
    after = head.signatures.get(dialect or "", {}).get(op)
    is_listed = head.evidence == "declared" and op in head.histories
    is_gone = not is_listed and (dialect in diff.removed_from or _both_declared(base, head))
    yield from history_findings(diff, still_exists=bool(after) or not is_gone)
    for name in diff.removed_from:
        if is_listed:
            message = "it no longer has a signature, so changes to it cannot be seen"
            yield GateFinding("signature-dropped", op, None, message, "backward", name)
        else:
            yield _removed(op, name)
    yield from signature_findings(diff, dialect)
    if after:
        yield from checkpoint_findings(diff, before, after, is_plain=head.evidence == "declared")
    is_new = op not in base.operators() and (_both_declared(base, head) or dialect in diff.added_to)
    was_compared = any(
        op in signatures and op in base.signatures.get(name, ())
        for name, signatures in head.signatures.items()
    )
    if not was_compared and not is_new:
        yield from declared_findings(diff, head.histories.get(op, ()))
    if not is_new:
        yield from drifted_defaults(diff, before)


def _removed(op: str, dialect: str | None) -> GateFinding:
    return GateFinding(
        "operator-removed", op, None, "the operator was removed", "backward", dialect
    )


def _place(op: str, head: Snapshot) -> Provenance | None:
    places = [each[op].provenance for each in head.signatures.values() if op in each]
    places += (step.provenance for step in reversed(head.histories.get(op, ())))
    return next((place for place in places if place and place.file), None)
