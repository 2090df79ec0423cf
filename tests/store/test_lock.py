from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from opledger import StorageError
from opledger.store.lock import WriteLock


def test_only_one_holds_the_lock_until_it_releases_or_closes(tmp_path):
    first, second = (WriteLock(tmp_path / "a?#%.db", "ops.db", timeout=0) for _ in range(2))
    with closing(first), closing(second):
        first.acquire()
        with pytest.raises(StorageError, match="locked by another process"):
            second.acquire()
        first.release()
        second.acquire()
        second.close()
        first.acquire()
    assert [(path.name, path.stat().st_size) for path in tmp_path.iterdir()] == [
        ("a?#%.db-lock", 0)
    ]


def test_a_spoiled_lock_file_is_named_with_the_way_out(tmp_path):
    (tmp_path / "ops.db-lock").write_bytes(b"rubbish" * 100)
    with (
        closing(WriteLock(tmp_path / "ops.db", "ops.db", timeout=0)) as lock,
        pytest.raises(StorageError, match=r"(?s)-lock file is unusable.*delete it"),
    ):
        lock.acquire()


def test_another_thread_is_told_so_and_leaves_the_lock_usable(ledger):
    ledger.register("resize")
    with ThreadPoolExecutor(1) as pool, pytest.raises(StorageError, match="thread that opened it"):
        pool.submit(ledger.replay).result()
    ledger.register("crop")
    assert ledger.verify().size == 2
