"""What two signatures alone say about a step: moved attributes, new defaults, and what is gone."""

from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache, partial

import numpy as np
from onnx import defs

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.findings import Finding
from opledger.analysis.node_view import Side, as_attr, same_value
from opledger.analysis.program import Attr, Node
from opledger.analysis.route import Mismatch, Repair
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.domain.targets import Traits
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.extra import domain_of
from opledger.frameworks.onnx.inference.scope import Scope

SIDES: tuple[Side, ...] = ("inputs", "outputs")


@lru_cache(maxsize=4096)
def schema_of(dialect: str, op: str, opset: int) -> defs.OpSchema | None:
    try:
        return defs.get_schema(op, opset, domain_of(dialect))
    except defs.SchemaError:
        return None


def mismatches(
    edit: OnnxEdit, old: Signature, new: Signature, when: str, where: str
) -> Iterator[Mismatch]:
    """For a node of `old`. The step is that of opset `when`, on the way to `where`."""
    changed = Finding("fails", "changed-signature", f"its signature changes in {when}")

    def impossible(part: str) -> Finding:
        message = f"cannot be written in {where}: {part} has no equivalent there"
        return replace(changed, message=message, why=f"It changed in {when}.")

    for port, declared in enumerate(old.inputs):
        moved = new.attr(declared.name)
        if moved and not old.attr(declared.name) and edit.name(port):
            move = partial(input_to_attribute, port=port, declared=moved)
            yield Repair.of(changed, f"move input {moved.name} to an attribute", move)
    ports = {port.name: index for index, port in enumerate(new.inputs)}
    for before in old.attrs:
        name, after, default = before.name, new.attr(before.name), before.default
        saved = edit.node.attrs.get(name)
        if saved and not after and name in ports:
            port = ports[name]
            move = partial(attribute_to_input, name=name, port=port, declared=new.inputs[port])
            yield Repair.of(changed, f"move attribute {name} to an input", move)
        elif saved and not after and default and same_value(saved, default.to_python()):
            drop = partial(OnnxEdit.drop_attr, name=name)
            yield Repair(changed, f"drop {name}, which has its default", drop, optional=True)
        elif saved and not after:
            yield impossible(f"attribute {name}{'' if saved.value is None else _shown(saved)}")
        elif after and not saved and default and default != after.default:
            spell_out = partial(OnnxEdit.set_attr, name=name, value=as_attr(default))
            yield Repair.of(changed, f"spell out the default {name} = {default}", spell_out)
    for side in SIDES:
        here, there = getattr(old, side), getattr(new, side)
        for port in range(len(there), len(here)):
            if getattr(edit.node, side).get(port) and not (there and there[-1].variadic):
                yield impossible(f"{side[:-1]} {here[port].name}")


def unsupported_type(edit: OnnxEdit, old: Signature, new: Signature, where: str) -> Finding | None:
    """For a node that was of `old`, and now has the attributes and ports of `new`."""
    node, scope = edit.node, edit.sink.scope
    for side, index, type in typed_ports(node, scope):
        port, before = port_at(new, side, index), port_at(old, side, index)
        if port and type and type not in port.types:
            message = f"{side[:-1]} {port.name} is {type}, which {where} does not allow"
            return Finding("fails", "unsupported-type", message)
        if port and before and not type and not set(before.types) <= set(port.types):
            message = f"{where} allows fewer types, and that of {port.name} is not known"
            return Finding("unknown", "unsupported-type", message)
    schema = schema_of(new.dialect, new.op, Traits.of(new).since_opset)
    if schema and type_binding(node, scope, schema) is None:
        message = f"its inputs differ in type, which {where} does not allow"
        return Finding("fails", "unsupported-type", message)
    return None


def attribute_to_input(edit: OnnxEdit, name: str, port: int, declared: Port | None = None) -> None:
    attr = edit.drop_attr(name)
    if attr is None:
        return
    if attr.type.startswith("int") or (declared and declared.types == ("tensor(float)",)):
        edit.set_input(port, edit.new_constant(attr).name)
    else:
        edit.set_input(port, edit.typed_like(attr.value))


def input_to_attribute(edit: OnnxEdit, port: int, declared: Attribute) -> None:
    array, name = edit.array(port), edit.port_name(port)
    if array is None:
        raise CannotRewrite(f"input {name} must become an attribute, but is only known at run time")
    with np.errstate(all="ignore"):
        narrowed = array.astype(np.int64 if declared.type.startswith("int") else np.float32).ravel()
        if not np.array_equal(narrowed.astype(array.dtype), array.ravel(), equal_nan=True):
            raise CannotRewrite(f"input {name} does not fit an attribute of type {declared.type}")
    if not declared.type.endswith("[]") and narrowed.size != 1:
        raise CannotRewrite(f"input {name} is not one number")
    value = tuple(narrowed.tolist()) if declared.type.endswith("[]") else narrowed.item()
    edit.set_attr(declared.name, Attr(declared.type, value))
    edit.set_input(port, "")


def misfit(node: Node, signature: Signature) -> str | None:
    """Why a node does not have the attributes and ports of this signature."""
    for name, attr in node.attrs.items():
        declared = signature.attr(name)
        if declared is None and not name.startswith("__"):
            return f"there is no attribute {name}"
        if declared and declared.type != attr.type:
            return f"attribute {name} is {attr.type}, and must be {declared.type}"
    for declared in signature.attrs:
        if declared.required and declared.name not in node.attrs:
            return f"attribute {declared.name} is required"
    for side in SIDES:
        ports, connected = getattr(signature, side), getattr(node, side)
        for index, port in enumerate(ports):
            if not (port.optional or port.variadic or connected.get(index)):
                return f"{side[:-1]} {port.name} is required"
        count = max((index + 1 for index, names in connected.items() if names), default=0)
        if count > len(ports) and not (ports and ports[-1].variadic):
            return f"it takes at most {len(ports)} {side}"
    return None


def typed_ports(node: Node, scope: Scope) -> Iterator[tuple[Side, int, str | None]]:
    for side in SIDES:
        for index, names in getattr(node, side).items():
            if names:
                yield side, index, scope.type_name(names[0])


def port_at(signature: Signature, side: Side, index: int) -> Port | None:
    ports: tuple[Port, ...] = getattr(signature, side)
    if index < len(ports):
        return ports[index]
    return ports[-1] if ports and ports[-1].variadic else None


def type_binding(node: Node, scope: Scope, schema: defs.OpSchema) -> dict[str, str] | None:
    """The type of each of the schema's type parameters, or None if one would need two."""
    binding: dict[str, str] = {}
    for side, index, type in typed_ports(node, scope):
        formals = getattr(schema, side)
        if type is None or not formals:
            continue
        formal = formals[min(index, len(formals) - 1)]
        if formal.is_homogeneous and binding.setdefault(formal.type_str, type) != type:
            return None
    return binding


def _shown(attr: Attr) -> str:
    return f" = {list(attr.value) if isinstance(attr.value, tuple) else attr.value}"[:63]
