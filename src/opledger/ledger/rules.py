"""A registry's rules by operator. A model uses few operators, so only their rules are decoded."""

import re
from collections.abc import Sequence
from itertools import groupby

from opledger.domain.events import RuleAdded
from opledger.domain.rules import Rule
from opledger.ledger.journal import Journal

_ESCAPED = re.compile(r'["\\/]')
"""What JSON may spell with a short escape."""


class RuleIndex:
    """As of its making. A later rule replaces one of its name, and the last journal is latest."""

    def __init__(self, journals: Sequence[Journal], registry: str) -> None:
        self._stored: dict[str, tuple[Journal, int, bytes]] = {}
        self._decoded: dict[str, Rule] = {}
        for journal in journals:
            rows = journal.index.named_records(RuleAdded.__name__, registry, journal.size())
            # Rules are mostly added together, and a run of events is one query.
            for _, run in groupby(enumerate(rows), key=lambda row: row[1][0] - row[0]):
                named = [row for _, row in run]
                bodies = journal.store.bodies(named[0][0], named[-1][0])
                for (seq, name), body in zip(named, bodies, strict=True):
                    self._stored[name] = journal, seq, body

    def rules(self, op: str, dialect: str) -> list[Rule]:
        quoted = f'"{op}"'.encode(errors="replace")
        # A name may be spelled with escapes, and then only decoding tells.
        names = (n for n, (*_, body) in self._stored.items() if quoted in body or b"\\u" in body)
        found = map(self._rule, self._stored if _ESCAPED.search(op) else names)
        return [rule for rule in found if (dialect, op) in rule.operators()]

    def _rule(self, name: str) -> Rule:
        if name not in self._decoded:
            journal, seq, body = self._stored[name]
            event = journal.decode(seq, body)
            if not isinstance(event, RuleAdded):
                raise journal.store.connection.damaged(f"event {seq} should be a RuleAdded")
            self._decoded[name] = event.rule
        return self._decoded[name]
