"""The settings that any node has: its types, attributes, inputs and outputs."""

from collections.abc import Iterator

from onnx import AttributeProto, NodeProto, defs

from opledger.domain.coverage import NodeSettings, Setting
from opledger.domain.values import UNKNOWN
from opledger.frameworks.onnx.formats.protos import element_name
from opledger.frameworks.onnx.inference.origins import ValueOrigin
from opledger.frameworks.onnx.inference.scope import Scope
from opledger.frameworks.onnx.settings.operands import OPEN, Arguments, Operand
from opledger.frameworks.onnx.settings.operators import REQUIRED_DETAILS, Details, operator_details
from opledger.frameworks.onnx.settings.values import attribute_setting

FORM = "the form of the inputs"
"""Their ranks, and which are constant. Only an operator that often fails needs each form tried."""
NAME = "the node's name"
SOURCE = "an input from"
"""The start of each detail that names the operators before a node."""
THREE_AXES = "an input of the model"
SHARED_CONSTANT = "one of its constants"
SHARED = Setting.literal("also read by another operator")

_PRESENT = Setting.literal("present")
_USUAL_RANKS = range(2, 5)


def settings_of(
    node: NodeProto, scope: Scope, schema: defs.OpSchema | None, opset: int | None = None
) -> NodeSettings:
    """`scope` has seen the nodes up to this one. `opset` is the model's, for the node's domain.

    An attribute at its default is absent, so that both spellings share their evidence.
    """
    arguments = Arguments(node, scope, schema)
    required = _collect(_types(arguments), _attributes(arguments), _ports(arguments))
    details = _collect(_spelling(arguments), _operands(arguments))
    try:
        details |= _collect(operator_details(arguments))
    except (LookupError, TypeError, ValueError, ZeroDivisionError):
        required["the node"] = Setting.literal("malformed")
    required |= {name: details.pop(name) for name in REQUIRED_DETAILS if name in details}
    required[FORM] = _form(arguments)
    if opset:
        details["the opset"] = Setting.literal(str(opset))
    return NodeSettings(required, details | _neighbours(node, scope))


def _neighbours(node: NodeProto, scope: Scope) -> dict[str, Setting]:
    """The details by which an optimiser may recognise a node as part of a pattern."""
    found = {}
    if not node.name and node.input and scope.unnamed_readers[node.op_type, node.input[0]] > 1:
        found[NAME] = Setting.literal("empty, like that of another on the same input")
    for origin in map(scope.origin, filter(None, node.input)):
        if origin.op:
            found[f"{SOURCE} {origin.op}"] = _PRESENT
            found |= {f"{SOURCE} {origin.op} of {op}": _PRESENT for op in sorted(origin.after)}
    return found


def _collect(*sources: Details) -> dict[str, Setting]:
    return {
        name: Setting.literal(value) if isinstance(value, str) else value
        for source in sources
        for name, value in source
        if value
    }


def _types(node: Arguments) -> Details:
    """The types are one setting, since kernels are made for combinations of them."""
    data: dict[str, str] = {}
    indices: dict[str, str] = {}
    for operand in node.operands:
        formal = operand.formal
        is_carried = formal.is_variadic and node.node.op_type in ("Loop", "Scan")
        is_placeholder = formal.name == "roi" and operand.dims == (0,)
        if len(formal.types) != 1 and not (is_carried or is_placeholder):
            chosen = indices if formal.is_index else data
            if chosen.get(formal.type_parameter, OPEN.exact) == OPEN.exact:
                chosen[formal.type_parameter] = operand.type
    for name, types in (("the type", [*data.values()]), ("the index type", [*indices.values()])):
        yield name, " and ".join(types if len(set(types)) > 1 else types[:1])


def _attributes(node: Arguments) -> Details:
    for attribute in node.node.attribute:
        name, value = attribute.name, node.given[attribute.name]
        if value is UNKNOWN:
            yield name, _opaque(attribute)
        elif name not in node.defaults or value != node.defaults[name]:
            yield name, attribute_setting(name, value)


def _opaque(attribute: AttributeProto) -> str:
    if attribute.HasField("t"):
        return f"a tensor of {element_name(attribute.t.data_type)}"
    return f"a {AttributeProto.AttributeType.Name(attribute.type).lower()}"


def _ports(node: Arguments) -> Details:
    for operand in node.operands:
        is_empty = 0 in (operand.dims or ())
        if operand.formal.is_optional or is_empty:
            yield f"input {operand.formal.name}", "empty" if is_empty else "given"
    outputs = [node.definition.output(at) for at, name in enumerate(node.node.output) if name]
    for formal in outputs:
        yield f"output {formal.name}", "asked for" if formal.is_optional else None
    inputs = [operand.formal for operand in node.operands]
    for side, formals in (("inputs", inputs), ("outputs", outputs)):
        count = sum(formal.is_variadic for formal in formals)
        yield f"the number of {side}", {0: None, 1: "1", 2: None}.get(count, "above 2")


def _spelling(node: Arguments) -> Details:
    for name in sorted(node.definition.attributes - node.given.keys()):
        yield f"attribute {name}", "left out"


def _operands(node: Arguments) -> Details:
    by_name: dict[str, list[Operand]] = {}
    for operand in node.operands:
        by_name.setdefault(operand.formal.name, []).append(operand)
    for name, operands in by_name.items():
        yield name if name not in node.definition.attributes else f"input {name}", _source(operands)
        yield from _shape(name, operands[0])
    if len(node.operands) > 1:
        is_static = all(operand.origin.is_static for operand in node.operands)
        yield "every input", "constant" if is_static else None
    if any(each.rank == 3 and each.origin == ValueOrigin() for each in node.operands):
        yield THREE_AXES, "of three axes"
    shapes = [operand.dims for operand in node.operands if _is_tensor(operand)]
    if any(dims is None or None in dims for dims in shapes):
        yield "a size", "dynamic"


def _form(node: Arguments) -> Setting:
    forms = (
        (
            each.formal.name,
            f"{'c' * each.origin.is_static}{'?' if each.rank is None else each.rank}",
        )
        for each in node.operands
    )
    return Setting.literal(" ".join(form for _, form in dict.fromkeys(forms)) or "none")


def _source(operands: list[Operand]) -> Setting | str:
    """One runtime folds a static value into a constant, and the next computes it."""
    static = [operand for operand in operands if operand.origin.is_static]
    if any(not operand.origin.is_folded for operand in static):
        return OPEN
    return "constant" if static == operands else "partly constant" if static else "computed"


def _shape(name: str, operand: Operand) -> Iterator[tuple[str, Setting | str]]:
    if not _is_tensor(operand):
        return
    rank = operand.rank
    if operand.origin.follows_search and None in (operand.dims or (None,)):
        yield f"input {name}", OPEN  # it may be empty
    if rank is None:
        yield f"the rank of {name}", OPEN
    elif rank in _USUAL_RANKS:
        yield f"the rank of {name}", str(rank)
    else:
        yield f"the rank of {name}", Setting(str(rank), "below 2" if rank < 2 else "above 4")
    if rank and set(operand.dims or ()) == {1}:
        yield f"the size of {name}", "1"


def _is_tensor(operand: Operand) -> bool:
    return "(" not in operand.type
