"""The rules about checkpoints: old ones must stay, new ones must be true, passes must survive."""

from collections.abc import Iterator, Mapping, Sequence

from opledger.domain.changes import Change, Checkpoint, Slot, without_renames
from opledger.domain.compare import OperatorDiff
from opledger.domain.errors import nearest_names
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.domain.snapshots import Snapshot
from opledger.gate.findings import GateFinding
from opledger.gate.renames import follow_renames


def history_findings(diff: OperatorDiff, still_exists: bool) -> Iterator[GateFinding]:
    if diff.history == "dropped":
        yield GateFinding(
            "history-dropped",
            diff.op,
            None,
            f"its history went back from version {diff.old_version} to {diff.new_version},"
            " so saved models are stamped with a version that no longer exists",
            "backward",
            missing=diff.dropped_checkpoints if still_exists else (),
        )
    elif diff.history == "rewritten":
        was, now = diff.dropped_checkpoints[0], diff.added_checkpoints[0]
        yield GateFinding(
            "history-rewritten",
            diff.op,
            None,
            f"version {was.version} was {_summary(was)}, and is now {_summary(now)}",
            "both",
            provenance=now.provenance,
        )


def _summary(step: Checkpoint) -> str:
    return f"[{'; '.join(map(str, step.changes))}]"


def checkpoint_findings(
    diff: OperatorDiff, before: Signature | None, after: Signature, *, is_plain: bool
) -> Iterator[GateFinding]:
    """Only new checkpoints are checked, since correcting an old one would rewrite history.

    Without `is_plain`, a default of none contradicts nothing: C++ writes it for "no default".
    """
    changes = without_renames(c for step in diff.added_checkpoints for c in step.changes)
    added = {(change.slot, change.name) for change in changes if change.kind.startswith("New")}
    followed, _ = follow_renames(diff.added_checkpoints)
    last: dict[tuple[Slot | None, str | None], tuple[Change, Change]] = {}
    for written in (c for step in followed for c in step.changes if c.slot):
        for change in without_renames([written]):
            key = change.slot, change.name
            # A rename says nothing of the default, so an earlier change to it still counts.
            if change.name == written.to and key in last and last[key][0].default:
                continue
            last[key] = change, written
    for key, (change, written) in last.items():
        items = _items(after, change)
        item = items.get(change.name or "")
        rule, problem = "checkpoint-contradicts", None
        if change.kind.startswith("Delete"):
            if item:
                problem = f"the operator still has that {change.slot}"
            elif before and key not in added and change.name not in _items(before, change):
                rule, problem = "checkpoint-unknown-name", f"it had no such {change.slot}"
        elif item is None:
            rule = "checkpoint-unknown-name"
            hint = nearest_names(change.name or "", items)
            problem = f"the operator has no such {change.slot}{f'. {hint}' if hint else ''}"
        elif isinstance(item, Attribute) and _contradicts(change, item, is_plain):
            problem = f"the operator has {item}{'' if item.default else ', with no default'}"
        if problem:
            message = f"a new checkpoint declares {written}, but {problem}"
            yield GateFinding(
                rule, diff.op, change.name, message, "backward", after.dialect, change.provenance
            )


def _items(signature: Signature, change: Change) -> dict[str, Attribute | Port]:
    slots: dict[str | None, Sequence[Attribute | Port]] = {
        "attribute": signature.attrs,
        "input": signature.inputs,
        "output": signature.outputs,
    }
    return {item.name: item for item in slots[change.slot]}


def _contradicts(change: Change, attribute: Attribute, is_plain: bool) -> bool:
    declared, actual = change.default, attribute.default
    if declared is None or declared.type == "unknown" or (declared.type == "none" and not is_plain):
        return False
    if actual is None:
        return attribute.required
    return actual.type != "unknown" and not actual.matches(declared)


def reused_names(diff: OperatorDiff, head: Snapshot) -> Iterator[GateFinding]:
    """Saved models still use an operator's old name, so no other operator can have it."""
    for change in (change for step in diff.added_checkpoints for change in step.changes):
        if change.kind == "RenameOp" and change.name in head.operators() - {diff.op}:
            message = f"a new checkpoint declares {change}, but {change.name} is still an operator"
            yield GateFinding(
                "checkpoint-contradicts",
                diff.op,
                None,
                message,
                "backward",
                None,
                change.provenance,
            )


def pass_findings(base: Snapshot, head: Snapshot, old: Mapping[str, int]) -> Iterator[GateFinding]:
    """`old` holds the base's versions, with a renamed operator under both of its names."""
    new = head.version_map()
    # A runtime does not list its passes, so then those of the base are assumed to remain.
    passes = head.passes or (base.passes if head.evidence == "runtime" else {})
    for name, capability in sorted(passes.items()):
        status = capability.evaluate(new)
        earlier = base.passes.get(name, capability)
        if status.compatible or not earlier.evaluate(old).compatible:
            continue
        ops = dict.fromkeys(unmet.constraint.op for one in status.unmet for unmet in one)
        for op in (op for op in ops if old.get(op, 0) != new.get(op, 0)):
            message = (
                f"going from version {old.get(op, 0)} to {new.get(op, 0)} switches off"
                f" the pass {name}, which {status.reason}"
                f"{'' if head.passes else ', unless it has been updated since the base'}"
            )
            place = capability.provenance if head.passes else None
            yield GateFinding("pass-disabled", op, name, message, "backward", provenance=place)
