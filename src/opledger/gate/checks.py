"""Runs every rule over each base, then applies the waivers."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime, timezone

from opledger.domain.base import Provenance
from opledger.domain.changes import Change, Checkpoint
from opledger.domain.compare import OperatorDiff, SignatureChange, common_length, compare
from opledger.domain.signatures import Attribute
from opledger.domain.snapshots import Snapshot
from opledger.gate.findings import RULES, GateFinding
from opledger.gate.history_rules import (
    checkpoint_findings,
    history_findings,
    pass_findings,
    reused_names,
)
from opledger.gate.renames import (
    declared_operator_renames,
    follow_renames,
    likely_operator_renames,
    with_attribute_names,
    with_operator_names,
)
from opledger.gate.report import GateReport
from opledger.gate.signature_rules import (
    declared_findings,
    drifted_defaults,
    signature_findings,
)
from opledger.gate.waivers import Waiver, covers, has_expired, is_unlimited
from opledger.gate.widths import with_defaults_of

WriteCheckpoints = Callable[[str, Sequence[Checkpoint]], str]
"""Takes an operator and the checkpoints that it lacks. Returns source text to paste."""


def check_snapshots(
    bases: Mapping[str, Snapshot],
    head: Snapshot,
    *,
    head_label: str = "head",
    waivers: Sequence[Waiver] = (),
    write: WriteCheckpoints | None = None,
) -> GateReport:
    """`bases` go by label, the nearest first. A finding against several is reported once."""
    today = datetime.now(timezone.utc).date()
    expired = [waiver for waiver in waivers if has_expired(waiver, today)]
    in_force = [waiver for waiver in waivers if waiver not in expired]
    found: dict[tuple[object, ...], tuple[GateFinding, Waiver | None]] = {}
    used: set[Waiver] = set()
    for index, (label, base) in enumerate(bases.items()):
        same_name: Counter[tuple[object, ...]] = Counter()
        for finding in findings_between(base, head):
            # Waived for each base on its own, since the old value may differ between them.
            covering = [waiver for waiver in in_force if covers(waiver, finding)]
            used.update(covering)
            waiver = covering[0] if covering else None
            # An input and an attribute may share a name, and both be reported.
            subject = finding.op, finding.name, finding.rule, finding.dialect
            same_name[subject] += 1
            key = *subject, same_name[subject], waiver
            if write and finding.missing and index == 0:
                text = write(finding.renamed_to or finding.op, finding.missing)
                finding = replace(finding, checkpoint=text)
            first, _ = found.get(key, (finding, waiver))
            found[key] = replace(first, against=(*first.against, label)), waiver
    rules = list(RULES)
    results = sorted(
        found.values(), key=lambda r: (r[0].op, rules.index(r[0].rule), r[0].name or "")
    )
    waived = tuple((finding, waiver) for finding, waiver in results if waiver)
    unchecked, notes = _uncompared(bases, head, head_label)
    notes += (
        f"the waiver {waiver} will also cover later changes;"
        f" add `version: {finding.version}` to tie it to this one"
        for finding, waiver in waived
        if is_unlimited(waiver)
    )
    return GateReport(
        bases=tuple(bases),
        head=head_label,
        findings=tuple(finding for finding, waiver in results if waiver is None),
        waived=waived,
        stale_waivers=tuple(waiver for waiver in waivers if waiver not in used),
        expired_waivers=tuple(expired),
        unchecked=tuple(unchecked),
        notes=tuple(notes),
    )


def _uncompared(
    bases: Mapping[str, Snapshot], head: Snapshot, head_label: str
) -> tuple[list[str], list[str]]:
    """Signatures that one side lacks: as reasons why the gate cannot tell, and as notes."""
    unchecked, notes = [], []
    for label, base in bases.items():
        old, new = list(base.signatures), list(head.signatures)
        is_declared = _both_declared(base, head)
        lost = [name for name in old if name not in new]
        if old and lost == old and not is_declared:
            unchecked.append(f"{head_label} has no signatures to compare with those of {label}")
        elif lost and _both_written(base, head) and not is_declared:
            unchecked.append(f"{head_label} lacks the {', '.join(lost)} signatures of {label}")
        elif new and not old:
            notes.append(f"{label} has no signatures, so undeclared changes cannot be seen")
        elif only_one := sorted(set(old) ^ set(new)):
            notes.append(
                f"not compared with {label}: dialect {', '.join(only_one)}, on one side only"
            )
    return unchecked, notes


def _both_declared(base: Snapshot, head: Snapshot) -> bool:
    return base.evidence == head.evidence == "declared"


def _both_written(base: Snapshot, head: Snapshot) -> bool:
    """Whether both come from operator files or source code, and neither from a runtime."""
    return "runtime" not in (base.evidence, head.evidence)


def findings_between(base: Snapshot, head: Snapshot) -> Iterator[GateFinding]:
    old_versions = base.version_map()
    base = with_operator_names(base, declared_operator_renames(base, head))
    if "source" in (base.evidence, head.evidence):
        base = with_defaults_of(head, base)
    # Paddle's forms cannot declare a rename, so none is offered for them.
    likely = likely_operator_renames(base, head) if head.evidence == "declared" else {}
    for finding in (
        *_change_findings(base, head),
        *pass_findings(base, head, old_versions | base.version_map()),
    ):
        if finding.rule == "operator-removed" and finding.op in likely:
            finding = _offer_rename(finding, likely[finding.op], base, head)
        yield replace(finding, version=_version(finding, base, head))


def _change_findings(base: Snapshot, head: Snapshot) -> Iterator[GateFinding]:
    declared = _both_declared(base, head)
    if declared:  # deleting the last signature must not hide the whole dialect
        dialects = {**head.signatures, **base.signatures}
        head = replace(head, signatures={name: head.signatures.get(name, {}) for name in dialects})
    written = _both_written(base, head)
    for whole in compare(with_attribute_names(base, head), head, extras=written).operators:
        diff = replace(whole, changes=tuple(filter(_can_matter, whole.changes)))
        place = _place(diff.op, head)
        for finding in _operator_findings(diff, base, head):
            yield replace(finding, provenance=finding.provenance or place)
    # A team's file lists every operator, whereas C++ shows only those that have a history.
    for op in base.operators() - head.operators() if written else ():
        has_signature = any(op in signatures for signatures in base.signatures.values())
        if not has_signature and (declared or not base.histories[op]):
            yield _removed(op, None)


def _version(finding: GateFinding, base: Snapshot, head: Snapshot) -> int:
    history = head.histories.get(finding.op, ())
    kept = common_length(base.histories.get(finding.op, ()), history)
    versions = (
        version
        for version, step in enumerate(follow_renames(history[kept:])[0], kept + 1)
        if finding.name and any(change.name == finding.name for change in step.changes)
    )
    return max(versions, default=len(history))


def _offer_rename(removal: GateFinding, new: str, base: Snapshot, head: Snapshot) -> GateFinding:
    old, history = removal.op, head.histories.get(new, ())
    earlier = base.histories.get(old, ())
    version = max(len(earlier), len(history)) + 1
    rename = Checkpoint(version, f"Rename {old} to {new}.", (Change("RenameOp", old, to=new),))
    return replace(
        removal,
        message=f"{removal.message}; if {new} is its new name, declare a rename",
        missing=(*earlier[len(history) :], rename),
        renamed_to=new,
        provenance=_place(new, head),
    )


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
    """The dialect whose names the operator's checkpoints use: the head's first.

    Each of a team's files may have its own dialect, so there it is the first with the operator.
    """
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
    followed = replace(diff, added_checkpoints=follow_renames(diff.added_checkpoints)[0])
    for name in diff.removed_from:
        if is_listed:
            message = "it no longer has a signature, so changes to it cannot be seen"
            yield GateFinding("signature-dropped", op, None, message, "backward", name)
        else:
            yield _removed(op, name)
    yield from signature_findings(followed, dialect, offer_renames=head.evidence == "declared")
    if after:
        yield from checkpoint_findings(diff, before, after, is_plain=head.evidence == "declared")
    yield from reused_names(diff, head)
    is_new = op not in base.operators() and (_both_declared(base, head) or dialect in diff.added_to)
    was_compared = any(
        op in signatures and op in base.signatures.get(name, ())
        for name, signatures in head.signatures.items()
    )
    if not was_compared and not is_new:
        yield from declared_findings(followed, follow_renames(head.histories.get(op, ()))[0])
    if not is_new:
        yield from drifted_defaults(followed, before)


def _removed(op: str, dialect: str | None) -> GateFinding:
    return GateFinding(
        "operator-removed", op, None, "the operator was removed", "backward", dialect
    )


def _place(op: str, head: Snapshot) -> Provenance | None:
    places = [each[op].provenance for each in head.signatures.values() if op in each]
    places += (step.provenance for step in reversed(head.histories.get(op, ())))
    return next((place for place in places if place and place.file), None)
