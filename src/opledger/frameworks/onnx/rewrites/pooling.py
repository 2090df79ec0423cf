"""Pooling without ceil_mode and count_include_pad, on whose last window runtimes disagree."""

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.rewrites.images import WindowSweep, window_sweeps


def pool_with_explicit_padding(edit: OnnxEdit) -> None:
    """Padding that counts towards an average becomes a Pad. ceil_mode becomes more padding."""
    sweeps = list(window_sweeps(edit))
    if edit.attr("auto_pad") != "NOTSET":
        raise CannotRewrite("its padding is automatic")
    if any(sweep.after >= sweep.extent for sweep in sweeps):
        raise CannotRewrite("its padding is wider than its window")
    before, after = [sweep.before for sweep in sweeps], [sweep.after for sweep in sweeps]
    further = [_further(sweep) if edit.attr("ceil_mode") else 0 for sweep in sweeps]
    if edit.attr("count_include_pad"):
        if any(before + after):
            edit.set_input(0, edit.builder(11)("Pad", edit.name(), [0, 0, *before, 0, 0, *after]))
        before = after = [0] * len(sweeps)
        edit.drop_attr("count_include_pad")
    after = [given + more for given, more in zip(after, further, strict=True)]
    if any(pad >= width for pad, width in zip(after, edit.attr("kernel_shape"), strict=True)):
        raise CannotRewrite("onnxruntime takes no padding as wide as the kernel")
    edit.drop_attr("ceil_mode")
    edit.set_attr("pads", before + after)


def _further(sweep: WindowSweep) -> int:
    """Enough for the window that ceil_mode adds, but not for one that starts in the padding."""
    overhang = sweep.overhang()
    if overhang is None:
        return min(sweep.stride - 1, sweep.extent - 1 - sweep.after)
    return 0 if sweep.starts_in_padding() else overhang
