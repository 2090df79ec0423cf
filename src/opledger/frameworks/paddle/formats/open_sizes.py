"""Corrects the sizes that Paddle declares wrongly as it saves."""

from opledger.analysis.program import Block, Node


def reopen_sizes(root: Block) -> None:
    """A transposed convolution adds its output_padding even to an open size, so -1 becomes 0.

    Its result, and all that is computed from it, would pass for empty.
    """
    affected: set[str] = set()
    for block in root.walk():
        for node in block.nodes:
            if _pads_an_open_size(node) or not affected.isdisjoint(node.reads()):
                affected.update(node.writes())
    for block in root.walk():
        for name in affected.intersection(block.tensors):
            tensor = block.tensors[name]
            if tensor.shape and 0 in tensor.shape:
                shape = tuple(size or -1 for size in tensor.shape)
                block.tensors[name] = tensor._replace(shape=shape)


def _pads_an_open_size(node: Node) -> bool:
    if not node.op.endswith("d_transpose") or "output_padding" not in node.attrs:
        return False
    padding = node.attrs["output_padding"].value
    shapes = [node.block.tensor(name).shape or () for name in node.reads()]
    return isinstance(padding, tuple) and any(padding) and any(-1 in each[1:] for each in shapes)
