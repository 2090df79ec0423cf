import os
import tempfile

import pytest

from opledger import Ledger
from opledger.ledger import catalog as module


@pytest.fixture(autouse=True)
def small_catalogue(ledger, tmp_path, monkeypatch):
    ledger.register("op", registry="paddle2").add_checkpoint("x")
    events = tmp_path / "events.jsonl"
    events.write_bytes(b"\n".join(body for _, body in ledger._journal.store.read()))
    monkeypatch.setattr(module, "EVENTS", events)
    monkeypatch.setenv("OPLEDGER_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))


def ask():
    with Ledger.catalog() as catalog:
        assert catalog.version_map("paddle2") == {"op": 1}


def test_the_index_is_built_once_and_again_if_damaged(tmp_path):
    ask()
    (cached,) = (tmp_path / "cache").iterdir()
    built = cached.stat().st_mtime_ns
    ask()
    assert cached.stat().st_mtime_ns == built
    cached.write_bytes(cached.read_bytes()[:5000])
    ask()


def test_without_a_cache_folder_the_temporary_one_serves(tmp_path):
    (tmp_path / "cache").write_text("in the way")
    ask()
    assert len(list(tmp_path.glob("opledger-*/catalog-*.db"))) == 1


def test_with_nowhere_to_write_it_still_answers(tmp_path, monkeypatch):
    (tmp_path / "cache").write_text("in the way")
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "cache"))
    ask()


def test_damage_to_any_page_is_mended_before_it_is_read(tmp_path):
    ask()
    (cached,) = (tmp_path / "cache").iterdir()
    whole = cached.read_bytes()
    for place in range(4095, len(whole), 4096):
        cached.write_bytes(whole[:place] + bytes([whole[place] ^ 1]) + whole[place + 1 :])
        ask()
        assert [file.read_bytes() for file in (tmp_path / "cache").iterdir()] == [whole]


def test_a_changed_catalogue_of_the_same_size_is_indexed_anew(monkeypatch):
    monkeypatch.setattr(module, "_TAIL_BYTES", 1)
    ask()
    module.EVENTS.write_bytes(module.EVENTS.read_bytes().replace(b'"op":"op"', b'"op":"ox"'))
    os.utime(module.EVENTS, (1, 1))
    with Ledger.catalog() as catalog:
        assert catalog.version_map("paddle2") == {"ox": 1}
