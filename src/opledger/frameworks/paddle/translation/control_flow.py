"""`if` and `while`. A PIR block hands values out, where a ProgramDesc block assigns them."""

from collections.abc import Callable
from dataclasses import dataclass

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Block, Node, Tensor
from opledger.frameworks.paddle.translation.memory import Memory
from opledger.frameworks.paddle.translation.values import PirValue
from opledger.frameworks.paddle.translation.writer import ProgramWriter


@dataclass
class ControlFlow:
    writer: ProgramWriter
    memory: Memory
    convert_block: Callable[[Block], list[PirValue]]
    """Writes a PIR block's nodes into the writer's block, and returns what it yields."""

    def branch(self, node: Node, operands: list[PirValue]) -> list[PirValue]:
        """Two conditional blocks, one on the negated condition, then a choice for each result."""
        writer, (flag,) = self.writer, operands
        blocks, yielded = [], []
        for source in node.blocks:
            blocks.append(writer.builder.block(writer.block))
            with writer.inside(blocks[-1]):
                yielded.append(self.convert_block(source))
        if any(inner.overwrites for source in node.blocks for inner in _nodes(source)):
            flag = writer.copy(flag)  # a branch may change it before the choice is made
        negated = writer.call("logical_not", {"X": flag}, flag.tensor)
        for block, condition in zip(blocks, (flag, negated), strict=False):
            inputs, outputs = {"Cond": condition}, {"Scope": writer.scopes()}
            writer.node("conditional_block", inputs, outputs, is_scalar_condition=True).blocks = (
                block,
            )
        if not node.outputs:
            return []
        mask = writer.cast(flag, "int32")
        declared = [node.block.tensor(name) for name in node.writes()]
        return [
            self._choose(like, mask, blocks, options)
            for like, *options in zip(declared, *yielded, strict=True)
        ]

    def _choose(
        self, like: Tensor, mask: PirValue, blocks: list[Block], options: list[PirValue]
    ) -> PirValue:
        writer, (yes, no) = self.writer, options
        if yes is no:
            return yes
        _require_tensors(options)
        copies = [writer.variable(option.tensor) for option in options]
        for block, option, copy in zip(blocks, options, copies, strict=True):
            with writer.inside(block):
                writer.assign(option, copy)
        result = writer.call("select_input", {"X": copies[::-1], "Mask": mask}, like)
        result.is_size = yes.is_size and no.is_size
        for option in options:
            result.share_with(option)
        return result

    def loop(self, node: Node, operands: list[PirValue]) -> list[PirValue]:
        """The results are variables that start as the operands, and that each turn assigns."""
        writer, (first, *initial), (source,) = self.writer, operands, node.blocks
        condition, body = writer.copy(first), writer.builder.block(writer.block)
        results, arguments = [], []
        for start, name in zip(initial, node.writes(), strict=True):
            if start.kind == "array":
                result = argument = start
            else:
                result = writer.variable(node.block.tensor(name))
                writer.assign(start, result)
                argument = PirValue(result.tensor, body)
                argument.share_with(start)
            results.append(result)
            arguments.append(argument)
        self.memory.values.update(zip(source.arguments, arguments, strict=True))
        with self.memory.looping(source), writer.inside(body):
            yielded = self.convert_block(source)
            self._assign_at_once(yielded, [condition, *results])
            self._require_separate(yielded[1:], arguments, body)
        for result, argument, last in zip(results, arguments, yielded[1:], strict=True):
            if result is not argument:
                result.share_with(argument)
                result.share_with(last)
        outputs = {"StepScopes": writer.scopes()}
        writer.node("while", {"Condition": condition}, outputs, is_test=True).blocks = (body,)
        return results

    def _assign_at_once(self, sources: list[PirValue], destinations: list[PirValue]) -> None:
        """One loop variable may be handed on to another, so those are copied aside first."""
        pairs = zip(sources, destinations, strict=True)
        moves = [(new, old) for new, old in pairs if new.tensor.name != old.tensor.name]
        _require_tensors([value for move in moves for value in move])
        assigned = {old.tensor.name for _, old in moves}
        moves = [
            (self.writer.copy(new) if new.tensor.name in assigned else new, old)
            for new, old in moves
        ]
        for new, old in moves:
            self.writer.assign(new, old)

    def _require_separate(
        self, yielded: list[PirValue], arguments: list[PirValue], body: Block
    ) -> None:
        """What the next turn changes in place must be no other variable's memory."""
        for value, argument in zip(yielded, arguments, strict=True):
            changed = any(other.is_stale for other in argument.sharers)
            if changed and (value.block is not body or yielded.count(value) > 1):
                raise CannotRewrite("it changes a tensor in place that has another name too")


def _nodes(block: Block) -> list[Node]:
    return [node for inner in block.walk() for node in inner.nodes]


def _require_tensors(values: list[PirValue]) -> None:
    if any(value.kind not in ("tensor", "weight") for value in values):
        raise CannotRewrite("it hands on one tensor array in place of another")
