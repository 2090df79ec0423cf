"""What a user is told to do, done on the real releases: commands, --from and --allow-unknown."""

import shlex
import shutil

import numpy as np
import pytest

from conformance.paddle.judge import SHARED, judge, needs_corpus, renamed_copies
from opledger import MigrationRefused, VerificationFailed, check, migrate
from tools import envs

pytestmark = needs_corpus

SELECTING = """
import sys, numpy as np, paddle
class Selecting(paddle.nn.Layer):
    def __init__(self):
        super().__init__()
        self.convolution = paddle.nn.Conv2D(3, 4, 1)
    def forward(self, x):
        rows = paddle.nn.functional.leaky_relu(self.convolution(x), 0.2).reshape([-1, 4])
        chosen = paddle.gather(rows, paddle.nonzero(rows[:, 0] > 0).flatten())
        return paddle.topk(chosen, 2)[0]
paddle.seed(0)
spec = [paddle.static.InputSpec([1, 3, 4, 4], "float32", "x")]
model = paddle.jit.to_static(Selecting().eval(), input_spec=spec, full_graph=True)
paddle.jit.save(model, sys.argv[1] + "/model")
np.save(sys.argv[1] + "/input.npy", np.random.RandomState(0).randn(1, 3, 4, 4).astype("float32"))
"""


@pytest.fixture
def cases(tmp_path):
    """By name, the reported cases that come with an input and a result."""
    folders = sorted(file.parent for file in (SHARED / "cases").glob("*/output.npy"))
    return {folder.name: copy for folder, copy in renamed_copies(folders, tmp_path).items()}


def run_on(target, folders):
    registry, _, release = target.partition("@")
    return judge(release, folders, onednn=registry == "paddle-onednn")


def followed(cli, command):
    """The folder that the printed command writes."""
    words = shlex.split(command)
    assert cli(*words[1:]).exit_code == 0, command
    return words[words.index("-o") + 1]


def pythons(*releases):
    return [envs.python_of(f"paddle-{release}") for release in releases]


@pytest.mark.parametrize("registry", ["paddle", "paddle-onednn"])
@pytest.mark.parametrize("release", ["2.6.2", "3.0.0", "3.2.2", "3.3.1"])
def test_an_ok_case_works_and_so_does_the_command_for_another(registry, release, cases, cli):
    target, promised = f"{registry}@{release}", {}
    for name, folder in cases.items():
        report = check(folder, target)
        if report.verdict == "ok":
            promised[name] = folder
        elif report.command and "--allow-" not in report.command:
            promised[f"{name}, migrated"] = followed(cli, report.command)
    # The judge's tolerance is finer than float16, whose last place only gets a warning.
    promised.pop("exp-float16", None)
    ran = run_on(target, list(promised.values()))
    assert any(name.endswith("migrated") for name in promised)
    assert {name: ran[folder] for name, folder in promised.items() if ran[folder] != "same"} == {}


@pytest.mark.parametrize("release", ["3.0.0", "3.3.1"])
def test_the_command_for_the_default_settings_works(release, cases, cli):
    worse = (check(folder, f"paddle@{release}").default_settings for folder in cases.values())
    outputs = [followed(cli, each.command) for each in worse if each and each.command]
    assert set(run_on(f"paddle-onednn@{release}", outputs).values()) == {"same"}


@pytest.mark.parametrize("registry", ["paddle", "paddle-onednn"])
@pytest.mark.parametrize(
    ("name", "saver"), [("round-under-onednn", "2.6.2"), ("equal-under-onednn", "3.0.0")]
)
def test_from_keeps_the_result_of_the_defaults(registry, name, saver, cases, tmp_path):
    folder, target = cases[name], f"{registry}@3.3.1"
    shutil.copyfile(folder / "output.default.npy", folder / "output.npy")
    assert run_on(f"paddle-onednn@{saver}", [folder]) == {folder: "same"}
    output = migrate(folder, target, tmp_path / "kept", source=f"paddle-onednn@{saver}").output
    assert run_on(target, [output]) == {output: "same"}


@pytest.mark.parametrize("target", ["paddle@3.0.0", "paddle-onednn@3.0.0"])
def test_allow_unknown_makes_the_known_repairs_and_records_the_rest(target, run_in, cli, tmp_path):
    folder, script = tmp_path / "selecting", tmp_path / "export.py"
    script.write_text(SELECTING, encoding="utf-8")  # Paddle reads the source of what it exports
    run_in("paddle-3.3.1", script, folder)
    assert judge("3.3.1", [folder], record=True) == {folder: "same"}
    assert run_on(target, [folder]) != {folder: "same"}
    with pytest.raises(MigrationRefused, match="topk"):
        migrate(folder, target, tmp_path / "refused")

    command = check(folder, target).command
    assert command.endswith("--allow-unknown")
    output = followed(cli, command)
    assert run_on(target, [output]) == {output: "same"}
    assert check(output, target).verdict == "unknown"

    options = {"allow_unknown": True, "verify_with": pythons("3.3.1", "3.0.0")}
    receipt = migrate(folder, target, tmp_path / "verified", **options).receipt
    assert any("topk" in line for line in receipt.unknowns) and receipt.verification.same


def test_verification_says_when_it_compared_nothing(tmp_path):
    folder, verify_with = SHARED / "cases" / "verify-compares-nothing", pythons("3.3.1", "3.0.0")
    done = migrate(folder, "paddle@3.0.0", tmp_path / "seeded", verify_with=verify_with)
    assert done.receipt.verification.caveat


def test_the_tolerance_decides_a_verification(cases, tmp_path):
    """The last place of float16 changed in 3.2.0."""
    folder = cases["exp-float16"]
    options = {"verify_with": pythons("3.0.0", "3.3.1"), "inputs": folder / "input.npy"}
    with pytest.raises(VerificationFailed):
        migrate(folder, "paddle@3.3.1", tmp_path / "strict", **options)
    last_place = float(np.finfo("float16").eps)
    done = migrate(folder, "paddle@3.3.1", tmp_path / "loose", rtol=last_place, **options)
    assert done.receipt.verification.same
