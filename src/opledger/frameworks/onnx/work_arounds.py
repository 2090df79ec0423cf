"""What to try for a node that a runtime may not run. The first whose nodes all pass is kept."""

from collections.abc import Iterator
from copy import copy
from dataclasses import replace

from opledger.analysis.edit import CannotRewrite
from opledger.frameworks.onnx.edit import GraphRewrite, OnnxEdit, as_proto
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN
from opledger.frameworks.onnx.inference import contributed
from opledger.frameworks.onnx.rewrites import SUBSTITUTES, WORK_AROUNDS
from opledger.frameworks.onnx.rewrites.general import inline
from opledger.frameworks.onnx.rewrites.substitutes import (
    gelu_as_standard,
    in_a_wider_type,
    spelled_out,
    with_own_constants,
)

_MOST_NESTED = 3
"""A work-around's nodes may need work-arounds of their own. Each level multiplies the search."""


def candidates(edit: OnnxEdit, can_inline: bool) -> Iterator[GraphRewrite]:
    """The smallest change comes first."""
    op, within = edit.node.op, edit.sink.work_arounds
    if (op, spelled_out) in within:  # the other work-arounds spell their nodes out too
        return
    if edit.node.dialect == contributed.DIALECT and op in ("BiasGelu", "FastGelu", "Gelu"):
        yield gelu_as_standard
    if edit.node.dialect != DEFAULT_DOMAIN or len(within) >= _MOST_NESTED:
        return
    found = [
        None if edit.is_added else spelled_out,
        with_own_constants,
        WORK_AROUNDS.get(op),
        *SUBSTITUTES.get(op, ()),
        inline if can_inline else None,
        in_a_wider_type,
    ]
    yield from (each for each in found if each and (op, each) not in within)


def attempt(rewrite: GraphRewrite, edit: OnnxEdit) -> None:
    """Replace the node by what `rewrite` makes of it. After CannotRewrite, nothing has changed."""
    node = copy(edit.node)
    node.attrs, node.inputs, node.outputs = dict(node.attrs), dict(node.inputs), dict(node.outputs)
    with edit.sink.trial(node, rewrite) as sink:
        trial = replace(edit, node=node, sink=sink)
        rewrite(trial)
        if trial.state() == edit.state():
            raise CannotRewrite("there is nothing to change")
        if not trial.removed:  # edited in place, and still to be put to the target
            sink.add(as_proto(node), edit.opset)
    edit.remove()
