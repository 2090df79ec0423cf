"""The range of quantised values, which Paddle 2 takes from bit_length and Paddle 3 from qmax."""

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import Answer, NodeView
from opledger.analysis.program import Attr
from opledger.frameworks.paddle.edit import PaddleEdit
from opledger.frameworks.paddle.rewrites.common import condition, rewrite

_DEFAULT_QMAX = 127
_WIDTHS = {2 ** (bits - 1) - 1: bits for bits in range(1, 17)}


@condition
def qmax_contradicts_bit_length(view: NodeView) -> Answer:
    return bool(_WIDTHS.get(view.attr("qmax", _DEFAULT_QMAX)) != view.attr("bit_length"))


@rewrite
def qmax_from_bit_length(edit: PaddleEdit) -> None:
    qmax = 2 ** (edit.attr("bit_length") - 1) - 1
    if qmax not in _WIDTHS:
        raise CannotRewrite("its bit_length is not between 1 and 16")
    edit.set_attr("qmin", Attr("int32", -qmax - 1))
    edit.set_attr("qmax", Attr("int32", qmax))


@rewrite
def bit_length_from_qmax(edit: PaddleEdit) -> None:
    qmax = edit.attr("qmax", _DEFAULT_QMAX)
    if qmax not in _WIDTHS:
        raise CannotRewrite(f"no bit_length has {qmax} as its largest value")
    edit.set_attr("bit_length", Attr("int32", _WIDTHS[qmax]))
