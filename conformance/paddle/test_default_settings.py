"""Whole networks on the Predictor as it comes: none that breaks is `ok`, and most are repaired."""

import hashlib
import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from conformance.paddle import pir_networks
from conformance.paddle.judge import needs_corpus
from conformance.paddle.test_ocr import rapidocr  # noqa: F401
from opledger import MigrationRefused, check, migrate
from tools import envs, results

pytestmark = needs_corpus

RELEASES = ("2.6.2", "3.0.0", "3.2.2", "3.3.1")
FRESH_SEED = int(os.environ.get("OPLEDGER_SEED", "3"))
"""Once a seed has led to a rule, it is fresh no longer."""
SIDES = ("predicted", "outputs")
TABLE = results.Table(
    name="paddle-4-whole-networks-with-onednn",
    title="Paddle: whole networks with default settings",
    command="make conformance ONLY=conformance/paddle/test_default_settings.py",
    inputs="mixed",
    columns=(
        "target", "seen", "broken", "broken and `ok`", "repaired", "refused", "migrated wrongly",
        "working", "working and `ok`",
    ),
    method="""
    The seen rows are 45 networks as 3.0.0 and 3.3.1 export them, six public OCR and layout graphs
    with seeded weights, and RapidOCR's three models with their real weights. The unseen rows are 30
    networks from each of the two, put together at random from usual blocks. Each is run on the CPU
    Predictor with oneDNN on. It is broken if that fails, or departs from the reference by more than
    rtol 1e-4 and atol 1e-5, and by more than 1e-5 of the output's largest value. The reference is
    the eager result, or for a graph the result with oneDNN off. A detector's boxes of equal score
    may come in any order. Broken ones are migrated, with `--to-format pdmodel` where `check`
    advises it, and run again. 2.6.2 cannot read PIR, so there those count as broken.
    """,
)  # fmt: skip


def copied(network, folder):
    """With its inputs and reference as .npz files, and without an earlier run's result."""
    folder.mkdir()
    for file in network.glob("model.*"):
        shutil.copyfile(file, folder / file.name)
    for side in ("input", "output"):
        if (network / f"{side}s.npz").exists():
            shutil.copyfile(network / f"{side}s.npz", folder / f"{side}s.npz")
        else:
            np.savez(folder / f"{side}s.npz", np.load(network / f"{side}.npy"))
    return folder


def kept_result(folder, release):
    """Where the outcome of running these very files is kept."""
    files = sorted([*folder.glob("model.[jp]*"), *folder.glob("*puts.npz")])
    contents = (
        b"".join(map(np.ndarray.tobytes, np.load(file).values()))
        if file.suffix == ".npz"
        else file.read_bytes()
        for file in files
    )
    return (
        envs.sweep_home()
        / "with-defaults"
        / release
        / hashlib.sha256(b"".join(contents)).hexdigest()
    )


def outcome(folder):
    """How the run went wrong, or ""."""
    predicted = folder / "predicted.npz"
    if not predicted.exists():
        return "it fails"
    (got, *others), (want, *_) = (np.load(folder / f"{n}.npz").values() for n in SIDES)
    if "scale_factor" in np.load(folder / "inputs.npz") and got.shape == want.shape:
        # A detector sorts its boxes by score, and rounding decides among equal ones.
        order = np.abs(want[:, None] - got).sum(2).argmin(1)
        if len(set(order)) == len(order) and np.allclose(got[order, 1], got[:, 1], atol=1e-5):
            np.savez(predicted, got[order], *others)
    return pir_networks.difference(folder, of_largest=1e-5)


def outcomes(run_in, release, folders):
    kept = {folder: kept_result(folder, release) for folder in folders}
    if new := [folder for folder, path in kept.items() if not path.exists()]:
        run_in(f"paddle-{release}", Path(__file__).with_name("predict_with_defaults.py"), *new)
    for folder in new:
        kept[folder].parent.mkdir(parents=True, exist_ok=True)
        kept[folder].write_text(outcome(folder), encoding="utf-8")
    return {folder: path.read_text(encoding="utf-8") for folder, path in kept.items()}


@pytest.fixture(params=["yes", "no"], ids=["seen", "unseen"])
def seen(request):
    return request.param


@pytest.fixture
def networks(seen, request):
    def exported(*kinds):
        return [each for kind in kinds for saver in ("3.0.0", "3.3.1") for each in kind(saver)]

    if seen == "no":
        return exported(partial(pir_networks.random_networks, seed=FRESH_SEED))
    kinds = pir_networks.small_networks, pir_networks.other_networks, pir_networks.unseen_networks
    real = request.getfixturevalue("rapidocr")
    return [*exported(*kinds, pir_networks.applied_networks), *pir_networks.public_graphs(), *real]


@pytest.mark.parametrize("release", RELEASES)
def test_broken_networks_are_found_and_repaired(release, seen, networks, catalog, run_in, tmp_path):
    target = f"paddle-onednn@{release}"
    folders = [copied(each, tmp_path / f"{n}-{each.name}") for n, each in enumerate(networks)]
    reports = {folder: check(folder, target, ledger=catalog) for folder in folders}
    ok = {folder for folder, report in reports.items() if report.verdict == "ok"}
    written = {}
    for folder in sorted(set(folders) - ok):
        converts = (reports[folder].command or "").endswith("--to-format pdmodel")
        options = {"ledger": catalog, "to_format": "pdmodel" if converts else None}
        try:
            written[folder] = migrate(folder, target, f"{folder}-migrated", **options).output
        except MigrationRefused as refusal:
            print(f"{folder.name} is refused: {refusal.blockers[0]}")
    ran = outcomes(run_in, release, [*folders, *written.values()])

    broken = {folder: why for folder in folders if (why := ran[folder])}
    missed = {folder.name: broken[folder] for folder in ok & set(broken)}
    wrong = {folder.name: why for folder, output in written.items() if (why := ran[output])}
    repaired = sum(folder in written and folder.name not in wrong for folder in broken)
    refused, working = len(set(broken) - ok - set(written)), set(folders) - set(broken)
    print("they work, and are not ok:", [folder.name for folder in working - ok])
    counts = (len(missed), results.share(repaired, len(broken)), refused, len(wrong), len(working))
    TABLE.update(
        (target, seen, len(broken), *counts, len(working & ok)), key=2, note=f"Seed {FRESH_SEED}."
    )
    assert (missed, wrong) == ({}, {})
    assert repaired >= 0.9 * len(broken)
