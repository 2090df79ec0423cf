import base64
import json
import tracemalloc
import zlib

import pytest

from opledger.domain.codec import decode
from opledger.domain.errors import InvalidInput
from opledger.domain.strategies import MAX_CONTENT_BYTES, StrategyContentStored

ENVELOPE = {
    "seq": 1,
    "commit": 2,
    "v": 1,
    "time": "2026-03-01T00:00:00.000000Z",
    "actor": "tester",
    "registry": "mindspore",
}


def stored(**changes):
    fields = {"type": "StrategyContentStored", **StrategyContentStored.fields_for(b"abc")}
    return json.dumps({**ENVELOPE, **fields, **changes}).encode()


def packed(data):
    return base64.b64encode(data).decode()


def test_content_comes_back():
    assert decode(stored()).data() == b"abc"


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"size": 2}, "not the stated 2 bytes"),
        ({"size": 4}, "not the stated 4 bytes"),
        ({"size": MAX_CONTENT_BYTES + 1}, "size"),
        ({"name": "0" * 64}, "SHA-256"),
        ({"zlib_base64": "é"}, "not zlib data"),
        ({"zlib_base64": packed(b"abc")}, "not zlib data"),
        ({"zlib_base64": packed(zlib.compress(b"abc")[:-2])}, "not the stated"),
        ({"zlib_base64": packed(zlib.compress(b"abc") + b"x")}, "not the stated"),
    ],
)
def test_content_that_is_not_what_it_claims_is_refused(changes, cause):
    with pytest.raises(InvalidInput, match=cause):
        decode(stored(**changes))


def test_content_is_never_inflated_past_its_stated_size():
    decode(stored())  # builds the validator
    body = stored(zlib_base64=packed(zlib.compress(bytes(20_000_000))))
    tracemalloc.start()
    try:
        with pytest.raises(InvalidInput, match="not the stated 3 bytes"):
            decode(body)
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


def test_a_revision_cannot_point_forward():
    fields = {"name": "gpt", "revision": 1, "content": 1, "sha256": "0" * 64, "format": "json"}
    with pytest.raises(InvalidInput, match="an earlier event"):
        decode(json.dumps({**ENVELOPE, "type": "StrategyRecorded", **fields}).encode())
