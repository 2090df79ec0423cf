"""Rewrites for Fourier transforms."""

import numpy as np
from onnx import helper

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit, Operand

MAX_FRAME_LENGTH = 4096
"""The filters grow with its square, and take 67 MB here."""


def stft_by_convolution(edit: OnnxEdit) -> None:
    """A cosine and a sine for each frequency, as the filters of a Conv that strides by frames."""
    build, wide, length = edit.builder(13), edit.computing_type(), _frame_length(edit)
    (step,) = edit.integers(1)
    # torch leaves out the last axis, which holds the real and the imaginary part.
    parts = 1 if edit.rank() == 2 else (edit.dims() or ())[2]
    if parts not in (1, 2) or (parts == 2 and edit.attr("onesided")):
        raise CannotRewrite("its signal is not known to be real, or to be complex and two-sided")
    bins = length // 2 + 1 if edit.attr("onesided") else length
    angles = np.outer(np.arange(bins), np.arange(length)) % length * (2 * np.pi / length)
    cos, sin = np.cos(angles), np.sin(angles)
    rows = [np.stack(pair[:parts], axis=1) for pair in ((cos, sin), (-sin, cos))]
    basis = np.stack(rows, axis=1).reshape(2 * bins, parts, length)
    window = edit.weights(2) if edit.name(2) else 1
    if window is not None:
        basis = basis * window
    filters: Operand = basis.astype(helper.tensor_dtype_to_np_dtype(wide))
    if window is None:
        filters = build("Mul", filters, build.cast(edit.name(2), wide))
    signal = build.cast(edit.name(), wide)
    if edit.rank() == 2:
        signal = build("Unsqueeze", signal, [1])
    else:
        signal = build("Transpose", signal, perm=[0, 2, 1])
    spectra = build(
        "Conv", signal, filters, kernel_shape=[length], strides=[step], pads=[0, 0], dilations=[1]
    )
    by_frame = build("Transpose", spectra, perm=[0, 2, 1])
    build.finish(build("Reshape", by_frame, [0, 0, bins, 2]), edit.element())


def _frame_length(edit: OnnxEdit) -> int:
    lengths = {(edit.dims(2) or (None,))[0]} if edit.name(2) else set()
    if edit.name(3) and (given := edit.array(3)) is not None:
        lengths.add(given.item())
    known = list(filter(None, lengths))
    if len(known) != 1:
        raise CannotRewrite("the model does not fix one length for its frames and its window")
    if not 0 < known[0] <= MAX_FRAME_LENGTH:
        raise CannotRewrite(f"its frames are not of 1 to {MAX_FRAME_LENGTH} samples")
    return known[0]


REWRITES = (stft_by_convolution,)
