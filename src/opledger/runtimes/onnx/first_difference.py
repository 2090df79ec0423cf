"""Finds the first node whose output differs between a model and its migration."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import onnx
from onnx import ModelProto, NodeProto


def shared_values(original: ModelProto, result: ModelProto) -> dict[str, str]:
    """In the original's order, the values that both compute, each with the node that does."""
    kept = {name for node in _computing(result) for name in node.output}
    return {
        name: _label(node, name)
        for node in _computing(original)
        for name in node.output
        if name and name in kept
    }


def with_outputs(path: Path, names: Sequence[str], copy: Path) -> Path:
    """A copy of the model in which these values are outputs too."""
    model = onnx.load(path)
    given = {value.name for value in model.graph.output}
    model.graph.output.extend(onnx.ValueInfoProto(name=n) for n in names if n not in given)
    is_large = model.ByteSize() > onnx.checker.MAXIMUM_PROTOBUF // 2
    onnx.save(model, copy, save_as_external_data=is_large, location=f"{copy.name}.data")
    return copy


def _computing(model: ModelProto) -> Iterable[NodeProto]:
    return (node for node in model.graph.node if node.op_type != "Constant")


def _label(node: NodeProto, output: str) -> str:
    return f"{' '.join(filter(None, (node.op_type, node.name)))}, in its output {output}"
