"""The projections' tables. They hold sequence numbers, not text, so the log is stored once.

Only checksums are ever updated, and each other row carries the event that made it. The state at any
past event is therefore an index look-up, at the same cost as the present one.
"""

VERSION = 3
"""Raise it with any change to these tables or to what goes in them: ledgers then rebuild."""

TABLES = {
    # `time` is the latest time of any commit so far, so it never decreases.
    "commits": "(last INTEGER PRIMARY KEY, time TEXT)",
    "checkpoints": "(seq INTEGER PRIMARY KEY, parent INTEGER, version INTEGER, changes INTEGER)",
    # From event `seq` on, the working state holds event `target` under this name, or nothing.
    "heads": "(registry TEXT, kind TEXT, name TEXT, seq INTEGER, target INTEGER,"
    " PRIMARY KEY (registry, kind, name, seq)) WITHOUT ROWID",
    # `sort_key` is NULL unless the name is a version number.
    "releases": "(seq INTEGER PRIMARY KEY, registry TEXT, name TEXT, evidence TEXT, sort_key TEXT)",
    "records": "(type TEXT, registry TEXT, name TEXT, seq INTEGER,"
    " PRIMARY KEY (type, registry, name, seq)) WITHOUT ROWID",
    "retractions": "(seq INTEGER PRIMARY KEY, target INTEGER UNIQUE)",
    # See checksums.py.
    "checksums": "(family TEXT, a, b, c, total INTEGER,"
    " PRIMARY KEY (family, a, b, c)) WITHOUT ROWID",
}
"""The tables that each commit keeps up to date."""

OTHER_TABLES = {
    # See search.py.
    "search_words": "(block INTEGER, word TEXT, offsets BLOB, PRIMARY KEY (block, word))"
    " WITHOUT ROWID",
    # `altered` is the first event that did not match the Merkle tree during the rebuild, if any.
    "projection": "(version INTEGER, altered INTEGER, indexed INTEGER)",
}

HISTORY = "history"
PASS = "pass"
RENAME = "RenameOp"
"""In `records`: a checkpoint that renames its operator, under the old name."""
SIGNATURE = "signature:"
"""Followed by the dialect."""
