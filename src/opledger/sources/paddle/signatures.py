"""An entry of Paddle's ops.yaml, as the `.pdmodel` operator that the build generates from it."""

import re
from collections.abc import Iterator
from functools import lru_cache

from opledger.domain.base import abridged, build
from opledger.domain.errors import InvalidInput
from opledger.domain.signatures import Attribute, Port, Signature
from opledger.domain.values import UNKNOWN, Value
from opledger.sources.document import DocumentNode
from opledger.sources.paddle.compat import SavedForm
from opledger.sources.paddle.expressions import CPP_TYPES, evaluate_text

DIALECT = "yaml"
"""Not `program`, which is complete: operators written in C++ are missing here."""

_ARGUMENT = re.compile(r"(\w+(?:\(\w+\))?(?:\[\])?)\s+(\w+)\s*(?:=\s*(.+))?", re.DOTALL)
_OUTPUT = re.compile(r"(\w+(?:\[\])?)\s*(?:\(\s*([\w@]+)\s*\))?\s*(?:\{.*\})?", re.DOTALL)
_PIECE = re.compile(r'"(?:\\.|[^"\\])*"|.', re.DOTALL)
_TENSORS = ("Tensor", "Tensor[]", "SelectedRows")
_ENUMS = ("DataType", "Place", "DataLayout")
_TYPES = {**CPP_TYPES, "str": "string", "std::string": "string"}
# The numbers that saved models hold for these.
_ENUM_VALUES = {
    "DataType::UNDEFINED": -1, "DataType::BOOL": 0, "DataType::INT16": 1, "DataType::INT32": 2,
    "DataType::INT64": 3, "DataType::FLOAT16": 4, "DataType::FLOAT32": 5, "DataType::FLOAT64": 6,
    "DataType::UINT8": 20, "DataType::INT8": 21, "DataType::BFLOAT16": 22,
    "DataType::COMPLEX64": 23, "DataType::COMPLEX128": 24, "{}": 0, "CPUPlace()": 1,
}  # fmt: skip


def read_signature(entry: DocumentNode, saved: SavedForm) -> Signature:
    # An exported model leaves out the intermediate and the extra ones too.
    listed = (_split(entry.get(key).text()) for key in ("optional", "intermediate"))
    optional = saved.extra_ports.union(*listed)
    inputs: list[Port] = []
    tensor_forms: list[Port] = []
    attrs = []
    with entry["args"].locating_errors():
        for type, name, default in _arguments(entry["args"].text()):
            if type in _TENSORS:
                inputs.append(_port(saved.name("inputs", name), type, name in optional))
            else:
                attrs.append(_attribute(type, name, default, saved))
                tensor_forms += _tensor_forms(type, name, saved)
    with entry["output"].locating_errors():
        outputs = [
            _port(saved.name("outputs", name), type, name in optional)
            for type, name in _outputs(entry["output"].text())
        ]
    with entry.locating_errors():
        return build(
            Signature,
            saved.op,
            op=saved.op,
            dialect=DIALECT,
            inputs=inputs + tensor_forms,
            outputs=outputs,
            attrs=attrs,
            provenance=entry.provenance,
        )


def _split(text: str) -> list[str]:
    """At the commas outside brackets and strings."""
    items, nesting = [""], 0
    for piece in _PIECE.findall(text):
        nesting += (piece in "({") - (piece in ")}")
        if piece == "," and nesting == 0:
            items.append("")
        else:
            items[-1] += piece
    return [item.strip() for item in items if item.strip()]


def _arguments(text: str) -> Iterator[tuple[str, str, str | None]]:
    text = text.strip()
    if not (text.startswith("(") and text.endswith(")")):
        raise InvalidInput("args are written in round brackets")
    for item in _split(text[1:-1]):
        match = _ARGUMENT.fullmatch(item)
        if match is None:
            raise InvalidInput(f"expected TYPE NAME [= DEFAULT], and found {abridged(item)}")
        yield match[1], match[2], match[3]


def _outputs(text: str) -> Iterator[tuple[str, str]]:
    for item in _split(text):
        match = _OUTPUT.fullmatch(item)
        if match is None or match[1] not in _TENSORS:
            raise InvalidInput(f"expected Tensor(NAME), and found {abridged(item)}")
        yield match[1], match[2] or "out"


def _port(name: str, type: str, optional: bool) -> Port:
    return build(Port, "bad name", name=name, optional=optional, variadic=type.endswith("[]"))


def _settings(type: str, name: str, saved: SavedForm) -> dict[str, DocumentNode] | None:
    entry = saved.entry("int_array" if type == "IntArray" else "scalar", name)
    return entry.fields() if entry else None


def _attribute(type: str, name: str, default: str | None, saved: SavedForm) -> Attribute:
    settings = _settings(type, name, saved) or {}
    stored = settings["data_type"].text() if "data_type" in settings else None
    if type == "IntArray":
        stored = f"{stored or 'int64_t'}[]"
    elif scalar := re.fullmatch(r"Scalar(?:\((\w+)\))?", type):
        stored = stored or scalar[1] or "float"
    else:
        stored = "int" if type in _ENUMS else type
    item = stored.removesuffix("[]")
    if item not in _TYPES:
        raise InvalidInput(f"{name} has the unknown type {abridged(stored)}")
    value_type = _TYPES[item] + stored[len(item) :]
    if default and type == "Scalar(double)" and value_type == "string":
        default = f'"{default}"'
    value = None if default is None else _default(default, value_type, type in _ENUMS)
    return build(Attribute, name, name=saved.name("attrs", name), type=value_type, default=value)


@lru_cache(maxsize=1024)
def _default(text: str, type: str, is_enum: bool) -> Value:
    if is_enum:
        return Value.of(_ENUM_VALUES[text], type) if text in _ENUM_VALUES else UNKNOWN
    return evaluate_text(text, type)


def _tensor_forms(type: str, name: str, saved: SavedForm) -> Iterator[Port]:
    """The optional inputs through which a Scalar or an IntArray may be given as a tensor."""
    if not type.startswith(("Scalar", "IntArray")):
        return
    settings = _settings(type, name, saved)
    if settings and "support_tensor" in settings and settings["support_tensor"].value:
        return
    usual = "".join(word.capitalize() for word in name.split("_")) + "Tensor"
    forms = [("tensor_name", usual, "Tensor")]
    if type == "IntArray":
        forms.append(("tensors_name", f"{usual}List", "Tensor[]"))
    for key, usual_name, port_type in forms:
        if settings is None:
            yield _port(usual_name, port_type, optional=True)
        elif key in settings:
            yield _port(settings[key].text(), port_type, optional=True)
