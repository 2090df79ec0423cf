"""What can be said of a ProgramDesc node on a release that is known only from its sources."""

from collections.abc import Iterator

from opledger.analysis.findings import Finding
from opledger.analysis.node_view import NodeView, as_attr, same_value
from opledger.analysis.target import Target
from opledger.domain.changes import Change
from opledger.frameworks.paddle.checkpoints import undone
from opledger.frameworks.paddle.formats.model import PROGRAM
from opledger.frameworks.paddle.origin import Origin
from opledger.frameworks.paddle.signatures.attributes import unreadable_types
from opledger.frameworks.paddle.signatures.explanations import shown


class HistoryCheck:
    """For one operator, from its checkpoints and the signatures of the target's neighbours."""

    def __init__(self, op: str, stamp: int | None, origin: Origin, target: Target) -> None:
        self._target, self._unreadable = target, unreadable_types(target)
        self._later = {
            change: step.version
            for source in origin.candidates
            if (target.timeline.compare(source.name, target.name) or 0) > 0
            for step in undone(op, stamp, source, target)
            for change in step.changes
        }
        around = target.timeline.neighbours(target.name)
        self._had_it = [each and each.signature(op, PROGRAM) is not None for each in around]
        self._is_known = any(each.signature(op, PROGRAM) for each in target.timeline.measured)
        self._has_history = bool(target.history(op))

    def findings(self, view: NodeView) -> Iterator[Finding]:
        target, node = self._target, view.node
        if self._is_known and self._had_it == [False, False] and not self._has_history:
            message = f"neither release measured beside {target} has this operator"
            yield Finding("unknown", "missing-operator", message)
        for name, attr in node.attrs.items():
            if attr.type in self._unreadable:
                message = f"{name} is {attr.type}, which {target} cannot parse"
                yield Finding("fails", "attribute-type", message, name=name)
        for change, version in self._later.items():
            if use := _use_of(change, view):
                message = f"{use}, and came with checkpoint {version}, which {target} lacks"
                yield Finding(
                    "unknown", "ignored-attribute", message, name=change.name, basis="checkpoint"
                )


def _use_of(change: Change, view: NodeView) -> str | None:
    """How the node relies on something that the change added."""
    name = change.name or ""
    if change.kind == "NewInput" and view.node.inputs.get(name):
        return f"the input {name} is connected"
    attr = view.node.attrs.get(name) if change.kind == "NewAttr" else None
    if attr is None or attr.value is None:
        return None
    default = as_attr(change.default).value if change.default else None
    return None if same_value(attr, default) else f"{name} is {shown(attr.value)}"
