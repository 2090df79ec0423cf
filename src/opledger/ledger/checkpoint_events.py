"""A checkpoint and its changes, as staged events."""

from collections.abc import Callable, Iterable
from functools import cache
from typing import Any

from pydantic import InstanceOf, TypeAdapter

from opledger.domain.base import Name, Provenance, RegistryName, Seq, Text
from opledger.domain.changes import BUGFIX, EFFECTS, RENAMES, Change
from opledger.domain.codec import Fields, schema_version
from opledger.domain.events import ChangeDeclared, CheckpointAdded, RenameDeclared
from opledger.domain.values import Value, stored_form
from opledger.ledger.journal import Journal

_CHECKPOINT = CheckpointAdded.__name__
# The kinds that need no `to`, each with whether it has a name and whether it has a default.
_PLAIN_SHAPES = {
    (BUGFIX, False, False),
    ("NewAttr", True, True),
    ("ModifyAttr", True, True),
    *((kind, True, False) for kind in EFFECTS),
}


def stage_checkpoint(
    journal: Journal,
    registry: str,
    op: str,
    parent: int,
    version: int,
    note: str,
    changes: Iterable[Change],
    provenance: Provenance | None = None,
    imported: bool = False,
) -> int:
    """Stage a checkpoint and its changes, and return the checkpoint's number."""
    changes = list(changes)
    if not (provenance or imported) and (
        events := _plain_events(journal, registry, op, parent, version, note, changes)
    ):
        return journal.stage_validated(events)
    checkpoint = journal.stage(
        CheckpointAdded,
        registry=registry,
        provenance=provenance,
        imported=imported,
        op=op,
        version=version,
        parent=parent,
        changes=len(changes),
        note=note,
    )
    for change in changes:
        journal.stage(
            RenameDeclared if change.kind in RENAMES else ChangeDeclared,
            type=change.kind,
            registry=registry,
            provenance=change.provenance or provenance,
            op=op,
            name=change.name,
            default=change.default,
            remark=change.remark,
            **({} if change.to is None else {"to": change.to}),
        )
    return checkpoint.seq


@cache
def _validator() -> Callable[[Any], Any]:
    change = tuple[str, Name | None, InstanceOf[Value] | None, Text, None, None]
    checkpoint = tuple[Name, RegistryName, Name, Seq, Seq, Text, list[change]]
    return TypeAdapter(checkpoint).validator.validate_python


def _plain_events(
    journal: Journal,
    registry: str,
    op: str,
    parent: int,
    version: int,
    note: str,
    changes: list[Change],
) -> list[Fields] | None:
    """The stored fields of a checkpoint without provenance or renames, which most are.

    What the events share is validated once, and no model is built, which halves the cost of a
    write. None leaves anything else to the models, which also word the errors.
    """
    try:
        listed = [(c.kind, c.name, c.default, c.remark, c.provenance, c.to) for c in changes]
        actor, registry, op, parent, version, note, listed = _validator()(
            (journal.actor, registry, op, parent, version, note, listed)
        )
        shared = {
            "seq": 0, "commit": 0, "type": _CHECKPOINT, "v": schema_version(_CHECKPOINT),
            "time": "", "actor": actor, "registry": registry, "op": op,
        }  # fmt: skip
        own = {"version": version, "parent": parent, "changes": len(listed), "note": note}
        events = [shared | own]
        for kind, name, default, remark, _, _ in listed:
            if (kind, name is not None, default is not None) not in _PLAIN_SHAPES:
                return None
            event = shared.copy()
            event["type"], event["v"] = kind, schema_version(kind)
            if name is not None:
                event["name"] = name
            if default is not None:
                event["default"] = stored_form(default)
            if remark:
                event["remark"] = remark
            events.append(event)
    except ValueError:
        return None
    return events
