"""PIR: the JSON format of Paddle 3."""

import json
import math
from typing import Any

from opledger.analysis.program import MAX_NESTING, Attr, Block, Node, Tensor
from opledger.analysis.target import Target
from opledger.domain.base import abridged
from opledger.domain.errors import InvalidInput
from opledger.frameworks.paddle.formats.model import (
    PIR,
    UNKNOWNS_KEY,
    PaddleProgram,
    as_dtype,
    filled_with,
    plain,
)
from opledger.frameworks.paddle.formats.open_sizes import reopen_sizes

RELEASE_KEY = "opledger_release"
"""In `base_code` of a migrated file, since the format's version does not name a patch release."""

_DIALECTS = {"0": "builtin.", "1": "", "2": "cf.", "pd_op": ""}
_PREFIXES = {"builtin": "0", "cf": "2"}
_ATTRIBUTE_TYPES = {
    "0.a_bool": "bool", "0.a_i32": "int32", "0.a_i64": "int64", "0.a_f32": "float32",
    "0.a_f64": "float64", "0.a_str": "string", "1.a_intarray": "int_array", "1.a_dtype": "dtype",
    "1.a_place": "place", "1.a_layout": "data_layout", "1.a_scalar": "scalar",
}  # fmt: skip
_TAGS = {type: tag for tag, type in _ATTRIBUTE_TYPES.items()}
_PYTHON_TYPES: dict[str, tuple[type, ...]] = {
    "bool": (bool,), "int32": (int,), "int64": (int,), "float32": (float, int),
    "float64": (float, int), "string": (str,), "dtype": (str,),
}  # fmt: skip
_DTYPES = {
    "0.t_bool": "bool", "0.t_i8": "int8", "0.t_ui8": "uint8", "0.t_i16": "int16",
    "0.t_i32": "int32", "0.t_i64": "int64", "0.t_f16": "float16", "0.t_bf16": "bfloat16",
    "0.t_f32": "float32", "0.t_f64": "float64", "0.t_c64": "complex64", "0.t_c128": "complex128",
}  # fmt: skip
_DTYPE_TAGS = {dtype: tag for tag, dtype in _DTYPES.items()}
_OVERWRITTEN_PORT = {"assign_out_": 1, "where_": 1}
"""Any other in-place operator changes its first input."""
_NON_FINITE = {"NaN": math.nan, "NAN": math.nan, "INF": math.inf, "-INF": -math.inf}
_IN_WORDS = {
    int: "an integer", float: "a number", str: "a string", bool: "true or false", list: "a list",
}  # fmt: skip
EMPTY_LIST = "[]"
"""The type of an empty array, which fits any list."""


class _Malformed(TypeError):
    pass


