"""Runs one model in a process of its own, so that a crash is only a result.

Usage: python runner.py MODEL INPUTS.npz OUTPUTS.npz. It imports nothing of opledger's, since the
interpreter may be another one.
"""

import sys
import zlib
from collections.abc import Iterator
from typing import Any


def _arrays(value: Any) -> Iterator[Any]:
    """Every output as arrays of plain numbers. Text is replaced by its checksum."""
    import numpy as np

    if isinstance(value, dict):
        yield from _arrays([np.array(list(value)), np.array(list(value.values()))])
    elif isinstance(value, list):
        for item in value:
            yield from _arrays(item)
    elif value is not None:
        array = np.asarray(value)
        if array.dtype.kind in "OSU":
            sums = [zlib.crc32(str(item).encode()) for item in array.flat]
            array = np.array(sums, np.int64).reshape(array.shape)
        yield array if array.dtype.kind in "iuf" else array.astype(np.int64)


def main(model: str, inputs: str, outputs: str) -> None:
    import numpy as np
    import onnxruntime  # type: ignore[import-untyped]

    print(f"onnxruntime {onnxruntime.__version__}", flush=True)
    onnxruntime.set_seed(0)
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    session = onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
    given = np.load(inputs)
    feeds = {session.get_inputs()[0].name: given} if isinstance(given, np.ndarray) else dict(given)
    results = session.run(None, feeds)
    np.savez(outputs, *_arrays(results))


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except Exception as error:
        sys.exit(" ".join(str(error).split()) or type(error).__name__)
