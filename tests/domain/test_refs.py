import pytest

from opledger import InvalidInput
from opledger.domain.refs import Ref, parse_ref, parse_release


@pytest.mark.parametrize(
    ("text", "ref"),
    [
        ("paddle", Ref("paddle")),
        ("paddle-lite@2.10", Ref("paddle-lite", release="2.10")),
        ("paddle@#120", Ref("paddle", seq=120)),
        ("paddle@2026-03-01", Ref("paddle", time="2026-03-01T23:59:59.999999Z")),
        ("paddle@2026-03-01T10:00+02:00", Ref("paddle", time="2026-03-01T08:00:00.000000Z")),
    ],
)
def test_each_form_of_ref(text, ref):
    assert parse_ref(text) == ref


@pytest.mark.parametrize("text", ["", "@1", "a@", "a@#x", "a@#-1", "a b", "a@2026-13-01", "a@b@c"])
def test_malformed_refs_are_refused(text):
    with pytest.raises(InvalidInput):
        parse_ref(text)


@pytest.mark.parametrize("text", ["a@2026-03-01", "a@2026-3-1", "a@#1", "a"])
def test_a_release_cannot_be_named_like_another_form(text):
    with pytest.raises(InvalidInput):
        parse_release(text)
