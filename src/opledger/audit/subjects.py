"""What a decoded event is about."""

from opledger.domain.envelope import Event
from opledger.domain.events import RuleAdded, SignatureRecorded


def operators_of(event: Event) -> list[str]:
    if isinstance(event, RuleAdded):
        return list(dict.fromkeys(op for _, op in event.rule.operators()))
    op = event.signature.op if isinstance(event, SignatureRecorded) else getattr(event, "op", None)
    return [op] if op else []
