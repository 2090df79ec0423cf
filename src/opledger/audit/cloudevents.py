"""Events in the JSON format of CloudEvents 1.0, one a line."""

import json
from collections.abc import Iterable, Iterator

from opledger.domain.codec import read_fields
from opledger.domain.envelope import Record
from opledger.ledger.events import operators_of
from opledger.ledger.journal import Journal
from opledger.store.merkle import leaf_hash


def cloudevent_lines(journal: Journal, rows: Iterable[tuple[int, bytes]]) -> Iterator[bytes]:
    source = ""
    for seq, body in rows:
        # A log is known by its first event, so its copies agree and no path or URL gets out.
        source = source or f"/opledger/{leaf_hash(journal.store.bodies(1, 1)[0]).hex()[:32]}"
        event = journal.decode(seq, body)
        subjects = [event.name] if isinstance(event, Record) else operators_of(read_fields(body))
        envelope = {
            "specversion": "1.0",
            "id": leaf_hash(body).hex(),
            "source": source,
            "type": f"opledger.{event.type}",
            **({"subject": subjects[0]} if subjects else {}),
            "time": event.time,
            "sequence": f"{seq:019}",  # this extension is compared as text
            "registry": event.registry,
            "actor": event.actor,
            "datacontenttype": "application/json",
        }
        opening = json.dumps(envelope, ensure_ascii=False, separators=(",", ":"))[:-1]
        yield b'%s,"data":%s}\n' % (opening.encode(), body)
