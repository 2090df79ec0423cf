"""What two signatures alone say about a step: moved attributes, new defaults, and what is gone."""

from collections.abc import Iterator

import numpy as np
from onnx import defs

from opledger.analysis.edit import CannotRewrite
from opledger.analysis.node_view import Side, as_attr, same_value
from opledger.analysis.program import Attr, Node
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.frameworks.onnx.edit import OnnxEdit
from opledger.frameworks.onnx.formats.protos import type_name
from opledger.frameworks.onnx.inference.scope import Scope

SIDES: tuple[Side, ...] = ("inputs", "outputs")


def adapt(edit: OnnxEdit, old: Signature, new: Signature) -> Iterator[tuple[str, bool]]:
    """Take a node from `old` to `new`. Yields each edit in words, and if it is only a tidying."""
    for port, declared in enumerate(old.inputs):
        moved = new.attr(declared.name)
        if moved and not old.attr(declared.name) and edit.name(port):
            input_to_attribute(edit, port, moved)
            yield f"move input {moved.name} to an attribute", False
    ports = {port.name: index for index, port in enumerate(new.inputs)}
    for before in old.attrs:
        name, after = before.name, new.attr(before.name)
        saved = edit.node.attrs.get(name)
        if saved and not after and name in ports:
            attribute_to_input(edit, name, ports[name], new.inputs[ports[name]])
            yield f"move attribute {name} to an input", False
        elif saved and not after:
            if not (before.default and same_value(saved, before.default.to_python())):
                shown = "" if saved.value is None else f" = {_shown(saved)}"
                raise CannotRewrite(f"attribute {name}{shown} has no equivalent there")
            edit.drop_attr(name)
            yield f"drop {name}, which has its default", True
        elif after and not saved and before.default and before.default != after.default:
            edit.set_attr(name, as_attr(before.default))
            yield f"spell out the default {name} = {before.default}", False
    for side in SIDES:
        here, there = getattr(old, side), getattr(new, side)
        for port in range(len(there), len(here)):
            if getattr(edit.node, side).get(port) and not (there and there[-1].variadic):
                raise CannotRewrite(f"{side[:-1]} {here[port].name} has no equivalent there")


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
                yield side, index, type_name(scope.type(names[0]))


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
    return str(list(attr.value) if isinstance(attr.value, tuple) else attr.value)[:60]
