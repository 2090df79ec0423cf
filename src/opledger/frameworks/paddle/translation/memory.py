"""Which variable holds each PIR value, as in-place operators change them."""

from collections.abc import Iterator
from contextlib import contextmanager

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Block, Node
from opledger.frameworks.paddle.translation.values import PirValue
from opledger.frameworks.paddle.translation.writer import ProgramWriter

_STALE = "it reads a tensor that an `if` or `while` may have changed under another name"


class Memory:
    def __init__(self, writer: ProgramWriter) -> None:
        self.values: dict[str, PirValue] = {}
        """By the number that the PIR program gives each."""
        self._writer = writer
        self._read_in_loops: list[set[PirValue]] = []

    def operands(self, node: Node) -> list[PirValue | None]:
        """None for an operand that is left out."""
        found = [self.values[names[0]] if names else None for names in node.inputs.values()]
        members = [member for value in found if value for member in value.members]
        if any(member.is_stale for member in members):
            raise CannotRewrite(_STALE)
        if any(
            member.kind == "unwritten" for member in members[: -1 if node.op == "rnn" else None]
        ):
            raise CannotRewrite(
                "it reads an unsaved parameter, or a result that has no counterpart"
            )
        for read in self._read_in_loops:
            read.update(members)
        return found

    def overwrite(self, old: PirValue, new: PirValue) -> None:
        """Make all later readers of `old` see `new`."""
        sharers = list(old.all_sharers())
        if any(value.kind == "weight" for value in (old, *sharers)):
            raise CannotRewrite("it changes a weight in place")
        for other in sharers:
            other.is_stale = True
        old.forget()
        if old.block is self._writer.block:
            old.tensor, old.constant = new.tensor, new.constant
        else:
            self._writer.assign(new, old)

    @contextmanager
    def looping(self, body: Block) -> Iterator[None]:
        """Around a loop's body, in which a later operator also runs before an earlier one."""
        for node in (node for block in body.walk() for node in block.nodes):
            for name in node.overwrites:
                if name in self.values:
                    self.values[name].forget()
        outer: set[Block] = set()
        block: Block | None = self._writer.block
        while block:
            outer.add(block)
            block = block.parent
        read: set[PirValue] = set()
        self._read_in_loops.append(read)
        try:
            yield
        finally:
            self._read_in_loops.pop()
        if any(value.is_stale and value.block in outer for value in read):
            raise CannotRewrite(_STALE)
