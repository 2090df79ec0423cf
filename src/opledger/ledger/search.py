"""Finding text in a state's checkpoints and signatures."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from opledger.domain.errors import InvalidInput
from opledger.domain.events import CheckpointAdded
from opledger.ledger.state import RegistryState, pointers_of, read_checkpoint, read_signature
from opledger.projections.search import candidates
from opledger.projections.tables import HISTORY, SIGNATURE

MAX_QUERY = 1000


@dataclass(frozen=True)
class Match:
    """A checkpoint, which has a `version`, or a signature, which has a `dialect`."""

    op: str
    version: int | None
    dialect: str | None
    text: str
    registry: str = field(default="", compare=False)

    def as_json(self) -> dict[str, Any]:
        return dict(vars(self))


def search(state: RegistryState, query: str, dialect: str | None) -> list[Match]:
    """Find what holds every word of the query, at the start of a word and in any case."""
    if not query.split() or len(query) > MAX_QUERY:
        raise InvalidInput(f"a search needs from 1 to {MAX_QUERY} characters of text")
    words = [_pattern(word) for word in query.casefold().split()]
    matches = []
    for op, version, in_dialect, texts in _documents(state, query, dialect):
        found = [[bool(word.search(text.casefold())) for text in (op, *texts)] for word in words]
        if all(map(any, found)):
            shown = [text for i, text in enumerate(texts, 1) if any(hits[i] for hits in found)]
            fallback = texts[:1] if version else []
            text = "; ".join(shown or fallback)
            matches.append(Match(op, version, in_dialect, text, state.registry))
    return sorted(matches, key=lambda match: (match.version is None, match.op))


def _pattern(word: str) -> re.Pattern[str]:
    boundary = "(?<![a-z0-9])" if word[0].isascii() and word[0].isalnum() else ""
    return re.compile(boundary + re.escape(word))


def _documents(
    state: RegistryState, query: str, only: str | None
) -> Iterator[tuple[str, int | None, str | None, list[str]]]:
    pointers = pointers_of(state)
    journal = pointers.journal
    holders = candidates(journal.store, query, journal.size())
    for step in journal.index.steps(pointers.all(HISTORY).values()):
        events = range(step[0], step[0] + step[2] + 1)
        if not any(seqs.isdisjoint(events) for seqs in holders):
            checkpoint = read_checkpoint(journal, step)
            changes = (
                ": ".join(filter(None, (change.name, change.to, change.remark)))
                for change in checkpoint.changes
            )
            op = journal.event_as(CheckpointAdded, step[0]).op
            yield op, checkpoint.version, None, [checkpoint.note, *changes]
    for dialect in [only] if only else pointers.dialects:
        for op, seq in pointers.all(SIGNATURE + dialect).items():
            if all(seq in seqs for seqs in holders):
                found = read_signature(journal, seq)
                names = [port.name for port in (*found.inputs, *found.outputs)]
                yield op, None, dialect, [*names, *(attr.name for attr in found.attrs)]
