"""Releases of paddle-onednn without the catalogue's coverage, so that its rules alone decide."""

from opledger import Snapshot
from opledger.domain.targets import Reader, TargetProfile


def add_release(ledger, ref, **contents):
    reader = Reader(dialects=["program", "pir"], follows=ref.partition("@")[2])
    facts = TargetProfile(measured_on="a rig", reads={"paddle": reader}).as_facts()
    ledger.import_release(ref, Snapshot(facts=facts, **contents))
