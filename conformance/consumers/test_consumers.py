"""What opledger says of OpenVINO, Paddle-Lite and paddle2onnx is what the real tools do."""

from collections import Counter

import pytest

from conformance.consumers import figures
from conformance.consumers.judging import by_every_output, by_the_corpus_judge
from conformance.paddle.judge import SHARED, needs_corpus
from conformance.paddle.test_ocr import rapidocr  # noqa: F401
from opledger import check, migrate
from opledger.sweep.paddle.lab import Engine
from tools import envs
from tools.catalog import consumers
from tools.consumers import cases
from tools.consumers.coverage import Observation
from tools.consumers.lab import CONSUMERS, ConsumerLab, reads_pir
from tools.consumers.sweep import open_sweep, reader_of

each_consumer = pytest.mark.parametrize("consumer", CONSUMERS)
FRESH_SEED, FRESH_STEP = 102, 4


@pytest.fixture(scope="module")
def releases(catalog):
    found = (*catalog.releases("paddle"), *catalog.releases("openvino"))
    return {each.ref: catalog.at(each.ref).snapshot() for each in found}


@pytest.fixture(scope="module")
def sweep(releases):
    with open_sweep(releases) as opened:
        yield opened


@each_consumer
def test_the_catalogue_holds_what_is_measured(consumer, catalog, sweep, releases):
    measured = sweep.measure(consumer)
    held = catalog.at(consumer).snapshot()
    assert held == consumers.snapshot(consumer, measured, releases)
    runs = [each for each in measured.last.values() if isinstance(each, Observation)]
    assert [str(each.model) for each in runs if each.difference] == []
    # A work-around that only the consumer's faults make right would be no rewrite.
    engine = Engine(reader_of(consumer).compared_with)
    models = [each.model for each in runs if not reads_pir(consumer)]
    on_paddle = zip(models, sweep.lab.run_alone(engine, models), strict=True)
    assert [str(model) for model, got in on_paddle if sweep.difference(model, got)] == []
    figures.PROFILES.update(profile_row(consumer, measured))


def profile_row(consumer, measured):
    ops = {
        op for each in measured.coverage.values() for op, c in each.items() if c.trials[0].worked
    }
    working = sum(not each.difference for each in measured.first)
    repaired = sum(isinstance(each, Observation) for each in measured.last.values())
    count = working + len(measured.last)
    return consumer, len(ops), count, working, repaired, len(measured.last) - repaired


def tally(title, consumer, verdicts, problems, migrated):
    """Record a row. `problems` and `migrated` say how each model and its migration failed."""
    counts = Counter((verdicts[model], not problems[model]) for model in verdicts)

    def cell(works, *names):
        total = sum(count for (verdict, _), count in counts.items() if verdict in names)
        return f"{total}, {sum(counts[name, works] for name in names)}"

    wrong = {str(model): why for model, why in migrated.items() if why}
    cells = cell(False, "ok"), cell(True, "unknown"), cell(True, "fails", "differs")
    row = consumer, title, len(verdicts), *cells, f"{len(migrated)}, {len(wrong)}"
    figures.VERDICTS.update(row, key=2)
    return wrong | {str(m): why for m, why in problems.items() if why and verdicts[m] == "ok"}


def migrations(folders, consumer, catalog, parent):
    """By folder, the migrated copy. `check` must have promised as much."""
    verdicts, written = {}, {}
    for index, folder in enumerate(folders):
        report = check(folder, consumer, ledger=catalog)
        verdicts[folder] = report.verdict
        if all(each.fix == "lossless" for each in report.findings if each.blocks):
            written[folder] = migrate(folder, consumer, parent / str(index), ledger=catalog).output
    return verdicts, written


@needs_corpus
@each_consumer
def test_verdicts_hold_on_the_corpus(consumer, catalog, rapidocr, tmp_path):  # noqa: F811
    folders = [*sorted(SHARED.glob("models/*/*")), *rapidocr]
    folders = [f for f in folders if reads_pir(consumer) or (f / "model.pdmodel").exists()]
    verdicts, written = migrations(folders, consumer, catalog, tmp_path)
    after = by_every_output(consumer, written.values())
    migrated = {folder: after[output] for folder, output in written.items()}
    problems = by_every_output(consumer, folders)
    assert tally("the corpus", consumer, verdicts, problems, migrated) == {}
    assert len(written) > 10


@each_consumer
def test_verdicts_hold_on_fresh_cases(consumer, catalog, sweep, tmp_path):
    saver = cases.NEW if reads_pir(consumer) else cases.OLD
    fresh = cases.held_out(sweep.lab, saver, FRESH_SEED, FRESH_STEP)
    models = [cases.with_a_weight(model) for model in fresh if sweep.expected(model)]
    folders = {model.write(tmp_path / f"saved-{n}"): model for n, model in enumerate(models)}
    verdicts, written = migrations(folders, consumer, catalog, tmp_path)
    results = [folders[folder].read_migration(output) for folder, output in written.items()]
    with ConsumerLab(consumer, envs.sweep_home()) as tool:
        before, after = (sweep.observe(tool, each) for each in (models, results))
    wrong = tally(
        "fresh cases",
        consumer,
        {folders[folder]: verdict for folder, verdict in verdicts.items()},
        {each.model: each.difference for each in before},
        {each.model: each.difference for each in after},
    )
    print(*(f"{model}: {why}" for model, why in wrong.items()), sep="\n")
    assert len(wrong) <= len(models) / 100


@needs_corpus
@pytest.mark.parametrize(
    ("name", "consumer", "verdict"),
    [
        ("consumers/swish", "paddle-lite@2.12", "fails"),
        ("consumers/swish", "paddle2onnx@1.1.0", "fails"),
        ("consumers/swish", "paddle2onnx@1.3.1", "ok"),
        ("consumers/dropout", "paddle-lite@2.10", "fails"),
        ("cases/lite213-flatten-segfault", "paddle-lite@2.13rc0", "fails"),
        ("cases/nms-blocks-swish-repair", "paddle-lite@2.12", "fails"),
        ("cases/old-default-attributes", "paddle-lite@2.12", "ok"),
        ("cases/p2o21-leaky-alpha-zero", "paddle2onnx@2.0.2rc3", "differs"),
        ("cases/p2o21-leaky-alpha-zero", "paddle2onnx@2.1.0", "differs"),
    ],
)
def test_a_known_case_is_told_and_repaired(name, consumer, verdict, catalog, tmp_path):
    model, output = SHARED / name, tmp_path / "migrated"
    assert check(model, consumer, ledger=catalog).verdict == verdict
    migrate(model, consumer, output, ledger=catalog)
    problems = by_the_corpus_judge(consumer, [model, output])
    assert (bool(problems[model]), problems[output]) == (verdict != "ok", "")
