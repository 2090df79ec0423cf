"""Signatures of the operators that `.pdmodel` files hold, from a probe's report."""

import re
from collections.abc import Mapping
from typing import Any

from opledger.domain.errors import InvalidInput
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.domain.values import UNKNOWN, Value, family, round_float32
from opledger.runtimes.paddle.kernels import Kernels, Traits

DIALECT = "program"

_ATTRIBUTE_TYPES = (
    "int32", "float32", "string", "int32[]", "float32[]", "string[]", "bool", "bool[]", "block",
    "int64", "block[]", "int64[]", "float64[]", "var", "var[]", "float64", "scalar", "scalar[]",
)  # fmt: skip
_BOOKKEEPING = {
    "op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "with_quant_attr",
}  # fmt: skip
# The executor runs these itself. Nothing in Paddle's Python API tells them from an operator
# whose kernel is missing.
_KERNEL_FREE = {
    "array_to_lod_tensor", "assert", "beam_search_decode", "conditional_block",
    "conditional_block_infer", "delete_var", "depend", "feed", "fetch", "lod_array_length",
    "lod_rank_table", "lod_tensor_to_array", "max_sequence_len", "merge_lod_tensor",
    "merge_lod_tensor_infer", "print", "read_from_array", "recurrent",
    "reorder_lod_tensor_by_rank", "rnn_memory_helper", "select_input", "select_output",
    "shrink_rnn_memory", "split_lod_tensor", "tensor_array_to_tensor", "while", "write_to_array",
}  # fmt: skip
# Sparse operators pick a kernel by their inputs' layout; the rest talk to Python or to peers.
_KERNEL_UNKNOWN = re.compile(
    r"sparse_|c_|create_|send|recv|py_func|pylayer|read$|fake_init|get_places|prefetch"
    r"|.*(listen_and_serv|_barrier|_notify|queue|_engine)"
)


def is_gradient(op: str) -> bool:
    return re.search(r"_grad(_sr|_sp)?_?$|_grad_(coo|csr|dense|sparse)", op) is not None


def program_signatures(protos: Mapping[str, Any], kernels: Kernels) -> dict[str, Signature]:
    return {
        op: Signature(
            op=op,
            dialect=DIALECT,
            inputs=_ports(proto["inputs"]),
            outputs=_ports(proto["outputs"]),
            attrs=_attributes(proto),
            traits=_traits(op, proto, kernels),
        )
        for op, proto in sorted(protos.items())
        if not is_gradient(op)
    }


def typed_default(value: Any, declared: str | None = None) -> Value:
    """Restore the width that a default lost in Python. Use `declared` if it fits exactly."""
    items = value if isinstance(value, list) else [value]
    if any(item is None or isinstance(item, dict) for item in items):
        return UNKNOWN
    if value == []:
        return Value.of([], declared) if declared and declared.endswith("[]") else UNKNOWN
    widest = Value.of(value)
    if declared in ("scalar", "scalar[]"):
        candidates = [declared]
    else:
        candidates = [declared] if declared and family(declared) == family(widest.type) else []
    for candidate in (*candidates, widest.type.replace("64", "32")):
        try:
            narrowed = Value.of(value, candidate)
        except InvalidInput:
            continue
        if repr(binding_value(narrowed)) == repr(value):
            return narrowed
    return widest


def binding_value(value: Value) -> Any:
    """The Python value that Paddle's bindings give for it: a float32 is widened, not shortened."""
    plain = value.to_python()
    if value.type == "float32[]":
        return [round_float32(item) for item in plain]
    return round_float32(plain) if value.type == "float32" else plain


def _ports(ports: list[Any]) -> tuple[Port, ...]:
    return tuple(
        Port(name=name, optional=optional, variadic=many) for name, optional, many in ports
    )


def _attributes(proto: Mapping[str, Any]) -> tuple[Attribute, ...]:
    extras = proto["extras"]
    defaults = {**extras, **proto["defaults"]}
    attrs = {}
    for name, number, extra in proto["attrs"]:
        type = _ATTRIBUTE_TYPES[number] if number < len(_ATTRIBUTE_TYPES) else f"type {number}"
        default = typed_default(defaults[name], type) if name in defaults else None
        attrs[name] = Attribute(
            name=name, type=type, default=default, extra=extra or name in extras
        )
    for name in sorted(extras.keys() - attrs.keys()):
        default = typed_default(extras[name])
        type = "list" if extras[name] == [] else default.type
        attrs[name] = Attribute(name=name, type=type, default=default, extra=True)
    return tuple(attr for name, attr in attrs.items() if name not in _BOOKKEEPING)


def _traits(op: str, proto: Mapping[str, Any], kernels: Kernels) -> Traits:
    # A shared kernel of the operator's own name may belong to another: matmul, sum, mean.
    shared = proto.get("kernel", op)
    traits = kernels.traits(shared, op)
    if traits.get("cpu_kernel") is False and shared != "deprecated":
        traits = kernels.traits(op)
    if op in _KERNEL_FREE:
        traits = {"cpu_kernel": True}
    elif traits.get("cpu_kernel") is False and _KERNEL_UNKNOWN.match(op):
        traits = {}
    if proto["tensor_attrs"]:
        traits["tensor_attrs"] = ",".join(sorted(proto["tensor_attrs"]))
    return traits
