"""Recording figures for docs/results.md."""

import pytest

from tools import results

TABLE = results.Table(
    name="sample",
    title="A sample",
    command="make it",
    inputs="unseen",
    columns=("target", "models"),
    method="""
    Each is run.
    """,
)


@pytest.fixture(autouse=True)
def _own_folder(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "FOLDER", tmp_path)


def test_an_update_replaces_its_own_row_in_place_and_keeps_the_others():
    TABLE.write([("a", 1), ("b", 2)])
    TABLE.update(("a", 1000))
    TABLE.update(("c|d", 3))
    page = results.generate()
    assert "| a | 1,000 |\n| b | 2 |\n| c&#124;d | 3 |\n\n**Unseen:**" in page
    assert page.endswith("\n\nEach is run.\n\n```sh\nmake it\n```\n")


def test_a_row_of_the_wrong_length_is_refused():
    with pytest.raises(ValueError, match="has 2 columns"):
        TABLE.write([("a",)])
