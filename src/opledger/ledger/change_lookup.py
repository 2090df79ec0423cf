"""What a change event does not say itself: its checkpoint, and the default that it replaces."""

from collections.abc import Iterable

from opledger.domain.changes import Change
from opledger.domain.events import ChangeDeclared, CheckpointAdded
from opledger.domain.values import Value
from opledger.ledger.histories import parent_of
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import working_state
from opledger.ledger.state import read_checkpoint, read_operator_name

_MAX_REMEMBERED = 10_000

_Defaults = dict[str | None, Value | str | None]
"""By attribute: its declared default, or its first name if it has only ever been renamed."""


class ChangeLookup:
    """Reads each checkpoint about once when it is asked about changes in the log's order."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        self._checkpoint: CheckpointAdded | None = None
        self._defaults: dict[int, _Defaults] = {}

    def checkpoint(self, change: ChangeDeclared) -> CheckpointAdded:
        found = self._checkpoint
        if not (found and found.seq < change.seq <= found.seq + found.changes):
            seq = self._journal.index.checkpoint_of(change.seq)
            found = self._checkpoint = self._journal.event_as(CheckpointAdded, seq)
        return found

    def old_default(self, change: ChangeDeclared) -> Value | None:
        """The default of a modified, deleted or renamed attribute before the change, if known.

        It comes from the history, or else from the signature at the time.
        """
        if change.type not in ("ModifyAttr", "DeleteAttr", "RenameAttr"):
            return None
        journal, checkpoint = self._journal, self.checkpoint(change)
        step = checkpoint.seq, checkpoint.version, change.seq - checkpoint.seq - 1
        defaults = dict(self._defaults_at(checkpoint.parent))
        _apply(defaults, read_checkpoint(journal, step).changes)
        old = defaults.get(change.name, change.name)
        if not isinstance(old, str):
            return old
        op = read_operator_name(journal, checkpoint.parent)
        state = working_state(journal, checkpoint.registry, checkpoint.seq - 1)
        # A release imported out of order may be newer than the change.
        signature = state.signature(op) if state.version(op) < checkpoint.version else None
        attr = signature.attr(old) if signature else None
        return attr.default if attr else None

    def _defaults_at(self, tip: int) -> _Defaults:
        journal, seq, unread = self._journal, tip, []
        while seq not in self._defaults and (step := journal.index.step(seq)):
            unread.append(step)
            seq = parent_of(journal, seq)
        defaults = self._defaults.pop(seq, {})
        for step in reversed(unread):
            _apply(defaults, read_checkpoint(journal, step).changes)
        if len(self._defaults) > _MAX_REMEMBERED:
            self._defaults.clear()
        self._defaults[tip] = defaults
        return defaults


def _apply(defaults: _Defaults, changes: Iterable[Change]) -> None:
    for change in changes:
        if change.kind == "RenameAttr":
            defaults[change.to] = defaults.get(change.name, change.name)
            defaults[change.name] = None
        elif change.slot == "attribute":
            defaults[change.name] = change.default
