"""Programs that were built from nothing run on real Paddle."""

import pytest

from tests.frameworks.paddle.built import built_pir, built_program_desc, save_built

SCRIPT = """
import sys, numpy as np
from paddle import inference
for path in sys.argv[1:]:
    config = inference.Config(path, path.rpartition(".")[0] + ".pdiparams")
    config.disable_mkldnn()
    predictor = inference.create_predictor(config)
    for flag in (True, False):
        predictor.get_input_handle("x").copy_from_cpu(np.array([[1, 2]], "float32"))
        predictor.get_input_handle("flag").copy_from_cpu(np.array([flag]))
        predictor.run()
        print("y is", predictor.get_output_handle("y").copy_to_cpu().tolist())
"""


@pytest.mark.parametrize(
    ("release", "builds"),
    [("2.6.2", [built_program_desc]), ("3.3.1", [built_program_desc, built_pir])],
)
def test_a_built_program_computes_what_it_says(run_in, release, builds):
    paths = [save_built(build(), build.__name__) for build in builds]
    printed = run_in(f"paddle-{release}", "-c", SCRIPT, *paths).splitlines()
    results = [line for line in printed if line.startswith("y is")]
    assert results == ["y is [[11.0, 22.0]]", "y is [[1.0, 2.0]]"] * len(builds)
