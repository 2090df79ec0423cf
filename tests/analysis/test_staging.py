"""A migrated model replaces an earlier one whole, wherever the process stops."""

import itertools
import os
import shutil
import stat
import sys
from pathlib import Path

import pytest

from opledger.analysis.framework import OutputFiles
from opledger.analysis.staging import Destination, digest
from opledger.store import swapping

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="needs links and modes")

CHANGES = ("os.rename", "os.link", "os.symlink", "os.remove", "os.rmdir", "os.mkdir", "os.chmod")
_before_change = []
sys.addaudithook(lambda event, _: event in CHANGES and _before_change and _before_change[0]())


def publish(is_folder, version, then=lambda: None):
    """Write out/m.json and its side files, of which only the labels never change."""
    sides = {"m.pdiparams": f"weights {version}", "m.labels": "labels"}
    for name, text in sides.items():
        Path(name).write_text(text)
    layout = OutputFiles(
        is_folder, "m.json", version.encode(), {name: Path(name) for name in sides}
    )
    destination = Destination(Path("out" if is_folder else "out/m.json"), layout)
    destination.require_free([], [], True, lambda path: path.name == "m.json")
    with destination.staged() as stage:
        destination.fill(stage)
        digest(f"receipt {version}".encode(), stage / destination.receipt)
        with destination.published(stage, force=True):
            then()


def visible(folder="out"):
    return {path.name: path.read_text() for path in Path(folder).glob("[!.]*")}


def both_outputs(is_folder):
    publish(is_folder, "new")
    new = visible()
    publish(is_folder, "old")
    assert len(new) == 4 and visible() != new
    return visible(), new


@pytest.fixture
def before_each_change():
    """Calls a function before each change to the disk, other than its own."""

    def install(action):
        def hook():
            _before_change.clear()
            action()
            _before_change.append(hook)

        _before_change[:] = [hook]

    yield install
    _before_change.clear()


def refuse():
    Path().mkdir(exist_ok=True)  # for the hook, which does not see an exchange
    raise RuntimeError


@pytest.mark.parametrize("is_folder", [True, False])
def test_every_state_on_the_way_is_the_old_or_the_new_and_can_be_run_again(
    is_folder, before_each_change, tmp_path, monkeypatch
):
    old, new = both_outputs(is_folder)
    numbers = itertools.count()
    before_each_change(lambda: shutil.copytree("out", f"at/{next(numbers)}/out", symlinks=True))
    with pytest.raises(RuntimeError):
        publish(is_folder, "new", then=refuse)
    _before_change.clear()
    assert visible() == old and not [*tmp_path.glob(".*"), *tmp_path.glob("out/.*")]

    states = [visible(state) for state in tmp_path.glob("at/*/out")]
    assert new in states and all(state in (old, new) for state in states)
    for killed in tmp_path.glob("at/*"):
        monkeypatch.chdir(killed)
        publish(is_folder, "new")
        assert visible() == new and not any(map(Path.is_symlink, Path("out").iterdir()))


@pytest.mark.parametrize("is_folder", [True, False])
def test_ctrl_c_at_any_step_leaves_the_old_or_the_new(is_folder, before_each_change):
    old, new = both_outputs(is_folder)
    for stop in itertools.count():
        steps = itertools.count()

        def interrupt(stop=stop, steps=steps):
            if next(steps) == stop:
                raise KeyboardInterrupt

        before_each_change(interrupt)
        try:
            publish(is_folder, "new")
        except KeyboardInterrupt:
            assert visible() in (old, new)
            publish(is_folder, "old")
        else:
            break
    assert stop > 3 and visible() == new


@pytest.mark.parametrize("is_folder", [True, False])
def test_a_file_system_without_exchange_or_links_still_gets_the_model(is_folder, monkeypatch):
    def unsupported(*_):
        raise PermissionError

    monkeypatch.setattr(swapping, "_exchange", lambda *_: False)
    monkeypatch.setattr(os, "link", unsupported)
    old, _ = both_outputs(is_folder)
    with pytest.raises(RuntimeError):
        publish(is_folder, "new", then=refuse)
    assert visible() == old and not [*Path().glob(".*"), *Path().glob("out/.*")]


@pytest.mark.parametrize("is_folder", [True, False])
def test_a_private_output_stays_private(is_folder):
    publish(is_folder, "old")
    modes = {"out": 0o700, "out/m.pdiparams": 0o600, "out/m.json": 0o640}
    for path, mode in modes.items():
        os.chmod(path, mode)
    publish(is_folder, "new")
    assert {path: stat.S_IMODE(os.stat(path).st_mode) for path in modes} == modes
