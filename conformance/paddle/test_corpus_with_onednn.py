"""The corpus on the Predictor as it comes, on every release from 2.6.2."""

import tempfile
from dataclasses import dataclass
from pathlib import Path

import pytest

from conformance.paddle import figures
from conformance.paddle.judge import SHARED, judge, needs_corpus, renamed_copies
from opledger import MigrationRefused, check, migrate
from tools import envs, results

pytestmark = needs_corpus

RELEASES = [release for release in envs.PADDLE_RELEASES if not release.startswith("1.")]


@dataclass
class Pair:
    name: str
    is_ok: bool
    outcome: str
    migrated: str | None = None

    def __str__(self):
        return f"{self.name}: {self.outcome}; migrated: {self.migrated}"


def saver_of(model):
    return model.parent.name.removesuffix("-pir")


@pytest.fixture
def corpus(tmp_path):
    return renamed_copies(sorted((SHARED / "models").glob("*/*")), tmp_path)


def readable(corpus, release):
    """2.6.2 reads no PIR. test_translation.py converts those models."""
    return {
        model: folder
        for model, folder in corpus.items()
        if release != "2.6.2" or (folder / "model.pdmodel").exists()
    }


def migrations(folders, target, catalog, sources):
    """By folder, the output of each migration that is not refused."""
    written = {}
    for folder in folders:
        output = Path(tempfile.mkdtemp(dir=folder.parent), "migrated")
        try:
            migrate(folder, target, output, source=sources.get(folder), ledger=catalog)
        except MigrationRefused:
            continue
        written[folder] = output
    return written


def judged(corpus, catalog, sources):
    for release in RELEASES:
        target, folders = f"paddle-onednn@{release}", readable(corpus, release)
        flagged = [
            folder
            for folder in folders.values()
            if check(folder, target, source=sources.get(folder), ledger=catalog).verdict != "ok"
        ]
        written = migrations(flagged, target, catalog, sources)
        ran = judge(release, [*folders.values(), *written.values()], onednn=True)
        for model, folder in folders.items():
            name = f"{model.parent.name}/{model.name} on {target}"
            yield Pair(name, folder not in flagged, ran[folder], ran.get(written.get(folder)))


def record_and_assert(label, pairs):
    good = [pair for pair in pairs if pair.outcome == "same"]
    broken = [pair for pair in pairs if pair.outcome != "same"]
    missed = [pair for pair in broken if pair.is_ok]
    migrated = [pair for pair in pairs if pair.migrated]
    wrong = [pair for pair in migrated if pair.migrated != "same"]
    cleared = sum(pair.is_ok for pair in good)
    repaired = results.share(sum(pair.migrated == "same" for pair in broken), len(broken))
    verdicts = len(good), results.share(cleared, len(good)), len(broken), len(missed)
    figures.ENGINES.update((label, *verdicts, repaired, len(migrated), len(wrong)))
    print("they work, and are not ok:", *(pair for pair in good if not pair.is_ok), sep="\n")
    print("they are not repaired:", *(pair for pair in broken if not pair.migrated), sep="\n")
    assert [str(pair) for pair in missed + wrong] == []
    assert cleared >= 0.98 * len(good)


def test_ok_is_true_and_common_and_migrations_are_right(corpus, catalog):
    record_and_assert("oneDNN off", list(judged(corpus, catalog, {})))


def test_from_keeps_what_the_saving_release_gave_with_its_defaults(corpus, catalog):
    recorded = {}
    for release in RELEASES:
        own = [folder for model, folder in corpus.items() if saver_of(model) == release]
        recorded |= judge(release, own, record=True, onednn=True)
    ran = {model: folder for model, folder in corpus.items() if recorded.get(folder) == "same"}
    sources = {folder: f"paddle-onednn@{saver_of(model)}" for model, folder in ran.items()}
    record_and_assert("oneDNN on", list(judged(ran, catalog, sources)))


@pytest.mark.parametrize("release", RELEASES)
def test_a_migration_for_onednn_off_breaks_with_it_only_where_check_says_so(
    release, corpus, catalog
):
    target, folders = f"paddle@{release}", readable(corpus, release).values()
    flagged = [each for each in folders if check(each, target, ledger=catalog).verdict != "ok"]
    written = migrations(flagged, target, catalog, {})
    ran = judge(release, [*written, *written.values()], onednn=True)
    broken = {folder: output for folder, output in written.items() if ran[output] != "same"}
    assert written
    assert [folder for folder in broken if ran[folder] == "same"] == []
    for output in broken.values():
        assert check(output, target, ledger=catalog).default_settings, ran[output]
