"""check and migrate against outcomes.tsv, on renamed copies and without naming the source."""

import csv
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

import pytest

from conformance.paddle import figures
from conformance.paddle.judge import SHARED, judge, needs_corpus, renamed_copies
from opledger import MigrationRefused, check_all, migrate
from tools.envs import PADDLE_RELEASES

pytestmark = needs_corpus


@dataclass(frozen=True)
class Pair:
    model: str
    folder: Path
    target: str
    outcome: str

    def __str__(self):
        return f"{self.model} on {self.target}"


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    with (SHARED / "outcomes.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t"))
    folders = {row["model"]: SHARED / "models" / row["model"] for row in rows}
    copies = renamed_copies(folders.values(), tmp_path_factory.mktemp("corpus"))
    return [
        Pair(row["model"], copies[folders[row["model"]]], row["target"], row["outcome"])
        for row in rows
    ]


@pytest.fixture(scope="module")
def reports(pairs, catalog):
    found = {}
    for target in {pair.target for pair in pairs}:
        batch = [pair for pair in pairs if pair.target == target]
        results = check_all([pair.folder for pair in batch], f"paddle@{target}", ledger=catalog)
        found.update(zip(batch, results, strict=True))
    return found


@pytest.fixture(scope="module")
def migrations(pairs, catalog, tmp_path_factory):
    """By model and release, the judge's word or the refusal.

    A model that is ok comes out unchanged, so outcomes.tsv already has the judge's word on it.
    """
    home = tmp_path_factory.mktemp("migrated")
    outcomes = {(pair.model, pair.target): pair.outcome for pair in pairs}
    folders = {pair.model: pair.folder for pair in pairs}
    for target in PADDLE_RELEASES:
        written = {}
        checked = check_all(folders.values(), f"paddle@{target}", ledger=catalog)
        for (model, folder), report in zip(folders.items(), checked, strict=True):
            if report.verdict == "ok" or report.findings[0].kind == "format":
                continue
            output = home / f"{folder.name}-{target}"
            try:
                migrate(folder, f"paddle@{target}", output, ledger=catalog)
                written[output] = model
            except MigrationRefused as refusal:
                assert not output.exists()
                outcomes[model, target] = f"refused: {refusal.blockers[0]}"
        for output, outcome in judge(target, list(written)).items():
            outcomes[written[output], target] = outcome
    return outcomes


def record_verdicts(label, reports):
    verdicts = Counter(report.verdict for report in reports)
    counts = ", ".join(f"{verdicts[v]:,} `{v}`" for v in ("ok", "fails", "differs", "unknown"))
    figures.CHECK.update((label, verdicts.total(), counts))


def test_no_broken_pair_is_called_ok(reports):
    broken = {pair: report for pair, report in reports.items() if pair.outcome != "same"}
    for old, label in ((False, "broken, on 2.6.2 or later"), (True, "broken, on 1.8.5")):
        record_verdicts(label, (r for p, r in broken.items() if (p.target == "1.8.5") == old))
    assert [str(pair) for pair, report in broken.items() if report.verdict == "ok"] == []


def test_good_pairs_are_called_ok(reports):
    good = {p: r for p, r in reports.items() if p.outcome == "same" and p.target != "1.8.5"}
    others = {pair: report for pair, report in good.items() if report.verdict != "ok"}
    record_verdicts("good, on 2.6.2 or later", good.values())
    print(f"\n{len(good) - len(others)} of {len(good)} good pairs are ok; the others:")
    for pair, report in others.items():
        print(f"  {pair}: {report.verdict}, {report.findings[0]}")
    assert len(others) <= 0.02 * len(good)


def test_no_migration_gives_a_wrong_answer(migrations):
    written = {key: word for key, word in migrations.items() if not word.startswith("refused")}
    print(f"\n{len(written)} results, unchanged or not; {len(migrations) - len(written)} refusals")
    assert {key: word for key, word in written.items() if word != "same"} == {}


def test_broken_pairs_are_repaired(pairs, migrations):
    broken = [pair for pair in pairs if pair.outcome != "same" and pair.target != "1.8.5"]
    left = [pair for pair in broken if migrations[pair.model, pair.target] != "same"]
    refused = sum(migrations[pair.model, pair.target].startswith("refused") for pair in left)
    figures.MIGRATE.write([(len(broken), len(broken) - len(left), refused, len(left) - refused)])
    print(f"\n{len(broken) - len(left)} of {len(broken)} broken pairs are repaired; the others:")
    for pair in left:
        print(f"  {pair}: {migrations[pair.model, pair.target]}")
    assert [str(pair) for pair in left if pair.outcome != "differs"] == []
    assert len(left) <= 0.2 * len(broken)


def test_check_promises_a_fix_exactly_when_migrate_delivers(reports, migrations):
    for pair, report in reports.items():
        promised = all(finding.fix == "lossless" for finding in report.findings if finding.blocks)
        assert promised == (migrations[pair.model, pair.target] == "same"), str(pair)
