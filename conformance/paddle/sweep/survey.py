"""What really happens to each case on other releases, beside what opledger says and does."""

import shutil
import tempfile
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

import opledger
from opledger import check_all, migrate
from opledger.analysis import Report
from tools.sweep import lab
from tools.sweep.lab import RELEASES, Case

# Every case of a source runs on these; only a case that breaks there runs on the releases between.
ANCHORS = {
    "1.8.5": ("2.6.2", "3.0.0", "3.3.1"),
    "2.6.2": ("1.8.5", "3.0.0", "3.3.1"),
    "3.0.0": ("2.6.2", "3.3.1"),
    "3.0.0-pir": ("3.3.1",),
    "3.3.1-pir": ("3.0.0",),
}
BETWEEN = RELEASES[3:-1]
# Its own release answers with stray memory, so there is nothing to compare with.
UNDEFINED = {Case("2.6.2", "P.take_along_axis(m, along - 2, 0)")}
# Rules about a model's own inputs and outputs, or about a pass that only sees the outermost block.
ONLY_AT_TOP_LEVEL = {
    "feed-dtypes", "fetch-dtypes", "fetch-of-an-input", "batch_norm-after-computed-bias",
}  # fmt: skip


@dataclass
class Pair:
    """One case on one target. Each difference is "" if the results agree."""

    case: Case
    target: str
    broken: str = ""
    broken_by_non_finite: str = ""
    report: Report = field(init=False)
    refused: bool = False
    migrated_wrong: str = ""
    migrated_wrong_by_non_finite: str = ""

    @property
    def rules(self) -> set[str]:
        return {finding.rule for finding in self.report.findings if finding.rule}

    @property
    def needs_dating(self) -> bool:
        """Whether it differs in a way that the signatures do not date."""
        difference = self.broken or self.broken_by_non_finite
        return bool(difference) and "Type of attribute" not in difference

    @property
    def repaired(self) -> bool:
        return self.report.verdict != "ok" and not self.refused and not self.migrated_wrong

    def __str__(self) -> str:
        return f"{self.case} on {self.target}"


def cases_of(source: str, listing: str | None = None) -> list[Case]:
    listing = listing or ("fluid" if source == "1.8.5" else "operators")
    cases = [Case(source, expression) for expression in lab.expressions(listing)]
    return lab.export([case for case in cases if case not in UNDEFINED])


def sweep(source: str, listing: str | None = None) -> list[Pair]:
    cases = cases_of(source, listing)
    pairs = measure(Pair(case, target) for target in ANCHORS[source] for case in cases)
    if source.endswith("-pir") or source == "3.0.0":
        far = ANCHORS[source][-1]
        changed = [pair.case for pair in pairs if pair.target == far and pair.needs_dating]
        pairs += measure(Pair(case, target) for target in BETWEEN for case in changed)
    return pairs


def measure(pairs: Iterable[Pair]) -> list[Pair]:
    pairs = list(pairs)
    found = _differences(pairs, [pair.case.folder for pair in pairs])
    for pair, (finite, non_finite) in zip(pairs, found, strict=True):
        pair.broken, pair.broken_by_non_finite = finite, non_finite
    return pairs


def _differences(pairs: list[Pair], folders: list[Path]) -> list[tuple[str, str]]:
    wanted = [(pair.case.folder, pair.case.release) for pair in pairs]
    tried = [(folder, pair.target) for pair, folder in zip(pairs, folders, strict=True)]
    runs = lab.run(wanted + tried)
    return [
        tuple(lab.difference(runs[got], runs[want], inputs) for inputs in ("finite", "non-finite"))
        for got, want in zip(tried, wanted, strict=True)
    ]


def judge(pairs: list[Pair], ledger: opledger.Ledger) -> list[Pair]:
    """Check every pair, migrate those that are not called ok, and run what was written."""
    for target in {pair.target for pair in pairs}:
        aimed = [pair for pair in pairs if pair.target == target]
        folders = [pair.case.folder for pair in aimed]
        reports = check_all(folders, f"paddle@{target}", ledger=ledger)
        for pair, report in zip(aimed, reports, strict=True):
            pair.report = report
    scratch = Path(tempfile.mkdtemp())
    try:
        flagged = [pair for pair in pairs if pair.report.verdict != "ok"]
        outputs = [_migrate(pair, scratch / str(n), ledger) for n, pair in enumerate(flagged)]
        written = [pair for pair in flagged if not pair.refused]
        found = _differences(written, list(filter(None, outputs)))
    finally:
        shutil.rmtree(scratch)
    for pair, (finite, non_finite) in zip(written, found, strict=True):
        pair.migrated_wrong, pair.migrated_wrong_by_non_finite = finite, non_finite
    return pairs


def _migrate(pair: Pair, output: Path, ledger: opledger.Ledger) -> Path | None:
    # Where the file leaves its release open, a user who is told so names it.
    source = f"paddle@{pair.case.release}" if pair.report.verdict == "unknown" else None
    try:
        target = f"paddle@{pair.target}"
        migrate(pair.case.folder, target, output, source=source, ledger=ledger)
    except opledger.MigrationRefused:
        pair.refused = True
        return None
    return output


def counts(pairs: list[Pair], target: str) -> tuple[int, ...]:
    """On one target: good pairs, those called ok, broken pairs, those repaired, those refused."""
    good = [pair for pair in pairs if pair.target == target and not pair.broken]
    broken = [pair for pair in pairs if pair.target == target and pair.broken]
    return (
        len(good),
        sum(pair.report.verdict == "ok" for pair in good),
        len(broken),
        sum(pair.repaired for pair in broken),
        sum(pair.refused for pair in broken),
    )


def faults(pairs: list[Pair]) -> list[str]:
    """Every broken pair that is called ok, and every migration that gives a wrong answer.

    A difference that only a NaN or an infinity brings out may be a warning instead.
    """
    found = []
    for pair in pairs:
        warned = any(f.rule and not f.blocks for f in pair.report.findings)
        if pair.report.verdict == "ok":
            if "rsqrt-of-smallest" in pair.rules:  # the one warning about a finite number
                continue
            if missed := pair.broken or (not warned and pair.broken_by_non_finite):
                found.append(f"called ok: {pair}: {missed}")
        elif wrong := pair.migrated_wrong or (not warned and pair.migrated_wrong_by_non_finite):
            found.append(f"migrated wrongly: {pair}: {wrong}")
    return found
