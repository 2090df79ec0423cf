"""The wording of findings about signatures."""

from itertools import pairwise
from typing import Any

from opledger.analysis.target import Target
from opledger.domain.base import abridged
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.domain.targets import Traits


def shown(value: Any) -> str:
    if isinstance(value, tuple):
        return abridged(list(value))
    return f"{value:.9g}" if isinstance(value, float) else abridged(value)


def changed_in(
    op: str, dialect: str, name: str | None, source: Target | None, target: Target
) -> str:
    """When the operator, or its attribute or port `name`, changed on the way to the target."""
    timeline = target.timeline
    known = [release for release in timeline.releases() if dialect in release.dialects]
    older = source is None or (timeline.compare(target.name, source.name) or 0) <= 0
    steps = [
        (before, after)
        for before, after in pairwise(known)
        if _part(before.signature(op, dialect), name) != _part(after.signature(op, dialect), name)
    ]
    later = [step for step in steps if (timeline.compare(step[1].name, target.name) or 0) > 0]
    earlier = [step for step in steps if step not in later]
    if not steps or (source is not None and source.name == target.name):
        return ""
    before, after = (later or earlier[::-1])[0] if older else (earlier[::-1] or later)[0]
    adjacent = timeline.names.index(after.name) - timeline.names.index(before.name) == 1
    when = f"in {after.name}" if adjacent else f"between {before.name} and {after.name}"
    if name is None:
        verb = "Changed" if before.signature(op, dialect) else "Added"
        return f"{verb if after.signature(op, dialect) else 'Removed'} {when}."
    added = after.history(op)[len(before.history(op)) :]
    declared = [step.version for step in added if any(c.name == name for c in step.changes)]
    basis = f"with checkpoint {declared[0]}" if declared else "without a checkpoint"
    return f"Changed {when}, {basis}."


def _part(signature: Signature | None, name: str | None) -> object:
    if signature is None or name is None:
        return signature and Traits.of(signature).cpu_kernel is not False
    parts: tuple[Attribute | Port, ...] = (*signature.attrs, *signature.inputs, *signature.outputs)
    return [str(part) for part in parts if part.name == name]
