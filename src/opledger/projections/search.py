"""The text index. It only narrows a search down; the caller matches the text itself.

Only runs of ASCII letters and digits are indexed, since no tokenizer of SQLite's splits Chinese
into words. A query without any is answered by reading every candidate.
"""

import re
from collections.abc import Iterable

from opledger.store.connection import Connection

_TOKEN = re.compile(r"[A-Za-z0-9]+")


def indexable(texts: Iterable[str]) -> str:
    text = " ".join(texts)
    return text if text.isascii() else " ".join(_TOKEN.findall(text.casefold()))


def candidates(connection: Connection, query: str) -> set[int] | None:
    """The checkpoints and signatures that may match, or None if any might."""
    tokens = _TOKEN.findall(query.casefold())
    if not tokens:
        return None
    expression = " ".join(f'"{token}"*' for token in tokens)
    rows = connection.rows("SELECT rowid FROM search WHERE search MATCH ?", (expression,))
    return {seq for (seq,) in rows}