class Pir(PaddleProgram):
    dialect = PIR

    def __init__(self, data: bytes, what: str) -> None:
        super().__init__(data, what)
        self._json = _parse(data, what)
        self._count = self._last_value = 0
        self._mentions_nan = b'"NaN"' in data
        self._types: dict[str, Any] = {}
        try:
            header = self._json["base_code"]
            self.version: int = _expect(header["version"], int)
            self.release = _expect(header.get(RELEASE_KEY, ""), str) or None
            self.has_unknowns = UNKNOWNS_KEY in header
            (region,) = self._json["program"]["regions"]
            (root,) = region["blocks"]
            self.root = self._block(root, None, 0)
        except (
            KeyError,
            IndexError,
            TypeError,
            ValueError,
            AttributeError,
            OverflowError,
        ) as error:
            cause = f"it lacks {error}" if isinstance(error, KeyError) else "a value is malformed"
            cause = str(error) if isinstance(error, _Malformed) else cause
            place = f" near operator {self._count}" if self._count else ""
            raise InvalidInput(f"{what} is a damaged PIR program: {cause}{place}") from None
        if not self.root.nodes:
            raise InvalidInput(f"{what} has no operators")
        self.format = f"PIR version {self.version}"
        if b"d_transpose" in data:
            reopen_sizes(self.root)

    def _block(self, raw: dict[str, Any], parent: Block | None, depth: int) -> Block:
        if depth > MAX_NESTING:
            raise InvalidInput(f"{self.what} nests blocks more than {MAX_NESTING} deep")
        block = Block(parent, raw=raw)
        arguments = (*raw.get("args", ()), *raw.get("keyword_args", ()))
        block.arguments = tuple(self._declare(block, item["#"], item["TT"]) for item in arguments)
        for op in _expect(raw["ops"], list):
            self._count += 1
            node = Node(str(self._count), _op_name(op["#"]), PIR, block, raw=op)
            results = op["O"]
            if op["#"] == "p":
                results = [results]
            else:
                node.attrs = {_expect(item["N"], str): _decode(item["AT"]) for item in op["A"]}
                node.inputs = {
                    port: [self._use(item["%"])] if item["%"] else []
                    for port, item in enumerate(op["I"])
                }
            if "regions" in op:
                inner = (item for region in op["regions"] for item in region["blocks"])
                node.blocks = tuple(self._block(item, block, depth + 1) for item in inner)
                for body in node.blocks:
                    body.repeats = node.op == "while"
            node.outputs = {
                port: [self._declare(block, item["%"], item["TT"])] if item["%"] else []
                for port, item in enumerate(results)
            }
            if node.op.endswith("_") and "batch_norm" not in node.op:
                node.overwrites = tuple(node.inputs.get(_OVERWRITTEN_PORT.get(node.op, 0), ()))
            block.nodes.append(node)
        return block

    def _declare(self, block: Block, value: int, type: dict[str, Any]) -> str:
        name = str(_expect(value, int))
        self._last_value = max(self._last_value, value)
        self._types[name] = type
        block.tensors[name] = _tensor(name, type) if type["#"] == "0.t_dtensor" else Tensor(name)
        return name

    def _use(self, value: int) -> str:
        if (name := str(value)) not in self._types:
            raise InvalidInput(
                f"{self.what} is a damaged PIR program: "
                f"operator {self._count} reads value {name[:20]}, which nothing has produced"
            )
        return name

    def inputs(self) -> list[Tensor]:
        return [
            self.root.tensor(tensor)._replace(name=str(plain(node, "name")))
            for node in self.root.nodes
            if node.op in ("data", "feed")
            for tensor in node.writes()
        ]

    def list_items(self, value: str) -> list[Tensor] | None:
        """The tensors of a value that is a list of fixed length. None for any other value."""
        type = self._types[value]
        return [_tensor(value, item) for item in type["D"]] if type["#"] == "0.t_vec" else None

    def array_item(self, value: str) -> Tensor | None:
        """What a tensor array holds. None for any other value."""
        type = self._types[value]
        return _tensor(value, type) if type["#"] == "1.t_dense_tensor_array" else None

    def constant(self, node: Node) -> Any:
        if node.op not in ("full", "full_int_array", "assign_value", "assign_value_"):
            return None
        value = plain(node, "values" if node.op.startswith("assign") else "value")
        if value is None or not node.writes():
            return None
        _, dtype, shape = node.block.tensor(node.writes()[0])
        if isinstance(value, tuple):
            return as_dtype(value, dtype, None if node.op == "full_int_array" else shape)
        return filled_with(value, dtype, shape)

    def new_tensor(self, block: Block, dtype: str | None, shape: tuple[int, ...] | None) -> Tensor:
        type = encode_type(dtype, shape)
        return block.tensors[self._declare(block, self._last_value + 1, type)]

    def new_vector(self, block: Block, items: list[Tensor]) -> Tensor:
        """The result of a `builtin.combine` of these tensors."""
        type = {"#": "0.t_vec", "D": [self._types[item.name] for item in items]}
        return block.tensors[self._declare(block, self._last_value + 1, type)]

    def misspells_nan(self, node: Node) -> bool:
        saved = node.raw["A"] if self._mentions_nan and node.raw and node.attrs else ()
        return any(_misspells_nan(item["AT"]) for item in saved)

    def stamp(self, target: Target) -> str:
        version = target.own_reader.format_version
        self._json["base_code"].update({"version": version, RELEASE_KEY: target.name})
        if self.has_unknowns:
            self._json["base_code"][UNKNOWNS_KEY] = True
        return f"stamp as saved by {target}, in PIR version {version}"

    def serialise(self) -> bytes:
        for block in self.root.walk():
            block.raw["ops"] = [self._encode_op(node) for node in block.nodes]
        text = json.dumps(self._json, ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="backslashreplace")

    def _encode_op(self, node: Node) -> Any:
        if node.raw is not None and not node.edited:
            return node.raw
        op = node.raw or {"#": "", "A": [], "I": [], "O": [], "OA": []}
        if op["#"] == "p":
            raise InvalidInput("a rule cannot edit a parameter")
        if not op["#"] or _op_name(op["#"]) != node.op:
            op["#"] = saved_name(node.op)
        saved = {item["N"]: item for item in op["A"]}
        op["A"] = [
            saved[name]
            if name in saved
            and repr(_decode(saved[name]["AT"])) == repr(attr)
            and not _misspells_nan(saved[name]["AT"])
            else {**saved.get(name, {}), "AT": encode_attr(attr, f"{node.op}.{name}"), "N": name}
            for name, attr in node.attrs.items()
        ]
        resized = len(op["O"]) != len(node.outputs)
        op["I"] = [{**old, "%": value} for old, value in _slots(op["I"], node.inputs)]
        op["O"] = [
            {**old, "%": value, "TT": self._types.get(str(value), {"#": "NULL"})}
            for old, value in _slots(op["O"], node.outputs)
        ]
        if resized:  # these hold one flag a result
            stop = encode_attr(Attr("bool[]", (True,) * len(op["O"])), node.op)
            op["OA"] = [{"AT": stop, "N": "stop_gradient"}]
        return op


