"""The last edits to a converted program, which need all of its nodes."""

from collections import Counter
from collections.abc import Collection

from opledger.analysis.program import Block, Node


def drop_unread(root: Block, outputs: Collection[str], kept: Collection[str]) -> set[Node]:
    """Remove and return the nodes whose results nothing reads, such as folded constants.

    Their variables go too, except those that are `kept`.
    """
    blocks = list(root.walk())
    reads = Counter(name for block in blocks for node in block.nodes for name in node.reads())
    reads.update(outputs)
    dropped: set[Node] = set()

    def sweep(block: Block) -> None:
        for node in reversed(block.nodes):
            for inner in node.blocks:
                sweep(inner)
            written = node.writes()
            if written and not node.blocks and not any(reads[name] for name in written):
                reads.subtract(node.reads())
                dropped.add(node)
        block.nodes = [node for node in block.nodes if node not in dropped]

    sweep(root)
    used = {name for block in blocks for node in block.nodes for name in node.writes()}
    used.update(+reads, kept)
    for block in blocks:
        block.tensors = {name: tensor for name, tensor in block.tensors.items() if name in used}
    return dropped


def list_outer_variables(block: Block) -> None:
    """Give each block's owner the outer variables that the block reads and writes.

    Paddle's passes see only these lists, and would remove or fold what is not on them.
    """
    for node in block.nodes:
        for inner in node.blocks:
            list_outer_variables(inner)
            read = [n for each in inner.nodes for n in each.reads() if n not in inner.tensors]
            written = [n for each in inner.nodes for n in each.writes() if n not in inner.tensors]
            if node.op == "while":
                node.inputs["X"] = sorted({*read, *written})
            else:
                node.inputs["Input"] = sorted(set(read))
            node.outputs["Out"] = sorted(set(written))
