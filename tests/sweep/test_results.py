import pytest

from opledger.sweep.results import Results


def test_an_interrupted_sweep_finds_only_what_is_missing(tmp_path):
    def interrupted(keys):
        yield keys[0], {"value": 1}
        raise KeyboardInterrupt

    path = tmp_path / "new" / "results.jsonl"
    with pytest.raises(KeyboardInterrupt):
        Results(path).complete("abc", interrupted, "Running")
    with open(path, "a") as file:
        file.write('\n["b", {"val')

    found = Results(path).complete("abc", lambda keys: ((key, len(keys)) for key in keys), "")
    assert found == {"a": {"value": 1}, "b": 2, "c": 2}
    assert Results(path).complete("abc", pytest.fail, "") == found
