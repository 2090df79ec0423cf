"""PIR models, converted and migrated for Paddle 2.6.2, give the same results there."""

import filecmp

import pytest

from conformance.paddle import pir_networks
from conformance.paddle.judge import SHARED, judge, needs_corpus
from opledger import MigrationRefused, check, migrate
from opledger.analysis.target import Timelines
from opledger.frameworks.paddle.formats.reader import read_program
from opledger.frameworks.paddle.translation.mappings import mappings_of
from tools import results
from tools.catalog import pir_mappings
from tools.catalog.pir_mappings.names import proposed_mappings, read_translator
from tools.sweep import lab

TARGET = "paddle@2.6.2"
TABLE = results.Table(
    name="paddle-9-pir-conversion",
    title="Paddle: PIR models converted for Paddle 2.6.2",
    command="make conformance ONLY=conformance/paddle/test_translation.py",
    inputs="mixed",
    columns=("models", "seen", "count", "converted and equal", "refused", "converted and wrong"),
    method="""Each model is migrated with no option but `--target paddle@2.6.2`, and run on that
    release's CPU Predictor with oneDNN off. It is equal if its outputs have the reference's shapes,
    and its numbers are within rtol 1e-4 and atol 1e-5. The reference is the saving release's.
    The public graphs have seeded weights, and detections with equal scores may change places.
    The other networks, which include two quantised ones,
    were written after the conversion.""",
)


def converted(folders, catalog, parent, source_of=lambda folder: None):
    """By folder, the migrated copy or the refusal. `check` must have promised as much."""
    found = {}
    for index, folder in enumerate(folders):
        report = check(folder, TARGET, source=source_of(folder), ledger=catalog)
        output = parent / f"{index}-{folder.name}"
        try:
            migrate(folder, TARGET, output, source=source_of(folder), ledger=catalog)
        except MigrationRefused as refusal:
            found[folder] = refusal
        else:
            found[folder] = output
            assert filecmp.cmp(folder / "model.pdiparams", output / "model.pdiparams", False)
        is_fixable = all(each.fix == "lossless" for each in report.findings if each.blocks)
        assert (report.verdict, is_fixable) == ("fails", found[folder] == output), folder
    return found


def tally(title, seen, found, differences):
    """Record a row, require that nothing is wrong, and return what was refused."""
    refused = {folder: str(each) for folder, each in found.items() if isinstance(each, Exception)}
    wrong = {output: why for output, why in differences.items() if why}
    TABLE.update((title, seen, len(found), len(differences) - len(wrong), len(refused), len(wrong)))
    assert not wrong
    return refused


def written(found):
    return [each for each in found.values() if not isinstance(each, Exception)]


def judged(found):
    return {
        path: word.removeprefix("same") for path, word in judge("2.6.2", written(found)).items()
    }


def predicted(found):
    names = pir_networks.predict("2.6.2", written(found))
    for original, output in found.items():
        if output in names:
            assert names[output] == list(read_program(original / "model.json").outputs())
    return {output: pir_networks.difference(output) for output in names}


@needs_corpus
def test_the_corpus(catalog, tmp_path):
    found = converted(sorted(SHARED.glob("models/*-pir/*")), catalog, tmp_path)
    refused = tally("the corpus", "yes", found, judged(found))
    assert len(found) == 185
    assert len(refused) == 6, refused
    # 3.1.0 and 3.1.1 save the same bytes for hard_shrink, and compute different results.
    (named := tmp_path / "named").mkdir()
    found = converted(refused, catalog, named, lambda each: each.parent.name.removesuffix("-pir"))
    refused = tally("those refused, again with `--from`", "yes", found, judged(found))
    assert [folder.name for folder in refused] == ["max_pool_index_ceil"] * 4, refused


@needs_corpus
def test_small_networks(catalog, tmp_path):
    folders = [each for name in ("3.0.0", "3.3.1") for each in pir_networks.small_networks(name)]
    found = converted(folders, catalog, tmp_path)
    assert tally("13 small networks, from 3.0.0 and 3.3.1", "yes", found, judged(found)) == {}
    assert len(found) == 26


@needs_corpus
def test_public_graphs(catalog, tmp_path):
    found = converted(pir_networks.public_graphs(), catalog, tmp_path)
    assert tally("public OCR and layout graphs", "yes", found, predicted(found)) == {}
    assert len(found) == 6


def test_other_networks(catalog, tmp_path):
    folders = [each for name in ("3.0.0", "3.3.1") for each in pir_networks.other_networks(name)]
    found = converted(folders, catalog, tmp_path)
    assert tally("10 other networks, from 3.0.0 and 3.3.1", "yes", found, predicted(found)) == {}
    assert len(found) == 20


def test_unseen_networks(catalog, tmp_path):
    folders = [each for name in ("3.0.0", "3.3.1") for each in pir_networks.unseen_networks(name)]
    found = converted(folders, catalog, tmp_path)
    assert tally("10 further ones, from 3.0.0 and 3.3.1", "no", found, predicted(found)) == {}
    assert len(found) == 20


@pytest.mark.parametrize("name", [pir_mappings.RELEASES[0], pir_mappings.RELEASES[-1]])
def test_the_catalogue_has_the_mappings_that_the_release_bears_out(catalog, name):
    release = Timelines(catalog).resolve(f"paddle@{name}")
    proposed = proposed_mappings(release, read_translator(name))
    outcomes = pir_mappings.run_every_case(release, proposed)
    measured = pir_mappings.supported_by(outcomes, proposed)
    stored = {op: found for op in proposed if (found := mappings_of(release)(op))}
    assert stored == measured
    assert [e for e in outcomes if e.difference and pir_mappings.accepts(stored, e)] == []


def test_single_operators(catalog, tmp_path):
    listed = [each for each in pir_mappings.comparison.written_cases() if " => " not in each]
    cases = lab.export([lab.Case("3.3.1-pir", each) for each in listed])
    found = converted([case.folder for case in cases], catalog, tmp_path)
    pairs = {output: folder for folder, output in found.items() if output in written(found)}
    runs = lab.run([*((o, "2.6.2") for o in pairs), *((f, "3.3.1") for f in pairs.values())])
    differences = {
        output: lab.difference(runs[output, "2.6.2"], runs[folder, "3.3.1"], "finite")
        for output, folder in pairs.items()
    }
    refused = tally("small cases, from 3.3.1", "yes", found, differences)
    assert len(refused) < len(found) / 10
