"""A checkpoint and its changes, as staged events."""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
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
    changes: Sequence[Change],
    provenance: Provenance | None = None,
    imported: bool = False,
) -> int:
    """Stage a checkpoint and its changes, and return the checkpoint's number."""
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
    change = tuple[Name | None, InstanceOf[Value] | None, Text, None, None]
    return TypeAdapter(tuple[Seq, Seq, Text, list[change]]).validator.validate_python


@cache
def _owner_validator() -> Callable[[Any], Any]:
    return TypeAdapter(tuple[Name, RegistryName, Name]).validator.validate_python


@lru_cache(maxsize=20_000, typed=True)
def _shared_fields(actor: str, registry: str, op: str) -> Fields:
    actor, registry, op = _owner_validator()((actor, registry, op))
    envelope = {"seq": 0, "commit": 0, "type": _CHECKPOINT, "v": 1, "time": ""}
    return envelope | {"actor": actor, "registry": registry, "op": op}


def _plain_events(
    journal: Journal,
    registry: str,
    op: str,
    parent: int,
    version: int,
    note: str,
    changes: Sequence[Change],
) -> list[Fields] | None:
    """The stored fields of a checkpoint without provenance or renames, which most are.

    What the events share is validated once, and no model is built, which halves the cost of a
    write. None leaves anything else to the models, which also word the errors.
    """
    try:
        listed = [(c.name, c.default, c.remark, c.provenance, c.to) for c in changes]
        parent, version, note, listed = _validator()((parent, version, note, listed))
        shared = _shared_fields(journal.actor, registry, op)
        head = shared.copy()
        head["v"], head["version"], head["parent"] = schema_version(_CHECKPOINT), version, parent
        head["changes"], head["note"] = len(listed), note
        events = [head]
        for change, (name, default, remark, _, _) in zip(changes, listed, strict=True):
            kind = change.kind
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
    except (TypeError, ValueError):
        return None
    return events
