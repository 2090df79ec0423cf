"""The whole sweep: from installed releases and rules to coverage, and what the rules miss."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property

from packaging.version import Version

from opledger.domain.base import Provenance
from opledger.domain.rules import Rule
from opledger.domain.snapshots import Snapshot
from opledger.domain.targets import Reader, TargetProfile
from opledger.ledger import Ledger
from opledger.ledger.journal import Journal
from opledger.ledger.resolver import Resolver
from opledger.store.sqlite import SqliteStore
from opledger.sweep.paddle import survey
from opledger.sweep.paddle.coverage import coverage_of
from opledger.sweep.paddle.lab import Engine, Lab
from opledger.sweep.paddle.models import SavedModel, Saver
from opledger.sweep.paddle.nodes import NodeReader
from opledger.sweep.paddle.selection import Depth, Selection

OLDEST_TARGET = Version("2.6.2")
SAVERS: Mapping[str, Depth] = {
    "2.6.2": "every variation",
    "3.0.0-pir": "every variation",
    "3.3.1-pir": "types and empty tensors",
    "3.0.0": "no variation",
    "1.8.5": "no variation",
}
"""In order. A release that is newer than all of these also saves, in both formats."""
ONEDNN = "the CPU Predictor as it comes on x86, with oneDNN on"


class PaddleSweep:
    def __init__(
        self, lab: Lab, releases: Mapping[str, Snapshot], rules: Iterable[tuple[str, Rule]]
    ) -> None:
        """`releases` are those that `lab` can start, by name. `rules` come with their registry."""
        self.lab = lab
        self.releases = dict(sorted(releases.items(), key=lambda item: Version(item[0])))
        self.rules = list(rules)
        self.signatures = {name: snapshot.signatures for name, snapshot in releases.items()}
        self.reader = NodeReader(self.signatures)

    @property
    def engines(self) -> list[Engine]:
        names = [name for name in self.releases if Version(name) >= OLDEST_TARGET]
        return [Engine(name, onednn) for onednn in (False, True) for name in names]

    @cached_property
    def models(self) -> Sequence[SavedModel]:
        savers = {Saver.named(name): depth for name, depth in SAVERS.items()}
        newest = max(Version(saver.release) for saver in savers)
        for name in self.releases:
            if Version(name) > newest:
                savers[Saver(name, pir=True)] = "types and empty tensors"
                savers[Saver(name)] = "no variation"
        selection = Selection(self.lab, self.signatures, self.reader)
        for saver, depth in savers.items():
            if saver.release in self.releases:
                selection.add(saver, depth)
        return selection.models

    def judged(self, engine: Engine) -> list[survey.Pair]:
        """Every pair. Those that differ are judged by rules and signatures alone."""
        pairs = survey.measure(self.lab, engine, self.models)
        with self.ledger_without_coverage() as ledger:
            survey.judge(self.lab, [pair for pair in pairs if pair.difference], ledger)
        return pairs

    def snapshots(self, on_unexplained: Callable[[survey.Pair], None]) -> dict[str, Snapshot]:
        """Every engine's release with its coverage, by ref."""
        found = {}
        for engine in self.engines:
            pairs = self.judged(engine)
            for pair in survey.unexplained(pairs):
                on_unexplained(pair)
            found[engine.ref] = replace(self.bare(engine), coverage=coverage_of(pairs, self.reader))
        return found

    def bare(self, engine: Engine) -> Snapshot:
        """The engine's release, without coverage."""
        release = self.releases[engine.release]
        if not engine.onednn:
            return replace(release, coverage={})
        reader = Reader(dialects=tuple(release.signatures), follows=engine.release)
        return Snapshot(
            evidence="runtime",
            facts=TargetProfile(measured_on=ONEDNN, reads={"paddle": reader}).as_facts(),
            provenance=Provenance(source=f"paddlepaddle {engine.release}"),
        )

    @contextmanager
    def ledger_without_coverage(self) -> Iterator[Ledger]:
        """Coverage would explain its own failures, and refuse the migrations that are to be run."""
        journal = Journal(SqliteStore.scratch("the sweep's ledger"), "opledger")
        with Ledger(Resolver(journal, with_catalog=False)) as ledger:
            with ledger.batch():
                plain = [Engine(name) for name in self.releases]
                for engine in dict.fromkeys([*plain, *self.engines]):
                    ledger.import_release(engine.ref, self.bare(engine))
                for registry, rule in self.rules:
                    if registry in ("paddle", "paddle-onednn"):
                        ledger.add_rule(rule, registry=registry)
            yield ledger
