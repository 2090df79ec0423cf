"""What opledger says of Paddle-Lite and paddle2onnx is what the real tools do."""

import subprocess
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from conformance.consumers import figures
from conformance.paddle.test_ocr import rapidocr  # noqa: F401
from opledger import MigrationRefused, check, migrate
from tools import envs
from tools.catalog import build, consumers
from tools.consumers import survey, trials

each_consumer = pytest.mark.parametrize("consumer", trials.CONSUMERS)


def converts(consumer, folder):
    """Whether the tool's own command accepts the model."""
    name = consumer.replace("@", "-")
    if consumer.startswith("paddle-lite"):
        script, output = "paddle_lite_opt", Path("converted.nb")
        options = ["--model_file", folder / "model.pdmodel", "--optimize_out", "converted"]
        options += ["--param_file", folder / "model.pdiparams", "--valid_targets", "arm"]
    else:
        script, output = "paddle2onnx", Path("converted.onnx")
        options = ["--model_dir", folder, "--model_filename", "model.pdmodel"]
        options += ["--params_filename", "model.pdiparams", "--save_file", output]
    output.unlink(missing_ok=True)
    command = [envs.python_of(name).with_name(script), *options]
    status = subprocess.run(command, env=envs.environment(), capture_output=True).returncode
    return status == 0 and output.exists()


def same_results(consumer, folders):
    """For each folder of the corpus's layout, whether the converted model gives output.npy."""
    listed = [
        trials.Trial(f / "model.pdmodel", f / "model.pdiparams", [np.load(f / "input.npy")])
        for f in folders
    ]
    answers = []
    for folder, run in zip(folders, trials.run(consumer, listed), strict=True):
        outputs, want = run.outputs("finite"), np.load(folder / "output.npy")
        fits = outputs is not None and outputs[0].shape == want.shape
        answers.append(fits and np.allclose(outputs[0], want, 1e-4, 1e-5, equal_nan=True))
    return answers


@each_consumer
@pytest.mark.parametrize("name", ["swish", "dropout"])
def test_a_newer_export_converts_and_computes_the_same_after_migration(consumer, name, shared):
    model = shared / "paddle" / "consumers" / name
    assert check(model, consumer).verdict == ("ok" if converts(consumer, model) else "fails")
    migrate(model, consumer, "migrated")
    assert converts(consumer, Path("migrated"))
    assert same_results(consumer, [Path("migrated")]) == [True]


@each_consumer
def test_the_catalogue_holds_what_is_measured(consumer, catalog):
    paddle = {found.ref: catalog.at(found.ref).snapshot() for found in catalog.releases("paddle")}
    assert catalog.at(consumer).snapshot() == consumers.profile(consumer, paddle)
    seen = survey.observe(consumer)
    held = catalog.at(consumer).snapshot()
    signatures, tried = held.signatures["program"], len(held.coverage["program"])
    working = sum(not one.problem for one in seen)
    figures.PROFILES.update((consumer, len(signatures), tried, len(seen), working))


@each_consumer
def test_each_rule_is_needed_where_it_applies(consumer, catalog):
    registry, _, release = consumer.partition("@")
    rules = {
        rule.name: rule
        for owner, rule in build.read_rules()
        if owner == registry and rule.until != release
    }
    examples = {}
    for case, _ in sorted(survey.exported(), key=lambda pair: len(pair[0].expression)):
        if len(examples) < len(rules):
            found = {f.rule for f in check(case.folder, consumer, ledger=catalog).findings}
            if len(found & rules.keys()) == 1:
                examples.setdefault((found & rules.keys()).pop(), case)
    assert examples.keys() == rules.keys()
    runs = trials.run(consumer, [trials.trial_of(case.folder) for case in examples.values()])
    for name, run in zip(examples, runs, strict=True):
        assert run.problem, name
        said = run.problem.replace("int64_", "fp32_").replace("int32_", "fp32_")
        assert (rules[name].says or "") in said, name


def assert_sound(consumer, folders, catalog):
    """Every model that passes, as it is or migrated, works; none that is said to fail does."""
    tally, passed, doomed = Counter(), [], []
    for number, (folder, works) in enumerate(
        zip(folders, same_results(consumer, folders), strict=True)
    ):
        verdict = check(folder, consumer, ledger=catalog).verdict
        tally.update([verdict, f"{verdict} and {'works' if works else 'does not work'}"])
        if verdict == "fails" and works:
            doomed.append(folder)
        try:
            passed.append(
                migrate(folder, consumer, f"{number}-{folder.name}", ledger=catalog).output
            )
        except MigrationRefused:
            assert verdict != "ok"
    print(f"\n{consumer}: {len(passed)} of {len(folders)} migrate; {dict(sorted(tally.items()))}")
    results = zip(passed, same_results(consumer, passed), strict=True)
    assert not [folder.name for folder, works in results if not works]
    assert not doomed
    return passed, tally


@each_consumer
def test_verdicts_hold_on_the_corpus_which_the_profiles_never_saw(consumer, shared, catalog):
    folders = sorted(path.parent for path in shared.glob("paddle/models/*/*/model.pdmodel"))
    passed, tally = assert_sound(consumer, folders, catalog)
    unknown = f"{tally['unknown']}, {tally['unknown and works']}"
    figures.VERDICTS.update(
        (consumer, len(folders), tally["ok"], tally["fails"], unknown, len(passed))
    )
    assert len(passed) > 10


@each_consumer
def test_verdicts_hold_on_real_ocr_models(consumer, rapidocr, catalog):  # noqa: F811
    _, tally = assert_sound(consumer, rapidocr, catalog)
    figures.OCR.update((consumer, len(rapidocr), tally["ok"]))
