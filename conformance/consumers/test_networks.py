"""Whole PIR networks, migrated for a consumer, give the same results there."""

import pytest

from conformance.consumers import figures
from conformance.consumers.judging import by_every_output, by_the_corpus_judge
from conformance.paddle import pir_networks
from conformance.paddle.judge import needs_corpus
from opledger import MigrationRefused, check, migrate
from tools.consumers.lab import CONSUMERS

OPENVINO = "openvino@2026.5.1"
NEWEST = (
    OPENVINO,
    "paddle-lite@2.12",
    "paddle-lite@2.14rc0",
    "paddle2onnx@1.3.1",
    "paddle2onnx@2.1.0",
)
SAVERS = ("3.0.0", "3.3.1")


def refused(title, seen, consumer, folders, catalog, parent):
    """Record a row, require that nothing is wrong, and return the names of what was refused."""
    written, names = [], set()
    for index, folder in enumerate(folders):
        report, output = check(folder, consumer, ledger=catalog), parent / f"{index}-{folder.name}"
        is_fixable = all(each.fix == "lossless" for each in report.findings if each.blocks)
        try:
            written.append(migrate(folder, consumer, output, ledger=catalog).output)
        except MigrationRefused:
            names.add(folder.name)
        assert is_fixable == output.exists(), folder
    # The corpus's judge feeds one input, and needs a newer OpenVINO's way of starting.
    simple = [f for f in written if (f / "input.npy").exists() and consumer in NEWEST]
    problems = by_every_output(consumer, written)
    problems |= {f: why for f, why in by_the_corpus_judge(consumer, simple).items() if why}
    wrong = {folder.name: why for folder, why in problems.items() if why}
    count = len(folders) - len(written)
    shown = f"{count}: {', '.join(sorted(names))}" if names else 0
    row = title, consumer, seen, len(folders), len(written) - len(wrong), len(wrong), shown
    figures.NETWORKS.update(row, key=2)
    assert wrong == {}
    return names


@needs_corpus
@pytest.mark.parametrize("consumer", CONSUMERS)
def test_small_networks(consumer, catalog, tmp_path):
    folders = [each for name in SAVERS for each in pir_networks.small_networks(name)]
    title = "13 small ones, from 3.0.0 and 3.3.1"
    names = refused(title, "yes", consumer, folders, catalog, tmp_path)
    assert names <= {"gru", "branches", "decoder"} or consumer not in NEWEST


@needs_corpus
@pytest.mark.parametrize("consumer", NEWEST)
def test_public_graphs(consumer, catalog, tmp_path):
    folders = pir_networks.public_graphs()
    names = refused("public OCR and layout graphs", "yes", consumer, folders, catalog, tmp_path)
    assert not [name for name in names if "PP-OCRv5" in name or consumer == OPENVINO]


@pytest.mark.parametrize("consumer", NEWEST)
def test_other_networks(consumer, catalog, tmp_path):
    folders = pir_networks.other_networks("3.3.1")
    assert len(refused("10 others, from 3.3.1", "yes", consumer, folders, catalog, tmp_path)) < 10


@pytest.mark.parametrize("consumer", NEWEST)
def test_unseen_networks(consumer, catalog, tmp_path):
    folders = pir_networks.unseen_networks("3.3.1")
    names = refused("further ones, from 3.3.1", "no", consumer, folders, catalog, tmp_path)
    assert len(names) < len(folders)
