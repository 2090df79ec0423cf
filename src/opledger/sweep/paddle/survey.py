"""What really happens to each model on each engine, beside what opledger says and does."""

import tempfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from opledger.analysis.findings import Finding
from opledger.domain.errors import MigrationRefused
from opledger.ledger import Ledger
from opledger.models import check_all, migrate
from opledger.sweep.paddle.comparing import RunDifference
from opledger.sweep.paddle.lab import Engine, Lab
from opledger.sweep.paddle.models import SavedModel

UNREADABLE = RunDifference("fails", "the release reads no PIR")
_TINY_INPUT = "rsqrt-of-smallest"
"""The one rule that only warns of a difference on finite numbers of full precision."""


@dataclass(slots=True)
class Pair:
    """One model on one engine."""

    model: SavedModel
    engine: Engine
    difference: RunDifference | None
    findings: Sequence[Finding] | None = None
    """None until it has been checked."""
    migration: "Pair | None" = None
    """What a migration wrote, on the same engine. Its findings are the migration's warnings."""

    @property
    def is_broken(self) -> bool:
        """On ordinary numbers, and by more than rounding."""
        if self.difference is None or self.difference.needs:
            return False
        return self.difference.outcome == "fails" or not (self.is_ok and _TINY_INPUT in self.rules)

    @property
    def is_ok(self) -> bool:
        """Whether that is the verdict."""
        return not any(finding.blocks for finding in self.findings or ())

    @property
    def is_repaired(self) -> bool:
        return self.migration is not None and not self.migration.is_broken

    @property
    def rules(self) -> set[str]:
        return {finding.rule for finding in self.findings or () if finding.rule}

    @property
    def is_unexplained(self) -> bool:
        """It differs, and has neither a verdict nor, where that is enough, a warning for it."""
        if self.difference is None or not self.is_ok:
            return False
        return self.is_broken or not self.rules

    def __str__(self) -> str:
        migrated = ", migrated" if self.model.original else ""
        return f"{self.model}{migrated}, on {self.engine.ref}: {self.difference or 'the same'}"


def measure(lab: Lab, engine: Engine, models: Sequence[SavedModel]) -> list[Pair]:
    """Run the stable models. One in a format that the release lacks fails without a run."""
    reads_pir = not engine.release.startswith(("1.", "2."))
    readable = [model for model in models if reads_pir or not model.saver.pir]
    plain = lab.run(Engine(engine.release), readable)
    found = dict(zip(readable, plain, strict=True))
    if engine.onednn:
        # What a release cannot load or run at all is not tried again with oneDNN.
        running = [m for m, one in found.items() if not one or one.needs or one.outcome != "fails"]
        found.update(zip(running, lab.run(engine, running), strict=True))
    return [Pair(model, engine, found.get(model, UNREADABLE)) for model in models]


def judge(lab: Lab, pairs: Sequence[Pair], ledger: Ledger) -> None:
    """Check pairs of one engine, migrate those that can be repaired, and run what was written."""
    if not pairs:
        return
    engine, written = pairs[0].engine, {}
    with tempfile.TemporaryDirectory(prefix="opledger-") as scratch:
        folders = [pair.model.write(Path(scratch, str(n))) for n, pair in enumerate(pairs)]
        reports = check_all(folders, engine.ref, ledger=ledger)
        for index, (pair, folder, report) in enumerate(zip(pairs, folders, reports, strict=True)):
            pair.findings = report.findings
            if report.error:  # never `ok`
                pair.findings = [Finding("unknown", "unreadable", str(report.error))]
            if pair.is_ok or any(each.blocks and each.fix != "lossless" for each in pair.findings):
                continue
            output = Path(scratch, f"{index}-migrated")
            try:
                done = migrate(folder, engine.ref, output, ledger=ledger)
            except MigrationRefused:
                continue
            written[index] = pair.model.read_migration(output), done.warnings
    differences = lab.run(engine, [model for model, _ in written.values()])
    for (index, (model, warnings)), difference in zip(written.items(), differences, strict=True):
        pairs[index].migration = Pair(model, engine, difference, warnings)


def with_migrations(pairs: Iterable[Pair]) -> Iterator[Pair]:
    for pair in pairs:
        yield pair
        if pair.migration:
            yield pair.migration


def unexplained(pairs: Iterable[Pair]) -> list[Pair]:
    """The judged pairs, and the results of their migrations, that no rule accounts for."""
    return [pair for pair in with_migrations(pairs) if pair.is_unexplained]
