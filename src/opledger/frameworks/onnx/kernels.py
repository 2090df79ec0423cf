"""Which types the catalogue's newest onnxruntime has CPU kernels for: fewer than ONNX allows."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from pathlib import Path
from typing import NamedTuple

from onnx import FunctionProto, defs

from opledger import catalog
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.formats.protos import Schema
from opledger.frameworks.onnx.signatures import schema_of, type_binding

TABLE = Path(catalog.__file__).with_name("onnxruntime-kernels.json")


class _Kernel(NamedTuple):
    first: int
    last: int
    types: Mapping[str, Sequence[str]]
    """By the schema's type parameters."""


@cache
def _kernels() -> Mapping[tuple[str, str], list[_Kernel]]:
    kernels = defaultdict(list)
    for domain, op, *kernel in json.loads(TABLE.read_bytes()):
        kernels[domain, op].append(_Kernel(*kernel))
    return dict(kernels)


@cache
def newest_opset() -> int:
    """The newest opset of the default domain that the runtime has kernels for."""
    default = (each for (domain, _), found in _kernels().items() if not domain for each in found)
    return max(kernel.first for kernel in default)


def runs(edit: OnnxEdit, opset: int) -> bool:
    """Whether there is a kernel for the node as it is, taken to be of that opset."""
    schema = schema_of(edit.node.dialect, edit.node.op, opset)
    binding = type_binding(edit.node, edit.sink.scope, schema) if schema else None
    return schema is not None and binding is not None and has_kernel(schema, binding)


def has_kernel(schema: defs.OpSchema, types: Mapping[str, str]) -> bool:
    """`types` is by the schema's type parameters. The runtime computes float16 as float."""
    widened = {key: type.replace("(float16)", "(float)") for key, type in types.items()}
    for first, last, allowed in _kernels().get((schema.domain, schema.name), ()):
        open_ended = last == 2**31 - 1
        if schema.since_version == first or (
            first < schema.since_version <= last and not open_ended
        ):
            for binding in (types, widened):
                if all(type in allowed.get(key, [type]) for key, type in binding.items()):
                    return True
    return False


@cache
def expands(dialect: str, op: str, opset: int) -> bool:
    """Whether the runtime needs no kernel, because it can inline the operator's definition."""
    schema: Schema | None = schema_of(dialect, op, opset)
    if schema is None:
        return False
    if op == "Constant" or (schema.domain and schema.has_context_dependent_function):
        return True
    if any(version <= opset for version in schema.context_dependent_function_opset_versions):
        return True
    written_in = max((v for v in schema.function_opset_versions if v <= opset), default=None)
    if written_in is None:
        return False
    # It will not use a fixed body whose own operators have changed since it was written.
    body = FunctionProto.FromString(schema.get_function_with_opset_version(written_in))
    return all(
        defs.get_schema(node.op_type, opset, node.domain).since_version <= written_in
        for node in body.node
    )


def body_loses_a_kernel(edit: OnnxEdit, opset: int, goal: int) -> bool:
    """Whether an operator of its definition runs on the node's type in `opset`, but not `goal`."""
    schema: Schema | None = schema_of(edit.node.dialect, edit.node.op, goal)
    versions = [v for v in schema.function_opset_versions if v <= goal] if schema else []
    type = edit.sink.scope.type_name(edit.name())
    if not (schema and versions and type) or schema.domain:
        return False
    body = FunctionProto.FromString(schema.get_function_with_opset_version(max(versions)))

    def has_one(op: str, version: int) -> bool:
        inner = schema_of(edit.node.dialect, op, version)
        is_computed = inner is not None and has_kernel(inner, {"T": type})
        return is_computed or expands(edit.node.dialect, op, version)

    return any(has_one(n.op_type, opset) and not has_one(n.op_type, goal) for n in body.node)
