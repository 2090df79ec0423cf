"""A class's name is enough to find it."""

import ast
from collections import defaultdict
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src" / "opledger"


def test_no_two_classes_share_a_name():
    places = defaultdict(list)
    for file in SOURCE.rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_bytes())):
            if isinstance(node, ast.ClassDef):
                places[node.name].append(f"{file.relative_to(SOURCE)}:{node.lineno}")
    assert "Ledger" in places
    clashes = {name: found for name, found in places.items() if len(found) > 1}
    assert clashes == {}