def _tensor(name: str, type: dict[str, Any]) -> Tensor:
    element, shape = type["D"][:2]
    return Tensor(name, _DTYPES.get(element["#"]), tuple([_expect(size, int) for size in shape]))


def _slots(saved: list[Any], ports: dict[Any, list[str]]) -> list[tuple[dict[str, Any], int]]:
    count = max(ports, default=-1) + 1
    return [
        (saved[port] if port < len(saved) else {}, int(ports[port][0]) if ports.get(port) else 0)
        for port in range(count)
    ]


def _parse(data: bytes, what: str) -> Any:
    try:
        document = json.loads(data.decode("utf-8-sig"))
    except RecursionError:
        raise InvalidInput(f"{what} nests too deeply; blocks may nest {MAX_NESTING} deep") from None
    except UnicodeDecodeError as error:
        if error.reason == "unexpected end of data":
            raise InvalidInput(f"{what} is cut off") from None
        raise InvalidInput(f"{what} is not UTF-8, the only encoding that Paddle reads") from None
    except json.JSONDecodeError as error:
        rest = error.doc[error.pos :].strip()
        cut = "Unterminated" in error.msg or (len(rest) < 6 and set(rest).isdisjoint("]}"))
        problem = "is cut off" if cut else "is not valid JSON"
        place = f"line {error.lineno}, column {error.colno}"
        raise InvalidInput(f"{what} {problem}: {error.msg} at {place}") from None
    except ValueError:
        raise InvalidInput(f"{what} holds a number with thousands of digits") from None
    header = document.get("base_code") if isinstance(document, dict) else None
    if not isinstance(header, dict) or header.get("magic") != "pir":
        raise InvalidInput(f"{what} is JSON, but not a PIR program: base_code.magic is not pir")
    return document


def _expect(value: Any, *types: type) -> Any:
    if type(value) not in types:
        raise _Malformed(f"it has {abridged(value)} in place of {_IN_WORDS[types[0]]}")
    return value


def _op_name(saved: str) -> str:
    if saved == "p":
        return "builtin.parameter"
    dialect, _, name = saved.partition(".")
    return _DIALECTS[dialect] + name if dialect in _DIALECTS else saved


def saved_name(op: str) -> str:
    dialect, _, name = op.rpartition(".")
    return f"{_PREFIXES.get(dialect, dialect or '1')}.{name}"


def encode_type(dtype: str | None, shape: tuple[int, ...] | None) -> dict[str, Any]:
    if dtype is None or shape is None:
        return {"#": "NULL"}
    return {"#": "0.t_dtensor", "D": [{"#": _DTYPE_TAGS[dtype]}, [*shape], "NCHW", [], 0]}


def _misspells_nan(raw: dict[str, Any]) -> bool:
    return any(map(_misspells_nan, raw["D"])) if raw["#"] == "0.a_array" else raw.get("VD") == "NaN"


def _decode(raw: dict[str, Any]) -> Attr:
    tag = _expect(raw["#"], str)
    if tag == "0.a_array":
        items = [_decode(item) for item in raw["D"]]
        types = {item.type for item in items}
        type = f"{types.pop()}[]" if len(types) == 1 else "mixed[]" if types else EMPTY_LIST
        return Attr(type, tuple([item.value for item in items]))
    type = _ATTRIBUTE_TYPES.get(tag, tag)
    value: Any = _NON_FINITE[raw["VD"]] if "VD" in raw else raw.get("D")
    if type in _PYTHON_TYPES:
        _expect(value, *_PYTHON_TYPES[type])
        return Attr(type, float(value) if type.startswith("float") else value)
    if type in ("int_array", "place") and isinstance(value, list):
        return Attr(type, tuple([_expect(item, int, str) for item in value]))
    return Attr(type, value if isinstance(value, str | int | float) else None)


def encode_attr(attr: Attr, what: str) -> dict[str, Any]:
    type, value = attr
    if type.endswith("[]"):
        return {"#": "0.a_array", "D": [encode_attr(Attr(type[:-2], item), what) for item in value]}
    if type == "scalar" and isinstance(value, int | float):
        type = (
            "bool" if isinstance(value, bool) else "int64" if isinstance(value, int) else "float64"
        )
    if type not in _TAGS or value is None:
        raise InvalidInput(f"{what}: a PIR program cannot hold this {type}")
    if isinstance(value, float) and not math.isfinite(value):
        return {"#": _TAGS[type], "VD": "NAN" if value != value else "INF" if value > 0 else "-INF"}
    return {"#": _TAGS[type], "D": list(value) if isinstance(value, tuple) else value}
