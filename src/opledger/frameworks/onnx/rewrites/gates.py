"""Products that OpenCV takes for an activation, such as x * HardSigmoid(x), when they are not.

Its patterns never test that the gate was computed from the tensor that it multiplies.
"""

from collections.abc import Mapping

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.program import Node
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.rewrites.fusions import writers_of

# The operators of each gate, the last first: hard swish, mish and GELU.
_GATES = (("HardSigmoid",), ("Tanh", "Softplus"), ("Add", "Erf", "Div"))
_HARD_SWISH = {"alpha": 0.1666666716337204, "beta": 0.5}
"""OpenCV wants both spelled out, and a sixth as exact as float32 has it."""


def gates_another_tensor(edit: OnnxEdit) -> bool:
    return _foreign_gate(edit) is not None


def separate_gate(edit: OnnxEdit) -> None:
    """No pattern has a difference there, and subtracting zero changes no number."""
    if (port := _foreign_gate(edit)) is None:
        raise CannotRewrite("it has no such gate")
    edit.set_input(port, edit.builder(7)("Sub", edit.name(port), edit.typed_like(0, port)))


def _foreign_gate(edit: OnnxEdit) -> int | None:
    """The port of a gate that was not computed from the other operand."""
    scope = edit.sink.scope
    for port in (0, 1):
        origin = scope.origin(edit.name(port))
        for gate in _GATES:
            if origin.op == gate[0] and origin.after.issuperset(gate[1:2]):
                scope.particulars += 1
                source = _source(writers_of(edit.program), edit.name(port), gate)
                if source and not _stands_for(edit, edit.name(1 - port), source, gate):
                    return port
    return None


def _source(writers: Mapping[str, Node], name: str, gate: tuple[str, ...]) -> str | None:
    """The tensor from which these operators compute `name`."""
    names = [name]
    for op in gate:
        node = next((writers[n] for n in names if n in writers and writers[n].op == op), None)
        if node is None:
            return None
        if op == "HardSigmoid" and {n: a.value for n, a in node.attrs.items()} != _HARD_SWISH:
            return None
        names = list(node.reads())
    return names[0]


def _stands_for(edit: OnnxEdit, name: str, source: str, gate: tuple[str, ...]) -> bool:
    """A GELU may first halve its input or its gate."""
    if name == source or "Erf" not in gate:
        return name == source
    node = writers_of(edit.program).get(name)
    is_halved = node is not None and node.op == "Mul" and source in node.reads()
    return is_halved or edit.sink.scope.is_constant(name)


REWRITES = (separate_gate,)
TESTS = (gates_another_tensor,)
