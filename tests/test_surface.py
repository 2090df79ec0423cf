from tools import surface


def test_nothing_public_has_disappeared():
    assert sorted(surface.promised() - surface.current()) == []


def test_everything_public_is_promised():
    new = sorted(surface.current() - surface.promised())
    assert new == [], "make it private, or promise it for good with `make generated`"
