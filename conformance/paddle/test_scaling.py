"""Ten times the operators take about ten times the time and the memory."""

import os
import subprocess
import sys

import pytest

from conformance.paddle import figures
from tests.frameworks.paddle.builders import chain, save


def cost(*arguments, status):
    """CPU seconds and peak megabytes of one whole command."""
    # Started from a small process, since a child's peak begins at its parent's size.
    measure = (
        "import resource, subprocess, sys\n"
        "status = subprocess.call(sys.argv[1:], stdout=subprocess.DEVNULL)\n"
        "used = resource.getrusage(resource.RUSAGE_CHILDREN)\n"
        "print(status, used.ru_utime + used.ru_stime, used.ru_maxrss / 1024)"
    )
    command = [sys.executable, "-c", measure, sys.executable, "-m", "opledger", *arguments]
    ended, seconds, megabytes = map(float, subprocess.check_output(command).split())
    assert ended == status
    return seconds, megabytes


@pytest.mark.skipif(os.name != "posix", reason="needs getrusage")
@pytest.mark.parametrize(("format", "suffix"), [("pir", "json"), ("program", "pdmodel")])
def test_check_costs_in_proportion(format, suffix, tmp_path):
    costs = []
    for length in (1, 1, 10_000, 100_000):  # the first run warms the caches
        model = save(chain(format, length), tmp_path / str(length) / f"model.{suffix}")
        costs.append(cost("check", model, "--target", "paddle@3.0.0", status=1))
        if length > 1:
            seconds, megabytes = costs[-1]
            figures.SCALING.update((format, length, f"{seconds:.1f} s", f"{megabytes:.0f} MB"), 2)
    for start, small, large in zip(*costs[1:], strict=True):
        assert large - start < 15 * (small - start)
