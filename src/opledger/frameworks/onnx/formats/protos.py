"""Small helpers over ONNX's protobuf messages."""

from collections.abc import Iterable, Iterator
from typing import Any

from onnx import (
    AttributeProto,
    GraphProto,
    ModelProto,
    NodeProto,
    SparseTensorProto,
    TensorProto,
    TensorShapeProto,
    TypeProto,
    helper,
)

from opledger.domain.values import UNKNOWN

ATTRIBUTE_TYPES: dict[int, str] = {
    AttributeProto.FLOAT: "float32", AttributeProto.FLOATS: "float32[]",
    AttributeProto.INT: "int64", AttributeProto.INTS: "int64[]",
    AttributeProto.STRING: "string", AttributeProto.STRINGS: "string[]",
    AttributeProto.TENSOR: "tensor", AttributeProto.TENSORS: "tensor[]",
    AttributeProto.GRAPH: "graph", AttributeProto.GRAPHS: "graph[]",
}  # fmt: skip

_ELEMENT_NAMES = {code: name.lower() for name, code in TensorProto.DataType.items() if code}

Schema = Any
"""An onnx.defs.OpSchema, whose type stubs omit its functions and its enums' members."""

Dims = tuple[int | None, ...]
"""A shape of known rank. None stands for a size that is only known at run time."""


def plain(attribute: AttributeProto) -> Any:
    """Numbers and text as Python values. Tensors, graphs and types are UNKNOWN."""
    type = ATTRIBUTE_TYPES.get(attribute.type, "").removesuffix("[]")
    if type not in ("float32", "int64", "string"):
        return UNKNOWN
    value = helper.get_attribute_value(attribute)
    if type != "string":
        return value
    if isinstance(value, list):
        return [item.decode(errors="replace") for item in value]
    return value.decode(errors="replace")


def subgraphs(node: NodeProto) -> Iterator[GraphProto]:
    for attribute in node.attribute[:]:  # a slice is quicker than protobuf's own iteration
        if attribute.HasField("g"):
            yield attribute.g
        if attribute.graphs:
            yield from attribute.graphs


def has_subgraphs(node: NodeProto) -> bool:
    return any(each.HasField("g") or each.graphs for each in node.attribute[:])


def walk(nodes: Iterable[NodeProto]) -> Iterator[NodeProto]:
    """These nodes and those of their subgraphs. Protobuf limits how deep they nest."""
    for node in nodes:
        yield node
        if node.attribute:
            for graph in subgraphs(node):
                yield from walk(graph.node)


def graphs_within(nodes: Iterable[NodeProto]) -> Iterator[GraphProto]:
    for node in walk(nodes):
        yield from subgraphs(node)


def all_nodes(model: ModelProto) -> Iterator[NodeProto]:
    for graph in _top_graphs(model):
        yield from walk(graph.node)
    for function in model.functions:
        yield from walk(function.node)


def all_graphs(model: ModelProto) -> Iterator[GraphProto]:
    yield from _top_graphs(model)
    for node in all_nodes(model):
        if node.attribute:
            yield from subgraphs(node)


def _top_graphs(model: ModelProto) -> list[GraphProto]:
    training = ((info.initialization, info.algorithm) for info in model.training_info)
    return [model.graph, *(graph for pair in training for graph in pair)]


def all_tensors(model: ModelProto) -> Iterator[TensorProto]:
    sparse: list[SparseTensorProto] = []
    attributes = [attribute for node in all_nodes(model) for attribute in node.attribute]
    attributes += [default for function in model.functions for default in function.attribute_proto]
    for graph in all_graphs(model):
        yield from graph.initializer
        sparse += graph.sparse_initializer
    for attribute in attributes:
        if attribute.HasField("t"):
            yield attribute.t
        if attribute.HasField("sparse_tensor"):
            sparse.append(attribute.sparse_tensor)
        yield from attribute.tensors
        sparse += attribute.sparse_tensors
    for tensor in sparse:
        yield from (tensor.values, tensor.indices)


def defined_names(graph: GraphProto) -> Iterator[str]:
    """The values that a graph has before its first node runs."""
    yield from (value.name for value in graph.input)
    yield from (tensor.name for tensor in graph.initializer)
    yield from (sparse.values.name for sparse in graph.sparse_initializer)


def reads(node: NodeProto) -> Iterator[str]:
    """A node's inputs, and the outer values that its subgraphs capture."""
    yield from filter(None, node.input)
    for graph in subgraphs(node):
        local = {*defined_names(graph), *(name for inner in graph.node for name in inner.output)}
        used = [name for inner in graph.node for name in reads(inner)]
        used += [value.name for value in graph.output]
        yield from (name for name in used if name not in local)


def replace_all(field: Any, items: Iterable[Any]) -> None:
    """Set a repeated field, to items that may come from that field."""
    kept = list(items)
    del field[:]
    field.extend(kept)


def dims_of(type: TypeProto | None) -> Dims | None:
    if type is None or not type.tensor_type.HasField("shape"):
        return None
    return tuple(
        dim.dim_value if dim.HasField("dim_value") and dim.dim_value >= 0 else None
        for dim in type.tensor_type.shape.dim
    )


def declared_sizes(type: TypeProto) -> list[TensorShapeProto.Dimension]:
    """Of the tensor that a type is, or that it is a sequence or an optional of."""
    kind = type.WhichOneof("value")
    if kind in ("sequence_type", "optional_type"):
        return declared_sizes(getattr(type, kind).elem_type)
    return list(type.tensor_type.shape.dim)


def type_name(type: TypeProto | None) -> str | None:
    """As schemas spell it, such as `seq(tensor(float))`. None unless it is wholly known."""
    if type is None:
        return None
    kind = type.WhichOneof("value")
    if kind in ("tensor_type", "sparse_tensor_type"):
        element = element_name(getattr(type, kind).elem_type)
        return element and f"{kind.removesuffix('_type')}({element})"
    if kind in ("sequence_type", "optional_type"):
        inner = type_name(getattr(type, kind).elem_type)
        return inner and f"{'seq' if kind == 'sequence_type' else 'optional'}({inner})"
    if kind == "map_type":
        key, value = element_name(type.map_type.key_type), type.map_type.value_type
        inner = element_name(value.tensor_type.elem_type) or type_name(value)
        return key and inner and f"map({key}, {inner})"
    return None


def element_name(element: int) -> str | None:
    return _ELEMENT_NAMES.get(element)
