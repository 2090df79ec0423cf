"""Writes releases and rules as one log. The same facts always give the same bytes."""

import json
from collections.abc import Collection, Iterator, Mapping
from datetime import datetime, timezone
from importlib import import_module
from itertools import takewhile
from pathlib import Path

from filelock import FileLock
from ruamel.yaml import YAML

from opledger import Ledger, Rule, Snapshot
from opledger.domain.base import build
from opledger.ledger import journal_of
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import Resolver
from opledger.store.files import atomic_write
from opledger.store.sqlite import SqliteStore

PARTS = (
    "paddle", "paddle_source", "pir_mappings", "paddle_sweep", "onnx", "onnx_runtimes", "consumers",
)  # fmt: skip
RULES = Path(__file__).with_name("rules")
ACTOR = "opledger"
TIME = datetime(2026, 12, 25, tzinfo=timezone.utc)
"""The time of every event. Move it on when a release is added."""

_LOCK = Path(__file__).parents[2] / "build" / "catalog.lock"


def rebuild(path: Path, parts: Collection[str]) -> int:
    """Replace the releases of these parts in the catalogue at `path`. Returns its new size."""
    _LOCK.parent.mkdir(exist_ok=True)
    with FileLock(_LOCK):
        rules = list(read_rules())  # first, since a mistake in them is the likeliest
        bodies = _before_rules(path.read_bytes().splitlines() if path.exists() else [])
        first = next((n for n, part in enumerate(PARTS) if part in parts), len(PARTS))
        if {"paddle_source", "pir_mappings", "paddle_sweep"}.intersection(parts):
            first = 0  # these add to the releases of the paddle part
        if "consumers" in parts:
            first = min(first, PARTS.index("onnx_runtimes"))  # it adds to OpenVINO's releases
        untouched, held = _split(bodies, PARTS[:first]) if first < len(PARTS) else (bodies, {})
        releases: dict[str, Snapshot] = {}
        for part in PARTS[first:]:
            if part in parts:
                releases |= import_module(f"tools.catalog.{part}").snapshots(held | releases)
            else:
                releases |= {ref: held[ref] for ref in held if _part_of(ref, held[ref]) == part}
        text = _serialise(untouched, releases, rules)
        with atomic_write(path) as file:
            file.write(text)
    return text.count(b"\n")


def read_rules() -> Iterator[tuple[str, Rule]]:
    """Every rule with its registry, in the order of the files' names."""
    seen = set()
    for path in sorted(RULES.glob("*.yaml")):
        document = YAML(typ="safe", pure=True).load(path)
        for fields in document["rules"]:
            rule = build(Rule, f"{path.name}: rule {fields.get('name')}", **fields)
            if (document["registry"], rule.name) in seen:
                raise SystemExit(f"{path.name}: there are two rules named {rule.name}")
            seen.add((document["registry"], rule.name))
            yield document["registry"], rule


def _before_rules(bodies: list[bytes]) -> list[bytes]:
    """The old rules are never decoded, since they may no longer be valid."""
    return list(takewhile(lambda body: json.loads(body)["type"] != "RuleAdded", bodies))


def _split(
    bodies: list[bytes], leading: Collection[str]
) -> tuple[list[bytes], dict[str, Snapshot]]:
    """The events of the leading parts, and every release in the order in which it was recorded."""
    with _ledger_of(bodies) as ledger:
        found = [release for name in ledger.registries() for release in ledger.releases(name)]
        found.sort(key=lambda release: release.seq)
        held = {release.ref: ledger.at(release.ref).snapshot() for release in found}
    ends = [release.seq for release in found if _part_of(release.ref, held[release.ref]) in leading]
    # A release's commit goes on after its own event, with its coverage.
    return bodies[: json.loads(bodies[max(ends) - 1])["commit"] if ends else 0], held


def _serialise(
    bodies: list[bytes], releases: Mapping[str, Snapshot], rules: list[tuple[str, Rule]]
) -> bytes:
    """After `bodies`, one commit for each release, then one for the rules."""
    with _ledger_of(bodies) as ledger:
        for ref, snapshot in releases.items():
            ledger.import_release(ref, snapshot)
        with ledger.batch():
            for registry, rule in rules:
                ledger.add_rule(rule, registry=registry)
        return b"".join(body + b"\n" for _, body in journal_of(ledger).store.read())


def _ledger_of(bodies: list[bytes]) -> Ledger:
    journal = Journal(SqliteStore.scratch("the new catalogue"), ACTOR)
    journal.clock = lambda: TIME
    with journal.transaction():
        journal.append_bodies(bodies)
    return Ledger(Resolver(journal, with_catalog=False))


def _part_of(ref: str, snapshot: Snapshot) -> str:
    if "onnx" in snapshot.facts.get("reads", ()):
        return "onnx_runtimes"
    registry = ref.partition("@")[0]
    if registry in ("paddle-lite", "paddle2onnx"):
        return "consumers"
    if registry == "paddle-onednn":
        return "paddle_sweep"
    return f"{registry}_source" if snapshot.evidence == "source" else registry
