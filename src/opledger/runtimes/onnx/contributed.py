"""The signatures of onnxruntime's own operators, from the schemas that its runner reports."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from onnx import AttributeProto

from opledger.domain.signatures import Attribute, Port, Signature
from opledger.frameworks.onnx.formats.protos import ATTRIBUTE_TYPES
from opledger.frameworks.onnx.inference.contributed import DIALECT, OUTPUT_TYPES


def signatures_of(schemas: Iterable[Mapping[str, Any]]) -> dict[str, Signature]:
    return {schema["op"]: _signature(schema) for schema in sorted(schemas, key=lambda s: s["op"])}


def _signature(schema: Mapping[str, Any]) -> Signature:
    parameters = [parameter for _, parameter, *_ in schema["inputs"]]
    sources = (parameters.index(p) if p in parameters else "-" for _, p, *_ in schema["outputs"])
    return Signature(
        op=schema["op"],
        dialect=DIALECT,
        inputs=tuple(_port(*each) for each in schema["inputs"]),
        outputs=tuple(_port(*each) for each in schema["outputs"]),
        attrs=tuple(_attribute(*each) for each in schema["attributes"]),
        traits={OUTPUT_TYPES: ",".join(map(str, sources))},
    )


def _port(name: str, parameter: str, arity: str, types: Sequence[str]) -> Port:
    optional, variadic = arity == "Optional", arity == "Variadic"
    return Port(name=name.strip(), optional=optional, variadic=variadic, types=tuple(types))


def _attribute(name: str, kind: str, is_required: bool) -> Attribute:
    type = ATTRIBUTE_TYPES.get(AttributeProto.AttributeType.Value(kind), kind.lower())
    return Attribute(name=name, type=type, optional=not is_required)
