"""Signatures of the operators that PIR files hold, from a probe's report."""

import re
from collections.abc import Mapping
from typing import Any

from opledger.domain.signatures import Attribute, Port, Signature
from opledger.runtimes.paddle.kernels import Kernels, Traits
from opledger.runtimes.paddle.program import is_gradient

DIALECT = "pir"

_SAVED_TYPES = {
    "Bool": "bool", "Int32": "int32", "Int64": "int64", "Float": "float32", "Double": "float64",
    "Str": "string", "Scalar": "scalar", "IntArray": "int_array", "DataType": "dtype",
    "Place": "place", "DataLayout": "data_layout",
}  # fmt: skip
_BUILD_TYPES = {
    "bool": "bool", "int": "int32", "int64_t": "int64", "float": "float32", "double": "float64",
    "std::string": "string", "phi::Scalar": "scalar", "phi::IntArray": "int_array",
    "phi::DataType": "dtype", "phi::Place": "place", "Place": "place",
    "phi::DataLayout": "data_layout",
}  # fmt: skip
# Structural operators have no description: they take any operands and need no kernel.
# These are the attributes that each must be saved with.
_STRUCTURAL: dict[str, dict[str, str]] = {
    "if": {}, "while": {}, "select_input": {}, "select_output": {}, "share_var": {},
    "builtin.combine": {}, "builtin.split": {}, "builtin.slice": {"index": "int32"},
    "builtin.parameter": {"parameter_name": "string"},
    "builtin.set_parameter": {"parameter_name": "string"},
    "builtin.shadow_output": {"output_name": "string"},
    "cf.yield": {}, "cf.has_elements": {}, "cf.stack_create": {},
    "cf.tuple_push": {}, "cf.tuple_pop": {},
}  # fmt: skip
# A header gives these attributes the C++ type of their content, not the type that is saved.
_HIDDEN_SCALARS = re.compile(
    r"(full(?!_int_array)|index_elementwise_put).*\.value|pow_?\.y|scale(_sr)?_?\.bias"
    r"|fused_dropout_add\.p|fused_adam_\.(beta.|epsilon)|m.._with_index\.dim"
)
_HIDDEN_INT_ARRAYS = re.compile(
    r"(data|full_?|ones|zeros)\.shape|(nan)?(median|sum)\.axis|lp_pool2d\.kernel_size"
    r"|slice_c.._sp\.axes|fused_transpose.*\.tokens_per_expert|conv2d_transpose_xpu\.output_size"
)
_KERNEL_FREE = {"feed", "fetch", "data", "assert"}
_NEVER_SAVED = {"builtin.module"}


def short_name(op: str) -> str:
    return op.removeprefix("pd_op.")


def saved_type(cpp_class: str) -> str:
    """`pir::ArrayAttribute<pir::Int32Attribute>` is int32[]."""
    *arrays, item = re.findall(r"(\w+)Attribute", cpp_class) or [cpp_class]
    return _SAVED_TYPES.get(item, item) + "[]" * len(arrays)


def pir_signatures(report: Mapping[str, Any], kernels: Kernels) -> dict[str, Signature]:
    infos = report.get("infos", {})
    signatures = {}
    for full_name, declaration in report["declarations"].items():
        op = short_name(full_name)
        if is_gradient(op) or op in _NEVER_SAVED:
            continue
        if op in _STRUCTURAL:
            signatures[op] = _structural_signature(op)
        elif full_name in infos:
            signatures[op] = _from_op_info(op, infos[full_name], kernels)
        elif "GetOpInfo" in declaration["text"]:
            signatures[op] = _from_header(op, declaration["text"], kernels)
        else:
            signatures[op] = _unknown_signature(op)
    return dict(sorted(signatures.items()))


def _unknown_signature(op: str) -> Signature:
    return Signature(op=op, dialect=DIALECT, traits={"any_arity": True})


def _structural_signature(op: str) -> Signature:
    attrs = tuple(Attribute(name=name, type=type) for name, type in _STRUCTURAL[op].items())
    traits: Traits = {"any_arity": True, "cpu_kernel": True}
    return Signature(op=op, dialect=DIALECT, attrs=attrs, traits=traits)


def _from_op_info(op: str, info: Mapping[str, Any], kernels: Kernels) -> Signature:
    """The signature from the operator's GetOpInfo()."""

    def ports(items: list[Any]) -> tuple[Port, ...]:
        return tuple(
            Port(name=name, optional=optional, variadic="VectorType" in type)
            for name, type, optional in items
        )

    traits: Traits = {}
    if op in _KERNEL_FREE:
        traits = {"cpu_kernel": True}
    elif info["kernel"]:
        traits = kernels.traits(info["kernel"])
        if info["dtype_from"] and "cpu_dtypes" in traits:
            traits["dtype_from"] = ",".join(info["dtype_from"])
    return Signature(
        op=op,
        dialect=DIALECT,
        inputs=ports(info["inputs"]),
        outputs=ports(info["outputs"]),
        attrs=tuple(Attribute(name=name, type=saved_type(type)) for name, type, _ in info["attrs"]),
        traits=traits,
    )


def _from_header(op: str, text: str, kernels: Kernels) -> Signature:
    """The signature from the header, which lacks what is optional and which kernel is used."""

    def ports(accessor: str) -> tuple[Port, ...]:
        pattern = rf"(\w+)\(\)\s*{{\s*return\s+(?:\w+(?:\.|->))?{accessor}\((\d+)\)"
        names = {int(index): name for name, index in re.findall(pattern, text)}
        return tuple(Port(name=names[index], optional=True) for index in sorted(names))

    inputs = ports("operand_source")
    builders = re.findall(r"\bBuild\((.*?)\);", re.sub(r"//.*", "", text), re.DOTALL)
    arguments = next((found for found in builders if "AttributeMap" not in found), "")
    attrs = tuple(
        Attribute(
            name=name,
            type=_saved_type_override(op, name) or _BUILD_TYPES[item] + "[]" * bool(vector),
        )
        for vector, item, name in re.findall(
            r",\s*(?:const\s+)?(std::vector<)?([\w:]+)>?[\s&]+(\w+)", arguments
        )
        if item in _BUILD_TYPES and name not in {port.name for port in inputs}
    )
    stated = re.search(r"attributes_num = (\d+)", text)
    if op.startswith("slice_array") or (stated and int(stated[1]) > len(attrs)):
        return _unknown_signature(op)  # its header leaves out operands or attributes
    traits = {"cpu_kernel": True} if op in _KERNEL_FREE else kernels.traits(op.removesuffix("_"))
    return Signature(
        op=op,
        dialect=DIALECT,
        inputs=inputs,
        outputs=ports("result"),
        attrs=attrs,
        traits={"cpu_kernel": True} if traits.get("cpu_kernel") else {},
    )


def _saved_type_override(op: str, name: str) -> str | None:
    if _HIDDEN_SCALARS.fullmatch(f"{op}.{name}"):
        return "scalar"
    return "int_array" if _HIDDEN_INT_ARRAYS.fullmatch(f"{op}.{name}") else None
