"""A call to a function, as the nodes of its body.

Not by onnx.inliner, which in 1.24 drops the defaults of a function's attributes, miswires an output
that is also an input, and leaves a call in place if its function declares another opset.
"""

from collections.abc import Callable, Container, Iterable, Mapping

from onnx import AttributeProto, FunctionProto, GraphProto, ModelProto, NodeProto, TypeProto, defs

from opledger.analysis.program import MAX_NESTING
from opledger.domain.errors import InvalidInput
from opledger.frameworks.onnx.formats.protos import (
    Schema,
    defined_names,
    has_subgraphs,
    replace_all,
    subgraphs,
)
from opledger.frameworks.onnx.inference.scope import INFERENCE_ERRORS

MAX_NODES = 2_000_000
"""With every call to a local function expanded."""


class Names:
    """Hands out names that a model does not use, for values and nodes alike."""

    def __init__(self, taken: Container[str]) -> None:
        self._taken = taken
        self._count = 0

    def fresh(self, hint: str) -> str:
        while True:
            self._count += 1
            if (name := f"{hint}__{self._count}") not in self._taken:
                return name

    @staticmethod
    def hint_of(fresh: str) -> str:
        return fresh.rpartition("__")[0]

    def is_fresh(self, name: str) -> bool:
        return bool(name) and name not in self._taken


class LocalFunctions:
    """A model's own functions. Refuses those that recurse, or that expand beyond the limits."""

    def __init__(self, model: ModelProto, what: str) -> None:
        self._functions = {(f.domain, f.name, f.overload): f for f in model.functions}
        self._what = what
        self._measured: dict[tuple[str, str, str], tuple[int, int]] = {}
        if self._measure(model.graph.node, 0)[0] > MAX_NODES:
            raise InvalidInput(f"{what} has more than {MAX_NODES:,} nodes, counting each call's")

    def called_by(self, node: NodeProto) -> FunctionProto | None:
        """A standard operator goes before a function of its name, as in the runtimes."""
        if not self._functions:
            return None
        function = self._functions.get((node.domain, node.op_type, node.overload))
        return None if function and defs.has(node.op_type, node.domain) else function

    def _measure(self, nodes: Iterable[NodeProto], level: int) -> tuple[int, int]:
        """How many nodes these expand to, and how deep they nest."""
        count = depth = 0
        for node in nodes:
            if level < MAX_NESTING and not (self._functions or has_subgraphs(node)):
                count += 1
                continue
            inner = [self._measure(graph.node, level + 1) for graph in subgraphs(node)]
            if level <= MAX_NESTING and (function := self.called_by(node)):
                key = (function.domain, function.name, function.overload)
                if key not in self._measured:
                    self._measured[key] = self._measure(function.node, level + 1)
                inner.append(self._measured[key])
            count += 1 + sum(size for size, _ in inner)
            depth = max([depth, *(below + 1 for _, below in inner)])
            if level + depth > MAX_NESTING:
                raise InvalidInput(
                    f"{self._what}: its functions call themselves, or nest with its subgraphs "
                    f"more than {MAX_NESTING} deep"
                )
        return count, depth


def definition(
    schema: Schema, call: NodeProto, types: Iterable[TypeProto | None]
) -> FunctionProto | None:
    """The function that defines a standard operator, for this node and these input types."""
    try:
        if versions := schema.context_dependent_function_opset_versions:
            encoded = [(type or TypeProto()).SerializeToString() for type in types]
            body = schema.get_context_dependent_function_with_opset_version(
                min(versions), call.SerializeToString(), encoded
            )
        elif versions := schema.function_opset_versions:
            body = schema.get_function_with_opset_version(min(versions))
        else:
            return None
    except INFERENCE_ERRORS:
        return None
    function = FunctionProto.FromString(body)
    for name, attribute in schema.attributes.items():
        if attribute.default_value.type:
            function.attribute_proto.append(attribute.default_value)
            function.attribute_proto[-1].name = name
    return function if function.node else None


def expand(
    function: FunctionProto, call: NodeProto, fresh: Callable[[str], str]
) -> list[NodeProto]:
    """The body, reading and writing the call's values, with a fresh name for every other."""
    arguments = {each.name: each for each in (*function.attribute_proto, *call.attribute)}
    names = {
        **dict.fromkeys(function.input, ""),
        **dict(zip(function.input, call.input, strict=False)),
    }
    produced = {name for node in function.node for name in node.output}
    aliases = []
    for formal, actual in zip(function.output, call.output, strict=False):
        if actual and (formal in names or formal not in produced):
            aliases.append((formal, actual))
        elif actual:
            names[formal] = actual
    body = GraphProto(node=function.node)
    _bind(body, names, arguments, fresh)
    copies = (
        NodeProto(op_type="Identity", input=[names.get(a, a)], output=[b]) for a, b in aliases
    )
    return [*body.node, *copies]


def _bind(
    graph: GraphProto,
    names: dict[str, str],
    arguments: Mapping[str, AttributeProto],
    fresh: Callable[[str], str],
) -> None:
    for node in graph.node:
        replace_all(node.input, [names.get(name, name) for name in node.input])
        for inner in subgraphs(node):
            own = {name: fresh(name) for name in defined_names(inner)}
            own.update((name, fresh(name)) for each in inner.node for name in each.output if name)
            _bind(inner, {**names, **own}, arguments, fresh)
        for name in node.output:
            if name and name not in names:
                names[name] = fresh(name)
        replace_all(node.output, [names.get(name, name) for name in node.output])
        node.name = fresh(node.name or node.op_type)
        # After the renaming: a graph passed as an argument speaks of the caller's values.
        for attribute in list(node.attribute):
            if attribute.ref_attr_name in arguments:
                name = attribute.name
                attribute.CopyFrom(arguments[attribute.ref_attr_name])
                attribute.name = name
            elif attribute.ref_attr_name:
                node.attribute.remove(attribute)
    sparse = (tensor.values for tensor in graph.sparse_initializer)
    for value in (*graph.input, *graph.output, *graph.value_info):
        value.name = names.get(value.name, value.name)
    for tensor in (*graph.initializer, *sparse):
        tensor.name = names.get(tensor.name, tensor.name)
