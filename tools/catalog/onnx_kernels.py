"""Writes the newest onnxruntime's table of CPU kernels into the catalogue.

Runs show what works, but not whether a kernel or an inlined definition did it, and the two can
give different results.
"""

import json
import subprocess

from opledger.frameworks.onnx.kernels import TABLE
from tools import envs

_LIST = """
import json
from onnxruntime.capi._pybind_state import get_all_opkernel_def
print(json.dumps([
    [k.domain, k.op_name, *k.version_range, {p: sorted(t) for p, t in k.type_constraints.items()}]
    for k in get_all_opkernel_def()
    if k.provider == "CPUExecutionProvider" and k.domain in ("", "ai.onnx.ml")
]))
"""


def write() -> None:
    python = envs.python_of(f"onnxruntime-{envs.ONNXRUNTIME_RELEASES[-1]}")
    kernels = json.loads(subprocess.check_output([python, "-c", _LIST]))
    rows = sorted(json.dumps(kernel, separators=(",", ":"), sort_keys=True) for kernel in kernels)
    TABLE.write_text("[\n" + ",\n".join(rows) + "\n]\n", encoding="utf-8")
