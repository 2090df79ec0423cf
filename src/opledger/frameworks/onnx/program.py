"""An ONNX model in the neutral terms that the operator graph and the rules understand."""

from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from onnx import AttributeProto, GraphProto, NodeProto, TypeProto

from opledger.analysis.program import Attr, Block, Node, Program, Tensor
from opledger.domain.values import UNKNOWN
from opledger.frameworks.onnx import validity
from opledger.frameworks.onnx.extra import DEFAULT_DOMAIN, dialect_of
from opledger.frameworks.onnx.formats.protos import (
    ATTRIBUTE_TYPES,
    all_graphs,
    all_nodes,
    defined_names,
    dims_of,
    element_name,
    plain,
)
from opledger.frameworks.onnx.formats.reader import OnnxModel, opsets
from opledger.frameworks.onnx.functions import LocalFunctions, Names, expand

UNKNOWNS_KEY = "opledger_allow_unknown"
_NUMPY_NAMES = {"float": "float32", "double": "float64"}


class OnnxProgram(Program):
    """A call to a local function owns a block, which holds the function's nodes."""

    def __init__(self, model: OnnxModel) -> None:
        self.model = model
        self.has_unknowns = any(each.key == UNKNOWNS_KEY for each in model.proto.metadata_props)
        self.opsets = opsets(model.proto)
        self.functions = LocalFunctions(model.proto, str(model.path))
        self.attempts: dict[str | None, Any] = {}
        """Conversions already tried, by target; None stands for every opset that it fits."""
        self.rounds = 0
        """How many conversions, one after another, made it."""
        opset = self.opsets.get(DEFAULT_DOMAIN)
        self.format = (
            f"ONNX{f' opset {opset}' if opset else ''}, IR version {model.proto.ir_version}"
        )

    @cached_property
    def root(self) -> Block:  # type: ignore[override]
        return self._graph(self.model.proto.graph, None, "", Names(self.names))

    @cached_property
    def protos(self) -> list[NodeProto]:
        """Every node as it is saved, those of subgraphs and functions too."""
        return list(all_nodes(self.model.proto))

    @cached_property
    def read_values(self) -> set[str]:
        """Those that a node reads or a graph returns."""
        read = {name for node in self.protos for name in node.input}
        return read.union(value.name for graph in self._graphs for value in graph.output)

    @cached_property
    def names(self) -> set[str]:
        """Of every node and value."""
        names = {name for node in self.protos for name in (node.name, *node.output)}
        for graph in self._graphs:
            names.update(defined_names(graph), (value.name for value in graph.value_info))
        return names | self.read_values

    @cached_property
    def dialects(self) -> set[str]:
        """Those that a node has."""
        return set(map(dialect_of, {node.domain for node in self.protos}))

    @cached_property
    def ir_needed(self) -> tuple[int, str]:
        return validity.ir_needed(self.model.proto)

    @cached_property
    def _graphs(self) -> list[GraphProto]:
        return list(all_graphs(self.model.proto))

    @cached_property
    def complaint(self) -> str | None:
        """What onnx's checker, with strict shape inference, has against the model."""
        return validity.complaint(self.model.proto, self.model.weights)

    @cached_property
    def has_stale_hints(self) -> bool:
        """Whether the complaint is only about value_info, which runtimes do not hold it to."""
        bare = validity.without_hints(self.model.proto) if self.complaint else None
        return bare is not None and not validity.complaint(bare, self.model.weights)

    @cached_property
    def is_runnable(self) -> bool:
        """Whether the checker has no complaint, or only one that onnxruntime overlooks."""
        return not self.complaint or not validity.complaint(
            validity.as_runtimes_read_it(self.model.proto), self.model.weights
        )

    @cached_property
    def newest_opsets(self) -> dict[str, int]:
        """Of each domain, in the model or in any of its functions."""
        declared = dict(self.opsets)
        for function in self.model.proto.functions:
            for dialect, version in opsets(function).items():
                declared[dialect] = max(version, declared.get(dialect, 0))
        return declared

    def outputs(self) -> Mapping[str, str]:
        return {value.name: value.name for value in self.model.proto.graph.output}

    def _graph(self, graph: GraphProto, parent: Block | None, prefix: str, names: Names) -> Block:
        block = Block(parent, arguments=tuple(value.name for value in graph.input))
        declared = {v.name: v.type for v in (*graph.value_info, *graph.output, *graph.input)}
        written = (name for node in graph.node for name in node.output)
        for name in (*defined_names(graph), *written):
            block.tensors[name] = as_tensor(name, declared.get(name))
        self._fill(block, graph.node, prefix, names)
        return block

    def _fill(self, block: Block, nodes: Iterable[NodeProto], prefix: str, names: Names) -> None:
        for index, proto in enumerate(nodes):
            node = as_node(proto, f"{prefix}{index}", block)
            block.nodes.append(node)
            if function := self.functions.called_by(proto):
                body = Block(block)
                self._fill(body, expand(function, proto, names.fresh), f"{node.id}/", names)
                written = {name for inner in body.nodes for name in inner.writes()}
                body.tensors = {name: Tensor(name) for name in written.difference(proto.output)}
                node.blocks = (body,)
                continue
            for label, graph in labelled_subgraphs(proto):
                inner = self._graph(graph, block, f"{node.id}/{label}/", names)
                inner.repeats = proto.op_type in ("Loop", "Scan")
                node.blocks += (inner,)
                captured = [v.name for v in graph.output if v.name not in inner.tensors]
                node.inputs[len(node.inputs)] = captured


def labelled_subgraphs(node: NodeProto) -> Iterator[tuple[str, GraphProto]]:
    """With labels that differ, for the ids of the nodes inside."""
    seen = set()
    for position, attribute in enumerate(node.attribute):
        label = f"{attribute.name}#{position}" if attribute.name in seen else attribute.name
        seen.add(attribute.name)
        if attribute.HasField("g"):
            yield label, attribute.g
        yield from ((f"{label}[{index}]", graph) for index, graph in enumerate(attribute.graphs))


def as_node(proto: NodeProto, id: str, block: Block) -> Node:
    return Node(
        id,
        proto.op_type,
        dialect_of(proto.domain),
        block,
        attrs={attribute.name: as_attr(attribute) for attribute in proto.attribute},
        inputs={index: [name] if name else [] for index, name in enumerate(proto.input)},
        outputs={index: [name] if name else [] for index, name in enumerate(proto.output)},
        raw=proto,
    )


def as_attr(attribute: AttributeProto) -> Attr:
    type = ATTRIBUTE_TYPES.get(attribute.type) or AttributeProto.AttributeType.Name(attribute.type)
    value = plain(attribute)
    if value is UNKNOWN:
        return Attr(type.lower(), None)
    return Attr(type, tuple(value) if isinstance(value, list) else value)


def as_tensor(name: str, type: TypeProto | None) -> Tensor:
    element, dims = element_name(type.tensor_type.elem_type) if type else None, dims_of(type)
    shape = None if dims is None else tuple(-1 if size is None else size for size in dims)
    return Tensor(name, element and _NUMPY_NAMES.get(element, element), shape)
