"""Added nodes say everything outright: older engines know neither defaults nor negative axes."""

from opledger.analysis.node_view import as_attr
from opledger.domain.signatures import Signature
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.rewrites.axes import count_axes_from_front

_COUNTS_IN_FIRST_INPUT = frozenset({
    "ArgMax", "ArgMin", "Compress", "Concat", "Flatten", "Gather", "GatherElements", "Hardmax",
    "LayerNormalization", "LogSoftmax", "ScatterElements", "Slice", "Softmax", "Split", "Squeeze",
    "TopK", "Unsqueeze",
})  # fmt: skip
_BEST_LEFT_OUT = frozenset({"auto_pad", "consumed_inputs", "round_mode", "saturate"})
"""onnx forbids the first beside `pads`, and the others mean nothing for ordinary types."""


def spell_out(edit: OnnxEdit, signature: Signature) -> None:
    """For a node that fits the signature."""
    op, dims = edit.node.op, edit.dims()
    for declared in signature.attrs:
        is_absent = declared.name not in edit.node.attrs and declared.name not in _BEST_LEFT_OUT
        if is_absent and declared.default and declared.default.to_python() is not None:
            edit.set_attr(declared.name, as_attr(declared.default))
    if not dims:
        return
    if op == "Transpose" and not edit.has_attr("perm"):
        edit.set_attr("perm", list(reversed(range(len(dims)))))
    if op in _COUNTS_IN_FIRST_INPUT or op.startswith("Reduce"):
        count_axes_from_front(edit)
        for port, declared_port in enumerate(signature.inputs):
            axes = edit.array(port) if declared_port.name == "axes" else None
            if axes is not None and (axes < 0).any():
                rank = len(dims) + (axes.size if op == "Unsqueeze" else 0)
                edit.set_input(port, edit.typed_like(axes + rank * (axes < 0), port))
