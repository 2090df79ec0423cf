"""An event in one line, for people."""

from opledger.domain import events, strategies
from opledger.domain.envelope import Event, Record


def summarise(event: Event) -> str:
    """What the event says, without its type, registry, time or actor."""
    match event:
        case events.OperatorRegistered():
            return event.op
        case events.CheckpointAdded():
            return f"{event.op} v{event.version}: {' '.join(event.note.split())}"
        case events.RenameDeclared(type="RenameOp"):
            return f"{event.name} -> {event.to}"
        case events.RenameDeclared():
            return f"{event.op}.{event.name} -> {event.to}"
        case events.ChangeDeclared(name=None):
            return f"{event.op}: {' '.join(event.remark.split())}"
        case events.ChangeDeclared():
            default = "" if event.default is None else f" = {event.default}"
            return f"{event.op}.{event.name}{default}"
        case events.SignatureRecorded():
            return f"{event.signature.op} ({event.signature.dialect})"
        case events.CoverageRecorded():
            return f"{event.name} ({event.coverage.dialect})"
        case events.PassDeclared():
            return event.capability.name
        case strategies.StrategyRecorded():
            return f"{event.name}@{event.revision}: {' '.join(event.note.split())}".rstrip(": ")
        case strategies.StrategyContentStored():
            return f"{event.name[:12]}, {event.size} bytes"
        case events.Retracted():
            return f"event {event.target}: {event.reason}"
    return event.name if isinstance(event, Record) else ""
