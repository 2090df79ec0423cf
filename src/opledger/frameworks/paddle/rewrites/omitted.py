"""Restores what older programs had, which consumers still expect."""

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import NodeView
from opledger.analysis.program import Attr
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import condition, operand, result, rewrite

_LISTS = {"float32": "fp32_values", "int32": "int32_values", "int64": "int64_values"}


@rewrite
def restore_unused_outputs(edit: PaddleEdit) -> None:
    """Only gradients read these, but a consumer wants somewhere to write them."""
    node = edit.node
    for port in edit.args["outputs"]:
        if not node.outputs.get(port):
            unused = edit.program.new_tensor(node.block, operand(edit).dtype, (1,))
            node.outputs[port], node.edited = [unused.name], True


@rewrite
def restore_typed_values(edit: PaddleEdit) -> None:
    """`values` stays as well, so that Paddle 3 still reads the model."""
    dtype = result(edit, "Out").dtype
    if dtype not in _LISTS:
        raise CannotRewrite(f"the target reads no list of {dtype}")
    values = tuple(map(float if dtype == "float32" else int, edit.attr("values", ())))
    edit.set_attr(_LISTS[dtype], Attr(f"{dtype}[]", values))


@condition
def has_a_float64_attribute(view: NodeView) -> bool:
    """One that is not 0, and that older releases saved as float32."""
    return any(attr.type == "float64" and attr.value for attr in view.node.attrs.values())
