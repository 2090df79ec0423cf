"""A small log that holds every way in which one event points at another."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from opledger import OpVersionDesc, PassCapability, Rule
from opledger.domain.strategies import StrategyContentStored, StrategyRecorded
from opledger.ledger import journal_of
from opledger.store.format import GUARDS
from tests.ledger.samples import attr, load, signature


def fill(ledger):
    resize = ledger.register("resize")
    resize.add_checkpoint(
        "Choose the alignment. 对齐\u2028角点",
        OpVersionDesc().new_attr("align", "Corners line up.", True).new_input("Size"),
    )
    ledger.record_signature(signature("resize", attr("align", "bool", True)))
    ledger.declare_pass(PassCapability(name="fuse"))
    ledger.release("local@1.0")
    resize.add_checkpoint("A mistake.", OpVersionDesc().modify_attr("align", "", False))
    ledger.retract(ledger.last_checkpoint("resize").seq, "Wrong operator.")
    ledger.record_signature(signature("resize", attr("align", "bool", False)))
    ledger.retract(ledger.head().size, "Not measured.")
    resize.add_checkpoint(
        "Extremes.",
        OpVersionDesc().new_attr("low", "", -(2**63)).new_attr("eps", "", float("nan")),
    )
    load(ledger)
    rule = Rule(name="wide", ops={"program": "pool"}, effect="fails", summary="Wider.", since="2.0")
    ledger.add_rule(rule, registry="acme")
    journal = journal_of(ledger)
    with ledger.batch():
        fields = StrategyContentStored.fields_for(b"{}")
        content = journal.stage(StrategyContentStored, registry="local", **fields)
        journal.stage(
            StrategyRecorded, registry="local", name="net", revision=1, format="json",
            content=content.seq, sha256=content.name,
        )  # fmt: skip
    return ledger


def bodies_of(ledger):
    ledger.head()
    return [body for _, body in journal_of(ledger).store.read()]


def write(lines, path="log.jsonl"):
    Path(path).write_bytes(b"".join(line + b"\n" for line in lines))
    return path


def spell(fields):
    return json.dumps(fields, ensure_ascii=False, separators=(",", ":")).encode()


def tamper(path, script):
    """As the file's owner can: with the triggers out of the way."""
    with closing(sqlite3.connect(path)) as db:
        db.executescript("".join(f"DROP TRIGGER IF EXISTS {name};" for name in GUARDS) + script)


def files_here():
    return sorted(path.name for path in Path().iterdir())
