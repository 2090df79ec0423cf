"""Events to bytes and back. An event is serialised once; old versions are upcast on reading."""

import json
from collections.abc import Callable
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json, to_json

from opledger.domain import events
from opledger.domain.base import abridged, explain
from opledger.domain.changes import CHANGE_KINDS, RENAMES
from opledger.domain.envelope import Event
from opledger.domain.errors import InvalidInput
from opledger.domain.receipts import MigrationRecorded
from opledger.domain.strategies import StrategyContentStored, StrategyRecorded

Fields = dict[str, Any]

MAX_EVENT_BYTES = 64 * 2**20

EVENT_MODELS: dict[str, type[Event]] = {
    **{
        model.__name__: model
        for model in (
            events.OperatorRegistered,
            events.CheckpointAdded,
            events.SignatureRecorded,
            events.PassDeclared,
            events.ReleaseRecorded,
            events.CoverageRecorded,
            events.TargetRecorded,
            events.RuleAdded,
            events.Retracted,
            MigrationRecorded,
            StrategyContentStored,
            StrategyRecorded,
        )
    },
    **dict.fromkeys(CHANGE_KINDS, events.ChangeDeclared),
    **dict.fromkeys(RENAMES, events.RenameDeclared),
}

UPCASTERS: dict[str, list[Callable[[Fields], Fields]]] = {name: [] for name in EVENT_MODELS}
"""By event type: item N turns the fields of schema version N + 1 into those of the next."""


def schema_version(type: str) -> int:
    return len(UPCASTERS[type]) + 1


def encode(event: Event) -> bytes:
    # Fields at their default are left out, so a model's defaults are part of the stored format.
    return _within_limit(event.model_dump_json(exclude_defaults=True).encode(), event.type)


def stored_fields(event: Event) -> Fields:
    """What `read_fields` will find in the event's bytes."""
    return event.model_dump(mode="json", exclude_defaults=True)


def encode_fields(events: list[Fields]) -> list[bytes]:
    """The same bytes as `encode` gives, from events' stored fields."""
    bodies = list(map(to_json, events))
    longest = max(bodies, key=len)
    _within_limit(longest, events[bodies.index(longest)]["type"])
    return bodies


def _within_limit(body: bytes, type: str) -> bytes:
    if len(body) > MAX_EVENT_BYTES:
        raise InvalidInput(f"a {type} event of {len(body)} bytes is over the 64 MiB limit")
    return body


def read_fields(body: bytes) -> Fields:
    """An event's fields at the current schema version, not validated."""
    try:
        fields: Fields = from_json(body, allow_inf_nan=False, cache_strings="keys")
        version, steps = fields["v"], UPCASTERS.get(fields["type"])
    except ValueError as error:
        raise InvalidInput(f"not JSON: {error}") from None
    except (KeyError, TypeError):
        raise InvalidInput("not an event: it needs a type and a schema version") from None
    if version == 1 and steps == []:
        return fields
    if steps is None or type(version) is not int or not 1 <= version <= len(steps) + 1:
        raise InvalidInput(
            f"unknown event type {abridged(fields['type'])}, version {abridged(version)}",
            "If a newer opledger wrote it, upgrade.",
        )
    for upcast in steps[version - 1 :]:
        fields = {**upcast(fields), "v": fields["v"] + 1}
    return fields


def decode(body: bytes) -> Event:
    """The validated event. Raises InvalidInput."""
    fields = read_fields(body)
    try:
        return EVENT_MODELS[fields["type"]].model_validate(fields)
    except ValidationError as error:
        raise InvalidInput(f"not a valid {fields['type']} event: {explain(error)}") from None


def parse_object(line: bytes) -> dict[str, Any]:
    """Parse a JSON object. A repeated key is refused, since parsers disagree on its value."""
    try:
        found = json.loads(line.decode(), object_pairs_hook=_without_repeats)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"not JSON: {error.msg}, column {error.colno}") from None
    except (ValueError, RecursionError):
        raise InvalidInput("a number is too long, or the nesting too deep") from None
    if not isinstance(found, dict):
        raise InvalidInput("not a JSON object")
    return found


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found = {}
    for key, value in pairs:
        if key in found:
            raise InvalidInput(f"the key {abridged(key)} appears twice")
        found[key] = value
    return found
