import json

import jsonschema

from opledger.ledger.catalog import EVENTS
from tools import schemas


def test_schemas_are_fresh():
    stale = [
        name
        for name, text in schemas.generate().items()
        if not (schemas.FOLDER / name).exists()
        or (schemas.FOLDER / name).read_text("utf-8") != text
    ]
    assert not stale, "run `make generated`"


def test_stored_events_meet_their_published_schema():
    samples = {event["type"]: event for event in map(json.loads, EVENTS.read_bytes().splitlines())}
    assert len(samples) > 10
    for type, event in samples.items():
        path = schemas.FOLDER / "events" / f"{type}.v{event['v']}.json"
        validator = jsonschema.Draft202012Validator(json.loads(path.read_bytes()))
        validator.validate(event)
        assert not validator.is_valid({**event, "seq": 0})
